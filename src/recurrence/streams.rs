//! Gives each iteration its rows of data and its noise.
//!
//! A run's state holds its count and its place in each table, so nothing here depends on its lane.

use std::ops::{Deref, DerefMut};

use super::Call;
use crate::program::{Frame, Program};

/// Rows that are read in a circle.
pub struct Table<'a> {
    /// A `line` of floats for each data set.
    pub values: &'a [f64],
    pub line: usize,
    pub width: usize,
    /// The floats from the start of a row to that of the next. If negative, the first row is last.
    pub pitch: isize,
    /// The slot that holds the number of the row last read, and the fixed input that holds the
    /// number of the run's own data set.
    pub place: usize,
    pub set: usize,
}

impl Table<'_> {
    /// The rows of a set in a circle, from one on. An idle lane's NaN counts as 0.
    fn circle(&self, set: f64, first: usize) -> impl Iterator<Item = &[f64]> {
        let (all, last) = (&self.values[set as usize * self.line..], self.line - self.width);
        let (start, rows) =
            (if self.pitch < 0 { last } else { 0 }, last / self.pitch.unsigned_abs() + 1);
        let row =
            move |row| &all[start.wrapping_add_signed(row as isize * self.pitch)..][..self.width];
        (first % rows..rows).chain((0..rows).cycle()).map(row)
    }
}

/// A frame of the update, which is given its streams as it goes.
pub struct Update<'a> {
    call: &'a Call<'a>,
    frame: Frame<'a>,
    noise: Option<Frame<'a>>,
}

impl<'a> Deref for Update<'a> {
    type Target = Frame<'a>;
    #[inline(always)]
    fn deref(&self) -> &Frame<'a> {
        &self.frame
    }
}

impl DerefMut for Update<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.frame
    }
}

impl<'a> Update<'a> {
    pub fn new(call: &'a Call<'a>, update: &'a Program, wide: bool) -> Self {
        let noise = call.recurrence.noise.as_ref().map(|it| it.frame(call.backend, true));
        Self { call, frame: update.frame(call.backend, wide), noise }
    }

    /// Makes rounds on at least the first `used` lanes.
    #[inline(always)]
    pub fn iterate(&mut self, used: usize, rounds: usize) {
        if !self.call.tables.is_empty() {
            self.call.feed_rounds(&mut self.frame, used, rounds);
        }
        if self.noise.is_some() {
            self.draw(used, rounds);
        }
        self.frame.iterate(used, rounds);
    }

    /// Noise waits for no earlier round, so the rounds lie side by side in lanes of its own.
    #[inline(never)]
    fn draw(&mut self, used: usize, rounds: usize) {
        let Self { call, frame, noise: Some(noise) } = self else { return };
        let (lanes, slots, room) = (frame.lanes(), call.slots(), noise.lanes());
        let (block, (fixed, trail)) = (frame.block() * lanes, frame.rows_mut());
        let (entries, pairs) = (noise.rows().1.len() / room / 2, rounds.div_ceil(2));
        for first in (0..used).step_by(room) {
            let len = room.min(used - first);
            for pair in (0..pairs).step_by(room / len) {
                let these = pair..pairs.min(pair + room / len);
                let (count, seed) = call.roles().keys.split_first().expect("noise has keys");
                let counts = &trail[count * lanes + first..][..len];
                for (pair, to) in these.clone().zip(noise.input(0).chunks_mut(len)) {
                    to.iter_mut()
                        .zip(counts)
                        .for_each(|(to, count)| *to = count + 2.0 * pair as f64);
                }
                for (input, half) in (1..).zip(seed) {
                    let halves = &fixed[(half - slots) * lanes + first..][..len];
                    let rows = noise.input(input).chunks_exact_mut(len).take(these.len());
                    rows.for_each(|to| copy(halves, to));
                }
                noise.run(these.len() * len);
                for output in 0..2 * entries {
                    let (second, entry) = (output / entries, output % entries);
                    let at = second * block + (call.block() - entries + entry) * lanes + first;
                    for (pair, values) in these.clone().zip(noise.output(output).chunks(len)) {
                        copy(values, &mut trail[2 * pair * block + at..]);
                    }
                }
            }
        }
    }
}

/// Copies a few values to the start of a row. For one, a call to `memcpy` would be most of the time.
#[inline(always)]
fn copy(values: &[f64], to: &mut [f64]) {
    match values {
        [value] => to[0] = *value,
        _ => to[..values.len()].copy_from_slice(values),
    }
}

impl Call<'_> {
    #[inline(never)]
    fn feed_rounds(&self, frame: &mut Frame, used: usize, rounds: usize) {
        let (lanes, slots) = (frame.lanes(), self.slots());
        let (block, (fixed, trail)) = (frame.block() * lanes, frame.rows_mut());
        let mut row = slots;
        for table in &self.tables {
            let sets = &fixed[(table.set - slots) * lanes..][..used];
            let places = &trail[table.place * lanes..][..used];
            // Runs that began together read the same rows.
            let alike = sets.iter().zip(places).all(|pair| pair == (&sets[0], &places[0]));
            for (lane, &set) in sets.iter().enumerate().take(if alike { 1 } else { used }) {
                let first = trail[table.place * lanes + lane] as usize + 1;
                for (round, values) in table.circle(set, first).take(rounds).enumerate() {
                    let rows = trail[round * block + row * lanes..].chunks_mut(lanes).zip(values);
                    if alike {
                        rows.for_each(|(to, &value)| to.fill(value));
                    } else {
                        rows.for_each(|(to, &value)| to[lane] = value);
                    }
                }
            }
            row += table.width;
        }
    }

    /// Gives the first `used` lanes of a map the rows that come so far `ahead` of the last read.
    pub(super) fn feed(&self, frame: &mut Frame, used: usize, ahead: usize) {
        let (lanes, inputs) = (frame.lanes(), frame.fixed());
        let mut row = self.inputs.len();
        for table in &self.tables {
            for lane in 0..used {
                let [set, place] = [table.set, table.place].map(|row| inputs[row * lanes + lane]);
                let values = table.circle(set, place as usize + ahead).next().unwrap_or_default();
                let rows = inputs[row * lanes..].chunks_mut(lanes).zip(values);
                rows.for_each(|(to, &value)| to[lane] = value);
            }
            row += table.width;
        }
    }
}
