//! Sums one block of a loop's rows. A tile of them is transposed into a trail once, and then
//! serves every run in turn.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x4, f64x8};

use super::super::{CACHED, Frame, ROUNDS};
use super::Loop;
use super::layers::Layers;
use super::products::{STRIPES, Stripes, Tile};
use super::rounds::{self, COPIES};
use crate::backend::{Backend, dispatch};
use crate::run::{Cancelled, Worker};
use crate::vector::{Aligned, prefetch};

/// Shorter tiles spend more on fetching each run's numbers and sums than they save in cache misses.
const FEWEST_ROUNDS: usize = 6;
/// Half of the stripes, and the side of the squares in which data are transposed.
const QUAD: usize = 4;
/// How many cells ahead memory is asked for, so that it arrives while others are transposed.
const AHEAD: usize = 1024;

/// One thread's memory for a loop.
pub struct Workspace<'a> {
    source: &'a Loop,
    cut: &'a Layers,
    backend: Backend,
    /// The stripes that code takes together: one vector of four, or else all.
    lanes: usize,
    /// A frame for each of the plan's programs. They take turns with the one memory.
    frames: Vec<Option<Frame<'a>>>,
    memory: Aligned,
    /// The floats of the fixed rows, of each block of the trail after them, and of a block's sums.
    fixed: usize,
    block: usize,
    carried: usize,
    /// For each run, its sums so far.
    stripes: Aligned,
}

impl<'a> Workspace<'a> {
    pub fn new(source: &'a Loop, backend: Backend) -> Self {
        let (cut, lanes) =
            (&source.plan().cut, if backend.width() == QUAD { QUAD } else { STRIPES });
        let (fixed, carried) = ((cut.operands.len() + COPIES) * lanes, cut.terms.len() * STRIPES);
        let block = carried + cut.room() * COPIES * lanes;
        let frames = (0..=cut.layers.len()).map(|_| None).collect();
        let (memory, stripes) =
            (Aligned::filled(fixed + (ROUNDS + 1) * block, f64::NAN), Aligned::default());
        Self { source, cut, backend, lanes, frames, memory, fixed, block, carried, stripes }
    }

    /// For the numbers of each run in turn, its sums over these rows.
    pub fn sums(
        &mut self,
        rows: Range<usize>,
        runs: &[&[f64]],
        worker: &mut Worker,
    ) -> Result<Vec<f64>, Cancelled> {
        self.frames.iter().flatten().for_each(|frame| _ = frame.adopt());
        let mut stripes = std::mem::take(&mut self.stripes);
        stripes.grow(runs.len() * self.cut.sums * STRIPES, 0.0);
        let all = &mut stripes.as_chunks_mut().0[..runs.len() * self.cut.sums];
        let totals = dispatch!(self.backend, simd => match width(simd) {
            QUAD => self.add::<_, QUAD, { COPIES * QUAD }>(simd, rows, runs, all, worker),
            _ => self.add::<_, STRIPES, { COPIES * STRIPES }>(simd, rows, runs, all, worker),
        });
        self.stripes = stripes;
        totals
    }

    #[inline(always)]
    fn add<S: Simd, const LANES: usize, const ROUND: usize>(
        &mut self,
        simd: S,
        all: Range<usize>,
        runs: &[&[f64]],
        stripes: &mut [Stripes],
        worker: &mut Worker,
    ) -> Result<Vec<f64>, Cancelled> {
        let Self { source, cut, fixed, .. } = *self;
        let rounds = all.len().div_ceil(ROUND);
        let tiles = rounds.div_ceil((CACHED / self.block).clamp(FEWEST_ROUNDS, ROUNDS));
        let step = rounds.div_ceil(tiles) * ROUND;
        for first in all.clone().step_by(step) {
            let (rows, mut column) = (first..all.end.min(first + step), 0);
            for (cells, width) in source.cells() {
                let starts = rows.clone().step_by(ROUND);
                for (lines, first) in self.tile::<ROUND>(rows.len()).rounds().zip(starts) {
                    transpose(simd, cells, first..rows.end, &mut lines[column..][..width]);
                }
                column += width;
            }
            for (row, mask) in self.memory[fixed - ROUND..fixed].iter_mut().enumerate() {
                *mask = f64::from_bits(u64::from(row < rows.len() % ROUND).wrapping_neg());
            }
            for (numbers, stripes) in runs.iter().zip(stripes.chunks_mut(cut.sums)) {
                self.add_tile::<S, LANES, ROUND>(
                    simd,
                    rows.len(),
                    numbers,
                    stripes,
                    first == all.start,
                );
                worker.spend(rows.len() * source.body.nodes.len())?;
            }
        }
        let mut totals = vec![0.0; runs.len() * cut.outputs.len()];
        for (totals, own) in totals.chunks_mut(cut.outputs.len()).zip(stripes.chunks(cut.sums)) {
            for (total, &sum) in totals.iter_mut().zip(&cut.outputs) {
                *total = join(simd, &own[sum]);
            }
        }
        Ok(totals)
    }

    /// Adds the rows that are in the trail to one run's stripes, or to 0 if they are `fresh`.
    #[inline(always)]
    fn add_tile<S: Simd, const LANES: usize, const ROUND: usize>(
        &mut self,
        simd: S,
        rows: usize,
        numbers: &[f64],
        stripes: &mut [Stripes],
        fresh: bool,
    ) {
        let Self { cut, fixed, block, carried, .. } = *self;
        let (operands, mut weights) = numbers.split_at(cut.operands.len());
        for (to, &operand) in self.memory.as_chunks_mut().0.iter_mut().zip(operands) {
            *to = [operand; LANES];
        }
        let (own, grouped) = stripes.split_at_mut(cut.terms.len());
        match fresh {
            true => self.memory[fixed..][..carried].fill(0.0),
            false => self.memory[fixed..][..carried].copy_from_slice(own.as_flattened()),
        }
        let (whole, rounds) = (rows / ROUND, rows.div_ceil(ROUND));
        for (depth, layer) in cut.layers.iter().enumerate() {
            for matrix in &layer.matrices {
                self.tile::<ROUND>(rows).multiply(simd, matrix, &mut weights);
            }
            if depth + 1 == cut.layers.len() && carried > 0 {
                self.run(depth, 0..whole);
                self.run(depth + 1, whole..rounds);
            } else if !layer.lines.is_empty() {
                self.run(depth, 0..rounds);
            }
        }
        own.as_flattened_mut().copy_from_slice(&self.memory[fixed + rounds * block..][..carried]);
        self.tile::<ROUND>(rows).add_groups(simd, &cut.groups, grouped, fresh);
    }

    #[inline(always)]
    fn tile<const ROUND: usize>(&mut self, rows: usize) -> Tile<'_, ROUND> {
        let Self { fixed, block, carried, .. } = *self;
        Tile { trail: &mut self.memory[fixed..], block, carried, rows }
    }

    /// Takes any rounds through one of the plan's programs, which is written when first needed.
    #[inline(always)]
    fn run(&mut self, code: usize, rounds: Range<usize>) {
        if rounds.is_empty() {
            return;
        }
        let Self { source, cut, backend, lanes, ref mut frames, ref mut memory, .. } = *self;
        let frame = frames[code].get_or_insert_with(|| {
            let last = cut.layers.len() - 1;
            let write = || rounds::program(&source.body, cut, code.min(last), lanes, code > last);
            let program =
                source.plan().programs[usize::from(lanes > QUAD)][code].get_or_init(write);
            let frame = program.bare_frame(backend, true);
            memory.grow(frame.adopt(), f64::NAN);
            frame
        });
        frame.iterate_in(memory, rounds);
    }
}

#[inline(always)]
fn width<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// Writes each column's cells in the first `ROUND` of the `rows`. Past the end, the last row repeats.
#[inline(always)]
fn transpose<S: Simd, const ROUND: usize>(
    simd: S,
    cells: &[f64],
    rows: Range<usize>,
    columns: &mut [[f64; ROUND]],
) {
    let width = columns.len();
    for lane in (0..ROUND).step_by(QUAD) {
        let first = rows.start + lane;
        let row = |at: usize| &cells[(first + at).min(rows.end - 1) * width..][..width];
        let rows = [row(0), row(1), row(2), row(3)];
        if width < QUAD {
            for (column, to) in columns.iter_mut().enumerate() {
                (0..QUAD).for_each(|at| to[lane + at] = rows[at][column]);
            }
            continue;
        }
        // The last square may overlap the one before it.
        for square in 0..width.div_ceil(QUAD) {
            let coming = first * width + square * QUAD * QUAD + AHEAD;
            if let Some(coming) = cells.get(coming..coming + QUAD * QUAD) {
                coming.iter().step_by(8).for_each(|cell| prefetch(cell));
            }
            let column = (square * QUAD).min(width - QUAD);
            macro_rules! load {
                ($row:literal) => {
                    f64x4::from_slice(simd, &rows[$row][column..][..QUAD])
                };
            }
            let ((a, b), (c, d)) = (load!(0).interleave(load!(2)), load!(1).interleave(load!(3)));
            let ((a, b), (c, d)) = (a.interleave(c), b.interleave(d));
            for (to, cells) in columns[column..][..QUAD].iter_mut().zip([a, b, c, d]) {
                cells.store_slice(&mut to[lane..][..QUAD]);
            }
        }
    }
}

/// Adds up the stripes in halves.
#[inline(always)]
fn join<S: Simd>(simd: S, stripes: &Stripes) -> f64 {
    let (low, high) = f64x8::from_slice(simd, stripes).split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}
