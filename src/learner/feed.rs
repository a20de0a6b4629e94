//! Makes rows ready for a set of lanes.
//!
//! Lanes that differ in data or order get a transposed tile. All others share the first source.

use std::ops::Range;
use std::rc::Rc;

use fearless_simd::Simd;

use super::Learner;
use super::rows::{Data, Layout, Rows};
use super::shuffle::permute;
use super::standard::Standard;
use crate::backend::dispatch;
use crate::vector::{Aligned, Pack, Vector, lanes_in, prefetch};

/// Floats in a tile that holds whole data sets, and so is filled once for each run.
const KEPT_TILE: usize = 1 << 20;
/// Floats in a tile that is filled again and again.
const PASSING_TILE: usize = 1 << 11;
/// How many features and targets ahead memory is asked for. A CPU cannot follow so many data sets.
const FEATURES_AHEAD: usize = 128;
const TARGETS_AHEAD: usize = 16;

/// The vector of lanes whose weights stay in memory, and so of any tile.
pub type Wide<S> = Pack<S, VECTORS>;
pub const VECTORS: usize = 4;

/// What a run reads, and what it shuffles that by.
#[derive(Clone, Default)]
pub struct Source<'a> {
    pub data: Data<'a>,
    pub seed: u64,
    /// Rows to read in place of the user's.
    pub standard: Option<Rc<Standard>>,
}

impl Source<'_> {
    #[inline(always)]
    fn rows(&self) -> Data<'_> {
        self.standard.as_ref().map_or(self.data, |it| it.data(self.data))
    }
}

pub struct Feed<'a> {
    learner: &'a Learner<'a>,
    lanes: usize,
    sources: Vec<Source<'a>>,
    /// Each lane's order for this pass; empty for the rows' own.
    orders: Vec<u32>,
    /// Whether this pass has the same rows in the same order, the first, in every lane.
    in_step: bool,
    /// Empty if all lanes read the same rows.
    tile: Aligned,
    tiled: Range<usize>,
    /// The lanes whose part of the tile is out of date.
    stale: u64,
}

impl<'a> Feed<'a> {
    pub fn new(learner: &'a Learner<'a>, lanes: usize, tiled: bool) -> Self {
        let (rows, row) = (learner.rows(), (learner.features + 1) * lanes);
        let tiled = match rows * row {
            _ if lanes == 1 || !tiled => 0,
            whole if whole <= KEPT_TILE && !learner.shuffle => rows,
            _ => (PASSING_TILE / row).max(4).min(rows),
        };
        Self {
            learner,
            lanes,
            sources: vec![Source::default(); if tiled > 0 { lanes } else { 1 }],
            orders: Vec::new(),
            tile: if tiled > 0 { Aligned::filled(tiled * row, 0.0) } else { Aligned::default() },
            tiled: 0..tiled,
            stale: 0,
            in_step: false,
        }
    }

    pub fn is_tiled(&self) -> bool {
        !self.tiled.is_empty()
    }

    /// Gives lanes their sources.
    #[inline(always)]
    pub fn assign(&mut self, sources: impl IntoIterator<Item = (usize, Source<'a>)>) {
        for (lane, source) in sources {
            if !self.is_tiled() {
                self.sources[0] = source;
                return;
            }
            let (old, new) = (self.sources[lane].data, source.data);
            self.stale |=
                u64::from(!std::ptr::eq(old.x, new.x) || !std::ptr::eq(old.y, new.y)) << lane;
            self.sources[lane] = source;
        }
    }

    #[inline(always)]
    pub fn source(&self, lane: usize) -> &Source<'a> {
        &self.sources[if self.is_tiled() { lane } else { 0 }]
    }

    /// Which row of its data set a lane reads at this place in the pass.
    pub fn number(&self, lane: usize, index: usize) -> usize {
        let first = if self.in_step { 0 } else { lane * self.learner.rows() };
        self.orders.get(first + index).map_or(index, |&number| number as usize)
    }

    /// Draws the orders for a pass, given each live lane's epoch.
    pub fn shuffle(&mut self, live: u64, epoch: impl Fn(usize) -> u64) {
        let rows = self.learner.rows();
        self.orders.resize(self.lanes * rows, 0);
        let draw = |lane: usize| (self.sources[lane].seed, epoch(lane));
        let first = draw(live.trailing_zeros() as usize);
        self.in_step = !self.learner.is_stacked() && lanes_in(live).all(|lane| draw(lane) == first);
        for lane in lanes_in(live).take(if self.in_step { 1 } else { self.lanes }) {
            let (seed, epoch) = draw(lane);
            let at = if self.in_step { 0 } else { lane * rows };
            permute(&mut self.orders[at..][..rows], seed, epoch);
        }
        self.stale = u64::MAX;
    }

    /// Goes back to the rows' own order.
    pub fn unshuffle(&mut self) {
        if self.is_shuffled() {
            self.orders.clear();
            (self.in_step, self.stale) = (!self.learner.is_stacked(), u64::MAX);
        }
    }

    /// Makes ready as many of the `wanted` rows as it can, and says where they end.
    #[inline(always)]
    pub fn prepare(&mut self, wanted: Range<usize>, live: u64) -> usize {
        if !self.is_tiled() {
            return wanted.end;
        }
        if !self.tiled.contains(&wanted.start) {
            self.tiled = wanted.start..wanted.start + self.tiled.len();
            self.stale = u64::MAX;
        }
        if self.stale & live != 0 {
            self.refresh(live);
        }
        wanted.end.min(self.tiled.end)
    }

    /// Fills a long tile a piece at a time, which stays in the cache from one lane to the next.
    fn refresh(&mut self, live: u64) {
        let piece = (PASSING_TILE / ((self.learner.features + 1) * self.lanes)).max(4);
        let end = self.tiled.end.min(self.learner.rows());
        // Each arm is compiled with its constants.
        dispatch!(self.learner.backend, simd => for first in (self.tiled.start..end).step_by(piece) {
            for lane in lanes_in(self.stale & live).take(if self.in_step { 1 } else { self.lanes }) {
                let rows = first..end.min(first + piece);
                match self.learner.features {
                    features if self.in_step => self.transpose::<_, Wide<_>>(simd, lane, rows, features),
                    1 => self.transpose::<_, f64>(simd, lane, rows, 1),
                    2 => self.transpose::<_, f64>(simd, lane, rows, 2),
                    3 => self.transpose::<_, f64>(simd, lane, rows, 3),
                    4 => self.transpose::<_, f64>(simd, lane, rows, 4),
                    features => self.transpose::<_, f64>(simd, lane, rows, features),
                }
            }
        });
        self.stale &= !live;
    }

    /// Puts a lane's rows into the tile: into that lane alone, or into all if `V` is that wide.
    #[inline(always)]
    fn transpose<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        lane: usize,
        rows: Range<usize>,
        features: usize,
    ) {
        let (lanes, data) = (Wide::<S>::LANES, self.sources[lane].rows());
        // The remainder changes nothing, but spares the loop its bounds checks.
        let first = if V::LANES == 1 { lane % lanes } else { 0 };
        let order = self.orders.get(first * data.y.len()..).unwrap_or_default();
        let len = (features + 1) * lanes;
        let tile = self.tile[(rows.start - self.tiled.start) * len..].chunks_exact_mut(len);
        for (to, index) in tile.zip(rows) {
            let index = order.get(index).map_or(index, |&number| number as usize);
            let row = data.row(index, features);
            if order.is_empty() {
                prefetch(row.as_ptr().wrapping_add(FEATURES_AHEAD));
                prefetch(data.y.as_ptr().wrapping_add(index + TARGETS_AHEAD));
            }
            for (to, &x) in to.chunks_exact_mut(lanes).zip(row) {
                V::splat(simd, x).store(&mut to[first..]);
            }
            V::splat(simd, data.y[index]).store(&mut to[features * lanes + first..]);
        }
    }

    pub fn is_shuffled(&self) -> bool {
        !self.orders.is_empty()
    }

    /// The sizes are its own, which a kernel knows as constants.
    #[inline(always)]
    pub fn rows(&self, layout: Layout, features: usize, lanes: usize) -> Rows<'_> {
        let (data, order) = (self.sources[0].rows(), &self.orders);
        Rows { layout, features, data, order, tile: &self.tile, first: self.tiled.start, lanes }
    }
}
