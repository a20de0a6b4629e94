//! Adds to the update a screen for states that need no verdict, so that `curves` can write them.
//!
//! A run that is still going has just used up its budget, unless its value is not finite or has
//! changed enough for a runaway. The screened update finds that out while the new state and its
//! noise are in registers, which costs far less than gathering and judging each snapshot.

use super::runaway::{GREAT_CHANGE, least_scale};
use super::verdict::PLAIN_SQUARES;
use super::{Call, Roles};
use crate::once::Once;
use crate::program::{Node, Op, Program, Tape};

/// The rows at the end of each block, which describe the state that the block leads to. A map has
/// only the first.
pub const CALM: usize = 0;
pub const VALUE: usize = 1;
pub const NORM: usize = 2;

/// Judging a snapshot costs about so many operations beside its programs, and so many for each input.
const JUDGING: [usize; 2] = [400, 24];
/// The screen copies a tape twice, so one with more values goes without.
const LONGEST: usize = 50_000;

pub struct Screen {
    /// Its outputs are the update's, the objective's, and the noise that the objective reads.
    whole: Tape,
    /// Without the gradient's norm, and with it.
    programs: [Once<Program>; 2],
}

impl Screen {
    pub fn new(whole: Tape) -> Option<Self> {
        let suits = whole.loops.is_empty() && whole.nodes.len() <= LONGEST;
        suits.then(|| Self { whole, programs: Default::default() })
    }

    fn write(&self, call: &Call, with_norm: bool) -> Program {
        let (whole, roles, slots) = (&self.whole, call.roles(), call.slots());
        let (next, rest) = whole.outputs.split_at(slots);
        let (objective, drawn) = rest.split_at(1 + roles.variables);
        let rows = 1 + usize::from(roles.conservative) + usize::from(with_norm);
        let mut tape = Tape::new(whole.inputs + rows);
        let mut inputs: Vec<u32> = (0..whole.inputs as u32).collect();
        let noise = inputs[whole.inputs - drawn.len()..].iter().copied();
        let drawn: Vec<_> = drawn.iter().copied().zip(noise).collect();

        tape.outputs = tape.inline(whole, &inputs, &[], next);
        inputs[..slots].copy_from_slice(&tape.outputs);
        let here = tape.inline(whole, &inputs, &drawn, objective);
        let starts = (roles.start as u32..).take(roles.variables);
        inputs.splice(..roles.variables, starts);
        let first = tape.inline(whole, &inputs, &drawn, objective);

        let mut calm = match bound(roles) {
            Some(bound) => is_within(&mut tape, roles.variables, bound),
            None => is_near(&mut tape, roles, here[0], &first),
        };
        let norm = with_norm.then(|| norm(&mut tape, &here[1..], &mut calm));
        let value = roles.conservative.then_some(here[0]);
        tape.outputs.extend([calm].into_iter().chain(value).chain(norm));
        tape.places = (0..slots).chain(call.block()..call.block() + rows).collect();
        Program::recurrence(&tape, slots, call.block() - slots + rows)
    }
}

impl<'a> Call<'a> {
    /// The screened update, if this call has enough snapshots to repay it.
    pub(super) fn screened(&self) -> Option<&'a Program> {
        let (recurrence, job) = (self.recurrence, &self.job);
        let screen = recurrence.screen.as_ref().filter(|_| job.grid.places.len() > 2)?;
        let with_norm = job.results.floats("gradient_norm").wanted();
        let program =
            screen.programs[usize::from(with_norm)].get_or_init(|| screen.write(self, with_norm));
        let [with, without, objective] =
            [program, &recurrence.update, &recurrence.objective].map(|it| it.tape().cost());
        let judging = JUDGING[0] + JUDGING[1] * self.inputs.len() + 2 * objective;
        let screening = (with - without) as f64 * job.longest as f64;
        (screening < (judging * job.grid.places.len()) as f64).then_some(program)
    }
}

/// A map's value is its largest coordinate. Where its scale has a floor, this is too small for a
/// runaway. The screen then looks only at new coordinates, and leaves a block's first to `curves`.
pub fn bound(roles: &Roles) -> Option<f64> {
    Some(0.9 * GREAT_CHANGE * least_scale(roles)).filter(|&bound| bound > 0.0)
}

/// Whether the next coordinates are all below a bound, leaving out the copies of present ones.
fn is_within(tape: &mut Tape, variables: usize, bound: f64) -> u32 {
    let mut computed = tape.outputs[..variables].to_vec();
    computed.retain(|&value| value as usize >= variables);
    let sum = squares(tape, &computed);
    with_constant(tape, Op::Lt, sum, bound * bound)
}

/// Whether a value is finite, and too near the `first` for a runaway.
fn is_near(tape: &mut Tape, roles: &Roles, value: u32, first: &[u32]) -> u32 {
    let mut scale = abs(tape, first[0]);
    for (&step, &slope) in roles.steps.iter().zip(&first[1..]) {
        let pace = tape.apply(Op::Mul, step as u32, slope);
        let gain = tape.apply(Op::Mul, pace, slope);
        scale = tape.apply(Op::Add, scale, gain);
    }
    let limit = with_constant(tape, Op::Mul, scale, GREAT_CHANGE);
    let change = tape.apply(Op::Sub, value, first[0]);
    let change = abs(tape, change);
    tape.apply(Op::Lt, change, limit)
}

/// The Euclidean norm. A state is not `calm` if the squares would have to be rescaled.
fn norm(tape: &mut Tape, slopes: &[u32], calm: &mut u32) -> u32 {
    if let [slope] = *slopes {
        return abs(tape, slope);
    }
    let sum = squares(tape, slopes);
    let [low, high] =
        [PLAIN_SQUARES.start, PLAIN_SQUARES.end].map(|it| tape.push(Node::Constant(it)));
    for (below, above) in [(low, sum), (sum, high)] {
        let holds = tape.apply(Op::Lt, below, above);
        *calm = tape.apply(Op::And, *calm, holds);
    }
    tape.apply(Op::Sqrt, sum, 0)
}

fn squares(tape: &mut Tape, values: &[u32]) -> u32 {
    let each: Vec<_> = values.iter().map(|&value| tape.apply(Op::Mul, value, value)).collect();
    let sum = each.into_iter().reduce(|sum, square| tape.apply(Op::Add, sum, square));
    sum.unwrap_or_else(|| tape.push(Node::Constant(0.0)))
}

fn abs(tape: &mut Tape, value: u32) -> u32 {
    with_constant(tape, Op::And, value, f64::from_bits(u64::MAX >> 1))
}

fn with_constant(tape: &mut Tape, op: Op, value: u32, constant: f64) -> u32 {
    let constant = tape.push(Node::Constant(constant));
    tape.apply(op, value, constant)
}
