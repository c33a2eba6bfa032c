//! FCFS and EASY where nothing but a job's size, limit and turn counts. The queue's index finds
//! the next job to start, so a pass costs the same however many wait.

use crate::Job;
use crate::live::{Slot, Stage};
use crate::queue::{BySize, Place};
use crate::resources::{Placement, Pool, Resources};
use crate::state::State;

#[inline]
pub(super) fn pass(state: &mut State, backfills: bool) {
    while let (Some(queue), Resources::Pool(pool)) = (&mut state.by_size, &state.resources)
        && let Some(place) = choose(queue, pool, state.now, backfills)
    {
        let slot = queue.take(place);
        state.start(slot, Placement::new());
    }
    state.is_settled = true;
}

/// Starts or queues a new job without a full pass, which works while no waiting job can start.
/// Returns false if a pass is needed after all.
#[inline]
pub(super) fn arrive(state: &mut State, slot: Slot, backfills: bool) -> bool {
    let (Some(queue), Resources::Pool(pool)) = (&state.by_size, &state.resources) else {
        return false;
    };
    let job = &state.jobs[slot];
    // One that was held back can have its turn before the head's.
    if !state.is_settled
        || job.stage != Stage::Arriving
        || job.request.is_urgent
        || !state.urgent.is_empty()
        || !pool.fences.is_empty()
    {
        return false;
    }
    let processors = i64::from(job.claim.processors);
    let may_pass = |(_, wanted)| {
        let shadow = backfills.then(|| pool.shadow(wanted)).flatten();
        shadow.is_some_and(|shadow| {
            processors <= shadow.extra || job.claim.limit <= shadow.time.saturating_sub(state.now)
        })
    };
    match processors <= pool.free() && queue.head().is_none_or(may_pass) {
        true => state.start(slot, Placement::new()),
        false => state.enqueue(slot),
    }
    true
}

#[inline]
fn choose(queue: &BySize, pool: &Pool, now: i64, backfills: bool) -> Option<Place> {
    let (head, wanted) = queue.head()?;
    if backfills && !pool.fences.is_empty() {
        return choose_before_fences(queue, pool, now);
    }
    if i64::from(wanted) <= pool.free() {
        return Some(head);
    }
    // The usual case on a full machine, and much cheaper to see than the shadow.
    if !backfills || i64::from(queue.narrowest()?) > pool.free() {
        return None;
    }
    let shadow = pool.shadow(wanted)?;
    let until_shadow = shadow.time.saturating_sub(now);
    queue.first_fitting(pool.free(), |processors| {
        if i64::from(processors) <= shadow.extra { i64::MAX } else { until_shadow }
    })
}

/// Chooses a job when there are fences. A head that would run into one reserves nothing.
#[inline(never)]
fn choose_before_fences(queue: &BySize, pool: &Pool, now: i64) -> Option<Place> {
    let (head, wanted) = queue.head()?;
    if i64::from(queue.narrowest()?) > pool.free() {
        return None;
    }
    let rooms: Vec<_> =
        pool.fences.iter().map(|fence| (fence.at - now, pool.room_past(fence))).collect();
    let until_fence = |processors: u32| {
        rooms.iter().find(|room| i64::from(processors) > room.1).map_or(i64::MAX, |room| room.0)
    };
    let shadow = (i64::from(wanted) > pool.free()).then(|| pool.shadow(wanted)).flatten();
    let shadow = shadow.filter(|shadow| {
        (shadow.time - now).saturating_add(queue.limit(head)) <= until_fence(wanted)
    });
    queue.first_fitting(pool.free(), |processors| {
        let in_the_way = shadow.as_ref().filter(|shadow| i64::from(processors) > shadow.extra);
        in_the_way.map_or(i64::MAX, |shadow| shadow.time - now).min(until_fence(processors))
    })
}

/// The head of the queue, and its shadow time.
pub(super) fn planned(state: &State) -> Option<(Job, i64)> {
    let Resources::Pool(pool) = &state.resources else { return None };
    let queued = state.jobs.iter().filter(|(_, job)| job.stage == Stage::Queued);
    let head = state.jobs[queued.map(|(slot, _)| state.jobs.turn(slot)).min()?.slot].request.job;
    let fits = i64::from(head.processors) <= pool.free();
    Some((head, if fits { state.now } else { pool.shadow(head.processors)?.time }))
}
