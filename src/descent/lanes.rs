//! One thread's lanes: advances them a block at a time, and refills each as its run ends.

use std::iter::repeat;

use fearless_simd::Simd;

use super::Descent;
use super::lane::Shape;
use super::run::{BLOCK, Desk, Runs, blocks_due};
use super::scan::Watch;
use crate::backend::{Backend, dispatch};
use crate::program::{Frame, ROUNDS};
use crate::sweep::lanes::{deal, first_of};
use crate::sweep::{Cancelled, Cursor, Snapshots, Worker};
use crate::vector::{Pack, Vector, first_lanes, lanes_in};

struct Lanes<'a> {
    job: &'a Descent<'a>,
    shape: Shape,
    frame: Frame<'a>,
    watch: Watch,
    runs: Runs<'a>,
    live: u64,
    /// The lanes that have had a run, and so hold the arguments that never change.
    primed: u64,
}

/// A run between lanes.
struct Lifted<'a> {
    /// The fixed inputs, the state and the anchor.
    floats: Vec<f64>,
    watch: (f64, f64),
    run: (u64, u64, usize, Option<Snapshots<'a>>),
}

pub fn drive<'a>(
    job: &'a Descent<'a>,
    backend: Backend,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let (mut desk, mut cursor) = (Desk::new(job, backend), Cursor::new(&job.grid));
    let mut lanes = Lanes::new(job, job.step.frame(backend, job.grid.runs() > 1));
    lanes.drive(backend, Some(&mut cursor), &mut desk, worker)?;
    // The last few runs finish one by one, rather than carry idle lanes along with them.
    if lanes.live != 0 {
        let (mut alone, clock) = (Lanes::new(job, job.step.frame(backend, false)), desk.clock);
        for index in lanes_in(lanes.live) {
            alone.place(0, lanes.lift(index));
            desk.clock = clock;
            alone.drive(backend, None, &mut desk, worker)?;
        }
    }
    desk.judge.flush(worker)
}

impl<'a> Lanes<'a> {
    fn new(job: &'a Descent<'a>, frame: Frame<'a>) -> Self {
        // With fewer rounds than a whole block, no run outlasts its first.
        let rounds = job.longest.clamp(1, BLOCK) as usize;
        let shape = Shape { lanes: frame.lanes(), variables: job.variables(), rounds };
        let later = vec![Snapshots::default(); if job.budgets.size > 1 { shape.lanes } else { 0 }];
        let runs = Runs { began: [0; 64], budget: [0; 64], cell: [0; 64], later, anchored: 0 };
        Self { job, shape, frame, watch: Watch::new(shape), runs, live: 0, primed: 0 }
    }

    /// A lane's floats of the fixed inputs, the state and the anchor.
    fn floats(&mut self, lane: usize) -> impl Iterator<Item = &mut f64> {
        let (Shape { lanes, variables, .. }, (fixed, trail)) = (self.shape, self.frame.rows_mut());
        let rows = [fixed, &mut trail[..variables * lanes], &mut self.watch.anchor];
        rows.into_iter().flat_map(move |rows| rows[lane..].iter_mut().step_by(lanes))
    }

    fn lift(&mut self, lane: usize) -> Lifted<'a> {
        self.live &= !(1 << lane);
        let floats = self.floats(lane).map(|x| std::mem::replace(x, f64::NAN)).collect();
        let Self { watch, runs, .. } = self;
        let later = runs.later.get(lane).copied();
        Lifted {
            floats,
            watch: (watch.tol[lane], watch.countdown[lane]),
            run: (runs.began[lane], runs.budget[lane], runs.cell[lane], later),
        }
    }

    fn place(&mut self, lane: usize, lifted: Lifted<'a>) {
        self.live |= 1 << lane;
        self.floats(lane).zip(lifted.floats).for_each(|(to, x)| *to = x);
        let Self { watch, runs, .. } = self;
        let later;
        (watch.tol[lane], watch.countdown[lane]) = lifted.watch;
        (runs.began[lane], runs.budget[lane], runs.cell[lane], later) = lifted.run;
        runs.anchored |= 1 << lane;
        later.into_iter().for_each(|later| runs.later[lane] = later);
    }

    /// Goes on until the cursor has no more runs, and too few are live to be worth the lanes.
    fn drive(
        &mut self,
        backend: Backend,
        cursor: Option<&mut Cursor<'a>>,
        desk: &mut Desk<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        // Each arm is compiled with its constants.
        macro_rules! drive {
            ($vector:ty, $lanes:expr, $variables:expr, $rounds:expr) => {
                dispatch!(backend, simd => {
                    let shape = Shape { lanes: $lanes, variables: $variables, rounds: $rounds };
                    self.drive_as::<_, $vector>(simd, shape, cursor, desk, worker)
                })
            };
        }
        let Shape { lanes, variables, rounds } = self.shape;
        match (lanes, variables, rounds) {
            (1, 1, ROUNDS) => drive!(f64, 1, 1, ROUNDS),
            (1, ..) => drive!(f64, 1, variables, rounds),
            (64, 1, ROUNDS) => drive!(Pack<_, 4>, 64, 1, ROUNDS),
            (64, 1, _) => drive!(Pack<_, 4>, 64, 1, rounds),
            (64, 2, _) => drive!(Pack<_, 4>, 64, 2, rounds),
            _ if lanes.is_multiple_of(4 * backend.width()) => {
                drive!(Pack<_, 4>, lanes, variables, rounds)
            }
            _ => drive!(Pack<_, 1>, lanes, variables, rounds),
        }
    }

    #[inline(always)]
    fn drive_as<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        shape: Shape,
        mut cursor: Option<&mut Cursor<'a>>,
        desk: &mut Desk<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let row = shape.lanes * shape.variables;
        let cost = self.frame.cost() * shape.lanes * shape.rounds;
        // Idle strides cost nothing, so a thread leaves some runs for the others.
        let share = worker.fair_share().next_multiple_of(self.frame.stride());
        let all = first_lanes(shape.lanes.min(share));
        let mut vacant = all & !self.live;
        loop {
            if vacant != 0 {
                while let Some(from) = cursor.as_deref_mut().filter(|_| vacant != 0) {
                    match from.take(vacant.count_ones() as usize, worker) {
                        0 => cursor = None,
                        taken => vacant = self.refill(shape, vacant, taken, from, desk.clock),
                    }
                }
                if vacant != 0 {
                    if self.live.count_ones() as usize <= self.frame.worth() {
                        return Ok(());
                    }
                    self.close_up(vacant);
                }
            }
            self.frame.iterate(64 - self.live.leading_zeros() as usize, shape.rounds);

            let (fixed, trail) = self.frame.rows();
            let trail = &trail[..(ROUNDS + 1) * row];
            if let Some(log) = desk.log.as_mut().filter(|_| shape.lanes == 1) {
                while log.next <= desk.clock + BLOCK {
                    let round = (log.next - desk.clock) as usize;
                    log.write(trail[round * row..][..row].iter().copied());
                    log.end_row();
                }
            }
            let found = self.watch.scan::<S, V>(simd, trail, shape, self.live);
            vacant =
                desk.attend(&mut self.runs, found, (fixed, trail), shape, &mut self.watch, worker)?;
            self.live &= !vacant;
            desk.clock += BLOCK;
            let (first, rest) = self.frame.trail().split_at_mut(row);
            first.copy_from_slice(&rest[(ROUNDS - 1) * row..][..row]);
            worker.spend(cost)?;
        }
    }

    /// Starts the cursor's `runs` in the first of the vacant lanes, and gives the lanes left.
    #[inline(always)]
    fn refill(
        &mut self,
        shape: Shape,
        vacant: u64,
        runs: usize,
        cursor: &Cursor<'a>,
        clock: u64,
    ) -> u64 {
        let lanes = first_of(vacant, runs);
        let Self { job, frame, watch, runs, .. } = self;
        let ((start, others), (fixed, state)) =
            (job.inputs.split_at(shape.variables), frame.rows_mut());
        let fresh = lanes & !self.primed != 0;

        for (x, row) in start.iter().zip(state.chunks_exact_mut(shape.lanes)) {
            // No later state holds -0.0, so without it equal states have equal bits.
            deal(cursor.values(x).map(|x| x + 0.0), lanes, row);
        }
        let rows = fixed.chunks_exact_mut(shape.lanes).chain([&mut watch.tol[..]]);
        for (input, row) in others.iter().chain([&job.tol]).zip(rows) {
            if fresh || !input.is_fixed() {
                deal(cursor.values(input), lanes, row);
            }
        }
        let (cells, places) = (cursor.cells().iter(), job.grid.places);
        deal(cells.clone().map(|cell| cell + places[0]), lanes, &mut runs.cell);
        deal(repeat(clock), lanes, &mut runs.began);
        if !fresh && job.budgets.values().len() == 1 {
            deal(
                repeat(blocks_due(0, job.budgets.values()[0] as u64)),
                lanes,
                &mut watch.countdown,
            );
        } else {
            let budgets = || cursor.values(&job.budgets).map(|budget| budget as u64);
            deal(budgets(), lanes, &mut runs.budget);
            deal(budgets().map(|budget| blocks_due(0, budget)), lanes, &mut watch.countdown);
        }
        if !runs.later.is_empty() {
            let budgets = &cursor.item(&job.budgets)[1..];
            let later = cells.map(|&cell| Snapshots::new(budgets, &places[1..], cell));
            deal(later, lanes, &mut runs.later);
        }
        for row in watch.anchor.chunks_exact_mut(shape.lanes) {
            lanes_in(lanes & runs.anchored).for_each(|lane| row[lane] = f64::NAN);
        }
        runs.anchored &= !lanes;
        (self.live, self.primed) = (self.live | lanes, self.primed | lanes);
        vacant & !lanes
    }

    /// Moves the last runs into vacant lanes, so that whole strides fall idle.
    #[inline(never)]
    fn close_up(&mut self, vacant: u64) {
        for lane in lanes_in(vacant) {
            self.floats(lane).for_each(|x| *x = f64::NAN);
        }
        let needed = (self.live.count_ones() as usize).next_multiple_of(self.frame.stride());
        for lane in lanes_in(self.live & !first_lanes(needed)) {
            let run = self.lift(lane);
            self.place(self.live.trailing_ones() as usize, run);
        }
    }
}
