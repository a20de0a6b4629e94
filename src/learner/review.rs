//! Closes a pass: compares each lane's state with its earlier ones.

use fearless_simd::Simd;

use super::bank::{self, Parts};
use crate::vector::Vector;

/// A pass moved the weights only by rounding if it moved them this much, relative to the largest.
pub const JITTER: f64 = 4.0 * f64::EPSILON;

/// One bit for each lane.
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

impl Review {
    /// Adds the review of a vector that starts at this lane.
    #[inline(always)]
    pub fn join(&mut self, vector: Self, first: usize) {
        self.finite |= vector.finite << first;
        self.settled |= vector.settled << first;
        self.repeated |= vector.repeated << first;
        self.anchored |= vector.anchored << first;
    }
}

/// Also makes each finite state the previous one.
#[inline(always)]
pub fn review<S: Simd, V: Vector<S>>(simd: S, parts: Parts, rows: usize, neuron: bool) -> Review {
    let Parts { mut scalars, blocks: [state, previous, anchor, _] } = parts;
    let stride = scalars.stride();
    let (zero, rows) = (V::splat(simd, 0.0), V::splat(simd, rows as i64 as f64));
    let (mut moved, mut size, mut poison, mut astray) = (zero, zero, zero, zero);
    let others = previous.chunks_exact(stride).zip(anchor.chunks_exact(stride));
    for (now, (previous, anchor)) in state.chunks_exact(stride).zip(others) {
        let now = V::load(simd, now);
        moved = (now - V::load(simd, previous)).abs().greatest(moved);
        size = now.abs().greatest(size);
        poison = poison + now * zero;
        astray = astray + (now - V::load(simd, anchor)).abs();
    }
    let (finite, repeated) = (poison.eq(zero), moved.eq(zero));
    for (now, previous) in state.chunks_exact(stride).zip(previous.chunks_exact_mut(stride)) {
        V::load(simd, now).store_where(simd, finite, previous);
    }

    let settled = if neuron {
        let tol = V::load(simd, scalars.row(bank::LIMIT));
        moved.le(tol.greatest(size * V::splat(simd, JITTER)))
    } else {
        // A repeat keeps the old count, from which the updates of one lap follow.
        let updates = V::load(simd, scalars.row(bank::UPDATES));
        updates.store_where(simd, zero.lt(moved), scalars.row(bank::PREVIOUS_UPDATES));
        rows.add_to(simd, scalars.row(bank::CLOCK));
        let last_update = V::load(simd, scalars.row(bank::LAST_UPDATE));
        (last_update - rows).store(scalars.row(bank::LAST_UPDATE));
        last_update.le(V::splat(simd, bank::PASS_START))
    };
    Review {
        finite: V::bits(finite),
        settled: V::bits(settled & finite),
        repeated: V::bits(repeated & finite),
        anchored: V::bits(astray.eq(zero)),
    }
}
