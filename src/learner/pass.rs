//! The loop over rows and the end of a pass, written once for every kernel.
//!
//! Only a lone run tests each sum. Among lanes, a sum that is not finite leaves a neuron's state so
//! for good, and a perceptron's is known not to arise.

use std::ops::Range;

use fearless_simd::Simd;

use super::rows::{Data, Layout, Rows};
use super::rule::Rule;
use super::state::{PASS_START, Parts};
use super::weights::Weights;
use crate::run::Log;
use crate::vector::{Pack, Vector};

/// A pass moved the weights only by rounding if it moved them this much, relative to the largest.
pub const JITTER: f64 = 4.0 * f64::EPSILON;

#[derive(Default)]
pub struct Options<'m, 'a> {
    /// The first lane of the vector, and the place in the pass of row 0.
    pub first: usize,
    pub offset: usize,
    /// For one lane: whether to stop after an update.
    pub until_update: bool,
    /// For one lane: a log, and the iterations before this pass.
    pub log: Option<(&'m mut Log<'a>, u64)>,
}

/// Why one lane stopped before the end of its rows.
#[derive(Clone, Copy)]
pub enum Halt {
    /// This row's sum is not finite.
    Overflow(usize),
    /// The row before this one made an update.
    Update(usize),
}

/// Learns from a range of one or more `rows`, in one vector of lanes.
#[inline(always)]
pub fn read<S: Simd, V: Vector<S>, R: Rule<S, V>, W: Weights<S, V>>(
    simd: S,
    parts: &mut Parts,
    rows: Rows,
    range: Range<usize>,
    Options { first, offset, until_update, mut log }: Options,
) -> Option<Halt> {
    let Parts { ref mut context, lanes: stride, ref mut now, ref mut lagged, .. } = *parts;
    let (lone, features) = (V::LANES == 1, context.features);
    let (memory, bias_row) = now.split_at_mut(features * stride);
    let (memory, bias_row) = (&mut memory[first..], &mut bias_row[first..]);
    let mut rule = R::load(simd, context, first);
    let (mut weights, mut bias) = (W::load(simd, memory, stride), V::load(simd, bias_row));

    let mut halt = None;
    // One test here spares the loop one for each target.
    assert!(rows.layout == Layout::Tiled || range.end <= rows.data.y.len());
    let mut row = rows.get(range.start);
    let mut products = weights.advance(simd, memory, None, row);
    for index in range.start.. {
        let sum =
            weights.sum(memory, products, bias, row, |sum| rule.accepts(simd, context, sum, row));
        // A lone perceptron's rows are mostly too cheap to bear this test.
        if (!lone || R::IS_NEURON) && W::FEATURES == 0 && index + 1 >= range.end {
            sum.store(&mut context.scalars.sum);
            row.target::<S, V>(simd).store(&mut context.scalars.target);
        }
        if lone
            && let Some((log, before)) = &mut log
            && log.next == *before + index as u64 + 1
        {
            let mut rest = [0.0, 0.0, row.number as i64 as f64];
            bias.store(&mut rest);
            sum.store(&mut rest[1..]);
            if log.width > rest.len() {
                weights.store(memory, stride);
                log.write(memory.iter().copied());
            }
            log.write(rest);
            log.end_row();
        }
        // Among lanes with few features, a mispredicted branch costs more than an idle update.
        if (lone || W::FEATURES == 0) && V::all(rule.accepts(simd, context, sum, row)) {
            if index + 1 >= range.end {
                break;
            }
            row = rows.get(index + 1);
            products = weights.advance(simd, memory, None, row);
            continue;
        }
        let poison = sum * V::splat(simd, 0.0);
        if lone && !V::all(poison.eq(poison)) {
            halt = Some(Halt::Overflow(index));
            break;
        }
        // No unrolled kernel is chosen for weighted rows.
        let weight = rows.data.sample_weight.get(row.number).copied().filter(|_| W::FEATURES == 0);
        let k = rule.respond(simd, context, sum, row, (offset + index + 1) as i64 as f64, weight);
        if context.fit_bias {
            bias = bias + k;
        }
        if !R::IS_NEURON && W::FEATURES == 0 && !lagged.is_empty() {
            let clock = V::load(simd, &context.scalars.clock);
            let lag = (clock + V::splat(simd, index as i64 as f64)) * k;
            let (for_weights, for_bias) = lagged.split_at_mut(features * V::LANES);
            if let Some(entries) = row.entries {
                let mut k = [0.0];
                lag.store(&mut k);
                entries.add_to(for_weights, k[0]);
            } else {
                for (j, memory) in for_weights.chunks_exact_mut(V::LANES).enumerate() {
                    (lag * row.feature(simd, j)).add_to(simd, memory);
                }
            }
            if context.fit_bias {
                lag.add_to(simd, for_bias);
            }
        }
        if index + 1 >= range.end || (lone && !R::IS_NEURON && until_update) {
            halt = (index + 1 < range.end).then_some(Halt::Update(index + 1));
            weights.advance(simd, memory, Some((k, row)), row);
            break;
        }
        let next = rows.get(index + 1);
        (products, row) = (weights.advance(simd, memory, Some((k, row)), next), next);
    }
    bias.store(bias_row);
    weights.store(memory, stride);
    rule.store(context);
    halt
}

/// Learns from a range of rows in the first `used` of 64 lanes, more than the registers hold.
///
/// With few registers, the way to keep many vectors in flight is to leave them in memory and visit
/// each in turn. Neighbouring perceptrons tend to be right about the same rows, pass after pass,
/// so a row is first tested in every lane unless its streak says that it has kept failing that test.
#[inline(always)]
pub fn take_turns<S: Simd, V: Vector<S>, R: Rule<S, V>, W: Weights<S, V>>(
    simd: S,
    parts: &mut Parts,
    range: Range<usize>,
    used: usize,
) {
    /// Vectors that are visited with no test between them for the last lane in use.
    const UNROLLED: usize = 4;
    /// A pass stops testing once this many more tests have failed than succeeded.
    const PATIENCE: isize = 12;

    let (features, mut credit) = (W::FEATURES, PATIENCE);
    let data = parts.feed.rows(Layout::Shared, features, 64).data;
    let groups = used.div_ceil(UNROLLED * V::LANES).min(64 / (UNROLLED * V::LANES));
    for index in range {
        // The row is copied so that it stays in registers.
        let (mut x, y) = ([0.0; 4], [data.y[index]]);
        x[..features].copy_from_slice(data.row(index, features));
        let data = Data { x: &x, y: &y, ..Data::default() };
        let rows = Rows { data, features, ..Rows::default() };
        if !R::IS_NEURON && credit > 0 {
            let streak = &mut parts.streaks[index];
            *streak = streak.wrapping_add(1);
            if *streak <= 2 || streak.is_multiple_of(16) {
                let (row, mut accepted) = (rows.get(0), V::mask(simd, true));
                for group in 0..groups {
                    for vector in 0..UNROLLED {
                        let first = (group * UNROLLED + vector) * V::LANES;
                        let memory = &mut parts.now[first..];
                        let sum = W::load(simd, memory, 64).advance(simd, memory, None, row)
                            + V::load(simd, &memory[features * 64..]);
                        let rule = R::load(simd, &parts.context, first);
                        accepted = accepted & rule.accepts(simd, &parts.context, sum, row);
                    }
                }
                if V::all(accepted) {
                    (*streak, credit) = (0, credit + 1);
                    continue;
                }
                credit -= 1;
            }
        }
        for group in 0..groups {
            for vector in 0..UNROLLED {
                let first = (group * UNROLLED + vector) * V::LANES;
                let options = Options { first, offset: index, ..Options::default() };
                read::<S, V, R, W>(simd, parts, rows, 0..1, options);
            }
        }
    }
}

/// Sets of lanes, by how their states compare with earlier ones.
#[derive(Clone, Copy, Default)]
pub struct PassEnd {
    /// The state is not finite.
    pub lost: u64,
    /// A perceptron made no update, or a neuron's state hardly moved.
    pub settled: u64,
    /// The state is the previous one, and the state is the anchor.
    pub repeated: u64,
    pub anchored: u64,
}

/// Ends a pass of so many `rows` in the first `used` lanes. Each finite state becomes the previous.
#[inline(always)]
pub fn end_pass<S: Simd, V: Vector<S>, R: Rule<S, V>>(
    simd: S,
    parts: &mut Parts,
    rows: usize,
    used: usize,
) -> PassEnd {
    let Parts { ref mut context, lanes, ref now, ref mut previous, anchor, .. } = *parts;
    let (zero, rows) = (V::splat(simd, 0.0), V::splat(simd, rows as i64 as f64));
    let (it, mut end) = (&mut *context.scalars, PassEnd::default());
    for vector in 0..used.div_ceil(V::LANES).min(lanes / V::LANES) {
        let first = vector * V::LANES;
        let places = (0..context.features + 1).map(|row| row * lanes + first);
        let (states, long) = ([&**now, &**previous, anchor], V::LANES == 1 && now.len() > 64);
        let [moved, size, poison, astray] = if long && !R::IS_NEURON {
            // Its first difference is enough, and a state that is not finite ends at the next row.
            [now != previous, false, false, *now != anchor].map(|it| V::splat(simd, it.into()))
        } else if long {
            compare_long(simd, states).map(|value| V::splat(simd, value))
        } else {
            compare::<S, V>(simd, states, places.clone())
        };
        let finite = poison.eq(zero);
        if long && V::all(finite) {
            previous.copy_from_slice(now);
        } else {
            for at in places {
                V::load(simd, &now[at..]).store_where(simd, finite, &mut previous[at..]);
            }
        }

        let settled = if R::IS_NEURON {
            moved.le(V::load(simd, &it.tol[first..]).greatest(size * V::splat(simd, JITTER)))
        } else {
            // A repeat keeps the old count, from which the updates of one lap follow.
            let updates = V::load(simd, &it.updates[first..]);
            updates.store_where(simd, zero.lt(moved), &mut it.previous_updates[first..]);
            rows.add_to(simd, &mut it.clock[first..]);
            let last_update = V::load(simd, &it.last_update[first..]);
            (last_update - rows).store(&mut it.last_update[first..]);
            last_update.le(V::splat(simd, PASS_START))
        };
        end.lost |= V::bits(!finite) << first;
        end.settled |= V::bits(settled & finite) << first;
        end.repeated |= V::bits(moved.eq(zero) & finite) << first;
        end.anchored |= V::bits(astray.eq(zero)) << first;
    }
    end
}

/// Over these places: the largest move and the largest size, and sums that are zero only if the
/// state is finite, and only if it is the anchor.
#[inline(always)]
fn compare<S: Simd, V: Vector<S>>(
    simd: S,
    [now, previous, anchor]: [&[f64]; 3],
    places: impl Iterator<Item = usize>,
) -> [V; 4] {
    let zero = V::splat(simd, 0.0);
    let [mut moved, mut size, mut poison, mut astray] = [zero; 4];
    for at in places {
        let now = V::load(simd, &now[at..]);
        moved = (now - V::load(simd, &previous[at..])).abs().greatest(moved);
        size = now.abs().greatest(size);
        poison = poison + now * zero;
        astray = astray + (now - V::load(simd, &anchor[at..])).abs();
    }
    [moved, size, poison, astray]
}

/// `compare` for one run that fills vectors by itself. Sparse rows may have far more weights than
/// a pass has entries.
#[inline(always)]
fn compare_long<S: Simd>(simd: S, states: [&[f64]; 3]) -> [f64; 4] {
    let (len, lanes) = (states[0].len(), Pack::<S, 1>::LANES);
    // The last vector overlaps the one before, which does no harm.
    let places = (0..len.div_ceil(lanes)).map(|vector| (vector * lanes).min(len - lanes));
    let mut parts = [[0.0; 8]; 4];
    for (vector, part) in compare::<S, Pack<S, 1>>(simd, states, places).into_iter().zip(&mut parts)
    {
        vector.store(part);
    }
    let [moved, size, poison, astray] = parts.map(<[f64; 8]>::into_iter);
    [moved.fold(0.0, f64::max), size.fold(0.0, f64::max), poison.sum(), astray.sum()]
}
