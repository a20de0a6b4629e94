//! Has a run that used up its budget blown up, though nothing has overflowed yet?
//!
//! It has if its value has changed by a million times its initial scale, and it goes on that way at
//! an ever greater pace.

use super::Roles;
use super::streams::Update;
use super::verdict::Ends;
use crate::program::{Frame, ROUNDS};
use crate::run::{Cancelled, Worker};
use crate::status::Status;

/// A run that spirals out, or is shaken by noise, gains pace unevenly. This much is proof enough.
const BEYOND_DOUBT: f64 = 1e30;

/// A runaway's value has changed by more than so many times its scale.
pub const GREAT_CHANGE: f64 = 1e6;

/// One draw of noise says little about a map's scale, so 1 is added to it.
pub fn least_scale(roles: &Roles) -> f64 {
    if roles.conservative || roles.repeats { 0.0 } else { 1.0 }
}

#[derive(Default)]
pub struct Runaways<'a> {
    update: Option<Update<'a>>,
    scales: Vec<f64>,
}

/// An ending that may be a runaway.
struct Suspect {
    place: usize,
    falls: bool,
    /// Where the next block of iterations takes it.
    ahead: Vec<f64>,
}

impl<'a> Runaways<'a> {
    /// Changes `Exhausted` to `Diverged` for each. The objective's frame holds the ends' inputs.
    #[inline(always)]
    pub fn find(
        &mut self,
        ends: &Ends<'_, 'a>,
        statuses: &mut [i8],
        objective: &mut Frame,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        if !statuses.contains(&(Status::Exhausted as i8)) {
            return Ok(());
        }
        let (roles, used) = (ends.call.roles(), statuses.len());
        let least = least_scale(roles);
        for variable in 0..roles.variables {
            objective.input(variable).copy_from_slice(ends.input(roles.start + variable));
        }
        objective.run(used);
        worker.spend(objective.cost() * used)?;
        let (initial, values) = (&objective.output(0)[..used], &ends.output(0)[..used]);
        self.scales.clear();
        self.scales.extend(initial.iter().map(|value| value.abs() + least));
        for (variable, &step) in roles.steps.iter().enumerate() {
            let terms = objective.output(1 + variable).iter().zip(ends.input(step));
            for (scale, (slope, step)) in self.scales.iter_mut().zip(terms) {
                *scale += step * slope * slope;
            }
        }
        let changes = || values.iter().zip(initial).map(|(value, initial)| value - initial);
        let large = |(change, scale): &(f64, &f64)| change.abs() > GREAT_CHANGE * **scale;
        if changes().zip(&self.scales).filter(large).count() == 0 {
            return Ok(());
        }
        let mut suspects = Vec::new();
        for (place, pair @ (change, scale)) in changes().zip(&self.scales).enumerate() {
            if statuses[place] == Status::Exhausted as i8 && large(&pair) {
                if change.abs() > BEYOND_DOUBT * scale.max(1.0) {
                    statuses[place] = Status::Diverged as i8;
                } else {
                    suspects.push(Suspect { place, falls: change < 0.0, ahead: Vec::new() });
                }
            }
        }
        self.keep_gathering_pace(ends, &mut suspects, worker)?;
        keep_unchecked(ends, &mut suspects, objective, worker)?;
        suspects.iter().for_each(|suspect| statuses[suspect.place] = Status::Diverged as i8);
        Ok(())
    }

    /// Keeps the suspects whose every step in the next block is longer than the last, or overflows.
    #[inline(never)]
    fn keep_gathering_pace(
        &mut self,
        ends: &Ends<'_, 'a>,
        suspects: &mut Vec<Suspect>,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (call, variables) = (ends.call, ends.call.roles().variables);
        let wide = call.job.grid.runs() > 1;
        let frame =
            self.update.get_or_insert_with(|| Update::new(call, &call.recurrence.update, wide));
        let (lanes, block) = (frame.lanes(), call.block());
        for some in suspects.chunks_mut(lanes) {
            for input in 0..call.inputs.len() {
                let row = frame.input(input).iter_mut().zip(&*some);
                row.for_each(|(to, suspect)| *to = ends.input(input)[suspect.place]);
            }
            frame.iterate(some.len(), ROUNDS);
            worker.spend(frame.cost() * some.len() * ROUNDS)?;
            for (lane, suspect) in some.iter_mut().enumerate() {
                let x = |round: usize, i: usize| frame.rows().1[(round * block + i) * lanes + lane];
                let mut before = 0.0;
                let gathers = (0..ROUNDS).all(|round| {
                    let moves = (0..variables).map(|i| (x(round + 1, i) - x(round, i)).abs());
                    let pace: f64 = moves.sum();
                    let gains = pace > before || !pace.is_finite();
                    before = if pace.is_finite() { pace } else { 0.0 };
                    gains
                });
                suspect.ahead.extend((0..variables).map(|i| x(ROUNDS, i)).filter(|_| gathers));
            }
        }
        suspects.retain(|suspect| !suspect.ahead.is_empty());
        Ok(())
    }
}

/// Keeps the suspects whose value goes further the same way. A run also gathers pace as it leaves a
/// summit, so where the slopes push it onward, they must do so for as far as they are finite.
#[inline(never)]
fn keep_unchecked(
    ends: &Ends,
    suspects: &mut Vec<Suspect>,
    objective: &mut Frame,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let way = |suspect: &Suspect, i: usize| suspect.ahead[i] - ends.input(i)[suspect.place];
    let axes = || 0..ends.call.roles().variables;
    let mut open: Vec<_> = suspects.iter().map(|suspect| suspect.place).collect();
    let mut stretch = 1.0_f64;
    while !open.is_empty() && stretch.is_finite() {
        for suspect in &*suspects {
            for i in axes() {
                objective.input(i)[suspect.place] =
                    ends.input(i)[suspect.place] + stretch * way(suspect, i);
            }
        }
        let used = open.last().map_or(0, |place| place + 1);
        objective.run(used);
        worker.spend(objective.cost() * used)?;
        suspects.retain(|suspect| {
            let Ok(at) = open.binary_search(&suspect.place) else { return true };
            let uphill = |slope: &dyn Fn(usize) -> f64| {
                axes().fold(0.0, |sum, i| sum + slope(1 + i) * way(suspect, i))
            };
            let there = uphill(&|output| objective.output(output)[suspect.place]);
            let (value, later) =
                (ends.output(0)[suspect.place], objective.output(0)[suspect.place]);
            let turns =
                stretch == 1.0 && if suspect.falls { later >= value } else { later <= value };
            let onward =
                uphill(&|output| ends.output(output)[suspect.place]) < 0.0 && there.is_finite();
            let checked = turns || onward && there >= 0.0;
            if checked || !onward {
                open.remove(at);
            }
            !checked
        });
        stretch = (stretch * stretch).max(2.0);
    }
    Ok(())
}
