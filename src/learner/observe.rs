//! What is read off lanes as they go through their rows, in the user's units, with a history's bits.

use super::state::{LaneState, Scalars};
use crate::program::Frame;
use crate::run::Log;
use crate::vector::lanes_in;

/// Finds the sum and the target of the `row` that these lanes are about to read, beside any kernel.
pub fn look_ahead(state: &mut LaneState, lanes: u64, row: usize) {
    let mut model = Vec::new();
    for lane in lanes_in(lanes) {
        model = state.model(lane, model);
        let (data, number) = (state.feed.source(lane).data, state.feed.number(lane, row));
        state.scalars.sum[lane] = data.sum(number, &model);
        state.scalars.target[lane] = data.y[number];
    }
}

/// Notes each lane's squared error, from its sum and its target.
#[inline(always)]
pub fn note_errors(state: &mut LaneState) {
    let Scalars { sum, target, threshold, squared_error, .. } = &mut *state.scalars;
    let (sums, outputs) = (&sum[..state.lanes], &mut squared_error[..state.lanes]);
    if let Some(frame) = &mut state.activation {
        frame.fixed()[..sums.len()].copy_from_slice(sums);
        frame.run(sums.len());
        outputs.copy_from_slice(&frame.output(0)[..sums.len()]);
    } else {
        let is_neuron = state.learner.is_neuron();
        for ((output, &sum), &threshold) in outputs.iter_mut().zip(sums).zip(&**threshold) {
            *output = if is_neuron { sum } else { f64::from(sum >= threshold) };
        }
    }
    for ((output, sum), target) in outputs.iter_mut().zip(sums).zip(&**target) {
        let error = if sum.is_finite() { target - *output } else { f64::NAN };
        *output = error * error;
    }
}

/// An activation's output and its slope.
pub fn answer(activation: &mut Frame, sum: f64) -> (f64, f64) {
    activation.fixed()[0] = sum;
    activation.run(1);
    (activation.output(0)[0], activation.output(1)[0])
}

/// Records a lone run whose kernel reads standard rows.
pub fn record(state: &LaneState, row: usize, log: &mut Log) {
    let (model, number) = (state.model(0, Vec::new()), state.feed.number(0, row));
    let sum = state.feed.source(0).data.sum(number, &model);
    let skipped = model.len() + 2 - log.width;
    log.write(model.into_iter().chain([sum, number as f64]).skip(skipped));
    log.end_row();
}
