//! Sums a loop's outputs over its rows, in the order that `python/thalweg/_tape/data.py` defines.
//!
//! The lanes are the stripes of a block. The body becomes a recurrence that carries the partial
//! sums and has the rows streamed to it, and rows that are in its trail serve every run in turn.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::super::tape::{Node, Op, Tape};
use super::super::{Frame, Program, ROUNDS};
use super::Loop;
use crate::backend::{Backend, dispatch};
use crate::once::Once;
use crate::run::{Cancelled, Worker, threads};
use crate::vector::prefetch;

const STRIPES: usize = 8;
const BLOCK: usize = 4096;
/// Blocks whose totals are held at once.
const HELD: usize = 256;
/// Half of the stripes, and the side of the squares in which data are transposed.
const QUAD: usize = 4;
/// A round takes up to so many rows of each stripe. They hide each other's latency, and share the
/// loads and stores of the sums.
const COPIES: usize = 4;
/// The values that a round has at most, unless one row has more.
const UNROLLED: usize = 1 << 17;
/// How many cells ahead memory is asked for, so that it arrives while others are transposed.
const AHEAD: usize = 512;
/// Operations that repay starting a thread.
const SHARED: usize = 4_000_000;

pub struct Sums {
    source: Loop,
    copies: usize,
    /// For each number of lanes, the recurrence for whole rounds and that for the rest of the rows.
    kernels: [[Once<Program>; 2]; 2],
}

/// One thread's memory for a loop.
#[derive(Default)]
pub struct Workspace<'a> {
    /// For whole rounds and for the rest of the rows, a frame for each set of stripes.
    frames: [Vec<Frame<'a>>; 2],
    /// The sums so far in this block: by the stripes that go together, then by run and by output.
    partial: Vec<f64>,
}

impl Sums {
    pub fn new(source: Loop) -> Self {
        let copies = 1 << (UNROLLED / source.body.nodes.len()).clamp(1, COPIES).ilog2();
        Self { source, copies, kernels: Default::default() }
    }

    /// For the operands of each run in turn, its totals. `idle` keeps memory from call to call.
    pub fn totals<'a>(
        &'a self,
        runs: &[&[f64]],
        backend: Backend,
        idle: &Mutex<Vec<Workspace<'a>>>,
    ) -> Result<Vec<f64>, Cancelled> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let Loop { ref body, rows, .. } = self.source;
        let large = rows * body.nodes.len() * runs.len() >= SHARED;
        let idle = || idle.lock().expect("no thread panics with the lock");
        let mut totals = vec![0.0; runs.len() * body.outputs.len()];
        for first in (0..rows).step_by(HELD * BLOCK) {
            let count = HELD.min((rows - first).div_ceil(BLOCK));
            let blocks = vec![OnceLock::<Vec<f64>>::new(); count];
            threads::share_within(count, large, &|worker| {
                let mut space = idle().pop().unwrap_or_default();
                space.frames.iter().flatten().for_each(Frame::adopt);
                while let Some(claimed) = worker.claim() {
                    for block in claimed {
                        let start = first + block * BLOCK;
                        let these = start..rows.min(start + BLOCK);
                        self.add_block(these, runs, backend, &mut space, worker)?;
                        blocks[block].get_or_init(|| join(&space.partial, lanes(backend)));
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

    fn add_block<'a>(
        &'a self,
        rows: Range<usize>,
        runs: &[&[f64]],
        backend: Backend,
        space: &mut Workspace<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        space.partial.resize(runs.len() * self.source.body.outputs.len() * STRIPES, 0.0);
        let round = self.copies * STRIPES;
        let whole = rows.end - rows.len() % round;
        let stretches = (rows.start..whole).step_by(ROUNDS * round);
        let stretches = stretches.map(|first| first..whole.min(first + ROUNDS * round));
        for rows in stretches.chain((whole < rows.end).then_some(whole..rows.end)) {
            dispatch!(backend, simd => match lanes(backend) {
                QUAD => self.add_rows::<_, QUAD>(simd, rows, runs, backend, space, worker),
                _ => self.add_rows::<_, STRIPES>(simd, rows, runs, backend, space, worker),
            })?;
        }
        Ok(())
    }

    /// Adds some whole rounds that fit in a trail, or the rest of the rows, `LANES` stripes at a time.
    #[inline(always)]
    fn add_rows<'a, S: Simd, const LANES: usize>(
        &'a self,
        simd: S,
        rows: Range<usize>,
        runs: &[&[f64]],
        backend: Backend,
        Workspace { frames, partial }: &mut Workspace<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (body, columns) = (&self.source.body, self.source.columns());
        let (groups, rest) = (rows.len().div_ceil(STRIPES), rows.len() < self.copies * STRIPES);
        let (outputs, copies) = (body.outputs.len(), self.copies.min(groups));
        let (rounds, block) = (groups / copies, outputs + copies * columns);
        let frames = &mut frames[usize::from(rest)];
        frames.resize_with(STRIPES / LANES, || {
            let kernel = &self.kernels[usize::from(LANES > QUAD)][usize::from(rest)];
            kernel.get_or_init(|| self.kernel(copies, LANES, rest)).frame(backend, true)
        });
        // Memory is read fastest from end to end, so all the frames are filled first.
        let mut column = outputs;
        for (cells, width) in self.source.cells() {
            let mut first = rows.start;
            for round in 0..rounds {
                for copy in 0..copies {
                    for frame in &mut *frames {
                        let trail = frame.trail().as_chunks_mut::<LANES>().0;
                        let to = &mut trail[round * block + copy * columns + column..][..width];
                        transpose(simd, cells, first..rows.end, to);
                        first += LANES;
                    }
                }
            }
            column += width;
        }
        let partial = partial.as_chunks_mut::<LANES>().0.chunks_mut(runs.len() * outputs);
        for (number, (frame, partial)) in frames.iter_mut().zip(partial).enumerate() {
            let last = (groups - 1) * STRIPES + number * LANES;
            let present = |lane| f64::from_bits(u64::from(last + lane < rows.len()).wrapping_neg());
            let mask: [f64; LANES] = std::array::from_fn(present);
            for (operands, partial) in runs.iter().zip(partial.chunks_mut(outputs)) {
                let fixed = frame.fixed().as_chunks_mut().0;
                fixed.iter_mut().zip(*operands).for_each(|(to, &operand)| *to = [operand; LANES]);
                fixed[operands.len()] = mask;
                let sums = &mut frame.trail().as_chunks_mut().0[..outputs];
                if rows.start.is_multiple_of(BLOCK) {
                    sums.fill([0.0; LANES]);
                } else {
                    sums.copy_from_slice(partial);
                }
                frame.iterate(LANES, rounds);
                partial.copy_from_slice(&frame.trail().as_chunks().0[rounds * block..][..outputs]);
                worker.spend(groups * LANES * body.nodes.len())?;
            }
        }
        Ok(())
    }

    /// The recurrence that adds so many rows to each sum, with their operations side by side. Its
    /// last fixed input is a mask, which in the `rest` of the rows says where the last of them is.
    fn kernel(&self, copies: usize, lanes: usize, rest: bool) -> Program {
        let (body, columns) = (&self.source.body, self.source.columns());
        let (outputs, operands) = (body.outputs.len(), self.source.operands());
        let (mask, streamed) = (outputs + operands, outputs + operands + 1);
        let mut tape = Tape::new(streamed + copies * columns);
        tape.outputs.extend(0..outputs as u32);
        let mut sums = vec![Vec::new(); body.nodes.len()];
        body.outputs.iter().zip(0..).for_each(|(&term, sum)| sums[term as usize].push(sum));
        // For each value of the body, its copies. They are one, unless it depends on the row.
        let mut moved = vec![0; body.nodes.len() * copies];
        for (value, node) in body.nodes.iter().enumerate() {
            for copy in 0..copies {
                let of = |operand: u32, copy| moved[operand as usize * copies + copy];
                let alike = node.operands().iter().all(|&it| of(it, copy) == of(it, 0));
                let mut term = match node {
                    Node::Input if value < columns => (streamed + copy * columns + value) as u32,
                    Node::Input => (outputs + value - columns) as u32,
                    _ if copy > 0 && alike => of(value as u32, 0),
                    _ => tape.push(node.reading(|operand| of(operand, copy))),
                };
                moved[value * copies + copy] = term;
                if rest && copy + 1 == copies && !sums[value].is_empty() {
                    // Adding 0.0 changes nothing, as a sum that starts there is never -0.0.
                    term = tape.apply(Op::And, term, mask as u32);
                }
                for &sum in &sums[value] {
                    tape.outputs[sum] = tape.apply(Op::Add, tape.outputs[sum], term);
                }
            }
        }
        Program::in_lanes(tape, copies * columns, lanes)
    }
}

/// Writes each column's cells in the first `LANES` of the `rows`. Past the end, the last row repeats.
#[inline(always)]
fn transpose<S: Simd, const LANES: usize>(
    simd: S,
    cells: &[f64],
    rows: Range<usize>,
    columns: &mut [[f64; LANES]],
) {
    let width = columns.len();
    for lane in (0..LANES).step_by(QUAD) {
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

/// The stripes that are summed together: one vector, or for the interpreter all of them.
fn lanes(backend: Backend) -> usize {
    if backend.width() == QUAD { QUAD } else { STRIPES }
}

/// The total of each sum's stripes, which lie as `add_rows` leaves them.
fn join(partial: &[f64], lanes: usize) -> Vec<f64> {
    let quads = partial.as_chunks().0;
    let total = |[a, b, c, d]: [f64; QUAD]| (a + b) + (c + d);
    let (count, apart) = (quads.len() / 2, lanes / QUAD);
    let second = if lanes == QUAD { count } else { 1 };
    (0..count).map(|sum| total(quads[sum * apart]) + total(quads[sum * apart + second])).collect()
}
