//! Takes what is rarely needed out of a tape, and leaves guards that say when it is.
//!
//! Code with guards stops at the round in which one is set. Every round's inputs are still in the
//! trail then, so slower code can take that round over.

use std::ops::Range;

use super::tape::{Node, Op, Tape};

/// The lanes among which a guard was set, and the round that they did not finish.
pub struct Stop {
    pub lanes: Range<usize>,
    pub round: usize,
}

/// The tape with a guard for each `Rare`, and without the rare sides, if it has any.
pub fn common_sides(tape: &Tape) -> Option<Tape> {
    let any = tape.nodes.iter().any(|node| matches!(node, Node::Apply(Op::Rare, _)));
    any.then(|| replace_rare(tape, |[mask, _, common]| Node::Apply(Op::Guard, [mask, common, 0])))
}

/// The tape with a plain `Select` for each `Rare`.
pub fn both_sides(tape: &Tape) -> Tape {
    replace_rare(tape, |operands| Node::Apply(Op::Select, operands))
}

fn replace_rare(tape: &Tape, new: impl Fn([u32; 3]) -> Node) -> Tape {
    let mut tape = tape.clone();
    for node in &mut tape.nodes {
        if let Node::Apply(Op::Rare, operands) = *node {
            *node = new(operands);
        }
    }
    tape.pruned()
}

/// The tape without its `Guard` operations, and for each value, whether code must stop if it is
/// set.
pub fn extract(tape: &Tape) -> (Tape, Vec<bool>) {
    let mut plain = tape.blank(tape.inputs);
    let mut moved: Vec<u32> = (0..tape.inputs as u32).collect();
    let mut masks = Vec::new();
    plain.nodes.reserve(tape.nodes.len() - tape.inputs);
    for node in &tape.nodes[tape.inputs..] {
        let node = node.reading(|operand| moved[operand as usize]);
        moved.push(match node {
            Node::Apply(Op::Guard, [mask, value, _]) => {
                masks.push(mask);
                value
            }
            _ => plain.push(node),
        });
    }
    plain.outputs = tape.outputs.iter().map(|&output| moved[output as usize]).collect();
    let mut guards = vec![false; plain.nodes.len()];
    masks.into_iter().for_each(|mask| guards[mask as usize] = true);
    (plain, guards)
}
