//! Runs a tape anywhere, one operation at a time over a block of lanes.
//!
//! Memory is a row of lanes for each slot: the inputs, then the constants, then temporaries that
//! are reused once their value is dead. An operation never writes a row that it reads.

use super::Rounds;
use super::angle;
use super::tape::{HUGE, Node, Op, Tape};
use crate::backend::{Backend, dispatch};
use crate::vector::Aligned;

pub struct Interpreter {
    inputs: usize,
    constants: Vec<f64>,
    /// The operation, the slot written and the slots read.
    steps: Vec<(Op, u32, [u32; 3])>,
    outputs: Vec<u32>,
    pub slots: usize,
}

impl Interpreter {
    pub fn new(tape: &Tape) -> Self {
        let mut slot_of: Vec<u32> = (0..tape.nodes.len() as u32).collect();
        let mut last_use = vec![0; tape.nodes.len()];
        let mut constants = Vec::new();
        for (value, node) in tape.nodes.iter().enumerate() {
            if let Node::Constant(constant) = *node {
                slot_of[value] = (tape.inputs + constants.len()) as u32;
                constants.push(constant);
            }
            node.operands().iter().for_each(|&operand| last_use[operand as usize] = value);
        }
        tape.outputs.iter().for_each(|&output| last_use[output as usize] = usize::MAX);

        let permanent = (tape.inputs + constants.len()) as u32;
        let (mut slots, mut free, mut steps) = (permanent, Vec::new(), Vec::new());
        for (value, node) in tape.nodes.iter().enumerate() {
            let Node::Apply(op, _) = *node else { continue };
            slot_of[value] = free.pop().unwrap_or_else(|| {
                slots += 1;
                slots - 1
            });
            let mut read = [slot_of[node.operands()[0] as usize]; 3];
            for (slot, &operand) in read.iter_mut().zip(node.operands()) {
                *slot = slot_of[operand as usize];
                if *slot >= permanent && last_use[operand as usize] == value {
                    last_use[operand as usize] = 0;
                    free.push(*slot);
                }
            }
            steps.push((op, slot_of[value], read));
        }
        let outputs = tape.outputs.iter().map(|&output| slot_of[output as usize]).collect();
        Self { inputs: tape.inputs, constants, steps, outputs, slots: slots as usize }
    }

    /// Fresh memory for blocks of `lanes` lanes.
    pub fn memory(&self, lanes: usize) -> Aligned {
        let mut memory = Aligned::filled(self.slots * lanes, 0.0);
        for (row, &constant) in memory.chunks_mut(lanes).skip(self.inputs).zip(&self.constants) {
            row.fill(constant);
        }
        memory
    }

    pub fn run(&self, backend: Backend, rounds: Rounds, memory: &mut [f64]) {
        match rounds.layout.lanes {
            1 => self.run_on(1, rounds, memory),
            lanes => dispatch!(backend, _simd => self.run_on(lanes, rounds, memory)),
        }
    }

    #[inline(always)]
    fn run_on(&self, lanes: usize, rounds: Rounds, memory: &mut [f64]) {
        let Rounds { layout, frame, count, used } = rounds;
        let used = if lanes == 1 { 1 } else { used };
        let carried = layout.carried;
        for input in carried..self.inputs {
            memory[input * lanes..][..used].copy_from_slice(&frame[layout.input(input)..][..used]);
        }
        for round in 0..count {
            for input in 0..carried {
                let from = &frame[layout.state(round, input)..][..used];
                memory[input * lanes..][..used].copy_from_slice(from);
            }
            for &(op, written, [a, b, c]) in &self.steps {
                if lanes == 1 {
                    let [a, b, c] = [memory[a as usize], memory[b as usize], memory[c as usize]];
                    apply(
                        op,
                        std::slice::from_mut(&mut memory[written as usize]),
                        &[a],
                        &[b],
                        &[c],
                    );
                    continue;
                }
                let (below, rest) = memory.split_at_mut(written as usize * lanes);
                let (out, above) = rest.split_at_mut(lanes);
                let row = |slot: u32| match slot.checked_sub(written + 1) {
                    Some(after) => &above[after as usize * lanes..][..used],
                    None => &below[slot as usize * lanes..][..used],
                };
                apply(op, &mut out[..used], row(a), row(b), row(c));
            }
            for (output, &slot) in self.outputs.iter().enumerate() {
                let to = &mut frame[layout.output(round, output)..][..used];
                to.copy_from_slice(&memory[slot as usize * lanes..][..used]);
            }
        }
    }
}

/// What each operation means. The compiler turns each loop into vector instructions.
#[inline(always)]
fn apply(op: Op, out: &mut [f64], a: &[f64], b: &[f64], c: &[f64]) {
    macro_rules! floats {
        (|$a:pat_param, $b:pat_param $(, $c:ident)?| $value:expr) => {
            for (((out, &$a), &$b), &_c) in out.iter_mut().zip(a).zip(b).zip(c) {
                $(let $c = _c;)?
                *out = $value;
            }
        };
    }
    macro_rules! words {
        (|$a:pat_param, $b:pat_param| $value:expr) => {
            floats!(|x, y| {
                let ($a, $b) = (x.to_bits(), y.to_bits());
                f64::from_bits($value)
            })
        };
    }
    let mask = |set: bool| f64::from_bits(u64::from(set).wrapping_neg());
    match op {
        Op::Add => floats!(|a, b| a + b),
        Op::Sub => floats!(|a, b| a - b),
        Op::Mul => floats!(|a, b| a * b),
        Op::Div => floats!(|a, b| a / b),
        Op::Min => floats!(|a, b| if a < b { a } else { b }),
        Op::Max => floats!(|a, b| if a > b { a } else { b }),
        Op::Lt => floats!(|a, b| mask(a < b)),
        Op::Le => floats!(|a, b| mask(a <= b)),
        Op::Eq => floats!(|a, b| mask(a == b)),
        Op::Ne => floats!(|a, b| mask(a != b)),
        Op::And => words!(|a, b| a & b),
        Op::Or => words!(|a, b| a | b),
        Op::Xor => words!(|a, b| a ^ b),
        Op::IntAdd => words!(|a, b| a.wrapping_add(b)),
        Op::IntSub => words!(|a, b| a.wrapping_sub(b)),
        Op::Sqrt => floats!(|a, _| a.sqrt()),
        Op::Floor => floats!(|a, _| a.floor()),
        Op::Shl(bits) => words!(|a, _| a << bits),
        Op::Shr(bits) => words!(|a, _| a >> bits),
        Op::Select => floats!(|a, b, c| {
            f64::from_bits((a.to_bits() & b.to_bits()) | (!a.to_bits() & c.to_bits()))
        }),
        Op::Huge(part) => {
            let huge = |a: f64| (a.abs() > HUGE) & (a.abs() < f64::INFINITY);
            if a.iter().fold(false, |any, &a| any | huge(a)) {
                floats!(|a, b| if huge(a) { angle::reduce(a)[part as usize] } else { b });
            } else {
                out.copy_from_slice(b);
            }
        }
    }
}
