//! Takes a bank's runs through passes, stopping wherever one is due, and ends each as it should.

use super::bank::{self, Bank, Block};
use super::feed::Reading;
use super::kernel::{Kernel, Progress, Task};
use super::pocket::Pocket;
use super::recipe;
use super::review::Review;
use super::run::{Lap, Phase, Run};
use super::verdict::{End, Judge};
use super::{Keep, Learner};
use crate::backend::Backend;
use crate::status::{ROUNDING, Status, size};
use crate::sweep::{Cancelled, Snapshots, Worker};
use crate::vector::lanes_in;

/// What a thread's lanes report to.
pub struct Desk<'a, 'w, 'q> {
    pub judge: Judge<'a>,
    pub worker: &'w mut Worker<'q>,
}

pub struct Lanes<'a> {
    pub bank: Bank<'a>,
    kernel: &'static dyn Kernel,
    runs: Vec<Run<'a>>,
    /// Rows that the bank read before this pass.
    time: u64,
    /// For each lane, the time when it is next due, and a time no later than any of them.
    wake: Vec<u64>,
    next_wake: u64,
    pub live: u64,
    /// The lanes where a settled pass, and where a repeated state, is news.
    settling: u64,
    searching: u64,
    /// Lanes whose state stopped being finite somewhere in this pass. One lane alone finds where.
    pub lost: u64,
    pocket: Option<Pocket<'a>>,
}

impl<'a> Lanes<'a> {
    pub fn new(job: &'a Learner<'a>, backend: Backend, wide: bool) -> Self {
        let reading = Reading { stacked: job.is_stacked(), shuffle: job.shuffle };
        let kernel = recipe::choose(job, backend, wide);
        let bank = Bank::new(job, backend, kernel.shape(), reading);
        Self {
            runs: vec![Run::default(); bank.lanes],
            wake: vec![u64::MAX; bank.lanes],
            bank,
            kernel,
            time: 0,
            next_wake: u64::MAX,
            live: 0,
            settling: if job.keep() == Keep::Average { 0 } else { u64::MAX },
            searching: 0,
            lost: 0,
            pocket: (job.keep() == Keep::Best).then(|| Pocket::new(job, backend)),
        }
    }

    pub fn start(
        &mut self,
        lane: usize,
        run: Run<'a>,
        initial: &[f64],
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        self.bank.begin(lane, &run, initial);
        if let Some(pocket) = &mut self.pocket {
            pocket.empty(&run);
        }
        self.runs[lane] = Run { lead: self.time.wrapping_neg(), ..run };
        self.live |= 1 << lane;
        self.attend(lane, 0, Review::default(), desk)
    }

    /// Takes a run from other lanes, back at the start of its pass, and finishes it.
    pub fn take_over(
        &mut self,
        from: &mut Self,
        lane: usize,
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        self.bank.adopt(&from.bank, lane, &from.runs[lane]);
        self.runs[0] = from.runs[lane];
        (self.time, self.wake[0], self.next_wake) = (from.time, from.wake[lane], from.wake[lane]);
        if from.lost >> lane & 1 == 1 {
            self.time -= self.bank.rows as u64;
        }
        (self.live, self.searching) = (1, from.searching >> lane & 1);
        from.live &= !(1 << lane);
        from.lost &= !(1 << lane);
        self.advance(desk)
    }

    /// Makes passes until some lane is free.
    pub fn advance(&mut self, desk: &mut Desk<'a, '_, '_>) -> Result<(), Cancelled> {
        let live = self.live;
        while self.live == live && live != 0 {
            self.passes(desk)?;
        }
        Ok(())
    }

    /// Makes one pass, or more if nothing comes between them.
    fn passes(&mut self, desk: &mut Desk<'a, '_, '_>) -> Result<(), Cancelled> {
        let Bank { job, rows, slice, row_cost, .. } = self.bank;
        if job.shuffle {
            let (runs, time) = (&self.runs, self.time);
            let epoch = |run: &Run| time.wrapping_add(run.lead) / rows as u64;
            self.bank.feed.shuffle(self.live, |lane| (runs[lane].seed, epoch(&runs[lane])));
            desk.worker.spend(8 * rows * self.bank.lanes)?;
        }
        let mut row = 0;
        let Progress { review, news, .. } = loop {
            let undisturbed = (self.next_wake - self.time).min((row + slice) as u64) as usize;
            let mut end = undisturbed.min(rows);
            if let Some(pocket) = &mut self.pocket {
                end = end.min(pocket.offer(&self.bank, row, desk.worker)?);
            }
            end = self.bank.feed.prepare(row..end, self.live);
            let repeats = end - row == rows && !job.shuffle && self.pocket.is_none();
            let passes = if repeats { (undisturbed / rows) as u64 } else { 1 };
            let Self { live, settling, searching, .. } = *self;
            let task = Task {
                clock: self.iterations(0, 0),
                rows: row..end,
                passes,
                live,
                settling,
                searching,
            };
            let progress = self.kernel.advance(&mut self.bank, &task);
            self.time += progress.passes * rows as u64;
            if let Some(overflowed) = progress.overflowed {
                return self.finish(0, self.iterations(0, overflowed + 1), Status::Diverged, desk);
            }
            desk.worker.spend((end - row) * progress.passes.max(1) as usize * row_cost)?;
            if end == rows {
                break progress;
            }
            row = end;
            if self.time + row as u64 == self.next_wake {
                self.wake_up(row, 0, Review::default(), desk)?;
            }
            if self.live == 0 {
                self.time += rows as u64;
                return Ok(());
            }
        };
        if self.bank.lanes > 1 {
            self.lost |= self.live & !review.finite;
            self.live &= review.finite;
        }
        if news & self.live != 0 || self.time >= self.next_wake {
            self.wake_up(0, news, review, desk)?;
        }
        Ok(())
    }

    fn wake_up(
        &mut self,
        row: usize,
        news: u64,
        review: Review,
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        self.next_wake = u64::MAX;
        for lane in lanes_in(self.live) {
            if news >> lane & 1 == 0 && self.wake[lane] != self.time + row as u64 {
                self.next_wake = self.next_wake.min(self.wake[lane]);
            } else if row > 0
                && self.bank.lanes > 1
                && !self.bank.get(Block::State, lane).all(f64::is_finite)
            {
                self.lost |= 1 << lane;
                self.live &= !(1 << lane);
            } else {
                self.attend(lane, row, review, desk)?;
            }
        }
        Ok(())
    }

    fn iterations(&self, lane: usize, row: usize) -> u64 {
        self.time.wrapping_add(self.runs[lane].lead) + row as u64
    }

    /// Sees to a lane that has read `row` rows of this pass, and sets when it is next due.
    fn attend(
        &mut self,
        lane: usize,
        row: usize,
        review: Review,
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        let (job, rows) = (self.bank.job, self.bank.rows as u64);
        let mut now = self.iterations(lane, row);
        let mut status = Status::Exhausted;
        if !job.is_neuron() {
            // Under shuffling only a whole pass is sure to hold every row.
            let quiet = if job.shuffle { 0 } else { row as i64 }
                - (self.bank.scalar(bank::LAST_UPDATE, lane) - bank::PASS_START) as i64;
            if quiet >= rows as i64 {
                status = Status::Converged;
                if job.keep() != Keep::Average {
                    let overshoot = if job.shuffle { 0 } else { quiet as u64 - rows };
                    return self.finish(lane, now - overshoot, status, desk);
                }
            }
        } else if review.settled >> lane & 1 == 1 {
            return self.finish(lane, now, Status::Converged, desk);
        }
        if row == 0 && now > 0 {
            self.follow_cycle(lane, now / rows, review);
        }

        let phase = self.runs[lane].phase;
        let (mut period, mut due) = (0, u64::MAX);
        match phase {
            Phase::Blind => {}
            Phase::Searching { checkpoint, .. } => due = checkpoint.saturating_mul(rows),
            Phase::Measuring { .. } => due = now - row as u64 + rows,
            Phase::Cycling { period: 1, .. } if job.is_neuron() => {
                return self.finish(lane, now, Status::Converged, desk);
            }
            Phase::Cycling { period: passes, .. } => {
                (status, period) = (Status::Cycle, passes * rows)
            }
        }
        let searching = u64::from(matches!(phase, Phase::Searching { .. }));
        self.searching = self.searching & !(1 << lane) | searching << lane;

        while let Some(budget) = self.runs[lane].snapshots.next_budget() {
            let run = &mut self.runs[lane];
            if let Phase::Cycling { lap, .. } = phase {
                // An iteration that is to be recorded has to be made, and skipping resumes after it.
                let recorded = self.bank.log.map_or(u64::MAX, |log| log.next);
                let laps = (budget.min(recorded - 1) - now) / (lap.passes * rows);
                if self.bank.log.is_some_and(|log| log.every > lap.passes * rows) {
                    due = recorded;
                }
                now += laps * lap.passes * rows;
                run.lead = run.lead.wrapping_add(laps * lap.passes * rows);
                run.skipped_updates += laps * lap.updates;
            }
            if budget > now {
                self.wake[lane] = due.min(budget).wrapping_sub(run.lead);
                self.next_wake = self.next_wake.min(self.wake[lane]);
                return Ok(());
            }
            let snapshots = run.snapshots.take_next();
            self.report(lane, snapshots, now, status, period, desk)?;
        }
        self.live &= !(1 << lane);
        Ok(())
    }

    /// Moves a run on to its next phase, if the pass that ended its `epoch` calls for it.
    fn follow_cycle(&mut self, lane: usize, epoch: u64, review: Review) {
        let (bank, phase) = (&mut self.bank, &mut self.runs[lane].phase);
        let total = bank.scalar(bank::UPDATES, lane).to_bits();
        match *phase {
            Phase::Searching { .. } if review.repeated >> lane & 1 == 1 => {
                let updates = total - bank.scalar(bank::PREVIOUS_UPDATES, lane).to_bits();
                *phase = Phase::Cycling { lap: Lap { passes: 1, updates }, period: 1 };
            }
            Phase::Searching { checkpoint, updates } if review.anchored >> lane & 1 == 1 => {
                let lap = Lap { passes: epoch - checkpoint / 2, updates: total - updates };
                *phase = Phase::Measuring { lap, since: epoch };
            }
            Phase::Searching { checkpoint, .. } if epoch == checkpoint => {
                bank.copy(Block::State, Block::Anchor, lane);
                *phase = Phase::Searching { checkpoint: 2 * checkpoint, updates: total };
            }
            Phase::Measuring { lap, since } if lap.passes % (epoch - since) == 0 => {
                let anchor = bank.get(Block::Anchor, lane);
                let slack = ROUNDING * size(anchor.clone());
                if bank.get(Block::State, lane).zip(anchor).all(|(w, a)| (w - a).abs() <= slack) {
                    *phase = Phase::Cycling { lap, period: epoch - since };
                }
            }
            _ => {}
        }
    }

    /// Ends a run, which is then the answer for every budget that it has not reached.
    fn finish(
        &mut self,
        lane: usize,
        iterations: u64,
        status: Status,
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        self.live &= !(1 << lane);
        self.report(lane, self.runs[lane].snapshots, iterations, status, 0, desk)
    }

    fn report(
        &mut self,
        lane: usize,
        snapshots: Snapshots<'a>,
        iterations: u64,
        status: Status,
        period: u64,
        desk: &mut Desk<'a, '_, '_>,
    ) -> Result<(), Cancelled> {
        let run = &self.runs[lane];
        let updates = self.bank.scalar(bank::UPDATES, lane).to_bits() + run.skipped_updates;
        let end = End { number: run.number, snapshots, iterations, updates, status, period };
        let (state, Desk { judge, worker }) = (self.bank.get(Block::State, lane), desk);
        match (self.bank.job.keep(), &mut self.pocket) {
            _ if status == Status::Diverged || iterations == 0 => {
                judge.push(end, run, state, worker)
            }
            (Keep::Best, Some(pocket)) => judge.push(end, run, pocket.best(state, worker)?, worker),
            (Keep::Average, _) => {
                let pairs = state.zip(self.bank.get(Block::Lagged, lane));
                judge.push(end, run, pairs.map(|(w, lag)| w - lag / iterations as f64), worker)
            }
            _ => judge.push(end, run, state, worker),
        }
    }
}
