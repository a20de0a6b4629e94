//! Summarises groups of an ensemble's runs, and merges summaries. `python/thalweg/_sweep/moments.py`
//! says what they are.

use std::sync::Mutex;

use crate::run::{Cancelled, Control, threads};
use crate::status::Status;

const GROUP: usize = 64;
/// Groups that one thread takes at a time.
const TASK: usize = 256;
const IGNORED: i8 = Status::Diverged as i8;

/// The statuses of some runs, as sheets of `length` rows that are to be averaged, by `width` cells.
#[derive(Clone, Copy)]
pub struct Sheets<'a> {
    pub statuses: &'a [i8],
    pub length: usize,
    pub width: usize,
}

impl Sheets<'_> {
    /// For each group, how many of its runs have each of so many `kinds` of status.
    pub fn counts(self, kinds: usize, control: &mut Control) -> Result<Vec<i64>, Cancelled> {
        self.each_group(kinds, control, |first, len, counts| {
            let mut group = [-1; GROUP];
            gather(&self.statuses[first..], self.width, len, -1, &mut group);
            for (count, kind) in counts.iter_mut().zip(0..) {
                *count = group.iter().map(|&it| u8::from(it == kind)).sum::<u8>().into();
            }
        })
    }

    /// For each group and each entry of a field, the three moments of the runs that did not diverge.
    pub fn moments(self, field: &[f64], control: &mut Control) -> Result<Vec<[f64; 3]>, Cancelled> {
        let entries = field.len() / self.statuses.len();
        self.each_group(entries, control, |first, len, moments| {
            let mut statuses = [IGNORED; GROUP];
            gather(&self.statuses[first..], self.width, len, IGNORED, &mut statuses);
            for (moments, entry) in moments.iter_mut().zip(first * entries..) {
                let (values, apart) = (&field[entry..], self.width * entries);
                // With a constant length, the loops are unrolled.
                *moments = match len {
                    GROUP => summarise(values, apart, GROUP, &statuses),
                    _ => summarise(values, apart, len, &statuses),
                };
            }
        })
    }

    /// So many results for each group in each column, given its first run and how many it has.
    fn each_group<T: Clone + Default + Send>(
        self,
        each: usize,
        control: &mut Control,
        fill: impl Fn(usize, usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let (Self { length, width, .. }, groups) = (self, self.length.div_ceil(GROUP));
        let mut results = vec![T::default(); self.statuses.len() / length * groups * each];
        let pieces: Vec<_> = results.chunks_mut(TASK * each).map(Mutex::new).collect();
        threads::share(pieces.len(), control, &|worker| {
            while let Some(tasks) = worker.claim() {
                for task in tasks {
                    let mut piece = pieces[task].lock().expect("a piece has one writer");
                    for (results, at) in piece.chunks_mut(each).zip(task * TASK..) {
                        let (sheet, row) = (at / width / groups, at / width % groups * GROUP);
                        fill(
                            (sheet * length + row) * width + at % width,
                            GROUP.min(length - row),
                            results,
                        );
                    }
                    worker.spend(piece.len() * GROUP)?;
                }
            }
            Ok(())
        })?;
        Ok(results)
    }
}

/// The moments of a group of `len` values that lie so far apart in a field.
#[inline(always)]
fn summarise(field: &[f64], apart: usize, len: usize, statuses: &[i8; GROUP]) -> [f64; 3] {
    let count = statuses.iter().map(|&it| u8::from(it != IGNORED)).sum::<u8>().max(1);
    let earliest = statuses.iter().position(|&it| it != IGNORED).unwrap_or(0);
    let padded = len.next_power_of_two();
    let (values, squares) = (&mut [0.0; GROUP][..padded], &mut [0.0; GROUP][..padded]);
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
