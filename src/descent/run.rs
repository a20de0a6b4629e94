//! Decides what a block means for a run: it ends, passes a budget or a checkpoint, or cycles.

use super::Descent;
use super::lane::{Lane, Shape};
use super::orbit::Orbit;
use super::scan::Watch;
use super::verdict::{End, Judge};
use crate::backend::Backend;
use crate::program::ROUNDS;
use crate::status::{INHERITED, ROUNDING, Status, size};
use crate::sweep::{Cancelled, Log, Snapshots, Worker};

pub const BLOCK: u64 = ROUNDS as u64;
/// Checkpoints come at this count and at each double of it (Brent's cycle detection).
const FIRST_CHECKPOINT: u64 = 128;
/// From this checkpoint on, even a drift of one unit in the last place for each iteration would
/// have taken a run further than rounding does since the checkpoint before.
const WANDERING: u64 = 8192;

#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    snapshots: Snapshots<'a>,
    /// The block that it started in.
    began: u64,
    checkpoint: u64,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn new(snapshots: Snapshots<'a>, began: u64) -> Self {
        Self { snapshots, began, checkpoint: FIRST_CHECKPOINT }
    }

    /// The blocks from this count until a budget or a checkpoint.
    #[inline(always)]
    pub fn blocks_due(&self, count: u64) -> f64 {
        let due = self.snapshots.next_budget().unwrap_or(count).min(self.checkpoint);
        (due - count).div_ceil(BLOCK) as i64 as f64
    }
}

/// Where runs go with their news.
pub struct Desk<'a> {
    /// Blocks finished.
    pub clock: u64,
    pub judge: Judge<'a>,
    pub log: Option<Log<'a>>,
    orbit: Orbit<'a>,
}

impl<'a> Desk<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let (judge, orbit) = (Judge::new(job, backend), Orbit::new(job.step, backend));
        Self { clock: 0, judge, log: job.log, orbit }
    }

    /// Sees to a run that `scan` found, and says whether it is over.
    #[inline(always)]
    pub fn attend(
        &mut self,
        run: &mut Run<'a>,
        lane: Lane,
        watch: &mut Watch,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        let (index, before) = (lane.index, (self.clock - run.began) * BLOCK);
        let count = before + BLOCK;
        let Shape { lanes, variables } = lane.shape;
        let anchor = || (0..variables).map(|j| watch.anchor[j * lanes + index]);
        let finite = |round| lane.state(round).all(f64::is_finite);

        let passed = watch.passed[index] as i32 as usize;
        let (mut repeated, mut anchored) = (false, false);
        let stop = if passed > 0 {
            Some((passed, Status::Converged))
        } else if !finite(ROUNDS) {
            (1..=ROUNDS).find(|&round| !finite(round)).map(|round| (round, Status::Diverged))
        } else {
            repeated = lane.state(ROUNDS).zip(lane.state(0)).all(|(x, old)| x == old);
            anchored = lane.state(ROUNDS).zip(anchor()).all(|(x, old)| x == old);
            let wanders = count == run.checkpoint && count >= WANDERING && {
                let slack = watch.tol[index].max(INHERITED * size(lane.state(ROUNDS)));
                let near = |(x, old): (f64, f64)| (x - old).abs() <= slack.max(ROUNDING * x.abs());
                lane.state(ROUNDS).zip(anchor()).all(near)
                    && lane.state(ROUNDS).zip(lane.state(ROUNDS - 1)).all(near)
            };
            let status = if repeated || anchored { Status::Cycle } else { Status::Converged };
            (repeated || anchored || wanders).then_some((ROUNDS, status))
        };

        let horizon = stop.map_or(count + 1, |(round, _)| before + round as u64);
        while let Some(budget) = run.snapshots.next_budget().filter(|&budget| budget < horizon) {
            let end = End::new(run.snapshots.take_next(), budget, Status::Exhausted);
            self.judge.push(end, lane.state((budget - before) as usize), lane, worker)?;
        }
        if run.snapshots.next_budget().is_none() {
            return Ok(true);
        }

        let Some((round, mut status)) = stop else {
            if count == run.checkpoint {
                run.checkpoint *= 2;
                lane.state(ROUNDS)
                    .enumerate()
                    .for_each(|(j, x)| watch.anchor[j * lanes + index] = x);
            }
            watch.countdown[index] = run.blocks_due(count);
            return Ok(false);
        };
        if repeated || anchored {
            let (exact, period) = self.orbit.measure(lane, repeated, worker)?;
            if period > 1 {
                while let Some(log) = self.log.as_mut().filter(|log| log.next != u64::MAX) {
                    let x = self.orbit.after((log.next - count) % exact, worker)?;
                    log.write(x.iter().copied());
                    log.end_row();
                    worker.spend(32 + x.len())?;
                }
                while let Some(budget) = run.snapshots.next_budget() {
                    let end = End { period, ..End::new(run.snapshots.take_next(), budget, status) };
                    let x = self.orbit.after((budget - count) % exact, worker)?;
                    self.judge.push(end, x.iter().copied(), lane, worker)?;
                }
                return Ok(true);
            }
            status = Status::Converged;
        }
        self.judge.push(
            End::new(run.snapshots, horizon, status),
            lane.state(round),
            lane,
            worker,
        )?;
        Ok(true)
    }
}
