//! Scores the weights that runs ended with, a set of lanes at a time, and writes their fields.
//!
//! A verdict may change a run's status and period, but never its weights or its iterations.

use super::Learner;
use super::baseline::{Baseline, total_squares};
use super::kernel::{few, lanes_for};
use super::pass::JITTER;
use super::rows::Data;
use super::score::Scores;
use super::state::LaneState;
use crate::run::{Cancelled, Column, Cursor, Endings, Worker};
use crate::status::{REACH, Status, size};
use crate::vector::first_lanes;

/// A loss has exploded at this many times both the initial loss and that of answering zero.
pub const EXPLODED: f64 = 1e6;

/// Updates that remove twice their error on average only throw it from side to side, though each
/// pass may end where it began.
const FLIPPING: f64 = 2.0 - 1e-9;

/// How far R² may be below that of least squares in a run that has converged: with a chosen step,
/// and with "auto".
const FAR: f64 = 0.1;
const NEAR: f64 = 0.002;

/// At its budget, an "auto" run must also have no more than this share of its loss left to remove.
const REMOVABLE: f64 = 0.01;

/// The pull along the weakest column is an estimate, so it counts as unnoticed up to this factor.
const LEEWAY: f64 = 16.0;

/// Runs that have ended. Each has the same place in all three.
pub struct Queue<'a> {
    pub endings: Endings<'a>,
    pub state: LaneState<'a>,
    pub halvings: [i8; 64],
}

pub struct Verdicts<'a> {
    learner: &'a Learner<'a>,
    /// The runs that need no scoring, and those that do. Each is made when first needed.
    queues: [Option<Queue<'a>>; 2],
    pub scores: Scores,
    pub baseline: Baseline,
    /// The data last scored, and their `total_squares`.
    spread: (Data<'a>, f64),
    /// A lane to find an initial loss in.
    spare: Option<(LaneState<'a>, Box<Scores>)>,
    weights: Column<'a, f64>,
    bias: Column<'a, f64>,
    /// A perceptron's accuracy or a neuron's loss.
    score: Column<'a, f64>,
    r2: Column<'a, f64>,
    squared_error: Column<'a, f64>,
    updates: Column<'a, i64>,
    halvings: Column<'a, i8>,
    /// Whether any field that was asked for depends on the scores.
    pub need_scores: bool,
}

impl<'a> Verdicts<'a> {
    pub fn new(learner: &'a Learner<'a>) -> Self {
        let results = &learner.job.results;
        let score = results.floats(if learner.is_neuron() { "loss" } else { "accuracy" });
        Self {
            learner,
            queues: [None, None],
            scores: Scores::default(),
            baseline: Baseline::default(),
            spread: (Data::default(), 0.0),
            spare: None,
            weights: results.floats("weights"),
            bias: results.floats("bias"),
            score,
            r2: results.floats("r2"),
            squared_error: results.floats("squared_error"),
            updates: results.counts("updates"),
            halvings: results.codes("halvings"),
            need_scores: learner.is_judged() || learner.is_scored(),
        }
    }

    /// A queue that has room. Whoever fills it must `flush` it.
    pub fn queue(&mut self, scored: bool) -> &mut Queue<'a> {
        let learner = self.learner;
        self.queues[usize::from(scored)].get_or_insert_with(|| {
            let stacked = scored && learner.is_stacked();
            let many = learner.job.grid.cells() > few(learner) + 1;
            let lanes = if many { lanes_for(learner, stacked) } else { 1 };
            Queue {
                endings: Endings::new(lanes, &learner.job),
                state: LaneState::new(learner, lanes, stacked),
                halvings: [0; 64],
            }
        })
    }

    #[inline(never)]
    pub fn flush(&mut self, scored: bool, worker: &mut Worker) -> Result<(), Cancelled> {
        let Self { learner, scores, .. } = self;
        let queue = self.queues[usize::from(scored)].as_mut();
        let Some(Queue { endings, state, halvings }) = queue.filter(|it| it.endings.len() > 0)
        else {
            return Ok(());
        };
        let (len, features) = (endings.len(), learner.features);
        let total_weight = if scored { state.feed.source(0).data.total_weight() } else { 0.0 };
        let (mut score, mut r2) = ([1.0; 32], [0.0; 32]);
        if scored && learner.is_neuron() {
            let converged = |status: &i8| *status == Status::Converged as i8;
            let pulls = !learner.is_auto() && endings.statuses[..len].iter().any(converged);
            (0..if pulls { len } else { 0 }).for_each(|lane| set_pivot(state, lane));
            scores.take(state, first_lanes(len), pulls, worker)?;
            let mut spread_of = |lane| {
                let (data, last) = (state.feed.source(lane).data, self.spread.0);
                if !(std::ptr::eq(data.y, last.y)
                    && std::ptr::eq(data.sample_weight, last.sample_weight))
                {
                    self.spread = (data, total_squares(data, learner.fit_bias));
                }
                self.spread.1
            };
            let mut spreads = [spread_of(0); 32];
            (1..if state.feed.is_tiled() { len } else { 0 })
                .for_each(|lane| spreads[lane] = spread_of(lane));
            let mut sound = true;
            for lane in 0..len.min(32) {
                let (errors, spread) = (scores.errors[lane], spreads[lane]);
                let unexplained = errors / if spread > 0.0 { spread } else { f64::NAN };
                score[lane] = errors / (2.0 * total_weight);
                r2[lane] = if errors == 0.0 { 1.0 } else { 1.0 - unexplained };
                sound &= errors + scores.poison[lane] < EXPLODED * scores.targets[lane];
            }
            let doubtful = !sound || pulls || learner.is_auto();
            for (lane, &spread) in spreads.iter().enumerate().take(if doubtful { len } else { 0 }) {
                let neuron = Neuron { state, scores, lane, spread, total_weight };
                if neuron.has_exploded(&mut self.spare, worker)? {
                    endings.overrule(lane, Status::Diverged, 0);
                } else if let Some(status) = neuron.judge(endings, &mut self.baseline, worker)? {
                    let period = if status == Status::Cycle { learner.rows() } else { 0 };
                    endings.overrule(lane, status, period);
                }
            }
        } else if scored {
            scores.take(state, first_lanes(len), false, worker)?;
            for (lane, score) in score[..len].iter_mut().enumerate() {
                let right = scores.right[lane];
                let right =
                    if learner.is_weighted() { right } else { right.to_bits() as i64 as f64 };
                *score = right / total_weight + scores.poison[lane];
                if scores.poison[lane] != 0.0 {
                    endings.overrule(lane, Status::Diverged, 0);
                }
            }
        }
        let updates: [i64; 32] = std::array::from_fn(|j| state.scalars.updates[j].to_bits() as i64);
        endings.write(self.weights, features, |j| &state.now[j * state.lanes..]);
        endings.write(self.bias, 1, |_| &state.now[features * state.lanes..]);
        endings.write(self.score, 1, |_| &score);
        endings.write(self.r2, 1, |_| &r2);
        endings.write(self.squared_error, 1, |_| &state.scalars.squared_error[..]);
        endings.write(self.updates, 1, |_| &updates);
        endings.write(self.halvings, 1, |_| &halvings[..]);
        endings.close();
        worker.spend(16 * len)
    }
}

/// With a bias, a weight is free to turn the line about any row. It can take far longer to settle
/// in that direction than along its own axis. The bias has no pivot; its row of the anchor stays 0.
fn set_pivot(state: &mut LaneState, lane: usize) {
    let Learner { features, fit_bias, .. } = *state.learner;
    let (data, pivot, lanes) = (state.feed.source(lane).data, &mut *state.anchor, state.lanes);
    // Sparse rows are never stacked, so the columns that the first leaves out stay 0 too.
    if fit_bias {
        data.each_cell(0, features, |j, x| pivot[j * lanes + lane] = x);
    }
}

/// A neuron that has ended and been scored.
struct Neuron<'s, 'a> {
    state: &'s LaneState<'a>,
    scores: &'s Scores,
    lane: usize,
    /// The `total_squares` of its targets.
    spread: f64,
    total_weight: f64,
}

impl<'a> Neuron<'_, 'a> {
    fn has_exploded(
        &self,
        spare: &mut Option<(LaneState<'a>, Box<Scores>)>,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        let Self { state: &LaneState { learner, ref scalars, .. }, scores, lane, .. } = *self;
        let errors = scores.errors[lane];
        let overflowed = scores.poison[lane] != 0.0 || !errors.is_finite();
        if overflowed || errors <= EXPLODED * scores.targets[lane] {
            return Ok(overflowed);
        }
        let (start, scores) =
            spare.get_or_insert_with(|| (LaneState::new(learner, 1, false), Box::default()));
        start.start(1, &Cursor::at(&learner.job.grid, scalars.number[lane].to_bits() as usize));
        scores.take(start, 1, false, worker)?;
        Ok(errors > EXPLODED * scores.errors[0])
    }

    /// The status that it deserves, where that is not the one that it ended with.
    fn judge(
        &self,
        endings: &Endings,
        baseline: &mut Baseline,
        worker: &mut Worker,
    ) -> Result<Option<Status>, Cancelled> {
        let Self { state, scores, lane, spread, total_weight } = *self;
        let (learner, errors, rows) =
            (state.learner, scores.errors[lane], state.learner.rows() as f64);
        let ended = |status: Status| endings.statuses[lane] == status as i8;
        let scale = if spread > 0.0 { spread } else { scores.targets[lane] };
        let mut least = || baseline.least(state, lane, worker);
        // No fit has errors below 0, so most good runs need no comparison.
        let may_trail = |gap: f64| scale > 0.0 && errors > gap * scale;
        Ok(if learner.is_auto() && ended(Status::Converged) {
            (may_trail(NEAR) && errors - least()?.errors > NEAR * scale).then_some(Status::Stalled)
        } else if learner.is_auto() {
            let arrived = ended(Status::Exhausted)
                && endings.iterations[lane] as usize >= learner.rows() * learner.baseline_passes()
                && errors - least()?.errors <= (NEAR * scale).min(REMOVABLE * errors);
            arrived.then_some(Status::Converged)
        } else if !ended(Status::Converged) {
            None
        } else if self.has_stalled() {
            Some(Status::Stalled)
        } else if errors / (2.0 * total_weight) > 0.0 && scores.gain[lane] >= FLIPPING * rows {
            Some(Status::Cycle)
        } else if learner.activation().is_none() && may_trail(FAR) {
            let least = least()?;
            let excess = errors - least.errors;
            // Either a slanting valley is too flat for the step, or the rows pull it to and fro.
            let pull = self.activity() / total_weight * least.weakest * excess.sqrt();
            let flat = pull <= LEEWAY * self.unnoticed();
            (excess > FAR * scale).then_some(if flat { Status::Stalled } else { Status::Cycle })
        } else {
            None
        })
    }

    /// The rows' rates times their squared slopes, summed.
    fn activity(&self) -> f64 {
        self.scores.pull(self.state.learner.features, self.lane)[1]
    }

    /// The most that a pass could move a weight, and still count as settled.
    fn unnoticed(&self) -> f64 {
        let rounding = self.state.learner.rows() as f64 * JITTER * size(self.state.get(self.lane));
        self.state.scalars.tol[self.lane].max(rounding)
    }

    /// Whether errors remain that no row can act on, or some weight belongs out of reach while the
    /// step is too small for the test to notice.
    fn has_stalled(&self) -> bool {
        let Self { state, scores, lane, .. } = *self;
        let (learner, unnoticed, activity) = (state.learner, self.unnoticed(), self.activity());
        let targets = scores.targets[lane] / self.total_weight;
        let learned = learner.features + usize::from(learner.fit_bias);
        let weights = state.get(lane).zip(state.lane(&state.anchor, lane)).take(learned);
        (activity == 0.0 && scores.errors[lane] > 0.0)
            || weights.enumerate().any(|(j, (w, pivot))| {
                let [pull, stiffness] = scores.pull(j, lane);
                // The weight that would account for the targets, where that is less than 1.
                let natural = targets * activity / stiffness;
                let unit = if 0.0 < natural && natural < 1.0 { natural.sqrt() } else { 1.0 };
                let pull_at_reach = stiffness * (REACH * w.abs().max(unit));
                pull.abs() > pull_at_reach && pull_at_reach <= unnoticed * pivot.abs().max(1.0)
            })
    }
}
