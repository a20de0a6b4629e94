//! Keeps the fields of calm states as rows are read, and writes their snapshots in bulk.

use super::Learner;
use super::state::LaneState;
use crate::run::{Column, Runs};

/// The most states that are kept at a time, and about the most floats.
const STATES: usize = 64;
const FLOATS: usize = 1 << 15;
/// To report a snapshot by itself takes about as long as to keep so many states.
const SPARSEST: u64 = 8;

pub struct Curves<'a> {
    /// For each state, rows of lanes: the squared error, the updates, and any weights and bias.
    trail: Vec<f64>,
    block: usize,
    pub room: usize,
    /// `squared_error`, `weights` and `bias`.
    floats: [Column<'a, f64>; 3],
    /// `iterations`, `period` and `updates`.
    counts: [Column<'a, i64>; 3],
    /// `status` and `halvings`.
    codes: [Column<'a, i8>; 2],
}

impl Learner<'_> {
    /// Whether snapshots lie close together, and a calm one has nothing but the lanes' own state.
    pub(super) fn has_curves(&self) -> bool {
        let snapshots = self.job.grid.places.len() as u64;
        snapshots > 2 && snapshots >= self.job.longest / SPARSEST && self.can_be_calm()
    }
}

impl<'a> Curves<'a> {
    pub fn new(learner: &'a Learner<'a>, lanes: usize) -> Self {
        let results = &learner.job.results;
        let floats = ["squared_error", "weights", "bias"].map(|name| results.floats(name));
        let has_model = floats[1].wanted() || floats[2].wanted();
        let block = (2 + if has_model { learner.features + 1 } else { 0 }) * lanes;
        Self {
            trail: Vec::new(),
            block,
            room: (FLOATS / block).clamp(1, STATES),
            floats,
            counts: ["iterations", "period", "updates"].map(|name| results.counts(name)),
            codes: ["status", "halvings"].map(|name| results.codes(name)),
        }
    }

    /// Keeps the state of lanes that are about to read another row.
    #[inline(always)]
    pub fn keep(&mut self, state: &LaneState) {
        let LaneState { scalars, now, lanes, .. } = state;
        self.trail.extend_from_slice(&scalars.squared_error[..*lanes]);
        self.trail.extend_from_slice(&scalars.updates[..*lanes]);
        self.trail.extend_from_slice(&now[..self.block - 2 * lanes]);
    }

    /// Writes the snapshots among the states that were kept, the last of which is a row ago.
    pub fn write(&mut self, runs: &mut Runs<'a>, state: &LaneState) {
        let (kept, features) = (self.trail.len() / self.block, state.learner.features);
        let mut lanes = if kept > 0 { runs.live } else { 0 };
        while let Some(snapshots) = runs.pass_snapshots(&mut lanes, 1, usize::MAX) {
            let row = |snapshot: usize, row: usize| {
                let ago = (snapshots.count - snapshots.budgets[snapshot] as u64) as usize;
                &self.trail[(kept - ago) * self.block + row * state.lanes..]
                    [snapshots.lanes.clone()]
            };
            let ([squared_error, weights, bias], [iterations, period, updates]) =
                (self.floats, self.counts);
            snapshots.write(squared_error, 1, |snapshot, _| row(snapshot, 0));
            snapshots.write(updates, 1, |snapshot, _| {
                let mut counts = [0; 64];
                counts
                    .iter_mut()
                    .zip(row(snapshot, 1))
                    .for_each(|(to, x)| *to = x.to_bits() as i64);
                counts
            });
            snapshots.write(weights, features, |snapshot, j| row(snapshot, 2 + j));
            snapshots.write(bias, 1, |snapshot, _| row(snapshot, 2 + features));
            snapshots.write_endings(self.codes[0], [iterations, period]);
            snapshots.write(self.codes[1], 1, |_, _| &[0; 64]);
        }
        self.trail.clear();
    }
}
