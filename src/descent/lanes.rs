//! One thread's lanes: advances them a block at a time, and refills each as its run ends.

use fearless_simd::{Simd, SimdBase};

use super::Descent;
use super::lane::{Lane, Shape};
use super::run::{BLOCK, Desk, Run};
use super::scan::Watch;
use crate::backend::{Backend, dispatch};
use crate::program::{Frame, ROUNDS};
use crate::sweep::{Cancelled, Cursor, Worker};
use crate::vector::{Pack, Vector, first_lanes, lanes_in};

struct Lanes<'a> {
    job: &'a Descent<'a>,
    frame: Frame<'a>,
    watch: Watch,
    runs: Vec<Run<'a>>,
    live: u64,
}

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
            alone.adopt(&lanes, index);
            desk.clock = clock;
            alone.drive(backend, None, &mut desk, worker)?;
        }
    }
    desk.judge.flush(worker)
}

impl<'a> Lanes<'a> {
    fn new(job: &'a Descent<'a>, frame: Frame<'a>) -> Self {
        let (watch, runs) =
            (Watch::new(frame.lanes(), job.variables()), vec![Run::default(); frame.lanes()]);
        Self { job, frame, watch, runs, live: 0 }
    }

    fn shape(&self) -> Shape {
        Shape { lanes: self.frame.lanes(), variables: self.job.variables() }
    }

    /// For one lane: takes over a run from other lanes.
    fn adopt(&mut self, other: &Self, index: usize) {
        let lane = Lane::of(other.frame.rows(), index, other.shape());
        lane.copy_fixed(&mut self.frame);
        self.frame.trail().iter_mut().zip(lane.state(0)).for_each(|(to, x)| *to = x);
        self.watch.adopt(&other.watch, index);
        (self.runs[0], self.live) = (other.runs[index], 1);
    }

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
            ($vector:ty, $simd:ident => $lanes:expr, $variables:expr) => {
                dispatch!(backend, $simd => {
                    let shape = Shape { lanes: $lanes, variables: $variables };
                    self.drive_as::<_, $vector>($simd, shape, cursor, desk, worker)
                })
            };
        }
        let Shape { lanes, variables } = self.shape();
        match (lanes / backend.width(), variables) {
            (0, 1) => drive!(f64, simd => 1, 1),
            (0, _) => drive!(f64, simd => 1, variables),
            (8, 1) => drive!(Pack<_, 4>, simd => 8 * width(simd), 1),
            (8, 2) => drive!(Pack<_, 4>, simd => 8 * width(simd), 2),
            _ if lanes.is_multiple_of(4 * backend.width()) => {
                drive!(Pack<_, 4>, simd => lanes, variables)
            }
            _ => drive!(Pack<_, 1>, simd => lanes, variables),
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
        let (row, all) = (shape.lanes * shape.variables, first_lanes(shape.lanes));
        let cost = self.frame.cost() * shape.lanes * ROUNDS;
        let mut vacant = all & !self.live;
        loop {
            if vacant != 0 {
                self.refill(shape, vacant, cursor.as_deref_mut(), desk.clock, worker);
                if self.live != all && self.live.count_ones() as usize <= self.frame.worth() {
                    return Ok(());
                }
            }
            let used = (64 - self.live.leading_zeros() as usize).next_multiple_of(8);
            self.frame.run(used.min(shape.lanes));

            let (fixed, trail) = self.frame.rows();
            let trail = &trail[..(ROUNDS + 1) * row];
            if let Some(log) = desk.log.as_mut().filter(|_| shape.lanes == 1) {
                let before = desk.clock * BLOCK;
                while log.next <= before + BLOCK {
                    log.write(trail[(log.next - before) as usize * row..][..row].iter().copied());
                    log.end_row();
                }
            }
            vacant = 0;
            for index in lanes_in(self.watch.scan::<S, V>(simd, trail, shape, self.live)) {
                let lane = Lane::of((fixed, trail), index, shape);
                let over = desk.attend(&mut self.runs[index], lane, &mut self.watch, worker)?;
                vacant |= u64::from(over) << index;
            }
            self.live &= !vacant;
            desk.clock += 1;
            let (first, rest) = self.frame.trail().split_at_mut(row);
            first.copy_from_slice(&rest[(ROUNDS - 1) * row..][..row]);
            worker.spend(cost)?;
        }
    }

    #[inline(always)]
    fn refill(
        &mut self,
        shape: Shape,
        vacant: u64,
        mut cursor: Option<&mut Cursor<'a>>,
        clock: u64,
        worker: &mut Worker,
    ) {
        let (Self { job, frame, watch, runs, live }, Shape { lanes, variables }) = (self, shape);
        let (start, others) = job.inputs.split_at(variables);
        let ((fixed, state), anchor) = (frame.rows_mut(), &mut *watch.anchor);
        for lane in lanes_in(vacant) {
            let Some(cursor) =
                cursor.as_deref_mut().and_then(|cursor| cursor.advance(worker).then_some(cursor))
            else {
                (0..variables).for_each(|j| state[j * lanes + lane] = f64::NAN);
                continue;
            };
            for (j, x) in start.iter().enumerate() {
                // No later state holds -0.0, so without it equal states have equal bits.
                state[j * lanes + lane] = cursor.value(x) + 0.0;
                anchor[j * lanes + lane] = f64::NAN;
            }
            for (j, input) in others.iter().enumerate() {
                fixed[j * lanes + lane] = cursor.value(input);
            }
            let run = Run::new(cursor.snapshots(&job.budgets), clock);
            (watch.tol[lane], watch.countdown[lane]) = (cursor.value(&job.tol), run.blocks_due(0));
            runs[lane] = run;
            *live |= 1 << lane;
        }
    }
}

#[inline(always)]
fn width<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}
