//! Homes for more than `STRIPES` weights.

use fearless_simd::{f64x8, prelude::*};

use super::rows::Row;
use super::sums::STRIPES;
use super::weights::{Weights, product};
use crate::vector::Vector;

/// More than `STRIPES` weights for each of several lanes that read the same rows.
/// It holds room for each stripe `i` plus stripe `i + 8`.
pub struct Paired<V>([V; HALF]);

const HALF: usize = STRIPES / 2;

impl<S: Simd, V: Vector<S>> Weights<S, V> for Paired<V> {
    #[inline(always)]
    fn load(simd: S, _: &[f64], _: usize) -> Self {
        Self([V::splat(simd, 0.0); HALF])
    }

    /// The registers hold two stripes, so this goes through the row once for each pair.
    #[inline(always)]
    fn advance(&mut self, simd: S, memory: &mut [f64], update: Option<(V, Row)>, next: Row) -> V {
        let (k, row) = update.unzip();
        let row = row.unwrap_or(next);
        let (xs, x_rest) = row.x.as_chunks::<STRIPES>();
        let (nexts, next_rest) = next.x.as_chunks::<STRIPES>();
        let (whole, rest) = memory.split_at_mut(xs.len() * STRIPES * V::LANES);
        let (first, whole) = whole.split_at_mut(STRIPES * V::LANES);
        for (i, pair) in self.0.iter_mut().enumerate() {
            macro_rules! term {
                ($memory:expr, $x:expr, $next:expr, $half:expr) => {{
                    let (x, next) =
                        (V::splat(simd, $x[$half + i]), V::splat(simd, $next[$half + i]));
                    product(simd, &mut $memory[$half * V::LANES..][i * V::LANES..], k, x, next)
                }};
            }
            let mut low = term!(first, xs[0], nexts[0], 0);
            let mut high = term!(first, xs[0], nexts[0], HALF);
            let blocks = whole.chunks_exact_mut(STRIPES * V::LANES).zip(&xs[1..]).zip(&nexts[1..]);
            for ((memory, x), next) in blocks {
                low = low + term!(memory, x, next, 0);
                high = high + term!(memory, x, next, HALF);
            }
            if i < x_rest.len() {
                low = low + term!(rest, x_rest, next_rest, 0);
                if HALF + i < x_rest.len() {
                    high = high + term!(rest, x_rest, next_rest, HALF);
                }
            }
            *pair = low + high;
        }
        let [a, b, c, d, e, f, g, h] = self.0;
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }
}

/// One run's many weights, with a stripe in each lane of the vectors.
pub struct Striped<S: Simd> {
    /// The weights after the last whole block, padded with zeros, and all ones where they are not.
    tail: Stripes<S>,
    mask: Stripes<S>,
}

type Stripes<S> = [f64x8<S>; 2];

#[inline(always)]
fn stripes<S: Simd>(simd: S, values: &[f64; STRIPES]) -> Stripes<S> {
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

/// All ones in the first `count` stripes, and zeros in the others.
#[inline(always)]
fn first_stripes<S: Simd>(simd: S, count: usize) -> Stripes<S> {
    const ONES_THEN_ZEROS: [[f64; STRIPES]; 2] =
        [[f64::from_bits(u64::MAX); STRIPES], [0.0; STRIPES]];
    let window = ONES_THEN_ZEROS.as_flattened()[STRIPES - count..].first_chunk();
    stripes(simd, window.expect("the zeros are a whole block"))
}

#[inline(always)]
fn only<S: Simd>(values: f64x8<S>, mask: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits(values.to_bits() & mask.to_bits())
}

/// A row's last features, then whatever finite numbers follow, which meet only the tail's padding.
#[inline(always)]
fn eight<S: Simd>(simd: S, onwards: &[f64]) -> f64x8<S> {
    match onwards.first_chunk::<8>() {
        Some(values) => f64x8::from_slice(simd, values),
        // Only the last row comes here. A call would make the whole loop spill its registers.
        None => f64x8::from_fn(
            simd,
            #[inline(always)]
            |j| onwards.get(j).copied().unwrap_or(0.0),
        ),
    }
}

impl<S: Simd> Weights<S, f64> for Striped<S> {
    #[inline(always)]
    fn load(simd: S, memory: &[f64], _: usize) -> Self {
        let (rest, mut padded) = (memory.as_chunks::<STRIPES>().1, [0.0; STRIPES]);
        padded[..rest.len()].copy_from_slice(rest);
        Self { tail: stripes(simd, &padded), mask: first_stripes(simd, rest.len()) }
    }

    #[inline(always)]
    fn store(&self, memory: &mut [f64], _: usize) {
        let tail = [self.tail[0].to_array(), self.tail[1].to_array()];
        let rest = memory.as_chunks_mut::<STRIPES>().1;
        rest.copy_from_slice(&tail.as_flattened()[..rest.len()]);
    }

    #[inline(always)]
    fn advance(
        &mut self,
        simd: S,
        memory: &mut [f64],
        update: Option<(f64, Row)>,
        next: Row,
    ) -> f64 {
        let (whole, rest) = memory.as_chunks_mut::<STRIPES>();
        let blocks = whole.len();
        let (k, row) = update.unwrap_or((0.0, next));
        let (xs, nexts) = (row.x.as_chunks().0, next.x.as_chunks().0);
        macro_rules! products {
            ($memory:expr, $x:expr, $next:expr, $half:expr) => {{
                let mut weights = stripes(simd, $memory)[$half];
                if update.is_some() {
                    weights += stripes(simd, $x)[$half] * k;
                    weights.store_slice(&mut $memory[8 * $half..][..8]);
                }
                weights * stripes(simd, $next)[$half]
            }};
        }
        let (first, others) = whole.split_first_mut().expect("there is a whole block");
        let mut sums =
            [products!(first, &xs[0], &nexts[0], 0), products!(first, &xs[0], &nexts[0], 1)];
        for ((memory, x), next) in others.iter_mut().zip(&xs[1..]).zip(&nexts[1..]) {
            sums[0] += products!(memory, x, next, 0);
            sums[1] += products!(memory, x, next, 1);
        }
        for (half, sum) in sums.iter_mut().enumerate() {
            if rest.len() > 8 * half {
                let at = blocks * STRIPES + 8 * half;
                if update.is_some() {
                    let change = eight(simd, &row.onwards[at..]) * k;
                    self.tail[half] += only(change, self.mask[half]);
                }
                *sum += self.tail[half] * eight(simd, &next.onwards[at..]);
            }
        }
        fold(sums)
    }
}

#[inline(always)]
fn fold<S: Simd>(sums: Stripes<S>) -> f64 {
    let (low, high) = (sums[0] + sums[1]).split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// The sum of the squares of a dense row.
#[inline(always)]
pub fn squares<S: Simd>(simd: S, Row { x, onwards, .. }: Row) -> f64 {
    let (whole, rest) = x.as_chunks();
    let mut sums = [f64x8::splat(simd, -0.0); 2];
    for block in whole {
        let x = stripes(simd, block);
        sums = [sums[0] + x[0] * x[0], sums[1] + x[1] * x[1]];
    }
    let mask = first_stripes(simd, rest.len());
    for (half, sum) in sums.iter_mut().enumerate() {
        if rest.len() > 8 * half {
            let x = only(eight(simd, &onwards[whole.len() * STRIPES + 8 * half..]), mask[half]);
            *sum += x * x;
        }
    }
    fold(sums)
}
