//! One thread's lanes, and how runs enter and leave them.

use std::iter::repeat;

use super::Descent;
use super::lane::Shape;
use super::run::{BLOCK, Runs, blocks_due};
use super::scan::Watch;
use crate::program::Frame;
use crate::sweep::lanes::{deal, first_of};
use crate::sweep::{Cursor, Snapshots};
use crate::vector::{first_lanes, lanes_in};

pub struct Lanes<'a> {
    pub job: &'a Descent<'a>,
    pub shape: Shape,
    pub frame: Frame<'a>,
    pub watch: Watch,
    pub runs: Runs<'a>,
    pub live: u64,
    /// The lanes that have had a run, and so hold the arguments that never change.
    primed: u64,
}

/// A run between lanes.
pub struct Lifted<'a> {
    /// The fixed inputs, the state and the anchor.
    floats: Vec<f64>,
    watch: (f64, f64),
    run: (u64, u64, usize, Option<Snapshots<'a>>),
}

impl<'a> Lanes<'a> {
    pub fn new(job: &'a Descent<'a>, frame: Frame<'a>) -> Self {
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

    pub fn lift(&mut self, lane: usize) -> Lifted<'a> {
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

    pub fn place(&mut self, lane: usize, lifted: Lifted<'a>) {
        self.live |= 1 << lane;
        self.floats(lane).zip(lifted.floats).for_each(|(to, x)| *to = x);
        let Self { watch, runs, .. } = self;
        let later;
        (watch.tol[lane], watch.countdown[lane]) = lifted.watch;
        (runs.began[lane], runs.budget[lane], runs.cell[lane], later) = lifted.run;
        runs.anchored |= 1 << lane;
        later.into_iter().for_each(|later| runs.later[lane] = later);
    }

    /// Starts the cursor's `runs` in the first of the vacant lanes, and gives the lanes left.
    #[inline(always)]
    pub fn refill(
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
            let due = blocks_due(0, job.budgets.values()[0] as u64);
            deal(repeat(due), lanes, &mut watch.countdown);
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
    pub fn close_up(&mut self, vacant: u64) {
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
