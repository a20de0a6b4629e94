//! Weighted sums outside a run, in the order that a run adds them.

use fearless_simd::Simd;

use super::rows::{Data, Rows};
use super::standard::Standard;
use super::striped::Striped;
use super::sums::{STRIPES, dot};
use super::weights::{Stored, Weights};
use crate::backend::{Backend, dispatch};
use crate::run::{Cancelled, Column, Control, threads};

/// About how many products make one task for a thread.
const TASK: usize = 1 << 14;

/// Each row's products with the weights, summed.
pub fn sums(
    x: &[f64],
    weights: &[f64],
    out: Column<f64>,
    control: &mut Control,
) -> Result<(), Cancelled> {
    let (backend, features) = (Backend::current(), weights.len());
    let rows = TASK.div_ceil(features);
    threads::share(x.len().div_ceil(rows * features), control, &|worker| {
        let weights = &mut weights.to_vec();
        while let Some(tasks) = worker.claim() {
            for first in tasks.map(|task| task * rows) {
                let x = &x[first * features..x.len().min((first + rows) * features)];
                // A loop over so few weights would cost more than their products.
                dispatch!(backend, simd => match features {
                    1 => fill::<_, Stored>(simd, x, &mut weights[..1], out, first),
                    2 => fill::<_, Stored>(simd, x, &mut weights[..2], out, first),
                    3 => fill::<_, Stored>(simd, x, &mut weights[..3], out, first),
                    4 => fill::<_, Stored>(simd, x, &mut weights[..4], out, first),
                    ..=STRIPES => fill::<_, Stored>(simd, x, weights, out, first),
                    _ => fill::<_, Striped<_>>(simd, x, weights, out, first),
                });
                worker.spend(2 * x.len())?;
            }
        }
        Ok(())
    })
}

#[inline(always)]
fn fill<S: Simd, W: Weights<S, f64>>(
    simd: S,
    x: &[f64],
    memory: &mut [f64],
    out: Column<f64>,
    first: usize,
) {
    let mut weights = W::load(simd, memory, 1);
    let data = Data::unlabelled(x, memory.len(), memory.len() as isize);
    let rows = Rows { data, features: memory.len(), ..Rows::default() };
    for index in 0..data.y.len() {
        out.set(first + index, weights.advance(simd, memory, None, rows.get(index)));
    }
}

/// The largest of the rows' sums of squares, and their mean.
pub fn row_norms(data: Data, features: usize, standardise: bool, fit_bias: bool) -> [f64; 2] {
    let standard = standardise.then(|| Standard::of(data, features, fit_bias));
    let (data, rows) = (standard.as_ref().map_or(data, |it| it.data(data)), data.y.len());
    let norms = (0..rows).map(|number| match data.pattern {
        Some(pattern) => pattern.row(data.x, number).squares(features),
        None => dot(data.row(number, features), data.row(number, features)),
    });
    norms.fold([0.0; 2], |[largest, mean], norm| [largest.max(norm), mean + norm / rows as f64])
}
