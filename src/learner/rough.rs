//! A perceptron needs only to know on which side of an edge a sum is.
//!
//! Adding a sparse row's products to their stripes goes through memory, and takes half as long
//! again as adding them in vectors. So they are added as they come, with a bound on what the
//! order can change, and in the true order only where that leaves the side in doubt.

use fearless_simd::{f64x8, prelude::*};

use super::rows::Row;
use super::sparse::Scattered;
use super::weights::Weights;

pub struct Rough {
    exact: Scattered,
    /// How far the last products may be from their sum in the true order; NaN for any distance.
    slack: f64,
}

impl<S: Simd> Weights<S, f64> for Rough {
    #[inline(always)]
    fn load(_: S, memory: &[f64], _: usize) -> Self {
        Self { exact: Scattered::of(memory), slack: f64::NAN }
    }

    #[inline(always)]
    fn advance(
        &mut self,
        simd: S,
        memory: &mut [f64],
        update: Option<(f64, Row)>,
        next: Row,
    ) -> f64 {
        self.exact.update(memory, update);
        let row = next.entries.expect("the rows are sparse");
        let (mut sums, mut sizes) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        let rest = row.rounds(
            #[inline(always)]
            |columns, values| {
                let weights = f64x8::from_fn(
                    simd,
                    #[inline(always)]
                    |i| memory[columns[i] as usize],
                );
                let products = weights * f64x8::from_slice(simd, values);
                (sums, sizes) = (sums + products, sizes + products.abs());
            },
        );
        let (mut sum, mut size) = (sums.reduce_sum(), sizes.reduce_sum());
        for product in rest.iter().map(|(j, x)| memory[j] * x) {
            (sum, size) = (sum + product, size + product.abs());
        }
        // In either order, an addition is off by at most half of `EPSILON` times the size.
        let slack = (row.values.len() + 4) as i64 as f64 * (2.0 * f64::EPSILON) * size;
        self.slack = if self.exact.lost == 0 && size < 1e300 { slack } else { f64::NAN };
        sum
    }

    #[inline(always)]
    fn sum(
        &self,
        memory: &[f64],
        products: f64,
        bias: f64,
        row: Row,
        side: impl Fn(f64) -> bool,
    ) -> f64 {
        let (low, high) = (products - self.slack + bias, products + self.slack + bias);
        if (high - low).is_finite() & (side(low) == side(high)) {
            return low;
        }
        self.exact.dot(memory, row.entries.expect("the rows are sparse")) + bias
    }
}
