//! Tells a point that is near a critical point from one where a run merely stalled.
//!
//! A line through the point passes if the slope along it crosses zero within reach, or dips
//! towards it. The lines are the axes, and the gradient, which is how a slanting valley shows.

use std::ops::Range;

use fearless_simd::Simd;

use super::batches::Batch;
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
struct Lines<V> {
    /// The variables that it moves, and which of the frame's vectors this is.
    moved: Range<usize>,
    vector: usize,
    /// How far the line is followed.
    reach: V,
    /// The slope along it at the point, and at the look before this one.
    here: V,
    before: V,
    /// The lanes that have yet to pass.
    doubtful: u64,
}

/// Changes each `Converged` to `Stalled` where the point fails on some line.
#[inline(always)]
pub fn probe<S: Simd, V: Vector<S>>(
    simd: S,
    Points { inputs, gradient }: Points,
    batches: &[Batch],
    statuses: &mut [i8],
    frame: &mut Frame,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let (lanes, used, zero) = (frame.lanes(), statuses.len(), V::splat(simd, 0.0));
    let steps = &inputs[inputs.len() - lanes..];
    // Where the variables are, for the lanes of one vector.
    let places = |moved: &Range<usize>, vector: usize| {
        moved.clone().map(move |variable| variable * lanes + vector * V::LANES)
    };
    let (mut open, mut direction) = (Vec::new(), gradient.to_vec());
    for batch in batches {
        open.reserve(batch.len() * used.div_ceil(V::LANES));
        for (vector, statuses) in statuses.chunks(V::LANES).enumerate() {
            let converged = statuses.iter().map(|&status| status == Status::Converged as i8);
            let near = converged.rfold(0, |near, converged| near << 1 | u64::from(converged));
            for moved in batch.iter().take_while(|_| near != 0) {
                let (mut steepest, mut size, mut here) = (zero, V::splat(simd, 1.0), zero);
                for at in places(moved, vector) {
                    steepest = V::load(simd, &gradient[at..]).abs().greatest(steepest);
                    size = V::load(simd, &inputs[at..]).abs().greatest(size);
                }
                for at in places(moved, vector) {
                    let slope = V::load(simd, &gradient[at..]);
                    let share = V::select(slope.eq(zero), zero, slope / steepest);
                    share.store(&mut direction[at..]);
                    here = here + share * slope;
                }
                let (moved, reach) = (moved.clone(), V::splat(simd, REACH) * size);
                let doubtful = near & !V::bits(here.eq(zero));
                open.push(Lines { moved, vector, reach, here, before: zero, doubtful });
            }
        }

        // The first look, downhill at full reach, settles nearly every run.
        for shift in SHARES.into_iter().flat_map(|share| [-share, share]) {
            if open.iter().all(|lines| lines.doubtful == 0) {
                break;
            }
            let points = frame.fixed();
            for lines in &open {
                for at in places(&lines.moved, lines.vector) {
                    let way = V::splat(simd, shift) * lines.reach * V::load(simd, &direction[at..]);
                    (V::load(simd, &inputs[at..]) + way).store(&mut points[at..]);
                }
            }
            frame.run(used);
            let slopes = &frame.rows().1[lanes..];
            for lines in &mut open {
                let mut there = zero;
                for at in places(&lines.moved, lines.vector) {
                    there = there + V::load(simd, &direction[at..]) * V::load(simd, &slopes[at..]);
                }
                lines.weigh(simd, there, V::load(simd, &steps[lines.vector * V::LANES..]), shift);
            }
            worker.spend(frame.cost() * used)?;
        }

        for Lines { vector, doubtful, .. } in open.drain(..) {
            let statuses = &mut statuses[vector * V::LANES..];
            lanes_in(doubtful).for_each(|lane| statuses[lane] = Status::Stalled as i8);
        }
        for rows in batch.iter().map(|moved| moved.start * lanes..moved.end * lanes) {
            frame.fixed()[rows.clone()].copy_from_slice(&inputs[rows]);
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
