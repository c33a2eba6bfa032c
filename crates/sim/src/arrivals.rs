//! Jobs that have been submitted to the simulator but have not reached its queue yet.

use std::collections::VecDeque;

use crate::live::{Slot, Turn};

/// Sorted on demand: traces come in order, and then this costs far less than a heap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrivals {
    turns: VecDeque<Turn>,
    unsorted: bool,
}

impl Arrivals {
    #[inline]
    pub fn push(&mut self, turn: Turn) {
        self.unsorted |= self.turns.back().is_some_and(|last| *last > turn);
        self.turns.push_back(turn);
    }

    #[inline]
    pub fn next_time(&mut self) -> Option<i64> {
        if self.unsorted {
            self.sort();
        }
        self.turns.front().map(|turn| turn.submit)
    }

    #[cold]
    fn sort(&mut self) {
        self.turns.make_contiguous().sort();
        self.unsorted = false;
    }

    #[inline]
    pub fn pop_due(&mut self, now: i64) -> Option<Slot> {
        self.next_time().filter(|&submit| submit <= now)?;
        self.turns.pop_front().map(|turn| turn.slot)
    }

    pub fn remove(&mut self, slot: Slot) {
        self.turns.retain(|turn| turn.slot != slot);
    }
}
