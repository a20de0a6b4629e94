//! Scores the weights that runs ended with, a bank of them at a time, and writes their cells.

use super::bank::{self, Bank, Block};
use super::feed::Reading;
use super::kernel::{JITTER, POISON, PULLS, SCORE, SQUARED_TARGETS};
use super::run::Run;
use super::{Keep, Learner};
use crate::backend::Backend;
use crate::status::{Status, reach};
use crate::sweep::{Cancelled, Cursor, Snapshots, Worker};

/// A loss has exploded at this many times both the initial loss and that of answering zero.
const EXPLODED: f64 = 1e6;

/// How the loop left a run, and the cells that it is the answer for.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub number: usize,
    pub snapshots: Snapshots<'a>,
    pub iterations: u64,
    pub updates: u64,
    pub status: Status,
    pub period: u64,
}

pub struct Judge<'a> {
    job: &'a Learner<'a>,
    backend: Backend,
    /// Made when first needed: the bank where ends wait, and one lane to find an initial loss in.
    bank: Option<Bank<'a>>,
    single: Option<Bank<'a>>,
    ends: Vec<End<'a>>,
    totals: Vec<f64>,
}

impl<'a> Judge<'a> {
    pub fn new(job: &'a Learner<'a>, backend: Backend) -> Self {
        Self { job, backend, bank: None, single: None, ends: Vec::new(), totals: Vec::new() }
    }

    /// `state` is the weights, then the bias.
    #[inline(always)]
    pub fn push(
        &mut self,
        end: End<'a>,
        run: &Run<'a>,
        state: impl Iterator<Item = f64>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (job, out) = (self.job, &self.job.out);
        let perfect =
            !job.is_neuron() && end.status == Status::Converged && job.keep() != Keep::Average;
        if perfect || !(out.score.wanted() || out.status.wanted() || out.period.wanted()) {
            write(job, end, state, 1.0);
            return worker.spend(16);
        }
        let bank = self.bank.get_or_insert_with(|| {
            let reading = Reading { stacked: job.is_stacked(), shuffle: false };
            Bank::new(job, self.backend, job.grid.cells() > 3, reading)
        });
        let lane = self.ends.len();
        bank.assign(lane, run);
        bank.set(Block::State, lane, state);
        // With a bias, a weight is free to turn the line about any row. It can take far longer to
        // settle in that direction than along its own axis.
        let pivot = run.data.x[..bank.features].iter();
        bank.set(Block::Anchor, lane, pivot.map(|&x| if job.fit_bias { x } else { 0.0 }));
        self.ends.push(end);
        if self.ends.len() == bank.lanes { self.flush(worker) } else { Ok(()) }
    }

    #[inline(never)]
    pub fn flush(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        let Some(bank) = self.bank.as_mut().filter(|_| !self.ends.is_empty()) else {
            return Ok(());
        };
        let (job, lanes, rows) = (self.job, bank.lanes, bank.rows as f64);
        let pulls = job.is_neuron() && self.ends.iter().any(|end| end.status == Status::Converged);
        bank.survey(self.ends.len(), pulls, &mut self.totals, worker)?;
        for (lane, mut end) in self.ends.drain(..).enumerate() {
            let total = |row: usize| self.totals[row * lanes + lane];
            let mut score = total(SCORE).to_bits() as f64 / rows;
            let mut diverged = total(POISON) != 0.0;
            if job.is_neuron() {
                score = total(SCORE) / (2.0 * rows);
                diverged |= !score.is_finite();
                if !diverged && total(SCORE) > EXPLODED * total(SQUARED_TARGETS) {
                    let single = self.single.get_or_insert_with(|| {
                        Bank::new(job, self.backend, false, Reading::default())
                    });
                    diverged =
                        total(SCORE) > EXPLODED * initial_errors(single, end.number, worker)?;
                }
                if end.status == Status::Converged && stalled(bank, lane, &total) {
                    end.status = Status::Stalled;
                }
            } else if diverged {
                score = f64::NAN;
            }
            if diverged {
                (end.status, end.period) = (Status::Diverged, 0);
            }
            write(job, end, bank.get(Block::State, lane), score);
        }
        Ok(())
    }
}

/// The squared errors of a run's initial weights.
fn initial_errors(bank: &mut Bank, number: usize, worker: &mut Worker) -> Result<f64, Cancelled> {
    let (job, mut initial, mut totals) = (bank.job, Vec::new(), Vec::new());
    let run = Run::new(job, &Cursor::at(&job.grid, number), &mut initial);
    bank.begin(0, &run, &initial);
    bank.survey(1, false, &mut totals, worker)?;
    Ok(totals[SCORE])
}

/// Whether some weight belongs out of reach, while the step is too small for the test to notice.
fn stalled(bank: &mut Bank, lane: usize, total: &impl Fn(usize) -> f64) -> bool {
    let tol = *bank.scalar(bank::LIMIT, lane);
    let state = bank.get(Block::State, lane);
    let size = state.clone().fold(0.0, |size, w| w.abs().max(size));
    let unnoticed = tol.max(bank.rows as f64 * JITTER * size);
    let learned = bank.features + usize::from(bank.job.fit_bias);
    // The bias has no pivot; its row of the anchor is 0.
    state.zip(bank.get(Block::Anchor, lane)).take(learned).enumerate().any(|(j, (w, pivot))| {
        let (pull, pull_at_reach) = (total(PULLS + 2 * j), total(PULLS + 2 * j + 1) * reach(w));
        pull.abs() > pull_at_reach && pull_at_reach <= unnoticed * pivot.abs().max(1.0)
    })
}

#[inline(always)]
fn write(job: &Learner, end: End, state: impl Iterator<Item = f64>, score: f64) {
    let (out, features) = (&job.out, job.features());
    for (index, value) in state.enumerate() {
        for cell in end.snapshots.cells() {
            if index < features {
                out.weights.set(cell * features + index, value);
            } else {
                out.bias.set(cell, value);
            }
        }
    }
    for cell in end.snapshots.cells() {
        out.score.set(cell, score);
        out.iterations.set(cell, end.iterations as i64);
        out.updates.set(cell, end.updates as i64);
        out.status.set(cell, end.status as i8);
        out.period.set(cell, end.period as i64);
    }
}
