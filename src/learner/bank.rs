//! The memory of a set of lanes that read rows in step.
//!
//! Lanes come in groups, each as wide as the kernel's vector. A group's memory is rows of one
//! float for each of its lanes: the scalars, then the blocks.

use super::feed::{Feed, Reading};
use super::run::Run;
use super::{Keep, Learner, Model};
use crate::backend::Backend;
use crate::program::Frame;
use crate::sweep::Log;
use crate::vector::Aligned;

// The rows of scalars.
/// Minus the step size, then the step size: a perceptron's `k` for the labels 0 and 1.
pub const STEPS: usize = 0;
pub const STEP: usize = 1;
/// For each label, the sum from which a perceptron's row counts as class 1.
pub const EDGES: usize = 2;
/// A perceptron's threshold, or a neuron's tolerance.
pub const LIMIT: usize = 4;
/// The bits are an integer.
pub const UPDATES: usize = 5;
/// `PASS_START` plus the rows of this pass read up to the last update, or less if that was in an
/// earlier pass.
pub const LAST_UPDATE: usize = 6;
/// The rows read before this pass.
pub const CLOCK: usize = 7;
/// `UPDATES` as it stood in the `Previous` state.
pub const PREVIOUS_UPDATES: usize = 8;

/// The rows of scalars, rounded up for one lane so that its weights start on a cache line.
#[inline(always)]
pub const fn scalars(width: usize) -> usize {
    if width == 1 { 16 } else { PREVIOUS_UPDATES + 1 }
}

/// Keeps `LAST_UPDATE` positive, so that a maximum can set it. A blend there would be compiled
/// to a masked store, which is very slow on some CPUs.
pub const PASS_START: f64 = (1_u64 << 52) as f64;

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

pub const fn group_len(features: usize, width: usize) -> usize {
    (scalars(width) + 4 * (features + 1)) * width
}

pub struct Bank<'a> {
    pub job: &'a Learner<'a>,
    pub lanes: usize,
    /// The lanes in a group, a power of two.
    width: usize,
    pub rows: usize,
    pub features: usize,
    /// Operations for one row, and the rows that make a millisecond or so.
    pub row_cost: usize,
    pub slice: usize,
    pub memory: Aligned,
    pub feed: Feed<'a>,
    pub activation: Option<Frame<'a>>,
    pub log: Option<Log<'a>>,
}

/// The part of a bank that a rule works with.
pub struct Scalars<'m, 'a> {
    pub rows: &'m mut [f64],
    pub activation: Option<&'m mut Frame<'a>>,
    /// For the normalised rule, the number of features and the bias's input.
    pub normalised: Option<(usize, f64)>,
}

/// A group taken apart, for a kernel to borrow each piece.
pub struct Parts<'m, 'a> {
    pub scalars: Scalars<'m, 'a>,
    pub blocks: [&'m mut [f64]; 4],
}

impl<'m, 'a> Parts<'m, 'a> {
    #[inline(always)]
    pub fn of(
        group: &'m mut [f64],
        job: &Learner,
        features: usize,
        width: usize,
        activation: Option<&'m mut Frame<'a>>,
    ) -> Self {
        let block = (features + 1) * width;
        let (rows, rest) = group.split_at_mut(scalars(width) * width);
        let (state, rest) = rest.split_at_mut(block);
        let (previous, rest) = rest.split_at_mut(block);
        let (anchor, lagged) = rest.split_at_mut(block);
        let normalised = matches!(job.model, Model::Neuron { normalised: true, .. })
            .then_some((features, f64::from(job.fit_bias)));
        Self {
            scalars: Scalars { rows, activation, normalised },
            blocks: [state, previous, anchor, lagged],
        }
    }
}

impl<'a> Bank<'a> {
    pub fn new(
        job: &'a Learner<'a>,
        backend: Backend,
        [width, groups]: [usize; 2],
        reading: Reading,
    ) -> Self {
        let (rows, features, lanes) = (job.rows(), job.features, width * groups);
        let activation = job.activation().map(|program| program.frame(backend, lanes > 1));
        let row_cost = lanes * (4 * features + 8 + activation.as_ref().map_or(0, Frame::cost));
        Self {
            job,
            lanes,
            width,
            rows,
            features,
            row_cost,
            slice: (1_usize << 22).div_ceil(row_cost),
            memory: Aligned::filled(groups * group_len(features, width), 0.0),
            feed: Feed::new(lanes, [rows, features], reading),
            activation,
            log: job.log,
        }
    }

    /// Where a lane's float of this row is.
    #[inline(always)]
    fn place(&self, row: usize, lane: usize) -> usize {
        let within = lane & (self.width - 1);
        group_len(self.features, lane - within) + row * self.width + within
    }

    #[inline(always)]
    fn start_of(&self, block: Block, lane: usize) -> usize {
        self.place(scalars(self.width) + block as usize * (self.features + 1), lane)
    }

    #[inline(always)]
    pub fn scalar(&self, row: usize, lane: usize) -> f64 {
        self.memory[self.place(row, lane)]
    }

    #[inline(always)]
    pub fn get(&self, block: Block, lane: usize) -> impl Iterator<Item = f64> + Clone {
        let (memory, width) = (&self.memory[self.start_of(block, lane)..], self.width);
        (0..self.features + 1).map(move |row| memory[row * width])
    }

    #[inline(always)]
    pub fn set(&mut self, block: Block, lane: usize, values: impl Iterator<Item = f64>) {
        self.write(self.start_of(block, lane), values);
    }

    #[inline(always)]
    fn write(&mut self, start: usize, values: impl Iterator<Item = f64>) {
        let (memory, width) = (&mut self.memory[start..], self.width);
        values.enumerate().for_each(|(row, value)| memory[row * width] = value);
    }

    pub fn copy(&mut self, from: Block, to: Block, lane: usize) {
        let (from, to) = (self.start_of(from, lane), self.start_of(to, lane));
        let memory = &mut *self.memory;
        for at in (0..self.features + 1).map(|row| row * self.width) {
            memory[to + at] = memory[from + at];
        }
    }

    /// Gives a lane a run's data and settings.
    #[inline(always)]
    pub fn assign(&mut self, lane: usize, run: &Run<'a>) {
        let [step, limit, margin] = run.settings;
        let scalars: [f64; PREVIOUS_UPDATES + 1] =
            [-step, step, limit - margin, limit + margin, limit, 0.0, PASS_START, 0.0, 0.0];
        self.write(self.place(0, lane), scalars.into_iter());
        self.feed.assign(lane, run.data);
    }

    /// Puts a lane at the start of a run whose initial weights and bias are `initial`.
    #[inline(always)]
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
        self.write(0, (0..=PREVIOUS_UPDATES).map(|row| other.scalar(row, lane)));
        for block in [Block::Previous, Block::Anchor, Block::Lagged] {
            self.set(block, 0, other.get(block, lane));
        }
        self.copy(Block::Previous, Block::State, 0);
    }
}
