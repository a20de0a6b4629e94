//! Scores the weights in each lane on every row, learning nothing.

use std::ops::Range;

use fearless_simd::Simd;

use super::feed::Wide;
use super::rough::Rough;
use super::rows::Layout;
use super::rule::{Delta, Rule, activate, norm, weigh};
use super::sparse::{Entries, Scattered};
use super::state::{LaneState, Parts, PerLane};
use super::striped::{Paired, Striped};
use super::sums::STRIPES;
use super::weights::{Stored, Weights};
use crate::backend::dispatch;
use crate::run::{Cancelled, Worker};
use crate::vector::Vector;

/// Totals over the rows, each added in the rows' own order.
#[derive(Default)]
pub struct Scores {
    /// Zero times every sum: NaN if any was not finite.
    pub poison: PerLane,
    /// A perceptron's right answers, as the bits of an integer, or else their sample weights.
    pub right: PerLane,
    /// A neuron's squared errors and squared targets.
    pub errors: PerLane,
    pub targets: PerLane,
    /// With the pulls: the share of its own error that each row's update removes.
    pub gain: PerLane,
    /// For each weight and the bias, a row of lanes for the pull and one for the stiffness.
    pulls: Vec<f64>,
    lanes: usize,
}

impl Scores {
    /// How hard a pass pulls on a weight or the bias, and how stiffly.
    pub fn pull(&self, weight: usize, lane: usize) -> [f64; 2] {
        [0, 1].map(|row| self.pulls[(2 * weight + row) * self.lanes + lane])
    }

    /// Scores the `live` lanes, which are one or a `Wide` vector. The `pulls`, if wanted, are taken
    /// about the point in the anchor.
    pub fn take(
        &mut self,
        state: &mut LaneState,
        live: u64,
        pulls: bool,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let LaneState { learner, lanes, row_cost, .. } = *state;
        let (rows, features) = (learner.rows(), learner.features);
        if pulls {
            self.gain[..lanes].fill(0.0);
        }
        self.lanes = lanes;
        self.pulls.clear();
        self.pulls.resize(if pulls { 2 * (features + 1) * lanes } else { 0 }, 0.0);
        state.feed.unshuffle();
        let plain = !pulls && !learner.is_weighted() && learner.activation().is_none();
        let mut row = 0;
        while row < rows {
            let end = state.feed.prepare(row..rows.min(row + state.slice), live);
            macro_rules! add {
                ($vector:ty, $weights:ty, $layout:ident, $plain:literal) => {
                    dispatch!(learner.backend, simd => self.add::<_, $vector, $weights, $plain>(simd, state, Layout::$layout, row..end))
                };
            }
            match (lanes, features) {
                _ if learner.pattern.is_some() && !learner.is_neuron() => {
                    add!(f64, Rough, Sparse, false)
                }
                _ if learner.pattern.is_some() => add!(f64, Scattered, Sparse, false),
                (1, ..=STRIPES) => add!(f64, Stored, Shared, false),
                (1, _) => add!(f64, Striped<_>, Shared, false),
                _ if state.feed.is_tiled() => add!(Wide<_>, Stored, Tiled, false),
                (_, ..=STRIPES) if plain => add!(Wide<_>, Stored, Shared, true),
                (_, ..=STRIPES) => add!(Wide<_>, Stored, Shared, false),
                _ => add!(Wide<_>, Paired<_>, Shared, false),
            }
            worker.spend((end - row) * row_cost)?;
            row = end;
        }
        Ok(())
    }

    /// If `PLAIN`, there are known to be no pulls, sample weights or activation to spill registers.
    #[inline(always)]
    fn add<S: Simd, V: Vector<S>, W: Weights<S, V>, const PLAIN: bool>(
        &mut self,
        simd: S,
        state: &mut LaneState,
        layout: Layout,
        range: Range<usize>,
    ) {
        let (learner, lanes, features) = (state.learner, V::LANES, state.learner.features);
        let Parts { mut context, now, anchor: pivot, feed, .. } = state.parts(features, lanes);
        let rows = feed.rows(layout, features, lanes);
        let (memory, bias) = now.split_at_mut(features * lanes);
        let (mut weights, bias) = (W::load(simd, memory, lanes), V::load(simd, bias));
        let sample_weight = if PLAIN { &[] } else { rows.data.sample_weight };
        let begun = V::mask(simd, range.start > 0);
        let mut poison = V::load(simd, &self.poison).only(begun);
        if !learner.is_neuron() {
            let threshold = V::load(simd, &context.scalars.threshold);
            let mut right = V::load(simd, &self.right).only(begun);
            for number in range {
                let row = rows.get(number);
                let products = weights.advance(simd, memory, None, row);
                let sum = weights.sum(memory, products, bias, row, |sum| sum.lt(threshold));
                poison = poison * sum;
                let is_right = sum.lt(threshold) ^ row.label::<S, V>(simd);
                right = match sample_weight.get(number) {
                    Some(&weight) => right + V::splat(simd, weight).only(is_right),
                    None => right.count_where(is_right),
                };
            }
            right.store(&mut self.right);
            return poison.store(&mut self.poison);
        }
        // An automatic step looks at the pulls alone, and does so after every pass.
        let stiff = !learner.is_auto();
        context.activation.take_if(|_| PLAIN);
        let (delta, pulls) = (Delta::<V>::load(simd, &context, 0), &mut self.pulls[..]);
        let mut errors = V::load(simd, &self.errors).only(begun);
        let mut targets = V::load(simd, &self.targets).only(begun);
        for number in range {
            let row = rows.get(number);
            let weight = sample_weight.get(number).copied();
            let sum = weights.advance(simd, memory, None, row) + bias;
            let (output, slope) = activate(simd, &mut context, sum);
            let target: V = row.target(simd);
            let error = target - output;
            poison = poison * sum;
            errors = errors + weigh(simd, error * error, weight);
            targets = targets + weigh(simd, target * target, weight);
            if !PLAIN && !pulls.is_empty() {
                let (for_weights, for_bias) = pulls.split_at_mut(2 * features * lanes);
                let gain = weigh(simd, delta.rate(simd, &context, row), weight) * slope;
                let (pull, stiffness) = (gain * error, gain * slope);
                macro_rules! add {
                    ($memory:expr, $j:expr, $x:expr) => {{
                        let arm = $x - V::load(simd, &pivot[$j * lanes..]);
                        (pull * arm).add_to(simd, $memory);
                        if stiff {
                            (stiffness * arm * arm).add_to(simd, &mut $memory[lanes..]);
                        }
                    }};
                }
                if let Some(entries) = row.entries {
                    // The pivot is zero but where the first row has entries.
                    let first = rows.get(0).entries.filter(|_| stiff);
                    let absent =
                        first.into_iter().flat_map(Entries::iter).filter(|&(j, _)| !entries.has(j));
                    for (j, x) in entries.iter().chain(absent.map(|(j, _)| (j, 0.0))) {
                        let memory = &mut for_weights[2 * j..];
                        add!(memory, j, V::splat(simd, x));
                    }
                } else {
                    for (j, memory) in for_weights.chunks_exact_mut(2 * lanes).enumerate() {
                        add!(memory, j, row.feature::<S, V>(simd, j));
                    }
                }
                pull.add_to(simd, for_bias);
                if stiff {
                    (stiffness * norm(simd, &context, row)).add_to(simd, &mut self.gain);
                    stiffness.add_to(simd, &mut for_bias[lanes..]);
                }
            }
        }
        errors.store(&mut self.errors);
        targets.store(&mut self.targets);
        poison.store(&mut self.poison);
    }
}
