//! The abstraction that makes a kernel generic over vector width.
//!
//! A [`Vector`] holds one float for each of its lanes. `f64` is the vector of one lane, and
//! [`Pack`] is several hardware vectors in flight together, which hides their latency. Every
//! operation rounds as its scalar form does, so a lane's bits do not depend on the width.

use std::ops::{Add, BitAnd, BitOr, BitXor, Deref, DerefMut, Div, Mul, Not, Sub};

use fearless_simd::prelude::*;

pub trait Vector<S: Simd>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + BitXor<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    fn splat(simd: S, value: f64) -> Self;
    fn mask(simd: S, set: bool) -> Self::Mask;
    /// Reads the first `LANES` values.
    fn load(simd: S, from: &[f64]) -> Self;
    fn store(self, to: &mut [f64]);
    fn abs(self) -> Self;
    /// With a NaN in `self`, gives `other` or NaN, depending on the platform.
    fn least(self, other: Self) -> Self;
    /// With a NaN in `self`, gives `other` or NaN, depending on the platform.
    fn greatest(self, other: Self) -> Self;
    fn lt(self, other: Self) -> Self::Mask;
    fn le(self, other: Self) -> Self::Mask;
    fn eq(self, other: Self) -> Self::Mask;
    fn same_bits(self, other: Self) -> Self::Mask;
    /// Whether the magnitude is NaN or above a `limit` whose sign bit is clear. This leaves the
    /// multipliers' ports to others, as a comparison of floats does not.
    fn exceeds(self, limit: Self) -> Self::Mask;
    fn select(mask: Self::Mask, set: Self, clear: Self) -> Self;
    /// `self` where the mask is set, and zero elsewhere.
    fn only(self, mask: Self::Mask) -> Self;
    /// Reads each lane's bits as an integer, and adds one where the mask is set.
    fn count_where(self, mask: Self::Mask) -> Self;
    /// One bit for each lane, the first lane lowest.
    fn bits(mask: Self::Mask) -> u64;
    fn all(mask: Self::Mask) -> bool;

    #[inline(always)]
    fn add_to(self, simd: S, memory: &mut [f64]) {
        (Self::load(simd, memory) + self).store(memory);
    }

    /// Stores the lanes where the mask is set, which should usually be all: a masked store is very
    /// slow on some CPUs.
    #[inline(always)]
    fn store_where(self, simd: S, mask: Self::Mask, to: &mut [f64]) {
        if Self::all(mask) {
            self.store(to);
        } else {
            Self::select(mask, self, Self::load(simd, to)).store(to);
        }
    }

    /// As Python's `max`: with a NaN on either side, gives `self`.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(self.lt(other), other, self)
    }

    /// As Python's `min`.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(other.lt(self), other, self)
    }

    #[inline(always)]
    fn finite(self, simd: S) -> Self::Mask {
        self.abs().lt(Self::splat(simd, f64::INFINITY))
    }
}

#[rustfmt::skip]
impl<S: Simd> Vector<S> for f64 {
    const LANES: usize = 1;
    type Mask = bool;

    #[inline(always)] fn splat(_: S, value: f64) -> f64 { value }
    #[inline(always)] fn mask(_: S, set: bool) -> bool { set }
    #[inline(always)] fn load(_: S, from: &[f64]) -> f64 { from[0] }
    #[inline(always)] fn store(self, to: &mut [f64]) { to[0] = self }
    #[inline(always)] fn abs(self) -> f64 { f64::abs(self) }
    #[inline(always)] fn least(self, other: f64) -> f64 { if self < other { self } else { other } }
    #[inline(always)] fn greatest(self, other: f64) -> f64 { if self > other { self } else { other } }
    #[inline(always)] fn lt(self, other: f64) -> bool { self < other }
    #[inline(always)] fn le(self, other: f64) -> bool { self <= other }
    #[inline(always)] fn eq(self, other: f64) -> bool { self == other }
    #[inline(always)] fn exceeds(self, limit: f64) -> bool { self.abs().to_bits() > limit.to_bits() }
    #[inline(always)] fn same_bits(self, other: f64) -> bool { self.to_bits() == other.to_bits() }
    #[inline(always)] fn select(mask: bool, set: f64, clear: f64) -> f64 { if mask { set } else { clear } }
    #[inline(always)] fn only(self, mask: bool) -> f64 { if mask { self } else { 0.0 } }
    #[inline(always)] fn count_where(self, mask: bool) -> f64 { f64::from_bits(self.to_bits() + u64::from(mask)) }
    #[inline(always)] fn bits(mask: bool) -> u64 { u64::from(mask) }
    #[inline(always)] fn all(mask: bool) -> bool { mask }
}

/// `G` hardware vectors, 64 lanes at most.
#[derive(Clone, Copy)]
pub struct Pack<S: Simd, const G: usize>([S::f64s; G]);

#[derive(Clone, Copy)]
pub struct Masks<S: Simd, const G: usize>([S::mask64s; G]);

/// The array of `$value` for each `$g` below `G`. A closure here might not be inlined, and would
/// then lose the vector level.
macro_rules! each {
    ($g:ident => $value:expr) => {{
        let $g = 0;
        let mut all = [$value; G];
        for $g in 1..G {
            all[$g] = $value;
        }
        all
    }};
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident),*) => {$(
        impl<S: Simd, const G: usize> $trait for $type<S, G> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(g => $trait::$method(self.0[g], other.0[g])))
            }
        }
    )*};
}
operators!(Pack: Add add, Sub sub, Mul mul, Div div);
operators!(Masks: BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<S: Simd, const G: usize> Not for Masks<S, G> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(each!(g => !self.0[g]))
    }
}

impl<S: Simd, const G: usize> Vector<S> for Pack<S, G> {
    const LANES: usize = G * S::f64s::LEN;
    type Mask = Masks<S, G>;

    #[inline(always)]
    fn splat(simd: S, value: f64) -> Self {
        Self([S::f64s::splat(simd, value); G])
    }
    #[inline(always)]
    fn mask(simd: S, set: bool) -> Self::Mask {
        Masks([S::mask64s::splat(simd, set); G])
    }
    #[inline(always)]
    fn load(simd: S, from: &[f64]) -> Self {
        let (from, width) = (&from[..Self::LANES], S::f64s::LEN);
        Self(each!(g => S::f64s::from_slice(simd, &from[g * width..][..width])))
    }
    #[inline(always)]
    fn store(self, to: &mut [f64]) {
        let (to, width) = (&mut to[..Self::LANES], S::f64s::LEN);
        for g in 0..G {
            self.0[g].store_slice(&mut to[g * width..][..width]);
        }
    }
    #[inline(always)]
    fn abs(self) -> Self {
        Self(each!(g => self.0[g].abs()))
    }
    #[inline(always)]
    fn least(self, other: Self) -> Self {
        Self(each!(g => self.0[g].min(other.0[g])))
    }
    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        Self(each!(g => self.0[g].max(other.0[g])))
    }
    #[inline(always)]
    fn lt(self, other: Self) -> Self::Mask {
        Masks(each!(g => self.0[g].simd_lt(other.0[g])))
    }
    #[inline(always)]
    fn le(self, other: Self) -> Self::Mask {
        Masks(each!(g => self.0[g].simd_le(other.0[g])))
    }
    #[inline(always)]
    fn eq(self, other: Self) -> Self::Mask {
        Masks(each!(g => self.0[g].simd_eq(other.0[g])))
    }
    #[inline(always)]
    fn exceeds(self, limit: Self) -> Self::Mask {
        let size = self.abs();
        Masks(
            each!(g => (limit.0[g].bitcast::<S::i64s>() - size.0[g].bitcast::<S::i64s>()).simd_lt(0)),
        )
    }
    #[inline(always)]
    fn same_bits(self, other: Self) -> Self::Mask {
        Masks(each!(g => self.0[g].bitcast::<S::i64s>().simd_eq(other.0[g].bitcast::<S::i64s>())))
    }
    #[inline(always)]
    fn select(mask: Self::Mask, set: Self, clear: Self) -> Self {
        Self(each!(g => mask.0[g].select(set.0[g], clear.0[g])))
    }
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self(each!(g => (self.0[g].bitcast::<S::i64s>() & mask.0[g].to_vector()).bitcast()))
    }
    #[inline(always)]
    fn count_where(self, mask: Self::Mask) -> Self {
        Self(each!(g => (self.0[g].bitcast::<S::i64s>() - mask.0[g].to_vector()).bitcast()))
    }
    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        let mut bits = 0;
        for g in 0..G {
            bits |= mask.0[g].to_bitmask() << (g * S::f64s::LEN);
        }
        bits
    }
    #[inline(always)]
    fn all(mask: Self::Mask) -> bool {
        let mut all = mask.0[0];
        for g in 1..G {
            all &= mask.0[g];
        }
        all.all_true()
    }
}

/// Asks for a value's cache line without waiting for it, where stable Rust has a way to.
#[inline(always)]
pub fn prefetch<T>(_value: *const T) {
    // SAFETY: the instruction is part of baseline x86-64, and has no effect on the program.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_value.cast());
    }
}

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The lanes whose bits are set, lowest first.
pub fn lanes_in(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % 64);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// The bits of the first `count` lanes, for a count from 1 to 64.
pub fn first_lanes(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

/// Floats that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub struct Aligned {
    floats: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn filled(len: usize, value: f64) -> Self {
        let mut floats = vec![value; len + 7];
        let start = floats.as_ptr().addr().wrapping_neg() % 64 / size_of::<f64>();
        floats.truncate(start + len);
        Self { floats, start }
    }

    /// Makes it at least so long, by adding copies of a value.
    pub fn grow(&mut self, len: usize, value: f64) {
        if self.len() < len {
            let old = std::mem::replace(self, Self::filled(len, value));
            self[..old.len()].copy_from_slice(&old);
        }
    }
}

impl Deref for Aligned {
    type Target = [f64];
    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.floats[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.floats[self.start..]
    }
}
