//! Searches a block's trail for the lanes that need attention.

use fearless_simd::Simd;

use super::lane::Shape;
use crate::program::ROUNDS;
use crate::status::Status;
use crate::vector::{Aligned, Vector, first_lanes};

/// The round of a block that stops a run, and why. They are the last bits of a float just above 1,
/// so that vectors can choose among stops, and compare them. A cycle and then `NONE` are the largest.
#[derive(Clone, Copy)]
pub struct Stop(f64);

impl Stop {
    /// Nothing stops the run in this block.
    pub const NONE: Self = Self::new(ROUNDS + 1, Status::Exhausted);

    #[inline(always)]
    pub const fn new(round: usize, status: Status) -> Self {
        let goes_on = matches!(status, Status::Cycle | Status::Exhausted) as u64;
        Self(f64::from_bits(
            1.0_f64.to_bits() | goes_on << 16 | (status as u64) << 8 | round as u64,
        ))
    }

    #[inline(always)]
    pub fn round(self) -> u64 {
        self.0.to_bits() & 0xff
    }

    /// The round and status of a run's end, if its budget has so many iterations `left`.
    #[inline(always)]
    pub fn within(self, left: u64) -> (u64, i8) {
        let stop = (self.round(), (self.0.to_bits() >> 8) as i8);
        std::hint::select_unpredictable(stop.0 <= left, stop, (left, Status::Exhausted as i8))
    }
}

/// The stop for passing the step test in each round.
static PASSES: [f64; ROUNDS] = {
    let (mut passes, mut round) = ([0.0; ROUNDS], 0);
    while round < ROUNDS {
        passes[round] = Stop::new(round + 1, Status::Converged).0;
        round += 1;
    }
    passes
};

/// What `scan` keeps for each lane, as rows of floats.
pub struct Watch {
    pub tol: [f64; 64],
    /// Blocks until a budget or a checkpoint is due.
    pub countdown: [f64; 64],
    /// For each variable, its value at the last checkpoint, or NaN before the first.
    pub anchor: Aligned,
    stops: [f64; 64],
    /// The variable that was last seen still moving, and so is worth asking first.
    witness: usize,
}

/// Sets of lanes.
#[derive(Default)]
pub struct Found {
    /// Those that converged or diverged.
    pub stopped: u64,
    /// Those, and the ones that are on a cycle or have reached a budget or a checkpoint.
    pub any: u64,
}

impl Watch {
    pub fn new(Shape { lanes, variables, .. }: Shape) -> Self {
        let anchor = Aligned::filled(lanes * variables, f64::NAN);
        let [tol, countdown, stops] = [[0.0; 64]; 3];
        Self { tol, countdown, anchor, stops, witness: 0 }
    }

    /// The first round at which a lane passed the step test, or else stopped being finite. Failing
    /// those, a cycle if it ended the block where it began it, or at its anchor.
    #[inline(always)]
    pub fn stop(&self, lane: usize) -> Stop {
        Stop(self.stops[lane])
    }

    #[inline(always)]
    pub fn cycling(&self, lanes: usize) -> u64 {
        let cycle = Stop::new(ROUNDS, Status::Cycle).0;
        (0..lanes).fold(0, |cycling, lane| cycling | u64::from(self.stops[lane] == cycle) << lane)
    }

    #[inline(always)]
    pub fn scan<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        trail: &[f64],
        shape: Shape,
        live: u64,
    ) -> Found {
        let Shape { lanes, variables, rounds } = shape;
        let row = lanes * variables;
        let (start, later) = trail[..(rounds + 1) * row].split_at(row);
        let (states, end) = (|| later.chunks_exact(row), &later[later.len() - row..]);
        let mut found = Found::default();
        for first in (0..lanes).step_by(V::LANES) {
            let live = (live >> first) & first_lanes(V::LANES);
            if live == 0 {
                continue;
            }
            macro_rules! load {
                ($state:expr, $variable:expr) => {
                    V::load(simd, &$state[$variable * lanes + first..])
                };
            }
            macro_rules! stop {
                ($round:expr, $status:ident) => {
                    V::splat(simd, Stop::new($round, Status::$status).0)
                };
            }
            let (none, back) = (V::splat(simd, Stop::NONE.0), stop!(ROUNDS, Cycle));
            let (tol, all) = (V::load(simd, &self.tol[first..]), V::mask(simd, true));

            let (mut finite, mut repeated, mut anchored) = (all, all, all);
            for variable in 0..variables {
                let x = load!(end, variable);
                finite = finite & x.finite(simd);
                repeated = repeated & x.eq(load!(start, variable));
                anchored = anchored & x.eq(load!(self.anchor, variable));
            }

            let mut stops = V::select((repeated ^ all) & (anchored ^ all), none, back);
            if !V::bits(finite) & live != 0 {
                // No state is finite again, so the round is one more than those that are.
                let mut round = stop!(1, Diverged);
                for state in states() {
                    let mut finite = all;
                    for variable in 0..variables {
                        finite = finite & load!(state, variable).finite(simd);
                    }
                    round = round.tally(finite);
                }
                stops = V::select(finite, stops, round);
            }

            // A lane cannot have passed if one variable moved too far in every round. For vectors of
            // one variable, asking that costs as much as the test itself.
            let (mut hopeful, mut variable) = (live, self.witness.min(variables - 1));
            for _ in 0..if variables == 1 && lanes > 1 { 0 } else { variables } {
                let (mut least, mut old) = (V::splat(simd, f64::INFINITY), load!(start, variable));
                for state in states() {
                    let new = load!(state, variable);
                    (least, old) = ((new - old).abs().least(least), new);
                }
                hopeful &= !V::bits(tol.lt(least));
                if hopeful == 0 {
                    self.witness = variable;
                    break;
                }
                variable = if variable + 1 == variables { 0 } else { variable + 1 };
            }
            if hopeful != 0 {
                for ((new, old), stop) in states().zip(trail.chunks_exact(row)).zip(&PASSES).rev() {
                    let mut still = all;
                    for variable in 0..variables {
                        still = still & (load!(new, variable) - load!(old, variable)).abs().le(tol);
                    }
                    stops = V::select(still, V::splat(simd, *stop), stops);
                }
            }
            stops.store(&mut self.stops[first..]);

            let countdown = V::load(simd, &self.countdown[first..]) - V::splat(simd, 1.0);
            countdown.store(&mut self.countdown[first..]);
            let quiet = V::splat(simd, 0.0).lt(countdown) & none.le(stops);
            found.stopped |= (V::bits(stops.lt(back)) & live) << first;
            found.any |= (!V::bits(quiet) & live) << first;
        }
        found
    }
}
