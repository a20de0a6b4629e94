//! Reads rows for more lanes than the registers hold.
//!
//! With few registers, the way to keep many vectors in flight is to leave them in memory and visit
//! each in turn. Neighbouring perceptrons tend to be right about the same rows, pass after pass,
//! so a row is first tested in every lane unless it has kept failing that test.

use std::ops::Range;

use fearless_simd::Simd;

use super::Learner;
use super::bank::{self, Parts};
use super::reader::{Manner, accepts, read};
use super::recipe::{MOST_HELD, Recipe};
use super::rows::Data;
use super::rule::Rule;
use crate::vector::Vector;

/// Vectors that are visited with no test between them for the last lane in use.
const UNROLLED: usize = 4;
/// A pass stops testing once this many more tests have failed than succeeded.
const PATIENCE: isize = 12;

/// Learns from a range of rows in at least the first `used` lanes. For perceptrons, `streaks`
/// counts each row's visits since it last passed the test.
#[inline(always)]
pub fn take_turns<S: Simd, R: Recipe<S>>(
    simd: S,
    memory: &mut [f64],
    job: &Learner,
    data: Data,
    streaks: &mut [u8],
    range: Range<usize>,
    used: usize,
) {
    let (width, features, used) = (R::Vector::LANES, R::FEATURES, used.min(R::LANES));
    let (memory, fit_bias) = (&mut memory[..bank::len(features, R::LANES)], job.fit_bias);
    macro_rules! visit {
        ($parts:ident => $body:expr) => {
            let mut first = 0;
            while first < used {
                for vector in 0..UNROLLED {
                    let memory = &mut memory[first + vector * width..];
                    let $parts = Parts::of(memory, job, features, R::LANES, None);
                    $body;
                }
                first += UNROLLED * width;
            }
        };
    }

    let mut credit = PATIENCE;
    for index in range {
        // The row is copied so that it stays in registers.
        let (mut x, y) = ([0.0; MOST_HELD], [data.y[index]]);
        x[..features].copy_from_slice(&data.x[index * features..][..features]);
        let row = Data { x: &x, y: &y };
        if !R::Rule::IS_NEURON && credit > 0 {
            let streak = &mut streaks[index];
            *streak = streak.wrapping_add(1);
            if *streak <= 2 || streak.is_multiple_of(16) {
                let mut accepted = R::Vector::mask(simd, true);
                visit!(parts => accepted = accepted & accepts::<S, R>(simd, parts, row));
                if R::Vector::all(accepted) {
                    (*streak, credit) = (0, credit + 1);
                    continue;
                }
                credit -= 1;
            }
        }
        let manner = || Manner { offset: index, fit_bias, ..Manner::default() };
        visit!(parts => read::<S, R>(simd, parts, row, 0..1, manner()));
    }
}
