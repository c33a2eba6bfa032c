//! Readings of file systems, and what they cost. `docs/storage.md` states the rules.

pub(crate) mod booking;
pub mod file_systems;
pub mod readings;
pub mod usage;

pub const BYTES_IN_A_GIB: i64 = 1 << 30;

/// To the nearest.
pub fn gib(bytes: i64) -> i64 {
    bytes / BYTES_IN_A_GIB + i64::from(bytes % BYTES_IN_A_GIB >= BYTES_IN_A_GIB / 2)
}
