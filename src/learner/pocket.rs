//! Keeps the most accurate weights that a lone perceptron has had.
//!
//! The run does not depend on the pocket, so candidates wait until they fill a set of lanes, and
//! are then scored together.

use super::Learner;
use super::kernel::lanes_for;
use super::score::Scores;
use super::state::LaneState;
use crate::run::{Cancelled, Worker};
use crate::vector::first_lanes;

pub struct Pocket<'a> {
    candidates: LaneState<'a>,
    waiting: usize,
    scores: Scores,
    /// Rows between candidates. Scoring after every row would make a long pass quadratic.
    stride: usize,
    /// The run's updates when it last offered a candidate.
    offered_at: Option<u64>,
    best: Vec<f64>,
    /// The best's right answers; `None` before there is a best.
    record: Option<u64>,
}

impl<'a> Pocket<'a> {
    pub fn new(learner: &'a Learner<'a>) -> Self {
        // Each snapshot scores however few are waiting, and on long rows idle lanes are dear.
        let wide = learner.features <= 128 || learner.job.budgets.size == 1;
        let (rows, lanes) = (learner.rows(), if wide { lanes_for(learner, false) } else { 1 });
        Self {
            candidates: LaneState::new(learner, lanes, false),
            waiting: 0,
            scores: Scores::default(),
            stride: (rows / ((1 << 20) / rows).max(8)).max(1),
            offered_at: None,
            best: Vec::new(),
            record: None,
        }
    }

    /// Makes ready for a run that has just started.
    pub fn empty(&mut self, run: &LaneState<'a>) {
        self.candidates.scalars.threshold.fill(run.scalars.threshold[0]);
        self.candidates.feed.assign([(0, run.feed.source(0).clone())]);
        (self.waiting, self.offered_at, self.record) = (0, None, None);
    }

    /// Considers the state of a run that is about to read `row`. Gives the next row to offer it
    /// at, or `None` if that can wait for an update.
    pub fn offer(
        &mut self,
        run: &LaneState,
        row: usize,
        worker: &mut Worker,
    ) -> Result<Option<usize>, Cancelled> {
        let updates = Some(run.scalars.updates[0].to_bits());
        if self.offered_at == updates {
            return Ok(None);
        }
        if self.stride > 1 && !row.is_multiple_of(self.stride) {
            return Ok(Some(row.next_multiple_of(self.stride)));
        }
        self.offered_at = updates;
        self.candidates.set(self.waiting, run.now.iter().copied());
        self.waiting += 1;
        if self.waiting == self.candidates.lanes {
            self.compete(self.waiting, worker)?;
        }
        Ok(None)
    }

    /// The earliest of the best candidates, or the run's state if that is as good.
    pub fn best<'s>(
        &'s mut self,
        run: &'s LaneState,
        worker: &mut Worker,
    ) -> Result<&'s [f64], Cancelled> {
        let lane = self.waiting;
        self.candidates.set(lane, run.now.iter().copied());
        self.compete(lane + 1, worker)?;
        Ok(if self.score(lane) < self.record { &self.best } else { &run.now })
    }

    /// Scores the first `used` lanes, and lets those that were waiting compete.
    fn compete(&mut self, used: usize, worker: &mut Worker) -> Result<(), Cancelled> {
        self.scores.take(&mut self.candidates, first_lanes(used), false, worker)?;
        for lane in 0..std::mem::take(&mut self.waiting) {
            if self.score(lane) > self.record {
                self.record = self.score(lane);
                self.best.clear();
                self.best.extend(self.candidates.get(lane));
            }
        }
        Ok(())
    }

    fn score(&self, lane: usize) -> Option<u64> {
        (self.scores.poison[lane] == 0.0).then(|| self.scores.right[lane].to_bits())
    }
}
