//! What is read off a lane that is about to read a `row` of its pass, in the user's units.
//!
//! It is found beside the kernels, so that they pay nothing for it. It has a history's bits.

use super::state::LaneState;
use crate::program::Frame;
use crate::run::Log;
use crate::vector::lanes_in;

/// Notes the squared error of that row in these lanes, before its update.
pub fn note_errors(state: &mut LaneState, lanes: u64, row: usize) {
    let mut model = Vec::new();
    for lane in lanes_in(lanes) {
        model = state.model(lane, model);
        let (data, number) = (state.feed.source(lane).data, state.feed.number(lane, row));
        let sum = data.sum(number, &model);
        let output = match &mut state.activation {
            _ if !sum.is_finite() => f64::NAN,
            Some(frame) => answer(frame, sum).0,
            None if state.learner.is_neuron() => sum,
            None => f64::from(sum >= state.scalars.threshold[lane]),
        };
        let error = data.y[number] - output;
        state.scalars.squared_error[lane] = error * error;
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
