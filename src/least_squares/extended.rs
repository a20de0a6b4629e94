//! Numbers held as the unevaluated sum of two or three floats.

use std::ops::{Add, Mul, Neg, Range, Sub};

/// The relative rounding error of one float operation.
pub const ROUNDING: f64 = f64::EPSILON / 2.0;

/// About 32 digits. The error of a sum is relative to its terms, not to the result.
#[derive(Clone, Copy, Default)]
pub struct Double {
    pub high: f64,
    pub low: f64,
}

impl Double {
    /// `a + b`, exactly.
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let of_b = high - a;
        Self { high, low: (a - (high - of_b)) + (b - of_b) }
    }

    /// `a * b`, exactly.
    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    /// `self * factor + term`, where `high` is what plain floats would give, overflow included.
    #[inline(always)]
    pub fn compensated(self, factor: Self, term: Self) -> Self {
        self.loose_product(factor).loose_sum(term)
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        let guess = Self::from(self.high.recip());
        guess + guess * (Self::from(1.0) - self * guess)
    }

    #[inline(always)]
    fn loose_sum(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self { high, low: low + (self.low + other.low) }
    }

    #[inline(always)]
    fn loose_product(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }

    /// The same number, with as much of it in `high` as fits.
    #[inline(always)]
    pub fn tidy(self) -> Self {
        let high = self.high + self.low;
        Self { high, low: self.low - (high - self.high) }
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Neg for Double {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Add for Double {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.loose_sum(other).tidy()
    }
}

impl Sub for Double {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.loose_sum(-other).tidy()
    }
}

impl Mul for Double {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.loose_product(other).tidy()
    }
}

/// Doubles with their highs and lows apart, so that loops over them vectorise.
pub struct Doubles {
    pub high: Vec<f64>,
    pub low: Vec<f64>,
}

impl Doubles {
    pub fn zeros(len: usize) -> Self {
        Self { high: vec![0.0; len], low: vec![0.0; len] }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Double {
        Double { high: self.high[index], low: self.low[index] }
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: Double) {
        (self.high[index], self.low[index]) = (value.high, value.low);
    }

    /// Replaces each number by a function of it and of the cell in the same place.
    #[inline(always)]
    pub fn update(&mut self, cells: &[f64], change: impl Fn(Double, f64) -> Double) {
        for ((high, low), &cell) in self.high.iter_mut().zip(&mut self.low).zip(cells) {
            Double { high: *high, low: *low } = change(Double { high: *high, low: *low }, cell);
        }
    }

    /// Adds to the numbers in `to` a multiple of as many others, which start earlier, at `from`.
    #[inline(always)]
    pub fn add_multiple(&mut self, to: Range<usize>, factor: Double, from: usize) {
        let (from_high, high) = self.high[from..to.end].split_at_mut(to.start - from);
        let (from_low, low) = self.low[from..to.end].split_at_mut(to.start - from);
        let others = from_high.iter().zip(&*from_low);
        for ((to_high, to_low), (&high, &low)) in high.iter_mut().zip(low).zip(others) {
            let term = Double { high: *to_high, low: *to_low };
            Double { high: *to_high, low: *to_low } =
                Double { high, low }.compensated(factor, term).tidy();
        }
    }
}

/// About 48 digits: enough for a residual to keep 32 after its terms cancel to rounding level.
#[derive(Clone, Copy)]
pub struct Triple(pub f64, pub f64, pub f64);

impl Triple {
    #[inline(always)]
    pub fn plus(self, term: Double) -> Self {
        let first = Double::sum(self.0, term.high);
        let spill = Double::sum(first.low, term.low);
        let second = Double::sum(self.1, spill.high);
        Self(first.high, second.high, self.2 + (spill.low + second.low))
    }

    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        let (first, next) = (Double::product(self.0, factor), Double::product(self.1, factor));
        let second = Double::sum(first.low, next.high);
        Self(first.high, second.high, self.2.mul_add(factor, next.low + second.low))
    }

    /// The number rounded to its first two parts.
    #[inline(always)]
    pub fn tidy(self) -> Self {
        let first = Double::sum(self.0, self.1);
        let Double { high, low } = Double::sum(first.high, first.low + self.2);
        Self(high, low, 0.0)
    }
}

/// `value * 2^exponent`, for an exponent of any size.
pub fn ldexp(mut value: f64, mut exponent: i32) -> f64 {
    while exponent != 0 {
        let part = exponent.clamp(-1022, 1022);
        value *= f64::from_bits(((1023 + part) as u64) << 52);
        exponent -= part;
    }
    value
}
