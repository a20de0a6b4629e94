//! Takes learners through passes, and tells the life of a run what happens to them.
//!
//! All live lanes are at the same row, since runs join only between passes. No lane is taken past
//! the time at which it is due, but for a calm snapshot. A perceptron may be taken past its stop, as its weights stay put.

use super::auto::AutoStep;
use super::calm::Calm;
use super::curves::Curves;
use super::feed::Source;
use super::kernel::{Kernel, Progress, Reader, Stretch, few};
use super::observe;
use super::pass::{Halt, Options, PassEnd};
use super::pocket::Pocket;
use super::state::{LaneState, Saved};
use super::stops::{Stops, since_perfect};
use super::verdict::Verdicts;
use super::{Keep, Learner};
use crate::backend::dispatch;
use crate::run::{
    Cancelled, Cursor, Cycle, Engine, Events, Lanes, Life, Rhythm, Runs, Stop, Width, Worker,
};
use crate::status::{ROUNDING, Status, size};
use crate::vector::{Pack, lanes_in};

/// The passes to the first checkpoint.
const FIRST_CHECKPOINT: u64 = 4;

/// The stop of a run that has none yet.
const GOING: Stop = Stop { offset: 1, status: Status::Exhausted as i8 };

type Parked<'a> = (Saved<'a>, Option<AutoStep>);

pub struct Runner<'a> {
    pub learner: &'a Learner<'a>,
    pub wide: Option<Kernel>,
    pub verdicts: Verdicts<'a>,
}

impl<'a> Engine<'a> for Runner<'a> {
    type Parked = Parked<'a>;

    fn rhythm(&self) -> Rhythm {
        let beat = self.learner.rows() as u64;
        Rhythm {
            beat,
            first_checkpoint: self.learner.can_cycle().then_some(FIRST_CHECKPOINT * beat),
        }
    }

    fn enter(
        &mut self,
        alone: bool,
        life: &mut Life<'a, Parked<'a>>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let learner = self.learner;
        // Lanes gain little on long rows, so there they must not keep runs from other threads.
        let alone = alone || (learner.features > 64 && worker.fair_share() <= few(learner));
        let kernel = self.wide.filter(|_| !alone).unwrap_or_else(|| Kernel::for_one(learner));
        learner.used.lock().expect("no thread has panicked").push(kernel);
        let mut state = LaneState::new(learner, kernel.lanes(learner), learner.is_tiled());
        if kernel == Kernel::SharedUnrolled && !learner.is_neuron() {
            state.streaks = vec![0; learner.rows()];
        }
        let mut passes = Passes {
            learner,
            reader: kernel.reader(learner),
            verdicts: &mut self.verdicts,
            row: 0,
            stops: Stops { stopped: 0, diverged: 0, overshoots: [0; 64] },
            repeated: 0,
            pocket: (learner.keep() == Keep::Best).then(|| Pocket::new(learner)),
            autos: vec![AutoStep::default(); if learner.is_auto() { state.lanes } else { 0 }],
            calm: learner.can_be_calm().then(Calm::default),
            curves: learner.has_curves().then(|| Curves::new(learner, state.lanes)),
            last_source: Source::default(),
            spare: None,
            state,
        };
        life.live(&mut passes, worker)
    }

    fn finish(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        self.verdicts.flush(false, worker)?;
        self.verdicts.flush(true, worker)
    }
}

pub struct Passes<'r, 'a> {
    pub learner: &'a Learner<'a>,
    reader: Reader,
    pub state: LaneState<'a>,
    pub verdicts: &'r mut Verdicts<'a>,
    /// The next of this pass.
    pub row: usize,
    pub stops: Stops,
    /// The lanes that the last pass left as it found them.
    repeated: u64,
    pocket: Option<Pocket<'a>>,
    /// One for each lane, or none.
    pub autos: Vec<AutoStep>,
    calm: Option<Calm<'a>>,
    curves: Option<Curves<'a>>,
    last_source: Source<'a>,
    /// A lane in which to read a pass again.
    pub spare: Option<LaneState<'a>>,
}

impl<'a> Passes<'_, 'a> {
    fn begin_pass(&mut self, runs: &Runs, worker: &mut Worker) -> Result<(), Cancelled> {
        let rows = self.learner.rows();
        let epoch = |lane| runs.count(lane) / rows as u64;
        for lane in lanes_in(if self.autos.is_empty() { 0 } else { runs.live }) {
            self.autos[lane].begin_pass(&mut self.state.scalars.step[lane], || epoch(lane));
        }
        if self.learner.shuffle {
            self.state.feed.shuffle(runs.live, epoch);
            worker.spend(8 * rows * self.state.lanes)?;
        }
        Ok(())
    }

    /// Reads at least one row and at `most` so many: part of a pass, or whole passes.
    fn read(
        &mut self,
        most: u64,
        runs: &mut Runs<'a>,
        worker: &mut Worker,
    ) -> Result<PassEnd, Cancelled> {
        let (learner, rows, row) = (self.learner, self.learner.rows(), self.row);
        if row == 0 {
            self.begin_pass(runs, worker)?;
        }
        let (mut most, count, auto) =
            (most.min(self.state.slice as u64), runs.count(0), learner.is_auto());
        if auto && let Some(log) = &mut runs.log {
            if log.next == count + 1 {
                observe::record(&self.state, row, log);
            }
            most = most.min(log.next - count - 1);
        }
        let (mut end, mut until_update) = (rows.min(row + most as usize), false);
        if let Some(pocket) = &mut self.pocket {
            match pocket.offer(&self.state, row, worker)? {
                Some(next) => end = end.min(next),
                None => until_update = true,
            }
        }
        end = self.state.feed.prepare(row..end, runs.live);
        // A run can end only where a stretch does, so the last row of each is read by itself.
        let leaves_sums = self.curves.is_some() && (self.state.lanes > 1 || learner.is_neuron());
        let looks_ahead = learner.wants_squared_error && !leaves_sums;
        if looks_ahead && end > row + 1 {
            end -= 1;
        } else if looks_ahead {
            observe::look_ahead(&mut self.state, runs.live, row);
            observe::note_errors(&mut self.state);
        }
        let repeats = end - row == rows && !(learner.shuffle || auto || self.pocket.is_some());
        let repeats = repeats && !looks_ahead;
        let log = runs.log.as_mut().filter(|_| !auto).map(|log| (log, count - row as u64));
        let stretch = &mut Stretch {
            rows: row..end,
            passes: if repeats { most / rows as u64 } else { 1 },
            live: runs.live,
            settling: if learner.keep() == Keep::Average { 0 } else { u64::MAX },
            searching: if learner.can_cycle() { runs.searching } else { 0 },
            options: Options { until_update, log, ..Options::default() },
        };
        let Progress { passes, end: pass_end, halt } = (self.reader)(&mut self.state, stretch);
        if learner.wants_squared_error && !looks_ahead {
            dispatch!(learner.backend, _simd => observe::note_errors(&mut self.state));
        }
        self.row = match halt {
            Some(Halt::Overflow(row)) => {
                self.state.scalars.squared_error[0] = f64::NAN;
                self.stops.add(0, Status::Diverged, 0);
                row + 1
            }
            Some(Halt::Update(next)) => next,
            None if end == rows => 0,
            None => end,
        };
        let read = passes as usize * rows + self.row - row;
        runs.clock += read as u64;
        worker.spend(read * self.state.row_cost)?;
        Ok(pass_end)
    }

    /// Reads a row at a time past any snapshots but a run's last, for as long as all are calm.
    fn read_curves(
        &mut self,
        runs: &mut Runs<'a>,
        worker: &mut Worker,
    ) -> Result<PassEnd, Cancelled> {
        let left =
            lanes_in(runs.live).map(|lane| self.learner.job.longest - runs.count(lane)).min();
        let mut end = self.read(1, runs, worker)?;
        let room = self.curves.as_ref().map_or(0, |curves| curves.room as u64);
        for _ in 1..left.unwrap_or(0).min(room + 1) {
            let is_perfect = |lane| since_perfect(&self.state, self.row, lane).is_some();
            if self.row == 0
                || self.stops.stopped != 0
                || runs.live & !self.calm_lanes() != 0
                || !self.learner.is_neuron() && lanes_in(runs.live).any(is_perfect)
            {
                break;
            }
            self.curves.iter_mut().for_each(|curves| curves.keep(&self.state));
            end = self.read(1, runs, worker)?;
        }
        self.curves.iter_mut().for_each(|curves| curves.write(runs, &self.state));
        Ok(end)
    }

    fn calm_lanes(&self) -> u64 {
        let Some(calm) = &self.calm else { return 0 };
        dispatch!(self.learner.backend, simd => calm.lanes(simd, &self.state))
    }

    /// Queues some runs, with the weights that each is to report.
    fn queue(
        &mut self,
        mut lanes: u64,
        scored: bool,
        runs: &Runs<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let keep = self.learner.keep();
        while lanes != 0 {
            let Self { ref state, ref stops, row, .. } = *self;
            let queue = self.verdicts.queue(scored);
            let (these, places) = if lanes & stops.stopped == 0 {
                queue.endings.take(lanes, runs, |_| GOING)
            } else {
                queue.endings.take(lanes, runs, |lane| stops.of(lane))
            };
            queue.state.receive(places.start, state, these);
            lanes ^= these;
            let plain = keep == Keep::Last && self.autos.is_empty();
            for (place, lane) in places.zip(lanes_in(if plain { 0 } else { these })) {
                let iterations = queue.endings.iterations[place];
                if let Some(auto) = self.autos.get(lane) {
                    queue.state.set(place, state.model(lane, Vec::new()));
                    queue.halvings[place] = auto.halvings;
                } else if stops.diverged >> lane & 1 == 1 || iterations == 0 {
                    continue;
                } else if let Some(pocket) = &mut self.pocket {
                    queue.state.set(place, pocket.best(state, worker)?.iter().copied());
                } else {
                    let lags = state.get(lane).zip(state.lane(&state.lagged, lane));
                    queue.state.set(place, lags.map(|(now, lag)| now - lag / iterations as f64));
                    // The average still moves once the perceptron is perfect, so the run goes on.
                    if since_perfect(state, row, lane).is_some() {
                        queue.endings.overrule(place, Status::Converged, 0);
                    }
                }
            }
            if queue.endings.is_full() {
                self.verdicts.flush(scored, worker)?;
            }
        }
        Ok(())
    }
}

impl<'a> Lanes<'a> for Passes<'_, 'a> {
    type Parked = Parked<'a>;

    fn width(&self) -> Width {
        Width { lanes: self.state.lanes, stride: self.state.lanes.min(16), few: few(self.learner) }
    }

    fn is_between_beats(&self) -> bool {
        self.row == 0
    }

    fn start(&mut self, lanes: u64, cursor: &Cursor<'a>) {
        self.row = 0;
        self.state.start(lanes, cursor);
        self.calm.iter_mut().for_each(|calm| calm.start(lanes, &self.state));
        if let Some(pocket) = &mut self.pocket {
            pocket.empty(&self.state);
        }
        for lane in lanes_in(if self.autos.is_empty() { 0 } else { lanes }) {
            self.autos[lane] = AutoStep::start(&mut self.state, lane, &mut self.last_source);
        }
    }

    fn advance(&mut self, runs: &mut Runs<'a>, worker: &mut Worker) -> Result<Events, Cancelled> {
        (self.stops.stopped, self.stops.diverged) = (0, 0);
        let (began, lanes) = (runs.clock, self.state.lanes);
        let (due_at, mut end) = (began + runs.until_due(), PassEnd::default());
        if self.curves.is_some() && began < due_at && runs.live & !runs.searching == 0 {
            end = self.read_curves(runs, worker)?;
        } else {
            while runs.clock < due_at {
                end = self.read(due_at - runs.clock, runs, worker)?;
                if self.row == 0 || self.stops.stopped != 0 || worker.wants_report() {
                    break;
                }
            }
        }
        let due = if runs.clock < due_at {
            0
        } else {
            dispatch!(self.learner.backend, simd => runs.due::<_, Pack<_, 1>>(simd, lanes))
        };
        if runs.clock == began || self.stops.stopped != 0 {
            return Ok(Events { stopped: self.stops.stopped, repeated: 0, due });
        }
        if self.learner.is_neuron() {
            self.stop_neurons(end, due, runs, worker)?;
        } else if self.learner.keep() != Keep::Average {
            for lane in lanes_in(if self.row == 0 { end.settled & runs.live } else { due }) {
                if let Some(since) = since_perfect(&self.state, self.row, lane) {
                    self.stops.add(lane, Status::Converged, since);
                }
            }
        }
        self.repeated = end.repeated;
        let repeated = if self.learner.can_cycle() { end.repeated | end.anchored } else { 0 };
        Ok(Events { stopped: self.stops.stopped, repeated: repeated & runs.live, due })
    }

    fn stop(&self, lane: usize) -> Stop {
        self.stops.of(lane)
    }

    fn report(
        &mut self,
        lanes: u64,
        runs: &Runs<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        // A perceptron that has converged is known to be right about every row.
        let known =
            if self.learner.is_neuron() { 0 } else { self.stops.stopped & !self.stops.diverged };
        let going = lanes & !self.stops.stopped;
        let calm = going & self.calm_lanes();
        let scored = if self.verdicts.need_scores { lanes & !known & !calm } else { 0 };
        self.queue(lanes & !scored, false, runs, worker)?;
        self.queue(scored, true, runs, worker)
    }

    fn anchor(&mut self, lanes: u64, _: &Runs<'a>) -> u64 {
        self.state.drop_anchor(lanes);
        0
    }

    /// The run goes on from its anchor until it is back there but for rounding.
    fn recognise(
        &mut self,
        lane: usize,
        [mut lap, mut period]: [u64; 2],
        _: &Runs<'a>,
        _: &mut Worker,
    ) -> Result<Cycle, Cancelled> {
        let (state, rows) = (&mut self.state, self.learner.rows() as u64);
        if period == 0 {
            let (it, at_once) = (&mut state.scalars, self.repeated >> lane & 1 == 1);
            let before = if at_once { it.previous_updates[lane] } else { it.anchor_updates[lane] };
            it.lap_updates[lane] = f64::from_bits(it.updates[lane].to_bits() - before.to_bits());
            if !at_once {
                return Ok(Cycle::Unknown);
            }
            (lap, period) = (rows, rows);
        } else {
            let anchor = state.lane(&state.anchor, lane);
            let slack = ROUNDING * size(anchor.clone());
            if lap % period != 0
                || !state.get(lane).zip(anchor).all(|(w, a)| (w - a).abs() <= slack)
            {
                return Ok(Cycle::Unknown);
            }
        }
        if period == rows && self.learner.is_neuron() {
            self.stops.add(lane, Status::Converged, 0);
            return Ok(Cycle::Settled);
        }
        Ok(Cycle::Found { lap, period })
    }

    fn skip(&mut self, lane: usize, laps: u64, _: u64) -> bool {
        let it = &mut self.state.scalars;
        let updates = it.updates[lane].to_bits() + laps * it.lap_updates[lane].to_bits();
        it.updates[lane] = f64::from_bits(updates);
        true
    }

    fn park(&mut self, lane: usize) -> Parked<'a> {
        (self.state.save(lane), self.autos.get_mut(lane).map(std::mem::take))
    }

    fn resume(&mut self, lane: usize, (saved, auto): Parked<'a>) {
        self.row = 0;
        self.state.restore(lane, saved);
        self.calm.iter_mut().for_each(|calm| calm.start(1 << lane, &self.state));
        auto.into_iter().for_each(|auto| self.autos[lane] = auto);
    }

    fn idle(&mut self, _: u64) {}
}
