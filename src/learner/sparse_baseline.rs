//! Least squares on sparse rows, by conjugate gradients: an orthogonal basis would be dense.

use super::Learner;
use super::baseline::Least;
use super::rows::Data;
use super::sums::dot;
use crate::run::{Cancelled, Worker};

const MOST_ITERATIONS: usize = 1000;
/// The fit is found once the squared gradient is this share of the squared errors, or those are
/// this share of what they were.
const FOUND: f64 = 1e-16;

/// Takes from the errors all that the columns, times the slopes, explain.
pub fn project(
    learner: &Learner,
    data: Data,
    slopes: &[f64],
    mut errors: Vec<f64>,
    worker: &mut Worker,
) -> Result<Least, Cancelled> {
    let (features, bias) = (learner.features, f64::from(learner.fit_bias));
    // The bias is the last column.
    let fold = |factors: &[f64], add: &dyn Fn(f64, usize, f64) -> f64| {
        let mut totals = vec![0.0; features + 1];
        for (number, factor) in factors.iter().enumerate() {
            let mut visit = |j: usize, cell: f64| totals[j] = add(totals[j], j, factor * cell);
            data.each_cell(number, features, &mut visit);
            visit(features, bias);
        }
        totals
    };
    // Each column is scaled to length 1. Dividing by the largest keeps the squares in range.
    let largest = fold(slopes, &|largest, _, cell| largest.max(cell.abs()));
    let squares = fold(slopes, &|sum, j, cell| sum + (cell / largest[j]) * (cell / largest[j]));
    let scale =
        |j: usize| if largest[j] > 1e-300 { 1.0 / largest[j] / squares[j].sqrt() } else { 0.0 };
    let scales: Vec<_> = (0..=features).map(scale).collect();

    let (initial, mut direction) = (dot(&errors, &errors), vec![0.0; features + 1]);
    let (mut before, mut weakest) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..MOST_ITERATIONS {
        let pulls = fold(&products(slopes, &errors), &|sum, _, cell| sum + cell);
        let gradient = products(&pulls, &scales);
        let (now, left) = (dot(&gradient, &gradient), dot(&errors, &errors));
        if !(now > FOUND * left && left > FOUND * initial) {
            break;
        }
        let kept = now / std::mem::replace(&mut before, now);
        direction.iter_mut().zip(gradient).for_each(|(way, pull)| *way = pull + kept * *way);
        let change = products(&direction, &scales);
        let effect: Vec<_> = (0..slopes.len()).map(|i| slopes[i] * data.sum(i, &change)).collect();
        let length = dot(&effect, &effect);
        if length == 0.0 {
            break;
        }
        errors.iter_mut().zip(effect).for_each(|(error, effect)| *error -= now / length * effect);
        weakest = weakest.min((length / dot(&change, &change).max(1e-300)).sqrt());
        worker.spend(8 * (data.x.len() + features + slopes.len()))?;
    }
    Ok(Least { errors: dot(&errors, &errors), weakest })
}

fn products(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}
