//! Rows that hold only their entries, read in time proportional to those.
//!
//! A run has the bits of the dense rows. Each product goes to its column's stripe, and a zero that
//! is left out would have changed nothing, unless it met a number that is not finite.

use fearless_simd::Simd;

use super::rows::Row;
use super::sums::{STRIPES, fold};
use super::weights::Weights;
use crate::vector::prefetch;

/// The entries that fill a cache line with values.
const ROUND: usize = 8;
/// How many entries ahead rows are fetched that are read in their own order.
const AHEAD: usize = 256;

/// Where a table's entries are: row `i` has those from `starts[i]` to `starts[i + 1]`, in
/// ascending columns.
pub struct Pattern<'a> {
    pub starts: &'a [usize],
    pub columns: &'a [u32],
}

impl<'a> Pattern<'a> {
    #[inline(always)]
    pub fn row(&self, values: &'a [f64], number: usize) -> Entries<'a> {
        let span = self.starts[number]..self.starts[number + 1];
        Entries { columns: &self.columns[span.clone()], values: &values[span], ahead: AHEAD }
    }

    /// A row that, as it is read, fetches the one that is `coming` in a shuffled pass.
    #[inline(always)]
    pub fn row_before(
        &self,
        values: &'a [f64],
        number: usize,
        coming: Option<usize>,
    ) -> Entries<'a> {
        let ahead = coming.map_or(AHEAD, |it| self.starts[it].wrapping_sub(self.starts[number]));
        Entries { ahead, ..self.row(values, number) }
    }
}

/// The entries of one row.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    columns: &'a [u32],
    pub values: &'a [f64],
    /// From each entry to one that will soon be read, wrapping.
    ahead: usize,
}

impl Entries<'_> {
    /// Each column and its value.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.iter().zip(self.values).map(|(&column, &x)| (column as usize, x))
    }

    /// Calls `visit` with the columns and values of each whole round, and gives the rest.
    ///
    /// The weights' cache misses leave the processor no room to look ahead by itself.
    #[inline(always)]
    pub fn rounds(self, mut visit: impl FnMut(&[u32; ROUND], &[f64; ROUND])) -> Self {
        let (all_columns, columns) = self.columns.as_chunks();
        let (all_values, values) = self.values.as_chunks();
        for (columns, values) in all_columns.iter().zip(all_values) {
            prefetch(columns.as_ptr().wrapping_add(self.ahead));
            prefetch(values.as_ptr().wrapping_add(self.ahead));
            visit(columns, values);
        }
        prefetch(columns.as_ptr().wrapping_add(self.ahead));
        prefetch(values.as_ptr().wrapping_add(self.ahead));
        Self { columns, values, ..self }
    }

    /// As `iter`, but unrolled. `visit` is first given the entry's turn in its round.
    #[inline(always)]
    fn each(self, mut visit: impl FnMut(usize, usize, f64)) {
        let rest = self.rounds(
            #[inline(always)]
            |columns, values| {
                for turn in 0..ROUND {
                    visit(turn, columns[turn] as usize, values[turn]);
                }
            },
        );
        for (j, x) in rest.iter() {
            visit(0, j, x);
        }
    }

    pub fn has(self, column: usize) -> bool {
        self.columns.binary_search(&(column as u32)).is_ok()
    }

    /// The sum of a term for each entry, in the order of a dense row of so many `features`.
    #[inline(always)]
    fn sum(self, features: usize, term: impl Fn(usize, f64) -> f64) -> f64 {
        if features <= STRIPES {
            return self.iter().fold(0.0, |sum, (j, x)| sum + term(j, x));
        }
        let mut stripes = [0.0; STRIPES];
        self.each(
            #[inline(always)]
            |_, j, x| stripes[j % STRIPES] += term(j, x),
        );
        fold(stripes)
    }

    /// For weights that are finite.
    #[inline(always)]
    pub fn dot(self, weights: &[f64]) -> f64 {
        self.sum(weights.len(), |j, x| weights[j] * x)
    }

    #[inline(always)]
    pub fn squares(self, features: usize) -> f64 {
        self.sum(features, |_, x| x * x)
    }

    /// Adds `k` times the row, and says whether all that it changed is sure to be finite.
    #[inline(always)]
    pub fn add_to(self, memory: &mut [f64], k: f64) -> bool {
        if !k.is_finite() {
            let absent = memory.iter_mut().enumerate().filter(|&(j, _)| !self.has(j));
            absent.for_each(|(_, value)| *value += k * 0.0);
        }
        // A sum is finite only if all its terms are.
        let mut totals = [0.0; 2];
        self.each(
            #[inline(always)]
            |turn, j, x| {
                memory[j] += k * x;
                totals[turn % 2] += memory[j];
            },
        );
        (totals[0] + totals[1] + k).is_finite()
    }
}

/// One run's weights, which are read and written only where a row has entries.
pub struct Scattered {
    /// How many are not finite.
    pub lost: usize,
}

impl Scattered {
    #[inline(always)]
    pub fn of(weights: &[f64]) -> Self {
        Self { lost: weights.iter().filter(|weight| !weight.is_finite()).count() }
    }

    #[inline(always)]
    pub fn update(&mut self, weights: &mut [f64], update: Option<(f64, Row)>) {
        if let Some((k, row)) = update
            && !row.entries.expect("the rows are sparse").add_to(weights, k)
        {
            *self = Self::of(weights);
        }
    }

    #[inline(always)]
    pub fn dot(&self, weights: &[f64], row: Entries) -> f64 {
        let met = || row.iter().filter(|&(j, _)| !weights[j].is_finite()).count();
        // Any other meets a zero.
        if self.lost > 0 && met() < self.lost { f64::NAN } else { row.dot(weights) }
    }
}

impl<S: Simd> Weights<S, f64> for Scattered {
    #[inline(always)]
    fn load(_: S, memory: &[f64], _: usize) -> Self {
        Self::of(memory)
    }

    #[inline(always)]
    fn advance(&mut self, _: S, memory: &mut [f64], update: Option<(f64, Row)>, next: Row) -> f64 {
        self.update(memory, update);
        self.dot(memory, next.entries.expect("the rows are sparse"))
    }
}
