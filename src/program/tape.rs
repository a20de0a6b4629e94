//! A straight-line program of primitive operations on 64-bit words.
//!
//! `python/thalweg/_function/tape.py` defines the operations and the encoding.

/// The `Huge` operations act on finite arguments above this magnitude.
pub const HUGE: f64 = (1 << 20) as f64;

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
    /// The quadrant (0), head (1) or tail (2) of a huge angle.
    Huge(u8),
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
            20..=22 => Some(Huge(code as u8 - 20)),
            _ => plain.get(code as usize).copied(),
        }
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Sqrt | Self::Floor | Self::Shl(_) | Self::Shr(_) => 1,
            Self::Select => 3,
            _ => 2,
        }
    }
}

/// A value of the tape. Operands are the numbers of earlier values.
#[derive(Clone, Copy)]
pub enum Node {
    Input,
    Constant(f64),
    Apply(Op, [u32; 3]),
}

impl Node {
    pub fn operands(&self) -> &[u32] {
        match self {
            Self::Apply(op, operands) => &operands[..op.arity()],
            _ => &[],
        }
    }
}

/// The first `inputs` nodes, and no others, are inputs.
#[derive(Clone)]
pub struct Tape {
    pub inputs: usize,
    pub nodes: Vec<Node>,
    pub outputs: Vec<u32>,
}

impl Tape {
    pub fn new(inputs: usize) -> Self {
        Self { inputs, nodes: vec![Node::Input; inputs], outputs: Vec::new() }
    }

    /// Reads Python's encoding, or gives `None` if it is not a well-formed tape.
    pub fn decode(inputs: u32, constants: &[u8], code: &[u8], outputs: Vec<u32>) -> Option<Self> {
        let ((constants, []), (code, [])) = (constants.as_chunks(), code.as_chunks::<16>()) else {
            return None;
        };
        let mut tape = Self { outputs, ..Self::new(inputs as usize) };
        tape.nodes.extend(constants.iter().map(|&word| Node::Constant(f64::from_le_bytes(word))));
        for row in code {
            let [op, a, b, c] = std::array::from_fn(|i| u32::from_le_bytes(row.as_chunks().0[i]));
            let node = Node::Apply(Op::decode(op, b)?, [a, b, c]);
            if !tape.has(node.operands()) {
                return None;
            }
            tape.push(node);
        }
        tape.has(&tape.outputs).then_some(tape)
    }

    fn has(&self, values: &[u32]) -> bool {
        values.iter().all(|&value| (value as usize) < self.nodes.len())
    }

    pub fn push(&mut self, node: Node) -> u32 {
        self.nodes.push(node);
        self.nodes.len() as u32 - 1
    }

    pub fn apply(&mut self, op: Op, a: u32, b: u32) -> u32 {
        self.push(Node::Apply(op, [a, b, 0]))
    }

    /// The same computation, with a further input after the others.
    pub fn with_extra_input(&self) -> Self {
        self.rebuilt(self.inputs + 1)
    }

    /// The same computation without dead values, each value just before its first use. That
    /// order keeps few values alive at once.
    pub fn pruned(&self) -> Self {
        self.rebuilt(self.inputs)
    }

    fn rebuilt(&self, inputs: usize) -> Self {
        let mut tape = Self::new(inputs);
        let mut moved: Vec<_> = (0..self.inputs as u32).map(Some).collect();
        moved.resize(self.nodes.len(), None);
        // Going down the longer branch first leaves the shorter one's value waiting least.
        let mut height = vec![0_u32; self.nodes.len()];
        for (value, node) in self.nodes.iter().enumerate() {
            let below = node.operands().iter().map(|&operand| height[operand as usize] + 1);
            height[value] = below.max().unwrap_or(0);
        }
        let mut stack = Vec::new();
        for &output in &self.outputs {
            stack.push(output as usize);
            while let Some(&value) = stack.last() {
                let mut node = self.nodes[value];
                let operands = node.operands().iter().map(|&operand| operand as usize);
                let waiting = operands.filter(|&operand| moved[operand].is_none());
                if let Some(operand) = waiting.max_by_key(|&operand| height[operand]) {
                    stack.push(operand);
                    continue;
                }
                if let Node::Apply(op, operands) = &mut node {
                    for operand in &mut operands[..op.arity()] {
                        *operand = moved[*operand as usize].expect("no operand is waiting");
                    }
                }
                moved[value].get_or_insert_with(|| tape.push(node));
                stack.pop();
            }
            tape.outputs.extend(moved[output as usize]);
        }
        tape
    }
}
