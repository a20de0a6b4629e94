//! The order in which every sum of products is added.
//!
//! Up to `STRIPES` terms are added left to right. Of more, term `j` goes to stripe `j % STRIPES`,
//! each stripe is added left to right, and the stripes are folded in halves: stripe `i` takes
//! `i + 8`, then `i + 4`, `i + 2` and `i + 1`. Adding the bias, which is never -0.0, hides the sign
//! of a zero sum, so a stripe may start from zero or end in zeros.

pub const STRIPES: usize = 16;

#[inline(always)]
pub fn fold(mut stripes: [f64; STRIPES]) -> f64 {
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|i| stripes[i] += stripes[i + half]);
    }
    stripes[0]
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_over(a, b, |a, b| a * b)
}

/// The sum of a term for each pair.
#[inline(always)]
pub fn sum_over(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    if a.len() <= STRIPES {
        return a.iter().zip(b).fold(0.0, |sum, (&a, &b)| sum + term(a, b));
    }
    let mut stripes = [0.0; STRIPES];
    let mut add = |a: &[f64], b: &[f64]| {
        stripes.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (&a, &b))| *sum += term(a, b));
    };
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<STRIPES>(), b.as_chunks::<STRIPES>());
    a.iter().zip(b).for_each(|(a, b)| add(a, b));
    add(a_rest, b_rest);
    fold(stripes)
}
