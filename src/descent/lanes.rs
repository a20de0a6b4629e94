//! One thread's lanes: starts a run in each, and ends or resumes those that `scan` finds.

use super::Descent;
use super::lane::Lane;
use super::orbit::Orbit;
use super::scan::Watch;
use super::verdict::{End, Judge};
use crate::backend::Backend;
use crate::program::{Frame, ROUNDS};
use crate::status::{INHERITED, ROUNDING, Status, size};
use crate::sweep::{Cancelled, Cursor, Log, Snapshots, Worker};
use crate::vector::{first_lanes, lanes_in};

const BLOCK: u64 = ROUNDS as u64;
/// Checkpoints come at this count and at each double of it (Brent's cycle detection).
const FIRST_CHECKPOINT: u64 = 128;
/// From this checkpoint on, even a drift of one unit in the last place for each iteration would
/// have taken a run further than rounding does since the checkpoint before.
const WANDERING: u64 = 8192;

#[derive(Clone, Copy, Default)]
struct Run<'a> {
    snapshots: Snapshots<'a>,
    /// The block that it started in.
    began: u64,
    checkpoint: u64,
}

pub struct Lanes<'a> {
    job: &'a Descent<'a>,
    backend: Backend,
    frame: Frame<'a>,
    watch: Watch,
    runs: Vec<Run<'a>>,
    /// Blocks finished.
    clock: u64,
    orbit: Orbit<'a>,
    judge: Judge<'a>,
    log: Option<Log<'a>>,
}

impl<'a> Lanes<'a> {
    pub fn new(job: &'a Descent<'a>, backend: Backend) -> Self {
        let frame = job.step.frame(backend, job.grid.runs() > 1);
        Self {
            job,
            backend,
            watch: Watch::new(frame.lanes(), job.variables()),
            runs: vec![Run::default(); frame.lanes()],
            frame,
            clock: 0,
            orbit: Orbit::new(job.step, backend),
            judge: Judge::new(job, backend),
            log: job.log,
        }
    }

    pub fn drive(mut self, worker: &mut Worker) -> Result<(), Cancelled> {
        let (lanes, worth) = (self.frame.lanes(), self.frame.worth());
        let mut cursor = Cursor::new(&self.job.grid);
        let (mut live, mut vacant) = (0_u64, first_lanes(lanes));
        loop {
            for lane in lanes_in(vacant) {
                if cursor.advance(worker) {
                    self.start(lane, &cursor);
                    live |= 1 << lane;
                } else {
                    let state = self.frame.trail()[lane..].iter_mut().step_by(lanes);
                    state.take(self.job.variables()).for_each(|x| *x = f64::NAN);
                }
            }
            if live == 0 || (live != first_lanes(lanes) && live.count_ones() as usize <= worth) {
                self.finish_singly(live, worker)?;
                return self.judge.flush(worker);
            }
            vacant = self.block(live, worker)?;
            live &= !vacant;
        }
    }

    /// Finishes the last few runs one by one, rather than carry idle lanes along with them.
    #[inline(never)]
    fn finish_singly(&mut self, live: u64, worker: &mut Worker) -> Result<(), Cancelled> {
        if live == 0 {
            return Ok(());
        }
        let (variables, clock) = (self.job.variables(), self.clock);
        let frame = std::mem::replace(&mut self.frame, self.job.step.frame(self.backend, false));
        let watch = std::mem::replace(&mut self.watch, Watch::new(1, variables));
        for index in lanes_in(live) {
            let lane = Lane::of(&frame, index, variables);
            lane.copy_fixed(&mut self.frame);
            self.frame.trail().iter_mut().zip(lane.state(0)).for_each(|(to, x)| *to = x);
            self.watch.adopt(&watch, index);
            (self.runs[0], self.clock) = (self.runs[index], clock);
            while self.block(1, worker)? == 0 {}
        }
        Ok(())
    }

    /// Advances every lane by a block, and gives the lanes whose runs are over.
    #[inline(always)]
    fn block(&mut self, live: u64, worker: &mut Worker) -> Result<u64, Cancelled> {
        let (lanes, row) = (self.frame.lanes(), self.frame.lanes() * self.job.variables());
        self.frame.run((64 - live.leading_zeros() as usize).next_multiple_of(8).min(lanes));
        if let Some(log) = &mut self.log {
            let (before, trail) = (self.clock * BLOCK, self.frame.rows().1);
            while log.next <= before + BLOCK {
                log.write(trail[(log.next - before) as usize * row..][..row].iter().copied());
                log.end_row();
            }
        }
        let mut over = 0;
        for lane in lanes_in(self.watch.scan(self.backend, self.frame.rows().1, live)) {
            over |= u64::from(self.attend(lane, worker)?) << lane;
        }
        self.clock += 1;
        match self.frame.trail() {
            [first, .., last] if row == 1 => *first = *last,
            trail => trail.copy_within(ROUNDS * row.., 0),
        }
        worker.spend(self.frame.cost() * lanes * ROUNDS)?;
        Ok(over)
    }

    #[inline(always)]
    fn start(&mut self, lane: usize, cursor: &Cursor<'a>) {
        let (lanes, variables) = (self.frame.lanes(), self.job.variables());
        let mut input = 0;
        for argument in &self.job.inputs {
            for &value in cursor.item(argument) {
                if input < variables {
                    // No later state holds -0.0, so without it equal states have equal bits.
                    self.frame.trail()[input * lanes + lane] = value + 0.0;
                    self.watch.anchor[input * lanes + lane] = f64::NAN;
                } else {
                    self.frame.fixed()[(input - variables) * lanes + lane] = value;
                }
                input += 1;
            }
        }
        self.watch.tol[lane] = cursor.value(&self.job.tol);
        let snapshots = cursor.snapshots(&self.job.budgets);
        self.runs[lane] = Run { snapshots, began: self.clock, checkpoint: FIRST_CHECKPOINT };
        self.watch.countdown[lane] = self.runs[lane].blocks_due(0);
    }

    /// Deals with whatever happened to a lane in this block, and says whether its run is over.
    #[inline(always)]
    fn attend(&mut self, index: usize, worker: &mut Worker) -> Result<bool, Cancelled> {
        let lane = Lane::of(&self.frame, index, self.job.variables());
        let run = &mut self.runs[index];
        let before = (self.clock - run.began) * BLOCK;
        let count = before + BLOCK;
        let anchor = || self.watch.anchor[index..].iter().copied().step_by(lane.stride);
        let finite = |round| lane.state(round).all(f64::is_finite);

        let passed = self.watch.passed[index] as i32 as usize;
        let (mut repeated, mut anchored) = (false, false);
        let stop = if passed > 0 {
            Some((passed, Status::Converged))
        } else if !finite(ROUNDS) {
            (1..=ROUNDS).find(|&round| !finite(round)).map(|round| (round, Status::Diverged))
        } else {
            repeated = lane.state(ROUNDS).eq(lane.state(0));
            anchored = lane.state(ROUNDS).eq(anchor());
            let wanders = count == run.checkpoint && count >= WANDERING && {
                let slack = self.watch.tol[index].max(INHERITED * size(lane.state(ROUNDS)));
                let near = |(x, old): (f64, f64)| (x - old).abs() <= slack.max(ROUNDING * x.abs());
                lane.state(ROUNDS).zip(anchor()).all(near)
                    && lane.state(ROUNDS).zip(lane.state(ROUNDS - 1)).all(near)
            };
            let status = if repeated || anchored { Status::Cycle } else { Status::Converged };
            (repeated || anchored || wanders).then_some((ROUNDS, status))
        };

        let horizon = stop.map_or(count + 1, |(round, _)| before + round as u64);
        while let Some(budget) = run.snapshots.next_budget().filter(|&budget| budget < horizon) {
            let end = End::new(run.snapshots.take_next(), budget, Status::Exhausted);
            self.judge.push(end, lane.state((budget - before) as usize), lane, worker)?;
        }
        if run.snapshots.next_budget().is_none() {
            return Ok(true);
        }

        let Some((round, mut status)) = stop else {
            if count == run.checkpoint {
                run.checkpoint *= 2;
                let anchor = self.watch.anchor[index..].iter_mut().step_by(lane.stride);
                anchor.zip(lane.state(ROUNDS)).for_each(|(anchor, x)| *anchor = x);
            }
            self.watch.countdown[index] = run.blocks_due(count);
            return Ok(false);
        };
        if repeated || anchored {
            let (exact, period) = self.orbit.measure(lane, repeated, worker)?;
            if period > 1 {
                while let Some(log) = self.log.as_mut().filter(|log| log.next != u64::MAX) {
                    let x = self.orbit.after((log.next - count) % exact, worker)?;
                    log.write(x.iter().copied());
                    log.end_row();
                    worker.spend(32 + x.len())?;
                }
                while let Some(budget) = run.snapshots.next_budget() {
                    let end = End { period, ..End::new(run.snapshots.take_next(), budget, status) };
                    let x = self.orbit.after((budget - count) % exact, worker)?;
                    self.judge.push(end, x.iter().copied(), lane, worker)?;
                }
                return Ok(true);
            }
            status = Status::Converged;
        }
        self.judge.push(
            End::new(run.snapshots, horizon, status),
            lane.state(round),
            lane,
            worker,
        )?;
        Ok(true)
    }
}

impl Run<'_> {
    #[inline(always)]
    fn blocks_due(&self, count: u64) -> f64 {
        let due = self.snapshots.next_budget().unwrap_or(count).min(self.checkpoint);
        (due - count).div_ceil(BLOCK) as i64 as f64
    }
}
