//! Runs a tape that has loops over the rows of data: `narrow` drops the sums that are not needed,
//! `stages` cuts the tape into straight programs with the loops between them, and `sums` shares a
//! loop's blocks of rows among threads, which go through them in `tiles`.
//!
//! A loop's body is cut into `layers` at the `patterns` of matrix products. These go to the kernels
//! in `products`, and `rounds` makes programs of the rest. A linear model's runs go in `pairs`.

mod layers;
mod narrow;
mod pairs;
mod patterns;
mod products;
mod rounds;
mod stages;
mod sums;
mod tiles;

use std::sync::Arc;

pub use rounds::COPIES;
pub use stages::Stages;

use super::tape::Tape;
use crate::once::Once;

/// The sums, over some rows, of the outputs of a tape.
pub struct Loop {
    /// It has no loops. Its inputs are the columns of each table in turn, and then the loop's operands.
    pub body: Tape,
    pub rows: usize,
    pub tables: Vec<Table>,
    plan: Once<sums::Plan>,
    pair: Once<Option<pairs::Pair>>,
}

/// Floats, row after row. They are the caller's, and are never copied whole.
#[derive(Clone)]
pub struct Table {
    pub cells: Arc<dyn AsRef<[f64]> + Send + Sync>,
    pub width: usize,
}

impl Loop {
    /// Gives `None` unless the tables have so many rows, and the body reads them.
    pub fn new(body: Tape, rows: usize, tables: Vec<Table>) -> Option<Self> {
        let new = Self { body, rows, tables, plan: Once::default(), pair: Once::default() };
        let whole =
            |table: &Table| Some((*table.cells).as_ref().len()) == rows.checked_mul(table.width);
        let fits = rows > 0 && new.tables.iter().all(whole) && new.columns() <= new.body.inputs;
        fits.then_some(new)
    }

    /// Another loop over the same rows.
    pub fn with_body(&self, body: Tape) -> Self {
        Self {
            body,
            rows: self.rows,
            tables: self.tables.clone(),
            plan: Once::default(),
            pair: Once::default(),
        }
    }

    /// The cells of each table, and its width.
    #[inline(always)]
    fn cells(&self) -> impl Iterator<Item = (&[f64], usize)> {
        self.tables.iter().map(|table| ((*table.cells).as_ref(), table.width))
    }

    pub fn columns(&self) -> usize {
        self.tables.iter().map(|table| table.width).sum()
    }

    pub fn operands(&self) -> usize {
        self.body.inputs - self.columns()
    }
}
