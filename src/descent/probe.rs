//! Tells a point that is near a critical point from one where a run merely stalled.
//!
//! A line through the point passes if the slope along it crosses zero within reach, or dips
//! towards it. The lines are the axes, and the gradient, which is how a slanting valley shows.

use std::ops::Range;

use crate::program::Frame;
use crate::status::REACH;

/// The shares of the reach to look at. One alone could be a whole number of a function's periods.
const SHARES: [f64; 3] = [1.0, 0.007, 0.00003];
/// Beyond the last share, a slope that the step would turn into less movement than this is no
/// evidence: the run could have stopped there just as well.
const NOTICEABLE: f64 = 4e-12;

/// Working memory.
#[derive(Default)]
pub struct Probe {
    /// For each variable, the points, and the line's direction.
    points: Vec<f64>,
    direction: Vec<f64>,
    lanes: Vec<Line>,
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// The largest slope among the variables that the line moves, and how far it is followed.
    steepest: f64,
    reach: f64,
    /// The slope along the line: at the point, at this look, and at the look before.
    here: f64,
    there: f64,
    before: f64,
    doubtful: bool,
}

impl Probe {
    /// Clears `near` for each lane that fails on the line of steepest descent in these variables.
    /// `gradient` has a row for each variable, taken at the frame's inputs.
    #[inline(always)]
    pub fn along(
        &mut self,
        variables: Range<usize>,
        frame: &mut Frame,
        gradient: &[f64],
        steps: &[f64],
        near: &mut [bool],
    ) {
        let (lanes, used) = (frame.lanes(), near.len());
        let rows = variables.start * lanes..variables.end * lanes;
        let Self { points, direction, lanes: lines } = self;
        points.clear();
        points.extend_from_slice(&frame.fixed()[rows.clone()]);
        direction.resize(rows.len(), 0.0);
        lines.clear();
        lines.extend(near.iter().map(|&doubtful| Line { reach: 1.0, doubtful, ..Line::default() }));

        let gradient = gradient[rows.clone()].chunks(lanes);
        for (slopes, xs) in gradient.clone().zip(points.chunks(lanes)) {
            for ((line, slope), x) in lines.iter_mut().zip(slopes).zip(xs) {
                (line.steepest, line.reach) =
                    (line.steepest.max(slope.abs()), line.reach.max(x.abs()));
            }
        }
        for (slopes, direction) in gradient.zip(direction.chunks_mut(lanes)) {
            for ((line, &slope), direction) in lines.iter_mut().zip(slopes).zip(direction) {
                *direction = if slope == 0.0 { 0.0 } else { slope / line.steepest };
                line.here += *direction * slope;
            }
        }
        lines.iter_mut().for_each(|line| line.doubtful &= line.here != 0.0);

        // The first look, downhill at full reach, settles nearly every run.
        for shift in SHARES.into_iter().flat_map(|share| [-share, share]) {
            if !lines.iter().any(|line| line.doubtful) {
                break;
            }
            let moved = frame.fixed()[rows.clone()].chunks_mut(lanes);
            for ((moved, xs), direction) in
                moved.zip(points.chunks(lanes)).zip(direction.chunks(lanes))
            {
                for (((moved, x), direction), line) in
                    moved.iter_mut().zip(xs).zip(direction).zip(&*lines)
                {
                    *moved = x + shift * (REACH * line.reach) * direction;
                }
            }
            frame.run(used);
            for (variable, direction) in variables.clone().zip(direction.chunks(lanes)) {
                for ((line, slope), direction) in
                    lines.iter_mut().zip(frame.output(1 + variable)).zip(direction)
                {
                    line.there += direction * slope;
                }
            }
            let least = if shift.abs() == SHARES[2] { 0.0 } else { NOTICEABLE };
            lines
                .iter_mut()
                .zip(steps)
                .for_each(|(line, &step)| line.weigh(step, least, shift > 0.0));
        }
        frame.fixed()[rows].copy_from_slice(points);
        near.iter_mut().zip(&*lines).for_each(|(near, line)| *near &= !line.doubtful);
    }
}

impl Line {
    /// Weighs the look just taken; `paired` says that the one before was its mirror image.
    #[inline(always)]
    fn weigh(&mut self, step: f64, least: f64, paired: bool) {
        let faint = (self.there != 0.0) & (step * self.there.abs() < least);
        let there = if faint { self.here } else { self.there };
        // A side that is NaN is outside the domain, which says nothing against a dip.
        let steeper = |side: f64| side.is_nan() | (side >= 2.0 * self.here);
        let dips = paired & steeper(there) & steeper(self.before);
        self.doubtful &= !(self.here.is_finite() & ((there <= 0.0) | dips));
        (self.before, self.there) = (there, 0.0);
    }
}
