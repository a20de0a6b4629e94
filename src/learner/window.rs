//! Some consecutive lanes of a bank, to change a row at a time.

use std::cell::Cell;
use std::ops::Range;

pub struct Window<'m> {
    /// From the first of the lanes on.
    memory: &'m mut [f64],
    stride: usize,
    count: usize,
}

impl<'m> Window<'m> {
    /// `memory` is rows of `stride` lanes.
    #[inline(always)]
    pub fn new(memory: &'m mut [f64], stride: usize, lanes: &Range<usize>) -> Self {
        Self { memory: &mut memory[lanes.start..], stride, count: lanes.end - lanes.start }
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [f64] {
        &mut self.memory[row * self.stride..][..self.count]
    }

    #[inline(always)]
    pub fn write(&mut self, row: usize, values: impl Iterator<Item = f64>) {
        self.row(row).iter_mut().zip(values).for_each(|(to, value)| *to = value);
    }

    #[inline(always)]
    pub fn fill(&mut self, rows: impl IntoIterator<Item = usize>, value: f64) {
        for row in rows {
            self.row(row).fill(value);
        }
    }

    /// Sets a row from two others, or from itself and another.
    #[inline(always)]
    pub fn derive(&mut self, to: usize, from: [usize; 2], rule: impl Fn(f64, f64) -> f64) {
        let cells = Cell::from_mut(&mut *self.memory).as_slice_of_cells();
        let row = |row: usize| &cells[row * self.stride..][..self.count];
        for ((to, a), b) in row(to).iter().zip(row(from[0])).zip(row(from[1])) {
            to.set(rule(a.get(), b.get()));
        }
    }

    #[inline(always)]
    pub fn copy(&mut self, from: usize, to: usize) {
        let from = from * self.stride;
        self.memory.copy_within(from..from + self.count, to * self.stride);
    }
}

/// Evaluates `$body` with a copy of it compiled for a range of one lane, where loops over the
/// lanes vanish. Runs that end at different times come and go one by one.
macro_rules! one_or_many {
    ($lanes:ident => $body:expr) => {
        if $lanes.len() == 1 {
            let $lanes = $lanes.start..$lanes.start + 1;
            $body
        } else {
            $body
        }
    };
}
pub(super) use one_or_many;
