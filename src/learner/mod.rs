//! The perceptron and the delta-rule neuron: algorithms that read rows in a circle, and add a
//! multiple of each row to their weights. A `rule` says what multiple.
//!
//! `lanes` gives them the life of a run, in which a beat is a pass over the rows. It has a `kernel`
//! read the rows of a `feed` into a `state`, which holds one run in each lane, and looks for their
//! `stops`. Runs that end wait for their `verdict`, which rests on a `score` and a `baseline`.
//! `pocket` and `auto` are what `keep="best"` and `step="auto"` add, and `observe`, `calm` and
//! `curves` what a learning curve does.
//!
//! Every kernel adds the same products in the same order (`sums`), so a run's bits
//! never depend on its kernel, its lane or its neighbours, nor on whether its rows are `sparse`.

mod auto;
mod baseline;
mod calm;
mod curves;
mod feed;
mod kernel;
mod lanes;
mod observe;
mod pass;
mod pocket;
mod predict;
mod rough;
mod rows;
mod rule;
mod score;
mod shuffle;
mod sparse;
mod sparse_baseline;
mod standard;
mod state;
mod stops;
mod striped;
mod sums;
mod verdict;
mod weights;

use std::sync::Mutex;

pub use kernel::Kernel;
pub use predict::{row_norms, sums};
pub use rows::Data;
pub use sparse::{Pattern, Scattered};

use self::lanes::Runner;
use self::verdict::Verdicts;
use crate::backend::Backend;
use crate::program::Program;
use crate::run::{Argument, Cancelled, Control, Job};

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Last,
    Average,
    Best,
}

#[derive(Clone, Copy)]
pub enum Model<'a> {
    /// Its targets are 0 and 1.
    Perceptron { keep: Keep, threshold: Argument<'a, f64>, margin: Argument<'a, f64> },
    Neuron {
        /// Maps a sum to the output and its slope; `None` is the identity.
        activation: Option<&'a Program>,
        tol: Argument<'a, f64>,
        /// What the normalised rule adds to a row's sum of squares; `None` for the plain rule.
        epsilon: Option<Argument<'a, f64>>,
        /// Whether the columns are standardised, and the step is only the first.
        auto: bool,
    },
}

/// A call of a learner. A row of its log is the weights (if there is room for them), the bias,
/// the sum and the row's number.
pub struct Learner<'a> {
    pub job: Job<'a>,
    pub model: Model<'a>,
    pub fit_bias: bool,
    pub shuffle: bool,
    pub x: Argument<'a, f64>,
    pub y: Argument<'a, f64>,
    pub features: usize,
    /// As in [`Data`].
    pub pitch: isize,
    pub wants_squared_error: bool,
    /// Their items in turn are the initial weights and the initial bias.
    pub initial: Vec<Argument<'a, f64>>,
    pub step: Argument<'a, f64>,
    pub seed: Argument<'a, i64>,
    /// If the rows are sparse, where the entries are that `x` holds.
    pub pattern: Option<&'a Pattern<'a>>,
    /// As in `Data`.
    pub sample_weight: Argument<'a, f64>,
    pub backend: Backend,
    /// The kernels to choose from, and those that were chosen.
    pub kernels: &'a [Kernel],
    pub used: Mutex<Vec<Kernel>>,
}

impl<'a> Learner<'a> {
    pub fn run(&'a self, control: &mut Control) -> Result<(), Cancelled> {
        let wide = Kernel::for_lanes(self);
        self.job.run(control, |_| Runner { learner: self, wide, verdicts: Verdicts::new(self) })
    }

    fn rows(&self) -> usize {
        self.y.size
    }

    fn is_stacked(&self) -> bool {
        !(self.x.is_fixed() && self.y.is_fixed())
    }

    /// Whether runs differ in their rows, or in the order of them.
    fn is_tiled(&self) -> bool {
        self.is_stacked() || self.shuffle
    }

    /// Whether a score is wanted, and whether a field is that the scores can change.
    fn is_scored(&self) -> bool {
        ["loss", "accuracy", "r2"].iter().any(|name| self.job.results.floats(name).wanted())
    }

    fn is_judged(&self) -> bool {
        self.job.results.codes("status").wanted() || self.job.results.counts("period").wanted()
    }

    fn is_weighted(&self) -> bool {
        self.sample_weight.size > 0
    }

    /// About how many passes least squares costs.
    fn baseline_passes(&self) -> usize {
        if self.pattern.is_some() { self.features.min(100) } else { self.features }
    }

    fn is_neuron(&self) -> bool {
        matches!(self.model, Model::Neuron { .. })
    }

    fn is_auto(&self) -> bool {
        matches!(self.model, Model::Neuron { auto: true, .. })
    }

    fn is_normalised(&self) -> bool {
        matches!(self.model, Model::Neuron { epsilon: Some(_), .. })
    }

    fn activation(&self) -> Option<&'a Program> {
        if let Model::Neuron { activation, .. } = self.model { activation } else { None }
    }

    fn keep(&self) -> Keep {
        if let Model::Perceptron { keep, .. } = self.model { keep } else { Keep::Last }
    }

    /// Whether a state that comes back proves a cycle: nothing else decides what happens next.
    fn can_cycle(&self) -> bool {
        !self.shuffle && !self.is_auto() && self.keep() != Keep::Average
    }
}
