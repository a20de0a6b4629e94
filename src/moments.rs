//! Summarises groups of an ensemble's runs, and merges summaries. `python/thalweg/_sweep/moments.py`
//! says what they are.

use std::sync::Mutex;

use crate::backend::{Backend, dispatch};
use crate::run::{Cancelled, Control, threads};
use crate::status::Status;

const GROUP: usize = 64;
/// About the runs that one thread takes at a time.
const TASK: usize = 16_384;
const IGNORED: i8 = Status::Diverged as i8;

/// How many runs did not diverge, and their three moments.
type Counted = (f64, [f64; 3]);

/// The statuses of some runs, as sheets of `length` rows that are to be averaged, by `width` cells.
#[derive(Clone, Copy)]
pub struct Sheets<'a> {
    pub statuses: &'a [i8],
    pub length: usize,
    pub width: usize,
    /// The rows that have one summary: a power of two of groups.
    pub span: usize,
}

impl Sheets<'_> {
    /// For each span, how many of its runs have each of so many `kinds` of status.
    pub fn counts(self, kinds: usize, control: &mut Control) -> Result<Vec<i64>, Cancelled> {
        let backend = Backend::current();
        self.each_span(kinds, control, |first, len, counts| {
            dispatch!(backend, _simd => for row in (0..len).step_by(GROUP) {
                let statuses = self.group(first + row * self.width, len - row, -1);
                for (count, kind) in counts.iter_mut().zip(0..) {
                    *count += i64::from(how_many(&statuses, kind));
                }
            })
        })
    }

    /// For each span and each entry of a field, the three moments of the runs that did not diverge.
    pub fn moments(self, field: &[f64], control: &mut Control) -> Result<Vec<[f64; 3]>, Cancelled> {
        let (entries, backend) = (field.len() / self.statuses.len(), Backend::current());
        let apart = self.width * entries;
        self.each_span(entries, control, |first, len, moments| {
            for (entry, moments) in moments.iter_mut().enumerate() {
                let leaf = |group: usize| {
                    let (first, len) = (first + group * GROUP * self.width, len - group * GROUP);
                    let values = &field[first * entries + entry..];
                    dispatch!(backend, _simd => {
                        let statuses = self.group(first, len, IGNORED);
                        // With a constant length, the loops are unrolled.
                        match len {
                            GROUP.. => summarise(values, apart, GROUP, &statuses),
                            _ => summarise(values, apart, len, &statuses),
                        }
                    })
                };
                *moments = branch(0, len.div_ceil(GROUP), &leaf).1;
            }
        })
    }

    /// The statuses down a column from a run on, of which there are `len` before any padding.
    #[inline(always)]
    fn group(self, first: usize, len: usize, padding: i8) -> [i8; GROUP] {
        let mut group = [padding; GROUP];
        match len {
            GROUP.. => gather(&self.statuses[first..], self.width, &mut group),
            _ => gather(&self.statuses[first..], self.width, &mut group[..len]),
        }
        group
    }

    /// So many results for each span in each column, given its first run and how many it has.
    fn each_span<T: Clone + Default + Send>(
        self,
        each: usize,
        control: &mut Control,
        fill: impl Fn(usize, usize, &mut [T]) + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let Self { length, width, span, .. } = self;
        let (spans, taken) = (length.div_ceil(span), TASK.div_ceil(span.min(length)));
        let mut results = vec![T::default(); self.statuses.len() / length * spans * each];
        let pieces: Vec<_> = results.chunks_mut(taken * each).map(Mutex::new).collect();
        threads::share(pieces.len(), control, &|worker| {
            while let Some(tasks) = worker.claim() {
                for task in tasks {
                    let mut piece = pieces[task].lock().expect("a piece has one writer");
                    for (results, at) in piece.chunks_mut(each).zip(task * taken..) {
                        let (sheet, row) = (at / width / spans, at / width % spans * span);
                        let first = (sheet * length + row) * width + at % width;
                        fill(first, span.min(length - row), results);
                    }
                    worker.spend(piece.len() * span.min(length))?;
                }
            }
            Ok(())
        })?;
        Ok(results)
    }
}

#[inline(always)]
fn how_many(statuses: &[i8; GROUP], kind: i8) -> u8 {
    statuses.iter().map(|&it| u8::from(it == kind)).sum()
}

/// The moments of a group of `len` values that lie so far apart in a field.
#[inline(always)]
fn summarise(field: &[f64], apart: usize, len: usize, statuses: &[i8; GROUP]) -> Counted {
    let count = GROUP as u8 - how_many(statuses, IGNORED);
    let earliest = statuses.iter().position(|&it| it != IGNORED).unwrap_or(0);
    let padded = len.next_power_of_two();
    let (values, squares) = (&mut [0.0; GROUP][..padded], &mut [0.0; GROUP][..padded]);
    gather(field, apart, &mut values[..len]);
    let origin = if values[earliest].is_finite() { values[earliest] } else { 0.0 };
    for ((value, square), status) in values.iter_mut().zip(&mut *squares).zip(statuses) {
        *value = if *status == IGNORED { 0.0 } else { *value - origin };
        *square = *value * *value;
    }
    let total = sum(values);
    (count.into(), [origin, total, sum(squares) - total * (total / f64::from(count.max(1)))])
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
fn branch(first: usize, len: usize, leaf: &impl Fn(usize) -> Counted) -> Counted {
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

/// Fills a group with values that lie so far apart.
#[inline(always)]
fn gather<T: Copy>(values: &[T], apart: usize, group: &mut [T]) {
    match apart {
        1 => group.copy_from_slice(&values[..group.len()]),
        _ => group.iter_mut().enumerate().for_each(|(at, to)| *to = values[at * apart]),
    }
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
