//! What a row's weighted sum does to the weights: the one part of the loop that models differ in.

use fearless_simd::Simd;

use super::rows::Row;
use super::state::{Context, PASS_START};
use super::weights::squares;
use crate::vector::Vector;

/// The settings and counters of one vector of lanes, while rows are being read.
pub trait Rule<S: Simd, V: Vector<S>>: Sized {
    const IS_NEURON: bool;

    /// For the vector that starts at lane `first`.
    fn load(simd: S, context: &Context, first: usize) -> Self;

    fn store(self, _: &mut Context) {}

    /// The lanes that this row is known to leave as they are.
    #[inline(always)]
    fn accepts(&self, simd: S, _: &Context, _sum: V, _row: Row) -> V::Mask {
        V::mask(simd, false)
    }

    /// The multiple of the row to add. `read` counts the rows of this pass, this one included.
    /// The row's sample `weight`, if it has one, multiplies the step.
    fn respond(
        &mut self,
        simd: S,
        context: &mut Context,
        sum: V,
        row: Row,
        read: f64,
        weight: Option<f64>,
    ) -> V;
}

pub struct Perceptron<V> {
    first: usize,
    updates: V,
    last_update: V,
    /// For one lane: the finite sums that are right for each label.
    right: [[f64; 2]; 2],
}

impl<S: Simd, V: Vector<S>> Rule<S, V> for Perceptron<V> {
    const IS_NEURON: bool = false;

    #[inline(always)]
    fn load(simd: S, Context { scalars, .. }: &Context, first: usize) -> Self {
        Self {
            first,
            updates: V::load(simd, &scalars.updates[first..]),
            last_update: V::load(simd, &scalars.last_update[first..]),
            right: [[f64::MIN, scalars.edges[0][0]], [scalars.edges[1][0], f64::INFINITY]],
        }
    }

    #[inline(always)]
    fn store(self, Context { scalars, .. }: &mut Context) {
        self.updates.store(&mut scalars.updates[self.first..]);
        self.last_update.store(&mut scalars.last_update[self.first..]);
    }

    #[inline(always)]
    fn accepts(&self, simd: S, context: &Context, sum: V, row: Row) -> V::Mask {
        if V::LANES > 1 {
            let edge: V = row.pick(simd, &context.scalars.edges, self.first);
            return edge.le(sum) ^ !row.label::<S, V>(simd);
        }
        // A lone run must also stop at a sum that is not finite.
        let [from, to] = self.right[row.class()];
        V::splat(simd, from).le(sum) & sum.lt(V::splat(simd, to))
    }

    #[inline(always)]
    fn respond(
        &mut self,
        simd: S,
        context: &mut Context,
        sum: V,
        row: Row,
        read: f64,
        weight: Option<f64>,
    ) -> V {
        // A row of no weight is never wrong.
        if weight == Some(0.0) {
            return V::splat(simd, 0.0);
        }
        // One lane is asked only about a row that it does not accept.
        let wrong = if V::LANES == 1 {
            V::mask(simd, true)
        } else {
            !self.accepts(simd, context, sum, row)
        };
        self.updates = self.updates.count_where(wrong);
        let now = V::splat(simd, PASS_START + read);
        self.last_update =
            if V::LANES == 1 { now } else { now.only(wrong).greatest(self.last_update) };
        weigh(simd, row.pick::<S, V>(simd, &context.scalars.signed_steps, self.first), weight)
            .only(wrong)
    }
}

/// The delta rule. If `PLAIN`, it is known to be neither normalised nor activated.
pub struct Delta<V, const PLAIN: bool = false> {
    step: V,
}

impl<V, const PLAIN: bool> Delta<V, PLAIN> {
    /// The step size for this row.
    #[inline(always)]
    pub fn rate<S: Simd>(&self, simd: S, context: &Context, row: Row) -> V
    where
        V: Vector<S>,
    {
        if PLAIN || !context.normalised {
            return self.step;
        }
        let norm = norm::<S, V>(simd, context, row) + V::load(simd, &context.scalars.epsilon);
        // A row of zeros, or next to it, has no direction to move the weights in.
        (self.step / norm).only(V::splat(simd, 1e-300).lt(norm))
    }
}

/// A value times a row's sample weight, if it has one.
#[inline(always)]
pub fn weigh<S: Simd, V: Vector<S>>(simd: S, value: V, weight: Option<f64>) -> V {
    match weight {
        Some(weight) => value * V::splat(simd, weight),
        None => value,
    }
}

/// A row's sum of squares, the bias's input included.
#[inline(always)]
pub fn norm<S: Simd, V: Vector<S>>(simd: S, context: &Context, row: Row) -> V {
    squares::<S, V>(simd, row, context.features) + V::splat(simd, f64::from(context.fit_bias))
}

/// A neuron's output and its slope.
#[inline(always)]
pub fn activate<S: Simd, V: Vector<S>>(simd: S, context: &mut Context, sum: V) -> (V, V) {
    let Some(frame) = &mut context.activation else { return (sum, V::splat(simd, 1.0)) };
    sum.store(frame.fixed());
    frame.run(V::LANES);
    (V::load(simd, frame.output(0)), V::load(simd, frame.output(1)))
}

impl<S: Simd, V: Vector<S>, const PLAIN: bool> Rule<S, V> for Delta<V, PLAIN> {
    const IS_NEURON: bool = true;

    #[inline(always)]
    fn load(simd: S, context: &Context, first: usize) -> Self {
        Self { step: V::load(simd, &context.scalars.step[first..]) }
    }

    #[inline(always)]
    fn respond(
        &mut self,
        simd: S,
        context: &mut Context,
        sum: V,
        row: Row,
        _: f64,
        weight: Option<f64>,
    ) -> V {
        let rate = weigh(simd, self.rate(simd, context, row), weight);
        if PLAIN || context.activation.is_none() {
            return rate * (row.target::<S, V>(simd) - sum);
        }
        let (output, slope) = activate(simd, context, sum);
        let k = rate * (row.target::<S, V>(simd) - output) * slope;
        // An activation can hide a sum that is not finite. Lanes do not test each sum, so it has
        // to show in the weights.
        if V::LANES == 1 { k } else { k + sum * V::splat(simd, 0.0) }
    }
}
