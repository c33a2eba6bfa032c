//! Which waiting job starts next.

use std::{fmt, str::FromStr};

use crate::machine::Machine;
use crate::queue::{Place, Queue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// First come, first served: nothing passes the head of the queue.
    Fcfs,
    /// EASY backfilling: a job may pass the head if that cannot delay it.
    Easy,
}

impl Policy {
    pub const ALL: &'static [Self] = &[Self::Easy, Self::Fcfs];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fcfs => "fcfs",
            Self::Easy => "easy",
        }
    }

    /// A scheduling pass asks this again after each start, until there is no answer.
    pub(crate) fn choose(self, queue: &Queue, machine: &Machine, now: i64) -> Option<Place> {
        let (place, head) = queue.head()?;
        if machine.fits(head.processors) {
            return Some(place);
        }
        match self {
            Self::Fcfs => None,
            Self::Easy => backfill(queue, machine, head.processors, now),
        }
    }
}

fn backfill(queue: &Queue, machine: &Machine, reserved: u32, now: i64) -> Option<Place> {
    // The usual case on a full machine, and much cheaper to see than the shadow.
    if !machine.fits(queue.narrowest()?) {
        return None;
    }
    let shadow = machine.shadow(reserved)?;
    let until_shadow = shadow.time.saturating_sub(now);
    queue.first_fitting(machine.free(), |processors| {
        if i64::from(processors) <= shadow.extra { i64::MAX } else { until_shadow }
    })
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Policy {
    type Err = UnknownPolicy;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.iter().find(|policy| policy.as_str().eq_ignore_ascii_case(name));
        known.copied().ok_or_else(|| UnknownPolicy(name.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("There is no policy {:?}. Choose one of: {}.", .0, choices())]
pub struct UnknownPolicy(String);

fn choices() -> String {
    Policy::ALL.iter().map(|policy| policy.as_str()).collect::<Vec<_>>().join(", ")
}
