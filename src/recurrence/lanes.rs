//! Advances a recurrence's runs in lanes. Between blocks, their states are the last of the trail.

use std::marker::PhantomData;

use fearless_simd::Simd;

use super::Call;
use super::curves::Curves;
use super::orbit::{Orbit, Rest};
use super::scan::Scanner;
use super::streams::Update;
use super::verdict::Verdicts;
use crate::backend::dispatch;
use crate::program::{Frame, ROUNDS};
use crate::run::lane_sets::{collect, deal, first_of, pair};
use crate::run::{
    Cancelled, Cursor, Cycle, Engine, Events, Lanes, Life, Rhythm, Runs, Stop, Width, Worker,
};
use crate::status::{INHERITED, ROUNDING, Status, size};
use crate::vector::{Pack, Vector, lanes_in};

const BLOCK: u64 = ROUNDS as u64;
/// From this checkpoint on, even a drift of one unit in the last place for each iteration would
/// have taken a run further than rounding does since the checkpoint before.
const WANDERING: u64 = 8192;
/// From so many operations in a round, it pays to find out where the last block may end.
const COSTLY: usize = 5_000;
/// Up to this budget, measures are taken at every iteration, even of a run that has come to rest.
const MEASURED: u64 = 1 << 16;

/// The size of a trail, and how its runs stop. Hot code is compiled for some as constants.
#[derive(Clone, Copy)]
pub struct Shape {
    pub lanes: usize,
    pub rounds: usize,
    /// The first rows of each block: the position, what is watched for cycles, the state, and everything.
    pub variables: usize,
    pub watched: usize,
    pub slots: usize,
    pub block: usize,
    pub step_test: bool,
    pub stop: Option<usize>,
}

/// One lane of a frame.
#[derive(Clone, Copy)]
pub struct Lane<'f> {
    rows: (&'f [f64], &'f [f64]),
    index: usize,
    shape: Shape,
}

impl<'f> Lane<'f> {
    #[inline(always)]
    pub fn state(self, round: usize, slots: usize) -> impl Iterator<Item = f64> + use<'f> {
        let Shape { lanes, block, .. } = self.shape;
        (0..slots).map(move |slot| self.rows.1[(round * block + slot) * lanes + self.index])
    }

    /// The state after a round, then the fixed inputs.
    #[inline(always)]
    pub fn inputs(self, round: usize, slots: usize) -> impl Iterator<Item = f64> + use<'f> {
        let fixed = self.rows.0.chunks_exact(self.shape.lanes).map(move |row| row[self.index]);
        self.state(round, slots).chain(fixed)
    }
}

pub struct Runner<'a> {
    call: &'a Call<'a>,
    orbit: Orbit<'a>,
    verdicts: Verdicts<'a>,
}

impl<'a> Runner<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        Self { call, orbit: Orbit::new(call), verdicts: Verdicts::new(call) }
    }
}

/// The inputs and the anchor, and where a measured run came to rest.
type Parked = (Vec<f64>, Option<Rest>);

impl<'a> Engine<'a> for Runner<'a> {
    type Parked = Parked;

    fn rhythm(&self) -> Rhythm {
        Rhythm { beat: BLOCK, first_checkpoint: self.call.roles().repeats.then_some(8 * BLOCK) }
    }

    fn enter(
        &mut self,
        alone: bool,
        life: &mut Life<'a, Parked>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (call, roles) = (self.call, self.call.roles());
        let wide = !alone && call.job.grid.runs() > 1;
        let screened = wide.then(|| call.screened()).flatten();
        let mut frame = Update::new(call, screened.unwrap_or(&call.recurrence.update), wide);
        for input in (call.slots()..call.inputs.len()).filter(|&at| call.inputs[at].is_fixed()) {
            frame.input(input).fill(call.inputs[input].values()[0]);
        }
        let shape = Shape {
            lanes: frame.lanes(),
            // With fewer rounds than a whole block, no run outlasts its first.
            rounds: call.job.longest.clamp(1, BLOCK) as usize,
            variables: roles.variables,
            watched: if roles.repeats { roles.watched() } else { 0 },
            slots: call.slots(),
            block: frame.block(),
            step_test: roles.step_test,
            stop: roles.stop,
        };
        let measured = call.recurrence.measures.is_some();
        let mut state = LaneState {
            begin: call.recurrence.begin.as_ref().map(|it| it.frame(call.backend, wide)),
            scanner: Scanner::new(shape),
            curves: screened.map(|_| Curves::new(call)),
            rests: vec![None; if measured { shape.lanes } else { 0 }],
            settled: 0,
            busy: 0,
            frame,
        };
        macro_rules! live {
            ($vector:ty, $lanes:expr, $rounds:expr, $bare:expr) => {
                dispatch!(call.backend, simd => {
                    let (runner, state, vector) = (&mut *self, &mut state, PhantomData);
                    let blocks = Blocks::<_, $vector, $lanes, $rounds, $bare> { simd, vector, shape, runner, state };
                    life.live(&mut { blocks }, worker)
                })
            };
        }
        let Shape { lanes, rounds, variables, block, step_test, .. } = shape;
        match (lanes, rounds, if block == variables && step_test { variables } else { 0 }) {
            (1, ROUNDS, 1) => live!(f64, 1, ROUNDS, 1),
            (1, ..) => live!(f64, 1, 0, 0),
            (64, ROUNDS, 1) => live!(Pack<_, 4>, 64, ROUNDS, 1),
            (64, _, 1) => live!(Pack<_, 4>, 64, 0, 1),
            (64, _, 2) => live!(Pack<_, 4>, 64, 0, 2),
            _ if lanes.is_multiple_of(4 * call.backend.width()) => live!(Pack<_, 4>, 0, 0, 0),
            _ => live!(Pack<_, 1>, 0, 0, 0),
        }
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        self.verdicts.flush(worker)
    }
}

struct LaneState<'a> {
    frame: Update<'a>,
    begin: Option<Frame<'a>>,
    scanner: Scanner,
    curves: Option<Curves<'a>>,
    /// A measured run goes on to its budget. This is where it settled, or its cycle was found.
    rests: Vec<Option<Rest>>,
    settled: u64,
    /// The lanes that may not be NaN.
    busy: u64,
}

impl LaneState<'_> {
    #[inline(always)]
    fn lane(&self, index: usize, shape: Shape) -> Lane<'_> {
        Lane { rows: self.frame.rows(), index, shape }
    }

    /// A lane's floats of the fixed inputs, the state and the anchor.
    fn floats(&mut self, lane: usize, shape: Shape) -> impl Iterator<Item = &mut f64> {
        let (fixed, trail) = self.frame.rows_mut();
        let state = &mut trail[ROUNDS * shape.block * shape.lanes..][..shape.slots * shape.lanes];
        let rows = [fixed, state, &mut self.scanner.anchor];
        rows.into_iter().flat_map(move |rows| rows.iter_mut().skip(lane).step_by(shape.lanes))
    }

    /// Works out the first states of these lanes from their inputs.
    #[inline(never)]
    fn begin(&mut self, mut lanes: u64, shape: Shape, slots: usize) {
        let Some(begin) = &mut self.begin else { return };
        let (fixed, trail) = self.frame.rows_mut();
        let state = &mut trail[ROUNDS * shape.block * shape.lanes..][..slots * shape.lanes];
        while lanes != 0 {
            let these = first_of(lanes, begin.lanes());
            for (input, row) in
                state.chunks(shape.lanes).chain(fixed.chunks(shape.lanes)).enumerate()
            {
                collect(row, these, begin.input(input));
            }
            begin.run(these.count_ones() as usize);
            for (slot, row) in state.chunks_mut(shape.lanes).enumerate() {
                deal(begin.output(slot).iter().copied(), these, row);
            }
            lanes ^= these;
        }
    }

    /// Keeps the measured runs that have settled going, and has them look like cycles.
    #[inline(never)]
    fn let_rest(&mut self, events: &mut Events, shape: Shape, call: &Call, runs: &Runs) {
        for lane in lanes_in(events.stopped) {
            let Stop { offset, status } = self.scanner.stop(lane);
            if status == Status::Converged as i8 {
                let round = ROUNDS.wrapping_add_signed(offset as isize);
                self.settle(lane, round, runs.count(lane).wrapping_add_signed(offset), shape, call);
                events.stopped &= !(1 << lane);
                events.repeated |= 1 << lane;
            }
        }
    }

    fn settle(&mut self, lane: usize, round: usize, count: u64, shape: Shape, call: &Call) {
        let (inputs, lap) =
            (self.lane(lane, shape).inputs(round, call.slots()).collect(), call.roles().turn);
        self.rests[lane] = Some(Rest { inputs, count, lap, settled: true });
        self.scanner.overrule(lane, false);
        self.settled |= 1 << lane;
    }
}

/// A set of lanes. The cheapest iterations are bound by the scan, so it is compiled for some shapes:
/// so many `LANES` and rounds, and a `BARE` position of so many variables. 0 is for any.
struct Blocks<'r, 'a, S, V, const LANES: usize, const DEPTH: usize, const BARE: usize> {
    simd: S,
    vector: PhantomData<V>,
    shape: Shape,
    runner: &'r mut Runner<'a>,
    state: &'r mut LaneState<'a>,
}

impl<'a, S: Simd, V: Vector<S>, const LANES: usize, const DEPTH: usize, const BARE: usize>
    Blocks<'_, 'a, S, V, LANES, DEPTH, BARE>
{
    #[inline(always)]
    fn shape(&self) -> Shape {
        let lanes = if LANES > 0 { LANES } else { self.shape.lanes };
        let rounds = if DEPTH > 0 { DEPTH } else { self.shape.rounds };
        if BARE == 0 {
            return Shape { lanes, rounds, ..self.shape };
        }
        let (variables, watched, slots, block) = (BARE, BARE, BARE, BARE);
        Shape { lanes, rounds, variables, watched, slots, block, step_test: true, stop: None }
    }

    /// Ends a run that only rounding moves, and says so, unless it has to go on for its measures.
    fn come_to_rest(&mut self, lane: usize, runs: &Runs) -> bool {
        let ends = self.state.rests.is_empty();
        if ends {
            self.state.scanner.overrule(lane, true);
        } else {
            self.state.settle(lane, ROUNDS, runs.count(lane), self.shape(), self.runner.call);
        }
        ends
    }

    /// Of the maps that stopped, those that are only passing a fixed point which repels them.
    #[inline(never)]
    fn passers(&mut self, stopped: u64, worker: &mut Worker) -> Result<u64, Cancelled> {
        let (call, Shape { lanes, variables, .. }) = (self.runner.call, self.shape());
        let mut passers = 0;
        for index in lanes_in(stopped) {
            let (stop, lane) =
                (self.state.scanner.stop(index), self.state.lane(index, self.shape()));
            let round = ROUNDS.wrapping_add_signed(stop.offset as isize);
            let tol = lane.rows.0[(call.roles().tol - call.slots()) * lanes + index];
            let moved = |round: usize| {
                let pairs = lane.state(round, variables).zip(lane.state(round - 1, variables));
                size(pairs.map(|(new, old)| new - old))
            };
            // A run that slowed down by degrees is no passer, and is not worth following.
            let slowed = || round > 1 && (moved(round)..=1e9 * tol).contains(&moved(round - 1));
            if stop.status == Status::Converged as i8
                && !slowed()
                && self.runner.orbit.speeds_up(
                    lane.inputs(round, call.slots()),
                    16.0 * tol,
                    worker,
                )?
            {
                passers |= u64::from(!self.state.scanner.veto(index)) << index;
            }
        }
        Ok(passers)
    }

    /// At a checkpoint, whether only rounding has moved a run since the last.
    #[inline(never)]
    fn wanders(&self, index: usize) -> bool {
        let (call, Shape { lanes, variables, .. }) = (self.runner.call, self.shape());
        let lane = self.state.lane(index, self.shape());
        let x = || lane.state(ROUNDS, variables);
        let tol = lane.rows.0[(call.roles().tol - call.slots()) * lanes + index];
        let slack = tol.max(INHERITED * size(x()));
        let near = |(x, old): (f64, f64)| (x - old).abs() <= slack.max(ROUNDING * x.abs());
        x().zip(self.state.scanner.anchor[index..].iter().step_by(lanes).copied()).all(near)
            && x().zip(lane.state(ROUNDS - 1, variables)).all(near)
    }
}

impl<'a, S: Simd, V: Vector<S>, const LANES: usize, const DEPTH: usize, const BARE: usize> Lanes<'a>
    for Blocks<'_, 'a, S, V, LANES, DEPTH, BARE>
{
    type Parked = Parked;

    #[inline(always)]
    fn width(&self) -> Width {
        let frame = &self.state.frame;
        Width { lanes: self.shape().lanes, stride: frame.stride(), few: frame.worth() }
    }

    #[inline(always)]
    fn start(&mut self, lanes: u64, cursor: &Cursor<'a>) {
        let (call, shape, state) = (self.runner.call, self.shape(), &mut *self.state);
        let (first, (fixed, trail)) = (&call.inputs[..shape.slots], state.frame.rows_mut());
        let rows = &mut trail[ROUNDS * shape.block * shape.lanes..];
        let mut rows = first.iter().zip(rows.chunks_exact_mut(shape.lanes));
        let anchors = state.scanner.anchor.chunks_exact_mut(shape.lanes).take(shape.watched);
        for (anchor, (input, row)) in anchors.zip(&mut rows) {
            pair(cursor.values(input), lanes, |x, lane| {
                (row[lane], anchor[lane]) = (x + 0.0, f64::NAN)
            });
        }
        rows.for_each(|(input, row)| deal(cursor.values(input), lanes, row));
        for &input in &call.varying {
            let row = &mut fixed[(input - shape.slots) * shape.lanes..][..shape.lanes];
            deal(cursor.values(&call.inputs[input]), lanes, row);
        }
        if state.begin.is_some() {
            state.begin(lanes, shape, first.len());
        }
        if !state.rests.is_empty() {
            lanes_in(lanes).for_each(|lane| state.rests[lane] = None);
        }
        state.curves.iter_mut().for_each(|curves| curves.forget(lanes));
        (state.busy, state.settled) = (state.busy | lanes, state.settled & !lanes);
    }

    #[inline(always)]
    fn advance(&mut self, runs: &mut Runs<'a>, worker: &mut Worker) -> Result<Events, Cancelled> {
        let (call, shape, state) = (self.runner.call, self.shape(), &mut *self.state);
        let block = shape.block * shape.lanes;
        state.frame.trail().copy_within(ROUNDS * block..(ROUNDS + 1) * block, 0);
        let mut rounds = shape.rounds;
        if state.frame.cost() > COSTLY {
            let fewest = lanes_in(runs.live).map(|lane| runs.count(lane)).min().unwrap_or(0);
            rounds = call.job.longest.saturating_sub(fewest).clamp(1, rounds as u64) as usize;
        }
        state.frame.iterate(64 - runs.live.leading_zeros() as usize, rounds);
        // Beyond every budget the runs stand still, which keeps what has happened to them in view.
        for round in rounds..shape.rounds {
            state
                .frame
                .trail()
                .copy_within(round * block..(round + 1) * block, (round + 1) * block);
        }
        let (before, (fixed, trail)) = (runs.count(0), state.frame.rows());
        if let Some(log) = runs.log.as_mut().filter(|_| shape.lanes == 1) {
            while log.next <= before + BLOCK {
                log.write(
                    trail[(log.next - before) as usize * block..][..call.slots()].iter().copied(),
                );
                log.end_row();
            }
        }
        runs.clock += BLOCK;

        let tols = &fixed[(call.roles().tol - shape.slots) * shape.lanes..];
        // A run that is known to cycle has been through every state that could stop it.
        let watched = runs.live & runs.searching & !state.settled;
        let mut events = state.scanner.scan::<S, V>(self.simd, trail, tols, shape, watched);
        if events.stopped != 0 && shape.step_test && !call.roles().conservative {
            events.stopped &= !self.passers(events.stopped, worker)?;
        }
        let state = &mut *self.state;
        if !state.rests.is_empty() {
            lanes_in(runs.live & !watched).for_each(|lane| state.scanner.overrule(lane, false));
            events.repeated &= if call.roles().repeats { u64::MAX } else { 0 };
            state.let_rest(&mut events, shape, call, runs);
            events.repeated |= state.settled & runs.live;
        } else if !call.roles().repeats {
            events.repeated = 0;
        }
        events.due = runs.due::<S, V>(self.simd, shape.lanes);
        if let Some(curves) = state.curves.as_mut().filter(|_| BARE == 0) {
            curves.look::<S, V>(self.simd, state.frame.rows().1, shape);
        }
        worker.spend(state.frame.cost() * shape.lanes * shape.rounds)?;
        Ok(events)
    }

    #[inline(always)]
    fn stop(&self, lane: usize) -> Stop {
        self.state.scanner.stop(lane)
    }

    #[inline(always)]
    fn write_calm(&mut self, lanes: u64, runs: &mut Runs<'a>) -> u64 {
        let (shape, LaneState { curves, frame, settled, .. }) = (self.shape(), &mut *self.state);
        let curves = curves.as_mut().filter(|_| BARE == 0);
        curves.map_or(0, |curves| curves.write(lanes & !*settled, runs, frame.rows(), shape))
    }

    #[inline(always)]
    fn report(
        &mut self,
        mut lanes: u64,
        runs: &Runs<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let shape @ Shape { lanes: width, block, .. } = self.shape();
        let (Runner { orbit, verdicts, .. }, state) = (&mut *self.runner, &*self.state);
        let (fixed, trail) = state.frame.rows();
        while lanes != 0 {
            if verdicts.endings.is_full() {
                verdicts.flush(worker)?;
            }
            let (these, places) =
                verdicts.endings.take(lanes, runs, |lane| state.scanner.stop(lane));
            lanes ^= these;
            let mut ends = [0; 64];
            let counts = verdicts.endings.iterations[places.clone()].iter().zip(&mut ends);
            pair(counts, these, |(&count, end), lane| {
                let round = ROUNDS as u32 - (runs.count(lane) - count as u64) as u32;
                *end = round * (block * width) as u32 + lane as u32;
            });
            let ends = &ends[..places.len()];
            verdicts.gather(places.clone(), these, ends, (fixed, trail), shape);
            if state.rests.is_empty() {
                continue;
            }
            verdicts.measure_as_ended(places.clone());
            if these & (state.settled | !runs.searching) == 0 {
                continue;
            }
            for (place, lane) in places.zip(lanes_in(these)) {
                let budget = verdicts.endings.iterations[place] as u64;
                let Some(rest) = state.rests[lane].as_ref().filter(|rest| rest.count <= budget)
                else {
                    continue;
                };
                if budget > MEASURED {
                    verdicts.measure_at(place, orbit.coast(rest, budget, worker)?);
                }
                if rest.settled {
                    verdicts.settle_at(place, rest);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn anchor(&mut self, lanes: u64, runs: &Runs<'a>) -> u64 {
        let Shape { lanes: width, block, .. } = self.shape();
        let mut stopped = 0;
        let may_wander =
            self.runner.call.job.longest >= WANDERING && self.runner.call.roles().turn == 1;
        for lane in lanes_in(if may_wander { lanes } else { 0 }) {
            if runs.count(lane) >= WANDERING && self.wanders(lane) {
                stopped |= u64::from(self.come_to_rest(lane, runs)) << lane;
            }
        }
        let states = self.state.frame.rows().1[ROUNDS * block * width..].chunks_exact(width);
        for (anchor, state) in self.state.scanner.anchor.chunks_exact_mut(width).zip(states) {
            lanes_in(lanes).for_each(|lane| anchor[lane] = state[lane]);
        }
        stopped
    }

    #[inline(never)]
    fn recognise(
        &mut self,
        lane: usize,
        _: [u64; 2],
        runs: &Runs<'a>,
        worker: &mut Worker,
    ) -> Result<Cycle, Cancelled> {
        // The lane of a settled run is no longer needed, once its budget is too far off to go to.
        let at_rest = Cycle::Found { lap: 1, period: 0 };
        if self.state.settled >> lane & 1 == 1 {
            return Ok(at_rest);
        }
        let (call, this) = (self.runner.call, self.state.lane(lane, self.shape()));
        let (lap, period) = self.runner.orbit.measure(this, worker)?;
        if period == call.roles().turn {
            return Ok(if self.come_to_rest(lane, runs) { Cycle::Settled } else { at_rest });
        }
        if !self.state.rests.is_empty() {
            let (inputs, count) = (this.inputs(ROUNDS, call.slots()).collect(), runs.count(lane));
            self.state.rests[lane] = Some(Rest { inputs, count, lap, settled: false });
        }
        Ok(Cycle::Found { lap, period })
    }

    #[inline(always)]
    fn skip(&mut self, _: usize, _: u64, budget: u64) -> bool {
        self.state.rests.is_empty() || budget > MEASURED
    }

    fn park(&mut self, lane: usize) -> Parked {
        let floats = self.state.floats(lane, self.shape()).map(|x| *x).collect();
        (floats, self.state.rests.get_mut(lane).and_then(Option::take))
    }

    fn resume(&mut self, lane: usize, (floats, rest): Parked) {
        let (shape, state) = (self.shape(), &mut *self.state);
        state.floats(lane, shape).zip(floats).for_each(|(to, x)| *to = x);
        let settled = u64::from(rest.as_ref().is_some_and(|rest| rest.settled));
        state.settled = state.settled & !(1 << lane) | settled << lane;
        state.busy |= 1 << lane;
        state.curves.iter_mut().for_each(|curves| curves.forget(1 << lane));
        if let Some(to) = state.rests.get_mut(lane) {
            *to = rest;
        }
    }

    fn idle(&mut self, lanes: u64) {
        for lane in lanes_in(lanes & self.state.busy) {
            self.state.floats(lane, self.shape()).for_each(|x| *x = f64::NAN);
        }
        self.state.busy &= !lanes;
    }
}
