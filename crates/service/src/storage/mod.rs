//! Readings of file systems, and what they cost. `docs/storage.md` states the rules.

pub(crate) mod booking;
pub mod file_systems;
pub mod readings;
pub mod usage;

use std::ops::Range;

use chrono::{DateTime, Utc};
use purser_domain::{Minutes, midnight};
pub use purser_sheet::storage::bytes_in;

pub const BYTES_IN_A_GIB: i64 = 1 << 30;

/// To the nearest.
pub fn gib(bytes: i64) -> i64 {
    bytes / BYTES_IN_A_GIB + i64::from(bytes % BYTES_IN_A_GIB >= BYTES_IN_A_GIB / 2)
}

/// The credit that keeps one GiB from the day of `asked_at` to the end of an allocation's period.
/// After that end, it is for the whole period.
pub fn one_gib(period: Range<DateTime<Utc>>, asked_at: DateTime<Utc>) -> Minutes {
    let from = midnight(asked_at.date_naive()).max(period.start);
    let from = if asked_at < period.end { from } else { period.start };
    Minutes((period.end - from).num_minutes().max(1))
}
