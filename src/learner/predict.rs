//! Weighted sums outside a run, in the order that a run adds them.

use fearless_simd::Simd;

use super::rows::{Data, Row, Rows};
use super::striped::Striped;
use super::weights::{STRIPES, Stored, Weights, squares};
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
    for (sum, row) in out.iter_mut().zip(rows::<S>(x, weights.features())) {
        *sum = weights.advance(simd, None, row);
    }
}

/// The largest sum of squares of any row.
pub fn largest_norm(x: &[f64], features: usize) -> f64 {
    fn on<S: Simd>(simd: S, x: &[f64], features: usize) -> f64 {
        rows::<S>(x, features).map(|row| squares(simd, row, features)).fold(0.0, f64::max)
    }
    dispatch!(Backend::current(), simd => on(simd, x, features))
}

/// Rows whose targets nobody will read.
#[inline(always)]
fn rows<S: Simd>(x: &[f64], features: usize) -> impl Iterator<Item = impl Row<S, f64>> {
    Rows::<S, f64>::stream(Data { x, y: x }, 0..x.len() / features, features)
}
