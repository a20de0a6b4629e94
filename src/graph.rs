//! Finds the orders in which an expression graph is worked out. `python/thalweg/_graph/graph.py`
//! says what its nodes are.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Constant,
    Column,
    /// Its operands are the term, and the number of rows.
    Sum,
    Other,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

struct Node {
    kind: Kind,
    operands: [usize; 3],
    arity: usize,
    /// The passes over rows that it waits for, and whether it differs from row to row.
    depth: usize,
    varies: bool,
}

impl Graph {
    /// Gives `None` unless the operands are at most three earlier nodes.
    pub fn push(&mut self, kind: Kind, given: &[usize]) -> Option<()> {
        let (mut operands, mut depth, mut varies) = ([0; 3], 0, kind == Kind::Column);
        operands.get_mut(..given.len())?.copy_from_slice(given);
        for &operand in given {
            let operand = self.nodes.get(operand)?;
            (depth, varies) = (depth.max(operand.depth), varies | operand.varies);
        }
        if kind == Kind::Sum {
            (depth, varies) = (depth + 1, false);
        }
        self.nodes.push(Node { kind, operands, arity: given.len(), depth, varies });
        Some(())
    }

    /// The nodes that the outputs need, each after its operands, short of those `given`.
    pub fn depth_first(&self, outputs: &[usize], given: &[usize]) -> Vec<usize> {
        let mut known = vec![false; self.nodes.len()];
        given.iter().for_each(|&position| known[position] = true);
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        stack.extend(outputs.iter().rev().map(|&output| (output, false)));
        while let Some((position, is_ready)) = stack.pop() {
            if is_ready {
                order.push(position);
            } else if !std::mem::replace(&mut known[position], true) {
                stack.push((position, true));
                stack.extend(self.operands(position).iter().rev().map(|&operand| (operand, false)));
            }
        }
        order
    }

    /// Those of `depth_first` that are one number and no constant, in groups that come after those
    /// that they need. A group has no sum, or else only sums that one pass can find together.
    pub fn passes(&self, outputs: &[usize], given: &[usize]) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for position in self.depth_first(outputs, given) {
            let Node { kind, operands: [_, rows, _], depth, varies, .. } = self.nodes[position];
            if !varies && kind != Kind::Constant {
                let key = (depth, if kind == Kind::Sum { rows } else { usize::MAX });
                groups.entry(key).or_default().push(position);
            }
        }
        groups.into_values().collect()
    }

    /// What some terms need in each row: the operations, the columns, and the nodes that are the
    /// same in all rows, but for constants.
    pub fn body(&self, terms: &[usize]) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
        let fixed: Vec<_> = (0..self.nodes.len()).filter(|&it| !self.nodes[it].varies).collect();
        let (columns, operations): (Vec<_>, Vec<_>) = (self.depth_first(terms, &fixed).into_iter())
            .partition(|&it| self.nodes[it].kind == Kind::Column);
        let mut read = vec![false; self.nodes.len()];
        let operands = operations.iter().flat_map(|&it| self.operands(it));
        operands.chain(terms).for_each(|&it| read[it] = self.nodes[it].kind != Kind::Constant);
        (operations, columns, fixed.into_iter().filter(|&it| read[it]).collect())
    }

    fn operands(&self, position: usize) -> &[usize] {
        let node = &self.nodes[position];
        &node.operands[..node.arity]
    }
}
