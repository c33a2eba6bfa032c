//! The waiting jobs in order of priority.

use std::cmp::Reverse;
use std::collections::VecDeque;

use crate::live::{Slot, Turn};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    /// Jobs that name a reservation come before all others, and then those of a higher tier.
    pub is_reserved: bool,
    pub tier: u16,
    pub priority: u32,
    pub turn: Turn,
    pub processors: u32,
}

impl Entry {
    fn order(&self) -> (Reverse<u64>, Turn) {
        let class = (u64::from(self.is_reserved) << 16) | u64::from(self.tier);
        (Reverse((class << 32) | u64::from(self.priority)), self.turn)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ranked {
    entries: VecDeque<Entry>,
    is_unsorted: bool,
    /// No job is narrower, though the one that was this narrow may have left.
    narrowest: u32,
}

impl Ranked {
    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    /// Many jobs are about to join, and one sort costs less than finding each its place.
    pub fn expect_many(&mut self) {
        self.is_unsorted = true;
    }

    pub fn push(&mut self, entry: Entry) {
        self.narrowest = self.narrowest.min(entry.processors);
        if self.is_unsorted || self.entries.back().is_none_or(|last| last.order() < entry.order()) {
            self.entries.push_back(entry);
        } else {
            let index = self.entries.partition_point(|other| other.order() < entry.order());
            self.entries.insert(index, entry);
        }
    }

    /// Removes the entries at `indices`, which must be in rising order.
    pub fn remove_all(&mut self, indices: &[usize]) {
        for &index in indices.iter().rev() {
            self.entries.remove(index);
        }
    }

    pub fn remove(&mut self, slot: Slot) {
        self.entries.retain(|entry| entry.turn.slot != slot);
    }

    pub fn has_one_within(&mut self, processors: i64) -> bool {
        if i64::from(self.narrowest) > processors {
            return false;
        }
        let mut narrowest = u32::MAX;
        let found = self.entries.iter().any(|entry| {
            narrowest = narrowest.min(entry.processors);
            i64::from(entry.processors) <= processors
        });
        if !found {
            self.narrowest = narrowest;
        }
        found
    }

    pub fn reprioritize(&mut self, mut update: impl FnMut(&mut Entry)) {
        self.entries.iter_mut().for_each(&mut update);
        self.is_unsorted = true;
    }

    /// Sorts the queue if needed, and returns whether the order changed.
    pub fn sort(&mut self) -> bool {
        let is_due = std::mem::take(&mut self.is_unsorted)
            && !self.entries.iter().is_sorted_by_key(Entry::order);
        if is_due {
            self.entries.make_contiguous().sort_by_key(Entry::order);
        }
        is_due
    }
}
