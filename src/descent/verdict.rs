//! Judges the points where runs ended, a frame of them at a time, and writes their cells.

use super::Descent;
use super::lane::Lane;
use super::probe::Probe;
use crate::backend::{Backend, dispatch};
use crate::program::Frame;
use crate::status::Status;
use crate::sweep::{Cancelled, Column, Element, Snapshots, Worker};

/// How the loop left a run, and the cells that it is the answer for.
pub struct End<'a> {
    pub snapshots: Snapshots<'a>,
    pub iterations: u64,
    pub status: Status,
    pub period: u64,
}

impl<'a> End<'a> {
    #[inline(always)]
    pub fn new(snapshots: Snapshots<'a>, iterations: u64, status: Status) -> Self {
        Self { snapshots, iterations, status, period: 0 }
    }
}

pub struct Judge<'a> {
    job: &'a Descent<'a>,
    backend: Backend,
    frame: Frame<'a>,
    ends: Vec<End<'a>>,
    /// For each of the objective's inputs and then the step size, a row of the ends' values.
    inputs: Vec<f64>,
    lanes: usize,
    /// The parameters and the step size.
    fixed: usize,
    /// For each end, whether it converged and has passed every probe so far.
    near: Vec<bool>,
    /// The frame's outputs at the end points.
    rows: Vec<f64>,
    probe: Probe,
}

impl<'a> Judge<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let frame = job.objective.frame(backend, job.grid.cells() > 1);
        let (lanes, fixed) = (frame.lanes(), job.inputs.len() - job.variables());
        let (ends, inputs) = (Vec::with_capacity(lanes), vec![f64::NAN; job.inputs.len() * lanes]);
        let rows = vec![0.0; frame.rows().1.len()];
        Self {
            job,
            backend,
            frame,
            ends,
            inputs,
            lanes,
            fixed,
            near: Vec::new(),
            rows,
            probe: Probe::default(),
        }
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        end: End<'a>,
        x: impl Iterator<Item = f64>,
        lane: Lane,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (lanes, variables, at) = (self.lanes, lane.shape.variables, self.ends.len());
        x.enumerate().for_each(|(input, x)| self.inputs[input * lanes + at] = x);
        for input in 0..self.fixed {
            self.inputs[(variables + input) * lanes + at] = lane.fixed(input);
        }
        self.ends.push(end);
        if self.ends.len() == lanes { self.flush(worker) } else { Ok(()) }
    }

    #[inline(never)]
    pub fn flush(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        let (out, variables) = (&self.job.out, self.job.variables());
        let (lanes, used) = (self.frame.lanes(), self.ends.len());
        let (points, steps) = self.inputs.split_at(self.inputs.len() - lanes);
        self.frame.fixed().copy_from_slice(points);
        if out.value.wanted()
            || out.gradient_norm.wanted()
            || out.status.wanted()
            || out.period.wanted()
        {
            self.frame.run(used);
            self.rows.copy_from_slice(self.frame.rows().1);
        }
        self.near.clear();
        self.near.extend(self.ends.iter().map(|end| end.status == Status::Converged));
        let axes = (0..variables).map(|variable| variable..variable + 1);
        for line in axes.chain((variables > 1).then_some(0..variables)) {
            if !(out.status.wanted() && self.near.contains(&true)) {
                break;
            }
            let Self { probe, frame, rows, near, .. } = self;
            dispatch!(self.backend, _simd => probe.along(line, frame, &rows[lanes..], steps, near));
            worker.spend(self.frame.cost() * used)?;
        }
        let (values, gradient) = self.rows.split_at(lanes);
        for ((end, value), near) in self.ends.iter_mut().zip(values).zip(&self.near) {
            if !value.is_finite() {
                (end.status, end.period) = (Status::Diverged, 0);
            } else if end.status == Status::Converged && !near {
                end.status = Status::Stalled;
            }
        }

        let ends = &self.ends[..];
        for (variable, xs) in points.chunks(lanes).take(variables).enumerate() {
            write(&out.x, ends, [variables, variable], |lane| xs[lane]);
        }
        write(&out.value, ends, [1, 0], |lane| values[lane]);
        write(&out.gradient_norm, ends, [1, 0], |lane| match variables {
            1 => gradient[lane].abs(),
            _ => norm((0..variables).map(|row| gradient[row * lanes + lane])),
        });
        write(&out.iterations, ends, [1, 0], |lane| ends[lane].iterations as i64);
        write(&out.status, ends, [1, 0], |lane| ends[lane].status as i8);
        write(&out.period, ends, [1, 0], |lane| ends[lane].period as i64);
        self.ends.clear();
        worker.spend(self.frame.cost() * used)
    }
}

/// Fills one entry of a field that has `entries` for each cell.
#[inline(always)]
fn write<T: Element>(
    column: &Column<T>,
    ends: &[End],
    [entries, entry]: [usize; 2],
    value: impl Fn(usize) -> T,
) {
    for (lane, end) in ends.iter().enumerate().take_while(|_| column.wanted()) {
        let value = value(lane);
        end.snapshots.each_cell(|cell| column.set(cell * entries + entry, value));
    }
}

/// The Euclidean norm, rescaled where the squares would overflow or underflow.
#[inline(always)]
fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares = |scale: f64| values.clone().fold(0.0, |sum, x| sum + (x * scale) * (x * scale));
    let plain = squares(1.0);
    if (1e-270..1e270).contains(&plain) {
        return plain.sqrt();
    }
    let scale = f64::from_bits(if plain < 1.0 { 1023 + 600 } else { 1023 - 600 } << 52);
    squares(scale).sqrt() / scale
}
