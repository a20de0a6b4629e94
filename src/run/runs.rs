//! The books on the runs in a set of lanes: their counts, budgets and cycles.
//!
//! Everything here depends on a run's own count, never on its lane or its neighbours.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use super::lane_sets::{fill, pair};
use super::{Cursor, Job, Log, Snapshots};
use crate::status::Status;
use crate::vector::{Vector, lanes_in};

/// When an algorithm's states are compared, in iterations.
#[derive(Clone, Copy)]
pub struct Rhythm {
    /// From one comparison to the next.
    pub beat: u64,
    /// Each later checkpoint is at twice the count (Brent's cycle detection). `None` where a
    /// repeated state would prove nothing.
    pub first_checkpoint: Option<u64>,
}

/// Where a run ended of its own accord.
#[derive(Clone, Copy)]
pub struct Stop {
    /// Iterations from the lanes' clock: at most 0, unless the run has not ended.
    pub offset: i64,
    pub status: i8,
}

/// What is known of the cycle of a run whose state has come back.
#[derive(Clone, Copy)]
pub(super) enum Phase {
    /// The state came back after a `lap`, `since` that count.
    Measuring { lap: u64, since: u64 },
    /// The state repeats exactly with each `lap`, and but for rounding with each `period`.
    Cycling { lap: u64, period: u64, since: u64 },
}

/// The books on a run between lanes.
pub(super) struct Run {
    count: u64,
    budget: u64,
    cell: usize,
    snapshot: usize,
    look: u64,
    phase: Option<Phase>,
}

/// Each entry of the books has a row of its own, so that adjacent lanes are handled as vectors.
pub struct Runs<'a> {
    /// The iterations that the lanes have made.
    pub clock: u64,
    pub live: u64,
    /// The lanes in which a repeated state is news.
    pub searching: u64,
    pub log: Option<Log<'a>>,
    pub(super) rhythm: Rhythm,
    /// The lanes that have a stop, while events are handled.
    pub(super) stopped: u64,
    /// The clock less each run's count, modulo 2^64.
    began: [u64; 64],
    /// Each run's next snapshot: its number, its budget, and the cell that it fills.
    snapshots: [usize; 64],
    pub(super) budgets: [u64; 64],
    pub(super) cells: [usize; 64],
    /// The count at which each run's cycle is next looked into. While `searching`, that is its
    /// checkpoint, and the anchor is the state at half of it.
    pub(super) looks: [u64; 64],
    /// Only for the lanes that are not `searching`.
    phases: [Phase; 64],
    /// The clock when each run next needs attention, as a float so that vectors can compare it.
    due: [f64; 64],
    /// The budgets of the snapshots, if there are several, and what each adds to a run's cell.
    ladder: &'a [i64],
    places: &'a [usize],
}

/// No run is left for longer than this, which keeps `due` exact.
const FURTHEST: u64 = 1 << 40;

impl<'a> Runs<'a> {
    pub(super) fn new(job: &Job<'a>, rhythm: Rhythm) -> Self {
        Self {
            clock: 0,
            live: 0,
            searching: 0,
            log: job.log,
            rhythm,
            stopped: 0,
            began: [0; 64],
            snapshots: [0; 64],
            budgets: [job.budgets.values()[0] as u64; 64],
            cells: [0; 64],
            looks: [0; 64],
            phases: [Phase::Measuring { lap: 0, since: 0 }; 64],
            due: [0.0; 64],
            ladder: if job.budgets.size > 1 { job.budgets.values() } else { &[] },
            places: job.grid.places,
        }
    }

    /// The iterations that a lane's run has made.
    #[inline(always)]
    pub fn count(&self, lane: usize) -> u64 {
        self.clock.wrapping_sub(self.began[lane % 64])
    }

    #[inline(always)]
    pub(super) fn phase(&self, lane: usize) -> Option<Phase> {
        (self.searching >> lane & 1 == 0).then(|| self.phases[lane])
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, lane: usize, phase: Phase) {
        (self.phases[lane], self.searching) = (phase, self.searching & !(1 << lane));
    }

    #[inline(always)]
    pub(super) fn skip(&mut self, lane: usize, iterations: u64) {
        self.began[lane] = self.began[lane].wrapping_sub(iterations);
    }

    pub(super) fn close(&mut self, lane: usize) -> Run {
        self.live &= !(1 << lane);
        let (budget, cell, snapshot) = (self.budgets[lane], self.cells[lane], self.snapshots[lane]);
        Run {
            count: self.count(lane),
            budget,
            cell,
            snapshot,
            look: self.looks[lane],
            phase: self.phase(lane),
        }
    }

    pub(super) fn reopen(&mut self, lane: usize, run: Run) {
        self.live |= 1 << lane;
        self.began[lane] = self.clock.wrapping_sub(run.count);
        (self.budgets[lane], self.cells[lane]) = (run.budget, run.cell);
        (self.snapshots[lane], self.looks[lane]) = (run.snapshot, run.look);
        self.searching |= 1 << lane;
        run.phase.into_iter().for_each(|phase| self.enter(lane, phase));
        self.schedule(lane);
    }

    /// The live lanes that need attention by now, among the first `lanes`.
    #[inline(always)]
    pub fn due<S: Simd, V: Vector<S>>(&self, simd: S, lanes: usize) -> u64 {
        let (now, mut due) = (V::splat(simd, self.clock as i64 as f64), 0);
        for first in (0..lanes).step_by(V::LANES) {
            due |= V::bits(V::load(simd, &self.due[first..]).le(now)) << first;
        }
        due & self.live
    }

    /// The iterations until a live lane next needs attention.
    pub fn until_due(&self) -> u64 {
        // Among floats that are not negative, the order of the bits is the order of the numbers.
        let first = lanes_in(self.live).map(|lane| self.due[lane].to_bits()).min();
        first.map_or(0, |first| (f64::from_bits(first) as u64).saturating_sub(self.clock))
    }

    /// Opens the books on the runs that the cursor stands on.
    #[inline(always)]
    pub(super) fn start(&mut self, lanes: u64, job: &Job<'a>, cursor: &Cursor<'a>) {
        let (began, checkpoint) = (self.clock, self.rhythm.first_checkpoint.unwrap_or(u64::MAX));
        let due = |budget: u64| (began + budget.min(checkpoint).min(FURTHEST)) as i64 as f64;
        let (first, place) = (job.budgets.values()[0] as u64, self.places[0]);
        let first_due = due(first);
        pair(cursor.cells(), lanes, |cell, lane| {
            (self.cells[lane], self.began[lane], self.due[lane]) = (cell + place, began, first_due);
            self.looks[lane] = checkpoint;
        });
        if !job.budgets.is_fixed() {
            pair(cursor.values(&job.budgets), lanes, |budget, lane| {
                (self.budgets[lane], self.due[lane]) = (budget as u64, due(budget as u64));
            });
        } else if self.has_snapshots() {
            fill(first, lanes, &mut self.budgets);
            fill(0, lanes, &mut self.snapshots);
        }
        (self.live, self.searching) = (self.live | lanes, self.searching | lanes);
    }

    #[inline(always)]
    pub(super) fn has_snapshots(&self) -> bool {
        !self.ladder.is_empty()
    }

    /// A run's count at its stop, and whether it has one within its next budget.
    #[inline(always)]
    fn stop_within_budget(&self, lane: usize, stop: Stop) -> (u64, bool) {
        let count = self.count(lane).wrapping_add_signed(stop.offset);
        (count, (count <= self.budgets[lane]) & (self.stopped >> lane & 1 == 1))
    }

    /// The iterations and status of a run's next snapshot, which it has reached or stopped short of.
    #[inline(always)]
    pub(super) fn ending(&self, lane: usize, stop: Stop) -> (u64, i8) {
        let (count, within) = self.stop_within_budget(lane, stop);
        let spent = (self.budgets[lane], Status::Exhausted as i8);
        select_unpredictable(within, (count, stop.status), spent)
    }

    /// The period of a run whose cycle was known by its next snapshot.
    #[inline(always)]
    pub(super) fn period(&self, lane: usize) -> Option<u64> {
        let Some(Phase::Cycling { period, since, .. }) = self.phase(lane) else { return None };
        (since <= self.budgets[lane]).then_some(period)
    }

    /// Those of these runs that stopped within their next budget, which is then their last.
    #[inline(always)]
    pub(super) fn finals(&self, lanes: u64, stop: impl Fn(usize) -> Stop) -> u64 {
        let bit = |lane| u64::from(self.stop_within_budget(lane, stop(lane)).1) << lane;
        lanes_in(lanes & self.stopped).fold(0, |finals, lane| finals | bit(lane))
    }

    /// The cells of a run's snapshots after its next, as a number and what each adds to it.
    #[inline(always)]
    pub(super) fn later_cells(&self, lane: usize) -> (usize, &'a [usize]) {
        let snapshot = self.snapshots[lane];
        (self.cells[lane] - self.places[snapshot], &self.places[snapshot + 1..])
    }

    /// Moves these runs on to their next snapshots. Gives those that have one, and are there already.
    #[inline(always)]
    pub(super) fn move_on(&mut self, lanes: u64) -> [u64; 2] {
        let (mut going, mut there) = (0, 0);
        for lane in lanes_in(lanes) {
            let next = self.snapshots[lane] + 1;
            let Some(&budget) = self.ladder.get(next) else { continue };
            self.cells[lane] = self.later_cells(lane).0 + self.places[next];
            (self.snapshots[lane], self.budgets[lane]) = (next, budget as u64);
            going |= 1 << lane;
            there |= u64::from(budget as u64 <= self.count(lane)) << lane;
        }
        [going, there]
    }

    /// Those of these runs that have no cycle, and want no snapshot of their start.
    pub fn under_way(&self, lanes: u64) -> u64 {
        let bit = |lane: usize| u64::from(self.budgets[lane] > 0) << lane;
        lanes_in(lanes & self.searching).fold(0, |all, lane| all | bit(lane))
    }

    /// Moves the first of these runs, and its neighbours that are in step with it, past snapshots
    /// that are at least so far `behind` them, and not their last: `room` cells at most. Runs that
    /// have none leave the `lanes`.
    pub fn pass_snapshots(
        &mut self,
        lanes: &mut u64,
        behind: u64,
        room: usize,
    ) -> Option<Snapshots<'a>> {
        loop {
            let first = lanes_in(*lanes).next()?;
            let (next, count) = (self.snapshots[first], self.count(first));
            let in_step = |&lane: &usize| {
                *lanes >> lane & 1 == 1 && (self.snapshots[lane], self.count(lane)) == (next, count)
            };
            let these = first..first + (first..64).take(room).take_while(in_step).count();
            let coming = self.ladder[next..self.ladder.len() - 1].iter().take(room / these.len());
            let after =
                next + coming.take_while(|&&budget| budget as u64 + behind <= count).count();
            if after == next {
                these.for_each(|lane| *lanes ^= 1 << lane);
                continue;
            }
            let mut numbers = [0; 64];
            for (lane, number) in these.clone().zip(&mut numbers) {
                *number = self.cells[lane] - self.places[next];
                self.cells[lane] = *number + self.places[after];
                (self.snapshots[lane], self.budgets[lane]) = (after, self.ladder[after] as u64);
                self.schedule(lane);
            }
            let (budgets, places) = (&self.ladder[next..after], &self.places[next..]);
            return Some(Snapshots { lanes: these, count, budgets, places, numbers });
        }
    }

    #[inline(always)]
    pub(super) fn last_budget(&self, lane: usize) -> u64 {
        self.ladder.last().map_or(self.budgets[lane], |&budget| budget as u64)
    }

    /// Sets when a run next needs attention.
    #[inline(always)]
    pub(super) fn schedule(&mut self, lane: usize) {
        let next = match (self.phase(lane), self.log) {
            // Skipping resumes after each iteration that is recorded.
            (Some(Phase::Cycling { lap, .. }), Some(log)) if log.every > lap => log.next,
            _ => self.looks[lane],
        };
        let wait = next.min(self.budgets[lane]).saturating_sub(self.count(lane)).min(FURTHEST);
        self.due[lane] = (self.clock + wait) as i64 as f64;
    }

    /// How much of the live runs is still to do, in runs.
    pub(super) fn remaining(&self) -> f64 {
        let done = |lane| self.count(lane) as f64 / self.last_budget(lane).max(1) as f64;
        lanes_in(self.live).map(|lane| 1.0 - done(lane).min(1.0)).sum()
    }
}
