//! Three places to keep weights while reading rows, all with the same order of summation.
//!
//! Up to `STRIPES` products are added left to right. With more, product `j` goes to stripe
//! `j % STRIPES`, each stripe is added left to right, and the stripes are folded in halves:
//! stripe `i` takes `i + 8`, then `i + 4`, `i + 2` and `i + 1`. Adding the bias, which is never
//! -0.0, hides the sign of a zero sum, so a stripe may start from zero or end in zeros.

use fearless_simd::{f64x8, prelude::*};

use super::rows::Row;
use crate::sweep::Log;
use crate::vector::Vector;

pub const STRIPES: usize = 16;

pub trait Weights<'m, S: Simd, V: Vector<S>> {
    /// Takes charge of a row of lanes for each weight.
    fn open(simd: S, memory: &'m mut [f64]) -> Self;
    /// Leaves the weights in their memory.
    fn close(self);
    fn features(&self) -> usize;
    /// For one lane: adds the weights to a log's row.
    fn record(&self, log: &mut Log);

    /// Adds `k` times a row, if given one, and then sums the products with `next`. Doing both in
    /// one sweep reads the weights once, and starts the sum before the update is complete.
    fn advance<R: Row<S, V>>(&mut self, simd: S, update: Option<(V, R)>, next: R) -> V;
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

/// The sum of `$term` for each `$j` below `$len`, which is above `STRIPES`.
macro_rules! striped_sum {
    ($len:expr, $j:ident => $term:expr) => {{
        macro_rules! stripe {
            ($first:expr) => {{
                let mut $j = $first;
                let mut sum = $term;
                while $j + STRIPES < $len {
                    $j += STRIPES;
                    sum = sum + $term;
                }
                sum
            }};
        }
        let mut pairs = [stripe!(0) + stripe!(8); 8];
        for i in 1..8 {
            pairs[i] = stripe!(i) + stripe!(i + 8);
        }
        let [a, b, c, d, e, f, g, h] = pairs;
        ((a + e) + (c + g)) + ((b + f) + (d + h))
    }};
}

/// The sum of the squares of a row's features.
#[inline(always)]
pub fn squares<S: Simd, V: Vector<S>>(simd: S, row: impl Row<S, V>, features: usize) -> V {
    if features <= STRIPES {
        chained_sum!(j in 0..features => row.feature(simd, j) * row.feature(simd, j))
    } else {
        striped_sum!(features, j => row.feature(simd, j) * row.feature(simd, j))
    }
}

/// `D` weights in registers.
pub struct Held<'m, V, const D: usize>([V; D], &'m mut [f64]);

impl<'m, S: Simd, V: Vector<S>, const D: usize> Weights<'m, S, V> for Held<'m, V, D> {
    #[inline(always)]
    fn open(simd: S, memory: &'m mut [f64]) -> Self {
        let mut weights = [V::splat(simd, 0.0); D];
        for (j, weight) in weights.iter_mut().enumerate() {
            *weight = V::load(simd, &memory[j * V::LANES..]);
        }
        Self(weights, memory)
    }

    #[inline(always)]
    fn close(self) {
        for (j, weight) in self.0.into_iter().enumerate() {
            weight.store(&mut self.1[j * V::LANES..]);
        }
    }

    #[inline(always)]
    fn features(&self) -> usize {
        D
    }

    fn record(&self, _: &mut Log) {
        unreachable!("a run with a log keeps its weights in memory");
    }

    #[inline(always)]
    fn advance<R: Row<S, V>>(&mut self, simd: S, update: Option<(V, R)>, next: R) -> V {
        if let Some((k, row)) = update {
            for j in 0..D {
                self.0[j] = self.0[j] + k * row.feature(simd, j);
            }
        }
        chained_sum!(j in 0..D => self.0[j] * next.feature(simd, j))
    }
}

/// Weights left in memory: `MANY` says that there are more than `STRIPES`.
pub struct Stored<'m, const MANY: bool>(&'m mut [f64]);

impl<'m, S: Simd, V: Vector<S>, const MANY: bool> Weights<'m, S, V> for Stored<'m, MANY> {
    #[inline(always)]
    fn open(_: S, memory: &'m mut [f64]) -> Self {
        Self(memory)
    }

    fn close(self) {}

    #[inline(always)]
    fn features(&self) -> usize {
        self.0.len() / V::LANES
    }

    #[inline(always)]
    fn record(&self, log: &mut Log) {
        log.write(self.0.iter().copied());
    }

    #[inline(always)]
    fn advance<R: Row<S, V>>(&mut self, simd: S, update: Option<(V, R)>, next: R) -> V {
        let (features, row) = (self.0.len() / V::LANES, update.map_or(next, |(_, row)| row));
        macro_rules! product {
            ($memory:expr, $x:expr, $next:expr) => {{
                let mut weight = V::load(simd, $memory);
                if let Some((k, _)) = update {
                    weight = weight + k * $x;
                    weight.store($memory);
                }
                weight * $next
            }};
        }
        if !MANY {
            let cells = self.0.chunks_exact_mut(V::LANES).zip(row.cells()).zip(next.cells());
            chained_sum!(((memory, x), next) in cells => product!(memory, R::widen(simd, x), R::widen(simd, next)))
        } else {
            striped_sum!(features, j => {
                product!(&mut self.0[j * V::LANES..], row.feature(simd, j), next.feature(simd, j))
            })
        }
    }
}

/// One run's many weights, with a stripe in each lane of the vectors.
pub struct Striped<'m, S: Simd> {
    whole: &'m mut [[f64; STRIPES]],
    rest: &'m mut [f64],
    /// The `rest` of the weights, padded with zeros, and all ones in the lanes that are not padding.
    tail: Stripes<S>,
    mask: Stripes<S>,
}

type Stripes<S> = [f64x8<S>; 2];

#[inline(always)]
fn stripes<S: Simd>(simd: S, values: &[f64; STRIPES]) -> Stripes<S> {
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

fn padded(values: &[f64]) -> [f64; STRIPES] {
    let mut padded = [0.0; STRIPES];
    padded[..values.len()].copy_from_slice(values);
    padded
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

impl<'m, S: Simd> Weights<'m, S, f64> for Striped<'m, S> {
    #[inline(always)]
    fn open(simd: S, memory: &'m mut [f64]) -> Self {
        let (whole, rest) = memory.as_chunks_mut();
        let mask = padded(&[f64::from_bits(u64::MAX); STRIPES][..rest.len()]);
        Self { whole, tail: stripes(simd, &padded(rest)), mask: stripes(simd, &mask), rest }
    }

    #[inline(always)]
    fn close(self) {
        let tail = [self.tail[0].to_array(), self.tail[1].to_array()];
        self.rest.copy_from_slice(&tail.as_flattened()[..self.rest.len()]);
    }

    #[inline(always)]
    fn features(&self) -> usize {
        self.whole.len() * STRIPES + self.rest.len()
    }

    #[inline(always)]
    fn record(&self, log: &mut Log) {
        let tail = [self.tail[0].to_array(), self.tail[1].to_array()];
        log.write(self.whole.as_flattened().iter().copied());
        log.write(tail.as_flattened()[..self.rest.len()].iter().copied());
    }

    #[inline(always)]
    fn advance<R: Row<S, f64>>(&mut self, simd: S, update: Option<(f64, R)>, next: R) -> f64 {
        let blocks = self.whole.len();
        let (k, row) = update.unwrap_or((0.0, next));
        let (xs, nexts) = (row.onwards().as_chunks().0, next.onwards().as_chunks().0);
        let (xs, nexts) = (&xs[..blocks], &nexts[..blocks]);
        // Adding to -0.0 changes nothing, and the compiler knows it.
        let mut sums = [f64x8::splat(simd, -0.0); 2];
        for (block, memory) in self.whole.iter_mut().enumerate() {
            let (mut weights, x) = (stripes(simd, memory), stripes(simd, &xs[block]));
            for half in 0..2 {
                if update.is_some() {
                    weights[half] += x[half] * k;
                    weights[half].store_slice(&mut memory[8 * half..][..8]);
                }
                sums[half] += weights[half] * stripes(simd, &nexts[block])[half];
            }
        }
        for (half, sum) in sums.iter_mut().enumerate() {
            if self.rest.len() > 8 * half {
                let at = blocks * STRIPES + 8 * half;
                if update.is_some() {
                    let change = eight(simd, &row.onwards()[at..]) * k;
                    self.tail[half] +=
                        f64x8::from_bits(change.to_bits() & self.mask[half].to_bits());
                }
                *sum += self.tail[half] * eight(simd, &next.onwards()[at..]);
            }
        }
        let (low, high) = (sums[0] + sums[1]).split();
        let (low, high) = (low + high).split();
        let pair = low + high;
        pair[0] + pair[1]
    }
}
