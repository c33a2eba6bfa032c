//! Keeps a job out of the queue until its conditions are met.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::live::{LiveJob, LiveJobs, Slot};
use crate::{Array, Dependency};

#[derive(Clone, Debug, Default)]
pub(crate) struct Gates {
    /// Jobs to look at again, since something that they waited for has happened.
    pub woken: VecDeque<Slot>,
    /// When to wake a job, with its serial number and slot.
    alarms: BTreeSet<(i64, u32, Slot)>,
    /// By the id of a job or an array. Kept only once some job has had a dependency.
    progress: Option<BTreeMap<u64, Progress>>,
    throttles: BTreeMap<u64, Throttle>,
}

#[derive(Clone, Debug, Default)]
struct Progress {
    unstarted: u32,
    unended: u32,
    waiting: Vec<Slot>,
}

#[derive(Clone, Debug, Default)]
struct Throttle {
    /// Tasks that are queued or running.
    admitted: u32,
    waiting: VecDeque<Slot>,
}

fn array(job: &LiveJob) -> Option<Array> {
    job.conditions()?.array
}

/// The ids by which other jobs can depend on this one: its array's and its own.
fn ids(job: &LiveJob) -> impl Iterator<Item = u64> {
    let own = job.request.job.id;
    array(job).map(|array| array.id).filter(|&id| id != own).into_iter().chain([own])
}

fn count(progress: &mut BTreeMap<u64, Progress>, job: &LiveJob) {
    for id in ids(job) {
        let progress = progress.entry(id).or_default();
        progress.unstarted += u32::from(!job.has_started);
        progress.unended += 1;
    }
}

impl Gates {
    #[inline]
    pub fn submitted(&mut self, jobs: &LiveJobs, slot: Slot) {
        if let Some(progress) = &mut self.progress {
            count(progress, &jobs[slot]);
        } else if jobs[slot].conditions().is_some_and(|conditions| !conditions.after.is_empty()) {
            let progress = self.progress.insert(BTreeMap::new());
            jobs.iter().for_each(|(_, job)| count(progress, job));
        }
    }

    /// Whether the job's conditions are met. If not, it is woken when that may have changed.
    pub fn lets_through(&mut self, job: &mut LiveJob, slot: Slot, now: i64) -> bool {
        let Some(conditions) = job.conditions() else { return true };
        if conditions.is_held {
            return false;
        }
        if let Some(time) = conditions.not_before.filter(|&time| time > now) {
            self.alarms.insert((time, job.serial, slot));
            return false;
        }
        for &dependency in &conditions.after {
            let (Dependency::Started(id) | Dependency::Ended(id)) = dependency;
            if let Some(other) = self.progress.as_mut().and_then(|all| all.get_mut(&id))
                && (other.unstarted > 0 || dependency == Dependency::Ended(id))
            {
                other.waiting.push(slot);
                return false;
            }
        }
        if let Some(Array { id, throttle: Some(most) }) = conditions.array
            && !job.has_array_place
        {
            let throttle = self.throttles.entry(id).or_default();
            if throttle.admitted >= most.max(1) {
                throttle.waiting.push_back(slot);
                return false;
            }
            self.take_array_place(job);
        }
        true
    }

    pub fn take_array_place(&mut self, job: &mut LiveJob) {
        if let Some(array) = array(job) {
            self.throttles.entry(array.id).or_default().admitted += 1;
            job.has_array_place = true;
        }
    }

    #[inline]
    pub fn started(&mut self, job: &mut LiveJob) {
        if !std::mem::replace(&mut job.has_started, true) && self.progress.is_some() {
            self.advance(job, |progress| &mut progress.unstarted);
        }
    }

    /// Notes that a job has ended or been cancelled, and wakes those that waited for it.
    #[inline]
    pub fn finished(&mut self, job: &mut LiveJob) {
        self.started(job);
        if self.progress.is_some() {
            self.advance(job, |progress| &mut progress.unended);
        }
        if let Some(array) = array(job).filter(|_| job.has_array_place)
            && let Some(throttle) = self.throttles.get_mut(&array.id)
        {
            throttle.admitted -= 1;
            self.woken.extend(throttle.waiting.pop_front());
        }
    }

    fn advance(&mut self, job: &LiveJob, counter: fn(&mut Progress) -> &mut u32) {
        let Some(all) = &mut self.progress else { return };
        for id in ids(job) {
            let Some(progress) = all.get_mut(&id) else { continue };
            *counter(progress) -= 1;
            if *counter(progress) == 0 {
                self.woken.extend(progress.waiting.drain(..));
            }
            if progress.unended == 0 {
                all.remove(&id);
            }
        }
    }

    #[inline]
    pub fn next_alarm(&self) -> Option<i64> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    pub fn ring(&mut self, now: i64) {
        while self.next_alarm().is_some_and(|time| time <= now) {
            self.woken.extend(self.alarms.pop_first().map(|alarm| alarm.2));
        }
    }

    pub fn forget(&mut self, slot: Slot) {
        let is_other = |other: &Slot| *other != slot;
        self.woken.retain(is_other);
        self.alarms.retain(|alarm| is_other(&alarm.2));
        self.throttles.values_mut().for_each(|throttle| throttle.waiting.retain(is_other));
        self.progress
            .iter_mut()
            .flatten()
            .for_each(|(_, progress)| progress.waiting.retain(is_other));
    }
}
