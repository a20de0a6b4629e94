//! The order of the rows in a shuffled pass: a function of the seed and the epoch alone.

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The output function of SplitMix64.
#[inline(always)]
fn mix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Fills `order` by the inside-out Fisher-Yates shuffle.
pub fn permute(order: &mut [u32], seed: u64, epoch: u64) {
    let mut state = mix(mix(seed.wrapping_add(GOLDEN)).wrapping_add(epoch));
    for row in 0..order.len() {
        state = state.wrapping_add(GOLDEN);
        let place = ((u128::from(mix(state)) * (row as u128 + 1)) >> 64) as usize;
        order[row] = order[place];
        order[place] = row as u32;
    }
}
