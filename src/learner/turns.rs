//! Reads rows for more lanes than the registers hold.
//!
//! With few registers, the way to keep many vectors in flight is to leave them in memory and visit
//! each in turn. Rows are copied first, so that they stay in registers.

use std::ops::Range;

use fearless_simd::Simd;

use super::Learner;
use super::bank::{self, Parts};
use super::reader::{Manner, accepts, read};
use super::recipe::{MOST_HELD, Recipe};
use super::rows::Data;
use super::rule::Rule;
use crate::vector::Vector;

/// Lanes that are tested together for a row that changes none of them.
const BATCH: usize = 32;
/// A pass stops testing once this many more tests have failed than succeeded.
const PATIENCE: isize = 12;

/// Learns from a range of rows in at least the first `used` lanes.
#[inline(always)]
pub fn take_turns<S: Simd, R: Recipe<S>>(
    simd: S,
    memory: &mut [f64],
    job: &Learner,
    data: Data,
    range: Range<usize>,
    used: usize,
) {
    let fit_bias = job.fit_bias;
    let (width, features, used) = (R::Vector::LANES, R::FEATURES, used.min(R::LANES));
    let memory = &mut memory[..bank::len(features, R::LANES)];
    macro_rules! parts {
        ($lane:expr) => {
            Parts::of(&mut memory[$lane..], job, features, R::LANES, None)
        };
    }

    let mut credit = if R::Rule::IS_NEURON { 0 } else { PATIENCE };
    for index in range {
        let (mut x, y) = ([0.0; MOST_HELD], [data.y[index]]);
        x[..features].copy_from_slice(&data.x[index * features..][..features]);
        let row = Data { x: &x, y: &y };
        // Neighbouring perceptrons tend to be right about the same rows.
        let mut right = 0;
        while credit > 0 && right < used {
            let mut accepted = R::Vector::mask(simd, true);
            for lane in 0..BATCH / width {
                accepted = accepted & accepts::<S, R>(simd, parts!(right + lane * width), row);
            }
            if !R::Vector::all(accepted) {
                break;
            }
            right += BATCH;
        }
        credit += if right > 0 { 1 } else { -1 };
        let mut first = right;
        while first < used {
            for lane in 0..4 {
                let manner = Manner { offset: index, fit_bias, ..Manner::default() };
                read::<S, R>(simd, parts!(first + lane * width), row, 0..1, manner);
            }
            first += 4 * width;
        }
    }
}
