//! Tells from the size of its weights alone that a snapshot has not diverged.
//!
//! Scoring each snapshot on every row would make a learning curve quadratic in its length.

use super::state::LaneState;
use super::sums::dot;
use super::verdict::EXPLODED;
use super::{Keep, Learner};
use crate::status::size;
use crate::vector::lanes_in;

/// Squares of sizes between this and its inverse can be summed with no overflow or underflow.
const HUGE: f64 = 1e100;

pub struct Calm {
    /// The largest feature of any row, and the largest sum that is sure to do no harm.
    input: f64,
    sum: f64,
}

impl Calm {
    /// `None` where there are no snapshots, or the lanes' weights do not bound the outputs, or
    /// the loss is weighted.
    pub fn of(learner: &Learner) -> Option<Self> {
        let bounded =
            learner.keep() == Keep::Last && !learner.is_auto() && learner.activation().is_none();
        if learner.job.budgets.size == 1 || !bounded || learner.is_weighted() {
            return None;
        }
        // Outputs up to half of `sqrt(EXPLODED)` times the targets' root mean square leave a loss
        // of about a quarter of what has exploded.
        let harmless = |y| match (dot(y, y) / learner.rows() as f64).sqrt() {
            level if 1.0 / HUGE < level && level < HUGE => level * EXPLODED.sqrt() / 2.0,
            _ => 0.0,
        };
        let sets = learner.y.values().chunks_exact(learner.rows());
        let sum = if learner.is_neuron() { sets.map(harmless).fold(HUGE, f64::min) } else { HUGE };
        Some(Self { input: size(learner.x.values().iter().copied()).max(1.0), sum })
    }

    /// Those of these lanes whose scores could not change their status.
    pub fn among(&self, lanes: u64, state: &LaneState) -> u64 {
        let is_calm = |lane| state.get(lane).map(f64::abs).sum::<f64>() * self.input < self.sum;
        lanes_in(lanes).fold(0, |calm, lane| calm | u64::from(is_calm(lane)) << lane)
    }
}
