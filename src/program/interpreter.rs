//! Runs a tape anywhere, one operation at a time over a block of lanes.
//!
//! Memory is a row of lanes for each slot: the inputs, then the constants, then temporaries that
//! are reused once their value is dead. An operation never writes a row that it reads.

use std::collections::BTreeMap;

use super::tape::{HUGE, Node, Op, Tape};
use super::{Layout, angle};
use crate::backend::{Backend, dispatch};
use crate::vector::Aligned;

/// The most lanes in a block.
pub const BLOCK: usize = 64;

pub struct Interpreter {
    inputs: usize,
    constants: Vec<f64>,
    /// An operation, and for each use of it in a row, the slot written and the slots read.
    stretches: Vec<(Op, Vec<[u32; 4]>)>,
    outputs: Vec<u32>,
    pub slots: usize,
}

impl Interpreter {
    pub fn new(tape: &Tape) -> Self {
        let order = like_together(tape);
        let mut slot_of: Vec<u32> = (0..tape.nodes.len() as u32).collect();
        let mut last_use = vec![0; tape.nodes.len()];
        let mut constants = Vec::new();
        for &value in &order {
            let node = &tape.nodes[value];
            if let Node::Constant(constant) = *node {
                slot_of[value] = (tape.inputs + constants.len()) as u32;
                constants.push(constant);
            }
            node.operands().iter().for_each(|&operand| last_use[operand as usize] = value);
        }
        tape.outputs.iter().for_each(|&output| last_use[output as usize] = usize::MAX);

        let permanent = (tape.inputs + constants.len()) as u32;
        let (mut slots, mut free) = (permanent, Vec::new());
        let mut stretches: Vec<(Op, Vec<_>)> = Vec::new();
        for value in order {
            let node = &tape.nodes[value];
            let Node::Apply(op, _) = *node else { continue };
            slot_of[value] = free.pop().unwrap_or_else(|| {
                slots += 1;
                slots - 1
            });
            let mut step = [slot_of[node.operands()[0] as usize]; 4];
            step[0] = slot_of[value];
            for (slot, &operand) in step[1..].iter_mut().zip(node.operands()) {
                *slot = slot_of[operand as usize];
                if *slot >= permanent && last_use[operand as usize] == value {
                    last_use[operand as usize] = usize::MAX;
                    free.push(*slot);
                }
            }
            match stretches.last_mut() {
                Some((last, steps)) if *last == op => steps.push(step),
                _ => stretches.push((op, vec![step])),
            }
        }
        let outputs = tape.outputs.iter().map(|&output| slot_of[output as usize]).collect();
        Self { inputs: tape.inputs, constants, stretches, outputs, slots: slots as usize }
    }

    /// Fresh memory for blocks of `lanes` lanes.
    pub fn memory(&self, lanes: usize) -> Aligned {
        let mut memory = Aligned::filled(self.slots * lanes, 0.0);
        for (row, &constant) in memory.chunks_mut(lanes).skip(self.inputs).zip(&self.constants) {
            row.fill(constant);
        }
        memory
    }

    /// Runs at least the first `used` lanes of a frame.
    pub(super) fn run(
        &self,
        backend: Backend,
        layout: Layout,
        frame: &mut [f64],
        [used, rounds]: [usize; 2],
        memory: &mut [f64],
    ) {
        // Each arm is compiled with its constants.
        match layout.lanes {
            1 => self.run_on(Layout { lanes: 1, ..layout }, frame, [1, rounds], memory),
            BLOCK if used > BLOCK / 2 => dispatch!(backend, _simd => {
                self.run_on(Layout { lanes: BLOCK, ..layout }, frame, [BLOCK, rounds], memory)
            }),
            8.. if used <= 8 => {
                dispatch!(backend, _simd => self.run_on(layout, frame, [8, rounds], memory))
            }
            _ => dispatch!(backend, _simd => self.run_on(layout, frame, [used, rounds], memory)),
        }
    }

    #[inline(always)]
    fn run_on(
        &self,
        layout: Layout,
        frame: &mut [f64],
        [used, rounds]: [usize; 2],
        memory: &mut [f64],
    ) {
        let Layout { lanes, carried, .. } = layout;
        for input in carried..self.inputs {
            memory[input * lanes..][..used].copy_from_slice(&frame[layout.input(input)..][..used]);
        }
        for round in 0..rounds {
            for input in 0..carried {
                let from = &frame[layout.state(round, input)..][..used];
                memory[input * lanes..][..used].copy_from_slice(from);
            }
            for (op, steps) in &self.stretches {
                apply(*op, steps, memory, lanes, used);
            }
            for (output, &slot) in self.outputs.iter().enumerate() {
                let to = &mut frame[layout.output(round, output)..][..used];
                to.copy_from_slice(&memory[slot as usize * lanes..][..used]);
            }
        }
    }
}

/// An order for a tape's values that stays with one operation for as long as any use is ready.
/// Each change of operation risks a mispredicted jump, which costs as much as a row of arithmetic.
fn like_together(tape: &Tape) -> Vec<usize> {
    let mut users = vec![Vec::new(); tape.nodes.len()];
    let mut waiting: Vec<_> = tape.nodes.iter().map(|node| node.operands().len()).collect();
    let mut ready: BTreeMap<Option<Op>, Vec<usize>> = BTreeMap::new();
    for (value, node) in tape.nodes.iter().enumerate() {
        node.operands().iter().for_each(|&operand| users[operand as usize].push(value));
        if node.operands().is_empty() {
            ready.entry(None).or_default().push(value);
        }
    }
    let mut order = Vec::new();
    while let Some((&op, _)) = ready.iter().max_by_key(|(_, values)| values.len()) {
        while let Some(values) = ready.remove(&op) {
            for &user in values.iter().flat_map(|&value| &users[value]) {
                waiting[user] -= 1;
                if let (0, Node::Apply(op, _)) = (waiting[user], tape.nodes[user]) {
                    ready.entry(Some(op)).or_default().push(user);
                }
            }
            order.extend(values);
        }
    }
    order
}

/// The row to write and the rows to read.
#[inline(always)]
fn rows(
    memory: &mut [f64],
    [written, a, b, c]: [u32; 4],
    lanes: usize,
    used: usize,
) -> (&mut [f64], [&[f64]; 3]) {
    let (below, rest) = memory.split_at_mut(written as usize * lanes);
    let (out, above) = rest.split_at_mut(lanes);
    let (below, above) = (&*below, &*above);
    macro_rules! row {
        ($slot:expr) => {{
            let after = (above, $slot.wrapping_sub(written + 1));
            let (part, slot) =
                std::hint::select_unpredictable($slot < written, (below, $slot), after);
            &part[slot as usize * lanes..][..used]
        }};
    }
    (&mut out[..used], [row!(a), row!(b), row!(c)])
}

/// What each operation means. The compiler turns the loops over lanes into vector instructions.
#[inline(always)]
fn apply(op: Op, steps: &[[u32; 4]], memory: &mut [f64], lanes: usize, used: usize) {
    macro_rules! floats {
        (|$a:pat_param, $b:pat_param $(, $c:ident)?| $value:expr) => {
            for &step in steps {
                if lanes == 1 {
                    let ($a, $b) = (memory[step[1] as usize], memory[step[2] as usize]);
                    $(let $c = memory[step[3] as usize];)?
                    memory[step[0] as usize] = $value;
                    continue;
                }
                let (out, [a, b, c]) = rows(memory, step, lanes, used);
                for (((out, &$a), &$b), &_c) in out.iter_mut().zip(a).zip(b).zip(c) {
                    $(let $c = _c;)?
                    *out = $value;
                }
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
            for &step in steps {
                let (out, [angles, otherwise, _]) = rows(memory, step, lanes, used);
                out.copy_from_slice(otherwise);
                if angles.iter().fold(false, |any, &angle| any | huge(angle)) {
                    let lanes = out.iter_mut().zip(angles).filter(|(_, angle)| huge(**angle));
                    lanes.for_each(|(out, &angle)| *out = angle::reduce(angle)[part as usize]);
                }
            }
        }
    }
}
