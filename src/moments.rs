//! Summarises groups of an ensemble's runs. `python/thalweg/_sweep/moments.py` says what a summary
//! is, and merges them.

use crate::status::Status;

const GROUP: usize = 64;

/// The statuses of some runs, as sheets of `length` rows that are to be averaged, by `width` cells.
#[derive(Clone, Copy)]
pub struct Sheets<'a> {
    pub statuses: &'a [i8],
    pub length: usize,
    pub width: usize,
}

impl Sheets<'_> {
    /// For each group in each column, its first run and how many it has.
    fn groups(self) -> impl Iterator<Item = (usize, usize)> {
        let Self { length, width, .. } = self;
        (0..self.statuses.len()).step_by(length * width).flat_map(move |sheet| {
            (0..length).step_by(GROUP).flat_map(move |row| {
                (0..width).map(move |cell| (sheet + row * width + cell, GROUP.min(length - row)))
            })
        })
    }

    /// For each group, how many of its runs have each of so many `kinds` of status.
    pub fn counts(self, kinds: usize) -> Vec<i64> {
        let (mut counts, mut group) = (Vec::new(), [-1; GROUP]);
        self.groups().for_each(|(first, len)| {
            gather(&self.statuses[first..], self.width, len, -1, &mut group);
            let count = |kind| group.iter().map(|&it| u8::from(it == kind)).sum::<u8>();
            counts.extend((0..kinds as i8).map(|kind| i64::from(count(kind))));
        });
        counts
    }

    /// For each group and each entry of a field, the three moments of the runs that did not diverge.
    pub fn moments(self, field: &[f64]) -> Vec<f64> {
        const IGNORED: i8 = Status::Diverged as i8;
        let entries = field.len() / self.statuses.len();
        let (mut moments, mut statuses) = (Vec::new(), [IGNORED; GROUP]);
        let (mut values, mut squares) = ([0.0; GROUP], [0.0; GROUP]);
        self.groups().for_each(|(first, len)| {
            gather(&self.statuses[first..], self.width, len, IGNORED, &mut statuses);
            let count = statuses.iter().map(|&it| u8::from(it != IGNORED)).sum::<u8>().max(1);
            let earliest = statuses.iter().position(|&it| it != IGNORED).unwrap_or(0);
            let padded = len.next_power_of_two();
            let (values, squares) = (&mut values[..padded], &mut squares[..padded]);
            for entry in first * entries..(first + 1) * entries {
                gather(&field[entry..], self.width * entries, len, 0.0, values);
                let origin = if values[earliest].is_finite() { values[earliest] } else { 0.0 };
                for ((value, square), status) in values.iter_mut().zip(&mut *squares).zip(&statuses)
                {
                    *value = if *status == IGNORED { 0.0 } else { *value - origin };
                    *square = *value * *value;
                }
                let total = sum(values);
                moments.extend([origin, total, sum(squares) - total * (total / f64::from(count))]);
            }
        });
        moments
    }
}

/// Fills a group with `len` values that lie so far apart, and then with padding.
#[inline(always)]
fn gather<T: Copy>(values: &[T], apart: usize, len: usize, padding: T, group: &mut [T]) {
    let (taken, rest) = group.split_at_mut(len);
    match apart {
        1 => taken.copy_from_slice(&values[..len]),
        _ => taken.iter_mut().enumerate().for_each(|(at, to)| *to = values[at * apart]),
    }
    rest.fill(padding);
}

/// Adds up a power of two of values in halves, in place.
#[inline(always)]
fn sum(mut values: &mut [f64]) -> f64 {
    while values.len() > 1 {
        let (low, high) = values.split_at_mut(values.len() / 2);
        low.iter_mut().zip(high).for_each(|(low, high)| *low += *high);
        values = low;
    }
    values[0]
}
