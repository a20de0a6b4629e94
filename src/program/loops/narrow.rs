//! Takes the sums that nothing reads out of a tape's loops, with the operands that only they need.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::tape::{Node, Op, Tape};
use super::Loop;

impl Tape {
    /// The same computation, in which each loop has just the sums that are read, in their order.
    pub(in super::super) fn narrowed(&self) -> Self {
        let mut live = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|&output| live[output as usize] = true);
        // For the value of each loop: its sums that are read, and then the new loop and operands.
        let (mut read, mut loops) = (BTreeMap::<u32, Vec<usize>>::new(), BTreeMap::new());
        for (value, node) in self.nodes.iter().enumerate().rev() {
            let mut needs = if live[value] { node.operands().to_vec() } else { continue };
            if let Node::Apply(Op::Total, [of, ..]) = *node {
                read.entry(of).or_default().push(node.number());
            } else if let Some((whole, operands)) = self.loop_at(value as u32) {
                let sums = read.entry(value as u32).or_default();
                sums.sort_unstable();
                let (narrow, kept) = whole.with_only(sums);
                needs = kept.into_iter().map(|operand| operands[operand]).collect();
                loops.insert(value, (narrow, needs.clone()));
            }
            needs.into_iter().for_each(|operand| live[operand as usize] = true);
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
                tape.loops.push(Arc::new(narrow));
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
    /// The loop for some of the sums, and which operands it still has.
    fn with_only(&self, sums: &[usize]) -> (Self, Vec<usize>) {
        let outputs = sums.iter().map(|&sum| self.body.outputs[sum]).collect();
        let (whole, columns) = (Tape { outputs, ..self.body.clone() }, self.columns());
        let live = whole.live();
        let used =
            (0..whole.nodes.len() as u32).filter(|&it| live[it as usize] || it < columns as u32);
        let (inputs, values): (Vec<u32>, Vec<u32>) = used.partition(|&it| it < whole.inputs as u32);
        let body = whole.part(&inputs, &values, &whole.outputs);
        let kept = inputs[columns..].iter().map(|&input| input as usize - columns).collect();
        (Self { body, rows: self.rows, tables: self.tables.clone() }, kept)
    }
}
