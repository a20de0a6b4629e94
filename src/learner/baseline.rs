//! What a neuron's squared errors are held against: the targets' own spread, and least squares.

use std::collections::btree_map::{BTreeMap, Entry};

use super::observe::answer;
use super::rows::Data;
use super::state::LaneState;
use super::sums::{dot, sum_over};
use super::{Learner, sparse_baseline};
use crate::run::{Cancelled, Worker};
use crate::status::{INHERITED, size};

/// The denominator of R²: the targets' squares about their mean, or about 0 if the bias is fixed.
pub fn total_squares(data: Data, fit_bias: bool) -> f64 {
    let Data { y, sample_weight, .. } = data;
    let first = sample_weight.iter().position(|&weight| weight > 0.0);
    let level = if fit_bias { y[first.unwrap_or(0)] } else { 0.0 };
    // Without weights, the targets stand in for them and are not read.
    let (weights, weigh) = (first.map_or(y, |_| sample_weight), |it| first.map_or(1.0, |_| it));
    let sum = sum_over(y, weights, |y, weight| (y - level) * weigh(weight));
    let squares = sum_over(y, weights, |y, weight| (y - level) * (y - level) * weigh(weight));
    if fit_bias { squares - sum * (sum / data.total_weight()) } else { squares }
}

#[derive(Clone, Copy)]
pub struct Least {
    /// The least sum of squared errors.
    pub errors: f64,
    /// The length of the shortest column, without its part along the columns before it. For
    /// sparse rows, that of the shortest combination that the fit went along.
    pub weakest: f64,
}

/// Finds `Least` on request. Without an activation, it does so once for each data set, which it
/// knows by the addresses of its arrays and the bits of what is taken from its targets.
#[derive(Default)]
pub struct Baseline(BTreeMap<([usize; 3], u64), Least>);

impl Baseline {
    /// With an activation, the fit is of the lane's neuron made linear: a Gauss-Newton step.
    pub fn least(
        &mut self,
        state: &LaneState,
        lane: usize,
        worker: &mut Worker,
    ) -> Result<Least, Cancelled> {
        let (learner, data, model) =
            (state.learner, state.feed.source(lane).data, state.model(lane, Vec::new()));
        let Some(program) = learner.activation() else {
            let level = if learner.fit_bias { data.y[0] } else { model[learner.features] };
            let addresses = [data.x, data.y, data.sample_weight].map(|it| it.as_ptr().addr());
            return Ok(match self.0.entry((addresses, level.to_bits())) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(entry) => {
                    let errors = data.y.iter().map(|y| y - level).collect();
                    *entry.insert(fit(learner, data, vec![1.0; learner.rows()], errors, worker)?)
                }
            });
        };
        let mut frame = program.frame(learner.backend, false);
        let answers = (0..learner.rows()).map(|row| answer(&mut frame, data.sum(row, &model)));
        let (errors, slopes): (Vec<_>, Vec<_>) =
            answers.zip(data.y).map(|((output, slope), y)| (y - output, slope)).unzip();
        if slopes.iter().all(|&slope| slope == 0.0) {
            // An activation that is flat at every row is no evidence that any error must remain.
            return Ok(Least { errors: 0.0, weakest: 0.0 });
        }
        fit(learner, data, slopes, errors, worker)
    }
}

/// Weighted least squares is plain least squares on rows scaled by the roots of their weights.
fn fit(
    learner: &Learner,
    data: Data,
    mut slopes: Vec<f64>,
    mut errors: Vec<f64>,
    worker: &mut Worker,
) -> Result<Least, Cancelled> {
    for ((slope, error), weight) in slopes.iter_mut().zip(&mut errors).zip(data.sample_weight) {
        (*slope, *error) = (*slope * weight.sqrt(), *error * weight.sqrt());
    }
    let project = if data.pattern.is_some() { sparse_baseline::project } else { project };
    project(learner, data, &slopes, errors, worker)
}

/// Takes from the errors all that the columns, times the slopes, explain: modified Gram-Schmidt.
fn project(
    learner: &Learner,
    data: Data,
    slopes: &[f64],
    mut errors: Vec<f64>,
    worker: &mut Worker,
) -> Result<Least, Cancelled> {
    let remove = |from: &mut [f64], unit: &[f64]| {
        let along = dot(from, unit);
        from.iter_mut().zip(unit).for_each(|(from, unit)| *from -= along * unit);
    };
    let (mut basis, mut weakest) = (Vec::<Vec<f64>>::new(), f64::INFINITY);
    let bias = learner.fit_bias.then_some(None);
    for feature in bias.into_iter().chain((0..learner.features).map(Some)) {
        let cell = |row: usize| feature.map_or(1.0, |j| data.row(row, learner.features)[j]);
        let largest = size(slopes.iter().enumerate().map(|(row, slope)| slope * cell(row)));
        if largest == 0.0 || basis.len() == slopes.len() {
            continue;
        }
        let origin = if learner.fit_bias && feature.is_some() { cell(0) } else { 0.0 };
        let cells = slopes.iter().enumerate();
        let mut column: Vec<_> =
            cells.map(|(row, slope)| slope * (cell(row) - origin) / largest).collect();
        basis.iter().for_each(|unit| remove(&mut column, unit));
        worker.spend(4 * slopes.len() * (basis.len() + 4))?;
        // A column is known only to the rounding of its magnitude.
        let length = dot(&column, &column).sqrt();
        if length > INHERITED * ((slopes.len() * (basis.len() + 1)) as f64).sqrt() {
            column.iter_mut().for_each(|cell| *cell /= length);
            remove(&mut errors, &column);
            basis.push(column);
            weakest = weakest.min(length * largest);
        }
    }
    Ok(Least { errors: dot(&errors, &errors), weakest })
}
