//! Makes room for a job by stopping jobs of the QOS that its own may preempt.

use std::cmp::Reverse;

use crate::live::{LiveJob, Slot};
use crate::resources::{Placement, Sight};
use crate::state::State;

fn running(state: &State) -> impl Iterator<Item = (Slot, &LiveJob)> {
    state.runs.iter().map(|(slot, _)| (slot, &state.jobs[slot]))
}

fn safe_until(state: &State, job: &LiveJob) -> i64 {
    let qos = state.rules.qos.get(job.request.qos as usize);
    job.since.saturating_add(qos.map_or(0, |qos| qos.preempt_after.0))
}

/// When a running job next loses its protection.
pub(super) fn next_victim_time(state: &State) -> Option<i64> {
    running(state).map(|(_, job)| safe_until(state, job)).filter(|&time| time > state.now).min()
}

/// The jobs that may be preempted: the lowest QOS first, and then those that lose the least work.
fn candidates(state: &State, slot: Slot) -> Vec<Slot> {
    let (rules, own) = (&state.rules, state.jobs[slot].request.qos);
    let preempts = rules.qos.get(own as usize).map_or(&[][..], |qos| &qos.preempts);
    let weaker: Vec<u32> = preempts.iter().filter_map(|name| rules.names.qos.find(name)).collect();
    if weaker.is_empty() {
        return Vec::new();
    }
    // Two QOS that preempt each other would do so for ever.
    let mut victims: Vec<_> = running(state)
        .filter(|(_, job)| weaker.contains(&job.request.qos))
        .filter(|(_, job)| safe_until(state, job) <= state.now)
        .filter(|(_, job)| {
            let strikes_back = &rules.qos[job.request.qos as usize].preempts;
            strikes_back.iter().all(|name| name != rules.names.qos.name(own))
        })
        .collect();
    victims.sort_by_key(|(_, job)| {
        (rules.qos[job.request.qos as usize].priority, Reverse(job.since), job.serial)
    });
    victims.into_iter().map(|(slot, _)| slot).collect()
}

fn vacate(state: &mut State, slot: Slot) {
    let job = &state.jobs[slot];
    state.resources.vacate(slot, &job.claim, job.deadline());
}

fn restore(state: &mut State, slot: Slot) {
    let job = &state.jobs[slot];
    state.resources.occupy(slot, &job.claim, &job.placement, job.deadline());
}

/// Preempts only the jobs that must go for this one to fit, and none if it still would not fit.
pub(super) fn make_room(state: &mut State, slot: Slot) -> Option<Placement> {
    let (claim, sight) = (state.jobs[slot].claim, Sight::exact(state.now));
    let mut victims = candidates(state, slot);
    let last = victims.iter().position(|&victim| {
        vacate(state, victim);
        state.resources.fits(&claim, &sight)
    });
    let placement = last.map(|last| {
        victims.truncate(last + 1);
        victims.reverse();
        let placement = state.resources.place(&claim, &sight);
        state.resources.occupy(slot, &claim, &placement, i64::MAX);
        victims.retain(|&victim| {
            let job = &state.jobs[victim];
            let can_stay = state.resources.has_room(&job.claim, &job.placement);
            if can_stay {
                restore(state, victim);
            }
            !can_stay
        });
        state.resources.vacate(slot, &claim, i64::MAX);
        placement
    });
    for victim in victims {
        restore(state, victim);
        if placement.is_some() {
            state.preempt(victim);
        }
    }
    placement
}
