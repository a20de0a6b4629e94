//! Writes in bulk the snapshots that need no verdict, such as the points of a learning curve.
//!
//! A noisy map has no cycle, and no runaway while its `reach` is small. So unless it has stopped,
//! each of its snapshots has just used up its budget.

use super::lanes::Shape;
use super::runaway::CALM;
use super::{Call, Recurrence};
use crate::program::{Frame, ROUNDS};
use crate::run::{Column, Runs, Snapshots};
use crate::status::Status;
use crate::vector::lanes_in;

pub struct Curves<'a> {
    reach: usize,
    /// The measures' program, the inputs that it reads, and their fields.
    measures: Option<Frame<'a>>,
    measured: &'a [usize],
    fields: Vec<Column<'a, f64>>,
    x: Column<'a, f64>,
    counts: [Column<'a, i64>; 2],
    status: Column<'a, i8>,
}

impl<'a> Curves<'a> {
    /// Gives `None` if the call has no such snapshots, or wants the objective at them.
    pub fn new(call: &'a Call<'a>) -> Option<Self> {
        let (Recurrence { measures, measured, roles, .. }, results) =
            (call.recurrence, &call.job.results);
        Some(Self {
            reach: call.reaching().and(roles.reach)?,
            measures: measures.as_ref().map(|it| it.frame(call.backend, true)),
            measured,
            fields: roles.measures.iter().map(|name| results.floats(name)).collect(),
            x: results.floats("x"),
            counts: ["iterations", "period"].map(|name| results.counts(name)),
            status: results.codes("status"),
        })
    }

    /// Takes those of these runs that are calm past the snapshots in a block, short of their last.
    #[inline(never)]
    pub fn write(&mut self, lanes: u64, runs: &mut Runs<'a>, rows: (&[f64], &[f64]), shape: Shape) {
        let reaches = &rows.1[(shape.rounds * shape.block + self.reach) * shape.lanes..];
        let calm = lanes_in(lanes).filter(|&lane| reaches[lane] < CALM * CALM);
        let mut calm = calm.fold(0, |calm, lane| calm | 1 << lane);
        let room = self.measures.as_ref().map_or(usize::MAX, Frame::lanes);
        while let Some(snapshots) = runs.pass_snapshots(&mut calm, room) {
            self.write_some(&snapshots, rows, shape);
        }
    }

    fn write_some(
        &mut self,
        snapshots: &Snapshots,
        (fixed, trail): (&[f64], &[f64]),
        shape: Shape,
    ) {
        let Snapshots { ref lanes, count, budgets, .. } = *snapshots;
        let input = |snapshot: usize, input: usize| {
            let round = ROUNDS - (count - budgets[snapshot] as u64) as usize;
            match input.checked_sub(shape.slots) {
                None => &trail[(round * shape.block + input) * shape.lanes..][lanes.clone()],
                Some(row) => &fixed[row * shape.lanes..][lanes.clone()],
            }
        };
        if let Some(frame) = &mut self.measures {
            for (own, &read) in self.measured.iter().enumerate() {
                let rows = frame.input(own).chunks_exact_mut(lanes.len()).zip(0..budgets.len());
                rows.for_each(|(to, snapshot)| to.copy_from_slice(input(snapshot, read)));
            }
            frame.run(budgets.len() * lanes.len());
            for (output, &field) in self.fields.iter().enumerate() {
                let values = frame.output(output);
                snapshots.write(field, 1, |snapshot, _| &values[snapshot * lanes.len()..]);
            }
        }
        snapshots.write(self.x, shape.variables, input);
        snapshots.write(self.status, 1, |_, _| &[Status::Exhausted as i8; 64]);
        snapshots.write(self.counts[0], 1, |snapshot, _| [budgets[snapshot]; 64]);
        snapshots.write(self.counts[1], 1, |_, _| &[0; 64]);
    }
}
