//! Runs any iteration that Python has written as a tape.
//!
//! `lanes` advances the runs by a block of `ROUNDS` iterations at a time, with `streams` giving each
//! round its rows of data and its noise, and `scan` searches the trail for those that stopped or came back.
//! `orbit` follows one run alone, to measure its cycle or carry its measures to the budget.
//! `verdict` judges where runs ended, with `arrival` and `runaway`, and `curves` writes the snapshots
//! that `screen` finds to need no verdict.

mod arrival;
mod curves;
mod lanes;
mod orbit;
mod runaway;
mod scan;
mod screen;
mod streams;
mod verdict;

pub use screen::Screen;
pub use streams::Table;

use crate::backend::Backend;
use crate::once::Once;
use crate::program::Program;
use crate::run::{Argument, Cancelled, Control, Job};

/// `python/thalweg/_recurrence/recurrence.py` builds one, and documents each part. The inputs
/// are the state, the fixed inputs, a row of each table, and the noise.
pub struct Recurrence {
    pub update: Program,
    pub screen: Option<Screen>,
    /// The value and the slopes.
    pub objective: Program,
    /// What it needs besides the position and the tables' rows.
    pub parameters: Vec<usize>,
    /// Whether each slope went through a loss, made when first needed.
    pub losses: Once<Program>,
    /// The first state, where that has to be worked out.
    pub begin: Option<Program>,
    /// From the few inputs that are `measured`: the measures, then a reading of each accumulator.
    pub measures: Option<Program>,
    pub measured: Vec<usize>,
    /// From the inputs that are its `keys`, the noise of the next two iterations.
    pub noise: Option<Program>,
    pub roles: Roles,
}

/// What the inputs are for. Numbers are places among them.
pub struct Roles {
    /// The state begins with the position, and then the memory.
    pub variables: usize,
    pub memory: usize,
    /// Whether a step within `tol` ends a run, and the slot in which the tape ends it instead.
    pub step_test: bool,
    pub stop: Option<usize>,
    /// The iterations after which all tables are back at one place.
    pub turn: u64,
    /// Whether a state that comes back proves a cycle.
    pub repeats: bool,
    /// Whether the slopes are a gradient, and whether they depend on the tables.
    pub conservative: bool,
    pub tabulated: bool,
    pub tol: usize,
    pub start: usize,
    pub steps: Vec<usize>,
    /// The slots that grow alike in each lap, and the counts at which they start to.
    pub accumulators: Vec<usize>,
    pub burn_ins: Vec<usize>,
    pub measures: Vec<String>,
    /// The slot with the count, and the two halves of the seed.
    pub keys: Vec<usize>,
}

impl Roles {
    /// The slots that decide the future.
    fn watched(&self) -> usize {
        self.variables + self.memory
    }
}

/// A recurrence, and what to run it on.
pub struct Call<'a> {
    pub recurrence: &'a Recurrence,
    pub job: Job<'a>,
    /// One number each: the first state, then the fixed inputs.
    pub inputs: Vec<Argument<'a, f64>>,
    /// The fixed inputs that differ from run to run.
    pub varying: Vec<usize>,
    pub tables: Vec<Table<'a>>,
    pub backend: Backend,
}

impl Call<'_> {
    pub fn run(&self, control: &mut Control) -> Result<(), Cancelled> {
        self.job.run(control, |_| lanes::Runner::new(self))
    }

    fn roles(&self) -> &Roles {
        &self.recurrence.roles
    }

    fn slots(&self) -> usize {
        self.recurrence.update.tape().outputs.len()
    }

    /// The rows in each block of a trail, before any of the screen's.
    fn block(&self) -> usize {
        self.slots() + self.recurrence.update.tape().inputs - self.inputs.len()
    }
}
