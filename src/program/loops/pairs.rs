//! Sums a linear model for two runs at once. Alone, a run makes one product of each cell that it
//! loads, and waits for the cache. As one body, two have matrices and groups that use each twice.

use std::sync::Mutex;

use super::super::tape::Tape;
use super::Loop;
use super::tiles::Workspace;
use crate::backend::Backend;
use crate::run::Cancelled;

pub struct Pair {
    both: Loop,
    /// For each of its numbers: of which run it is, and its place among that run's.
    sources: Vec<(usize, usize)>,
}

impl Pair {
    /// Gives `None` where it would gain nothing.
    pub fn new(one: &Loop) -> Option<Self> {
        let (body, columns, operands) = (&one.body, one.columns(), one.operands());
        one.plan().cut.is_linear().then_some(())?;
        let mut tape = Tape::new(body.inputs + operands);
        // For each value of the new tape, its run and its value in the old.
        let mut origins: Vec<_> = (0..body.inputs).map(|input| (0, input)).collect();
        origins.extend((columns..body.inputs).map(|input| (1, input)));
        for run in 0..2 {
            let own = |input| if input < columns { input } else { input + run * operands } as u32;
            let mut moved: Vec<_> = (0..body.inputs).map(own).collect();
            for (value, node) in body.nodes.iter().enumerate().skip(body.inputs) {
                moved.push(tape.push(node.reading(|operand| moved[operand as usize])));
                origins.push((run, value));
            }
            tape.outputs.extend(body.outputs.iter().map(|&output| moved[output as usize]));
        }
        let (both, mut places) = (one.with_body(tape), vec![None; body.nodes.len()]);
        one.numbers().zip(0..).for_each(|(value, place)| places[value as usize] = Some(place));
        let origins = both.numbers().map(|value| origins[value as usize]);
        let sources =
            origins.map(|(run, value)| Some((run, places[value]?))).collect::<Option<_>>()?;
        Some(Self { both, sources })
    }

    /// As `Loop::totals`. An odd run is paired with itself, and has its totals twice.
    pub fn totals<'a>(
        &'a self,
        runs: &[&[f64]],
        backend: Backend,
        idle: &Mutex<Vec<Workspace<'a>>>,
    ) -> Result<Vec<f64>, Cancelled> {
        let numbers = |pair: &[&[f64]]| {
            let pair = [pair[0], pair[pair.len() - 1]];
            self.sources.iter().map(|&(run, place)| pair[run][place]).collect()
        };
        let pairs: Vec<Vec<f64>> = runs.chunks(2).map(numbers).collect();
        self.both.totals(&pairs.iter().map(Vec::as_slice).collect::<Vec<_>>(), backend, idle)
    }
}
