//! Tells an exact zero from a number that rounding has made zero.

use std::sync::Arc;

use super::loops;
use super::tape::{Node, Op, Tape};

impl Tape {
    /// A tape that gives a mask for each of these values: whether something was lost on the way to
    /// it, to an underflow or to a sum that dropped a term. An exact zero times anything is exact.
    /// A loop's sum has lost something if the term of any row has.
    pub fn losses(&self, values: &[u32]) -> Self {
        self.losses_after(values, 0)
    }

    /// As `losses`, where the last inputs are the masks for so many inputs before them.
    fn losses_after(&self, values: &[u32], masks: usize) -> Self {
        use Op::*;
        let mut tape = self.clone();
        let zero = tape.push(Node::Constant(0.0));
        let unsigned = tape.push(Node::Constant(f64::from_bits(u64::MAX >> 1)));
        let mut lost = vec![zero; self.nodes.len()];
        for mask in self.inputs - masks..self.inputs {
            lost[mask - masks] = mask as u32;
        }
        for (value, node) in (0..).zip(&self.nodes) {
            let Node::Apply(op, [a, b, c]) = *node else { continue };
            let of = |operand: u32| lost[operand as usize];
            let mut apply = |op, a, b| tape.apply(op, a, b);
            lost[value as usize] = match op {
                Lt | Le | Eq | Ne | Floor | Pack => zero,
                Loop => {
                    let (plain, operands) = self.loop_at(value).expect("the tape was checked");
                    let list = operands.into_iter().fold(a, |list, it| apply(Pack, list, of(it)));
                    tape.loops.push(Arc::new(plain.counting_losses()));
                    tape.apply(Loop, list, tape.loops.len() as u32 - 1)
                }
                Total => {
                    let count = apply(Total, of(a), b);
                    apply(Ne, count, zero)
                }
                Sqrt | Shl(_) | Shr(_) | Splat => of(a),
                Select | Rare => tape.push(Node::Apply(op, [a, of(b), of(c)])),
                Guard => of(b),
                Min | Max => {
                    let first = if op == Min { apply(Lt, a, b) } else { apply(Lt, b, a) };
                    tape.push(Node::Apply(Select, [first, of(a), of(b)]))
                }
                And | Or | Xor | IntAdd | IntSub => apply(Or, of(a), of(b)),
                Add | Sub => {
                    let [size, x, y] = [value, a, b].map(|it| apply(And, it, unsigned));
                    let (larger, smaller) = (apply(Max, y, x), apply(Min, y, x));
                    let (same, some) = (apply(Eq, size, larger), apply(Ne, smaller, zero));
                    let (inherited, dropped) = (apply(Or, of(a), of(b)), apply(And, same, some));
                    apply(Or, inherited, dropped)
                }
                Mul | Div => {
                    let (inherited, vanished) = (apply(Or, of(a), of(b)), apply(Eq, value, zero));
                    let mut any = apply(Or, inherited, vanished);
                    for factor in [a, b].into_iter().take(if op == Mul { 2 } else { 1 }) {
                        let some = apply(Ne, factor, zero);
                        let counts = apply(Or, some, of(factor));
                        any = apply(And, any, counts);
                    }
                    any
                }
            };
        }
        tape.outputs = values.iter().map(|&value| lost[value as usize]).collect();
        tape
    }
}

impl loops::Loop {
    /// The loop that counts the rows whose terms lost something. It takes each operand's mask too.
    fn counting_losses(&self) -> Self {
        let wider = self.body.rebuilt(self.body.inputs + self.operands());
        let mut body = wider.losses_after(&wider.outputs, self.operands());
        let one = body.push(Node::Constant(1.0));
        for output in 0..body.outputs.len() {
            body.outputs[output] = body.apply(Op::And, body.outputs[output], one);
        }
        self.with_body(body)
    }
}
