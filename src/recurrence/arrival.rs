//! Has a run that stopped moving arrived at a critical point, or has it stalled?
//!
//! It has arrived if Newton's method, started there, settles within reach. Only gradients are used.
//! `python/thalweg/reference/_arrival.py` is the same for one run, and easier to read first.

use fearless_simd::Simd;

use super::Call;
use super::verdict::Ends;
use crate::program::{Frame, Program};
use crate::run::{Cancelled, Worker};
use crate::vector::{Vector, power_of_two};

const NEWTON_STEPS: usize = 48;
/// Newton's method takes this many steps only to a degenerate point, where any descent crawls.
const CRAWLING: usize = 6;

/// What is known along one axis, for a vector of runs.
#[derive(Clone, Copy)]
struct Axis<V, M> {
    x: V,
    slope: V,
    /// A hundredth of the journey, or of 1.
    near: V,
    /// How far off a degenerate critical point may lie, and any other.
    limit: V,
    reach: V,
    /// The nudge that measures a curvature, and the slope's error from rounding.
    nudge: V,
    noise: V,
    /// The slope that the curvature accounts for within reach.
    span: V,
    /// Whether the slope is zero all around, and whether it jumps across zero.
    level: M,
    kinked: M,
    /// Newton's point, its slope and its step, then the conjugate gradients' residual and direction.
    at: V,
    pull: V,
    step: V,
    rest: V,
    way: V,
}

pub struct Arrival<S: Simd, V: Vector<S>> {
    simd: S,
    axes: Vec<Axis<V, V::Mask>>,
}

/// The slopes near a vector of ends. Where they depend on tables, they are summed over a turn.
pub struct Slopes<'f, 'p> {
    frame: &'f mut Frame<'p>,
    call: &'f Call<'f>,
    /// For each output and lane, the largest magnitude that any row of the last turn gave.
    peaks: Vec<f64>,
}

impl<'f, 'p> Slopes<'f, 'p> {
    /// Gives the frame's first lanes all but the position of the ends from `first` on.
    #[inline(always)]
    pub fn new<S: Simd, V: Vector<S>>(
        simd: S,
        frame: &'f mut Frame<'p>,
        ends: &Ends<'_, 'f>,
        first: usize,
    ) -> Self {
        let call = ends.call;
        for &input in &call.recurrence.parameters {
            V::load(simd, &ends.input(input)[first..]).store(frame.input(input));
        }
        Self { frame, call, peaks: Vec::new() }
    }

    #[inline(always)]
    fn run(&mut self, used: usize, worker: &mut Worker) -> Result<(), Cancelled> {
        if self.call.roles().tabulated {
            return self.run_turn(used, worker);
        }
        self.frame.run(used);
        worker.spend(self.frame.cost() * used)
    }

    #[inline(never)]
    fn run_turn(&mut self, used: usize, worker: &mut Worker) -> Result<(), Cancelled> {
        let lanes = self.frame.lanes();
        let mut sums = vec![0.0; self.frame.rows().1.len()];
        self.peaks.clone_from(&sums);
        for ahead in 1..=self.call.roles().turn as usize {
            self.call.feed(self.frame, used, ahead);
            self.frame.run(used);
            let rows = sums.chunks_mut(lanes).zip(self.peaks.chunks_mut(lanes));
            for ((sums, peaks), outputs) in rows.zip(self.frame.rows().1.chunks(lanes)) {
                for ((sum, peak), output) in sums.iter_mut().zip(peaks).zip(&outputs[..used]) {
                    (*sum, *peak) = (*sum + output, peak.max(output.abs()));
                }
            }
            worker.spend(self.frame.cost() * used)?;
        }
        self.frame.rows_mut().1.copy_from_slice(&sums);
        Ok(())
    }

    #[inline(always)]
    fn output(&self, output: usize) -> &[f64] {
        self.frame.output(output)
    }
}

/// Runs the frame at the point `$point`, given for each axis.
macro_rules! evaluate {
    ($self:ident, $frame:expr, $worker:ident, |$i:ident, $axis:ident| $point:expr) => {
        for ($i, $axis) in $self.axes.iter().enumerate() {
            $point.store($frame.frame.input($i));
        }
        $frame.run(V::LANES, $worker)?;
    };
}

impl<S: Simd, V: Vector<S>> Arrival<S, V> {
    #[inline(always)]
    pub fn new(simd: S, variables: usize) -> Self {
        let (zero, no) = (V::splat(simd, 0.0), V::mask(simd, false));
        #[rustfmt::skip]
        let axis = Axis {
            x: zero, slope: zero, near: zero, limit: zero, reach: zero, nudge: zero, noise: zero,
            span: zero, level: no, kinked: no, at: zero, pull: zero, step: zero, rest: zero, way: zero,
        };
        Self { simd, axes: vec![axis; variables] }
    }

    #[inline(always)]
    fn all(&self, value: f64) -> V {
        V::splat(self.simd, value)
    }

    /// The lanes that have arrived, of the `asked` among a vector of ends from `first` on.
    #[inline(always)]
    pub fn test(
        &mut self,
        ends: &Ends,
        first: usize,
        asked: V::Mask,
        frame: &mut Slopes,
        worker: &mut Worker,
    ) -> Result<V::Mask, Cancelled> {
        let (simd, zero, no) = (self.simd, self.all(0.0), V::mask(self.simd, false));
        let (roles, mut arrived) = (ends.call.roles(), no);
        for (i, axis) in self.axes.iter_mut().enumerate() {
            axis.x =
                V::select(asked, V::load(simd, &ends.input(i)[first..]), V::splat(simd, f64::NAN));
            axis.slope = V::load(simd, &ends.output(1 + i)[first..]);
        }
        if roles.tabulated {
            // A run that its rows push to and fro has settled on an orbit, not for want of a step.
            evaluate!(self, frame, worker, |i, axis| axis.x);
            let still = self.all(1e3) * V::load(simd, &ends.input(roles.tol)[first..]);
            for (i, axis) in self.axes.iter_mut().enumerate() {
                let peak = V::load(simd, &frame.peaks[(1 + i) * frame.frame.lanes()..]);
                let pace = V::load(simd, &ends.input(roles.steps[i])[first..]) * peak;
                arrived = arrived | asked & still.lt(pace);
                axis.slope = V::load(simd, frame.output(1 + i));
            }
        }
        let mut open = self.measure(ends, first, asked & !arrived);
        if let [axis] = &mut self.axes[..] {
            axis.kinked = open;
            self.find_crossings(frame, worker)?;
            arrived = arrived | self.axes[0].kinked;
            open = open & !arrived;
        }
        if V::bits(open) == 0 {
            return Ok(arrived);
        }

        let mut grain = self.all(power_of_two(-24));
        for axis in &mut self.axes {
            let unit = V::splat(simd, 1.0).max(axis.x.abs());
            let finest = V::splat(simd, power_of_two(-26)) * unit;
            axis.nudge = (axis.reach * V::splat(simd, 1.0 / 64.0)).min(finest);
            grain = grain.max(V::splat(simd, power_of_two(-50)) * axis.x.abs() / axis.nudge);
        }
        evaluate!(self, frame, worker, |i, axis| axis.x + self.all(slant(i)) * axis.nudge);
        for (i, axis) in self.axes.iter_mut().enumerate() {
            axis.pull = V::load(simd, frame.output(1 + i));
        }
        evaluate!(self, frame, worker, |i, axis| axis.x - self.all(slant(i)) * axis.nudge);
        let (mut level, mut steep, mut steepest) = (no, no, zero);
        for (i, axis) in self.axes.iter_mut().enumerate() {
            let (above, below, slope) = (axis.pull, V::load(simd, frame.output(1 + i)), axis.slope);
            // The first difference says how readily the slope changes, and the second how noisy it is.
            let change = (above - below).abs() * V::splat(simd, 0.5);
            let wobble = ((above - slope) + (below - slope)).abs();
            axis.noise = V::splat(simd, 8.0) * wobble + grain * change;
            axis.span = change * (axis.reach / axis.nudge);
            axis.level = open & slope.eq(zero) & (above.eq(zero) | below.eq(zero));
            axis.kinked = open & axis.span.lt(slope.abs()) & axis.noise.lt(slope.abs());
            (level, steep) = (level | axis.level, steep | axis.kinked);
            steepest = steepest.max(slope.abs());
        }

        // A slope that is zero all around is evidence only if the zero is exact.
        if V::bits(level) != 0 {
            evaluate!(self, frame, worker, |i, axis| axis.x + self.all(slant(i)) * axis.near);
            for (i, axis) in self.axes.iter_mut().enumerate() {
                axis.pull = V::load(simd, frame.output(1 + i));
            }
            evaluate!(self, frame, worker, |i, axis| axis.x - self.all(slant(i)) * axis.near);
            level = no;
            for (i, axis) in self.axes.iter_mut().enumerate() {
                let below = V::load(simd, frame.output(1 + i));
                axis.level = axis.level & (axis.pull.eq(zero) | below.eq(zero));
                level = level | axis.level;
            }
        }
        if V::bits(level) != 0 {
            let (recurrence, backend) = (ends.call.recurrence, ends.call.backend);
            let tape = recurrence.objective.tape();
            let losses =
                recurrence.losses.get_or_init(|| Program::map(&tape.losses(&tape.outputs[1..])));
            let mut losses = losses.frame(backend, V::LANES > 1);
            let mut lost = Slopes::new::<S, V>(simd, &mut losses, ends, first);
            evaluate!(self, lost, worker, |i, axis| axis.x);
            for (i, axis) in self.axes.iter().enumerate() {
                open = open & !(axis.level & !V::load(simd, lost.output(i)).eq(zero));
            }
        }

        // A slope that the curvature cannot bring to zero may still jump across it, at a kink.
        if V::bits(steep & open) != 0 {
            for axis in &mut self.axes {
                let far_off = (V::splat(simd, 1024.0) * axis.span).lt(axis.slope.abs());
                axis.level = axis.kinked & far_off;
            }
            self.find_crossings(frame, worker)?;
            for axis in &self.axes {
                open = open & !(axis.level & !axis.kinked);
            }
        }
        // The unit keeps products of slopes in range.
        let unit = self.all(1.0) / steepest.max(self.all(1e-300));
        Ok(arrived | self.newton_settles(open, unit, frame, worker)?)
    }

    /// Finds the distances, and gives the lanes that are asked about and have a finite gradient. A
    /// critical point must be near, and the run must not have needed an age to get there.
    #[inline(always)]
    fn measure(&mut self, ends: &Ends, first: usize, asked: V::Mask) -> V::Mask {
        let (simd, mut open, mut size) = (self.simd, asked, self.all(0.0));
        macro_rules! all {
            ($value:expr) => {
                V::splat(simd, $value)
            };
        }
        for axis in &self.axes {
            (open, size) = (open & axis.slope.finite(simd), size.max(axis.x.abs()));
        }
        let roles = ends.call.roles();
        let tol = V::load(simd, &ends.input(roles.tol)[first..]);
        let least = (all!(1e6) * tol).max(all!(power_of_two(-32)) * size).max(all!(1e-300));
        for (i, axis) in self.axes.iter_mut().enumerate() {
            let journey = (axis.x - V::load(simd, &ends.input(roles.start + i)[first..])).abs();
            let rounding =
                (all!(power_of_two(-36)) * axis.x.abs()).max(all!(power_of_two(-44)) * size);
            let pace = V::load(simd, &ends.input(roles.steps[i])[first..]) * axis.slope.abs();
            axis.near = all!(0.01) * all!(1.0).max(journey);
            axis.limit = axis.near.min((all!(1e9) * pace.max(tol)).max(least)).max(rounding);
            axis.reach = axis.near.min((all!(1e9) * pace).max(least)).max(rounding);
        }
        open
    }

    /// Moves the `kinked` axes downhill by their reach. Those whose slope changes sign stay so.
    #[inline(always)]
    fn find_crossings(&mut self, frame: &mut Slopes, worker: &mut Worker) -> Result<(), Cancelled> {
        let zero = self.all(0.0);
        evaluate!(self, frame, worker, |i, axis| {
            axis.x - V::select(axis.slope.lt(zero), zero - axis.reach, axis.reach).only(axis.kinked)
        });
        for (i, axis) in self.axes.iter_mut().enumerate() {
            let (here, there) = (axis.slope, V::load(self.simd, frame.output(1 + i)));
            let crosses = there.lt(zero) & zero.lt(here) | here.lt(zero) & zero.lt(there);
            axis.kinked = axis.kinked & crosses;
        }
        Ok(())
    }

    /// The lanes in which Newton's steps shrink away before they leave the reach.
    #[inline(always)]
    fn newton_settles(
        &mut self,
        mut open: V::Mask,
        unit: V,
        frame: &mut Slopes,
        worker: &mut Worker,
    ) -> Result<V::Mask, Cancelled> {
        let (simd, zero, one) = (self.simd, self.all(0.0), self.all(1.0));
        for axis in &mut self.axes {
            (axis.at, axis.pull) = (axis.x, (unit * axis.slope).only(!axis.kinked));
            axis.noise = unit * axis.noise;
        }
        let (mut settled, mut longest, mut width) = (V::mask(simd, false), zero, one);
        for steps in 1..=NEWTON_STEPS {
            self.newton_step(open, unit, width, frame, worker)?;
            let (mut length, mut within_reach) = (zero, open);
            for axis in &mut self.axes {
                axis.at = axis.at + axis.step;
                let distance = (axis.at - axis.x).abs();
                open = open & distance.le(axis.limit);
                within_reach = within_reach & distance.le(axis.reach);
                length = length.max((axis.step / axis.nudge).abs());
            }
            longest = longest.max(length);
            let done = open & length.le(one.max(longest * self.all(1.0 / 64.0)));
            settled = settled | if steps >= CRAWLING { done } else { done & within_reach };
            open = open & !done;
            if V::bits(open) == 0 {
                break;
            }
            // A curvature that rounding hides from a small nudge shows at a wider one.
            width = one.max(length * self.all(0.125));
            evaluate!(self, frame, worker, |i, axis| V::select(open, axis.at, axis.x));
            for (i, axis) in self.axes.iter_mut().enumerate() {
                axis.pull = (unit * V::load(simd, frame.output(1 + i))).only(!axis.kinked);
            }
        }
        Ok(settled)
    }

    /// Conjugate gradients, with differences of gradients for the Hessian's products.
    #[inline(always)]
    fn newton_step(
        &mut self,
        mut open: V::Mask,
        unit: V,
        width: V,
        frame: &mut Slopes,
        worker: &mut Worker,
    ) -> Result<(), Cancelled> {
        let (simd, zero) = (self.simd, self.all(0.0));
        for axis in &mut self.axes {
            (axis.step, axis.rest, axis.way) = (zero, axis.pull, zero - axis.pull);
        }
        for _ in 0..2 * self.axes.len() + 2 {
            let (mut unmet, mut length) = (V::mask(simd, false), zero);
            for axis in &self.axes {
                unmet = unmet | axis.noise.lt(axis.rest.abs());
                length = length.max((axis.way / axis.nudge).abs());
            }
            open = open & unmet;
            if V::bits(open) == 0 {
                break;
            }
            let scale = width / length;
            for axis in &mut self.axes {
                axis.way = scale * axis.way;
            }
            evaluate!(self, frame, worker, |i, axis| V::select(open, axis.at + axis.way, axis.x));
            macro_rules! bend {
                ($i:ident, $axis:ident) => {
                    (unit * V::load(simd, frame.output(1 + $i))).only(!$axis.kinked) - $axis.pull
                };
            }
            let (mut slope, mut curvature, mut doubt, mut kept) = (zero, zero, zero, zero);
            for (i, axis) in self.axes.iter().enumerate() {
                slope = slope + axis.rest * axis.way;
                curvature = curvature + bend!(i, axis) * axis.way;
                doubt = doubt + axis.noise * axis.way.abs();
            }
            // Without a symmetric Hessian, the step that leaves the least slope is the safe one.
            let conservative = frame.call.roles().conservative;
            let mut share = zero - slope / curvature;
            if !conservative {
                let (mut along, mut squares) = (zero, zero);
                for (i, axis) in self.axes.iter().enumerate() {
                    along = along + axis.rest * bend!(i, axis);
                    squares = squares + bend!(i, axis) * bend!(i, axis);
                }
                share = zero - along / squares;
            }
            // Only noise may lead along this line, as it does along a level valley.
            let moves = open & !(slope.abs().le(doubt) & !share.abs().le(self.all(1.0)));
            open = moves;
            for (i, axis) in self.axes.iter_mut().enumerate() {
                axis.step = axis.step + (share * axis.way).only(moves);
                open = open & axis.step.abs().le(axis.limit + axis.limit);
                axis.rest = axis.rest + share * bend!(i, axis);
                kept = kept + axis.rest * bend!(i, axis);
            }
            kept = if conservative { kept / curvature } else { zero };
            for axis in &mut self.axes {
                axis.way = kept * axis.way - axis.rest;
            }
        }
        Ok(())
    }
}

/// A part of a direction that lies along nothing in particular: a half to 1 in size.
#[inline(always)]
fn slant(axis: usize) -> f64 {
    let share = (((axis + 1) * (axis + 1)) as f64 * 0.618_033_988_749_894_9).fract();
    if share >= 0.5 { share } else { share - 1.0 }
}
