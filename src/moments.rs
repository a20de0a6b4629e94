//! Summarises groups of an ensemble's runs, and merges summaries. `python/thalweg/_sweep/moments.py`
//! says what they are.

use crate::status::Status;

const GROUP: usize = 64;
const IGNORED: i8 = Status::Diverged as i8;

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
        let entries = field.len() / self.statuses.len();
        let (mut moments, mut statuses) = (Vec::new(), [IGNORED; GROUP]);
        let mut room = [[0.0; GROUP]; 2];
        self.groups().for_each(|(first, len)| {
            gather(&self.statuses[first..], self.width, len, IGNORED, &mut statuses);
            for entry in first * entries..(first + 1) * entries {
                let (values, apart) = (&field[entry..], self.width * entries);
                // With a constant length, the loops are unrolled.
                moments.extend(match len {
                    GROUP => summarise(values, apart, GROUP, &statuses, &mut room),
                    _ => summarise(values, apart, len, &statuses, &mut room),
                });
            }
        });
        moments
    }
}

/// The moments of a group of `len` values that lie so far apart in a field.
#[inline(always)]
fn summarise(
    field: &[f64],
    apart: usize,
    len: usize,
    statuses: &[i8; GROUP],
    [values, squares]: &mut [[f64; GROUP]; 2],
) -> [f64; 3] {
    let count = statuses.iter().map(|&it| u8::from(it != IGNORED)).sum::<u8>().max(1);
    let earliest = statuses.iter().position(|&it| it != IGNORED).unwrap_or(0);
    let padded = len.next_power_of_two();
    let (values, squares) = (&mut values[..padded], &mut squares[..padded]);
    gather(field, apart, len, 0.0, values);
    let origin = if values[earliest].is_finite() { values[earliest] } else { 0.0 };
    for ((value, square), status) in values.iter_mut().zip(&mut *squares).zip(statuses) {
        *value = if *status == IGNORED { 0.0 } else { *value - origin };
        *square = *value * *value;
    }
    let total = sum(values);
    [origin, total, sum(squares) - total * (total / f64::from(count))]
}

/// Merges the `moments` of each column of some sheets, given the count of each of so many `kinds`
/// of status in each cell.
pub fn merge(
    counts: &[i64],
    [length, width, kinds]: [usize; 3],
    moments: &[[f64; 3]],
) -> Vec<[f64; 3]> {
    let counted = |counts: &[i64]| (counts.iter().sum::<i64>() - counts[IGNORED as usize]) as f64;
    let (entries, mut merged) = (moments.len() * kinds / counts.len(), Vec::new());
    for sheet in (0..counts.len() / kinds).step_by(length * width) {
        for entry in sheet * entries..(sheet + width) * entries {
            let leaf = |row: usize| {
                let cell = entry / entries + row * width;
                (counted(&counts[cell * kinds..][..kinds]), moments[entry + row * width * entries])
            };
            merged.push(branch(0, length, &leaf).1);
        }
    }
    merged
}

/// Merges so many rows in pairs, over and over, by the formula of Chan, Golub and LeVeque.
fn branch(first: usize, len: usize, leaf: &impl Fn(usize) -> (f64, [f64; 3])) -> (f64, [f64; 3]) {
    if len == 1 {
        return leaf(first);
    }
    let half = len.next_power_of_two() / 2;
    let (left @ (m, [origin, total, squares]), right @ (n, other)) =
        (branch(first, half, leaf), branch(first + half, len - half, leaf));
    if m == 0.0 || n == 0.0 {
        return if m == 0.0 { right } else { left };
    }
    let other_total = other[1] + n * (other[0] - origin);
    let gap = other_total / n - total / m;
    (m + n, [origin, total + other_total, squares + other[2] + gap * gap * (m * n / (m + n))])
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
