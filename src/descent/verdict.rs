//! Judges the points where runs ended, a frame of them at a time, and writes their cells.

use super::Descent;
use super::lane::Lane;
use super::probe::Probe;
use crate::backend::{Backend, dispatch};
use crate::program::Frame;
use crate::status::Status;
use crate::sweep::{Cancelled, Snapshots, Worker};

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
    steps: Vec<f64>,
    /// For each end, whether it converged and has passed every probe so far.
    near: Vec<bool>,
    /// The frame's outputs at the end points.
    rows: Vec<f64>,
    probe: Probe,
}

impl<'a> Judge<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let frame = job.objective.frame(backend, job.grid.cells() > 1);
        let (ends, steps) = (Vec::with_capacity(frame.lanes()), vec![0.0; frame.lanes()]);
        let rows = vec![0.0; frame.rows().1.len()];
        Self { job, backend, frame, ends, steps, near: Vec::new(), rows, probe: Probe::default() }
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        end: End<'a>,
        x: impl Iterator<Item = f64>,
        lane: Lane,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (lanes, variables) = (self.frame.lanes(), self.job.variables());
        let inputs = &mut self.frame.fixed()[self.ends.len()..];
        x.enumerate().for_each(|(input, x)| inputs[input * lanes] = x);
        for input in variables..self.job.objective.tape().inputs {
            inputs[input * lanes] = lane.fixed(input - variables);
        }
        self.steps[self.ends.len()] = lane.fixed(self.job.objective.tape().inputs - variables);
        self.ends.push(end);
        if self.ends.len() == lanes { self.flush(worker) } else { Ok(()) }
    }

    #[inline(never)]
    pub fn flush(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        let (out, variables) = (&self.job.out, self.job.variables());
        let (lanes, used) = (self.frame.lanes(), self.ends.len());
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
            let Self { probe, frame, rows, steps, near, .. } = self;
            dispatch!(self.backend, _simd => probe.along(line, frame, &rows[lanes..], steps, near));
            worker.spend(self.frame.cost() * used)?;
        }
        let (points, rows) = (self.frame.rows().0, &self.rows[..]);
        for (lane, mut end) in self.ends.drain(..).enumerate() {
            let value = rows[lane];
            if !value.is_finite() {
                (end.status, end.period) = (Status::Diverged, 0);
            } else if end.status == Status::Converged && !self.near[lane] {
                end.status = Status::Stalled;
            }
            let gradient = (1..=variables).map(|row| rows[row * lanes + lane]);
            let gradient_norm = if out.gradient_norm.wanted() { norm(gradient) } else { 0.0 };
            for cell in end.snapshots.cells() {
                for variable in 0..variables {
                    out.x.set(cell * variables + variable, points[variable * lanes + lane]);
                }
                out.value.set(cell, value);
                out.gradient_norm.set(cell, gradient_norm);
                out.iterations.set(cell, end.iterations as i64);
                out.status.set(cell, end.status as i8);
                out.period.set(cell, end.period as i64);
            }
        }
        worker.spend(self.frame.cost() * used)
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
