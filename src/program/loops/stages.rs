//! Cuts a tape into stages, and takes a frame's lanes through them.
//!
//! A value's depth is the most loops on a way from an input to it. The loops of one depth run
//! first, and then one map computes the other values of that depth.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::super::guards::{self, Stop};
use super::super::interpreter::machine::Machine;
use super::super::tape::{Node, Op, Tape};
use super::super::{Frame, Layout, Program};
use super::Loop;
use super::pairs::Pair;
use super::tiles::Workspace;
use crate::backend::Backend;
use crate::run::Cancelled;

pub struct Stages {
    tape: Tape,
    /// The masks that stop a round.
    guards: Vec<u32>,
    stages: Vec<Stage>,
}

struct Stage {
    reads: Vec<u32>,
    writes: Vec<u32>,
    work: Work,
}

enum Work {
    Map(Box<Program>),
    Loop(Arc<Loop>),
}

impl Stages {
    pub fn new(tape: &Tape) -> Self {
        let (mut tape, guards) = guards::extract(tape);
        let guards: Vec<u32> = marked(&guards).collect();
        let mut depths = vec![0; tape.nodes.len()];
        // The values that outlive the map that computes them.
        let mut kept = vec![false; tape.nodes.len()];
        tape.outputs.iter().chain(&guards).for_each(|&value| kept[value as usize] = true);
        // The values of each stage, by its depth and its loop. The map has no loop, and comes last.
        let mut members = BTreeMap::<(usize, u32), Vec<u32>>::new();
        for (value, node) in (0..).zip(&tape.nodes) {
            let Node::Apply(op, [first, ..]) = *node else { continue };
            let below = node.operands().iter().map(|&operand| depths[operand as usize]).max();
            let depth = below.unwrap_or(0) + usize::from(op == Op::Loop);
            depths[value as usize] = depth;
            let outlives = |&&it: &&u32| op == Op::Pack || depths[it as usize] < depth;
            node.operands()
                .iter()
                .filter(outlives)
                .for_each(|&operand| kept[operand as usize] = true);
            match op {
                Op::Pack | Op::Loop => {}
                Op::Total => members.entry((depth, first)).or_default().push(value),
                _ => members.entry((depth, u32::MAX)).or_default().push(value),
            }
        }
        let stages = members.into_iter().map(|((_, of), values)| match of {
            u32::MAX => Stage::map(&tape, &values, &kept),
            _ => Stage::sums(&mut tape, of, values),
        });
        Self { stages: stages.collect(), guards, tape }
    }

    pub(in super::super) fn load(&self, layout: Layout, backend: Backend) -> Box<dyn Machine + '_> {
        let mut values = vec![0.0; self.tape.nodes.len() * layout.lanes];
        for (row, node) in values.chunks_mut(layout.lanes).zip(&self.tape.nodes) {
            node.constant().into_iter().for_each(|constant| row.fill(constant));
        }
        let loaded = self.stages.iter().map(|stage| match &stage.work {
            Work::Map(program) => Loaded::Map(program.frame(backend, layout.lanes > 1)),
            Work::Loop(sums) => Loaded::Loop(sums, Default::default()),
        });
        Box::new(Staged { code: self, layout, backend, values, loaded: loaded.collect() })
    }
}

impl Stage {
    fn map(tape: &Tape, values: &[u32], kept: &[bool]) -> Self {
        let mut given = vec![false; tape.nodes.len()];
        let operands = values.iter().flat_map(|&value| tape.nodes[value as usize].operands());
        operands.for_each(|&operand| given[operand as usize] = true);
        values.iter().for_each(|&value| given[value as usize] = false);
        let (constants, reads): (Vec<u32>, Vec<u32>) =
            marked(&given).partition(|&it| tape.nodes[it as usize].constant().is_some());
        let writes: Vec<u32> = values.iter().copied().filter(|&it| kept[it as usize]).collect();
        let part = tape.part(&reads, &[&constants, values].concat(), &writes);
        Self { reads, writes, work: Work::Map(Box::new(Program::map(&part))) }
    }

    /// Adds the constants that the loop's matrices have to the tape.
    fn sums(tape: &mut Tape, value: u32, totals: Vec<u32>) -> Self {
        let (_, operands) = tape.loop_at(value).expect("the tape was checked");
        let own = Arc::clone(&tape.loops[tape.nodes[value as usize].number()]);
        let columns = own.columns();
        let reads = own.numbers().map(|value| match operands.get(value as usize - columns) {
            Some(&operand) => operand,
            None => tape.push(own.body.nodes[value as usize]),
        });
        Self { reads: reads.collect(), writes: totals, work: Work::Loop(own) }
    }
}

fn marked(marks: &[bool]) -> impl Iterator<Item = u32> {
    (0..).zip(marks).filter_map(|(value, on)| on.then_some(value))
}

enum Loaded<'a> {
    Map(Frame<'a>),
    /// With memory for single runs, and for pairs.
    Loop(&'a Loop, [Mutex<Vec<Workspace<'a>>>; 2]),
}

struct Staged<'a> {
    code: &'a Stages,
    layout: Layout,
    backend: Backend,
    /// A row for each value of the tape. The lanes that are being run lie at its start.
    values: Vec<f64>,
    loaded: Vec<Loaded<'a>>,
}

impl Machine for Staged<'_> {
    fn run(
        &mut self,
        frame: &mut [f64],
        lanes: Range<usize>,
        rounds: Range<usize>,
    ) -> Option<Stop> {
        let (Stages { tape, guards, .. }, layout, used) = (self.code, self.layout, lanes.len());
        let row = |value: u32| value as usize * layout.lanes..value as usize * layout.lanes + used;
        for round in rounds {
            for input in 0..tape.inputs {
                let shift = if layout.in_trail(input) { round * layout.block() } else { 0 };
                let from = &frame[layout.input(input) + shift * layout.lanes..][lanes.clone()];
                self.values[row(input as u32)].copy_from_slice(from);
            }
            // The caller learns of a cancellation from its worker, and discards what it has.
            self.compute(used).ok()?;
            let set = |&mask: &u32| self.values[row(mask)].iter().any(|it| it.to_bits() != 0);
            if guards.iter().any(set) {
                return Some(Stop { lanes, round });
            }
            for (output, &value) in tape.outputs.iter().enumerate() {
                let to = &mut frame[layout.output(round, output)..][lanes.clone()];
                to.copy_from_slice(&self.values[row(value)]);
            }
        }
        None
    }
}

impl Staged<'_> {
    fn compute(&mut self, used: usize) -> Result<(), Cancelled> {
        let (lanes, values) = (self.layout.lanes, &mut self.values);
        let row = |value: u32| value as usize * lanes..value as usize * lanes + used;
        for (Stage { reads, writes, .. }, loaded) in self.code.stages.iter().zip(&mut self.loaded) {
            match loaded {
                Loaded::Map(frame) => {
                    for (input, &value) in reads.iter().enumerate() {
                        frame.input(input)[..used].copy_from_slice(&values[row(value)]);
                    }
                    frame.run(used);
                    for (output, &value) in writes.iter().enumerate() {
                        values[row(value)].copy_from_slice(&frame.output(output)[..used]);
                    }
                }
                Loaded::Loop(sums, [idle, idle_pairs]) => {
                    let mut operands = Vec::with_capacity(used * reads.len());
                    for lane in 0..used {
                        operands.extend(reads.iter().map(|&it| values[it as usize * lanes + lane]));
                    }
                    let (runs, run_of) = distinct(&operands, used);
                    let pair = (runs.len() > 3).then(|| sums.pair.get_or_init(|| Pair::new(sums)));
                    let totals = match pair {
                        Some(Some(pair)) => pair.totals(&runs, self.backend, idle_pairs)?,
                        _ => sums.totals(&runs, self.backend, idle)?,
                    };
                    for &value in writes {
                        let output = self.code.tape.nodes[value as usize].number();
                        for (to, run) in values[row(value)].iter_mut().zip(&run_of) {
                            *to = totals[run * sums.body.outputs.len() + output];
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// The different sets of operands among the lanes', and which each lane has. So all the idle lanes
/// together cost one pass over the rows.
fn distinct(operands: &[f64], lanes: usize) -> (Vec<&[f64]>, Vec<usize>) {
    let (mut runs, len) = (Vec::<&[f64]>::new(), operands.len() / lanes.max(1));
    let places = (0..lanes).map(|lane| {
        let own = &operands[lane * len..][..len];
        let same = |run: &&[f64]| run.iter().zip(own).all(|(a, b)| a.to_bits() == b.to_bits());
        runs.iter().position(same).unwrap_or_else(|| {
            runs.push(own);
            runs.len() - 1
        })
    });
    let places = places.collect();
    (runs, places)
}
