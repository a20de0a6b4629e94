//! The compiled loops over passes, and the choice among them.
//!
//! A kernel is a vector, a rule, a home for the weights and a layout of the rows. All give the same
//! bits, and each is compiled for every back end, so only measured speed justifies another.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase};

use super::calm::largest;
use super::feed::{VECTORS, Wide};
use super::pass::{Halt, Options, PassEnd, end_pass, read, take_turns};
use super::rough::Rough;
use super::rows::Layout;
use super::rule::{Delta, Perceptron, Rule};
use super::sparse::Scattered;
use super::state::LaneState;
use super::striped::{Paired, Striped};
use super::sums::STRIPES;
use super::weights::{Held, Stored, Weights};
use super::{Keep, Learner};
use crate::backend::dispatch;
use crate::vector::{Pack, Vector};

/// Under shuffling each lane has an order of its own, which past this many rows is too much memory.
const LONGEST_SHUFFLE_IN_LANES: usize = 1 << 16;

/// One run alone, lanes that share their rows, or lanes with a tile of their own rows. An unrolled
/// kernel is compiled for its number of features.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    Lone,
    LoneUnrolled,
    Shared,
    SharedUnrolled,
    Tiled,
}

use Kernel::*;

/// What to read, and what is worth coming back for.
#[derive(Default)]
pub struct Stretch<'m, 'a> {
    pub rows: Range<usize>,
    /// The most passes to end. More than one needs `rows` to be all of them.
    pub passes: u64,
    pub live: u64,
    /// The lanes where a settled pass, and where a repeated state, is news.
    pub settling: u64,
    pub searching: u64,
    pub options: Options<'m, 'a>,
}

#[derive(Default)]
pub struct Progress {
    /// The passes that ended, and how the last did.
    pub passes: u64,
    pub end: PassEnd,
    pub halt: Option<Halt>,
}

impl Kernel {
    pub const ALL: [Self; 5] = [Lone, LoneUnrolled, Shared, SharedUnrolled, Tiled];

    pub(super) fn for_one(learner: &Learner) -> Self {
        let plain =
            !learner.is_neuron() && learner.keep() != Keep::Average && !learner.is_weighted();
        let unrolls = plain
            && learner.features <= 4
            && learner.pattern.is_none()
            && learner.job.log.is_none();
        if unrolls && learner.kernels.contains(&LoneUnrolled) { LoneUnrolled } else { Lone }
    }

    /// `None` if the runs are best made one at a time.
    pub(super) fn for_lanes(learner: &Learner) -> Option<Self> {
        let (tiled, neuron) = (learner.is_tiled(), learner.is_neuron());
        let plain = learner.keep() == Keep::Last
            && !learner.is_weighted()
            && !(learner.is_normalised() || learner.is_auto() || learner.activation().is_some());
        let unrolls =
            plain && learner.features <= if neuron { 3 } else { 4 } && !learner.has_curves();
        let kernel = match tiled {
            true => Tiled,
            false if unrolls && learner.kernels.contains(&SharedUnrolled) => SharedUnrolled,
            false => Shared,
        };
        let suits = learner.job.grid.runs() > few(learner)
            && lanes_for(learner, tiled) > 1
            && learner.keep() != Keep::Best
            && !(learner.shuffle
                && (learner.rows() > LONGEST_SHUFFLE_IN_LANES || learner.is_weighted()))
            && (neuron || cannot_overflow(learner));
        (suits && learner.kernels.contains(&kernel)).then_some(kernel)
    }

    pub(super) fn lanes(self, learner: &Learner) -> usize {
        match self {
            Lone | LoneUnrolled => 1,
            SharedUnrolled if learner.backend.width() < 8 || !learner.is_neuron() => 64,
            SharedUnrolled if learner.features == 1 => 64,
            _ => VECTORS * learner.backend.width(),
        }
    }

    pub(super) fn reader(self, learner: &Learner) -> Reader {
        dispatch!(learner.backend, simd => {
            let compiled = self.compiled(learner);
            let reader: Reader = Box::new(move |state, stretch| compiled(simd, state, stretch));
            reader
        })
    }

    fn compiled<S: Simd>(self, learner: &Learner) -> Compiled<S> {
        let (sparse, logged) = (learner.pattern.is_some(), learner.job.log.is_some());
        match (self, learner.is_neuron(), learner.features) {
            (LoneUnrolled, _, 1) => passes::<S, f64, Perceptron<_>, Held<_, 1>, SHARED>,
            (LoneUnrolled, _, 2) => passes::<S, f64, Perceptron<_>, Held<_, 2>, SHARED>,
            (LoneUnrolled, _, 3) => passes::<S, f64, Perceptron<_>, Held<_, 3>, SHARED>,
            (LoneUnrolled, ..) => passes::<S, f64, Perceptron<_>, Held<_, 4>, SHARED>,
            (SharedUnrolled, true, 1) => neurons::<S, Pack<S, 8>, 1>(),
            (SharedUnrolled, true, 2) => neurons::<S, Wide<S>, 2>(),
            (SharedUnrolled, true, _) => neurons::<S, Wide<S>, 3>(),
            (SharedUnrolled, _, 1) => passes::<S, One<S>, Perceptron<_>, Held<_, 1>, IN_TURNS>,
            (SharedUnrolled, _, 2) => passes::<S, One<S>, Perceptron<_>, Held<_, 2>, IN_TURNS>,
            (SharedUnrolled, _, 3) => passes::<S, One<S>, Perceptron<_>, Held<_, 3>, IN_TURNS>,
            (SharedUnrolled, ..) => passes::<S, One<S>, Perceptron<_>, Held<_, 4>, IN_TURNS>,
            (Lone, false, _) if sparse && !logged => passes::<S, f64, Perceptron<_>, Rough, SPARSE>,
            (Lone, neuron, _) if sparse => general::<S, f64, Scattered, SPARSE>(neuron),
            (Lone, neuron, ..=STRIPES) => general::<S, f64, Stored, SHARED>(neuron),
            (Lone, neuron, _) => general::<S, f64, Striped<S>, SHARED>(neuron),
            (Shared, neuron, ..=STRIPES) => general::<S, Wide<S>, Stored, SHARED>(neuron),
            (Shared, neuron, _) => general::<S, Wide<S>, Paired<_>, SHARED>(neuron),
            (Tiled, neuron, _) => general::<S, Wide<S>, Stored, TILED>(neuron),
        }
    }
}

/// A kernel for one learner and its back end.
pub type Reader = Box<dyn Fn(&mut LaneState, &mut Stretch) -> Progress>;
type One<S> = Pack<S, 1>;
type Compiled<S> = fn(S, &mut LaneState, &mut Stretch) -> Progress;

/// AVX-512 has the registers to hold a `V` of plain neurons. Elsewhere single vectors take turns, as
/// perceptrons do everywhere: their chain from row to row is too long for so few runs.
fn neurons<S: Simd, V: Vector<S>, const D: usize>() -> Compiled<S> {
    if const { S::f64s::LEN == 8 } {
        passes::<S, V, Delta<_, true>, Held<V, D>, SHARED>
    } else {
        passes::<S, One<S>, Delta<_, true>, Held<_, D>, IN_TURNS>
    }
}

/// The kernels that take any number of features, one for each rule.
fn general<S: Simd, V: Vector<S>, W: Weights<S, V>, const ROWS: u8>(neuron: bool) -> Compiled<S> {
    if neuron { passes::<S, V, Delta<V>, W, ROWS> } else { passes::<S, V, Perceptron<V>, W, ROWS> }
}

/// The lanes of a `Wide` vector, or 1 where they would not pay.
///
/// A run of many features fills vectors by itself. Lanes then gain too little to pay for a tile
/// or, past 1,024 features, for the cache. And a huge activation may have too narrow a frame.
/// Lanes read only dense rows, and share their sample weights.
pub fn lanes_for(learner: &Learner, tiled: bool) -> usize {
    let suits = learner.features <= if tiled { STRIPES } else { 1024 }
        && learner.pattern.is_none()
        && learner.sample_weight.is_fixed()
        && learner.activation().is_none_or(|it| it.frame(learner.backend, true).lanes() >= 32);
    if suits { VECTORS * learner.backend.width() } else { 1 }
}

/// So few runs take no longer one after the other than side by side.
pub fn few(learner: &Learner) -> usize {
    match learner.features {
        ..=STRIPES => 2,
        features if features <= 64 => 8,
        _ => 8.max(3 * learner.backend.width()),
    }
}

/// Whether no perceptron's sum can overflow in 2^64 updates.
fn cannot_overflow(learner: &Learner) -> bool {
    let size = |all| largest(learner.backend, all);
    let input = size(learner.x.values()).max(1.0);
    let initial = learner.initial.iter().map(|part| size(part.values())).fold(0.0, f64::max);
    let step = size(learner.step.values()) * size(learner.sample_weight.values()).max(1.0);
    let weight = initial + 2e19 * step * input;
    weight * input * ((learner.features + 1) as f64) < 1e300
}

// How lanes come by their rows.
const SHARED: u8 = 0;
const IN_TURNS: u8 = 1;
const TILED: u8 = 2;
const SPARSE: u8 = 3;

#[inline(never)]
fn passes<S: Simd, V: Vector<S>, R: Rule<S, V>, W: Weights<S, V>, const ROWS: u8>(
    simd: S,
    state: &mut LaneState,
    stretch: &mut Stretch,
) -> Progress {
    let rows = state.learner.rows();
    simd.vectorize(
        #[inline(always)]
        || {
            let mut progress = Progress::default();
            loop {
                progress.halt = read_stretch::<S, V, R, W, ROWS>(simd, state, stretch);
                if stretch.rows.end < rows || progress.halt.is_some() {
                    return progress;
                }
                let features = if W::FEATURES > 0 { W::FEATURES } else { state.learner.features };
                let lanes = if ROWS == IN_TURNS { 64 } else { V::LANES };
                let used = if ROWS == IN_TURNS { stretch.used() } else { lanes };
                let end = end_pass::<S, V, R>(simd, &mut state.parts(features, lanes), rows, used);
                let news = end.settled & stretch.settling
                    | (end.repeated | end.anchored) & stretch.searching;
                progress.passes += 1;
                if (news | end.lost) & stretch.live != 0 || progress.passes == stretch.passes {
                    return Progress { end, ..progress };
                }
                if let Some((_, before)) = &mut stretch.options.log {
                    *before += rows as u64;
                }
            }
        },
    )
}

impl Stretch<'_, '_> {
    /// The lanes up to the last that is live.
    #[inline(always)]
    fn used(&self) -> usize {
        64 - self.live.leading_zeros() as usize
    }
}

#[inline(always)]
fn read_stretch<S: Simd, V: Vector<S>, R: Rule<S, V>, W: Weights<S, V>, const ROWS: u8>(
    simd: S,
    state: &mut LaneState,
    stretch: &mut Stretch,
) -> Option<Halt> {
    let features = if W::FEATURES > 0 { W::FEATURES } else { state.learner.features };
    let parts = &mut state.parts(features, if ROWS == IN_TURNS { 64 } else { V::LANES });
    let (feed, range) = (parts.feed, stretch.rows.clone());
    if const { ROWS == IN_TURNS } {
        take_turns::<S, V, R, W>(simd, parts, range, stretch.used());
        return None;
    }
    let log = stretch.options.log.as_mut().filter(|_| W::FEATURES == 0);
    let log = log.map(|(log, before)| (&mut **log, *before));
    let options = Options { until_update: stretch.options.until_update, ..Options::default() };
    if const { V::LANES == 1 } && (ROWS == SPARSE || feed.is_shuffled() || log.is_some()) {
        let layout = if ROWS == SPARSE { Layout::Sparse } else { Layout::Ordered };
        let rows = feed.rows(layout, features, 1);
        return read::<S, V, R, W>(simd, parts, rows, range, Options { log, ..options });
    }
    let layout = if ROWS == TILED { Layout::Tiled } else { Layout::Shared };
    read::<S, V, R, W>(simd, parts, feed.rows(layout, features, V::LANES), range, options)
}
