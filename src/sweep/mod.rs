//! What every algorithm shares: the grid of runs, the threads and the result arrays.

mod column;
mod grid;
mod log;
pub mod threads;

pub use column::{Column, Element};
pub use grid::{Argument, Cursor, Grid, Snapshots};
pub use log::Log;
pub use threads::{Cancelled, Control, Worker};
