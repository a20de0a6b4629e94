//! Scores the weights that runs ended with, a bank of them at a time, and writes their cells.

use super::bank::{self, Block};
use super::review::JITTER;
use super::run::Run;
use super::survey::{GAIN, POISON, PULLS, SCORE, SQUARED_TARGETS, Survey};
use super::{Keep, Learner};
use crate::backend::Backend;
use crate::status::{REACH, Status, size};
use crate::sweep::{Cancelled, Cursor, Snapshots, Worker};

/// A loss has exploded at this many times both the initial loss and that of answering zero.
const EXPLODED: f64 = 1e6;

/// Updates that remove twice their error on average only throw it from side to side, though each
/// pass may end where it began.
const FLIPPING: f64 = 2.0 - 1e-9;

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
    /// Made when first needed: the lanes where ends wait, and one lane to find an initial loss in.
    survey: Option<Survey<'a>>,
    single: Option<Survey<'a>>,
    ends: Vec<End<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(job: &'a Learner<'a>, backend: Backend) -> Self {
        Self { job, backend, survey: None, single: None, ends: Vec::new() }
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
        let Survey { bank, .. } = self.survey.get_or_insert_with(|| {
            Survey::new(job, self.backend, job.grid.cells() > 3, job.is_stacked())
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
        let Some(survey) = self.survey.as_mut().filter(|_| !self.ends.is_empty()) else {
            return Ok(());
        };
        let (job, rows) = (self.job, self.job.rows() as f64);
        let pulls = job.is_neuron() && self.ends.iter().any(|end| end.status == Status::Converged);
        survey.run(self.ends.len(), pulls, worker)?;
        for (lane, mut end) in self.ends.drain(..).enumerate() {
            let total = |row: usize| survey.total(row, lane);
            let mut score = total(SCORE).to_bits() as f64 / rows;
            let mut diverged = total(POISON) != 0.0;
            if job.is_neuron() {
                score = total(SCORE) / (2.0 * rows);
                diverged |= !score.is_finite();
                if !diverged && total(SCORE) > EXPLODED * total(SQUARED_TARGETS) {
                    let single = self
                        .single
                        .get_or_insert_with(|| Survey::new(job, self.backend, false, false));
                    diverged =
                        total(SCORE) > EXPLODED * initial_errors(single, end.number, worker)?;
                }
                if end.status == Status::Converged && stalled(survey, lane) {
                    end.status = Status::Stalled;
                } else if end.status == Status::Converged
                    && score > 0.0
                    && total(GAIN) >= FLIPPING * rows
                {
                    (end.status, end.period) = (Status::Cycle, job.rows() as u64);
                }
            } else if diverged {
                score = f64::NAN;
            }
            if diverged {
                (end.status, end.period) = (Status::Diverged, 0);
            }
            write(job, end, survey.bank.get(Block::State, lane), score);
        }
        Ok(())
    }
}

/// The squared errors of a run's initial weights.
fn initial_errors(
    survey: &mut Survey,
    number: usize,
    worker: &mut Worker,
) -> Result<f64, Cancelled> {
    let (job, mut initial) = (survey.bank.job, Vec::new());
    let run = Run::new(job, &Cursor::at(&job.grid, number), &mut initial);
    survey.bank.begin(0, &run, &initial);
    survey.run(1, false, worker)?;
    Ok(survey.total(SCORE, 0))
}

/// Whether errors remain that no row can act on, or some weight belongs out of reach while the
/// step is too small for the test to notice.
fn stalled(survey: &Survey, lane: usize) -> bool {
    let (bank, total) = (&survey.bank, |row| survey.total(row, lane));
    let (state, rows) = (bank.get(Block::State, lane), bank.rows as f64);
    let unnoticed = bank.scalar(bank::LIMIT, lane).max(rows * JITTER * size(state.clone()));
    let (targets, activity) = (total(SQUARED_TARGETS) / rows, total(PULLS + 2 * bank.features + 1));
    let learned = bank.features + usize::from(bank.job.fit_bias);
    // The bias has no pivot; its row of the anchor is 0.
    let mut weights = state.zip(bank.get(Block::Anchor, lane)).take(learned).enumerate();
    (activity == 0.0 && total(SCORE) > 0.0)
        || weights.any(|(j, (w, pivot))| {
            let (pull, stiffness) = (total(PULLS + 2 * j), total(PULLS + 2 * j + 1));
            // The weight that would account for the targets, where that is less than 1.
            let natural = targets * activity / stiffness;
            let unit = if 0.0 < natural && natural < 1.0 { natural.sqrt() } else { 1.0 };
            let pull_at_reach = stiffness * (REACH * w.abs().max(unit));
            pull.abs() > pull_at_reach && pull_at_reach <= unnoticed * pivot.abs().max(1.0)
        })
}

#[inline(always)]
fn write(job: &Learner, end: End, state: impl Iterator<Item = f64>, score: f64) {
    let (out, features) = (&job.out, job.features);
    for (index, value) in state.enumerate() {
        if index < features {
            end.snapshots.each_cell(|cell| out.weights.set(cell * features + index, value));
        } else {
            end.snapshots.each_cell(|cell| out.bias.set(cell, value));
        }
    }
    end.snapshots.each_cell(|cell| {
        out.score.set(cell, score);
        out.iterations.set(cell, end.iterations as i64);
        out.updates.set(cell, end.updates as i64);
        out.status.set(cell, end.status as i8);
        out.period.set(cell, end.period as i64);
    });
}
