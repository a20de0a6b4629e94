//! The loop over rows and passes, written once for every recipe.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::Simd;

use super::bank::{self, Bank, Parts};
use super::recipe::{MOST_HELD, Recipe};
use super::review::{Review, review};
use super::rows::{Data, Row, Rows};
use super::rule::Rule;
use super::weights::Weights;
use crate::sweep::Log;
use crate::vector::{Vector, first_lanes};

/// Groups that are tested together for a row that changes none of them.
const BATCH: usize = 8;
/// A pass stops testing once this many more tests have failed than succeeded.
const PATIENCE: isize = 12;

/// What to read, and what is worth coming back for.
pub struct Task {
    /// A lone run's iterations before this pass.
    pub clock: u64,
    pub rows: Range<usize>,
    /// The most passes to close. More than one needs `rows` to be all of them.
    pub passes: u64,
    pub live: u64,
    /// The lanes where a settled pass, and where a repeated state, is news.
    pub settling: u64,
    pub searching: u64,
}

#[derive(Default)]
pub struct Progress {
    /// The passes closed, the review of the last, and the lanes for which that holds news.
    pub passes: u64,
    pub review: Review,
    pub news: u64,
    /// A bank of one lane stops before a row whose sum is not finite.
    pub overflowed: Option<usize>,
}

pub trait Kernel {
    /// The lanes in a group, and the groups.
    fn shape(&self) -> [usize; 2];
    fn advance(&self, bank: &mut Bank, task: &Task) -> Progress;
}

pub struct Compiled<S, R>(pub S, pub PhantomData<R>);

impl<S: Simd, R: Recipe<S>> Kernel for Compiled<S, R> {
    fn shape(&self) -> [usize; 2] {
        [R::Vector::LANES, if R::GROUPED { 64 / R::Vector::LANES } else { 1 }]
    }

    fn advance(&self, bank: &mut Bank, task: &Task) -> Progress {
        self.0.vectorize(
            #[inline(always)]
            || advance::<S, R>(self.0, bank, task),
        )
    }
}

#[inline(always)]
fn advance<S: Simd, R: Recipe<S>>(simd: S, bank: &mut Bank, task: &Task) -> Progress {
    let Bank { job, rows, ref mut memory, ref feed, ref mut activation, ref mut log, .. } = *bank;
    let features = if R::FEATURES > 0 { R::FEATURES } else { bank.features };
    let (lanes, fit_bias) = (R::Vector::LANES, job.fit_bias);
    let group_len = bank::group_len(features, lanes);
    let used = 64 - task.live.leading_zeros() as usize;
    let groups = if R::GROUPED { used.div_ceil(lanes) } else { 1 };
    let memory = &mut memory[..groups * group_len];
    macro_rules! parts {
        ($group:expr) => {
            Parts::of($group, job, features, lanes, activation.as_mut())
        };
    }

    // The loop for any number of features needs every register, so it gets a function of its own.
    macro_rules! read {
        ($rows:expr, $range:expr, $log:expr) => {{
            let parts = parts!(memory);
            if R::FEATURES == 0 {
                apart(
                    simd,
                    #[inline(always)]
                    || read::<S, R>(simd, parts, $rows, $range, 0, fit_bias, $log),
                )
            } else {
                read::<S, R>(simd, parts, $rows, $range, 0, fit_bias, None)
            }
        }};
    }

    let mut progress = Progress::default();
    loop {
        let range = task.rows.clone();
        if R::GROUPED {
            // With few registers, the way to keep many vectors in flight is to leave them in
            // memory and visit each in turn. The row is copied so that it stays in registers.
            let Data { x, y } = feed.data();
            let mut credit = PATIENCE;
            for index in range {
                let (mut copy, y) = ([0.0; MOST_HELD], &[y[index]]);
                copy[..features].copy_from_slice(&x[index * features..][..features]);
                let row = Data { x: &copy, y };
                // Neighbouring perceptrons tend to be right about the same rows.
                let mut right = 0;
                for batch in memory.chunks_exact_mut(BATCH * group_len).take_while(|_| credit > 0) {
                    let mut accepted = R::Vector::mask(simd, true);
                    for group in batch.chunks_exact_mut(group_len) {
                        accepted = accepted & accepts::<S, R>(simd, parts!(group), row);
                    }
                    if R::Vector::bits(accepted) != first_lanes(lanes) {
                        break;
                    }
                    right += BATCH * group_len;
                }
                credit += if right > 0 { 1 } else { -1 };
                for group in memory[right..].chunks_exact_mut(group_len) {
                    read::<S, R>(simd, parts!(group), row, 0..1, index, fit_bias, None);
                }
            }
        } else if R::TILED {
            read!(feed.tile(), range, None);
        } else {
            let clock = task.clock + progress.passes * rows as u64;
            let log = log.as_mut().map(|log| (log, clock));
            progress.overflowed = match (feed.shuffled(), log.filter(|_| R::FEATURES == 0)) {
                (None, None) => read!(feed.data(), range, None),
                (None, log) if lanes == 1 => read!(feed.data(), range, log),
                (Some(rows), log) if lanes == 1 => read!(rows, range, log),
                _ => unreachable!("lanes keep no log, and shuffle into a tile"),
            };
        }
        if task.rows.end < rows || progress.overflowed.is_some() {
            return progress;
        }

        let mut found = Review::default();
        for (index, group) in memory.chunks_exact_mut(group_len).enumerate() {
            found.join(
                review::<S, R::Vector>(simd, parts!(group), rows, R::Rule::IS_NEURON),
                index * lanes,
            );
        }
        let news =
            found.settled & task.settling | (found.repeated | found.anchored) & task.searching;
        progress.passes += 1;
        if (news | !found.finite) & task.live != 0 || progress.passes == task.passes {
            return Progress { review: found, news, ..progress };
        }
    }
}

#[inline(never)]
fn apart<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

/// The lanes that the first of the `rows` is known to leave as they are.
#[inline(always)]
fn accepts<S: Simd, R: Recipe<S>>(
    simd: S,
    parts: Parts,
    rows: impl Rows<S, R::Vector>,
) -> <R::Vector as Vector<S>>::Mask {
    let Parts { scalars, blocks: [state, ..] } = parts;
    let (weights, bias) = state.split_at_mut(state.len() - R::Vector::LANES);
    let row = rows.stream(0..1, R::FEATURES).next().expect("there is a row");
    let products = R::Weights::open(simd, weights).advance(simd, None, row);
    R::Rule::open(simd, scalars).accepts(simd, products + R::Vector::load(simd, bias), row)
}

/// Learns from a range of `rows`, whose first is row `offset` of the pass. A log comes with the
/// iterations before this pass.
#[inline(always)]
fn read<S: Simd, R: Recipe<S>>(
    simd: S,
    parts: Parts,
    rows: impl Rows<S, R::Vector>,
    range: Range<usize>,
    offset: usize,
    fit_bias: bool,
    mut log: Option<(&mut Log, u64)>,
) -> Option<usize> {
    let lanes = R::Vector::LANES;
    let Parts { scalars, blocks: [state, _, _, lagged] } = parts;
    let (weights, bias_row) = state.split_at_mut(state.len() - lanes);
    let clock = R::Vector::load(simd, &scalars.rows[bank::CLOCK * lanes..]);
    let mut rule = R::Rule::open(simd, scalars);
    let mut weights = R::Weights::open(simd, weights);
    let mut bias = R::Vector::load(simd, bias_row);
    let features = weights.features();

    let mut overflowed = None;
    let mut stream = rows.stream(range.clone(), features);
    let mut row = stream.next()?;
    let mut products = weights.advance(simd, None, row);
    for index in range.start.. {
        let sum = products + bias;
        if let Some((log, before)) = &mut log
            && log.next == *before + index as u64 + 1
        {
            let mut rest = [0.0, 0.0, rows.number(index) as i64 as f64];
            bias.store(&mut rest);
            sum.store(&mut rest[1..]);
            weights.record(log);
            log.write(rest);
            log.end_row();
        }
        let poison = sum * R::Vector::splat(simd, 0.0);
        if lanes == 1 && R::Vector::bits(poison.eq(poison)) == 0 {
            overflowed = Some(index);
            break;
        }
        // Among lanes with few features, a mispredicted branch costs more than an idle update.
        if (lanes == 1 || R::FEATURES == 0)
            && R::Vector::bits(rule.accepts(simd, sum, row)) == first_lanes(lanes)
        {
            let Some(next) = stream.next() else { break };
            (products, row) = (weights.advance(simd, None, next), next);
            continue;
        }
        let k = rule.respond(simd, sum, row, (offset + index + 1) as i64 as f64);
        if fit_bias {
            bias = bias + k;
        }
        if R::Rule::AVERAGES {
            let lag = (clock + R::Vector::splat(simd, (offset + index) as i64 as f64)) * k;
            let (for_weights, for_bias) = lagged.split_at_mut(features * lanes);
            for (j, memory) in for_weights.chunks_exact_mut(lanes).enumerate() {
                (lag * row.feature(simd, j)).add_to(simd, memory);
            }
            if fit_bias {
                lag.add_to(simd, for_bias);
            }
        }
        let Some(next) = stream.next() else {
            weights.advance(simd, Some((k, row)), row);
            break;
        };
        (products, row) = (weights.advance(simd, Some((k, row)), next), next);
    }
    bias.store(bias_row);
    weights.close();
    rule.close();
    overflowed
}
