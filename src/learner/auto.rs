//! Neurons with `step="auto"`: the delta rule on standard columns, with a step that is halved.
//!
//! A fixed step settles at a distance from least squares in proportion to the step. So whenever
//! a run has all but settled, its step is halved. Its lane holds weights in standard units.

use std::rc::Rc;

use super::baseline::{Baseline, total_squares};
use super::feed::Source;
use super::pass::JITTER;
use super::score::Scores;
use super::standard::Standard;
use super::state::{LaneState, set_lane};
use crate::run::{Cancelled, Worker};
use crate::status::{Status, size};

/// A pass that moves the weights by less than this share of the summed gradient has all but settled.
const SETTLING: f64 = 0.1;
/// Shuffled passes never settle. Their noise is what holds a run back once a pass adds this share
/// to what least squares would remove.
const NOISY: f64 = 0.3;
/// A run has arrived when least squares would remove no more than this share of its loss.
const ARRIVED: f64 = 1e-7;

/// One run's progress.
#[derive(Clone, Default)]
pub struct AutoStep {
    pub halvings: i8,
    /// Whether the next pass is to halve the step, and the pass that last did.
    halve: bool,
    halved_at: u64,
    tol: f64,
    /// The state and its squared errors at the start of this pass.
    began: Vec<f64>,
    errors: f64,
    /// The squared errors of least squares, once they are known.
    least: f64,
}

impl AutoStep {
    /// Moves a run that has just started to standard units. `last` is the source of the run before.
    pub fn start<'a>(state: &mut LaneState<'a>, lane: usize, last: &mut Source<'a>) -> Self {
        let (learner, Source { data, seed, .. }) = (state.learner, state.feed.source(lane).clone());
        let known = last.standard.take().filter(|_| std::ptr::eq(last.data.x, data.x));
        let standard = known
            .unwrap_or_else(|| Rc::new(Standard::of(data, learner.features, learner.fit_bias)));
        let mut began: Vec<_> = state.get(lane).collect();
        standard.enter(&mut began);
        *last = Source { data, seed, standard: Some(standard) };
        state.feed.assign([(lane, last.clone())]);
        state.set(lane, began.iter().copied());
        set_lane(&mut state.previous, state.lanes, lane, began.iter().copied());
        // The pulls on standard columns are taken about 0.
        set_lane(&mut state.anchor, state.lanes, lane, began.iter().map(|_| 0.0));
        let spread = (total_squares(data, learner.fit_bias) / data.total_weight()).sqrt();
        let tol = state.scalars.tol[lane] * if 0.0 < spread && spread < 1.0 { spread } else { 1.0 };
        Self { tol, began, errors: f64::INFINITY, ..Self::default() }
    }

    pub fn begin_pass(&mut self, step: &mut f64, passes: impl FnOnce() -> u64) {
        if std::mem::take(&mut self.halve) {
            (self.halvings, self.halved_at, *step) = (self.halvings + 1, passes(), *step / 2.0);
        }
    }

    /// Gives the status of a run that ends with this pass, given its `scores` with the pulls.
    pub fn end_pass(
        &mut self,
        (state, scores, lane): (&LaneState, &Scores, usize),
        passes: u64,
        baseline: &mut Baseline,
        worker: &mut Worker,
    ) -> Result<Option<Status>, Cancelled> {
        let (learner, errors) = (state.learner, scores.errors[lane]);
        let learned = 0..learner.features + usize::from(learner.fit_bias);
        let pull = size(learned.map(|j| scores.pull(j, lane)[0]));
        let steps = self.began.iter_mut().zip(state.get(lane));
        let moved = size(steps.map(|(then, now)| now - std::mem::replace(then, now)));
        let rose = errors - self.errors > NOISY * (errors - self.least).abs();
        let noisy = learner.shuffle && rose && passes >= 2 * self.halved_at;
        self.halve = (moved < SETTLING * pull || noisy) && self.halvings < i8::MAX;
        self.errors = errors;
        if !errors.is_finite() {
            return Ok(Some(Status::Diverged));
        }
        let mut arrived =
            moved.max(pull) <= self.tol.max(JITTER * size(self.began.iter().copied()));
        // Least squares waits for as many passes as it costs.
        let wait = learner.baseline_passes() as u64;
        if !arrived && (passes == wait || (self.halve && passes > wait)) {
            self.least = baseline.least(state, lane, worker)?.errors;
            arrived = (errors - self.least).abs() <= ARRIVED * errors;
        }
        Ok(arrived.then_some(Status::Converged))
    }
}
