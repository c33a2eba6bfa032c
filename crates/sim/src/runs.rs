//! The running jobs, by when they will end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::live::Slot;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub end: i64,
    /// The job ends before its limit. Within a second, such runs come after those that reach it.
    pub is_early: bool,
    /// The order of the starts, which breaks the remaining ties.
    pub sequence: u32,
    /// `None` once it has left at its limit, and only waits for its pass.
    pub slot: Option<Slot>,
}

/// Each is packed into one number, which compares without a branch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Runs(BinaryHeap<Reverse<i128>>);

const EARLY: u32 = 1 << 31;

fn unpack(&Reverse(packed): &Reverse<i128>) -> Run {
    let (end, order, slot) = ((packed >> 64) as i64, (packed >> 32) as u32, packed as u32);
    Run { end, is_early: order >= EARLY, sequence: order % EARLY, slot: slot.checked_sub(1) }
}

impl Runs {
    #[inline]
    pub fn push(&mut self, run: Run) {
        let order = u32::from(run.is_early) * EARLY + run.sequence % EARLY;
        let slot = run.slot.map_or(0, |slot| slot + 1);
        self.0.push(Reverse(
            (i128::from(run.end) << 64) | (i128::from(order) << 32) | i128::from(slot),
        ));
    }

    #[inline]
    pub fn first(&self) -> Option<Run> {
        self.0.peek().map(unpack)
    }

    #[inline]
    pub fn remove_first(&mut self) {
        self.0.pop();
    }

    pub fn remove(&mut self, slot: Slot) {
        self.0.retain(|packed| unpack(packed).slot != Some(slot));
    }

    /// Each job's slot and sequence, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Slot, u32)> {
        self.0.iter().map(unpack).filter_map(|run| Some((run.slot?, run.sequence)))
    }
}
