//! Runs that have ended, and wait to be judged and written together.

use std::cell::OnceCell;
use std::ops::Range;

use super::lane_sets::{first_of, pair};
use super::{Cells, Column, Element, Job, Runs, Stop};
use crate::status::Status;
use crate::vector::{lanes_in, prefetch};

/// How many cells ahead of the runs that end memory is asked for.
const AHEAD: usize = 64;

/// A row for each field that every algorithm has. The algorithm keeps the rest, in the same order.
pub struct Endings<'a> {
    len: usize,
    cells: Vec<usize>,
    /// Whether the cells are adjacent, from the first write on.
    adjacent: OnceCell<bool>,
    pub iterations: Vec<i64>,
    pub statuses: Vec<i8>,
    pub periods: Vec<i64>,
    /// Endings that are the answer for further cells: a number, and what each cell adds to it.
    repeats: Vec<(usize, (usize, &'a [usize]))>,
    /// Where each field starts, and its bytes in a cell.
    fields: Vec<(*const u8, usize)>,
    columns: (Column<'a, i64>, Column<'a, i8>, Column<'a, i64>),
}

impl<'a> Endings<'a> {
    pub fn new(room: usize, Job { grid, results, .. }: &Job<'a>) -> Self {
        let fields = results.extents().filter(|field| field.1 > 0 && room > 1);
        Self {
            len: 0,
            cells: vec![0; room],
            adjacent: OnceCell::new(),
            iterations: vec![0; room],
            statuses: vec![0; room],
            periods: vec![0; room],
            repeats: Vec::new(),
            fields: fields.map(|(start, len)| (start, len / grid.cells())).collect(),
            columns: (
                results.counts("iterations"),
                results.codes("status"),
                results.counts("period"),
            ),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == self.cells.len()
    }

    pub fn wants_status(&self) -> bool {
        self.columns.1.wanted()
    }

    pub fn wants_period(&self) -> bool {
        self.columns.2.wanted()
    }

    /// Gives an ending another status and period.
    pub fn overrule(&mut self, place: usize, status: Status, period: usize) {
        (self.statuses[place], self.periods[place]) = (status as i8, period as i64);
    }

    /// Takes the first of these lanes, for as many as there is room. Gives those and their places.
    #[inline(always)]
    pub fn take(
        &mut self,
        lanes: u64,
        runs: &Runs<'a>,
        stop: impl Fn(usize) -> Stop,
    ) -> (u64, Range<usize>) {
        let these = first_of(lanes, self.cells.len() - self.len);
        let places = self.len..self.len + these.count_ones() as usize;
        let at = places.start;
        let rows = self.iterations[places.clone()].iter_mut().zip(&mut self.cells[places.clone()]);
        if these & runs.stopped == 0 {
            pair(rows, these, |(iterations, cell), lane| {
                (*iterations, *cell) = (runs.budgets[lane] as i64, runs.cells[lane]);
            });
            self.statuses[places.clone()].fill(Status::Exhausted as i8);
        } else {
            let rows = rows.zip(&mut self.statuses[places.clone()]);
            pair(rows, these, |((iterations, cell), status), lane| {
                let ending = runs.ending(lane, stop(lane));
                (*iterations, *status, *cell) = (ending.0 as i64, ending.1, runs.cells[lane]);
            });
        }
        let place = |lane: usize| at + (these & !(u64::MAX << lane)).count_ones() as usize;
        for lane in lanes_in(these & !runs.searching) {
            if let Some(period) = runs.period(lane)
                && self.statuses[place(lane)] == Status::Exhausted as i8
            {
                self.overrule(place(lane), Status::Cycle, period as usize);
            }
        }
        if runs.has_snapshots() {
            let finals = lanes_in(runs.finals(these, stop));
            self.repeats.extend(finals.map(|lane| (place(lane), runs.later_cells(lane))));
        }
        // Fresh results are in no cache, and would hold up the writing. A line has eight floats.
        for &cell in self.cells[places.clone()].iter().step_by(8) {
            self.fields
                .iter()
                .for_each(|&(start, size)| prefetch(start.wrapping_add((cell + AHEAD) * size)));
        }
        self.len = places.end;
        (these, places)
    }

    /// Fills a field that has `entries` in each cell, given the row of each entry.
    #[inline(always)]
    pub fn write<'r, T: Element + 'r>(
        &self,
        column: Column<T>,
        entries: usize,
        row: impl Fn(usize) -> &'r [T],
    ) {
        if !column.wanted() {
            return;
        }
        let numbers = &self.cells[..self.len];
        let adjacent = *self.adjacent.get_or_init(|| Cells::new(numbers).adjacent);
        let cells = Cells { numbers, adjacent };
        for entry in 0..entries {
            let values = row(entry);
            column.scatter(cells, [entries, entry], values);
            for &(place, (cell, later)) in &self.repeats {
                later
                    .iter()
                    .for_each(|more| column.set((cell + more) * entries + entry, values[place]));
            }
        }
    }

    /// Writes its own fields, and makes room again.
    #[inline(always)]
    pub fn close(&mut self) {
        self.write(self.columns.0, 1, |_| &self.iterations);
        self.write(self.columns.1, 1, |_| &self.statuses);
        self.write(self.columns.2, 1, |_| &self.periods);
        self.periods[..self.len].fill(0);
        self.repeats.clear();
        (self.len, self.adjacent) = (0, OnceCell::new());
    }
}
