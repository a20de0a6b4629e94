//! What every algorithm shares: the grid of runs, the threads and the result arrays.

mod column;
mod grid;
pub mod threads;

pub use column::{Column, Element};
pub use grid::{Argument, Cursor, Grid, Snapshots};
pub use threads::{Cancelled, Control, Worker};
