//! Weighted sums outside a run, in the order that a run adds them.

use fearless_simd::Simd;

use super::feed::{Data, Rows, Shared};
use super::weights::{STRIPES, Stored, Striped, Weights, squares};
use crate::backend::{Backend, dispatch};

/// Each row's products with the weights, summed. `weights` is one set for all, or one for each.
pub fn sums(x: &[f64], weights: &[f64], out: &mut [f64]) {
    let features = x.len() / out.len().max(1);
    dispatch!(Backend::current(), simd => match features {
        0 => {}
        1..=STRIPES => sums_in::<_, false>(simd, x, weights, out),
        _ => sums_in::<_, true>(simd, x, weights, out),
    })
}

#[inline(always)]
fn sums_in<S: Simd, const STRIPED: bool>(simd: S, x: &[f64], weights: &[f64], out: &mut [f64]) {
    let features = x.len() / out.len();
    let run = if weights.len() == features { out.len() } else { 1 };
    let mut memory = vec![0.0; features];
    for (group, (out, weights)) in out.chunks_mut(run).zip(weights.chunks(features)).enumerate() {
        memory.copy_from_slice(weights);
        let rows = unlabelled(&x[group * run * features..]);
        macro_rules! fill {
            ($home:ty) => {{
                let mut weights = <$home as Weights<S, f64>>::open(simd, &mut memory);
                for (index, sum) in out.iter_mut().enumerate() {
                    *sum = weights.advance(simd, None, Rows::<S, f64>::row(rows, index, features));
                }
            }};
        }
        if STRIPED { fill!(Striped<S>) } else { fill!(Stored) }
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
    Shared(Data { x, y: x }, None)
}
