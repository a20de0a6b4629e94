//! Some consecutive lanes of a bank, to change a row at a time.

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
