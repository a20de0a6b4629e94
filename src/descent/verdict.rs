//! Judges the points where runs ended, a frame of them at a time, and writes their cells.

use super::Descent;
use super::lane::Lane;
use crate::backend::{Backend, dispatch};
use crate::program::Frame;
use crate::status::{Status, reach};
use crate::sweep::{Cancelled, Snapshots, Worker};

/// The shares of the reach to probe at. One alone could be a whole number of a function's periods.
const SHARES: [f64; 3] = [1.0, 0.007, 0.00003];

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
    /// The frame's outputs at the end points, then two rows for `probe`.
    rows: Vec<f64>,
    doubtful: Vec<bool>,
}

impl<'a> Judge<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let frame = job.objective.frame(backend, job.grid.cells() > 1);
        let rows = vec![0.0; frame.rows().1.len() + 2 * frame.lanes()];
        Self {
            job,
            backend,
            ends: Vec::with_capacity(frame.lanes()),
            frame,
            rows,
            doubtful: Vec::new(),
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
        let (lanes, variables) = (self.frame.lanes(), self.job.variables());
        let inputs = &mut self.frame.fixed()[self.ends.len()..];
        x.enumerate().for_each(|(input, x)| inputs[input * lanes] = x);
        for input in variables..self.job.objective.tape().inputs {
            inputs[input * lanes] = lane.fixed(input - variables);
        }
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
            let outputs = self.frame.rows().1;
            self.rows[..outputs.len()].copy_from_slice(outputs);
        }
        if out.status.wanted() && self.ends.iter().any(|end| end.status == Status::Converged) {
            for variable in 0..variables {
                dispatch!(self.backend, _simd => self.probe(variable));
                worker.spend(self.frame.cost() * used)?;
            }
        }
        let (points, rows) = (self.frame.rows().0, &self.rows[..]);
        for (lane, mut end) in self.ends.drain(..).enumerate() {
            let value = rows[lane];
            if !value.is_finite() {
                (end.status, end.period) = (Status::Diverged, 0);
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

    /// Calls stalled each converged run whose partial derivative along this variable neither
    /// crosses zero within reach nor dips towards it.
    #[inline(always)]
    fn probe(&mut self, variable: usize) {
        let (lanes, used) = (self.frame.lanes(), self.ends.len());
        let (outputs, spare) = self.rows.split_at_mut((1 + self.job.variables()) * lanes);
        let slopes = &outputs[(1 + variable) * lanes..][..used];
        let (xs, downhill) = spare.split_at_mut(lanes);
        xs.copy_from_slice(self.frame.input(variable));
        let doubtful = &mut self.doubtful;
        doubtful.clear();
        doubtful.extend(self.ends.iter().map(|end| end.status == Status::Converged));

        // The first probe, downhill at full reach, settles nearly every run.
        for shift in SHARES.into_iter().flat_map(|share| [-share, share]) {
            if !doubtful.contains(&true) {
                break;
            }
            for ((moved, &x), &slope) in self.frame.input(variable).iter_mut().zip(&*xs).zip(slopes)
            {
                *moved = x + shift * reach(x).copysign(slope);
            }
            self.frame.run(used);
            let found = self.frame.output(1 + variable).iter().zip(&mut *downhill);
            for ((doubtful, &here), (&there, downhill)) in
                doubtful.iter_mut().zip(slopes).zip(found)
            {
                let crosses = (here == 0.0)
                    | ((here > 0.0) & (there <= 0.0))
                    | ((here < 0.0) & (there >= 0.0));
                // A side that is NaN is outside the domain, which says nothing against a dip.
                let steeper = |side: f64| side.is_nan() | (side.abs() >= 2.0 * here.abs());
                let dips = (shift > 0.0) & here.is_finite() & steeper(there) & steeper(*downhill);
                *doubtful &= !(crosses | dips);
                *downhill = there;
            }
        }
        self.frame.input(variable).copy_from_slice(xs);
        for (end, _) in self.ends.iter_mut().zip(doubtful).filter(|(_, doubtful)| **doubtful) {
            end.status = Status::Stalled;
        }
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
