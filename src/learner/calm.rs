//! Tells from the size of its weights alone that a snapshot has not diverged.
//!
//! Scoring each snapshot on every row would make a learning curve quadratic in its length.

use fearless_simd::Simd;

use super::feed::Wide;
use super::rows::Data;
use super::state::{LaneState, PerLane};
use super::sums::{dot, sum_over};
use super::verdict::EXPLODED;
use super::{Keep, Learner};
use crate::backend::{Backend, dispatch};
use crate::vector::{Vector, lanes_in};

/// Squares of sizes between this and its inverse can be summed with no overflow or underflow.
const HUGE: f64 = 1e100;

#[derive(Default)]
pub struct Calm<'a> {
    /// For each lane, the sum of its weights' sizes that is sure to do no harm.
    limits: PerLane,
    /// The data last looked at, and their limit.
    last: (Data<'a>, f64),
}

impl Learner<'_> {
    /// Whether there are snapshots, and their scores could at most change their status. If that is
    /// wanted, the lanes' weights must bound the outputs, and the loss must not be weighted.
    pub(super) fn can_be_calm(&self) -> bool {
        let bounded = self.activation().is_none() && !self.is_weighted();
        self.job.budgets.size > 1
            && self.keep() == Keep::Last
            && !(self.is_auto() || self.is_scored())
            && (bounded || !self.is_judged())
    }
}

impl<'a> Calm<'a> {
    /// Finds the limits of lanes that have been given new runs.
    pub fn start(&mut self, lanes: u64, state: &LaneState<'a>) {
        for lane in lanes_in(lanes) {
            let (data, last) = (state.feed.source(lane).data, self.last.0);
            if !(std::ptr::eq(data.x, last.x) && std::ptr::eq(data.y, last.y)) {
                self.last = (data, limit(state.learner, data));
            }
            self.limits[lane] = self.last.1;
        }
    }

    /// The lanes whose scores could not change their status.
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S, state: &LaneState) -> u64 {
        if state.lanes == 1 {
            return u64::from(sum_over(&state.now, &state.now, |w, _| w.abs()) < self.limits[0]);
        }
        let mut calm = 0;
        for first in (0..state.lanes).step_by(Wide::<S>::LANES) {
            let mut sum = Wide::<S>::splat(simd, 0.0);
            for row in 0..=state.learner.features {
                sum = sum + Wide::load(simd, &state.now[row * state.lanes + first..]).abs();
            }
            calm |= Wide::<S>::bits(sum.lt(Wide::load(simd, &self.limits[first..]))) << first;
        }
        calm
    }
}

fn limit(learner: &Learner, data: Data) -> f64 {
    if !learner.is_judged() {
        return f64::INFINITY;
    }
    // Outputs up to half of `sqrt(EXPLODED)` times the targets' root mean square leave a loss of
    // about a quarter of what has exploded.
    let sum = match (dot(data.y, data.y) / data.y.len() as f64).sqrt() {
        _ if !learner.is_neuron() => HUGE,
        level if 1.0 / HUGE < level && level < HUGE => level * EXPLODED.sqrt() / 2.0,
        _ => 0.0,
    };
    sum / largest(learner.backend, data.x).max(1.0)
}

/// The largest magnitude of some finite numbers, whose bits are in the same order.
pub fn largest(backend: Backend, values: &[f64]) -> f64 {
    let bits = dispatch!(backend, _simd => {
        values.iter().fold(0, |most, x| most.max(x.abs().to_bits().cast_signed()))
    });
    f64::from_bits(bits.cast_unsigned())
}
