//! Readings of file systems, and what they cost. `docs/reference/storage.md` states the rules.

pub mod file_systems;
pub mod readings;
pub mod usage;

pub use purser_sheet::storage::bytes_in;

pub use crate::ledger::storage_booking::{BYTES_IN_A_GIB, one_gib};

/// Converts bytes to the nearest whole GiB.
pub fn gib(bytes: i64) -> i64 {
    bytes / BYTES_IN_A_GIB + i64::from(bytes % BYTES_IN_A_GIB >= BYTES_IN_A_GIB / 2)
}
