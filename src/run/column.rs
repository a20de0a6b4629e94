//! A result array that every thread fills at once.

use std::sync::atomic::{AtomicI8, AtomicU64, Ordering::Relaxed};

/// One field of every cell; empty when nobody asked for the field.
///
/// Each cell belongs to one run, so no two threads write the same place. Relaxed atomic stores
/// say so to the compiler, and cost what plain stores do.
pub struct Column<'a, T: Element>(&'a [T::Atomic]);

// Deriving these would ask the same of the atomics.
impl<T: Element> Copy for Column<'_, T> {}

impl<T: Element> Clone for Column<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// # Safety
/// `Atomic` has the size of `Self`, and each accepts every bit pattern of the other.
pub unsafe trait Element: Copy {
    type Atomic: Sync;
    fn store(self, place: &Self::Atomic);
}

macro_rules! element {
    ($type:ty, $atomic:ty, $bits:expr) => {
        // SAFETY: both types are plain numbers of one size.
        unsafe impl Element for $type {
            type Atomic = $atomic;
            #[inline(always)]
            fn store(self, place: &$atomic) {
                place.store($bits(self), Relaxed);
            }
        }
    };
}
element!(f64, AtomicU64, f64::to_bits);
element!(i64, AtomicU64, i64::cast_unsigned);
element!(i8, AtomicI8, std::convert::identity);

impl<'a, T: Element> Column<'a, T> {
    pub fn new(values: &'a mut [T]) -> Self {
        // SAFETY: `Element` allows the reinterpretation, and the borrow is exclusive for `'a`.
        let (misaligned, atomics, _) = unsafe { values.align_to_mut::<T::Atomic>() };
        assert!(misaligned.is_empty());
        Self(atomics)
    }

    pub fn wanted(&self) -> bool {
        !self.0.is_empty()
    }

    /// Its address, and its length in bytes.
    pub fn extent(&self) -> (*const u8, usize) {
        (self.0.as_ptr().cast(), size_of_val(self.0))
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: T) {
        if let Some(place) = self.0.get(index) {
            value.store(place);
        }
    }

    /// Sets one entry of each of these cells, for a field that has `entries` in a cell.
    #[inline(always)]
    pub fn scatter(&self, cells: Cells, [entries, entry]: [usize; 2], values: &[T]) {
        if !self.wanted() {
            return;
        }
        let (places, Cells { numbers, adjacent }) = (&self.0[entry..], cells);
        if adjacent && entries == 1 {
            let places = &places[numbers[0]..][..numbers.len()];
            places.iter().zip(values).for_each(|(place, value)| value.store(place));
            return;
        }
        // The compiler does not unroll a loop that checks bounds, and its jumps are half the time.
        let set = |(cell, value): (&usize, &T)| value.store(&places[cell * entries]);
        let ((fours, rest), values) = (numbers.as_chunks::<4>(), &values[..numbers.len()]);
        for (cells, values) in fours.iter().zip(values.as_chunks::<4>().0) {
            cells.iter().zip(values).for_each(set);
        }
        rest.iter().zip(&values[4 * fours.len()..]).for_each(set);
    }
}

/// The cells that some runs are to fill.
#[derive(Clone, Copy)]
pub struct Cells<'c> {
    pub numbers: &'c [usize],
    /// Whether there are some, and each follows the one before.
    pub adjacent: bool,
}

impl<'c> Cells<'c> {
    #[inline(always)]
    pub fn new(numbers: &'c [usize]) -> Self {
        let steps = numbers.iter().zip(numbers.iter().skip(1));
        let gaps = steps.fold(0, |gaps, (cell, next)| gaps | (cell + 1) ^ next);
        Self { numbers, adjacent: gaps == 0 && !numbers.is_empty() }
    }
}
