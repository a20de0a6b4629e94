//! Several snapshots of several runs, which are written together.

use std::ops::Range;

use super::{Cells, Column, Element};
use crate::status::Status;
use crate::vector::prefetch;

/// The same snapshots of the runs in some adjacent lanes, which have all made `count` iterations.
pub struct Snapshots<'a> {
    pub lanes: Range<usize>,
    pub count: u64,
    pub budgets: &'a [i64],
    /// A cell is the sum of a snapshot's place and a run's number. Later snapshots follow these.
    pub(super) places: &'a [usize],
    pub(super) numbers: [usize; 64],
}

impl Snapshots<'_> {
    /// Says of each that it has used up its budget.
    pub fn write_endings(&self, status: Column<i8>, [iterations, period]: [Column<i64>; 2]) {
        self.write(status, 1, |_, _| &[Status::Exhausted as i8; 64]);
        self.write(iterations, 1, |snapshot, _| [self.budgets[snapshot]; 64]);
        self.write(period, 1, |_, _| &[0; 64]);
    }

    /// Fills a field that has `entries` in each cell, given the runs' row of a snapshot and an entry.
    #[inline(always)]
    pub fn write<T: Element, R: AsRef<[T]>>(
        &self,
        column: Column<T>,
        entries: usize,
        row: impl Fn(usize, usize) -> R,
    ) {
        if !column.wanted() {
            return;
        }
        let (cells, start) =
            (Cells::new(&self.numbers[..self.lanes.len()]), column.extent().0.cast::<T>());
        for (snapshot, place) in self.places[..self.budgets.len()].iter().enumerate() {
            for entry in 0..entries {
                column.scatter(
                    cells,
                    [entries, place * entries + entry],
                    row(snapshot, entry).as_ref(),
                );
            }
            // Snapshots lie far apart, so the next ones are asked for while the runs get there.
            if let Some(next) = self.places.get(snapshot + self.budgets.len()) {
                for number in cells.numbers.iter().step_by(8).chain(cells.numbers.last()) {
                    prefetch(start.wrapping_add((next + number) * entries));
                }
            }
        }
    }
}
