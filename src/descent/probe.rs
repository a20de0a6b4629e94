//! Tells a point that is near a critical point from one where a run merely stalled.
//!
//! A line through the point passes if the slope along it crosses zero within reach, or dips
//! towards it. The lines are the axes, and the gradient, which is how a slanting valley shows.

use fearless_simd::Simd;

use crate::program::Frame;
use crate::status::{REACH, Status};
use crate::sweep::{Cancelled, Worker};
use crate::vector::{Vector, lanes_in};

/// The shares of the reach to look at. One alone could be a whole number of a function's periods.
const SHARES: [f64; 3] = [1.0, 0.007, 0.00003];
/// Beyond the last share, a slope that the step would turn into less movement than this is no
/// evidence: the run could have stopped there just as well.
const NOTICEABLE: f64 = 4e-12;

/// Where runs ended, as rows of a frame's lanes.
pub struct Points<'p> {
    /// The frame's inputs, which it also holds, and then the step size.
    pub inputs: &'p [f64],
    pub gradient: &'p [f64],
}

/// A line through each of a vector's points.
#[derive(Clone, Copy)]
struct Lines<V> {
    /// How far the line is followed.
    reach: V,
    /// The slope along it at the point, and at the look before this one.
    here: V,
    before: V,
    /// The lanes that converged and passed every earlier line, and those yet to pass this one.
    near: u64,
    doubtful: u64,
}

/// Changes each `Converged` to `Stalled` where the point fails on some line.
#[inline(always)]
pub fn probe<S: Simd, V: Vector<S>>(
    simd: S,
    Points { inputs, gradient }: Points,
    statuses: &mut [i8],
    frame: &mut Frame,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let (lanes, used, zero) = (frame.lanes(), statuses.len(), V::splat(simd, 0.0));
    let (variables, steps) = (gradient.len() / lanes, &inputs[inputs.len() - lanes..]);
    let mut all = Vec::with_capacity(used.div_ceil(V::LANES));
    for statuses in statuses.chunks(V::LANES) {
        let converged = statuses.iter().map(|&status| status == Status::Converged as i8);
        let near = converged.rfold(0, |near, converged| near << 1 | u64::from(converged));
        all.push(Lines { reach: zero, here: zero, before: zero, near, doubtful: 0 });
    }
    let mut direction = vec![0.0; gradient.len()];

    let axes = (0..variables).map(|variable| variable..variable + 1);
    for moved in axes.chain((variables > 1).then_some(0..variables)) {
        // Where each of the variables that move is, for the lanes of one vector.
        let places = |vector: usize| moved.clone().map(move |row| row * lanes + vector * V::LANES);
        for (vector, lines) in all.iter_mut().enumerate() {
            let (mut steepest, mut size, mut here) = (zero, V::splat(simd, 1.0), zero);
            for at in places(vector) {
                steepest = V::load(simd, &gradient[at..]).abs().greatest(steepest);
                size = V::load(simd, &inputs[at..]).abs().greatest(size);
            }
            for at in places(vector) {
                let slope = V::load(simd, &gradient[at..]);
                let share = V::select(slope.eq(zero), zero, slope / steepest);
                share.store(&mut direction[at..]);
                here = here + share * slope;
            }
            (lines.reach, lines.here) = (V::splat(simd, REACH) * size, here);
            lines.doubtful = lines.near & !V::bits(here.eq(zero));
        }

        // The first look, downhill at full reach, settles nearly every run.
        for shift in SHARES.into_iter().flat_map(|share| [-share, share]) {
            if all.iter().all(|lines| lines.doubtful == 0) {
                break;
            }
            let points = frame.fixed();
            for (vector, lines) in all.iter().enumerate() {
                for at in places(vector) {
                    let way = V::splat(simd, shift) * lines.reach * V::load(simd, &direction[at..]);
                    (V::load(simd, &inputs[at..]) + way).store(&mut points[at..]);
                }
            }
            frame.run(used);
            let slopes = &frame.rows().1[lanes..];
            for (vector, lines) in all.iter_mut().enumerate() {
                let mut there = zero;
                for at in places(vector) {
                    there = there + V::load(simd, &direction[at..]) * V::load(simd, &slopes[at..]);
                }
                lines.weigh(simd, there, V::load(simd, &steps[vector * V::LANES..]), shift);
            }
            worker.spend(frame.cost() * used)?;
        }

        let rows = moved.start * lanes..moved.end * lanes;
        frame.fixed()[rows.clone()].copy_from_slice(&inputs[rows]);
        for (lines, statuses) in all.iter_mut().zip(statuses.chunks_mut(V::LANES)) {
            lanes_in(lines.doubtful).for_each(|lane| statuses[lane] = Status::Stalled as i8);
            lines.near &= !lines.doubtful;
        }
    }
    Ok(())
}

impl<V> Lines<V> {
    /// Weighs the slope found at `shift`. A look uphill comes after its mirror image.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, there: V, step: V, shift: f64)
    where
        V: Vector<S>,
    {
        let zero = V::splat(simd, 0.0);
        let least = V::splat(simd, if shift.abs() == SHARES[2] { 0.0 } else { NOTICEABLE });
        let faint = zero.lt(there.abs()) & (step * there.abs()).lt(least);
        let there = V::select(faint, self.here, there);
        let mut passed = V::bits(there.le(zero));
        if shift > 0.0 {
            // A side that is NaN is outside the domain, which says nothing against a dip.
            let twice = self.here + self.here;
            passed |= !(V::bits(there.lt(twice)) | V::bits(self.before.lt(twice)));
        }
        self.doubtful &= !(passed & V::bits(self.here.finite(simd)));
        self.before = there;
    }
}
