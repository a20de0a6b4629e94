//! From a run's number to its arguments and its cells.
//!
//! A run is a point of the grid's axes, leaving out those that only move the budget. Each budget
//! is a snapshot of the run, and fills one cell. A single call is the grid with no axes.

/// The values of one argument: an array whose leading dimensions are the grid's, or 1 where the
/// argument does not move. Whatever follows them is one run's item.
#[derive(Clone, Copy)]
pub struct Argument<'a, T> {
    values: &'a [T],
    /// The length of an item.
    pub size: usize,
    pub(super) track: usize,
}

impl<'a, T> Argument<'a, T> {
    /// One item for every run.
    pub fn fixed(values: &'a [T]) -> Self {
        Self { values, size: values.len(), track: FIXED }
    }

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
    pub(super) shape: &'a [usize],
    /// For each track, how far its offset moves along each axis. Track 0 stays put, track 1 is
    /// the cell, and each argument that moves has its own.
    pub(super) strides: Vec<usize>,
    pub(super) tracks: usize,
    /// What each snapshot adds to its run's cell number.
    pub places: &'a [usize],
}

const FIXED: usize = 0;
pub(super) const CELL: usize = 1;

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
