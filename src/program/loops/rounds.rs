//! Writes a layer of a loop's body as a recurrence that takes a round of rows at a time.
//!
//! A round has `COPIES` sets of lanes, with their operations side by side to hide each other's
//! latency. The lines are streamed, and the last layer carries the stripes of its own sums.

use super::super::tape::{Op, Tape};
use super::super::{Program, staggered};
use super::layers::Layers;
use super::products::STRIPES;

pub const COPIES: usize = 4;

/// The fixed inputs are the `operands`, and then a mask for each copy. Code for a `partial` round
/// adds only the rows that these have set.
pub fn program(body: &Tape, cut: &Layers, layer: usize, lanes: usize, partial: bool) -> Program {
    let (own, parts) = (&cut.layers[layer], STRIPES / lanes);
    let terms = if layer + 1 == cut.layers.len() { &cut.terms[..] } else { &[] };
    // To the other layers, the sums are just rows that they do not read.
    let (carried, sums) = (terms.len() * parts, cut.terms.len() * parts);
    let (masks, streamed) = (carried + cut.operands.len(), sums - carried + cut.room() * COPIES);
    let mut tape = Tape::new(masks + COPIES + streamed);
    tape.outputs.extend(0..carried as u32);
    tape.places.extend(0..carried);

    // For each value of the body, that of each copy.
    let mut copies = vec![[0; COPIES]; body.nodes.len()];
    for (node, copies) in body.nodes.iter().zip(&mut copies).filter(|it| it.0.constant().is_some())
    {
        *copies = [tape.push(*node); COPIES];
    }
    for (&operand, input) in cut.operands.iter().zip(carried as u32..) {
        copies[operand as usize] = [input; COPIES];
    }
    let lines = (tape.inputs - cut.room() * COPIES..).step_by(COPIES);
    for (&value, input) in cut.lines[..own.lines.start].iter().zip(lines) {
        copies[value as usize] = std::array::from_fn(|copy| (input + copy) as u32);
    }

    // A term is added to its sum as soon as it is there.
    let mut steps: Vec<_> = own.values.iter().map(|&value| (value, None)).collect();
    steps.extend(terms.iter().copied().zip((0..).map(Some)));
    steps.sort();
    for (step, copy) in staggered(steps.len(), 0..COPIES) {
        let (value, sum) = steps[step];
        let Some(sum) = sum else {
            let node = body.nodes[value as usize].reading(|it| copies[it as usize][copy]);
            copies[value as usize][copy] = tape.push(node);
            continue;
        };
        let (mut term, output) = (copies[value as usize][copy], sum * parts + copy % parts);
        if partial {
            // Adding 0.0 changes nothing, as a sum that starts there is never -0.0.
            term = tape.apply(Op::And, term, (masks + copy) as u32);
        }
        tape.outputs[output] = tape.apply(Op::Add, tape.outputs[output], term);
    }
    tape.outputs.extend(cut.lines[own.lines.clone()].iter().flat_map(|&it| copies[it as usize]));
    tape.places.extend(sums + own.lines.start * COPIES..sums + own.lines.end * COPIES);
    Program::new(tape, carried, streamed, lanes)
}
