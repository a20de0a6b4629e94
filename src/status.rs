//! How a run ended. `thalweg.Status` has the same numbers.

#[derive(Clone, Copy, PartialEq)]
#[repr(i8)]
pub enum Status {
    Converged,
    Stalled,
    Cycle,
    Diverged,
    Exhausted,
}

/// Two states of a cycle this close, relative to their size, differ only by rounding: 2^-42.
pub const ROUNDING: f64 = 1024.0 * f64::EPSILON;

/// How far from `x` a critical point may lie for a run to have converged on it.
#[inline(always)]
pub fn reach(x: f64) -> f64 {
    0.01 * x.abs().max(1.0)
}
