//! Cuts a loop's body at its matrix products, which as straight code would outgrow the caches.
//!
//! Each layer has some matrices, and then code for the other operations that they allow. A value
//! that passes between these gets a line, as each column does. No result changes by a bit.

use std::ops::Range;

use super::patterns::{Body, Matrices, Products};
use super::products::{Group, Matrix, WIDTH};

/// Each layer's code has all the lines as inputs, so the layers must be few for the body's size.
const LINES_PER_VALUE: usize = 16;

#[derive(Default)]
pub struct Layers {
    pub layers: Vec<Layer>,
    /// The value of the body in each line, and the first line of each value.
    pub lines: Vec<u32>,
    line_of: Vec<Option<usize>>,
    /// The operands of the loop that code reads, and the numbers that the matrices do, in order.
    pub operands: Vec<u32>,
    pub weights: Vec<u32>,
    /// The terms that the last layer's code adds up. Their sums come before those of the groups.
    pub terms: Vec<u32>,
    pub groups: Vec<Group>,
    /// How many sums there are, and which of them each output of the body is.
    pub sums: usize,
    pub outputs: Vec<usize>,
}

#[derive(Default)]
pub struct Layer {
    pub matrices: Vec<Matrix>,
    /// The values that its code computes, and the lines that it writes.
    pub values: Vec<u32>,
    pub lines: Range<usize>,
}

impl Layers {
    pub fn new(body: Body) -> Self {
        let products = body.products();
        let cut = Self::cut(body, &body.matrices(), &products);
        let fits = cut.layers.len() * cut.lines.len() <= LINES_PER_VALUE * body.tape.nodes.len();
        if fits { cut } else { Self::cut(body, &Matrices::new(), &products) }
    }

    /// The lines in a block. A group may read a few beyond the last.
    pub fn room(&self) -> usize {
        self.lines.len() + WIDTH - 1
    }

    /// Whether there are products, and none uses a value that it loads twice.
    pub fn is_linear(&self) -> bool {
        let matrices = self.layers.iter().flat_map(|layer| &layer.matrices);
        let widths = matrices.map(|it| it.outputs.len());
        widths.chain(self.groups.iter().map(|it| it.firsts.len())).max() == Some(1)
    }

    fn cut(body: Body, matrices: &Matrices, products: &Products) -> Self {
        let (nodes, outputs) = (&body.tape.nodes, &body.tape.outputs);
        let (line_of, mut kept) = (vec![None; nodes.len()], vec![false; nodes.len()]);
        let mut cut = Self { line_of, outputs: vec![0; outputs.len()], ..Self::default() };
        let mut grouped = vec![false; outputs.len()];
        for (&(first, mask), products) in products {
            products.iter().for_each(|&(_, output)| grouped[output] = true);
            let factors = products.iter().map(|it| it.0).chain([first]).chain(mask.map(|it| it.0));
            factors.for_each(|factor| kept[factor as usize] = true);
        }
        for output in (0..outputs.len()).filter(|&output| !grouped[output]) {
            (cut.outputs[output], cut.sums) = (cut.sums, cut.sums + 1);
            cut.terms.push(outputs[output]);
        }
        let depths = cut.stack(body, matrices, &mut kept);

        cut.keep(0..body.columns as u32);
        let at = |depth| {
            matrices.iter().filter(|it| depths[it.1[0].0 as usize] == depth).collect::<Vec<_>>()
        };
        let mut coming = Vec::new();
        for depth in 0..cut.layers.len() {
            for ((own, sums), inputs) in at(depth).into_iter().zip(coming) {
                let outputs = cut.keep(sums.iter().map(|sum| sum.0));
                cut.layers[depth].matrices.push(Matrix { inputs, outputs });
                for pair in sums.chunks(2) {
                    cut.weights
                        .extend((0..own.len()).flat_map(|at| pair.iter().map(move |it| it.1[at])));
                }
            }
            let first = cut.lines.len();
            coming = at(depth + 1).into_iter().map(|(own, _)| cut.adjacent(own)).collect();
            let mut others = cut.layers[depth].values.clone();
            others.retain(|&it| kept[it as usize] && cut.line_of[it as usize].is_none());
            // A mask between two factors would keep them from sharing their groups.
            others.sort_by_key(|&it| products.range((it, None)..(it + 1, None)).next().is_none());
            cut.layers[depth].lines = first..cut.keep(others).end;
        }
        cut.group(products);
        cut
    }

    /// Puts what is `kept` or added up, and all that it needs, in the first layer that can have it.
    /// Gives each value's layer, and keeps the values that a matrix or a later layer reads.
    fn stack(&mut self, body: Body, matrices: &Matrices, kept: &mut [bool]) -> Vec<usize> {
        let nodes = &body.tape.nodes;
        let mut inputs = vec![None; nodes.len()];
        for (own, sums) in matrices {
            sums.iter().for_each(|&(sum, _)| inputs[sum as usize] = Some(&own[..]));
            own.iter().for_each(|&input| kept[input as usize] = true);
        }
        let reads = |value: usize| inputs[value].unwrap_or(nodes[value].operands());
        let mut depths = vec![0; nodes.len()];
        for value in 0..nodes.len() {
            let below = reads(value).iter().map(|&operand| depths[operand as usize]).max();
            depths[value] = below.unwrap_or(0) + usize::from(inputs[value].is_some());
        }
        let last = depths.iter().copied().max().unwrap_or(0);
        self.layers.resize_with(last + 1, Layer::default);
        // For each value, the last layer whose code reads it.
        let mut read = vec![None; nodes.len()];
        self.terms.iter().for_each(|&term| read[term as usize] = Some(last));
        for value in (0..nodes.len()).rev().filter(|&value| inputs[value].is_none()) {
            let (depth, is_needed) = (depths[value], kept[value] || read[value].is_some());
            if is_needed && !reads(value).is_empty() {
                kept[value] |= read[value] > Some(depth);
                self.layers[depth].values.push(value as u32);
                for &operand in reads(value) {
                    read[operand as usize] = read[operand as usize].max(Some(depth));
                }
            }
        }
        self.layers.iter_mut().for_each(|layer| layer.values.reverse());
        let operands = body.columns as u32..body.tape.inputs as u32;
        self.operands.extend(operands.filter(|&operand| read[operand as usize].is_some()));
        depths
    }

    /// Gives these values new lines.
    fn keep(&mut self, values: impl IntoIterator<Item = u32>) -> Range<usize> {
        let first = self.lines.len();
        for value in values {
            self.line_of[value as usize].get_or_insert(self.lines.len());
            self.lines.push(value);
        }
        first..self.lines.len()
    }

    /// Adjacent lines with these values, which are new unless there are such already.
    fn adjacent(&mut self, values: &[u32]) -> Range<usize> {
        match self.line_of[values[0] as usize] {
            Some(first) if self.lines[first..].starts_with(values) => first..first + values.len(),
            _ => self.keep(values.iter().copied()),
        }
    }

    /// Two adjacent factors that have the same others share their groups, which saves loads.
    fn group(&mut self, products: &Products) {
        let line = |value: u32| self.line_of[value as usize].expect("a factor is kept");
        let factors = products.iter().map(|(&(first, mask), products)| {
            let mut others: Vec<_> = products.iter().map(|it| (line(it.0), it.1)).collect();
            others.sort_unstable();
            let (seconds, outputs) = others.into_iter().unzip();
            Factor { seconds, line: line(first), mask: mask.map(|it| (line(it.0), it.1)), outputs }
        });
        let mut factors: Vec<_> = factors.collect();
        factors.sort_unstable();
        let alike = |a: &Factor, b: &Factor| {
            a.seconds == b.seconds && a.line + 1 == b.line && a.mask.is_some() == b.mask.is_some()
        };
        for factors in factors.chunk_by(alike).flat_map(|it| it.chunks(2)) {
            let (&Factor { ref seconds, line, mask, .. }, mut done) = (&factors[0], 0);
            let masks = mask.zip(factors[factors.len() - 1].mask).map(Into::into);
            while let Some(&second) = seconds.get(done) {
                let these = done..seconds.partition_point(|&other| other < second + WIDTH);
                for factor in factors {
                    for at in these.clone() {
                        self.outputs[factor.outputs[at]] = self.sums + seconds[at] - second;
                    }
                    self.sums += WIDTH;
                }
                self.groups.push(Group { firsts: line..line + factors.len(), second, masks });
                done = these.end;
            }
        }
    }
}

/// A factor of several outputs, in terms of lines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Factor {
    /// The other factor of each of those outputs, in rising order.
    seconds: Vec<usize>,
    line: usize,
    mask: Option<(usize, bool)>,
    outputs: Vec<usize>,
}
