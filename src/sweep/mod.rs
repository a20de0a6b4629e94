//! What every algorithm shares: the grid of runs, the threads and the result arrays.

mod column;
mod cursor;
mod grid;
pub mod lanes;
mod log;
pub mod threads;

pub use column::{Cells, Column, Element};
pub use cursor::Cursor;
pub use grid::{Argument, Grid, Snapshots};
pub use log::Log;
pub use threads::{Cancelled, Control, Worker};
