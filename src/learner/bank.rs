//! The memory of a set of lanes that read rows in step. Everything is in rows of one float a lane.

use super::feed::{Feed, Reading};
use super::kernel::{self, Kernel};
use super::run::Run;
use super::{Keep, Learner, Model};
use crate::backend::Backend;
use crate::program::Frame;
use crate::sweep::{Cancelled, Worker};
use crate::vector::{Aligned, first_lanes};

// The rows of `Bank::scalars`.
/// Minus the step size, then the step size: a perceptron's `k` for the labels 0 and 1.
pub const STEPS: usize = 0;
pub const STEP: usize = 1;
/// For each label, the sum from which a perceptron's row counts as class 1.
pub const EDGES: usize = 2;
/// A perceptron's threshold, or a neuron's tolerance.
pub const LIMIT: usize = 4;
/// The bits are an integer.
pub const UPDATES: usize = 5;
/// The rows of this pass read up to the last update; not positive if that was in an earlier pass.
pub const LAST_UPDATE: usize = 6;
/// The rows read before this pass.
pub const CLOCK: usize = 7;
/// `UPDATES` as it stood in the `Previous` state.
pub const PREVIOUS_UPDATES: usize = 8;
pub const SCALARS: usize = 9;

/// Past this many features one run fills the vectors by itself, and lanes overflow the cache.
const WIDEST_IN_LANES: usize = 128;

/// A block of rows: one for each weight, then the bias.
#[derive(Clone, Copy)]
pub enum Block {
    State,
    /// The state at the start of this pass.
    Previous,
    /// The state at the last checkpoint.
    Anchor,
    /// Each update times the rows read before it, summed. The average follows from this.
    Lagged,
}

pub struct Bank<'a> {
    pub job: &'a Learner<'a>,
    pub kernel: &'static dyn Kernel,
    pub lanes: usize,
    pub rows: usize,
    pub features: usize,
    /// Operations for one row, and the rows that make a millisecond or so.
    pub row_cost: usize,
    pub slice: usize,
    /// The scalars, then the blocks.
    pub memory: Aligned,
    pub feed: Feed<'a>,
    pub activation: Option<Frame<'a>>,
}

/// The part of a bank that a rule works with.
pub struct Scalars<'m, 'a> {
    pub rows: &'m mut [f64],
    pub activation: Option<&'m mut Frame<'a>>,
    /// For the normalised rule, the number of features and the bias's input.
    pub normalised: Option<(usize, f64)>,
}

/// A bank taken apart, for a kernel to borrow each piece.
pub struct Parts<'m, 'a> {
    pub scalars: Scalars<'m, 'a>,
    pub blocks: [&'m mut [f64]; 4],
    pub feed: &'m Feed<'a>,
}

impl<'a> Bank<'a> {
    /// A bank of one lane or, if `wide` and the job suits it, of many.
    pub fn new(job: &'a Learner<'a>, backend: Backend, wide: bool, reading: Reading) -> Self {
        let (rows, features) = (job.rows(), job.features());
        let mut kernel = kernel::choose(job, backend, wide && features <= WIDEST_IN_LANES);
        let mut activation = None;
        if let Model::Neuron { activation: Some(program), .. } = job.model {
            let mut frame = program.frame(backend, kernel.lanes() > 1);
            // Only an activation of many thousand operations has so narrow a frame.
            if frame.lanes() < kernel.lanes() {
                (kernel, frame) =
                    (kernel::choose(job, backend, false), program.frame(backend, false));
            }
            activation = Some(frame);
        }
        let lanes = kernel.lanes();
        let row_cost = lanes * (4 * features + 8 + activation.as_ref().map_or(0, Frame::cost));
        Self {
            job,
            kernel,
            lanes,
            rows,
            features,
            row_cost,
            slice: (1_usize << 22).div_ceil(row_cost),
            memory: Aligned::filled((SCALARS + 4 * (features + 1)) * lanes, 0.0),
            feed: Feed::new(lanes, [rows, features], reading),
            activation,
        }
    }

    #[inline(always)]
    pub fn parts(&mut self, lanes: usize) -> Parts<'_, 'a> {
        let block = (self.features + 1) * lanes;
        let (rows, rest) = self.memory.split_at_mut(SCALARS * lanes);
        let (state, rest) = rest.split_at_mut(block);
        let (previous, rest) = rest.split_at_mut(block);
        let (anchor, lagged) = rest.split_at_mut(block);
        let normalised = matches!(self.job.model, Model::Neuron { normalised: true, .. })
            .then_some((self.features, f64::from(self.job.fit_bias)));
        Parts {
            scalars: Scalars { rows, activation: self.activation.as_mut(), normalised },
            blocks: [state, previous, anchor, lagged],
            feed: &self.feed,
        }
    }

    #[inline(always)]
    pub fn scalar(&mut self, row: usize, lane: usize) -> &mut f64 {
        &mut self.memory[row * self.lanes + lane]
    }

    #[inline(always)]
    fn start_of(&self, block: Block, lane: usize) -> usize {
        (SCALARS + block as usize * (self.features + 1)) * self.lanes + lane
    }

    #[inline(always)]
    pub fn get(&self, block: Block, lane: usize) -> impl Iterator<Item = f64> + Clone {
        let (memory, lanes) = (&self.memory[self.start_of(block, lane)..], self.lanes);
        (0..self.features + 1).map(move |row| memory[row * lanes])
    }

    #[inline(always)]
    pub fn set(&mut self, block: Block, lane: usize, values: impl Iterator<Item = f64>) {
        let (start, lanes) = (self.start_of(block, lane), self.lanes);
        let memory = &mut self.memory[start..];
        values.enumerate().for_each(|(row, value)| memory[row * lanes] = value);
    }

    pub fn copy(&mut self, from: Block, to: Block, lane: usize) {
        let (from, to) = (self.start_of(from, lane), self.start_of(to, lane));
        let memory = &mut *self.memory;
        for at in (0..self.features + 1).map(|row| row * self.lanes) {
            memory[to + at] = memory[from + at];
        }
    }

    /// Gives a lane a run's data and settings.
    pub fn assign(&mut self, lane: usize, run: &Run<'a>) {
        let [step, limit, margin] = run.settings;
        let scalars = [-step, step, limit - margin, limit + margin, limit, 0.0, 0.0, 0.0, 0.0];
        let (memory, lanes) = (&mut self.memory[lane..], self.lanes);
        scalars.into_iter().enumerate().for_each(|(row, value)| memory[row * lanes] = value);
        self.feed.assign(lane, run.data);
    }

    /// Puts a lane at the start of a run whose initial weights and bias are `initial`.
    pub fn begin(&mut self, lane: usize, run: &Run<'a>, initial: &[f64]) {
        self.assign(lane, run);
        let constant = |value| initial.iter().map(move |_| value);
        self.set(Block::State, lane, initial.iter().copied());
        self.set(Block::Previous, lane, initial.iter().copied());
        self.set(Block::Anchor, lane, constant(f64::NAN));
        if self.job.keep() == Keep::Average {
            self.set(Block::Lagged, lane, constant(0.0));
        }
    }

    /// Takes over another bank's lane as it stood at the start of the pass.
    pub fn adopt(&mut self, other: &Self, lane: usize, run: &Run<'a>) {
        self.feed.assign(0, run.data);
        for (to, from) in
            self.memory.iter_mut().zip(other.memory[lane..].iter().step_by(other.lanes))
        {
            *to = *from;
        }
        self.copy(Block::Previous, Block::State, 0);
    }

    /// Scores the first `used` lanes on every row, into the rows that `kernel` names.
    pub fn survey(
        &mut self,
        used: usize,
        pulls: bool,
        totals: &mut Vec<f64>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        totals.clear();
        let rows = kernel::PULLS + if pulls { 2 * (self.features + 1) } else { 0 };
        totals.resize(rows * self.lanes, 0.0);
        let mut row = 0;
        while row < self.rows {
            let end = self.feed.prepare(row..self.rows.min(row + self.slice), first_lanes(used));
            self.kernel.survey(self, row..end, totals);
            worker.spend((end - row) * self.row_cost)?;
            row = end;
        }
        Ok(())
    }
}
