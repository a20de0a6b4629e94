//! Keeps one thread's lanes full, and gives a run a lane of its own when that is better.

use std::sync::OnceLock;

use super::lanes::{Desk, Lanes};
use super::run::Run;
use super::verdict::Judge;
use super::weights::STRIPES;
use super::{Keep, Learner};
use crate::backend::Backend;
use crate::sweep::{Cancelled, Cursor, Worker};
use crate::vector::{first_lanes, lanes_in};

/// Under shuffling each lane has an order of its own, which past this many rows is too much memory.
const LONGEST_SHUFFLE_IN_LANES: usize = 1 << 16;

/// `largest` caches the largest magnitude in the data, for all threads.
pub fn drive<'a>(
    job: &'a Learner<'a>,
    backend: Backend,
    largest: &OnceLock<f64>,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let desk = &mut Desk { judge: Judge::new(job, backend), worker };
    let (mut cursor, mut initial) = (Cursor::new(&job.grid), Vec::new());
    let mut alone = Lanes::new(job, backend, false);
    // So few runs take no longer one after the other than side by side.
    let few = if job.features > STRIPES { 8 } else { 2 };
    let suits_lanes = job.grid.runs() > few
        && job.suits_lanes(backend, job.is_stacked() || job.shuffle)
        && job.keep() != Keep::Best
        // Lanes update when any is wrong, and a lone perceptron only when it is.
        && (job.is_neuron() || job.features <= 4 * STRIPES)
        && !(job.shuffle && job.rows() > LONGEST_SHUFFLE_IN_LANES);

    if suits_lanes {
        let mut lanes = Lanes::new(job, backend, true);
        // Idle groups cost nothing, so a thread leaves some runs for the others.
        let all = first_lanes(lanes.bank.lanes.min(desk.worker.fair_share().max(16)));
        loop {
            while lanes.live != all && cursor.advance(desk.worker) {
                let run = Run::new(job, &cursor, &mut initial);
                if job.is_neuron() || cannot_overflow(job, &run, &initial, largest) {
                    lanes.start(lanes.live.trailing_ones() as usize, run, &initial, desk)?;
                } else {
                    alone.start(0, run, &initial, desk)?;
                    alone.advance(desk)?;
                }
            }
            let finishing = lanes.live != all && lanes.live.count_ones() as usize <= few;
            if !finishing {
                lanes.advance(desk)?;
            }
            for lane in lanes_in(if finishing { lanes.live } else { lanes.lost }) {
                alone.take_over(&mut lanes, lane, desk)?;
            }
            if finishing {
                break;
            }
        }
    }
    while cursor.advance(desk.worker) {
        alone.start(0, Run::new(job, &cursor, &mut initial), &initial, desk)?;
        alone.advance(desk)?;
    }
    desk.judge.flush(desk.worker)
}

/// Whether no sum of this perceptron can overflow in 2^64 updates. Lanes do not test each sum.
fn cannot_overflow(job: &Learner, run: &Run, initial: &[f64], largest: &OnceLock<f64>) -> bool {
    // Among finite magnitudes, the order of the bits is the order of the numbers.
    let size = |values: &[f64]| {
        f64::from_bits(values.iter().fold(0, |size, x| x.abs().to_bits().max(size)))
    };
    let input = largest.get_or_init(|| size(job.x.values())).max(1.0);
    let weight = size(initial) + 2e19 * run.settings[0] * input;
    weight * input * (initial.len() as f64) < 1e300
}
