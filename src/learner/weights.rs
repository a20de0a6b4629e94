//! Where to keep weights while reading rows.

use fearless_simd::Simd;

use super::rows::Row;
use super::striped;
use super::sums::STRIPES;
use crate::vector::Vector;

/// A way to work with `memory`, which is a row of `stride` lanes for each weight.
pub trait Weights<S: Simd, V: Vector<S>> {
    /// The number of weights, or 0 for any.
    const FEATURES: usize = 0;

    fn load(simd: S, memory: &[f64], stride: usize) -> Self;

    /// Brings the memory up to date.
    fn store(&self, _memory: &mut [f64], _stride: usize) {}

    /// Adds `k` times a row, if given one, and then sums the products with `next`. Doing both in
    /// one sweep reads the weights once, and starts the sum before the update is complete.
    fn advance(&mut self, simd: S, memory: &mut [f64], update: Option<(V, Row)>, next: Row) -> V;

    /// The row's sum, from what `advance` gave and the bias. `Rough` weights may give another that
    /// is on the same `side`.
    #[inline(always)]
    fn sum(
        &self,
        _memory: &[f64],
        products: V,
        bias: V,
        _row: Row,
        _side: impl Fn(V) -> V::Mask,
    ) -> V {
        products + bias
    }
}

/// The sum of `$term` for each of the items, of which there is at least one, left to right.
macro_rules! chained_sum {
    ($item:pat in $items:expr => $term:expr) => {{
        let mut items = $items;
        let Some($item) = items.next() else { unreachable!("there is a feature") };
        let mut sum = $term;
        for $item in items {
            sum = sum + $term;
        }
        sum
    }};
}

/// The sum of the squares of a row's features.
#[inline(always)]
pub fn squares<S: Simd, V: Vector<S>>(simd: S, row: Row, features: usize) -> V {
    if let Some(entries) = row.entries {
        return V::splat(simd, entries.squares(features));
    }
    if features <= STRIPES {
        return chained_sum!(j in 0..features => row.feature::<S, V>(simd, j) * row.feature(simd, j));
    }
    V::splat(simd, striped::squares(simd, row))
}

/// `D` weights in registers. Only here may the rows of memory be longer than a vector.
pub struct Held<V, const D: usize>([V; D]);

impl<S: Simd, V: Vector<S>, const D: usize> Weights<S, V> for Held<V, D> {
    const FEATURES: usize = D;

    #[inline(always)]
    fn load(simd: S, memory: &[f64], stride: usize) -> Self {
        let mut weights = [V::splat(simd, 0.0); D];
        for (j, weight) in weights.iter_mut().enumerate() {
            *weight = V::load(simd, &memory[j * stride..]);
        }
        Self(weights)
    }

    #[inline(always)]
    fn store(&self, memory: &mut [f64], stride: usize) {
        for (j, weight) in self.0.into_iter().enumerate() {
            weight.store(&mut memory[j * stride..]);
        }
    }

    #[inline(always)]
    fn advance(&mut self, simd: S, _: &mut [f64], update: Option<(V, Row)>, next: Row) -> V {
        if let Some((k, row)) = update {
            for j in 0..D {
                self.0[j] = self.0[j] + k * row.feature(simd, j);
            }
        }
        chained_sum!(j in 0..D => self.0[j] * next.feature(simd, j))
    }
}

/// Up to `STRIPES` weights, left in memory.
pub struct Stored;

/// Updates a weight in memory, if there is a `k`, and gives its product with `next`.
#[inline(always)]
pub fn product<S: Simd, V: Vector<S>>(
    simd: S,
    memory: &mut [f64],
    k: Option<V>,
    x: V,
    next: V,
) -> V {
    let mut weight = V::load(simd, memory);
    if let Some(k) = k {
        weight = weight + k * x;
        weight.store(memory);
    }
    weight * next
}

impl<S: Simd, V: Vector<S>> Weights<S, V> for Stored {
    #[inline(always)]
    fn load(_: S, _: &[f64], _: usize) -> Self {
        Self
    }

    #[inline(always)]
    fn advance(&mut self, simd: S, memory: &mut [f64], update: Option<(V, Row)>, next: Row) -> V {
        let (k, row) = update.unzip();
        let row = row.unwrap_or(next);
        chained_sum!(j in 0..memory.len() / V::LANES => {
            let (x, next) = (row.feature(simd, j), next.feature(simd, j));
            product(simd, &mut memory[j * V::LANES..], k, x, next)
        })
    }
}
