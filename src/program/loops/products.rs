//! The matrix products of a loop's body, in tight loops that keep their sums in registers.
//!
//! They work on the blocks of a trail. A block holds a round of rows, with a *line* of adjacent
//! floats for each value that is kept.

use std::ops::Range;
use std::slice::ChunksExact;

use fearless_simd::prelude::*;

use crate::vector::{Pack, Vector};

pub const STRIPES: usize = 8;
pub type Stripes = [f64; STRIPES];
/// The lines that a group multiplies each of its first factors by.
pub const WIDTH: usize = 4;

/// Each output is the sum, from left to right, of the inputs times weights of its own.
pub struct Matrix {
    pub inputs: Range<usize>,
    pub outputs: Range<usize>,
}

/// The sums over the rows of one or two lines, each times `WIDTH` lines from the `second` on.
pub struct Group {
    pub firsts: Range<usize>,
    pub second: usize,
    /// For each of the firsts, a mask's line, and whether its products count where that is set.
    pub masks: Option<[(usize, bool); 2]>,
}

/// The blocks that hold so many `rows`. Each has some `carried` floats before its lines.
pub struct Tile<'a, const ROUND: usize> {
    pub trail: &'a mut [f64],
    pub block: usize,
    pub carried: usize,
    pub rows: usize,
}

impl<const ROUND: usize> Tile<'_, ROUND> {
    #[inline(always)]
    pub fn rounds(&mut self) -> impl Iterator<Item = &mut [[f64; ROUND]]> {
        let blocks = self.trail.chunks_exact_mut(self.block).take(self.rows.div_ceil(ROUND));
        blocks.map(|block| block[self.carried..].as_chunks_mut().0)
    }

    /// Takes the first `weights`, which come for two outputs at a time, input by input.
    #[inline(never)]
    pub fn multiply<S: Simd>(&mut self, simd: S, matrix: &Matrix, weights: &mut &[f64]) {
        let Matrix { inputs, outputs } = matrix;
        let weights = weights.split_off(..inputs.len() * outputs.len()).expect("it has so many");
        let (paired, odd) = weights.split_at(inputs.len() * (outputs.len() & !1));
        let paired = paired.as_chunks().0.chunks_exact(inputs.len());
        simd.vectorize(
            #[inline(always)]
            || {
                for lines in self.rounds() {
                    let (given, sums) = lines[..outputs.end].split_at_mut(outputs.start);
                    let (given, (pairs, last)) = (&given[inputs.clone()], sums.as_chunks_mut());
                    let mut weights = paired.clone();
                    for pair in pairs {
                        dots::<S, ROUND, 2>(simd, given, weights.next().unwrap_or_default(), pair);
                    }
                    if let Some(last) = last.first_chunk_mut() {
                        dots::<S, ROUND, 1>(simd, given, odd.as_chunks().0, last);
                    }
                }
            },
        );
    }

    /// Adds the products of each group in turn to the stripes of its sums, or to 0 if `fresh`.
    #[inline(never)]
    pub fn add_groups<S: Simd>(
        &self,
        simd: S,
        groups: &[Group],
        mut sums: &mut [Stripes],
        fresh: bool,
    ) {
        let (whole, last) = self.trail.split_at(self.rows / ROUND * self.block);
        let (whole, rest) = (whole.chunks_exact(self.block), self.rows % ROUND);
        let rows = Rows::<ROUND> { whole, last, rest, carried: self.carried, fresh };
        simd.vectorize(
            #[inline(always)]
            move || {
                for group in groups {
                    let own =
                        sums.split_off_mut(..group.firsts.len() * WIDTH).expect("it has sums");
                    // It takes eight sums at once to keep the adders busy.
                    match (group.firsts.len(), S::f64s::LEN < STRIPES) {
                        (1, true) => rows.add::<S, 1, 2>(simd, group, own),
                        (1, false) => rows.add::<S, 1, 1>(simd, group, own),
                        _ => rows.add::<S, 2, 1>(simd, group, own),
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn dots<S: Simd, const ROUND: usize, const N: usize>(
    simd: S,
    inputs: &[[f64; ROUND]],
    weights: &[[f64; N]],
    to: &mut [[f64; ROUND]; N],
) {
    type V<S> = Pack<S, 4>;
    for row in (0..ROUND).step_by(V::<S>::LANES) {
        let mut sums = [V::load(simd, &inputs[0][row..]); N];
        for (sum, &weight) in sums.iter_mut().zip(&weights[0]) {
            *sum = *sum * V::splat(simd, weight);
        }
        for at in 1..inputs.len().min(weights.len()) {
            let input = V::load(simd, &inputs[at][row..]);
            for (sum, &weight) in sums.iter_mut().zip(&weights[at]) {
                *sum = *sum + input * V::splat(simd, weight);
            }
        }
        for (sum, to) in sums.iter().zip(&mut *to) {
            sum.store(&mut to[row..]);
        }
    }
}

/// The blocks of some whole rounds, and the last block with the rest of the rows.
struct Rows<'a, const ROUND: usize> {
    whole: ChunksExact<'a, f64>,
    last: &'a [f64],
    rest: usize,
    carried: usize,
    fresh: bool,
}

impl<const ROUND: usize> Rows<'_, ROUND> {
    /// Adds up a group that has `N` firsts, `G` vectors of stripes at a time.
    #[inline(always)]
    fn add<S: Simd, const N: usize, const G: usize>(
        &self,
        simd: S,
        group: &Group,
        stripes: &mut [Stripes],
    ) {
        match group.masks {
            None => self.add_as::<S, N, G, false>(simd, group, stripes),
            Some(_) => self.add_as::<S, N, G, true>(simd, group, stripes),
        }
    }

    #[inline(always)]
    fn add_as<S: Simd, const N: usize, const G: usize, const MASKED: bool>(
        &self,
        simd: S,
        group: &Group,
        stripes: &mut [Stripes],
    ) {
        let (stripes, start) = (&mut stripes[..N * WIDTH], |line| self.carried + line * ROUND);
        let [firsts, seconds] = [group.firsts.start, group.second].map(start);
        let masks = group.masks.unwrap_or_default();
        let masks =
            masks.map(|(line, set)| (start(line), f64::from_bits(u64::from(set).wrapping_neg())));
        for part in 0..STRIPES / Pack::<S, G>::LANES {
            let (stripe, mut sums) =
                (part * Pack::<S, G>::LANES, [[Pack::<S, G>::splat(simd, 0.0); WIDTH]; N]);
            if !self.fresh {
                for (sum, stripes) in sums.as_flattened_mut().iter_mut().zip(&*stripes) {
                    *sum = Pack::load(simd, &stripes[stripe..]);
                }
            }
            macro_rules! add {
                ($block:expr, $row:expr, $term:ident => $counted:expr) => {
                    let firsts = &$block[firsts..][..N * ROUND];
                    let seconds = &$block[seconds..][..WIDTH * ROUND];
                    for at in 0..WIDTH {
                        let second = Pack::load(simd, &seconds[at * ROUND + $row..]);
                        for first in 0..N {
                            let mut $term =
                                Pack::load(simd, &firsts[first * ROUND + $row..]) * second;
                            if MASKED {
                                let (mask, wanted) = masks[first];
                                let mask =
                                    Pack::<S, G>::load(simd, &$block[mask..][..ROUND][$row..]);
                                $term = $term.only(mask.same_bits(Pack::splat(simd, wanted)));
                            }
                            sums[first][at] = sums[first][at] + $counted;
                        }
                    }
                };
            }
            for block in self.whole.clone() {
                for turn in 0..ROUND / STRIPES {
                    add!(block, turn * STRIPES + stripe, term => term);
                }
            }
            let mut row = stripe;
            while row < self.rest {
                let numbers = Pack::<S, G>::load(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
                let present = numbers.lt(Pack::splat(simd, (self.rest - row) as f64));
                // Adding 0.0 changes nothing, as a sum that starts there is never -0.0.
                add!(self.last, row, term => term.only(present));
                row += STRIPES;
            }
            for (sum, stripes) in sums.as_flattened().iter().zip(&mut *stripes) {
                sum.store(&mut stripes[stripe..]);
            }
        }
    }
}
