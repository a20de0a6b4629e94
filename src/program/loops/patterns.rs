//! Finds the matrix products in a loop's body, whose first inputs are some `columns`.

use std::collections::BTreeMap;

use super::super::tape::{Node, Op, Tape};

/// Straight code is as fast for a matrix with fewer inputs or fewer products than these, and for
/// fewer sums that share a factor.
const SHORTEST: usize = 4;
const SMALLEST: usize = 32;
const FEWEST: usize = 8;

/// For some values of each row, the sums of them times numbers: each sum, and its numbers.
pub type Matrices = BTreeMap<Vec<u32>, Vec<(u32, Vec<u32>)>>;

/// For a factor and any mask on its products, each other factor and its output.
pub type Products = BTreeMap<(u32, Option<Mask>), Vec<(u32, usize)>>;

/// A mask's value, and whether a product counts where it is set, or where it is not.
pub type Mask = (u32, bool);

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub tape: &'a Tape,
    pub columns: usize,
}

impl Body<'_> {
    /// Whether a value is the same in all rows: an operand of the loop, or a constant.
    pub fn is_number(self, value: u32) -> bool {
        value as usize >= self.columns && self.tape.nodes[value as usize].operands().is_empty()
    }

    /// The factors of a product, with any number last, and whether that is one.
    fn factors(self, value: u32) -> Option<([u32; 2], bool)> {
        let Node::Apply(Op::Mul, [a, b, _]) = self.tape.nodes[value as usize] else { return None };
        let [a, b] = if self.is_number(a) { [b, a] } else { [a, b] };
        (!self.is_number(a)).then_some(([a, b], self.is_number(b)))
    }

    /// The chains of additions whose every term is a value of each row times a number.
    pub fn matrices(self) -> Matrices {
        let nodes = &self.tape.nodes;
        let term = |value| self.factors(value).filter(|it| it.1).map(|it| (it.0[0], it.0[1]));
        // Each link of a chain has a term, and what that is added to. No two chains share a link.
        let (mut links, mut inner) = (vec![None; nodes.len()], vec![false; nodes.len()]);
        for (value, node) in nodes.iter().enumerate() {
            let Node::Apply(Op::Add, [before, last, _]) = *node else { continue };
            let goes_on = links[before as usize].is_some() && !inner[before as usize];
            if let Some(last) = term(last).filter(|_| goes_on || term(before).is_some()) {
                (links[value], inner[before as usize]) = (Some((last, before)), true);
            }
        }
        let mut matrices = Matrices::new();
        for sum in (0..nodes.len()).filter(|&value| links[value].is_some() && !inner[value]) {
            let (mut terms, mut rest) = (Vec::new(), sum as u32);
            while let Some((last, before)) = links[rest as usize] {
                terms.push(last);
                rest = before;
            }
            let (inputs, numbers) = terms.into_iter().chain(term(rest)).rev().unzip();
            matrices.entry(inputs).or_default().push((sum as u32, numbers));
        }
        // A lone sum of what code has just computed is best made while that is in registers.
        matrices.retain(|inputs, sums| {
            let of_columns = inputs.iter().all(|&input| (input as usize) < self.columns);
            inputs.len() >= SHORTEST
                && inputs.len() * sums.len() >= SMALLEST
                && (of_columns || sums.len() > 1)
        });
        matrices
    }

    /// The outputs that are products of two values of each row, by the factor that more of them have.
    pub fn products(self) -> Products {
        let nodes = &self.tape.nodes;
        let is_zero =
            |value: u32| nodes[value as usize].constant().is_some_and(|it| it.to_bits() == 0);
        let product = |(output, &term): (usize, &u32)| {
            let (product, mask) = match nodes[term as usize] {
                Node::Apply(Op::Select, [mask, yes, no]) if is_zero(no) => {
                    (yes, Some((mask, true)))
                }
                Node::Apply(Op::Select, [mask, yes, no]) if is_zero(yes) => {
                    (no, Some((mask, false)))
                }
                _ => (term, None),
            };
            let (factors, _) = self.factors(product).filter(|it| !it.1)?;
            let has_lines = mask.is_none_or(|it| !self.is_number(it.0));
            has_lines.then(|| (factors.map(|factor| (factor, mask)), output))
        };
        let all: Vec<_> = self.tape.outputs.iter().enumerate().filter_map(product).collect();
        let mut uses = BTreeMap::<_, usize>::new();
        all.iter().flat_map(|it| it.0).for_each(|factor| *uses.entry(factor).or_default() += 1);
        let mut products = Products::new();
        for (mut factors, output) in all {
            factors.sort_by_key(|factor| (uses[factor], factor.0));
            products.entry(factors[1]).or_default().push((factors[0].0, output));
        }
        products.retain(|_, products| products.len() >= FEWEST);
        products
    }
}
