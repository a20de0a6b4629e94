//! Searches a block's trail for the lanes that need attention.

use fearless_simd::Simd;

use crate::backend::{Backend, dispatch};
use crate::program::ROUNDS;
use crate::vector::{Aligned, Pack, Vector, first_lanes};

/// What `scan` keeps for each lane, as rows of floats.
pub struct Watch {
    lanes: usize,
    variables: usize,
    pub tol: [f64; 64],
    /// Blocks until a budget or a checkpoint is due.
    pub countdown: [f64; 64],
    /// Set for each lane found: the first round that passed the step test, or 0 if none did.
    pub passed: [f64; 64],
    /// For each variable, its value at the last checkpoint.
    pub anchor: Aligned,
    /// The variable that was last seen still moving, and so is worth asking first.
    witness: usize,
}

impl Watch {
    pub fn new(lanes: usize, variables: usize) -> Self {
        let anchor = Aligned::filled(lanes * variables, f64::NAN);
        let (tol, countdown, passed) = ([0.0; 64], [0.0; 64], [0.0; 64]);
        Self { lanes, variables, tol, countdown, passed, anchor, witness: 0 }
    }

    /// For a watch of one lane: takes over a lane of another.
    pub fn adopt(&mut self, other: &Self, lane: usize) {
        (self.tol[0], self.countdown[0]) = (other.tol[lane], other.countdown[lane]);
        let anchor = other.anchor[lane..].iter().step_by(other.lanes);
        self.anchor.iter_mut().zip(anchor).for_each(|(to, &x)| *to = x);
    }

    /// Those of the `live` lanes that passed the step test, stopped being finite, came back to
    /// where they began the block or to their anchor, or are due.
    #[inline(always)]
    pub fn scan(&mut self, backend: Backend, trail: &[f64], live: u64) -> u64 {
        macro_rules! scan {
            ($vector:ty, $lanes:expr, $variables:expr) => {
                dispatch!(backend, simd => {
                    self.scan_as::<_, $vector>(simd, trail, $lanes, $variables, live)
                })
            };
        }
        let in_fours = self.lanes.is_multiple_of(4 * backend.width());
        match (self.lanes, self.variables) {
            (1, 1) => scan!(f64, 1, 1),
            (1, variables) => scan!(f64, 1, variables),
            (lanes, 1) if in_fours => scan!(Pack<_, 4>, lanes, 1),
            (lanes, variables) if in_fours => scan!(Pack<_, 4>, lanes, variables),
            (lanes, variables) => scan!(Pack<_, 1>, lanes, variables),
        }
    }

    #[inline(always)]
    fn scan_as<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        trail: &[f64],
        lanes: usize,
        variables: usize,
        live: u64,
    ) -> u64 {
        let round = lanes * variables;
        let (before, after) = trail.split_at(round);
        let mut found = 0;
        for first in (0..lanes).step_by(V::LANES) {
            let live = (live >> first) & first_lanes(V::LANES);
            if live == 0 {
                continue;
            }
            let tol = V::load(simd, &self.tol[first..]);
            let zero = V::splat(simd, 0.0);

            // A lane cannot have passed if one variable moved too far in every round.
            let (mut hopeful, mut variable) = (live, self.witness.min(variables - 1));
            for _ in 0..variables {
                let at = variable * lanes + first;
                let mut least = V::splat(simd, f64::INFINITY);
                let mut old = V::load(simd, &before[at..]);
                for state in after.chunks_exact(round) {
                    let new = V::load(simd, &state[at..]);
                    (least, old) = ((new - old).abs().least(least), new);
                }
                hopeful &= !V::bits(tol.lt(least));
                if hopeful == 0 {
                    self.witness = variable;
                    break;
                }
                variable = if variable + 1 == variables { 0 } else { variable + 1 };
            }
            let mut passed = zero;
            if hopeful != 0 {
                let mut number = V::splat(simd, ROUNDS as f64);
                for (old, new) in trail.chunks_exact(round).zip(after.chunks_exact(round)).rev() {
                    let mut still = zero.eq(zero);
                    for at in (0..variables).map(|variable| variable * lanes + first) {
                        still = still
                            & (V::load(simd, &new[at..]) - V::load(simd, &old[at..])).abs().le(tol);
                    }
                    passed = V::select(still, number, passed);
                    number = number - V::splat(simd, 1.0);
                }
            }
            passed.store(&mut self.passed[first..]);

            let countdown = V::load(simd, &self.countdown[first..]) - V::splat(simd, 1.0);
            countdown.store(&mut self.countdown[first..]);
            let mut quiet = zero.lt(countdown) & passed.eq(zero);
            let (mut repeated, mut anchored) = (zero.eq(zero), zero.eq(zero));
            for variable in 0..variables {
                let at = variable * lanes + first;
                let last = V::load(simd, &trail[ROUNDS * round + at..]);
                quiet = quiet & last.finite(simd);
                repeated = repeated & last.eq(V::load(simd, &trail[at..]));
                anchored = anchored & last.eq(V::load(simd, &self.anchor[at..]));
            }
            found |= ((!V::bits(quiet) | V::bits(repeated) | V::bits(anchored)) & live) << first;
        }
        found
    }
}
