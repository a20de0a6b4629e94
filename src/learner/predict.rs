//! Weighted sums outside a run, in the order that a run adds them.

use fearless_simd::Simd;

use super::feed::{Data, Rows, Shared};
use super::weights::{STRIPES, Stored, Striped, Weights, squares};
use crate::backend::{Backend, dispatch};

/// Each row's products with the weights, summed. The weights are left as they are.
pub fn sums(x: &[f64], weights: &mut [f64], out: &mut [f64]) {
    match weights.len() {
        ..=STRIPES => {
            dispatch!(Backend::current(), simd => fill::<_, Stored>(simd, x, weights, out))
        }
        _ => dispatch!(Backend::current(), simd => fill::<_, Striped<_>>(simd, x, weights, out)),
    }
}

#[inline(always)]
fn fill<'m, S: Simd, W: Weights<'m, S, f64>>(
    simd: S,
    x: &[f64],
    weights: &'m mut [f64],
    out: &mut [f64],
) {
    let mut weights = W::open(simd, weights);
    for (index, sum) in out.iter_mut().enumerate() {
        *sum = weights.advance(
            simd,
            None,
            Rows::<S, f64>::row(unlabelled(x), index, weights.features()),
        );
    }
}

/// The largest sum of squares of any row.
pub fn largest_norm(x: &[f64], features: usize) -> f64 {
    fn on<S: Simd>(simd: S, x: &[f64], features: usize) -> f64 {
        let row = |index| Rows::<S, f64>::row(unlabelled(x), index, features);
        (0..x.len() / features).map(|index| squares(simd, row(index), features)).fold(0.0, f64::max)
    }
    dispatch!(Backend::current(), simd => on(simd, x, features))
}

/// Rows whose targets nobody will read.
#[inline(always)]
fn unlabelled(x: &[f64]) -> Shared<'_> {
    Shared { data: Data { x, y: x }, order: None }
}
