//! Starts jobs in strict order of priority. The first that cannot start stops its partition, and
//! keeps that partition's nodes from the jobs of others. One that is over a limit stops nothing.

use super::{Outcome, preemption};
use crate::resources::Sight;
use crate::state::State;

/// Tries `depth` jobs, or all if it is 0. Only a priority above `stops_above` blocks other jobs.
pub(super) fn pass(state: &mut State, depth: u32, stops_above: u32, may_preempt: bool) -> Outcome {
    let sight = Sight::exact(state.now);
    let waiting = state.ranked.entries().len();
    let seen = if depth == 0 { waiting } else { waiting.min(depth as usize) };
    let mut has_more = seen < waiting;
    let (mut started, mut stopped) = (std::mem::take(&mut state.started), Vec::new());
    for index in 0..seen {
        let entry = state.ranked.entries()[index];
        let (slot, job) = (entry.turn.slot, &state.jobs[entry.turn.slot]);
        let claim = job.claim;
        if stopped.contains(&claim.lane()) || !state.counters.allow(job) {
            continue;
        }
        let booking = state.jobs[slot].booking.take();
        booking.iter().for_each(|booking| state.resources.unbook(booking));
        if state.resources.fits(&claim, &sight) {
            state.start_ranked(slot, state.resources.place(&claim, &sight));
        } else if may_preempt && let Some(placement) = preemption::make_room(state, slot) {
            state.start_ranked(slot, placement);
        } else {
            booking.iter().for_each(|booking| state.resources.book(booking));
            state.jobs[slot].booking = booking;
            if entry.priority > stops_above {
                if !state.resources.close(&claim) {
                    has_more = false;
                    break;
                }
                stopped.push(claim.lane());
            }
            continue;
        }
        started.push(index);
    }
    state.resources.reopen();
    Outcome { has_started: state.dequeue(started), has_more }
}
