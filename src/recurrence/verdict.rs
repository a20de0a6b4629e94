//! Judges the states in which runs ended, a frame of them at a time, and writes their cells.

use std::iter::repeat_n;
use std::ops::Range;

use fearless_simd::Simd;

use super::Call;
use super::arrival::{Arrival, Slopes};
use super::lanes::Shape;
use super::orbit::Rest;
use super::runaway::Runaways;
use crate::backend::dispatch;
use crate::program::Frame;
use crate::run::lane_sets::{adjacent, collect};
use crate::run::{Cancelled, Column, Endings, Worker};
use crate::status::Status;
use crate::vector::{Pack, Vector, lanes_in, power_of_two};

/// Sums of squares that need no rescaling.
pub const PLAIN_SQUARES: Range<f64> = 1e-270..1e270;

pub struct Verdicts<'a> {
    call: &'a Call<'a>,
    pub endings: Endings<'a>,
    /// Rows for the inputs at each ending, for the objective there, and for the state to measure.
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    measured: Vec<f64>,
    objective: Frame<'a>,
    measures: Option<Frame<'a>>,
    runaways: Runaways<'a>,
    /// `x`, `value` and `gradient_norm`.
    columns: [Column<'a, f64>; 3],
}

/// Where runs ended, as rows of one float for each.
pub struct Ends<'e, 'a> {
    pub call: &'a Call<'a>,
    room: usize,
    inputs: &'e [f64],
    outputs: &'e [f64],
}

impl Ends<'_, '_> {
    #[inline(always)]
    pub fn input(&self, input: usize) -> &[f64] {
        &self.inputs[input * self.room..][..self.room]
    }

    /// The value, and then each slope.
    #[inline(always)]
    pub fn output(&self, output: usize) -> &[f64] {
        &self.outputs[output * self.room..][..self.room]
    }
}

impl<'a> Verdicts<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        let (wide, results) = (call.job.grid.cells() > 1, &call.job.results);
        let objective = call.recurrence.objective.frame(call.backend, wide);
        let measures = call.recurrence.measures.as_ref().map(|it| it.frame(call.backend, wide));
        let room = objective.lanes();
        let rows = call.inputs.iter().flat_map(|input| repeat_n(input.values()[0], room));
        Self {
            call,
            endings: Endings::new(room, &call.job),
            inputs: rows.collect(),
            outputs: Vec::new(),
            measured: vec![f64::NAN; if measures.is_some() { call.slots() * room } else { 0 }],
            objective,
            measures,
            runaways: Runaways::default(),
            columns: ["x", "value", "gradient_norm"].map(|name| results.floats(name)),
        }
    }

    /// Takes the inputs of the endings in these places, from these lanes of a frame's rows. Each
    /// state is at one of the `ends` in the trail.
    #[inline(always)]
    pub fn gather(
        &mut self,
        places: Range<usize>,
        lanes: u64,
        ends: &[u32],
        (fixed, trail): (&[f64], &[f64]),
        Shape { lanes: width, slots, .. }: Shape,
    ) {
        // Runs that began together reach their budgets side by side.
        let side_by_side = adjacent(lanes).is_some()
            && (0..).zip(ends).fold(0, |gaps, (at, end)| gaps | (ends[0] + at) ^ end) == 0;
        let (room, rows) = (self.objective.lanes(), &mut self.inputs[places.start..]);
        for slot in 0..slots {
            let (to, trail) = (&mut rows[slot * room..][..ends.len()], &trail[slot * width..]);
            if side_by_side && ends.len() >= 8 {
                to.copy_from_slice(&trail[ends[0] as usize..][..ends.len()]);
            } else {
                to.iter_mut().zip(ends).for_each(|(to, &end)| *to = trail[end as usize]);
            }
        }
        for &input in &self.call.varying {
            collect(&fixed[(input - slots) * width..][..width], lanes, &mut rows[input * room..]);
        }
    }

    pub fn measure_as_ended(&mut self, places: Range<usize>) {
        let room = self.objective.lanes();
        for &slot in
            self.call.recurrence.measured.iter().filter(|&&input| input < self.call.slots())
        {
            let (to, from) = (&mut self.measured[slot * room..], &self.inputs[slot * room..]);
            to[places.clone()].copy_from_slice(&from[places.clone()]);
        }
    }

    pub fn measure_at(&mut self, place: usize, state: &[f64]) {
        let rows = self.measured.chunks_mut(self.objective.lanes());
        rows.zip(state).for_each(|(row, &value)| row[place] = value);
    }

    /// Makes an ending that of a run which settled, and only went on to be measured.
    pub fn settle_at(&mut self, place: usize, rest: &Rest) {
        let rows = self.inputs.chunks_mut(self.objective.lanes());
        rows.zip(&rest.inputs).for_each(|(row, &value)| row[place] = value);
        self.endings.iterations[place] = rest.count as i64;
        (self.endings.statuses[place], self.endings.periods[place]) = (Status::Converged as i8, 0);
    }

    #[inline(never)]
    pub fn flush(&mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        self.write_measures();
        dispatch!(self.call.backend, simd => self.judge(simd, worker))
    }

    fn write_measures(&mut self) {
        let Some(frame) = &mut self.measures else { return };
        let (names, room) = (&self.call.roles().measures, self.objective.lanes());
        self.outputs.resize(names.len() * room, 0.0);
        for first in (0..self.endings.len()).step_by(frame.lanes()) {
            let places = first..self.endings.len().min(first + frame.lanes());
            for (own, &input) in self.call.recurrence.measured.iter().enumerate() {
                let rows = if input < self.call.slots() { &self.measured } else { &self.inputs };
                let row = &rows[input * room..];
                frame.input(own)[..places.len()].copy_from_slice(&row[places.clone()]);
            }
            frame.run(places.len());
            for (output, row) in self.outputs.chunks_mut(room).enumerate() {
                row[places.clone()].copy_from_slice(&frame.output(output)[..places.len()]);
            }
        }
        for (name, row) in names.iter().zip(self.outputs.chunks(room)) {
            self.endings.write(self.call.job.results.floats(name), 1, |_| row);
        }
    }

    #[inline(always)]
    fn judge<S: Simd>(&mut self, simd: S, worker: &mut Worker) -> Result<(), Cancelled> {
        let Self { call, endings, inputs, outputs, objective: frame, .. } = self;
        let (used, room, variables) = (endings.len(), frame.lanes(), call.roles().variables);
        let [x, value, gradient_norm] = self.columns;
        endings.write(x, variables, |variable| &inputs[variable * room..]);
        if endings.wants_status()
            || endings.wants_period()
            || value.wanted()
            || gradient_norm.wanted()
        {
            let state = variables * room;
            frame.fixed()[..state].copy_from_slice(&inputs[..state]);
            for &input in &call.recurrence.parameters {
                frame.input(input).copy_from_slice(&inputs[input * room..][..room]);
            }
            call.feed(frame, used, 0);
            frame.run(used);
            worker.spend(frame.cost() * used)?;
            let (values, gradient) = frame.rows().1.split_at(room);
            endings.write(value, 1, |_| values);
            if gradient_norm.wanted() {
                norms(gradient, room, used, outputs);
                endings.write(gradient_norm, 1, |_| outputs);
            }
            if values[..used].iter().map(|value| u64::from(!value.is_finite())).sum::<u64>() > 0 {
                for end in (0..used).filter(|&end| !values[end].is_finite()) {
                    (endings.statuses[end], endings.periods[end]) = (Status::Diverged as i8, 0);
                }
            }
        }
        if endings.wants_status() {
            frame.rows().1.clone_into(outputs);
            let (ends, statuses) =
                (&Ends { call, room, inputs, outputs }, &mut endings.statuses[..used]);
            self.runaways.find(ends, statuses, frame, worker)?;
            match room {
                1 => find_stalls::<S, f64>(simd, ends, statuses, frame, worker)?,
                _ => find_stalls::<S, Pack<S, 4>>(simd, ends, statuses, frame, worker)?,
            }
        }
        endings.close();
        Ok(())
    }
}

/// Changes `Converged` to `Stalled` where a run has not arrived.
#[inline(always)]
fn find_stalls<S: Simd, V: Vector<S>>(
    simd: S,
    ends: &Ends,
    statuses: &mut [i8],
    frame: &mut Frame,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let mut arrival = None;
    for (first, statuses) in (0..).step_by(V::LANES).zip(statuses.chunks_mut(V::LANES)) {
        let mut numbers = [-1.0; 32];
        numbers.iter_mut().zip(&*statuses).for_each(|(to, &status)| *to = status.into());
        let still = V::load(simd, &numbers).eq(V::splat(simd, (Status::Converged as i8).into()));
        if V::bits(still) != 0 {
            if arrival.is_none() {
                arrival = Some(Arrival::<S, V>::new(simd, ends.call.roles().variables));
            }
            let arrival = arrival.as_mut().expect("it was just made");
            let slopes = &mut Slopes::new::<S, V>(simd, frame, ends, first);
            let stalled = still & !arrival.test(ends, first, still, slopes, worker)?;
            lanes_in(V::bits(stalled)).for_each(|lane| statuses[lane] = Status::Stalled as i8);
        }
    }
    Ok(())
}

/// The Euclidean norms of the first `used` columns of some rows, rescaled where the squares would
/// overflow or underflow.
#[inline(always)]
fn norms(rows: &[f64], room: usize, used: usize, norms: &mut Vec<f64>) {
    norms.clear();
    if rows.len() == room {
        return norms.extend(rows[..used].iter().map(|x| x.abs()));
    }
    norms.resize(used, 0.0);
    for row in rows.chunks(room) {
        norms.iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x);
    }
    let is_plain = |squares: &f64| PLAIN_SQUARES.contains(squares);
    if norms.iter().filter(|squares| is_plain(squares)).count() == used {
        return norms.iter_mut().for_each(|norm| *norm = norm.sqrt());
    }
    for (column, norm) in norms.iter_mut().enumerate() {
        let scale = power_of_two(if is_plain(norm) {
            0
        } else if *norm < 1.0 {
            600
        } else {
            -600
        });
        let scaled = rows[column..].iter().step_by(room).map(|x| x * scale);
        *norm = scaled.fold(0.0, |sum, x| sum + x * x).sqrt() / scale;
    }
}
