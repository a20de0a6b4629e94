//! Writes in bulk the snapshots that need no verdict, such as the points of a learning curve.

use fearless_simd::Simd;

use super::lanes::Shape;
use super::screen::{CALM, NORM, VALUE, bound};
use super::{Call, Recurrence};
use crate::program::{Frame, ROUNDS};
use crate::run::{Column, Runs, Snapshots};
use crate::vector::{Vector, first_lanes};

pub struct Curves<'a> {
    /// The first of the screen's rows in a block.
    screen: usize,
    bound: Option<f64>,
    calm: u64,
    /// The measures' program, the inputs that it reads, and their fields.
    measures: Option<Frame<'a>>,
    measured: &'a [usize],
    fields: Vec<Column<'a, f64>>,
    /// `x`, `value` and `gradient_norm`.
    floats: [Column<'a, f64>; 3],
    counts: [Column<'a, i64>; 2],
    status: Column<'a, i8>,
}

impl<'a> Curves<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        let Recurrence { measures, measured, roles, .. } = call.recurrence;
        let results = &call.job.results;
        Self {
            screen: call.block(),
            bound: bound(roles),
            calm: 0,
            measures: measures.as_ref().map(|it| it.frame(call.backend, true)),
            measured,
            fields: roles.measures.iter().map(|name| results.floats(name)).collect(),
            floats: ["x", "value", "gradient_norm"].map(|name| results.floats(name)),
            counts: ["iterations", "period"].map(|name| results.counts(name)),
            status: results.codes("status"),
        }
    }

    /// These lanes have been given other runs.
    pub fn forget(&mut self, lanes: u64) {
        self.calm &= !lanes;
    }

    /// Finds the lanes that were calm all through a block.
    #[inline(always)]
    pub fn look<S: Simd, V: Vector<S>>(&mut self, simd: S, trail: &[f64], shape: Shape) {
        let before = std::mem::take(&mut self.calm);
        for first in (0..shape.lanes).step_by(V::LANES) {
            let (mut all, trail) = (V::mask(simd, true), &trail[first..]);
            for round in 0..shape.rounds {
                let row = round * shape.block + self.screen + CALM;
                let mask = V::load(simd, &trail[row * shape.lanes..]);
                all = all & !mask.same_bits(V::splat(simd, 0.0));
            }
            // After a calm block, the first state is known to be within any bound.
            if let Some(bound) =
                self.bound.filter(|_| !before >> first & first_lanes(V::LANES) != 0)
            {
                for row in trail.chunks(shape.lanes).take(shape.variables) {
                    all = all & V::load(simd, row).abs().lt(V::splat(simd, bound));
                }
            }
            self.calm |= V::bits(all) << first;
        }
    }

    /// Takes the calm ones of these runs past their snapshots in the block, and says which they are.
    #[inline(never)]
    pub fn write(
        &mut self,
        lanes: u64,
        runs: &mut Runs<'a>,
        rows: (&[f64], &[f64]),
        shape: Shape,
    ) -> u64 {
        let calm = runs.under_way(lanes & self.calm);
        let (mut left, room) = (calm, self.measures.as_ref().map_or(usize::MAX, Frame::lanes));
        while let Some(snapshots) = runs.pass_snapshots(&mut left, 0, room) {
            self.write_some(&snapshots, rows, shape);
        }
        calm
    }

    fn write_some(
        &mut self,
        snapshots: &Snapshots,
        (fixed, trail): (&[f64], &[f64]),
        shape: Shape,
    ) {
        let Snapshots { ref lanes, count, budgets, .. } = *snapshots;
        let round = |snapshot: usize| ROUNDS - (count - budgets[snapshot] as u64) as usize;
        let row = |round, row| &trail[(round * shape.block + row) * shape.lanes..][lanes.clone()];
        let input = |snapshot, input: usize| match input.checked_sub(shape.slots) {
            None => row(round(snapshot), input),
            Some(row) => &fixed[row * shape.lanes..][lanes.clone()],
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
        snapshots.write(self.floats[0], shape.variables, input);
        for (column, own) in [(self.floats[1], VALUE), (self.floats[2], NORM)] {
            snapshots.write(column, 1, |snapshot, _| row(round(snapshot) - 1, self.screen + own));
        }
        snapshots.write_endings(self.status, self.counts);
    }
}
