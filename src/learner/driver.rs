//! Keeps one thread's lanes full, and gives a run a lane of its own when that is better.

use std::sync::OnceLock;

use super::lanes::{Desk, Lanes};
use super::verdict::Judge;
use super::{Keep, Learner};
use crate::backend::Backend;
use crate::sweep::{Argument, Cancelled, Cursor, Worker};
use crate::vector::{first_lanes, lanes_in};

/// Under shuffling each lane has an order of its own, which past this many rows is too much memory.
const LONGEST_SHUFFLE_IN_LANES: usize = 1 << 16;

/// Fewer runs than this start sooner one by one.
const SMALLEST_COHORT: u32 = 4;

/// `bounded` caches `cannot_overflow`, for all threads.
pub fn drive<'a>(
    job: &'a Learner<'a>,
    backend: Backend,
    bounded: &OnceLock<bool>,
    worker: &mut Worker,
) -> Result<(), Cancelled> {
    let desk = &mut Desk { judge: Judge::new(job, backend), worker };
    let mut cursor = Cursor::new(&job.grid);
    let mut alone = Lanes::new(job, backend, false);
    let few = job.few(backend);
    let suits_lanes = job.grid.runs() > few
        && job.suits_lanes(backend, job.is_stacked() || job.shuffle)
        && job.keep() != Keep::Best
        && !(job.shuffle && job.rows() > LONGEST_SHUFFLE_IN_LANES)
        && (job.is_neuron() || *bounded.get_or_init(|| cannot_overflow(job)));

    if suits_lanes {
        let mut lanes = Lanes::new(job, backend, true);
        // Idle groups cost nothing, so a thread leaves some runs for the others.
        let all = first_lanes(lanes.bank.lanes.min(desk.worker.fair_share().max(16)));
        let alike = !job.is_stacked() && job.seed.is_fixed() && job.budgets.is_fixed();
        loop {
            while lanes.live != all {
                let first = lanes.live.trailing_ones();
                let free = ((all & !lanes.live) >> first).trailing_ones();
                let most = if alike && free >= SMALLEST_COHORT { free } else { 1 };
                if cursor.take(most as usize, desk.worker) == 0 {
                    break;
                }
                lanes.start(first as usize, &cursor, desk)?;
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
        alone.start(0, &cursor, desk)?;
        alone.advance(desk)?;
    }
    desk.judge.flush(desk.worker)
}

/// Whether no sum of any perceptron can overflow in 2^64 updates. Lanes do not test each sum.
fn cannot_overflow(job: &Learner) -> bool {
    // Among finite magnitudes, the order of the bits is the order of the numbers.
    let size = |argument: &Argument<f64>| {
        f64::from_bits(argument.values().iter().fold(0, |size, x| x.abs().to_bits().max(size)))
    };
    let (input, initial) =
        (size(&job.x).max(1.0), job.initial.iter().map(size).fold(0.0, f64::max));
    let weight = initial + 2e19 * size(&job.settings[0]) * input;
    weight * input * ((job.features + 1) as f64) < 1e300
}
