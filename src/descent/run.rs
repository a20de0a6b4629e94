//! Decides what a block means for a run: it ends, passes a budget or a checkpoint, or cycles.

use super::Descent;
use super::lane::{Lane, Shape};
use super::orbit::Orbit;
use super::scan::{Found, Stop, Watch};
use super::verdict::{End, Judge};
use crate::backend::Backend;
use crate::program::ROUNDS;
use crate::status::{INHERITED, ROUNDING, Status, size};
use crate::sweep::{Cancelled, Log, Snapshots, Worker};
use crate::vector::lanes_in;

pub const BLOCK: u64 = ROUNDS as u64;
/// Checkpoints come at this count and at each double of it (Brent's cycle detection).
const FIRST_CHECKPOINT: u64 = 128;
/// From this checkpoint on, even a drift of one unit in the last place for each iteration would
/// have taken a run further than rounding does since the checkpoint before.
const WANDERING: u64 = 8192;

/// A row for each thing there is to know of the lanes' runs.
pub struct Runs<'a> {
    /// The desk's clock when the run started.
    pub began: [u64; 64],
    /// The next budget, and the cell that it fills.
    pub budget: [u64; 64],
    pub cell: [usize; 64],
    /// The snapshots after that one. Empty where runs have only one.
    pub later: Vec<Snapshots<'a>>,
    /// The lanes whose anchors may not be NaN.
    pub anchored: u64,
}

impl Runs<'_> {
    /// Moves a run on to its next snapshot, if it has one.
    #[inline(always)]
    fn move_on(&mut self, lane: usize) -> bool {
        let Some(later) = self.later.get_mut(lane) else { return false };
        let Some(budget) = later.next_budget() else { return false };
        later.take_next().each_cell(|cell| self.cell[lane] = cell);
        self.budget[lane] = budget;
        true
    }
}

/// The blocks from this count until the budget or a checkpoint.
#[inline(always)]
pub fn blocks_due(count: u64, budget: u64) -> f64 {
    let checkpoint = (count + 1).next_power_of_two().max(FIRST_CHECKPOINT);
    (budget.min(checkpoint) - count).div_ceil(BLOCK) as i64 as f64
}

/// Where runs go with their news.
pub struct Desk<'a> {
    /// The iterations of all the blocks finished.
    pub clock: u64,
    pub judge: Judge<'a>,
    pub log: Option<Log<'a>>,
    orbit: Orbit<'a>,
    /// Whether every budget comes before the first checkpoint.
    brief: bool,
}

impl<'a> Desk<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let (judge, orbit) = (Judge::new(job, backend), Orbit::new(job.step, backend));
        Self { clock: 0, judge, log: job.log, orbit, brief: job.longest < FIRST_CHECKPOINT }
    }

    /// Sees to the runs that `scan` found, and gives the lanes of those that are over.
    #[inline(always)]
    pub fn attend(
        &mut self,
        runs: &mut Runs<'a>,
        Found { stopped, any }: Found,
        rows: (&[f64], &[f64]),
        shape: Shape,
        watch: &mut Watch,
        worker: &mut Worker,
    ) -> Result<u64, Cancelled> {
        // A run with one snapshot, and no cycle or checkpoint to think of, simply ends.
        let mut over = match (runs.later.is_empty(), self.brief) {
            (false, _) => 0,
            (true, false) => stopped,
            (true, true) => any & !watch.cycling(shape.lanes),
        };
        let clock = self.clock;
        let end = |lane: usize| {
            let before = clock - runs.began[lane];
            let (round, status) = watch.stop(lane).within(runs.budget[lane] - before);
            (round, before + round, status)
        };
        self.judge.push_all(over, rows, shape, &runs.cell, end, worker)?;
        for index in lanes_in(any & !over) {
            let lane = Lane::of(rows, index, shape);
            let ended = self.attend_to(runs, lane, watch, worker)?;
            over |= u64::from(ended) << index;
        }
        Ok(over)
    }

    /// Says whether the run is over.
    #[inline(always)]
    fn attend_to(
        &mut self,
        runs: &mut Runs<'a>,
        lane: Lane,
        watch: &mut Watch,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        let index = lane.index;
        let before = self.clock - runs.began[index];
        let (count, mut stop) = (before + BLOCK, watch.stop(index));
        if count >= WANDERING
            && is_checkpoint(count)
            && stop.round() > BLOCK
            && wanders(lane, watch)
        {
            stop = Stop::new(ROUNDS, Status::Converged);
        }
        loop {
            let (round, mut status) = stop.within(runs.budget[index] - before);
            if round > BLOCK {
                break;
            }
            if status == Status::Cycle as i8 {
                if self.skip_ahead(runs, lane, count, worker)? {
                    return Ok(true);
                }
                status = Status::Converged as i8;
            }
            let end = End { cell: runs.cell[index], iterations: before + round, status, period: 0 };
            self.judge.push(end, lane.state(round as usize), lane, worker)?;
            if let Some(&later) = runs.later.get(index).filter(|_| round == stop.round()) {
                self.judge.repeat(later);
                return Ok(true);
            }
            if !runs.move_on(index) {
                return Ok(true);
            }
        }
        if is_checkpoint(count) {
            let anchor = watch.anchor[index..].iter_mut().step_by(lane.shape.lanes);
            anchor.zip(lane.state(ROUNDS)).for_each(|(to, x)| *to = x);
            runs.anchored |= 1 << index;
        }
        watch.countdown[index] = blocks_due(count, runs.budget[index]);
        Ok(false)
    }

    /// Takes a run that is on a cycle to each of its budgets, unless only rounding moves it.
    #[inline(never)]
    fn skip_ahead(
        &mut self,
        runs: &mut Runs<'a>,
        lane: Lane,
        count: u64,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        let (exact, period) = self.orbit.measure(lane, worker)?;
        if period == 1 {
            return Ok(false);
        }
        while let Some(log) = self.log.as_mut().filter(|log| log.next != u64::MAX) {
            let x = self.orbit.after((log.next - count) % exact, worker)?;
            log.write(x.iter().copied());
            log.end_row();
            worker.spend(32 + x.len())?;
        }
        loop {
            let (iterations, cell) = (runs.budget[lane.index], runs.cell[lane.index]);
            let end = End { cell, iterations, status: Status::Cycle as i8, period };
            let x = self.orbit.after((iterations - count) % exact, worker)?;
            self.judge.push(end, x.iter().copied(), lane, worker)?;
            if !runs.move_on(lane.index) {
                return Ok(true);
            }
        }
    }
}

#[inline(always)]
fn is_checkpoint(count: u64) -> bool {
    count >= FIRST_CHECKPOINT && count.is_power_of_two()
}

/// At a checkpoint, whether only rounding has moved the lane since the last.
#[inline(never)]
fn wanders(lane: Lane, watch: &Watch) -> bool {
    let (index, Shape { lanes, .. }) = (lane.index, lane.shape);
    let slack = watch.tol[index].max(INHERITED * size(lane.state(ROUNDS)));
    let near = |(x, old): (f64, f64)| (x - old).abs() <= slack.max(ROUNDING * x.abs());
    lane.state(ROUNDS).zip(watch.anchor[index..].iter().step_by(lanes).copied()).all(near)
        && lane.state(ROUNDS).zip(lane.state(ROUNDS - 1)).all(near)
}
