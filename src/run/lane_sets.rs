//! Moves values between a list and some of the lanes of a row. A set of lanes is a bit for each.

use std::ops::Range;

use crate::vector::lanes_in;

/// The first `count` of these lanes, or all if there are no more.
#[inline(always)]
pub fn first_of(lanes: u64, count: usize) -> u64 {
    let adjacent = (((1_u128 << count.min(64)) - 1) as u64) << (lanes.trailing_zeros() % 64);
    if lanes & adjacent == adjacent {
        return adjacent;
    }
    (count..lanes.count_ones() as usize).fold(lanes, |lanes, _| lanes ^ 1 << lanes.ilog2())
}

/// The lanes as a range, if they are adjacent. Loops over those can be vectorised.
#[inline(always)]
pub fn adjacent(lanes: u64) -> Option<Range<usize>> {
    let first = lanes.trailing_zeros() % 64;
    let count = (lanes >> first).trailing_ones().min(64 - first);
    (lanes.unbounded_shr(first + count) == 0).then_some(first as usize..(first + count) as usize)
}

/// Calls `visit` with each item and its lane.
#[inline(always)]
pub fn pair<T>(items: impl IntoIterator<Item = T>, lanes: u64, mut visit: impl FnMut(T, usize)) {
    if let Some(lanes) = adjacent(lanes) {
        for (item, lane) in items.into_iter().zip(lanes) {
            visit(item, lane);
        }
    } else {
        for (item, lane) in items.into_iter().zip(lanes_in(lanes)) {
            visit(item, lane);
        }
    }
}

/// Puts the values, in turn, into these lanes of a row.
#[inline(always)]
pub fn deal<T>(values: impl IntoIterator<Item = T>, lanes: u64, row: &mut [T]) {
    pair(values, lanes, |value, lane| row[lane] = value);
}

/// Puts one value into these lanes of a row.
#[inline(always)]
pub fn fill<T: Copy>(value: T, lanes: u64, row: &mut [T]) {
    match adjacent(lanes) {
        Some(lanes) => row[lanes].fill(value),
        None => lanes_in(lanes).for_each(|lane| row[lane] = value),
    }
}

/// Calls `visit` with these lanes of one row, each beside the same lane of another.
#[inline(always)]
pub fn beside<T>(
    row: &mut [T],
    other: &mut [T],
    lanes: u64,
    mut visit: impl FnMut(&mut T, &mut T),
) {
    match adjacent(lanes) {
        Some(lanes) => {
            row[lanes.clone()].iter_mut().zip(&mut other[lanes]).for_each(|(a, b)| visit(a, b))
        }
        None => lanes_in(lanes).for_each(|lane| visit(&mut row[lane], &mut other[lane])),
    }
}

/// Puts these lanes of a row, in turn, at the start of a list.
#[inline(always)]
pub fn collect<T: Copy>(row: &[T], lanes: u64, list: &mut [T]) {
    match adjacent(lanes) {
        Some(lanes) if lanes.len() >= 8 => list[..lanes.len()].copy_from_slice(&row[lanes]),
        _ => pair(list, lanes, |to, lane| *to = row[lane]),
    }
}
