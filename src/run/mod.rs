//! The life of a run, written once for every algorithm.
//!
//! A `grid` numbers the runs, `threads` share them out, and each thread's `cursor` walks over its
//! share. `life` keeps an algorithm's [`Lanes`] full of them, and handles their events: stops,
//! budgets and cycles, of which `runs` keeps the books. Runs that are over wait in `endings` to be
//! judged together, and are written to the `results`, as are `snapshots` that need no judging. A
//! single run may also fill a `log`.

mod column;
mod cursor;
mod endings;
mod grid;
pub mod lane_sets;
mod life;
mod log;
mod results;
mod runs;
mod snapshots;
pub mod threads;

pub use column::{Cells, Column, Element};
pub use cursor::Cursor;
pub use endings::Endings;
pub use grid::{Argument, Grid};
pub use life::{Cycle, Engine, Events, Lanes, Life, Width};
pub use log::Log;
pub use results::{AnyColumn, Results};
pub use runs::{Rhythm, Runs, Stop};
pub use snapshots::Snapshots;
pub use threads::{Cancelled, Control, Worker};

/// What a call asks for, whatever the algorithm.
pub struct Job<'a> {
    pub grid: Grid<'a>,
    /// One for each run, or those of every run's snapshots, in rising order.
    pub budgets: Argument<'a, i64>,
    /// The largest budget.
    pub longest: u64,
    pub log: Option<Log<'a>>,
    pub results: Results<'a>,
}

impl<'a> Job<'a> {
    pub fn new(
        grid: Grid<'a>,
        budgets: Argument<'a, i64>,
        log: Option<Log<'a>>,
        results: Results<'a>,
    ) -> Self {
        assert!(budgets.size == 1 || budgets.is_fixed());
        let longest = budgets.values().iter().fold(0, |most, &budget| most.max(budget as u64));
        Self { grid, budgets, longest, log, results }
    }

    /// Makes every run, with an engine for each thread.
    pub fn run<E: Engine<'a>>(
        &'a self,
        control: &mut Control,
        engine: impl Fn(&Worker) -> E + Sync,
    ) -> Result<(), Cancelled> {
        threads::share(self.grid.runs(), control, &|worker| {
            life::drive(self, &mut engine(worker), worker)
        })
    }
}
