//! Work on text that is too short to repay a call to `memcpy` or `memchr`.

use wide::u8x16;

/// Up to 16 bytes as a little-endian number. The loads overlap.
#[inline(always)]
pub(crate) fn load(bytes: &[u8]) -> u128 {
    let length = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let high = u64::from_le_bytes(*last).unbounded_shr(8 * (16 - length as u32));
        u128::from(u64::from_le_bytes(*first)) | u128::from(high) << 64
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4)))
            .into()
    } else if length > 0 {
        let at = |index: usize| u32::from(bytes[index]) << (8 * index);
        (at(0) | at(length / 2) | at(length - 1)).into()
    } else {
        0
    }
}

/// The first position of `byte`.
#[inline(always)]
pub(crate) fn position(byte: u8, bytes: &[u8]) -> Option<usize> {
    if bytes.len() > 128 {
        return memchr::memchr(byte, bytes);
    }
    let found = |lane: [u8; 16]| u8x16::from_array(lane).simd_eq(u8x16::splat(byte)).to_bitmask();
    let (lanes, rest) = bytes.as_chunks();
    for (index, lane) in lanes.iter().enumerate() {
        if let bits @ 1.. = found(*lane) {
            return Some(16 * index + bits.trailing_zeros() as usize);
        }
    }
    let at = found(load(rest).to_le_bytes()).trailing_zeros() as usize;
    (at < rest.len()).then_some(16 * lanes.len() + at)
}

/// Whether the bytes are ASCII, with none of `letters`.
#[inline(always)]
pub(crate) fn is_ascii_without(letters: std::ops::RangeInclusive<u8>, bytes: &[u8]) -> bool {
    let found = |lane: [u8; 16]| {
        let lane = u8x16::from_array(lane);
        let within = lane.max(u8x16::splat(*letters.start())).min(u8x16::splat(*letters.end()));
        (lane | lane.simd_eq(within)).to_bitmask()
    };
    let (lanes, rest) = bytes.as_chunks();
    lanes.iter().fold(found(load(rest).to_le_bytes()), |bits, lane| bits | found(*lane)) == 0
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_position_is_the_first() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (bytes, byte) = (Vec::from_iter((0..rng.usize(..150)).map(|_| rng.u8(..40))), rng.u8(..40));
            assert_eq!(super::position(byte, &bytes), bytes.iter().position(|other| *other == byte));
        }
    }
}
