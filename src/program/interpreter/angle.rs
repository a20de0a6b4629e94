//! Payne-Hanek reduction: a huge angle as quarter turns and a remainder.

use ruint::aliases::{U256, U512};

/// The bits of 2/pi after the binary point, behind one word of zeros.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 21] = [
    0,
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d,
];

/// pi/2 * 2^255, lowest word first.
const HALF_PI: U256 = U256::from_limbs([
    0x020bbea63b139b22,
    0x29024e088a67cc74,
    0xc4c6628b80dc1cd1,
    0xc90fdaa22168c234,
]);

/// `[n mod 4, head, tail]` for a finite `x = n * pi/2 + head + tail` of at least `HUGE`.
///
/// The remainder has 200 good bits after the point, and no float comes within 2^-62 of a
/// multiple of pi/2, so head and tail round as the exact remainder would.
pub fn reduce(x: f64) -> [f64; 3] {
    let mantissa = (x.to_bits() & ((1 << 52) - 1)) | (1 << 52);
    let exponent = (x.abs().to_bits() >> 52) as isize - 1075;
    // Earlier bits of 2/pi contribute only whole turns.
    let first = (exponent - 2 + 64) as usize;
    let window = U256::from_limbs(std::array::from_fn(|limb| {
        let word = first / 64 + 3 - limb;
        let pair = (u128::from(TWO_OVER_PI[word]) << 64) | u128::from(TWO_OVER_PI[word + 1]);
        ((pair << (first % 64)) >> 64) as u64
    }));
    let quarter_turns = window.wrapping_mul(U256::from(mantissa));
    let fraction: U256 = quarter_turns << 2;
    let round_up = fraction.bit(255);
    let quadrant = (quarter_turns.as_limbs()[3] >> 62) as i64 + i64::from(round_up);
    let distance = if round_up { fraction.wrapping_neg() } else { fraction };
    let product: U512 = distance.widening_mul(HALF_PI);
    let remainder = U256::from_limbs_slice(&product.as_limbs()[4..]);

    let (head, rounded) = nearest(remainder);
    let (tail, _) = nearest(remainder.abs_diff(rounded));
    let tail = if rounded > remainder { -tail } else { tail };
    let sign = if round_up { -x.signum() } else { x.signum() };
    [((quadrant * x.signum() as i64) & 3) as f64, sign * head, sign * tail]
}

/// The float nearest `fixed / 2^255`, and that float in the same fixed point.
fn nearest(fixed: U256) -> (f64, U256) {
    let dropped = fixed.bit_len().saturating_sub(63);
    // The true value is irrational, so what is dropped is never zero and there are no ties.
    let rounded = ((fixed >> dropped).as_limbs()[0] | 1) as f64;
    let scale = f64::from_bits((1023 + dropped as u64 - 255) << 52);
    (rounded * scale, U256::from(rounded as u64) << dropped)
}
