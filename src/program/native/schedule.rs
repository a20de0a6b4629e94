//! Orders a tape's operations for several vectors at once.
//!
//! One vector's operations mostly wait for each other, so a round works on as many vectors as it
//! takes to fill that waiting time, and interleaves as many of them as the registers allow. What
//! a recurrence computes from fixed inputs alone is computed once, before the loop.

use super::super::tape::{Node, Op, Tape};
use super::super::{MOST_VECTORS, UNROLLED, guards, staggered};
use super::{Base, CACHED, Layout, Place, ROUNDS, Target};

/// One vector's copy of a value of the tape.
pub type Value = u32;

#[derive(Clone, Copy)]
pub enum Task {
    /// Computes the first value from the others.
    Apply(Op, Value, [Value; 3]),
    Store(Value, Place),
    /// Stops if any lane of this mask is set.
    Guard(Value),
    /// Leaves a value in this register for the next round.
    Carry(Value, u8),
}

#[derive(Default)]
pub struct Plan {
    /// For each value, where memory already holds it.
    pub homes: Vec<Option<Place>>,
    /// The values that each round finds in the first registers.
    pub pinned: Vec<Value>,
    pub prologue: Vec<Task>,
    pub body: Vec<Task>,
    /// Floats of spill memory that hold what the prologue computed.
    pub hoisted_len: usize,
}

pub struct Schedule {
    tape: Tape,
    /// For each value, whether it is a mask that stops the code.
    guards: Vec<bool>,
    pub target: Target,
    pub vectors: usize,
    /// About how many rounds of one lane take as long as a round of them all.
    pub worth: usize,
    /// About how long a round of one vector takes.
    pub cycles: usize,
    interleaved: usize,
    pins: bool,
}

/// Registers that any one operation can be done in.
pub const WORKING: usize = 4;
/// Instructions that a core keeps decoded.
const DECODED: usize = 3000;
/// Operations that a core can have waiting, while it looks for one to start.
const WINDOW: usize = 64;
/// Further copies of a longer tape cost more in memory traffic than they save in waiting.
const COPIED: usize = 8192;
/// Cycles that a load waits if it straddles two recent stores.
const STRADDLING: usize = 24;

impl Schedule {
    /// A round works on at most `widest` lanes, or one vector. Without that limit, it works on all
    /// the layout's lanes if it has several.
    pub fn new(tape: &Tape, target: Target, layout: Layout, widest: Option<usize>) -> Self {
        let (carried, block) = (layout.carried, layout.block());
        let (tape, guards) = guards::extract(tape);
        let (latency, busy) = cycles(&tape, usize::MAX);
        // Chains that are independent, but lie far apart, do not overlap.
        let chained = if tape.nodes.len() <= COPIED { cycles(&tape, WINDOW).0 } else { 0 };
        // More vectors always hide more waiting, until the trail or the code outgrows its cache.
        // Powers of two waste no lanes, and rounds of a map overlap by themselves.
        let needed =
            latency.div_ceil(busy).max(chained.div_ceil(busy).min(WORKING)).next_power_of_two();
        let cached = (CACHED / ((ROUNDS + 1) * block.max(1) * target.width))
            .min(DECODED / tape.nodes.len().max(1));
        let vectors = match (target.width, block) {
            (1, _) => 1,
            _ if tape.width > 1 => 1,
            (_, 0) => needed.min(target.registers / WORKING),
            _ => needed.max(1 << cached.max(1).ilog2()).min(MOST_VECTORS),
        };
        let vectors = vectors.min(1 << (UNROLLED / tape.nodes.len().max(1)).max(1).ilog2());
        let vectors = match widest {
            Some(widest) => vectors.min(widest.div_ceil(target.width)),
            None if layout.lanes > 1 => layout.lanes / target.width,
            None => vectors,
        };
        // The processor overlaps a short round by itself, given registers for the values.
        let interleaved =
            vectors.min(target.registers / if latency > 64 { WORKING } else { 2 * WORKING });
        // A tape that is written for a given number of lanes interleaves copies of its own.
        let abreast = if layout.lanes > 1 && widest.is_none() { 3 } else { interleaved };
        let pins = tape.width == 1 && carried * vectors + WORKING * abreast <= target.registers;
        let worth = (3 * vectors * busy / (2 * latency.max(busy))).max(1);
        let cycles = busy.max(latency + if tape.width > 1 { STRADDLING } else { 0 });
        Self { tape, guards, target, vectors, worth, cycles, interleaved, pins }
    }

    pub fn constants(&self) -> impl Iterator<Item = &[f64]> {
        self.tape.nodes.iter().filter_map(|node| self.tape.row(node))
    }

    fn value(&self, node: u32, vector: usize) -> Value {
        let shared = matches!(self.tape.nodes[node as usize], Node::Constant(_));
        node * self.vectors as u32 + if shared { 0 } else { vector as u32 }
    }

    pub fn plan(&self, layout: Layout) -> Plan {
        let Self { ref tape, vectors, target, .. } = *self;
        let stream = layout.state(0, 0);
        let place = |base, at: usize, vector| Place(base, (at + vector * target.width) as u32);
        let mut plan = Plan { homes: vec![None; tape.nodes.len() * vectors], ..Plan::default() };
        plan.body.reserve((tape.nodes.len() + tape.outputs.len()) * vectors);

        let mut stored = vec![Vec::new(); tape.nodes.len()];
        let mut varies = vec![true; tape.nodes.len()];
        let mut feeds_loop = vec![false; tape.nodes.len()];
        for (output, &node) in tape.outputs.iter().enumerate() {
            stored[node as usize].push(layout.output(0, tape.place(output)) - stream);
            feeds_loop[node as usize] = true;
        }
        let mut constants = 0;
        for (index, node) in tape.nodes.iter().enumerate() {
            varies[index] = layout.in_trail(index)
                || layout.is_map()
                || node.operands().iter().any(|&operand| varies[operand as usize]);
            node.operands()
                .iter()
                .for_each(|&operand| feeds_loop[operand as usize] |= varies[index]);
            for vector in 0..vectors {
                plan.homes[self.value(index as u32, vector) as usize] = match node {
                    Node::Input if layout.in_trail(index) => {
                        Some(place(Base::Stream, layout.input(index) - stream, vector))
                    }
                    Node::Input => Some(place(Base::Fixed, layout.input(index), vector)),
                    Node::Constant(_) | Node::Row(_) => Some(Place(Base::Constants, constants)),
                    Node::Apply(..) => None,
                };
            }
            if tape.row(node).is_some() {
                constants += target.constant_len() as u32;
            }
        }

        // A test and a branch cost more than an `Or`, so the prologue and the body have one each.
        let mut stops = [None; 2];
        for first in (0..vectors).step_by(self.interleaved) {
            let group = first..vectors.min(first + self.interleaved);
            for (index, vector) in staggered(tape.nodes.len(), group.clone()) {
                let node = tape.nodes[index];
                let tasks = if varies[index] { &mut plan.body } else { &mut plan.prologue };
                let value = self.value(index as u32, vector);
                if let Node::Apply(op, operands) = node.reading(|it| self.value(it, vector)) {
                    tasks.push(Task::Apply(op, value, operands));
                    if !varies[index] && feeds_loop[index] {
                        tasks.push(Task::Store(value, place(Base::Spills, plan.hoisted_len, 0)));
                        plan.hoisted_len += target.width;
                    }
                }
                if self.guards[index] {
                    let stop = &mut stops[usize::from(varies[index])];
                    *stop = Some(stop.map_or(value, |earlier| {
                        let either = plan.homes.len() as Value;
                        plan.homes.push(None);
                        tasks.push(Task::Apply(Op::Or, either, [earlier, value, 0]));
                        either
                    }));
                }
                let places = stored[index].iter().map(|&at| place(Base::Stream, at, vector));
                plan.body.extend(places.map(|place| Task::Store(value, place)));
            }
            for vector in group.filter(|_| self.pins) {
                for (input, &output) in tape.outputs[..layout.carried].iter().enumerate() {
                    plan.body
                        .push(Task::Carry(self.value(output, vector), plan.pinned.len() as u8));
                    plan.pinned.push(self.value(input as u32, vector));
                }
            }
        }
        plan.prologue.extend(stops[0].map(Task::Guard));
        plan.body.extend(stops[1].map(Task::Guard));
        plan
    }
}

/// Roughly, the cycles that one vector's round takes, and those for which it keeps a core busy.
/// No operation starts before the one that is a `window` earlier has finished.
fn cycles(tape: &Tape, window: usize) -> (usize, usize) {
    let mut ready = vec![0; tape.nodes.len()];
    let (mut issued, mut done) = (3, Vec::new());
    for (index, node) in tape.nodes.iter().enumerate() {
        let Node::Apply(op, _) = node else { continue };
        let entered = done.len().checked_sub(window).map_or(0, |at| done[at]);
        let (latency, slots) = match op {
            Op::Div | Op::Sqrt => (16, 6),
            Op::Add | Op::Sub | Op::Mul | Op::Floor => (4, 1),
            _ => (1, 1),
        };
        let operands = node.operands().iter().map(|&operand| ready[operand as usize]);
        ready[index] = operands.fold(entered, usize::max) + latency;
        done.push(ready[index].max(done.last().copied().unwrap_or(0)));
        issued += slots;
    }
    // A core stores one value in a cycle, which is the limit when most outputs are copies.
    (ready.into_iter().max().unwrap_or(0), tape.outputs.len().max(issued / 3))
}
