//! Random numbers derived from fixed keys, such as a job's shape. A job draws the same run times in
//! every simulation, whatever else is queued, so two plans differ only by what was changed.

/// SplitMix64's output function.
pub fn mix(one: u64, other: u64) -> u64 {
    let mut bits =
        (one.rotate_left(32) ^ other).wrapping_add(one).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// From 0 to just under 1.
pub fn uniform(one: u64, other: u64) -> f64 {
    (mix(one, other) >> 11) as f64 / (1_u64 << 53) as f64
}

/// A sequence of random numbers that is the same every time.
#[derive(Default)]
pub(crate) struct Draws(u64);

impl Draws {
    pub fn bytes(&mut self) -> [u8; 8] {
        self.0 += 1;
        mix(self.0, 1).to_le_bytes()
    }

    pub fn uniform(&mut self) -> f32 {
        self.0 += 1;
        uniform(self.0, 1) as f32
    }

    pub fn below(&mut self, count: usize) -> usize {
        (u64::from_le_bytes(self.bytes()) % count as u64) as usize
    }
}
