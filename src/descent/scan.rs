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

    /// Those of the `live` lanes that passed the step test, stopped being finite, came back to
    /// where they began the block or to their anchor, or are due.
    #[inline(always)]
    pub fn scan(&mut self, backend: Backend, trail: &[f64], live: u64) -> u64 {
        match (self.lanes, self.variables) {
            (1, 1) => dispatch!(backend, simd => self.scan_as::<_, f64>(simd, trail, 1, 1, 1)),
            (1, d) => dispatch!(backend, simd => self.scan_as::<_, f64>(simd, trail, 1, d, 1)),
            (lanes, 1) => {
                dispatch!(backend, simd => self.scan_as::<_, Pack<_, 1>>(simd, trail, lanes, 1, live))
            }
            (lanes, d) => {
                dispatch!(backend, simd => self.scan_as::<_, Pack<_, 1>>(simd, trail, lanes, d, live))
            }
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
                let path = &trail[variable * lanes + first..][..ROUNDS * round + V::LANES];
                // Two running minima halve the time spent waiting on either.
                let mut least = [V::splat(simd, f64::INFINITY); 2];
                let mut old = V::load(simd, path);
                for r in 1..=ROUNDS {
                    let new = V::load(simd, &path[r * round..]);
                    least[r % 2] = (new - old).abs().least(least[r % 2]);
                    old = new;
                }
                hopeful &= !V::bits(tol.lt(least[0].least(least[1])));
                if hopeful == 0 {
                    self.witness = variable;
                    break;
                }
                variable = if variable + 1 == variables { 0 } else { variable + 1 };
            }
            let mut passed = zero;
            if hopeful != 0 {
                let path = &trail[first..][..ROUNDS * round + (variables - 1) * lanes + V::LANES];
                for r in (1..=ROUNDS).rev() {
                    let mut still = zero.eq(zero);
                    for variable in 0..variables {
                        let old = V::load(simd, &path[(r - 1) * round + variable * lanes..]);
                        let new = V::load(simd, &path[r * round + variable * lanes..]);
                        still = still & (new - old).abs().le(tol);
                    }
                    passed = V::select(still, V::splat(simd, r as f64), passed);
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
