//! Searches a block's trail for the lanes that stopped, or came back.

use fearless_simd::Simd;

use super::lanes::Shape;
use crate::program::ROUNDS;
use crate::run::{Events, Stop};
use crate::status::Status;
use crate::vector::{Aligned, Vector, first_lanes, power_of_two};

/// A round and a status as one float, so that vectors can choose among them. The least wins: the
/// earliest, and in one round divergence, then `until`, then the step test.
const fn code(round: usize, status: Status) -> f64 {
    let rank = match status {
        Status::Diverged => 0,
        Status::Stopped => 1,
        _ => 2,
    };
    power_of_two(52) + (round << 8 | rank << 4 | status as usize) as f64
}

/// After a block in which no more lanes stopped, most vectors are unlikely to have a stop.
const FEW: u32 = 1;
const ROUND: f64 = 256.0;
const NONE: f64 = code(ROUNDS + 1, Status::Exhausted);

static PASSES: [f64; ROUNDS] = {
    let (mut passes, mut round) = ([0.0; ROUNDS], 0);
    while round < ROUNDS {
        passes[round] = code(round + 1, Status::Converged);
        round += 1;
    }
    passes
};

pub struct Scanner {
    /// For each watched slot, its value at the last checkpoint, or NaN before the first.
    pub anchor: Aligned,
    stops: [f64; 64],
    /// Where a lane passed the step test, what else would have stopped it.
    otherwise: [f64; 64],
    /// The variable that was last seen still moving, and so is worth asking first.
    witness: usize,
    /// How many lanes stopped in the last block.
    stopped: u32,
}

impl Scanner {
    pub fn new(shape: Shape) -> Self {
        let anchor = Aligned::filled(shape.lanes * shape.watched, f64::NAN);
        Self { anchor, stops: [NONE; 64], otherwise: [NONE; 64], witness: 0, stopped: 0 }
    }

    #[inline(always)]
    pub fn stop(&self, lane: usize) -> Stop {
        let bits = self.stops[lane].to_bits();
        Stop { offset: (bits >> 8 & 0xff) as i64 - ROUNDS as i64, status: (bits & 0xf) as i8 }
    }

    /// Makes a lane converge at the end of the block, or not stop at all.
    pub fn overrule(&mut self, lane: usize, converged: bool) {
        self.stops[lane] = if converged { code(ROUNDS, Status::Converged) } else { NONE };
    }

    /// Takes back a lane's pass of the step test, and says whether something else stops it.
    pub fn veto(&mut self, lane: usize) -> bool {
        self.stops[lane] = self.otherwise[lane];
        self.stops[lane] < NONE
    }

    #[inline(always)]
    pub fn scan<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        trail: &[f64],
        tols: &[f64],
        shape: Shape,
        live: u64,
    ) -> Events {
        let Shape { lanes, variables, watched, rounds, .. } = shape;
        let row = lanes * shape.block;
        let (start, later) = trail[..(rounds + 1) * row].split_at(row);
        let (states, end) = (|| later.chunks_exact(row), &later[later.len() - row..]);
        let mut events = Events::default();
        for first in (0..lanes).step_by(V::LANES) {
            let live = (live >> first) & first_lanes(V::LANES);
            if live == 0 {
                self.stops[first..][..V::LANES].fill(NONE);
                continue;
            }
            macro_rules! load {
                ($state:expr, $slot:expr) => {
                    V::load(simd, &$state[$slot * lanes + first..])
                };
            }
            macro_rules! splat {
                ($value:expr) => {
                    V::splat(simd, $value)
                };
            }
            let (all, mut stops) = (V::mask(simd, true), splat!(NONE));
            let (mut finite, mut sound, mut repeated, mut anchored) = (all, all, all, all);
            for variable in 0..variables {
                finite = finite & load!(end, variable).finite(simd);
            }
            for slot in 0..watched {
                let x = load!(end, slot);
                sound = if slot < variables { sound } else { sound & x.eq(x) };
                repeated = repeated & x.same_bits(load!(start, slot));
                anchored = anchored & x.same_bits(load!(self.anchor, slot));
            }

            if let Some(slot) = shape.stop {
                // It is 0 until the run ends, and then NaN, 1 for a small step or 2 for `until`.
                let flagged = !V::bits(load!(end, slot).eq(splat!(0.0))) & live;
                let searched = if flagged == 0 { 0 } else { rounds };
                for (round, state) in states().take(searched).enumerate().rev() {
                    let [diverged, stopped, converged] =
                        [Status::Diverged, Status::Stopped, Status::Converged]
                            .map(|status| code(round + 1, status));
                    let flag = load!(state, slot);
                    stops = V::select(flag.eq(splat!(1.0)), splat!(converged), stops);
                    stops = V::select(splat!(1.0).lt(flag), splat!(stopped), stops);
                    stops = V::select(flag.eq(flag), stops, splat!(diverged));
                }
            }
            if !V::bits(finite) & live != 0 {
                // What the slot does not watch is never finite again, so count the rounds that are.
                let (mut round, mut so_far) = (splat!(code(1, Status::Diverged)), all);
                for state in states() {
                    for variable in 0..variables {
                        so_far = so_far & load!(state, variable).finite(simd);
                    }
                    round = round + splat!(ROUND).only(so_far);
                }
                stops = V::select(finite, stops, round.least(stops));
            }

            // A lane cannot have passed if one variable moved too far in every round. For vectors of
            // one variable, asking that costs over half as much as the test itself.
            let (tol, mut variable) =
                (V::load(simd, &tols[first..]).abs(), self.witness.min(variables - 1));
            let mut hopeful = if shape.step_test { live } else { 0 };
            let asks = shape.step_test && (variables > 1 || lanes == 1 || self.stopped <= FEW);
            for _ in 0..if asks { variables } else { 0 } {
                let (mut least, mut old) = (splat!(f64::INFINITY), load!(start, variable));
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
                let mut passed = splat!(NONE);
                for ((new, old), stop) in states().zip(trail.chunks_exact(row)).zip(&PASSES).rev() {
                    let mut moves = (load!(new, 0) - load!(old, 0)).exceeds(tol);
                    for variable in 1..variables {
                        moves = moves | (load!(new, variable) - load!(old, variable)).exceeds(tol);
                    }
                    passed = V::select(moves, passed, splat!(*stop));
                }
                stops.store(&mut self.otherwise[first..]);
                stops = stops.least(passed);
            }
            stops.store(&mut self.stops[first..]);
            events.stopped |= (V::bits(stops.lt(splat!(NONE))) & live) << first;
            events.repeated |= (V::bits((repeated | anchored) & sound) & live) << first;
        }
        self.stopped = events.stopped.count_ones();
        events
    }
}
