//! Reads a usual line eight bytes at a time. Byte by byte, the processor mispredicts the end of
//! nearly every field, and reading a trace takes longer than simulating it.

use super::{FIELDS, number, words};

/// A line must be shorter, so that each of its bytes has a bit in a `u128`.
const WIDTH: usize = 128;
const EACH_BYTE: u64 = u64::MAX / 255;

/// Reads `fields`, given in rising order, from the line that is the first `length` bytes of
/// `onwards` and ends in a line break. `None` if it is long, wrong or too near the buffer's end.
#[inline(always)]
pub(super) fn numbers<const N: usize>(
    onwards: &[u8],
    length: usize,
    fields: [usize; N],
) -> Option<[i64; N]> {
    // With room to read eight bytes from any place.
    let line = onwards.first_chunk::<{ WIDTH + 8 }>().filter(|_| length < WIDTH)?;
    let filled = filled_bytes(line) & ((1 << length) - 1);
    let mut starts = filled & !(filled << 1);
    if (starts.count_ones() as usize) < FIELDS {
        return None;
    }
    let mut places = [0; FIELDS];
    for place in &mut places[..fields[N - 1]] {
        *place = starts.trailing_zeros() as usize % WIDTH;
        starts &= starts - 1;
    }
    let mut values = [0; N];
    for (value, field) in values.iter_mut().zip(fields) {
        let rest = &line[places[field - 1] % WIDTH..];
        *value = whole(rest).or_else(|| any_number(rest))?;
    }
    Some(values)
}

#[inline(never)]
fn any_number(text: &[u8]) -> Option<i64> {
    number(words(text).next()?)
}

/// A bit for each byte that is not blank.
#[inline(always)]
fn filled_bytes(line: &[u8; WIDTH + 8]) -> u128 {
    let flags: [u8; WIDTH] = std::array::from_fn(|index| u8::from(line[index] > b' '));
    let mut bits = [0; WIDTH / 8];
    for (bits, flags) in bits.iter_mut().zip(flags.as_chunks().0) {
        // The product gathers the lowest bit of each byte in its highest byte.
        *bits = (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    }
    u128::from_le_bytes(bits)
}

/// The field at the start of `text`, if it is −1 or up to eight digits.
#[inline(always)]
fn whole(text: &[u8]) -> Option<i64> {
    let digits = u64::from_le_bytes(*text.first_chunk()?) ^ (EACH_BYTE * 0x30);
    let others = (digits | digits.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0);
    let length = others.trailing_zeros() / 8;
    if length == 0 || text[length as usize] > b' ' {
        return (text.starts_with(b"-1") && text[2] <= b' ').then_some(-1);
    }
    let ones = digits << (64 - 8 * length);
    let hundreds = ones.wrapping_mul(10).wrapping_add(ones >> 8) & 0x00ff_00ff_00ff_00ff;
    let myriads = hundreds.wrapping_mul(100).wrapping_add(hundreds >> 16) & 0x0000_ffff_0000_ffff;
    Some((myriads.wrapping_mul(10_000).wrapping_add(myriads >> 32) & 0xffff_ffff) as i64)
}
