//! The loops over rows, written once and compiled for each vector width, rule and feature count.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::Simd;

use super::bank::{self, Bank, Parts};
use super::feed::{Ready, Row, Rows};
use super::rule::{Delta, Linear, Perceptron, Rule};
use super::weights::{Held, STRIPES, Stored, Striped, Weights};
use super::{Keep, Learner, Model};
use crate::backend::{Backend, dispatch};
use crate::vector::{Pack, Vector};

/// A pass moved the weights only by rounding if it moved them this much, relative to the largest.
pub const JITTER: f64 = 4.0 * f64::EPSILON;

/// What `Kernel::review` found, as one bit for each lane.
#[derive(Clone, Copy, Default)]
pub struct Review {
    pub finite: u64,
    /// A perceptron made no update, or a neuron's state hardly moved.
    pub settled: u64,
    /// The state is the previous one.
    pub repeated: u64,
    /// The state is the anchor.
    pub anchored: u64,
}

// The rows that `Kernel::survey` adds to.
/// A perceptron's right answers, as the bits of an integer, or a neuron's squared errors.
pub const SCORE: usize = 0;
/// NaN if any sum was not finite.
pub const POISON: usize = 1;
pub const SQUARED_TARGETS: usize = 2;
/// For each weight and the bias, two rows: how hard a pass pulls on it, and how stiffly.
pub const PULLS: usize = 3;

pub trait Kernel {
    fn lanes(&self) -> usize;
    /// Learns from these rows. A bank of one lane stops before a row whose sum is not finite,
    /// and gives its number.
    fn read(&self, bank: &mut Bank, rows: Range<usize>) -> Option<usize>;
    /// Closes a pass.
    fn review(&self, bank: &mut Bank) -> Review;
    /// Scores the state on these rows, adding to `totals`. If that has rows for the pulls, they
    /// are taken about the point in the anchor.
    fn survey(&self, bank: &mut Bank, rows: Range<usize>, totals: &mut [f64]);
}

/// Names a rule and a home for the weights, whatever they borrow.
trait Recipe<S: Simd>: 'static {
    type Vector: Vector<S>;
    type Rule<'m, 'a: 'm>: Rule<'m, 'a, S, Self::Vector>;
    type Weights<'m>: Weights<'m, S, Self::Vector>;
}

struct Compiled<S, R>(S, PhantomData<R>);

pub fn choose(job: &Learner, backend: Backend, wide: bool) -> &'static dyn Kernel {
    dispatch!(backend, simd => choose_on(simd, job, wide))
}

fn choose_on<S: Simd>(simd: S, job: &Learner, wide: bool) -> &'static dyn Kernel {
    macro_rules! kernel {
        ($vector:ty, $rule:ty, $weights:ty) => {{
            struct Chosen;
            impl<S: Simd> Recipe<S> for Chosen {
                type Vector = $vector;
                type Rule<'m, 'a: 'm> = $rule;
                type Weights<'m> = $weights;
            }
            // The kernel has no size, so this neither allocates nor leaks.
            Box::leak(Box::new(Compiled::<S, Chosen>(simd, PhantomData))) as &dyn Kernel
        }};
    }
    macro_rules! in_memory {
        ($rule:ty) => {
            match (wide, job.features()) {
                (true, _) => kernel!(Pack<S, 4>, $rule, Stored<'m>),
                (false, ..=STRIPES) => kernel!(f64, $rule, Stored<'m>),
                (false, _) => kernel!(f64, $rule, Striped<'m, S>),
            }
        };
    }
    // Each count of features comes with the vectors in flight that suit it.
    macro_rules! in_registers {
        ($rule:ty, $($features:literal: $vectors:literal),*) => {
            match (wide, job.features()) {
                $(
                    (true, $features) => {
                        kernel!(Pack<S, $vectors>, $rule, Held<'m, Self::Vector, $features>)
                    }
                    (false, $features) => kernel!(f64, $rule, Held<'m, f64, $features>),
                )*
                _ => in_memory!($rule),
            }
        };
    }
    match job.model {
        Model::Perceptron(Keep::Average) => in_memory!(Perceptron<'m, Self::Vector, true>),
        Model::Perceptron(_) => {
            in_registers!(Perceptron<'m, Self::Vector, false>, 1: 4, 2: 4, 3: 4, 4: 4)
        }
        Model::Neuron { activation: None, normalised: false } => {
            in_registers!(Linear<Self::Vector>, 1: 8, 2: 4, 3: 4, 4: 4)
        }
        Model::Neuron { .. } => in_memory!(Delta<'m, 'a, Self::Vector>),
    }
}

/// Evaluates `$body` at the kernel's vector level, with `$rows` bound to the rows that are ready.
macro_rules! with_rows {
    ($simd:expr, $feed:expr, $lanes:expr, $rows:ident => $body:expr) => {
        match $feed.ready() {
            Ready::Tile($rows) if $lanes > 1 => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
            Ready::Shared($rows) => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
            Ready::Tile(_) => unreachable!("one lane reads its rows in place"),
        }
    };
}

impl<S: Simd, R: Recipe<S>> Kernel for Compiled<S, R> {
    fn lanes(&self) -> usize {
        R::Vector::LANES
    }

    fn read(&self, bank: &mut Bank, range: Range<usize>) -> Option<usize> {
        let (simd, fit_bias, lanes) = (self.0, bank.job.fit_bias, R::Vector::LANES);
        let parts = bank.parts(lanes);
        with_rows!(simd, parts.feed, lanes, rows => read::<S, R>(simd, parts, rows, range, fit_bias))
    }

    fn review(&self, bank: &mut Bank) -> Review {
        self.0.vectorize(
            #[inline(always)]
            || review::<S, R::Vector>(self.0, bank),
        )
    }

    fn survey(&self, bank: &mut Bank, range: Range<usize>, totals: &mut [f64]) {
        let (simd, neuron, lanes) = (self.0, bank.job.is_neuron(), R::Vector::LANES);
        let parts = bank.parts(lanes);
        with_rows!(simd, parts.feed, lanes, rows => survey::<S, R>(simd, parts, rows, range, totals, neuron))
    }
}

#[inline(always)]
fn read<S: Simd, R: Recipe<S>>(
    simd: S,
    parts: Parts,
    rows: impl Rows<S, R::Vector>,
    range: Range<usize>,
    fit_bias: bool,
) -> Option<usize> {
    let lanes = R::Vector::LANES;
    let Parts { scalars, blocks: [state, _, _, lagged], .. } = parts;
    let (weights, bias_row) = state.split_at_mut(state.len() - lanes);
    let clock = R::Vector::load(simd, &scalars.rows[bank::CLOCK * lanes..]);
    let mut rule = R::Rule::open(simd, scalars);
    let mut weights = R::Weights::open(simd, weights);
    let mut bias = R::Vector::load(simd, bias_row);
    let features = weights.features();

    let mut overflowed = None;
    let mut row = rows.row(range.start, features);
    let mut products = weights.advance(simd, None, row);
    for index in range.clone() {
        let sum = products + bias;
        if lanes == 1 && R::Vector::bits(sum.finite(simd)) == 0 {
            overflowed = Some(index);
            break;
        }
        let next = rows.row((index + 1).min(range.end - 1), features);
        products = match rule.respond(simd, sum, row, (index + 1) as i64 as f64) {
            None => weights.advance(simd, None, next),
            Some(k) => {
                if fit_bias {
                    bias = bias + k;
                }
                if R::Rule::AVERAGES {
                    let lag = (clock + R::Vector::splat(simd, index as i64 as f64)) * k;
                    let (for_weights, for_bias) = lagged.split_at_mut(features * lanes);
                    for (j, memory) in for_weights.chunks_exact_mut(lanes).enumerate() {
                        add_to(simd, memory, lag * row.feature(simd, j));
                    }
                    if fit_bias {
                        add_to(simd, for_bias, lag);
                    }
                }
                weights.advance(simd, Some((k, row)), next)
            }
        };
        row = next;
    }
    bias.store(bias_row);
    weights.close();
    rule.close();
    overflowed
}

#[inline(always)]
fn add_to<S: Simd, V: Vector<S>>(simd: S, memory: &mut [f64], amount: V) {
    (V::load(simd, memory) + amount).store(memory);
}

#[inline(always)]
fn review<S: Simd, V: Vector<S>>(simd: S, bank: &mut Bank) -> Review {
    let (neuron, rows) = (bank.job.is_neuron(), V::splat(simd, bank.rows as i64 as f64));
    let Parts { scalars, blocks: [state, previous, anchor, _], .. } = bank.parts(V::LANES);
    let zero = V::splat(simd, 0.0);
    let (mut moved, mut size, mut poison, mut astray) = (zero, zero, zero, zero);
    let others = previous.chunks_exact(V::LANES).zip(anchor.chunks_exact(V::LANES));
    for (now, (previous, anchor)) in state.chunks_exact(V::LANES).zip(others) {
        let now = V::load(simd, now);
        moved = (now - V::load(simd, previous)).abs().greatest(moved);
        size = now.abs().greatest(size);
        poison = poison + now * zero;
        astray = astray + (now - V::load(simd, anchor)).abs();
    }
    let (finite, repeated) = (poison.eq(zero), moved.eq(zero));
    for (now, previous) in state.chunks_exact(V::LANES).zip(previous.chunks_exact_mut(V::LANES)) {
        V::select(finite, V::load(simd, now), V::load(simd, previous)).store(previous);
    }

    let scalars = scalars.rows;
    let row = |row: usize| row * V::LANES..;
    let settled = if neuron {
        let tol = V::load(simd, &scalars[row(bank::LIMIT)]);
        moved.le(tol.greatest(size * V::splat(simd, JITTER)))
    } else {
        // A repeat keeps the old count, from which the updates of one lap follow.
        let updates = V::load(simd, &scalars[row(bank::UPDATES)]);
        let before = &mut scalars[row(bank::PREVIOUS_UPDATES)];
        V::select(repeated, V::load(simd, before), updates).store(before);
        add_to(simd, &mut scalars[row(bank::CLOCK)], rows);
        let last_update = V::load(simd, &scalars[row(bank::LAST_UPDATE)]);
        (last_update - rows).store(&mut scalars[row(bank::LAST_UPDATE)]);
        last_update.le(zero)
    };
    Review {
        finite: V::bits(finite),
        settled: V::bits(settled & finite),
        repeated: V::bits(repeated & finite),
        anchored: V::bits(astray.eq(zero)),
    }
}

#[inline(always)]
fn survey<S: Simd, R: Recipe<S>>(
    simd: S,
    parts: Parts,
    rows: impl Rows<S, R::Vector>,
    range: Range<usize>,
    totals: &mut [f64],
    neuron: bool,
) {
    let lanes = R::Vector::LANES;
    let Parts { scalars, blocks: [state, _, pivot, _], .. } = parts;
    let (weights, bias) = state.split_at_mut(state.len() - lanes);
    let (mut weights, bias) = (R::Weights::open(simd, weights), R::Vector::load(simd, bias));
    let threshold = R::Vector::load(simd, &scalars.rows[bank::LIMIT * lanes..]);
    let mut delta = Delta::<R::Vector>::open(simd, scalars);
    let (totals, pulls) = totals.split_at_mut(PULLS * lanes);
    let mut score = R::Vector::load(simd, &totals[SCORE * lanes..]);
    let mut poison = R::Vector::load(simd, &totals[POISON * lanes..]);
    let mut targets = R::Vector::load(simd, &totals[SQUARED_TARGETS * lanes..]);
    let (features, zero) = (weights.features(), R::Vector::splat(simd, 0.0));

    for index in range {
        let row = rows.row(index, features);
        let sum = weights.advance(simd, None, row) + bias;
        poison = poison + sum * zero;
        if !neuron {
            score = score.tally(sum.lt(threshold) ^ row.label(simd));
            continue;
        }
        let (target, (output, slope)) = (row.target(simd), delta.activate(simd, sum));
        let error = target - output;
        score = score + error * error;
        targets = targets + target * target;
        if let Some((for_weights, for_bias)) = pulls.split_at_mut_checked(2 * features * lanes) {
            let gain = delta.rate(simd, row) * slope;
            let (pull, stiffness) = (gain * error, gain * slope);
            for (j, memory) in for_weights.chunks_exact_mut(2 * lanes).enumerate() {
                let arm = row.feature(simd, j) - R::Vector::load(simd, &pivot[j * lanes..]);
                add_to(simd, memory, pull * arm);
                add_to(simd, &mut memory[lanes..], stiffness * arm * arm);
            }
            add_to(simd, for_bias, pull);
            add_to(simd, &mut for_bias[lanes..], stiffness);
        }
    }
    score.store(&mut totals[SCORE * lanes..]);
    poison.store(&mut totals[POISON * lanes..]);
    targets.store(&mut totals[SQUARED_TARGETS * lanes..]);
}
