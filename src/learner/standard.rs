//! Columns centred and scaled, and weights to and from those units.

use super::rows::Data;
use super::sums::dot;
use crate::status::INHERITED;

pub struct Standard {
    centres: Vec<f64>,
    scales: Vec<f64>,
    /// The cells of dense rows, or the entries of sparse ones.
    rows: Vec<f64>,
}

impl Standard {
    /// Only a fitted bias can make up for centring, and it would fill sparse columns.
    pub fn of(x: Data, features: usize, fit_bias: bool) -> Self {
        let (rows, mut centres) = (x.y.len() as f64, vec![0.0; features]);
        if fit_bias && x.pattern.is_none() {
            let first = x.row(0, features);
            let sums = fold(x, features, |sum, j, cell| sum + (cell - first[j]));
            centres = sums.iter().zip(first).map(|(sum, first)| first + sum / rows).collect();
        }
        // Dividing by the largest keeps the squares in range.
        let largest = fold(x, features, |largest, j, cell| largest.max((cell - centres[j]).abs()));
        let squares = fold(x, features, |sum, j, cell| {
            let share = (cell - centres[j]) / largest[j];
            sum + share * share
        });
        let scale = |j: usize| match centres[j].abs() {
            level if largest[j] > (INHERITED * level).max(1e-300) => {
                largest[j] * (squares[j] / rows).sqrt()
            }
            // The column is constant but for rounding, which must not be magnified.
            level => level.max(1.0),
        };
        let scales: Vec<_> = (0..features).map(scale).collect();
        let mut rows = Vec::new();
        if let Some(pattern) = x.pattern {
            rows.extend(
                pattern.columns.iter().zip(x.x).map(|(&j, cell)| cell / scales[j as usize]),
            );
        } else {
            rows.reserve_exact(x.y.len() * features);
            for number in 0..x.y.len() {
                let cells = x.row(number, features).iter().zip(&centres).zip(&scales);
                rows.extend(cells.map(|((cell, centre), scale)| (cell - centre) / scale));
            }
        }
        Self { centres, scales, rows }
    }

    /// The standard rows, in place of those of this data set.
    #[inline(always)]
    pub fn data<'a>(&'a self, given: Data<'a>) -> Data<'a> {
        Data { x: &self.rows, pitch: self.scales.len() as isize, ..given }
    }

    /// Makes the weights and bias give the standard rows the sums that they gave the user's.
    pub fn enter(&self, model: &mut [f64]) {
        let (bias, weights) = model.split_last_mut().expect("there is a bias");
        *bias += dot(weights, &self.centres);
        weights.iter_mut().zip(&self.scales).for_each(|(weight, scale)| *weight *= scale);
    }

    /// The inverse of `enter`.
    pub fn leave(&self, model: &mut [f64]) {
        let (bias, weights) = model.split_last_mut().expect("there is a bias");
        weights.iter_mut().zip(&self.scales).for_each(|(weight, scale)| *weight /= scale);
        *bias -= dot(weights, &self.centres);
    }
}

/// For each column `j`, the total that `add(total, j, cell)` makes of its cells in turn.
fn fold(x: Data, features: usize, add: impl Fn(f64, usize, f64) -> f64) -> Vec<f64> {
    let mut totals = vec![0.0; features];
    for number in 0..x.y.len() {
        x.each_cell(number, features, |j, cell| totals[j] = add(totals[j], j, cell));
    }
    totals
}
