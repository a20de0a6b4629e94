//! A straight-line program of primitive operations on 64-bit words.
//!
//! `python/thalweg/_tape/tape.py` defines the operations and the encoding.

use std::sync::Arc;

use super::loops::Loop;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Lt,
    Le,
    Eq,
    Ne,
    And,
    Or,
    Xor,
    IntAdd,
    IntSub,
    Sqrt,
    Floor,
    Shl(u8),
    Shr(u8),
    Select,
    /// A `Select` whose mask is seldom set. No back end sees it: `guards` replaces it.
    Rare,
    /// The second operand, in code that stops if the first is set in any lane.
    Guard,
    /// The list in the first operand, with the second at its end. A constant is the empty list.
    Pack,
    /// The tape's loop of this node's `number`, on a list. No back end sees these three: see `loops`.
    Loop,
    /// A loop's sum of this node's `number`.
    Total,
    /// In a folded tape, an input in every lane.
    Splat,
}

impl Op {
    fn decode(code: u32, immediate: u32) -> Option<Self> {
        use Op::*;
        let shift = (immediate < 64).then_some(immediate as u8);
        #[rustfmt::skip]
        let plain = [
            Add, Sub, Mul, Div, Min, Max, Lt, Le, Eq, Ne, And, Or, Xor, IntAdd, IntSub, Sqrt, Floor,
        ];
        match code {
            17 => shift.map(Shl),
            18 => shift.map(Shr),
            19 => Some(Select),
            20 => Some(Rare),
            21 => Some(Pack),
            22 => Some(Loop),
            23 => Some(Total),
            _ => plain.get(code as usize).copied(),
        }
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Sqrt | Self::Floor | Self::Shl(_) | Self::Shr(_) | Self::Splat => 1,
            Self::Loop | Self::Total => 1,
            Self::Select | Self::Rare => 3,
            _ => 2,
        }
    }
}

/// A value of the tape. Operands are the numbers of earlier values.
#[derive(Clone, Copy)]
pub enum Node {
    Input,
    Constant(f64),
    /// In a folded tape, a constant for each lane, from this place in `rows`.
    Row(u32),
    Apply(Op, [u32; 3]),
}

impl Node {
    pub fn constant(&self) -> Option<f64> {
        if let Self::Constant(value) = *self { Some(value) } else { None }
    }

    pub fn operands(&self) -> &[u32] {
        match self {
            Self::Apply(op, operands) => &operands[..op.arity()],
            _ => &[],
        }
    }

    /// The same node, with each operand replaced.
    #[inline(always)]
    pub fn reading(self, mut new: impl FnMut(u32) -> u32) -> Self {
        let Self::Apply(op, [a, b, c]) = self else { return self };
        let (a, arity) = (new(a), op.arity());
        Self::Apply(op, [a, if arity > 1 { new(b) } else { b }, if arity > 2 { new(c) } else { c }])
    }

    /// Which loop or which sum a node is.
    pub fn number(&self) -> usize {
        let Self::Apply(Op::Loop | Op::Total, [_, number, _]) = *self else {
            unreachable!("no other node has a number")
        };
        number as usize
    }
}

/// The first `inputs` nodes, and no others, are inputs.
#[derive(Clone)]
pub struct Tape {
    pub inputs: usize,
    pub nodes: Vec<Node>,
    pub outputs: Vec<u32>,
    pub loops: Vec<Arc<Loop>>,
    /// Above 1 in a folded tape, whose values are vectors of so many lanes. Each input and output
    /// then stands for those of the unfolded tape from its own place on.
    pub width: usize,
    pub rows: Vec<f64>,
    /// The row of each output, unless that is its number. In a folded tape, neighbours may overlap.
    pub places: Vec<usize>,
}

impl Tape {
    pub fn new(inputs: usize) -> Self {
        Self {
            inputs,
            nodes: vec![Node::Input; inputs],
            outputs: Vec::new(),
            loops: Vec::new(),
            width: 1,
            rows: Vec::new(),
            places: Vec::new(),
        }
    }

    /// A tape with this one's loops, width, rows and places, and nothing but inputs.
    pub fn blank(&self, inputs: usize) -> Self {
        let (rows, places) = (self.rows.clone(), self.places.clone());
        Self { loops: self.loops.clone(), width: self.width, rows, places, ..Self::new(inputs) }
    }

    pub fn place(&self, output: usize) -> usize {
        self.places.get(output).copied().unwrap_or(output)
    }

    /// A constant's lanes, or the one value of them all.
    pub fn row<'t>(&'t self, node: &'t Node) -> Option<&'t [f64]> {
        match node {
            Node::Constant(value) => Some(std::slice::from_ref(value)),
            Node::Row(first) => Some(&self.rows[*first as usize..][..self.width]),
            _ => None,
        }
    }

    /// Reads Python's encoding, or gives `None` if it is not a well-formed tape.
    pub fn decode(
        inputs: u32,
        constants: &[u8],
        code: &[u8],
        outputs: Vec<u32>,
        loops: Vec<Arc<Loop>>,
    ) -> Option<Self> {
        let ((constants, []), (code, [])) = (constants.as_chunks(), code.as_chunks::<16>()) else {
            return None;
        };
        let mut tape = Self { outputs, loops, ..Self::new(inputs as usize) };
        tape.nodes.extend(constants.iter().map(|&word| Node::Constant(f64::from_le_bytes(word))));
        for row in code {
            let [op, a, b, c] = std::array::from_fn(|i| u32::from_le_bytes(row.as_chunks().0[i]));
            let node = Node::Apply(Op::decode(op, b)?, [a, b, c]);
            if !tape.has(node.operands()) {
                return None;
            }
            let value = tape.push(node);
            match node {
                Node::Apply(Op::Loop, _) => drop(tape.loop_at(value)?),
                Node::Apply(Op::Total, _) => {
                    let Node::Apply(Op::Loop, [_, of, _]) = tape.nodes[a as usize] else {
                        return None;
                    };
                    tape.loops[of as usize].body.outputs.get(b as usize)?;
                }
                _ => {}
            }
        }
        tape.has(&tape.outputs).then_some(tape)
    }

    /// The loop that a value is, and its operands, if it has as many as it needs.
    pub fn loop_at(&self, value: u32) -> Option<(&Loop, Vec<u32>)> {
        let Node::Apply(Op::Loop, [mut list, number, _]) = self.nodes[value as usize] else {
            return None;
        };
        let mut operands = Vec::new();
        while let Node::Apply(Op::Pack, [rest, last, _]) = self.nodes[list as usize] {
            operands.push(last);
            list = rest;
        }
        operands.reverse();
        let found = self.loops.get(number as usize)?;
        (found.operands() == operands.len()).then_some((found, operands))
    }

    /// Operations in one pass, with those of each row of each loop.
    pub fn cost(&self) -> usize {
        let each = self.nodes.iter().map(|node| match node {
            Node::Apply(Op::Loop, _) => {
                let Loop { rows, ref body, .. } = *self.loops[node.number()];
                rows * body.nodes.len()
            }
            _ => 1,
        });
        each.sum()
    }

    fn has(&self, values: &[u32]) -> bool {
        values.iter().all(|&value| (value as usize) < self.nodes.len())
    }

    /// The inputs that something reads, in order.
    pub fn inputs_read(&self) -> Vec<usize> {
        let mut read = vec![false; self.nodes.len()];
        let values = self.nodes.iter().flat_map(Node::operands).chain(&self.outputs);
        values.for_each(|&value| read[value as usize] = true);
        (0..self.inputs).filter(|&input| read[input]).collect()
    }

    pub fn push(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    pub fn push_row(&mut self, lanes: impl Iterator<Item = f64>) -> u32 {
        let first = self.rows.len() as u32;
        self.rows.extend(lanes.take(self.width));
        self.push(Node::Row(first))
    }

    pub fn apply(&mut self, op: Op, a: u32, b: u32) -> u32 {
        self.push(Node::Apply(op, [a, b, 0]))
    }

    /// The same computation without dead values, each value just before its first use. That
    /// order keeps few values alive at once.
    pub fn pruned(&self) -> Self {
        if self.loops.is_empty() {
            self.rebuilt(self.inputs)
        } else {
            self.narrowed().rebuilt(self.inputs)
        }
    }

    /// A tape of just these values, in this order, which reads these others as its inputs.
    pub(super) fn part(&self, inputs: &[u32], values: &[u32], outputs: &[u32]) -> Self {
        let mut part = Self::new(inputs.len());
        let mut moved = vec![0; self.nodes.len()];
        inputs.iter().zip(0..).for_each(|(&input, at)| moved[input as usize] = at);
        for &value in values {
            let node = self.nodes[value as usize].reading(|operand| moved[operand as usize]);
            moved[value as usize] = part.push(node);
        }
        part.outputs = outputs.iter().map(|&output| moved[output as usize]).collect();
        part
    }

    /// Appends a tape that has no loops, with these values for its inputs, and others in place of
    /// some that are `known`. Gives what its `wanted` values have become.
    pub fn inline(
        &mut self,
        other: &Self,
        inputs: &[u32],
        known: &[(u32, u32)],
        wanted: &[u32],
    ) -> Vec<u32> {
        let mut moved = vec![None; other.nodes.len()];
        (0..)
            .zip(inputs.iter().copied())
            .chain(known.iter().copied())
            .for_each(|(old, new)| moved[old as usize] = Some(new));
        for (value, node) in other.nodes.iter().enumerate() {
            let node = node.reading(|it| moved[it as usize].expect("an operand comes earlier"));
            moved[value].get_or_insert_with(|| self.push(node));
        }
        wanted.iter().filter_map(|&value| moved[value as usize]).collect()
    }

    /// As `pruned`, with only the inputs that it reads. Gives their old numbers too.
    pub fn compact(&self) -> (Self, Vec<usize>) {
        let tape = self.pruned();
        let read = tape.inputs_read();
        let inputs: Vec<_> = read.iter().map(|&input| input as u32).collect();
        let values: Vec<_> = (tape.inputs as u32..tape.nodes.len() as u32).collect();
        let part = tape.part(&inputs, &values, &tape.outputs);
        (Self { loops: tape.loops, ..part }, read)
    }

    /// The values that an output needs.
    pub fn live(&self) -> Vec<bool> {
        let mut live = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|&output| live[output as usize] = true);
        for (value, node) in self.nodes.iter().enumerate().rev() {
            if live[value] {
                node.operands().iter().for_each(|&operand| live[operand as usize] = true);
            }
        }
        live
    }

    /// For each value, the most operations on a way from it to an input or a constant.
    pub fn heights(&self) -> Vec<u32> {
        let mut heights = vec![0; self.nodes.len()];
        for (value, node) in self.nodes.iter().enumerate() {
            let below = node.operands().iter().map(|&operand| heights[operand as usize] + 1);
            heights[value] = below.max().unwrap_or(0);
        }
        heights
    }

    /// As `pruned`, with so many inputs in all.
    pub(super) fn rebuilt(&self, inputs: usize) -> Self {
        let mut tape = self.blank(inputs);
        let mut moved: Vec<_> = (0..self.inputs as u32).map(Some).collect();
        moved.resize(self.nodes.len(), None);
        // Going down the longer branch first leaves the shorter one's value waiting least.
        let height = self.heights();
        let mut stack = Vec::new();
        for &output in &self.outputs {
            stack.push(output as usize);
            while let Some(&value) = stack.last() {
                let node = self.nodes[value];
                let operands = node.operands().iter().map(|&operand| operand as usize);
                let waiting = operands.filter(|&operand| moved[operand].is_none());
                if let Some(operand) = waiting.max_by_key(|&operand| height[operand]) {
                    stack.push(operand);
                    continue;
                }
                let node = node.reading(|it| moved[it as usize].expect("no operand is waiting"));
                moved[value].get_or_insert_with(|| tape.push(node));
                stack.pop();
            }
            tape.outputs.extend(moved[output as usize]);
        }
        tape
    }
}
