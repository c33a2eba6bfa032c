//! The waiting jobs, indexed so that backfilling does not walk the queue. On an overloaded machine
//! the queue grows with the trace, and walking it at every event would take quadratic time.

use crate::Job;

/// One lane for each job size that is waiting, narrowest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Queue {
    lanes: Vec<Lane>,
    /// The lane whose first job leads the whole queue.
    leading: usize,
    /// Emptied lanes, kept because most jobs would otherwise allocate one.
    spare: Vec<Lane>,
}

/// Where a job is, until the queue next changes.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    lane: usize,
    slot: usize,
}

impl Queue {
    pub fn push(&mut self, job: Job) {
        let leads = self.head().is_none_or(|(_, head)| job.queue_order() < head.queue_order());
        let found = self.lanes.binary_search_by_key(&job.processors, |lane| lane.processors);
        let index = found.unwrap_or_else(|index| {
            let lane = Lane { processors: job.processors, ..self.spare.pop().unwrap_or_default() };
            self.lanes.insert(index, lane);
            self.leading += usize::from(index <= self.leading);
            index
        });
        self.lanes[index].push(job);
        if leads {
            self.leading = index;
        }
    }

    pub fn head(&self) -> Option<(Place, &Job)> {
        let lane = self.lanes.get(self.leading)?;
        Some((Place { lane: self.leading, slot: lane.front }, &lane.jobs[lane.front]))
    }

    pub fn narrowest(&self) -> Option<u32> {
        self.lanes.first().map(|lane| lane.processors)
    }

    /// The first job of at most `widest` processors whose limit is within what `time_for` allows
    /// a job of its size.
    pub fn first_fitting(&self, widest: i64, time_for: impl Fn(u32) -> i64) -> Option<Place> {
        let lanes = self.lanes.iter().take_while(|lane| i64::from(lane.processors) <= widest);
        lanes
            .enumerate()
            .filter_map(|(index, lane)| {
                Some(Place { lane: index, slot: lane.first_within(time_for(lane.processors))? })
            })
            .min_by_key(|place| self.lanes[place.lane].jobs[place.slot].queue_order())
    }

    pub fn take(&mut self, place: Place) -> Job {
        let lane = &mut self.lanes[place.lane];
        let led = place.lane == self.leading && place.slot == lane.front;
        let job = lane.take(place.slot);
        if lane.jobs.is_empty() {
            self.spare.push(self.lanes.remove(place.lane));
            self.leading -= usize::from(place.lane < self.leading);
        }
        if led {
            let fronts = self.lanes.iter().map(|lane| lane.jobs[lane.front].queue_order());
            self.leading = fronts.enumerate().min_by_key(|&(_, order)| order).map_or(0, |it| it.0);
        }
        job
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Place, Job)> + '_ {
        self.lanes.iter().enumerate().flat_map(|(index, lane)| {
            lane.waiting().map(move |(slot, job)| (Place { lane: index, slot }, job))
        })
    }
}

/// The jobs of one size in queue order. One that leaves keeps its slot until the next rebuild.
#[derive(Clone, Debug, Default)]
struct Lane {
    processors: u32,
    jobs: Vec<Job>,
    /// The first slot that is still waiting.
    front: usize,
    /// A binary tree of the shortest limit below each node: the root at 1, and a leaf for each
    /// slot in the second half.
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

    fn is_waiting(&self, slot: usize) -> bool {
        self.shortest[self.capacity() + slot] != VACANT
    }

    fn waiting(&self) -> impl Iterator<Item = (usize, Job)> + '_ {
        (self.front..self.jobs.len())
            .filter(|&slot| self.is_waiting(slot))
            .map(|slot| (slot, self.jobs[slot]))
    }

    fn push(&mut self, job: Job) {
        let in_order = self.jobs.last().is_none_or(|last| last.queue_order() <= job.queue_order());
        if in_order && self.jobs.len() < self.capacity() {
            self.set_leaf(self.jobs.len(), seconds(job.limit));
            self.jobs.push(job);
        } else {
            self.rebuild_with(job);
        }
    }

    fn rebuild_with(&mut self, job: Job) {
        self.jobs = self.waiting().map(|(_, job)| job).chain([job]).collect();
        self.jobs.sort_by_key(Job::queue_order);
        self.front = 0;
        let capacity = (2 * self.jobs.len()).next_power_of_two();
        self.shortest = vec![VACANT; 2 * capacity];
        for (leaf, job) in self.shortest[capacity..].iter_mut().zip(&self.jobs) {
            *leaf = seconds(job.limit);
        }
        for node in (1..capacity).rev() {
            self.shortest[node] = self.shortest[2 * node].min(self.shortest[2 * node + 1]);
        }
    }

    fn set_leaf(&mut self, slot: usize, mut shortest: u64) {
        let mut node = self.capacity() + slot;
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
        let mut node = 1;
        while node < self.capacity() {
            node = 2 * node + usize::from(self.shortest[2 * node] > time);
        }
        Some(node - self.capacity())
    }

    fn take(&mut self, slot: usize) -> Job {
        let job = self.jobs[slot];
        self.set_leaf(slot, VACANT);
        match (self.front..self.jobs.len()).find(|&slot| self.is_waiting(slot)) {
            Some(front) => self.front = front,
            None => {
                self.jobs.clear();
                self.front = 0;
            }
        }
        job
    }
}
