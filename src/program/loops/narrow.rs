//! Takes the sums that nothing reads out of a tape's loops, with the operands that only they need.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::tape::{Node, Op, Tape};
use super::Loop;

impl Tape {
    /// The same computation, in which each loop has little but the sums that are read.
    pub(in super::super) fn narrowed(&self) -> Self {
        let mut live = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|&output| live[output as usize] = true);
        // For the value of each loop: its sums that are read, and then the new loop and operands.
        let (mut read, mut loops) = (BTreeMap::<u32, Vec<usize>>::new(), BTreeMap::new());
        for (value, node) in self.nodes.iter().enumerate().rev() {
            if !live[value] {
                continue;
            }
            if let Some((_, mut operands)) = self.loop_at(value as u32) {
                let sums = read.entry(value as u32).or_default();
                let narrow = self.loops[node.number()].with_only(sums, &mut operands);
                operands.iter().for_each(|&operand| live[operand as usize] = true);
                loops.insert(value, (narrow, operands));
                continue;
            }
            if let Node::Apply(Op::Total, [of, ..]) = *node {
                read.entry(of).or_default().push(node.number());
            }
            node.operands().iter().for_each(|&operand| live[operand as usize] = true);
        }

        let mut tape = Self::new(self.inputs);
        let mut moved: Vec<u32> = (0..self.nodes.len() as u32).collect();
        for value in (self.inputs..self.nodes.len()).filter(|&value| live[value]) {
            let node = self.nodes[value];
            moved[value] = if let Some((narrow, operands)) = loops.remove(&value) {
                let mut list = tape.push(Node::Constant(0.0));
                for operand in operands {
                    list = tape.apply(Op::Pack, list, moved[operand as usize]);
                }
                tape.loops.push(narrow);
                tape.apply(Op::Loop, list, tape.loops.len() as u32 - 1)
            } else if let Node::Apply(Op::Total, [of, ..]) = node {
                let number = read[&of].partition_point(|&sum| sum < node.number());
                tape.apply(Op::Total, moved[of as usize], number as u32)
            } else {
                tape.push(node.reading(|operand| moved[operand as usize]))
            };
        }
        tape.outputs = self.outputs.iter().map(|&output| moved[output as usize]).collect();
        tape
    }
}

impl Loop {
    /// The loop for at least some of the `sums`. It leaves those that it has, and its `operands`.
    fn with_only(self: &Arc<Self>, sums: &mut Vec<usize>, operands: &mut Vec<u32>) -> Arc<Self> {
        sums.sort_unstable();
        let outputs = sums.iter().map(|&sum| self.body.outputs[sum]).collect();
        let (whole, columns) = (Tape { outputs, ..self.body.clone() }, self.columns());
        let (live, len) = (whole.live(), whole.nodes.len());
        let used = (0..len as u32).filter(|&it| live[it as usize] || it < columns as u32);
        let (inputs, values): (Vec<u32>, Vec<u32>) = used.partition(|&it| it < whole.inputs as u32);
        // A value often costs next to nothing beside its gradient, and then they share their code.
        if inputs.len() == whole.inputs && 100 * (inputs.len() + values.len()) >= 99 * len {
            *sums = (0..self.body.outputs.len()).collect();
            return Arc::clone(self);
        }
        *operands = inputs[columns..].iter().map(|&it| operands[it as usize - columns]).collect();
        Arc::new(self.with_body(whole.part(&inputs, &values, &whole.outputs)))
    }
}
