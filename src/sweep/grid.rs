//! From a run's number to its arguments and its cells.
//!
//! A run is a point of the grid's axes, leaving out those that only move the budget. Each budget
//! is a snapshot of the run, and fills one cell. A single call is the grid with no axes.

use super::threads::Worker;

/// The values of one argument: an array whose leading dimensions are the grid's, or 1 where the
/// argument does not move. Whatever follows them is one run's item.
#[derive(Clone, Copy)]
pub struct Argument<'a, T> {
    values: &'a [T],
    /// The length of an item.
    pub size: usize,
    track: usize,
}

impl<'a, T> Argument<'a, T> {
    pub fn values(&self) -> &'a [T] {
        self.values
    }

    /// An argument for each number of an item.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        (0..self.size).map(move |part| Self {
            values: &self.values[part..],
            size: 1,
            track: self.track,
        })
    }

    pub fn is_fixed(&self) -> bool {
        self.track == FIXED
    }
}

pub struct Grid<'a> {
    shape: &'a [usize],
    /// For each track, how far its offset moves along each axis. Track 0 stays put, track 1 is
    /// the cell, and each argument that moves has its own.
    strides: Vec<usize>,
    tracks: usize,
    /// What each snapshot adds to its run's cell number.
    places: &'a [usize],
}

const FIXED: usize = 0;
const CELL: usize = 1;

impl<'a> Grid<'a> {
    pub fn new(shape: &'a [usize], cell_strides: &[usize], places: &'a [usize]) -> Self {
        assert_eq!(shape.len(), cell_strides.len());
        let strides = [&vec![0; shape.len()], cell_strides].concat();
        Self { shape, strides, tracks: 2, places }
    }

    /// Adds the argument held by a C-ordered array of this `shape`. An empty shape is a scalar.
    pub fn argument<T>(&mut self, values: &'a [T], shape: &[usize]) -> Argument<'a, T> {
        let (axes, item) = shape.split_at(self.shape.len().min(shape.len()));
        let size = item.iter().product();
        if values.len() == size {
            return Argument { values, size, track: FIXED };
        }
        let mut stride = values.len();
        for (&length, &full) in axes.iter().zip(self.shape) {
            assert!(length == 1 || length == full);
            stride /= length;
            self.strides.push(if length == 1 { 0 } else { stride });
        }
        self.tracks += 1;
        Argument { values, size, track: self.tracks - 1 }
    }

    pub fn runs(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn cells(&self) -> usize {
        self.runs() * self.places.len()
    }
}

/// The budgets that a run has yet to reach, smallest first, and the cells they fill.
#[derive(Clone, Copy, Default)]
pub struct Snapshots<'a> {
    budgets: &'a [i64],
    places: &'a [usize],
    cell: usize,
}

impl Snapshots<'_> {
    #[inline(always)]
    pub fn next_budget(&self) -> Option<u64> {
        self.budgets.first().map(|&budget| budget as u64)
    }

    /// Splits off the snapshot of the next budget.
    #[inline(always)]
    pub fn take_next(&mut self) -> Self {
        let next = Self { budgets: &self.budgets[..1], places: &self.places[..1], ..*self };
        (self.budgets, self.places) = (&self.budgets[1..], &self.places[1..]);
        next
    }

    #[inline(always)]
    pub fn each_cell(self, mut visit: impl FnMut(usize)) {
        match self.places {
            [only] => visit(self.cell + only),
            places => places.iter().for_each(|place| visit(self.cell + place)),
        }
    }
}

/// One thread's walk over the runs that it claims.
pub struct Cursor<'a> {
    grid: &'a Grid<'a>,
    /// Runs left in the claim, and of those, how many lie along the last axis.
    left: usize,
    straight: usize,
    /// The run after those that lie straight ahead.
    run: usize,
    /// For each track, its offset and its stride along the last axis.
    tracks: Vec<(usize, usize)>,
}

impl<'a> Cursor<'a> {
    pub fn new(grid: &'a Grid<'a>) -> Self {
        Self { grid, left: 0, straight: 0, run: 0, tracks: vec![(0, 0); grid.tracks] }
    }

    /// A cursor that stands on this run.
    pub fn at(grid: &'a Grid<'a>, run: usize) -> Self {
        let mut cursor = Self { run, left: 1, ..Self::new(grid) };
        cursor.seek();
        cursor
    }

    /// The number of the current run.
    pub fn run(&self) -> usize {
        self.run - self.straight - 1
    }

    /// Moves to another run, if any is left.
    #[inline(always)]
    pub fn advance(&mut self, worker: &mut Worker) -> bool {
        if self.straight == 0 {
            return self.turn(worker);
        }
        self.straight -= 1;
        for (offset, stride) in &mut self.tracks[CELL..] {
            *offset += *stride;
        }
        true
    }

    fn turn(&mut self, worker: &mut Worker) -> bool {
        if self.left == 0 {
            let Some(claim) = worker.claim() else { return false };
            (self.run, self.left) = (claim.start, claim.len());
        }
        self.seek();
        true
    }

    fn seek(&mut self) {
        let shape = self.grid.shape;
        self.tracks.fill((0, 0));
        let (mut rest, mut stretch) = (self.run, 1);
        for (axis, &length) in shape.iter().enumerate().rev() {
            let index = rest % length;
            rest /= length;
            for (track, (offset, last)) in self.tracks.iter_mut().enumerate() {
                let stride = self.grid.strides[track * shape.len() + axis];
                *offset += index * stride;
                if axis == shape.len() - 1 {
                    (*last, stretch) = (stride, self.left.min(length - index));
                }
            }
        }
        self.run += stretch;
        self.left -= stretch;
        self.straight = stretch - 1;
    }

    #[inline(always)]
    pub fn item<T>(&self, argument: &Argument<'a, T>) -> &'a [T] {
        &argument.values[self.tracks[argument.track].0..][..argument.size]
    }

    #[inline(always)]
    pub fn value<T: Copy>(&self, argument: &Argument<'a, T>) -> T {
        argument.values[self.tracks[argument.track].0]
    }

    /// The run's snapshots, given the argument whose items are its budgets in rising order.
    #[inline(always)]
    pub fn snapshots(&self, budgets: &Argument<'a, i64>) -> Snapshots<'a> {
        let cell = self.tracks[CELL].0;
        Snapshots { budgets: self.item(budgets), places: self.grid.places, cell }
    }
}
