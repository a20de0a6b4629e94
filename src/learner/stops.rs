//! Finds the learners that have converged or overflowed, and how long ago.

use super::kernel::{Kernel, Stretch};
use super::lanes::Passes;
use super::pass::{Halt, PassEnd};
use super::state::{LaneState, PASS_START, set_lane};
use super::verdict::Verdicts;
use crate::run::{Cancelled, Runs, Stop, Worker};
use crate::status::Status;
use crate::vector::lanes_in;

/// If a perceptron that is about to read `row` has been right about every row in turn, the rows
/// that it has read since. Under shuffling only a whole pass is sure to hold them all.
pub fn since_perfect(state: &LaneState, row: usize, lane: usize) -> Option<u64> {
    let (learner, last_update) =
        (state.learner, (state.scalars.last_update[lane] - PASS_START) as i64);
    let read = if learner.shuffle { 0 } else { row as i64 };
    let since = u64::try_from(read - last_update - learner.rows() as i64).ok();
    since.map(|since| if learner.shuffle { 0 } else { since })
}

/// The lanes that the last advance stopped, those of them that did not converge, and how long ago.
pub struct Stops {
    pub stopped: u64,
    pub diverged: u64,
    pub overshoots: [u64; 64],
}

impl Stops {
    pub fn add(&mut self, lane: usize, status: Status, overshoot: u64) {
        self.stopped |= 1 << lane;
        self.diverged |= u64::from(status == Status::Diverged) << lane;
        self.overshoots[lane] = overshoot;
    }

    #[inline(always)]
    pub fn of(&self, lane: usize) -> Stop {
        let offset =
            if self.stopped >> lane & 1 == 1 { -(self.overshoots[lane] as i64) } else { 1 };
        let status =
            if self.diverged >> lane & 1 == 1 { Status::Diverged } else { Status::Converged };
        Stop { offset, status: status as i8 }
    }
}

impl Passes<'_, '_> {
    /// Reads this pass again for a neuron whose state is no longer finite, this time testing each
    /// sum, and stops it at the first that is not finite. That may be still to come.
    #[cold]
    fn find_overflow(
        &mut self,
        lane: usize,
        runs: &Runs,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (learner, rows) = (self.learner, self.learner.rows());
        let read = if self.row == 0 { rows } else { self.row };
        let spare = self.spare.get_or_insert_with(|| LaneState::new(learner, 1, false));
        spare.restore(0, self.state.save(lane));
        spare.now.copy_from_slice(&spare.previous);
        if learner.shuffle {
            spare.feed.shuffle(1, |_| (runs.count(lane) - 1) / rows as u64);
        }
        let reader = Kernel::for_one(learner).reader(learner);
        for row in (0..read).step_by(self.state.slice) {
            let rows = row..read.min(row + self.state.slice);
            worker.spend(rows.len() * spare.row_cost)?;
            let stretch = &mut Stretch { rows, passes: 1, ..Stretch::default() };
            if let Some(Halt::Overflow(at)) = reader(spare, stretch).halt {
                self.state.set(lane, spare.get(0));
                self.state.scalars.squared_error[lane] = f64::NAN;
                self.stops.add(lane, Status::Diverged, (read - at - 1) as u64);
                return Ok(());
            }
        }
        if self.row == 0 {
            set_lane(&mut self.state.previous, self.state.lanes, lane, spare.get(0));
        }
        Ok(())
    }

    /// Finds the stops of these neurons, which are at the `end` of a pass or else `due`.
    pub fn stop_neurons(
        &mut self,
        end: PassEnd,
        due: u64,
        runs: &Runs,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        if self.state.lanes > 1 {
            for lane in lanes_in(if self.row == 0 { end.lost & runs.live } else { due }) {
                if !self.state.get(lane).all(f64::is_finite) {
                    self.find_overflow(lane, runs, worker)?;
                }
            }
        }
        let going = runs.live & !self.stops.stopped;
        if self.autos.is_empty() {
            lanes_in(end.settled & going)
                .for_each(|lane| self.stops.add(lane, Status::Converged, 0));
        } else if self.row == 0 && going != 0 {
            self.verdicts.scores.take(&mut self.state, going, true, worker)?;
            for lane in lanes_in(going) {
                let Verdicts { scores, baseline, .. } = &mut *self.verdicts;
                let passes = runs.count(lane) / self.learner.rows() as u64;
                let run = (&self.state, &*scores, lane);
                if let Some(status) = self.autos[lane].end_pass(run, passes, baseline, worker)? {
                    self.stops.add(lane, status, 0);
                }
            }
        }
        Ok(())
    }
}
