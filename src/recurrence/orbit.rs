//! Follows one run in a lane of its own: round its cycle, or on to a distant budget.

use super::Call;
use super::lanes::Lane;
use super::streams::Update;
use crate::program::{Frame, ROUNDS};
use crate::run::{Cancelled, Worker};
use crate::status::{INHERITED, ROUNDING, size};
use crate::vector::power_of_two;

/// Near the edge of stability, rounding can hold states this far apart, relative to their size.
const SLIGHT: f64 = power_of_two(-26);
/// One position says too little. So many in a row have to come back.
const IN_A_ROW: u64 = 4;
/// Measures are carried forward from whole laps of at least this many iterations.
const WINDOW: u64 = 2048;

/// Where a measured run settled, or its cycle was found.
#[derive(Clone)]
pub struct Rest {
    /// The state and the fixed inputs.
    pub inputs: Vec<f64>,
    pub count: u64,
    pub lap: u64,
    pub settled: bool,
}

pub struct Orbit<'a> {
    call: &'a Call<'a>,
    /// The update and the measures, made when first needed.
    frame: Option<Update<'a>>,
    readings: Option<Frame<'a>>,
    /// The state to walk from, then the fixed inputs.
    origin: Vec<f64>,
    /// The states `first` to `first + ROUNDS` iterations after the origin.
    states: Vec<f64>,
    first: u64,
}

fn distance(x: &[f64], other: &[f64]) -> f64 {
    size(x.iter().zip(other).map(|(a, b)| a - b))
}

impl<'a> Orbit<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        let (origin, states) = (Vec::new(), Vec::new());
        Self { call, frame: None, readings: None, origin, states, first: 0 }
    }

    /// The exact period of the cycle that a lane is on, and the period but for rounding.
    #[inline(always)]
    pub fn measure(&mut self, lane: Lane, worker: &mut Worker) -> Result<(u64, u64), Cancelled> {
        let (roles, slots) = (self.call.roles(), self.call.slots());
        let (variables, watched) = (roles.variables, roles.watched());
        self.leave(lane.inputs(ROUNDS, slots));
        let bits = |round| lane.state(round, watched).map(f64::to_bits);
        if bits(0).eq(bits(ROUNDS)) {
            // A block that ends where it began holds the whole cycle.
            (0..=ROUNDS).for_each(|round| self.states.extend(lane.state(round, slots)));
            self.first = 0;
        }

        // Rounding errors are as large as the largest coordinate that moves makes them.
        let (mut lap, mut moving) = (0, 0.0_f64);
        loop {
            lap += 1;
            self.reach(lap, worker)?;
            let pairs = || self.held(lap).iter().zip(&self.origin);
            for (x, origin) in pairs().take(variables).filter(|(x, origin)| x != origin) {
                moving = moving.max(x.abs()).max(origin.abs());
            }
            if pairs().take(watched).all(|(x, origin)| x.to_bits() == origin.to_bits()) {
                break;
            }
        }
        let largest = size(self.origin[..variables].iter().copied());
        let slack = (ROUNDING * moving).max(INHERITED * largest);
        for period in (roles.turn..=lap / 2).step_by(roles.turn as usize) {
            self.reach(period, worker)?;
            let gap = distance(&self.held(period)[..variables], &self.origin);
            if gap <= slack.max(SLIGHT * moving)
                && lap % period == 0
                && self.stays_within(period, slack.max(SLIGHT * moving), worker)?
                && (gap <= slack || self.is_rounding(period, lap, moving, worker)?)
            {
                return Ok((lap, period));
            }
        }
        Ok((lap, lap))
    }

    /// Whether any step in the block after this state is longer than the `limit`.
    pub fn speeds_up(
        &mut self,
        inputs: impl Iterator<Item = f64>,
        limit: f64,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        self.leave(inputs);
        self.reach(0, worker)?;
        let position = |count| &self.held(count)[..self.call.roles().variables];
        Ok((0..ROUNDS as u64).any(|count| distance(position(count + 1), position(count)) > limit))
    }

    /// Whether the next few positions also come back after `period` iterations.
    fn stays_within(
        &mut self,
        period: u64,
        slack: f64,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        let mut both = [Vec::new(), Vec::new()];
        for (positions, first) in both.iter_mut().zip([0, period]) {
            for count in first + 1..first + IN_A_ROW {
                self.reach(count, worker)?;
                positions.extend(&self.held(count)[..self.call.roles().variables]);
            }
        }
        Ok(distance(&both[0], &both[1]) <= slack)
    }

    /// Whether rounding alone keeps open the gap that is left after `period` iterations. A gap that
    /// is far wider then closes in a lap, but by no more than that many roundings.
    #[cold]
    fn is_rounding(
        &mut self,
        period: u64,
        lap: u64,
        size: f64,
        worker: &mut Worker,
    ) -> Result<bool, Cancelled> {
        self.reach(period, worker)?;
        let (roles, origin) = (self.call.roles(), self.origin.clone());
        let mut wide = origin.clone();
        for (to, x) in wide.iter_mut().zip(self.held(period)).take(roles.watched()) {
            *to += 256.0 * (x - *to);
        }
        let before = distance(&wide[..roles.variables], &origin);
        self.leave(wide);
        self.reach(lap, worker)?;
        let closed = (before - distance(&self.held(lap)[..roles.variables], &origin)) / lap as f64;
        self.leave(origin);
        Ok(INHERITED * size < closed && closed <= ROUNDING * size)
    }

    /// The state of a run at rest, had it gone on to this budget. Between one burn-in and the next,
    /// each accumulator gains in every window what it gained in the second.
    pub fn coast(
        &mut self,
        rest: &Rest,
        budget: u64,
        worker: &mut Worker,
    ) -> Result<&[f64], Cancelled> {
        let roles = self.call.roles();
        let mut goals: Vec<_> = roles.burn_ins.iter().map(|&at| rest.inputs[at] as u64).collect();
        goals.retain(|&goal| rest.count < goal && goal < budget);
        goals.sort_unstable();
        let (window, mut count) = (WINDOW.next_multiple_of(rest.lap), rest.count);
        self.leave(rest.inputs.iter().copied());
        for goal in goals.into_iter().chain([budget]) {
            if (goal - count) / window > 2 {
                self.walk(window, worker)?;
                let before = self.read();
                self.walk(window, worker)?;
                let windows = (goal - count) / window - 2;
                for ((&slot, after), before) in
                    roles.accumulators.iter().zip(self.read()).zip(before)
                {
                    if after.is_finite() {
                        self.origin[slot] += windows as f64 * (after - before);
                    }
                }
                count += (windows + 2) * window;
            }
            self.walk(goal - count, worker)?;
            count = goal;
        }
        Ok(&self.origin[..self.call.slots()])
    }

    /// The accumulators' readings at the origin.
    fn read(&mut self) -> Vec<f64> {
        let program = self.call.recurrence.measures.as_ref().expect("the run is measured");
        let frame = self.readings.get_or_insert_with(|| program.frame(self.call.backend, false));
        let inputs = frame.fixed().iter_mut().zip(&self.call.recurrence.measured);
        inputs.for_each(|(to, &input)| *to = self.origin[input]);
        frame.run(1);
        frame.rows().1[self.call.roles().measures.len()..].to_vec()
    }

    #[inline(always)]
    fn leave(&mut self, origin: impl IntoIterator<Item = f64>) {
        self.origin.clear();
        origin.into_iter().for_each(|input| self.origin.push(input));
        self.states.clear();
        self.first = u64::MAX;
    }

    /// Moves the origin on.
    fn walk(&mut self, iterations: u64, worker: &mut Worker) -> Result<(), Cancelled> {
        self.reach(iterations, worker)?;
        let origin = [self.held(iterations), &self.origin[self.call.slots()..]].concat();
        self.leave(origin);
        Ok(())
    }

    fn held(&self, iterations: u64) -> &[f64] {
        let slots = self.call.slots();
        &self.states[(iterations - self.first) as usize * slots..][..slots]
    }

    /// Makes `held` able to give the state so many iterations after the origin.
    #[inline(always)]
    fn reach(&mut self, iterations: u64, worker: &mut Worker) -> Result<(), Cancelled> {
        while iterations < self.first || iterations - self.first > ROUNDS as u64 {
            let (call, slots) = (self.call, self.call.slots());
            let (first, from) = if iterations < self.first {
                (0, &self.origin[..slots])
            } else {
                (self.first + ROUNDS as u64, &self.states[ROUNDS * slots..])
            };
            let frame =
                self.frame.get_or_insert_with(|| Update::new(call, &call.recurrence.update, false));
            frame.fixed().copy_from_slice(&self.origin[slots..]);
            frame.trail()[..slots].copy_from_slice(from);
            frame.iterate(1, ROUNDS);
            self.first = first;
            self.states.clear();
            if call.block() == slots {
                self.states.extend_from_slice(frame.trail());
            } else {
                self.states.extend(frame.trail().chunks(call.block()).flat_map(|it| &it[..slots]));
            }
            worker.spend(frame.cost() * ROUNDS)?;
        }
        Ok(())
    }
}
