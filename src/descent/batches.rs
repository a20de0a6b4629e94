//! Finds the lines through an end point that can be probed at the same time.
//!
//! Two axes can if neither's partial derivative reads the other's variable. Most functions of many
//! variables then take a few evaluations, rather than one for each axis.

use std::ops::Range;

use crate::program::Tape;

/// Lines, each given by the variables that it moves.
pub type Batch = Vec<Range<usize>>;

/// After visiting so many values for each in the tape, the search gives the other axes a batch each.
const PATIENCE: usize = 16;

/// Every axis, and the line along the gradient.
pub fn batches(objective: &Tape) -> Vec<Batch> {
    let (partials, mut batches) = (&objective.outputs[1..], Vec::<Batch>::new());
    let mut patience = PATIENCE * objective.nodes.len();
    let mut visitor = vec![usize::MAX; objective.nodes.len()];
    // For each axis, its batch, and those that it may not join.
    let (mut batch_of, mut barred) = (Vec::new(), vec![Vec::new(); partials.len()]);
    for (axis, &partial) in partials.iter().enumerate() {
        let (mut stack, mut reads) = (vec![partial as usize], Vec::new());
        while let Some(value) = stack.pop().filter(|_| patience > 0) {
            if std::mem::replace(&mut visitor[value], axis) != axis {
                patience -= 1;
                reads.extend((value < partials.len()).then_some(value));
                stack.extend(objective.nodes[value].operands().iter().map(|&it| it as usize));
            }
        }
        let mut open = vec![patience > 0; batches.len()];
        let earlier = reads.iter().filter_map(|&variable| batch_of.get(variable));
        earlier.chain(&barred[axis]).for_each(|&batch: &usize| open[batch] = false);
        let batch = open.iter().position(|&open| open).unwrap_or(batches.len());
        batches.resize(batches.len().max(batch + 1), Vec::new());
        batches[batch].push(axis..axis + 1);
        batch_of.push(batch);
        reads.into_iter().for_each(|variable| barred[variable].push(batch));
    }
    if partials.len() > 1 {
        batches.push(std::iter::once(0..partials.len()).collect());
    }
    batches
}
