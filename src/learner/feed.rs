//! Supplies rows to lanes: the same row to all, or each lane's own from a transposed tile.

use std::ops::Range;

use fearless_simd::Simd;

use super::shuffle::permute;
use crate::vector::{Aligned, Vector, lanes_in};

/// A data set, row after row.
#[derive(Clone, Copy, Default)]
pub struct Data<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
}

pub trait Rows<S: Simd, V: Vector<S>>: Copy {
    type Row: Row<S, V>;
    fn row(self, index: usize, features: usize) -> Self::Row;

    /// For one lane: which row of the data set that is.
    #[inline(always)]
    fn number(self, index: usize) -> usize {
        index
    }
}

pub trait Row<S: Simd, V: Vector<S>>: Copy {
    fn feature(self, simd: S, index: usize) -> V;
    fn target(self, simd: S) -> V;
    /// Loads from the first row of lanes where the target is 0, and from the second where it is 1.
    fn by_label(self, simd: S, rows: &[f64]) -> V;
    /// Where the target is 1.
    fn label(self, simd: S) -> V::Mask;
    /// For one lane: the features, and whatever follows them in memory.
    fn onwards(&self) -> &[f64];
}

/// One data set for every lane, read in the given order if there is one.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub data: Data<'a>,
    pub order: Option<&'a [u32]>,
}

#[derive(Clone, Copy)]
pub struct SharedRow<'a> {
    x: &'a [f64],
    onwards: &'a [f64],
    y: f64,
}

impl<'a, S: Simd, V: Vector<S>> Rows<S, V> for Shared<'a> {
    type Row = SharedRow<'a>;

    #[inline(always)]
    fn number(self, index: usize) -> usize {
        match self.order {
            Some(order) if V::LANES == 1 => order[index] as usize,
            _ => index,
        }
    }

    #[inline(always)]
    fn row(self, index: usize, features: usize) -> SharedRow<'a> {
        let index = Rows::<S, V>::number(self, index);
        let onwards = &self.data.x[index * features..];
        SharedRow { x: &onwards[..features], onwards, y: self.data.y[index] }
    }
}

impl<S: Simd, V: Vector<S>> Row<S, V> for SharedRow<'_> {
    #[inline(always)]
    fn feature(self, simd: S, index: usize) -> V {
        V::splat(simd, self.x[index])
    }
    #[inline(always)]
    fn target(self, simd: S) -> V {
        V::splat(simd, self.y)
    }
    #[inline(always)]
    fn by_label(self, simd: S, rows: &[f64]) -> V {
        // The one bit that tells 1.0 from 0.0 here indexes without a branch.
        V::load(simd, &rows[..2 * V::LANES][((self.y.to_bits() >> 61) & 1) as usize * V::LANES..])
    }
    #[inline(always)]
    fn label(self, simd: S) -> V::Mask {
        V::splat(simd, 0.0).lt(V::splat(simd, self.y))
    }
    #[inline(always)]
    fn onwards(&self) -> &[f64] {
        self.onwards
    }
}

/// Rows from number `.1` on. Each is a vector for each feature, then one for the target.
#[derive(Clone, Copy)]
pub struct Tile<'a>(&'a [f64], usize);

#[derive(Clone, Copy)]
pub struct TileRow<'a>(&'a [f64]);

impl<'a, S: Simd, V: Vector<S>> Rows<S, V> for Tile<'a> {
    type Row = TileRow<'a>;

    #[inline(always)]
    fn row(self, index: usize, features: usize) -> TileRow<'a> {
        let len = (features + 1) * V::LANES;
        TileRow(&self.0[(index - self.1) * len..][..len])
    }
}

impl<S: Simd, V: Vector<S>> Row<S, V> for TileRow<'_> {
    #[inline(always)]
    fn feature(self, simd: S, index: usize) -> V {
        V::load(simd, &self.0[index * V::LANES..])
    }
    #[inline(always)]
    fn target(self, simd: S) -> V {
        V::load(simd, &self.0[self.0.len() - V::LANES..])
    }
    #[inline(always)]
    fn by_label(self, simd: S, rows: &[f64]) -> V {
        let label = Row::<S, V>::label(self, simd);
        V::select(label, V::load(simd, &rows[V::LANES..]), V::load(simd, rows))
    }
    #[inline(always)]
    fn label(self, simd: S) -> V::Mask {
        V::splat(simd, 0.0).lt(self.target(simd))
    }
    fn onwards(&self) -> &[f64] {
        self.0
    }
}

/// Floats in a tile that holds whole data sets, and so is filled once for each run.
const KEPT_TILE: usize = 1 << 20;
/// Floats in a tile that is filled again and again.
const PASSING_TILE: usize = 1 << 11;

/// The two reasons why lanes may need different rows.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub stacked: bool,
    pub shuffle: bool,
}

pub struct Feed<'a> {
    lanes: usize,
    features: usize,
    rows: usize,
    data: Vec<Data<'a>>,
    /// Under shuffling, each lane's order for this pass.
    orders: Vec<u32>,
    /// Empty if all lanes read the same rows.
    tile: Aligned,
    tiled: Range<usize>,
    /// The lanes whose part of the tile is out of date.
    stale: u64,
}

impl<'a> Feed<'a> {
    pub fn new(lanes: usize, [rows, features]: [usize; 2], reading: Reading) -> Self {
        let Reading { stacked, shuffle } = reading;
        let row = (features + 1) * lanes;
        let tiled = match rows * row {
            _ if lanes == 1 || !(stacked || shuffle) => 0,
            whole if whole <= KEPT_TILE && !shuffle => rows,
            _ => (PASSING_TILE / row).max(4).min(rows),
        };
        Self {
            lanes,
            features,
            rows,
            data: vec![Data::default(); lanes],
            orders: vec![0; if shuffle { lanes * rows } else { 0 }],
            tile: if tiled > 0 { Aligned::filled(tiled * row, 0.0) } else { Aligned::default() },
            tiled: 0..tiled,
            stale: 0,
        }
    }

    pub fn is_tiled(&self) -> bool {
        !self.tiled.is_empty()
    }

    pub fn assign(&mut self, lane: usize, data: Data<'a>) {
        if !self.is_tiled() {
            self.data[0] = data;
        } else if !std::ptr::eq(self.data[lane].x, data.x)
            || !std::ptr::eq(self.data[lane].y, data.y)
        {
            self.data[lane] = data;
            self.stale |= 1 << lane;
        }
    }

    pub fn shuffle(&mut self, lane: usize, seed: u64, epoch: u64) {
        permute(&mut self.orders[lane * self.rows..][..self.rows], seed, epoch);
        self.stale |= 1 << lane;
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
            self.transpose(live);
        }
        wanted.end.min(self.tiled.end)
    }

    fn transpose(&mut self, live: u64) {
        let Self { lanes, features, rows, .. } = *self;
        for lane in lanes_in(self.stale & live) {
            let (Data { x, y }, order) = (self.data[lane], self.orders.get(lane * rows..));
            let order = order.filter(|order| !order.is_empty());
            let tile = self.tile.chunks_exact_mut((features + 1) * lanes);
            for (to, index) in tile.zip(self.tiled.start..rows) {
                let index = order.map_or(index, |order| order[index] as usize);
                for (feature, &x) in x[index * features..][..features].iter().enumerate() {
                    to[feature * lanes + lane] = x;
                }
                to[features * lanes + lane] = y[index];
            }
        }
        self.stale &= !live;
    }

    #[inline(always)]
    pub fn tile(&self) -> Tile<'_> {
        Tile(&self.tile, self.tiled.start)
    }

    #[inline(always)]
    pub fn shared(&self) -> Shared<'_> {
        Shared { data: self.data[0], order: (!self.orders.is_empty()).then_some(&self.orders) }
    }
}
