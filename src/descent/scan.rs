//! Searches a block's trail for the lanes that need attention.

use fearless_simd::Simd;

use super::lane::Shape;
use crate::program::ROUNDS;
use crate::vector::{Aligned, Vector, first_lanes};

/// The loop over the rounds from 1, written out: it is a large share of all the work, and the
/// compiler does not unroll it.
macro_rules! each_round {
    ($r:ident => $body:block) => {
        const _: () = assert!(ROUNDS == 16);
        each_round!($r => $body 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    };
    ($r:ident => $body:block $($round:literal)+) => {
        $({
            let $r: usize = $round;
            $body
        })+
    };
}

/// What `scan` keeps for each lane, as rows of floats.
pub struct Watch {
    lanes: usize,
    pub tol: [f64; 64],
    /// Blocks until a budget or a checkpoint is due.
    pub countdown: [f64; 64],
    /// Set for each lane found: the first round that passed the step test, or 0 if none did.
    pub passed: [f64; 64],
    /// For each variable, its value at the last checkpoint.
    pub anchor: Aligned,
    /// The variable that was last seen still moving, and so is worth asking first.
    witness: usize,
    /// The lanes that passed in the last block. Their neighbours are likely to be next.
    passing: u64,
}

impl Watch {
    pub fn new(lanes: usize, variables: usize) -> Self {
        let anchor = Aligned::filled(lanes * variables, f64::NAN);
        let (tol, countdown, passed) = ([0.0; 64], [0.0; 64], [0.0; 64]);
        Self { lanes, tol, countdown, passed, anchor, witness: 0, passing: 0 }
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
    pub fn scan<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        trail: &[f64],
        shape: Shape,
        live: u64,
    ) -> u64 {
        let Shape { lanes, variables } = shape;
        let round = lanes * variables;
        let was_passing = std::mem::take(&mut self.passing);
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
            let likely = variables == 1 && (was_passing >> first) & first_lanes(V::LANES) != 0;
            for _ in 0..if likely { 0 } else { variables } {
                let path = &trail[variable * lanes + first..][..ROUNDS * round + V::LANES];
                let (mut least, mut old) = (V::splat(simd, f64::INFINITY), V::load(simd, path));
                each_round!(r => {
                    let new = V::load(simd, &path[r * round..]);
                    (least, old) = ((new - old).abs().least(least), new);
                });
                let _ = old;
                hopeful &= !V::bits(tol.lt(least));
                if hopeful == 0 {
                    self.witness = variable;
                    break;
                }
                variable = if variable + 1 == variables { 0 } else { variable + 1 };
            }
            let mut passed = zero;
            if hopeful != 0 {
                let path = &trail[first..][..ROUNDS * round + (variables - 1) * lanes + V::LANES];
                each_round!(back => {
                    let (r, mut still) = (ROUNDS + 1 - back, V::mask(simd, true));
                    for at in (0..variables).map(|variable| r * round + variable * lanes) {
                        let change = V::load(simd, &path[at..]) - V::load(simd, &path[at - round..]);
                        still = still & change.abs().le(tol);
                    }
                    passed = V::select(still, V::splat(simd, r as f64), passed);
                });
                self.passing |= V::bits(zero.lt(passed)) << first;
            }
            passed.store(&mut self.passed[first..]);

            let countdown = V::load(simd, &self.countdown[first..]) - V::splat(simd, 1.0);
            countdown.store(&mut self.countdown[first..]);
            let mut quiet = zero.lt(countdown) & passed.eq(zero);
            let (mut repeated, mut anchored) = (V::mask(simd, true), V::mask(simd, true));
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
