//! Sums a loop's outputs over its rows, in the order that `python/thalweg/_tape/data.py` defines.

use std::sync::{Mutex, OnceLock};

use super::super::Program;
use super::Loop;
use super::layers::Layers;
use super::patterns::Body;
use super::tiles::Workspace;
use crate::backend::Backend;
use crate::once::Once;
use crate::run::{Cancelled, threads};

const BLOCK: usize = 4096;
/// Blocks whose totals are held at once.
const HELD: usize = 256;
/// Operations that repay starting a thread.
const SHARED: usize = 4_000_000;

pub struct Plan {
    pub cut: Layers,
    /// For each number of lanes, the code of each layer, and then the last one's for a partial round.
    pub programs: [Vec<Once<Program>>; 2],
}

impl Loop {
    pub(super) fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| {
            let cut = Layers::new(Body { tape: &self.body, columns: self.columns() });
            let programs =
                [(); 2].map(|()| (0..=cut.layers.len()).map(|_| Once::default()).collect());
            Plan { cut, programs }
        })
    }

    /// The values of the body that a run has to give, in their order.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        let Layers { operands, weights, .. } = &self.plan().cut;
        operands.iter().chain(weights).copied()
    }

    /// For the `numbers` of each run in turn, its totals. `idle` keeps memory from call to call.
    pub fn totals<'a>(
        &'a self,
        runs: &[&[f64]],
        backend: Backend,
        idle: &Mutex<Vec<Workspace<'a>>>,
    ) -> Result<Vec<f64>, Cancelled> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let Self { ref body, rows, .. } = *self;
        let large = rows * body.nodes.len() * runs.len() >= SHARED;
        let idle = || idle.lock().expect("no thread panics with the lock");
        let mut totals = vec![0.0; runs.len() * body.outputs.len()];
        for first in (0..rows).step_by(HELD * BLOCK) {
            let count = HELD.min((rows - first).div_ceil(BLOCK));
            let blocks = vec![OnceLock::<Vec<f64>>::new(); count];
            threads::share_within(count, large, &|worker| {
                let space = idle().pop();
                let mut space = space.unwrap_or_else(|| Workspace::new(self, backend));
                while let Some(claimed) = worker.claim() {
                    for block in claimed {
                        let start = first + block * BLOCK;
                        let sums = space.sums(start..rows.min(start + BLOCK), runs, worker)?;
                        blocks[block].get_or_init(|| sums);
                    }
                }
                idle().push(space);
                Ok(())
            })?;
            for block in &blocks {
                let sums = block.get().expect("every block was claimed");
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            }
        }
        Ok(totals)
    }
}
