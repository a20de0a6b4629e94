//! Advances a thread's lanes a block at a time, and keeps them full for as long as there are runs.

use fearless_simd::Simd;

use super::Descent;
use super::lane::Shape;
use super::lanes::Lanes;
use super::run::{BLOCK, Desk};
use crate::backend::{Backend, dispatch};
use crate::program::ROUNDS;
use crate::sweep::{Cancelled, Cursor, Worker};
use crate::vector::{Pack, Vector, first_lanes, lanes_in};

pub fn drive<'a>(
    job: &'a Descent<'a>,
    backend: Backend,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let (mut desk, mut cursor) = (Desk::new(job, backend), Cursor::new(&job.grid));
    let mut lanes = Lanes::new(job, job.step.frame(backend, job.grid.runs() > 1));
    lanes.drive(backend, Some(&mut cursor), &mut desk, worker)?;
    // The last few runs finish one by one, rather than carry idle lanes along with them.
    if lanes.live != 0 {
        let (mut alone, clock) = (Lanes::new(job, job.step.frame(backend, false)), desk.clock);
        for index in lanes_in(lanes.live) {
            alone.place(0, lanes.lift(index));
            desk.clock = clock;
            alone.drive(backend, None, &mut desk, worker)?;
        }
    }
    desk.judge.flush(worker)
}

impl<'a> Lanes<'a> {
    /// Goes on until the cursor has no more runs, and too few are live to be worth the lanes.
    fn drive(
        &mut self,
        backend: Backend,
        cursor: Option<&mut Cursor<'a>>,
        desk: &mut Desk<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        // Each arm is compiled with its constants.
        macro_rules! drive {
            ($vector:ty, $lanes:expr, $variables:expr, $rounds:expr) => {
                dispatch!(backend, simd => {
                    let shape = Shape { lanes: $lanes, variables: $variables, rounds: $rounds };
                    self.drive_as::<_, $vector>(simd, shape, cursor, desk, worker)
                })
            };
        }
        let Shape { lanes, variables, rounds } = self.shape;
        match (lanes, variables, rounds) {
            (1, 1, ROUNDS) => drive!(f64, 1, 1, ROUNDS),
            (1, ..) => drive!(f64, 1, variables, rounds),
            (64, 1, ROUNDS) => drive!(Pack<_, 4>, 64, 1, ROUNDS),
            (64, 1, _) => drive!(Pack<_, 4>, 64, 1, rounds),
            (64, 2, _) => drive!(Pack<_, 4>, 64, 2, rounds),
            _ if lanes.is_multiple_of(4 * backend.width()) => {
                drive!(Pack<_, 4>, lanes, variables, rounds)
            }
            _ => drive!(Pack<_, 1>, lanes, variables, rounds),
        }
    }

    #[inline(always)]
    fn drive_as<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        shape: Shape,
        mut cursor: Option<&mut Cursor<'a>>,
        desk: &mut Desk<'a>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let row = shape.lanes * shape.variables;
        let cost = self.frame.cost() * shape.lanes * shape.rounds;
        // Idle strides cost nothing, so a thread leaves some runs for the others.
        let share = worker.fair_share().next_multiple_of(self.frame.stride());
        let all = first_lanes(shape.lanes.min(share));
        let mut vacant = all & !self.live;
        loop {
            if vacant != 0 {
                while let Some(from) = cursor.as_deref_mut().filter(|_| vacant != 0) {
                    match from.take(vacant.count_ones() as usize, worker) {
                        0 => cursor = None,
                        taken => vacant = self.refill(shape, vacant, taken, from, desk.clock),
                    }
                }
                if vacant != 0 {
                    if self.live.count_ones() as usize <= self.frame.worth() {
                        return Ok(());
                    }
                    self.close_up(vacant);
                }
            }
            self.frame.iterate(64 - self.live.leading_zeros() as usize, shape.rounds);

            let (fixed, trail) = self.frame.rows();
            let trail = &trail[..(ROUNDS + 1) * row];
            if let Some(log) = desk.log.as_mut().filter(|_| shape.lanes == 1) {
                while log.next <= desk.clock + BLOCK {
                    let round = (log.next - desk.clock) as usize;
                    log.write(trail[round * row..][..row].iter().copied());
                    log.end_row();
                }
            }
            let found = self.watch.scan::<S, V>(simd, trail, shape, self.live);
            vacant =
                desk.attend(&mut self.runs, found, (fixed, trail), shape, &mut self.watch, worker)?;
            self.live &= !vacant;
            desk.clock += BLOCK;
            if self.live != 0 {
                self.frame.trail().copy_within(ROUNDS * row..(ROUNDS + 1) * row, 0);
            }
            worker.spend(cost)?;
        }
    }
}
