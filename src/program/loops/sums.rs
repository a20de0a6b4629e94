//! Sums a loop's outputs over its rows, in the order that `python/thalweg/_tape/data.py` defines.
//!
//! A tile of rows is transposed into a trail once, and then serves every run in turn.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use fearless_simd::prelude::*;
use fearless_simd::{f64x4, f64x8};

use super::super::{CACHED, Frame, Program, ROUNDS};
use super::Loop;
use super::layers::Layers;
use super::patterns::Body;
use super::products::{STRIPES, Stripes, Tile};
use super::rounds::{self, COPIES};
use crate::backend::{Backend, dispatch};
use crate::once::Once;
use crate::run::{Cancelled, Worker, threads};
use crate::vector::{Aligned, prefetch};

const BLOCK: usize = 4096;
/// Blocks whose totals are held at once.
const HELD: usize = 256;
/// Shorter tiles spend more on fetching each run's numbers and sums than they save in cache misses.
const FEWEST_ROUNDS: usize = 6;
/// Half of the stripes, and the side of the squares in which data are transposed.
const QUAD: usize = 4;
/// How many cells ahead memory is asked for, so that it arrives while others are transposed.
const AHEAD: usize = 512;
/// Operations that repay starting a thread.
const SHARED: usize = 4_000_000;

pub struct Plan {
    pub cut: Layers,
    /// For each number of lanes, the code of each layer, and then the last one's for a partial round.
    programs: [Vec<Once<Program>>; 2],
}

/// One thread's memory for a loop.
#[derive(Default)]
pub struct Workspace<'a> {
    /// The frames take turns with one memory: their fixed rows, and then the trail.
    frames: Vec<Option<Frame<'a>>>,
    memory: Aligned,
    /// For each run, its sums so far in this block.
    stripes: Aligned,
}

impl Loop {
    pub(super) fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| {
            let cut = Layers::new(Body { tape: &self.body, columns: self.columns() });
            let programs =
                [(); 2].map(|()| (0..=cut.layers.len()).map(|_| Once::default()).collect());
            Plan { cut, programs }
        })
    }

    /// The values of the body that a run has to give, in their order.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        let Layers { operands, weights, .. } = &self.plan().cut;
        operands.iter().chain(weights).copied()
    }

    /// For the `numbers` of each run in turn, its totals. `idle` keeps memory from call to call.
    pub fn totals<'a>(
        &'a self,
        runs: &[&[f64]],
        backend: Backend,
        idle: &Mutex<Vec<Workspace<'a>>>,
    ) -> Result<Vec<f64>, Cancelled> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let Self { ref body, rows, .. } = *self;
        let large = rows * body.nodes.len() * runs.len() >= SHARED;
        let idle = || idle.lock().expect("no thread panics with the lock");
        let mut totals = vec![0.0; runs.len() * body.outputs.len()];
        for first in (0..rows).step_by(HELD * BLOCK) {
            let count = HELD.min((rows - first).div_ceil(BLOCK));
            let blocks = vec![OnceLock::<Vec<f64>>::new(); count];
            threads::share_within(count, large, &|worker| {
                let mut space = idle().pop().unwrap_or_default();
                space.frames.resize_with(self.plan().programs[0].len(), || None);
                for frame in space.frames.iter().flatten() {
                    frame.adopt();
                }
                while let Some(claimed) = worker.claim() {
                    for block in claimed {
                        let start = first + block * BLOCK;
                        let (these, space) = (start..rows.min(start + BLOCK), &mut space);
                        let sums = dispatch!(backend, simd => match vector_width(simd) {
                            QUAD => self.add_block::<_, QUAD, { COPIES * QUAD }>(simd, these, runs, backend, space, worker),
                            _ => self.add_block::<_, STRIPES, { COPIES * STRIPES }>(simd, these, runs, backend, space, worker),
                        })?;
                        blocks[block].get_or_init(|| sums);
                    }
                }
                idle().push(space);
                Ok(())
            })?;
            for block in &blocks {
                let sums = block.get().expect("every block was claimed");
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            }
        }
        Ok(totals)
    }

    /// For each run in turn, its sums over one block of rows. A `ROUND` has `COPIES` of the `LANES`.
    #[inline(always)]
    fn add_block<'a, S: Simd, const LANES: usize, const ROUND: usize>(
        &'a self,
        simd: S,
        rows: Range<usize>,
        runs: &[&[f64]],
        backend: Backend,
        Workspace { frames, memory, stripes }: &mut Workspace<'a>,
        worker: &mut Worker,
    ) -> Result<Vec<f64>, Cancelled> {
        let cut = &self.plan().cut;
        let (fixed, carried) = (cut.operands.len() * LANES + ROUND, cut.terms.len() * STRIPES);
        let (block, last) = (carried + cut.room() * ROUND, cut.layers.len() - 1);
        memory.grow(fixed + (ROUNDS + 1) * block, f64::NAN);
        stripes.grow(runs.len() * cut.sums * STRIPES, 0.0);
        let stripes = &mut stripes.as_chunks_mut().0[..runs.len() * cut.sums];
        let mut run = |code: usize, memory: &mut Aligned, rounds: Range<usize>| {
            let frame =
                frames[code].get_or_insert_with(|| self.frame(code, LANES, backend, memory));
            frame.iterate_in(memory, rounds);
        };
        let most = (CACHED / block).clamp(FEWEST_ROUNDS, ROUNDS);
        let rounds = rows.len().div_ceil(ROUND);
        let step = rounds.div_ceil(rounds.div_ceil(most)) * ROUND;
        for first in rows.clone().step_by(step) {
            let (fresh, rows) = (first == rows.start, first..rows.end.min(first + step));
            let (whole, rounds) = (rows.len() / ROUND, rows.len().div_ceil(ROUND));
            macro_rules! tile {
                () => {
                    Tile::<ROUND> { trail: &mut memory[fixed..], block, carried, rows: rows.len() }
                };
            }
            let mut column = 0;
            for (cells, width) in self.cells() {
                for (lines, first) in tile!().rounds().zip(rows.clone().step_by(ROUND)) {
                    transpose(simd, cells, first..rows.end, &mut lines[column..][..width]);
                }
                column += width;
            }
            for (row, mask) in memory[fixed - ROUND..fixed].iter_mut().enumerate() {
                *mask = f64::from_bits(u64::from(row < rows.len() % ROUND).wrapping_neg());
            }
            for (numbers, stripes) in runs.iter().zip(stripes.chunks_mut(cut.sums)) {
                let (operands, mut weights) = numbers.split_at(cut.operands.len());
                for (to, &operand) in memory.as_chunks_mut().0.iter_mut().zip(operands) {
                    *to = [operand; LANES];
                }
                let (own, grouped) = stripes.split_at_mut(cut.terms.len());
                match fresh {
                    true => memory[fixed..][..carried].fill(0.0),
                    false => memory[fixed..][..carried].copy_from_slice(own.as_flattened()),
                }
                for (depth, layer) in cut.layers.iter().enumerate() {
                    layer.matrices.iter().for_each(|it| tile!().multiply(simd, it, &mut weights));
                    let adds = depth == last && carried > 0;
                    let unmasked = if adds { whole } else { rounds };
                    if unmasked > 0 && (adds || !layer.lines.is_empty()) {
                        run(depth, memory, 0..unmasked);
                    }
                    if unmasked < rounds {
                        run(depth + 1, memory, unmasked..rounds);
                    }
                }
                own.as_flattened_mut()
                    .copy_from_slice(&memory[fixed + rounds * block..][..carried]);
                tile!().add_groups(simd, &cut.groups, grouped, fresh);
                worker.spend(rows.len() * self.body.nodes.len())?;
            }
        }
        let mut totals = vec![0.0; runs.len() * cut.outputs.len()];
        for (totals, stripes) in totals.chunks_mut(cut.outputs.len()).zip(stripes.chunks(cut.sums))
        {
            for (total, &sum) in totals.iter_mut().zip(&cut.outputs) {
                *total = join(simd, &stripes[sum]);
            }
        }
        Ok(totals)
    }

    /// A frame for one of the `programs`, with room made for it in the memory.
    #[cold]
    fn frame(
        &self,
        code: usize,
        lanes: usize,
        backend: Backend,
        memory: &mut Aligned,
    ) -> Frame<'_> {
        let Plan { cut, programs } = self.plan();
        let last = cut.layers.len() - 1;
        let write = || rounds::program(&self.body, cut, code.min(last), lanes, code > last);
        let program = programs[usize::from(lanes > QUAD)][code].get_or_init(write);
        let frame = program.bare_frame(backend, true);
        memory.grow(frame.adopt(), f64::NAN);
        frame
    }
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

#[inline(always)]
fn vector_width<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// Adds up the stripes in halves.
#[inline(always)]
fn join<S: Simd>(simd: S, stripes: &Stripes) -> f64 {
    let (low, high) = f64x8::from_slice(simd, stripes).split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}
