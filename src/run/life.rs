//! Keeps one thread's lanes full, and handles what happens to the runs in them.

use super::lane_sets::first_of;
use super::runs::{Phase, Run};
use super::{Cancelled, Cursor, Job, Rhythm, Runs, Stop, Worker};
use crate::vector::{first_lanes, lanes_in};

/// One thread's means of running an algorithm.
pub trait Engine<'a> {
    /// A run's state between lanes.
    type Parked;

    fn rhythm(&self) -> Rhythm;

    /// Calls [`Life::live`] with the lanes for most runs or, if `alone`, with a single lane.
    fn enter(
        &mut self,
        alone: bool,
        life: &mut Life<'a, Self::Parked>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled>;

    /// Writes the results that still wait.
    fn finish(&mut self, worker: &mut Worker) -> Result<(), Cancelled>;
}

/// Runs that advance in step, one in each lane. A set of lanes is a bit for each.
pub trait Lanes<'a> {
    type Parked;

    fn width(&self) -> Width;

    /// Whether runs may join, or change lanes, now. They always may when no lane is live.
    fn is_between_beats(&self) -> bool {
        true
    }

    /// Puts these lanes at the start of the runs that the cursor stands on.
    fn start(&mut self, lanes: u64, cursor: &Cursor<'a>);

    /// Makes some iterations, adds them to the clock, and writes the log. It may pass the time at
    /// which a run is due only if it can still report that run as it was then.
    fn advance(&mut self, runs: &mut Runs<'a>, worker: &mut Worker) -> Result<Events, Cancelled>;

    fn stop(&self, lane: usize) -> Stop;

    /// Writes any of the snapshots that these runs have passed, if it can do so without judging
    /// them. Gives the runs that it may have moved on.
    fn write_calm(&mut self, _lanes: u64, _runs: &mut Runs<'a>) -> u64 {
        0
    }

    /// Queues these runs as the answers for their next snapshots.
    fn report(&mut self, lanes: u64, runs: &Runs<'a>, worker: &mut Worker)
    -> Result<(), Cancelled>;

    /// Keeps the states of these lanes, which are at a checkpoint, to compare later ones with. Gives
    /// those that it stops instead, because only rounding has moved them since the last.
    fn anchor(&mut self, lanes: u64, runs: &Runs<'a>) -> u64;

    /// Looks into a state that came back `waited` iterations ago, a `lap` after its anchor.
    fn recognise(
        &mut self,
        lane: usize,
        lap_and_waited: [u64; 2],
        runs: &Runs<'a>,
        worker: &mut Worker,
    ) -> Result<Cycle, Cancelled>;

    /// Accounts for whole laps that a run skips on its way to this budget, or declines to.
    fn skip(&mut self, lane: usize, laps: u64, budget: u64) -> bool;

    fn park(&mut self, lane: usize) -> Self::Parked;
    fn resume(&mut self, lane: usize, parked: Self::Parked);
    /// These lanes will stay empty.
    fn idle(&mut self, lanes: u64);
}

#[derive(Clone, Copy)]
pub struct Width {
    pub lanes: usize,
    /// Lanes cost time in groups of this many, up to the last that is live.
    pub stride: usize,
    /// So few runs are done as soon one after the other.
    pub few: usize,
}

/// Sets of live lanes.
#[derive(Clone, Copy, Default)]
pub struct Events {
    pub stopped: u64,
    /// The state is the one at the last beat, or the anchor.
    pub repeated: u64,
    pub due: u64,
}

pub enum Cycle {
    /// Ask again after the next beat.
    Unknown,
    /// Only rounding moves the run, which now has its stop.
    Settled,
    Found {
        lap: u64,
        period: u64,
    },
}

pub struct Life<'a, P> {
    job: &'a Job<'a>,
    runs: Runs<'a>,
    /// Where runs come from: the grid, or other lanes. The last few go to `parked` too.
    cursor: Option<Cursor<'a>>,
    parked: Vec<(Run, P)>,
    begun: usize,
}

pub(super) fn drive<'a, E: Engine<'a>>(
    job: &'a Job<'a>,
    engine: &mut E,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let (runs, cursor) = (Runs::new(job, engine.rhythm()), Some(Cursor::new(&job.grid)));
    let mut life = Life { job, runs, cursor, parked: Vec::new(), begun: 0 };
    engine.enter(false, &mut life, worker)?;
    // The last few runs finish one by one, rather than carry idle lanes along with them.
    if !life.parked.is_empty() {
        engine.enter(true, &mut life, worker)?;
    }
    worker.report(life.begun as f64);
    engine.finish(worker)
}

impl<'a, P> Life<'a, P> {
    /// Goes on until no run is left to start, and too few are live to be worth the lanes.
    #[inline(always)]
    pub fn live(
        &mut self,
        lanes: &mut impl Lanes<'a, Parked = P>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let width = lanes.width();
        // Idle strides cost nothing, so a thread leaves some runs for the others.
        let all = first_lanes(width.lanes.min(worker.fair_share().next_multiple_of(width.stride)));
        let mut arranged = None;
        loop {
            if arranged != Some(self.runs.live) && (lanes.is_between_beats() || self.runs.live == 0)
            {
                self.refill(lanes, all, worker);
                if self.runs.live != all && !self.close_up(lanes, all, width) {
                    return Ok(());
                }
                arranged = Some(self.runs.live);
            }
            let events = lanes.advance(&mut self.runs, worker)?;
            if events.stopped | events.repeated | events.due != 0 {
                self.handle_events(lanes, events, worker)?;
            }
            if worker.wants_report() {
                worker.report((self.begun - self.parked.len()) as f64 - self.runs.remaining());
            }
        }
    }

    #[inline(always)]
    fn refill(&mut self, lanes: &mut impl Lanes<'a, Parked = P>, all: u64, worker: &mut Worker) {
        while let (Some(cursor), vacant @ 1..) = (&mut self.cursor, all & !self.runs.live) {
            match cursor.take(vacant.count_ones() as usize, worker) {
                0 => self.cursor = None,
                taken => {
                    let these = first_of(vacant, taken);
                    lanes.start(these, cursor);
                    self.runs.start(these, self.job, cursor);
                    self.begun += taken;
                }
            }
        }
    }

    /// With nothing left to start, moves the last runs together so that whole strides fall idle, or
    /// to a lane of their own. Says whether any is still in these lanes.
    #[inline(never)]
    fn close_up(&mut self, lanes: &mut impl Lanes<'a, Parked = P>, all: u64, width: Width) -> bool {
        let count = self.runs.live.count_ones() as usize;
        if width.lanes == 1 {
            return self.parked.pop().map(|parked| self.resume(lanes, 0, parked)).is_some();
        }
        if count <= width.few {
            for lane in lanes_in(self.runs.live) {
                let parked = self.park(lanes, lane);
                self.parked.push(parked);
            }
            return false;
        }
        for lane in lanes_in(self.runs.live & !first_lanes(count.next_multiple_of(width.stride))) {
            let parked = self.park(lanes, lane);
            self.resume(lanes, self.runs.live.trailing_ones() as usize, parked);
        }
        lanes.idle(all & !self.runs.live);
        true
    }

    fn park(&mut self, lanes: &mut impl Lanes<'a, Parked = P>, lane: usize) -> (Run, P) {
        (self.runs.close(lane), lanes.park(lane))
    }

    fn resume(&mut self, lanes: &mut impl Lanes<'a, Parked = P>, lane: usize, parked: (Run, P)) {
        self.runs.reopen(lane, parked.0);
        lanes.resume(lane, parked.1);
    }

    #[inline(always)]
    fn handle_events(
        &mut self,
        lanes: &mut impl Lanes<'a, Parked = P>,
        Events { mut stopped, repeated, due }: Events,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let runs = &mut self.runs;
        let repeated = repeated & runs.searching & !stopped;
        // Where no budget reaches a checkpoint, a run that is due is simply at its budget.
        let brief =
            self.job.longest < runs.rhythm.first_checkpoint.unwrap_or(0) && runs.log.is_none();
        let mut others = if brief { repeated } else { (repeated | due) & !stopped };
        let mut ending = due & !others;
        if others != 0 {
            stopped |= watch_cycles(lanes, runs, others, repeated, worker)?;
            others &= !stopped;
        }
        (ending, runs.stopped) = (ending | stopped, stopped);
        loop {
            let calm = lanes.write_calm((ending | others) & !stopped, runs);
            (ending, others) = (ending & !calm, others | calm);
            for lane in lanes_in(others) {
                ending |= u64::from(reaches_budget(lanes, runs, lane)) << lane;
            }
            if ending == 0 {
                return Ok(());
            }
            lanes.report(ending, runs, worker)?;
            if !runs.has_snapshots() {
                runs.live &= !ending;
                return Ok(());
            }
            let finals = runs.finals(ending, |lane| lanes.stop(lane));
            let [going, there] = runs.move_on(ending & !finals);
            runs.live &= !ending | going;
            (ending, others) = (going & (there | stopped), going & !(there | stopped));
        }
    }
}

/// Moves these runs on to their next phase, and gives those that turn out to have settled.
#[inline(always)]
fn watch_cycles<'a>(
    lanes: &mut impl Lanes<'a>,
    runs: &mut Runs<'a>,
    these: u64,
    repeated: u64,
    worker: &mut Worker,
) -> Result<u64, Cancelled> {
    let (mut anchors, mut settled) = (0, 0);
    for lane in lanes_in(these) {
        let (count, look) = (runs.count(lane), runs.looks[lane]);
        let (lap, since) = match runs.phase(lane) {
            _ if count > runs.last_budget(lane) => continue,
            None if repeated >> lane & 1 == 1 => (count.saturating_sub(look / 2), count),
            None if count == look => {
                runs.looks[lane] = look.saturating_mul(2);
                anchors |= 1 << lane;
                continue;
            }
            Some(Phase::Measuring { lap, since }) if count == look => (lap, since),
            _ => continue,
        };
        match lanes.recognise(lane, [lap, count - since], runs, worker)? {
            Cycle::Unknown => {
                runs.enter(lane, Phase::Measuring { lap, since });
                runs.looks[lane] = count + runs.rhythm.beat;
            }
            Cycle::Found { lap, period } => {
                runs.enter(lane, Phase::Cycling { lap, period, since: count });
                runs.looks[lane] = u64::MAX;
            }
            Cycle::Settled => settled |= 1 << lane,
        }
    }
    Ok(if anchors == 0 { settled } else { settled | lanes.anchor(anchors, runs) })
}

/// Whether a run is at its next budget, once it has skipped what laps it can.
#[inline(always)]
fn reaches_budget<'a>(lanes: &mut impl Lanes<'a>, runs: &mut Runs<'a>, lane: usize) -> bool {
    let budget = runs.budgets[lane];
    if let Some(Phase::Cycling { lap, .. }) = runs.phase(lane) {
        // An iteration that is to be recorded has to be made.
        let goal = runs.log.map_or(budget, |log| budget.min(log.next - 1));
        let laps = goal.saturating_sub(runs.count(lane)) / lap;
        if laps > 0 && lanes.skip(lane, laps, budget) {
            runs.skip(lane, laps * lap);
        }
    }
    runs.schedule(lane);
    budget <= runs.count(lane)
}
