//! What there is to know of one run, besides its weights.

use super::Learner;
use super::rows::Data;
use crate::sweep::{Cursor, Snapshots};

/// Checkpoints come after this many passes and each double of it (Brent's cycle detection).
const FIRST_CHECKPOINT: u64 = 4;

#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    pub number: usize,
    pub data: Data<'a>,
    pub settings: [f64; 3],
    pub seed: u64,
    pub snapshots: Snapshots<'a>,
    /// Its iterations minus its bank's, modulo 2^64.
    pub lead: u64,
    pub skipped_updates: u64,
    pub phase: Phase,
}

/// What is known of a run's cycle. Lengths and times are in passes.
#[derive(Clone, Copy, Default)]
pub enum Phase {
    /// A repeated state would prove nothing.
    #[default]
    Blind,
    /// The anchor is the state at half the `checkpoint`, when there had been `updates`.
    Searching {
        checkpoint: u64,
        updates: u64,
    },
    /// The anchor came back at `since`; the run goes on until it is back but for rounding.
    Measuring {
        lap: Lap,
        since: u64,
    },
    Cycling {
        lap: Lap,
        period: u64,
    },
}

/// One exact turn of a cycle.
#[derive(Clone, Copy)]
pub struct Lap {
    pub passes: u64,
    pub updates: u64,
}

impl<'a> Run<'a> {
    /// The run that the cursor stands on. Leaves its initial weights and bias in `initial`.
    pub fn new(job: &Learner<'a>, cursor: &Cursor<'a>, initial: &mut Vec<f64>) -> Self {
        initial.clear();
        for argument in &job.initial {
            // No later state holds -0.0, so without it adding zero is the same as not updating.
            initial.extend(cursor.item(argument).iter().map(|value| value + 0.0));
        }
        let blind = job.shuffle || job.keep() == super::Keep::Average;
        let searching = Phase::Searching { checkpoint: FIRST_CHECKPOINT, updates: 0 };
        Self {
            number: cursor.run(),
            data: Data { x: cursor.item(&job.x), y: cursor.item(&job.y) },
            settings: job.settings.each_ref().map(|setting| cursor.value(setting)),
            seed: cursor.value(&job.seed) as u64,
            snapshots: cursor.snapshots(&job.budgets),
            lead: 0,
            skipped_updates: 0,
            phase: if blind { Phase::Blind } else { searching },
        }
    }
}
