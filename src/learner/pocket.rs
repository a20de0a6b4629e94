//! Keeps the most accurate weights that a perceptron has had.
//!
//! The run does not depend on the pocket, so candidates wait until they fill a bank, and are then
//! scored together, one in each lane.

use super::Learner;
use super::bank::{self, Bank, Block};
use super::run::Run;
use super::survey::{POISON, SCORE, Survey};
use crate::backend::Backend;
use crate::sweep::{Cancelled, Worker};

pub struct Pocket<'a> {
    survey: Survey<'a>,
    /// Rows between candidates. Scoring after every row would make a long pass quadratic.
    stride: usize,
    waiting: usize,
    /// The run's updates when it last offered a candidate.
    offered_at: Option<u64>,
    best: Vec<f64>,
    /// The best's right answers; `None` before there is a best.
    record: Option<u64>,
}

impl<'a> Pocket<'a> {
    pub fn new(job: &'a Learner<'a>, backend: Backend) -> Self {
        let rows = job.rows();
        Self {
            survey: Survey::new(job, backend, true, false),
            stride: (rows / ((1 << 20) / rows).max(8)).max(1),
            waiting: 0,
            offered_at: None,
            best: Vec::new(),
            record: None,
        }
    }

    pub fn empty(&mut self, run: &Run<'a>) {
        (0..self.survey.bank.lanes).for_each(|lane| self.survey.bank.assign(lane, run));
        (self.waiting, self.offered_at, self.record) = (0, None, None);
    }

    /// Considers the state of a one-lane bank that is about to read `row`. Gives the next row to
    /// offer it at.
    pub fn offer(
        &mut self,
        run: &Bank,
        row: usize,
        worker: &mut Worker,
    ) -> Result<usize, Cancelled> {
        let updates = Some(run.scalar(bank::UPDATES, 0).to_bits());
        let past = if self.stride == 1 { 0 } else { row % self.stride };
        if past == 0 && std::mem::replace(&mut self.offered_at, updates) != updates {
            self.survey.bank.set(Block::State, self.waiting, run.get(Block::State, 0));
            self.waiting += 1;
            if self.waiting == self.survey.bank.lanes {
                self.settle(self.waiting, worker)?;
            }
        }
        Ok(row - past + self.stride)
    }

    /// The earliest of the best candidates, or `last` if that is as good.
    pub fn best<I: Iterator<Item = f64>>(
        &mut self,
        last: I,
        worker: &mut Worker,
    ) -> Result<impl Iterator<Item = f64> + use<'_, 'a, I>, Cancelled> {
        let lane = self.waiting;
        self.survey.bank.set(Block::State, lane, last);
        self.settle(lane + 1, worker)?;
        let (beaten, best) = (self.score(lane) < self.record, &self.best);
        let last = self.survey.bank.get(Block::State, lane).enumerate();
        Ok(last.map(move |(index, weight)| if beaten { best[index] } else { weight }))
    }

    /// Scores the first `used` lanes, and lets those that were waiting compete.
    fn settle(&mut self, used: usize, worker: &mut Worker) -> Result<(), Cancelled> {
        self.survey.run(used, false, worker)?;
        for lane in 0..std::mem::take(&mut self.waiting) {
            if self.score(lane) > self.record {
                self.record = self.score(lane);
                self.best.clear();
                self.best.extend(self.survey.bank.get(Block::State, lane));
            }
        }
        Ok(())
    }

    fn score(&self, lane: usize) -> Option<u64> {
        let total = |row| self.survey.total(row, lane);
        (total(POISON) == 0.0).then(|| total(SCORE).to_bits())
    }
}
