//! Writes numbers eight digits at a time. With `write!`, or even `itoa`, and a copy of each
//! number's own length, the CSV of a replay takes a good part of the replay's time.

/// The most bytes that `write` touches.
pub const ROOM: usize = 24;
const EIGHT_DIGITS: u64 = 100_000_000;

/// The digits of each number, one to a byte, with the first in the lowest.
static FOURS: [u32; 10_000] = {
    let (mut all, mut n) = ([0; 10_000], 0);
    while n < 10_000 {
        all[n as usize] =
            (n / 1000) | ((n / 100 % 10) << 8) | ((n / 10 % 10) << 16) | ((n % 10) << 24);
        n += 1;
    }
    all
};

/// Writes `number` at the start of `text`, and returns its length. It may spoil the bytes after.
#[inline(always)]
pub fn write(text: &mut [u8], number: i64) -> usize {
    if number as u64 >= EIGHT_DIGITS {
        return write_long(text, number);
    }
    let [high, low] = [number / 10_000, number % 10_000].map(|four| FOURS[four as usize]);
    let digits = u64::from(high) | (u64::from(low) << 32);
    // A zero keeps its last digit.
    let zeros = (digits | (1 << 56)).trailing_zeros() / 8;
    text[..8].copy_from_slice(&((digits | 0x3030_3030_3030_3030) >> (8 * zeros)).to_le_bytes());
    8 - zeros as usize
}

#[inline(never)]
fn write_long(text: &mut [u8], number: i64) -> usize {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    text[..digits.len()].copy_from_slice(digits);
    digits.len()
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_written_as_rust_prints_them() {
        let groups = (0..10_000).flat_map(|group| [group, group * 10_000, group * 10_001]);
        for number in groups.chain([100_000_000, -1, i64::MIN, i64::MAX]) {
            let mut text = [0; super::ROOM];
            let length = super::write(&mut text, number);
            assert_eq!(&text[..length], number.to_string().as_bytes());
        }
    }
}
