//! Data sets, and their rows as a kernel reads them: the same row for every lane, or each lane's own.

use fearless_simd::Simd;

use super::sparse::{Entries, Pattern};
use super::state::PerLane;
use super::sums::dot;
use crate::vector::{Vector, prefetch};

/// Shuffled rows are fetched so many ahead, if the data set has more floats than a cache holds.
const AHEAD: usize = 8;
const CACHED: usize = 1 << 16;

/// A data set, row after row.
#[derive(Clone, Copy, Default)]
pub struct Data<'a> {
    pub x: &'a [f64],
    pub y: &'a [f64],
    /// If the rows are sparse, where the entries are that `x` holds.
    pub pattern: Option<&'a Pattern<'a>>,
    /// What each row's step is multiplied by; empty for ones.
    pub sample_weight: &'a [f64],
    /// The floats from the start of a row to that of the next. Those of a delay line overlap, and
    /// may run backwards from the end.
    pub pitch: isize,
}

impl<'a> Data<'a> {
    /// Dense rows whose targets nobody will read.
    #[inline(always)]
    pub fn unlabelled(x: &'a [f64], features: usize, pitch: isize) -> Self {
        let rows = (x.len() - features) / pitch.unsigned_abs() + 1;
        Self { x, y: &x[..rows], pitch, ..Self::default() }
    }

    /// A dense row's features, and whatever follows them in memory.
    #[inline(always)]
    fn onwards(self, number: usize, features: usize) -> &'a [f64] {
        let last = self.x[features..].len();
        let first = if self.pitch < 0 { last } else { 0 };
        let start = first.wrapping_add_signed(number as isize * self.pitch);
        // This one test spares a loop those of both slices.
        assert!(start <= last);
        &self.x[start..]
    }

    #[inline(always)]
    pub fn row(self, number: usize, features: usize) -> &'a [f64] {
        &self.onwards(number, features)[..features]
    }

    /// Calls `visit` with each column of a row and its cell, but for those that it leaves out.
    #[inline(always)]
    pub fn each_cell(self, number: usize, features: usize, mut visit: impl FnMut(usize, f64)) {
        match self.pattern {
            Some(pattern) => pattern.row(self.x, number).iter().for_each(|(j, x)| visit(j, x)),
            None => self.row(number, features).iter().enumerate().for_each(|(j, &x)| visit(j, x)),
        }
    }

    /// The sample weights, summed in order.
    pub fn total_weight(self) -> f64 {
        let weights = self.sample_weight;
        if weights.is_empty() { self.y.len() as f64 } else { weights.iter().sum() }
    }

    /// A row's sum, given finite weights and then the bias.
    #[inline(always)]
    pub fn sum(self, number: usize, model: &[f64]) -> f64 {
        let (bias, weights) = model.split_last().expect("there is a bias");
        bias + match self.pattern {
            Some(pattern) => pattern.row(self.x, number).dot(weights),
            None => dot(weights, self.row(number, weights.len())),
        }
    }
}

/// Each kernel has one layout as a constant, so it is compiled with none of the tests for it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    /// Dense rows in their own order, for every lane.
    #[default]
    Shared,
    /// Dense rows and sparse rows, in any order, for one lane.
    Ordered,
    Sparse,
    /// A vector for each feature, and then one for the target.
    Tiled,
}

/// The rows of a pass.
#[derive(Clone, Copy, Default)]
pub struct Rows<'a> {
    pub layout: Layout,
    pub features: usize,
    pub data: Data<'a>,
    /// Empty for the rows' own order.
    pub order: &'a [u32],
    /// The rows from the `first` on, for so many `lanes`.
    pub tile: &'a [f64],
    pub first: usize,
    pub lanes: usize,
}

impl<'a> Rows<'a> {
    /// The row at this place in the pass.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Row<'a> {
        let Self { layout, features, data, lanes, .. } = *self;
        let order =
            if matches!(layout, Layout::Ordered | Layout::Sparse) { self.order } else { &[] };
        let number = order.get(index).map_or(index, |&number| number as usize);
        let row = Row { number, ..Row::default() };
        if layout == Layout::Tiled {
            let len = (features + 1) * lanes;
            let (x, targets) = self.tile[(index - self.first) * len..][..len].split_at(len - lanes);
            return Row { x, targets: Some(targets), ..row };
        }
        // Asking for a row early overlaps its cache misses with the rows before it.
        let coming = order.get(index + AHEAD).filter(|_| data.x.len() > CACHED);
        let coming = coming.map(|&coming| coming as usize).inspect(|&at| prefetch(&data.y[at]));
        if layout == Layout::Sparse {
            let pattern = data.pattern.expect("the rows are sparse");
            let entries = pattern.row_before(data.x, number, coming);
            return Row { entries: Some(entries), y: data.y[number], ..row };
        }
        if let Some(coming) = coming {
            prefetch(&data.row(coming, features)[0]);
            prefetch(&data.row(coming, features)[features - 1]);
        }
        let onwards = data.onwards(number, features);
        Row { x: &onwards[..features], onwards, y: data.y[number], ..row }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    /// Which row of the data set it is.
    pub number: usize,
    /// A dense row's features, and those with whatever follows them in memory.
    pub x: &'a [f64],
    pub onwards: &'a [f64],
    /// What a sparse row has instead.
    pub entries: Option<Entries<'a>>,
    /// The target of all lanes or, in a tile, those of each.
    y: f64,
    targets: Option<&'a [f64]>,
}

impl Row<'_> {
    #[inline(always)]
    pub fn feature<S: Simd, V: Vector<S>>(self, simd: S, j: usize) -> V {
        match self.targets {
            Some(_) => V::load(simd, &self.x[j * V::LANES..]),
            None => V::splat(simd, self.x[j]),
        }
    }

    #[inline(always)]
    pub fn target<S: Simd, V: Vector<S>>(self, simd: S) -> V {
        match self.targets {
            Some(targets) => V::load(simd, targets),
            None => V::splat(simd, self.y),
        }
    }

    /// A shared target of 0.0 or 1.0 as an integer. A bit of the exponent needs no branch.
    #[inline(always)]
    pub fn class(self) -> usize {
        (self.y.to_bits() >> 52) as usize & 1
    }

    /// Where the target is 1.
    #[inline(always)]
    pub fn label<S: Simd, V: Vector<S>>(self, simd: S) -> V::Mask {
        // A mask made from `class` would take AVX-512's masks through integer registers and back.
        V::splat(simd, 0.0).lt(self.target(simd))
    }

    /// The vector from lane `first` on, of the choice that each lane's target, 0 or 1, picks.
    #[inline(always)]
    pub fn pick<S: Simd, V: Vector<S>>(self, simd: S, choices: &[PerLane; 2], first: usize) -> V {
        if self.targets.is_none() {
            return V::load(simd, &choices[self.class()][first..]);
        }
        let (low, high) =
            (V::load(simd, &choices[0][first..]), V::load(simd, &choices[1][first..]));
        V::select(self.label::<S, V>(simd), high, low)
    }
}
