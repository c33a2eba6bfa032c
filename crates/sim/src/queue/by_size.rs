//! The waiting jobs, indexed so that backfilling does not walk the queue. On an overloaded machine
//! the queue grows with the trace, and walking it at every event would take quadratic time.

use crate::live::{Slot, Turn};

/// One lane for each job size that is waiting, narrowest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct BySize {
    /// Each lane's job size, and its index in `lanes`.
    waiting: Vec<(u32, usize)>,
    lanes: Vec<Lane>,
    /// Emptied lanes, kept because most jobs would otherwise allocate one.
    spare: Vec<usize>,
    /// The lane whose first job leads the whole queue.
    leading: Option<usize>,
}

/// Where a job is, until the queue next changes.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    lane: usize,
    index: usize,
}

impl BySize {
    #[inline]
    pub fn push(&mut self, turn: Turn, processors: u32, limit: i64) {
        let leads = self.head().is_none_or(|(head, _)| turn < self.turn(head));
        let lane = match self.waiting.binary_search_by_key(&processors, |size| size.0) {
            Ok(rank) => self.waiting[rank].1,
            Err(rank) => {
                let lane = self.spare.pop().unwrap_or_else(|| {
                    self.lanes.push(Lane::default());
                    self.lanes.len() - 1
                });
                self.lanes[lane].processors = processors;
                self.waiting.insert(rank, (processors, lane));
                lane
            }
        };
        self.lanes[lane].push(turn, seconds(limit));
        if leads {
            self.leading = Some(lane);
        }
    }

    /// The first job in the queue, and how many processors it needs.
    pub fn head(&self) -> Option<(Place, u32)> {
        let lane = self.leading?;
        Some((Place { lane, index: self.lanes[lane].front }, self.lanes[lane].processors))
    }

    pub fn narrowest(&self) -> Option<u32> {
        self.waiting.first().map(|size| size.0)
    }

    pub fn limit(&self, place: Place) -> i64 {
        self.lanes[place.lane].limit(place.index) as i64
    }

    fn turn(&self, place: Place) -> Turn {
        self.lanes[place.lane].turns[place.index]
    }

    /// The first job of at most `widest` processors whose limit is within what `time_for` allows
    /// a job of its size.
    pub fn first_fitting(&self, widest: i64, time_for: impl Fn(u32) -> i64) -> Option<Place> {
        let lanes = self.waiting.iter().take_while(|size| i64::from(size.0) <= widest);
        let mut first: Option<(Turn, Place)> = None;
        for &(processors, lane) in lanes {
            let own = &self.lanes[lane];
            let is_earlier = |index: usize| first.is_none_or(|first| own.turns[index] < first.0);
            if is_earlier(own.front)
                && let Some(index) = own.first_within(time_for(processors))
                && is_earlier(index)
            {
                first = Some((own.turns[index], Place { lane, index }));
            }
        }
        first.map(|first| first.1)
    }

    pub fn take(&mut self, place: Place) -> Slot {
        let slot = self.turn(place).slot;
        let lane = &mut self.lanes[place.lane];
        let led = Some(place.lane) == self.leading && place.index == lane.front;
        lane.vacate(place.index);
        if lane.turns.is_empty() {
            self.waiting.retain(|size| size.1 != place.lane);
            self.spare.push(place.lane);
        }
        if led {
            let first = |&lane: &usize| &self.lanes[lane].turns[self.lanes[lane].front];
            self.leading = self.waiting.iter().map(|size| size.1).min_by_key(first);
        }
        slot
    }

    pub fn remove(&mut self, slot: Slot) {
        let place = self.waiting.iter().find_map(|&(_, lane)| {
            let own = &self.lanes[lane];
            own.waiting()
                .find(|&index| own.turns[index].slot == slot)
                .map(|index| Place { lane, index })
        });
        if let Some(place) = place {
            self.take(place);
        }
    }
}

/// The jobs of one size in queue order. One that leaves keeps its place until the next rebuild.
#[derive(Clone, Debug, Default)]
struct Lane {
    processors: u32,
    turns: Vec<Turn>,
    /// The first that is still waiting.
    front: usize,
    /// A binary tree of the shortest limit below each node: the root at 1, and a leaf for each
    /// job in the second half.
    shortest: Vec<u64>,
}

/// Longer than any limit.
const VACANT: u64 = u64::MAX;

fn seconds(time: i64) -> u64 {
    u64::try_from(time).unwrap_or(0)
}

impl Lane {
    fn capacity(&self) -> usize {
        self.shortest.len() / 2
    }

    fn limit(&self, index: usize) -> u64 {
        self.shortest[self.capacity() + index]
    }

    fn waiting(&self) -> impl Iterator<Item = usize> + '_ {
        (self.front..self.turns.len()).filter(|&index| self.limit(index) != VACANT)
    }

    fn push(&mut self, turn: Turn, limit: u64) {
        if self.turns.last().is_none_or(|last| *last <= turn) && self.turns.len() < self.capacity()
        {
            self.set_leaf(self.turns.len(), limit);
            self.turns.push(turn);
        } else {
            self.rebuild_with(turn, limit);
        }
    }

    #[cold]
    fn rebuild_with(&mut self, turn: Turn, limit: u64) {
        let waiting = self.waiting().map(|index| (self.turns[index], self.limit(index)));
        let mut jobs: Vec<_> = waiting.collect();
        jobs.insert(jobs.partition_point(|job| job.0 < turn), (turn, limit));
        let capacity = (2 * jobs.len()).next_power_of_two();
        self.front = 0;
        self.turns.clear();
        self.shortest.clear();
        self.shortest.resize(2 * capacity, VACANT);
        for (leaf, (turn, limit)) in self.shortest[capacity..].iter_mut().zip(jobs) {
            self.turns.push(turn);
            *leaf = limit;
        }
        for node in (1..capacity).rev() {
            self.shortest[node] = self.shortest[2 * node].min(self.shortest[2 * node + 1]);
        }
    }

    fn set_leaf(&mut self, index: usize, mut shortest: u64) {
        let mut node = self.capacity() + index;
        while node > 0 && self.shortest[node] != shortest {
            self.shortest[node] = shortest;
            shortest = shortest.min(self.shortest[node ^ 1]);
            node /= 2;
        }
    }

    fn first_within(&self, time: i64) -> Option<usize> {
        let time = seconds(time);
        if self.shortest[1] > time {
            return None;
        }
        // It is mostly near the front, so the search climbs from there and not down from the root.
        let mut node = self.capacity() + self.front;
        while self.shortest[node] > time {
            node += 1;
            node >>= node.trailing_zeros();
        }
        while node < self.capacity() {
            node = 2 * node + usize::from(self.shortest[2 * node] > time);
        }
        Some(node - self.capacity())
    }

    fn vacate(&mut self, index: usize) {
        self.set_leaf(index, VACANT);
        let front = self.waiting().next();
        self.front = front.unwrap_or(0);
        if front.is_none() {
            self.turns.clear();
        }
    }
}
