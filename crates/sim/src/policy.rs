//! The kinds of scheduler. `Settings` say the rest.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// First come, first served: nothing passes the head of a partition's queue.
    Fcfs,
    /// EASY backfilling: a job may pass the head if that cannot delay it.
    Easy,
    /// Conservative backfilling: each job is promised a start, which can only move earlier.
    Conservative,
    /// Slurm's main pass, and its backfill pass at intervals.
    Slurm,
}

impl Policy {
    pub const ALL: &'static [Self] = &[Self::Easy, Self::Fcfs, Self::Conservative, Self::Slurm];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fcfs => "fcfs",
            Self::Easy => "easy",
            Self::Conservative => "conservative",
            Self::Slurm => "slurm",
        }
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
