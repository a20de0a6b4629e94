//! The memory of a set of lanes that read rows in step.
//!
//! A state is a row of lanes for each weight, and then one for the bias. No perceptron's state holds
//! -0.0, so adding zero to it is the same as not updating it.

use std::ops::{Deref, DerefMut};

use super::feed::{Feed, Source};
use super::rows::Data;
use super::{Keep, Learner, Model};
use crate::program::Frame;
use crate::run::Cursor;
use crate::run::lane_sets::{beside, collect, deal, fill};
use crate::vector::{Aligned, lanes_in};

/// A float for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct PerLane([f64; 64]);

impl Default for PerLane {
    fn default() -> Self {
        Self([0.0; 64])
    }
}

impl Deref for PerLane {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.0
    }
}

impl DerefMut for PerLane {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.0
    }
}

/// Keeps `last_update` positive, so that a maximum can set it. A blend there would be compiled
/// to a masked store, which is very slow on some CPUs.
pub const PASS_START: f64 = (1_u64 << 52) as f64;

#[derive(Default)]
pub struct Scalars {
    /// A neuron's: the run's number, as the bits of an integer, and its settings.
    pub number: PerLane,
    pub step: PerLane,
    pub tol: PerLane,
    pub epsilon: PerLane,
    /// Either's, if it is wanted: that of the last row read.
    pub squared_error: PerLane,
    /// What that is worked out from, at once. The kernels that make curves leave them.
    pub sum: PerLane,
    pub target: PerLane,
    /// The rest are a perceptron's.
    pub threshold: PerLane,
    /// For each label, the multiple of a wrong row to add, and the sum from which class 1 begins.
    pub signed_steps: [PerLane; 2],
    pub edges: [PerLane; 2],
    /// The rows read before this pass.
    pub clock: PerLane,
    /// `PASS_START` plus the rows of this pass read up to the last update, or less if that was in
    /// an earlier pass.
    pub last_update: PerLane,
    /// Counts, as the bits of integers: now, in the previous state, at the anchor, and in one lap.
    pub updates: PerLane,
    pub previous_updates: PerLane,
    pub anchor_updates: PerLane,
    pub lap_updates: PerLane,
}

impl Scalars {
    #[rustfmt::skip]
    fn rows(&mut self) -> [&mut PerLane; 16] {
        let Self {
            number, step, tol, epsilon, threshold, signed_steps: [down, up], edges: [low, high],
            clock, last_update, updates, previous_updates, anchor_updates, lap_updates, squared_error, ..
        } = self;
        [
            number, step, tol, epsilon, threshold, down, up, low, high,
            clock, last_update, updates, previous_updates, anchor_updates, lap_updates, squared_error,
        ]
    }
}

pub struct LaneState<'a> {
    pub learner: &'a Learner<'a>,
    pub lanes: usize,
    /// The operations that one row takes.
    pub row_cost: usize,
    /// The rows that take a millisecond or so.
    pub slice: usize,
    pub scalars: Box<Scalars>,
    /// The state now, at the start of this pass, and at the last checkpoint.
    pub now: Aligned,
    pub previous: Aligned,
    pub anchor: Aligned,
    /// For an average: each update times the rows read before it, summed.
    pub lagged: Aligned,
    pub feed: Feed<'a>,
    /// What `take_turns` remembers of each row of data.
    pub streaks: Vec<u8>,
    pub activation: Option<Frame<'a>>,
}

/// A `LaneState` taken apart, so that a kernel keeps each piece's address and size in registers.
pub struct Parts<'m, 'a> {
    pub context: Context<'m, 'a>,
    pub lanes: usize,
    pub now: &'m mut [f64],
    pub previous: &'m mut [f64],
    pub anchor: &'m [f64],
    pub lagged: &'m mut [f64],
    pub feed: &'m Feed<'a>,
    pub streaks: &'m mut [u8],
}

/// What a rule works with.
pub struct Context<'m, 'a> {
    pub scalars: &'m mut Scalars,
    pub activation: Option<&'m mut Frame<'a>>,
    pub features: usize,
    pub fit_bias: bool,
    pub normalised: bool,
}

/// One lane's floats, and what it reads.
pub struct Saved<'a>(Vec<f64>, Source<'a>);

impl<'a> LaneState<'a> {
    /// Unless they are `tiled`, all lanes read the same rows.
    pub fn new(learner: &'a Learner<'a>, lanes: usize, tiled: bool) -> Self {
        let activation = learner.activation().map(|it| it.frame(learner.backend, lanes > 1));
        // Sparse rows share out the work that the end of a pass does on every weight.
        let cells = match learner.pattern {
            Some(_) => (learner.x.size + learner.features) / learner.rows(),
            None => learner.features,
        };
        let cost = 4 * cells + 8 + activation.as_ref().map_or(0, Frame::cost);
        let state = || Aligned::filled((learner.features + 1) * lanes, 0.0);
        Self {
            learner,
            lanes,
            row_cost: lanes * cost,
            slice: (1_usize << 22).div_ceil(lanes * cost),
            scalars: Box::default(),
            now: state(),
            previous: state(),
            anchor: state(),
            lagged: if learner.keep() == Keep::Average { state() } else { Aligned::default() },
            feed: Feed::new(learner, lanes, tiled),
            streaks: Vec::new(),
            activation,
        }
    }

    /// The sizes are its own, which a kernel knows as constants.
    #[inline(always)]
    pub fn parts(&mut self, features: usize, lanes: usize) -> Parts<'_, 'a> {
        let len = (features + 1) * lanes;
        Parts {
            context: Context {
                scalars: &mut self.scalars,
                activation: self.activation.as_mut(),
                features,
                fit_bias: self.learner.fit_bias,
                normalised: self.learner.is_normalised(),
            },
            lanes,
            now: &mut self.now[..len],
            previous: &mut self.previous[..len],
            anchor: &self.anchor[..len],
            lagged: &mut self.lagged,
            feed: &self.feed,
            streaks: &mut self.streaks,
        }
    }

    /// One lane of one of its states.
    pub fn lane<'s>(
        &self,
        state: &'s [f64],
        lane: usize,
    ) -> impl Iterator<Item = f64> + Clone + use<'s> {
        let lanes = self.lanes;
        (0..self.learner.features + 1).map(move |row| state[row * lanes + lane])
    }

    /// A lane's weights and bias.
    pub fn get(&self, lane: usize) -> impl Iterator<Item = f64> + Clone {
        self.lane(&self.now, lane)
    }

    /// The same in the user's units, in the memory of any `spare` vector.
    #[inline(always)]
    pub fn model(&self, lane: usize, mut spare: Vec<f64>) -> Vec<f64> {
        spare.clear();
        spare.extend(self.get(lane));
        self.feed.source(lane).standard.iter().for_each(|standard| standard.leave(&mut spare));
        spare
    }

    pub fn set(&mut self, lane: usize, values: impl IntoIterator<Item = f64>) {
        set_lane(&mut self.now, self.lanes, lane, values);
    }

    /// Puts these lanes at the start of the runs that the cursor stands on.
    pub fn start(&mut self, lanes: u64, cursor: &Cursor<'a>) {
        let (learner, it, width) = (self.learner, &mut *self.scalars, self.lanes);
        match learner.model {
            Model::Neuron { tol, epsilon, .. } => {
                deal((cursor.run() as u64..).map(f64::from_bits), lanes, &mut it.number);
                cursor.deal(&learner.step, lanes, &mut it.step);
                cursor.deal(&tol, lanes, &mut it.tol);
                epsilon.inspect(|epsilon| cursor.deal(epsilon, lanes, &mut it.epsilon));
            }
            Model::Perceptron { threshold, margin, .. } => {
                let ([down, up], [low, high]) = (&mut it.signed_steps, &mut it.edges);
                cursor.deal(&learner.step, lanes, up);
                beside(down, up, lanes, |down, up| *down = -*up);
                cursor.deal(&threshold, lanes, low);
                beside(&mut it.threshold, low, lanes, |threshold, low| *threshold = *low);
                cursor.deal(&margin, lanes, high);
                beside(low, high, lanes, |low, high| (*low, *high) = (*low - *high, *low + *high));
                fill(PASS_START, lanes, &mut it.last_update);
                for count in [&mut it.updates, &mut it.previous_updates, &mut it.clock] {
                    fill(0.0, lanes, count);
                }
            }
        }
        if learner.wants_squared_error {
            fill(f64::NAN, lanes, &mut it.squared_error);
        }
        let mut first = 0;
        for argument in &learner.initial {
            let rows = &mut self.now[first * width..][..argument.size * width];
            if width == 1 {
                rows.copy_from_slice(cursor.items(argument).next().expect("there is a run"));
            } else {
                for (row, part) in argument.parts().enumerate() {
                    cursor.deal(&part, lanes, &mut rows[row * width..]);
                }
            }
            first += argument.size;
        }
        each_weight(&mut self.now, &mut self.previous, width, lanes, |now, previous| {
            (*now, *previous) = (*now + 0.0, *now + 0.0)
        });
        each_weight(&mut self.anchor, &mut self.now, width, lanes, |anchor, _| *anchor = f64::NAN);
        each_weight(&mut self.lagged, &mut self.now, width, lanes, |lagged, _| *lagged = 0.0);
        let data = cursor.items(&learner.x).zip(cursor.items(&learner.y));
        // Lanes share their sample weights.
        let sample_weight = cursor.items(&learner.sample_weight).next().unwrap_or_default();
        let sources = data.zip(cursor.values(&learner.seed)).map(|((x, y), seed)| Source {
            data: Data { x, y, pitch: learner.pitch, pattern: learner.pattern, sample_weight },
            seed: seed as u64,
            standard: None,
        });
        self.feed.assign(lanes_in(lanes).zip(sources));
    }

    /// Gives the lanes from `first` on what it takes to score and report those of another.
    pub fn receive(&mut self, first: usize, other: &Self, lanes: u64) {
        let (to, from) = (&mut *self.scalars, &*other.scalars);
        if self.learner.is_neuron() {
            collect(&from.number, lanes, &mut to.number[first..]);
            collect(&from.step, lanes, &mut to.step[first..]);
            collect(&from.tol, lanes, &mut to.tol[first..]);
            if self.learner.is_normalised() {
                collect(&from.epsilon, lanes, &mut to.epsilon[first..]);
            }
        } else {
            collect(&from.threshold, lanes, &mut to.threshold[first..]);
            collect(&from.updates, lanes, &mut to.updates[first..]);
        }
        if self.learner.wants_squared_error {
            collect(&from.squared_error, lanes, &mut to.squared_error[first..]);
        }
        let (to, from) = (&mut self.now[first..], &*other.now);
        if self.lanes == 1 && other.lanes == 1 {
            to.copy_from_slice(from);
        } else {
            for row in 0..self.learner.features + 1 {
                collect(&from[row * other.lanes..], lanes, &mut to[row * self.lanes..]);
            }
        }
        let data = lanes_in(lanes).map(|lane| other.feed.source(lane).data);
        self.feed.assign((first..).zip(data.map(|data| Source { data, ..Source::default() })));
    }

    /// Keeps the states of these lanes to compare later ones with.
    pub fn drop_anchor(&mut self, lanes: u64) {
        let (it, copy) = (&mut *self.scalars, |to: &mut f64, from: &mut f64| *to = *from);
        beside(&mut it.anchor_updates, &mut it.updates, lanes, copy);
        each_weight(&mut self.anchor, &mut self.now, self.lanes, lanes, copy);
    }

    pub fn save(&mut self, lane: usize) -> Saved<'a> {
        let mut floats = Vec::with_capacity(16 + 4 * (self.learner.features + 1));
        self.each_float(lane, |float| floats.push(*float));
        Saved(floats, self.feed.source(lane).clone())
    }

    pub fn restore(&mut self, lane: usize, Saved(floats, source): Saved<'a>) {
        let mut floats = floats.into_iter();
        self.each_float(lane, |float| *float = floats.next().expect("the lanes are alike"));
        self.feed.assign([(lane, source)]);
    }

    fn each_float(&mut self, lane: usize, mut visit: impl FnMut(&mut f64)) {
        self.scalars.rows().into_iter().for_each(|row| visit(&mut row[lane]));
        for state in [&mut self.now, &mut self.previous, &mut self.anchor, &mut self.lagged] {
            state.chunks_exact_mut(self.lanes).for_each(|row| visit(&mut row[lane]));
        }
    }
}

/// Calls `visit` with these lanes of a state that is `width` lanes wide, beside those of another.
#[inline(always)]
fn each_weight(
    state: &mut [f64],
    other: &mut [f64],
    width: usize,
    lanes: u64,
    visit: impl Fn(&mut f64, &mut f64),
) {
    if width == 1 {
        return state.iter_mut().zip(other).for_each(|(one, other)| visit(one, other));
    }
    for (row, other) in state.chunks_mut(width).zip(other.chunks_mut(width)) {
        beside(row, other, lanes, &visit);
    }
}

/// Sets one lane of a state that has so many `lanes`.
pub fn set_lane(
    state: &mut [f64],
    lanes: usize,
    lane: usize,
    values: impl IntoIterator<Item = f64>,
) {
    values.into_iter().enumerate().for_each(|(row, value)| state[row * lanes + lane] = value);
}
