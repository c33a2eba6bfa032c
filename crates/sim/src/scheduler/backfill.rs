//! Plans starts on time limits, in order of priority, and starts what that leaves room for.

use super::Outcome;
use crate::live::Slot;
use crate::resources::{Booking, Claim, Sight};
use crate::settings::{Backfill, Plan, Seconds};
use crate::state::State;
use crate::{Job, Policy, Settings};

#[derive(Clone, Debug)]
pub(super) struct Backfiller {
    settings: Backfill,
    /// EASY reserves only for the first job of each partition.
    only_heads: bool,
    /// Whether a kept start might now be earlier.
    has_new_room: bool,
    /// The jobs that this pass sees.
    seen: Vec<Seen>,
    reserved_lanes: Vec<(u32, Option<u32>)>,
    /// The last job that this pass looked for a start for, and where it found one. Jobs come in
    /// runs that are all alike.
    last_search: Option<(Claim, Option<i64>)>,
    /// How many it has seen of each user, association and partition, and of each block.
    tallies: [Vec<u32>; 4],
}

#[derive(Clone, Copy, Debug)]
struct Seen {
    index: usize,
    slot: Slot,
    processors: u32,
    may_reserve: bool,
}

fn tally(counts: &mut Vec<u32>, index: u32) -> &mut u32 {
    if counts.len() <= index as usize {
        counts.resize(index as usize + 1, 0);
    }
    &mut counts[index as usize]
}

impl Backfiller {
    pub fn new(all: &Settings) -> Option<Self> {
        let own = all.backfill;
        let exact = Backfill { resolution: Seconds(0), end_grouping: Seconds(0), ..own };
        let classic =
            Backfill { window: Seconds(0), duration: Seconds(0), reserve_above: 0, ..exact };
        let settings = match all.scheduler {
            Policy::Fcfs => return None,
            Policy::Easy => Backfill { plan: Plan::Rebuild, ..classic },
            Policy::Conservative => Backfill { plan: Plan::Compress, ..classic },
            Policy::Slurm if !own.enabled => return None,
            Policy::Slurm if own.plan == Plan::Rebuild => own,
            // A start that is kept must be one that can be met to the second.
            Policy::Slurm => exact,
        };
        Some(Self {
            settings,
            only_heads: all.scheduler == Policy::Easy,
            has_new_room: false,
            seen: Vec::new(),
            reserved_lanes: Vec::new(),
            last_search: None,
            tallies: Default::default(),
        })
    }

    pub fn keeps_plan(&self) -> bool {
        self.settings.plan != Plan::Rebuild
    }

    pub fn period(&self) -> i64 {
        self.settings.interval.0 + self.settings.duration.0
    }

    pub fn room_changed(&mut self) {
        self.has_new_room = true;
    }

    fn sight(&self, now: i64) -> Sight {
        Sight {
            now,
            from: now,
            horizon: self
                .settings
                .window
                .bound()
                .map_or(i64::MAX, |window| now.saturating_add(window)),
            resolution: self.settings.resolution.0.max(1),
            end_grouping: self.settings.end_grouping.0,
        }
    }

    /// Fills `seen`, and returns whether some jobs came too late for this pass.
    fn select_candidates(&mut self, state: &State) -> bool {
        let Backfill { depth, depth_per_user, depth_per_association, depth_per_partition, .. } =
            self.settings;
        let depths = [depth_per_user, depth_per_association, depth_per_partition];
        let began = state.now.saturating_sub(self.settings.duration.0);
        let has_blocks = state.rules.settings.priority.blocks;
        self.seen.clear();
        self.reserved_lanes.clear();
        self.last_search = None;
        self.tallies.iter_mut().for_each(Vec::clear);
        let mut has_latecomers = false;
        for (index, entry) in state.ranked.entries().iter().enumerate() {
            let (slot, job) = (entry.turn.slot, &state.jobs[entry.turn.slot]);
            let is_full = depth > 0 && self.seen.len() >= depth as usize;
            if is_full && !self.keeps_plan() {
                break;
            }
            if job.booking.is_none() {
                has_latecomers |= job.since > began;
                if is_full || job.since > began || !state.counters.allow(job) {
                    continue;
                }
            }
            let [tallies @ .., blocks] = &mut self.tallies;
            if depths != [0; 3] && !(has_blocks && *tally(blocks, job.ageing_group) > 0) {
                let owners = [job.request.user, job.association, job.claim.partition];
                let bounded = || (0..3).filter(|&kind| depths[kind] > 0);
                let is_deep =
                    |kind: usize| *tally(&mut tallies[kind], owners[kind]) >= depths[kind];
                if job.booking.is_none() && bounded().any(is_deep) {
                    continue;
                }
                bounded().for_each(|kind| *tally(&mut tallies[kind], owners[kind]) += 1);
                if has_blocks {
                    *tally(blocks, job.ageing_group) = 1;
                }
            }
            let may_reserve = entry.priority > self.settings.reserve_above;
            self.seen.push(Seen { index, slot, processors: entry.processors, may_reserve });
        }
        has_latecomers
    }

    pub fn pass(&mut self, state: &mut State) -> Outcome {
        let has_more = self.select_candidates(state);
        let mut started = std::mem::take(&mut state.started);
        if self.keeps_plan() {
            self.revise(state, &mut started);
        } else {
            self.rebuild(state, &mut started);
        }
        Outcome { has_started: state.dequeue(started), has_more }
    }

    /// Each reservation only makes it harder for the jobs behind to start. So none is made until
    /// a job behind it could start without it, and most passes make very few.
    fn rebuild(&mut self, state: &mut State, started: &mut Vec<usize>) {
        let sight = self.sight(state.now);
        let (mut planned, mut misfit) = (0, None);
        'candidates: for candidate in 0..self.seen.len() {
            let Seen { index, slot, processors, .. } = self.seen[candidate];
            if i64::from(processors) > state.resources.free() {
                continue;
            }
            let claim = state.jobs[slot].claim;
            if misfit == Some(claim) || !state.counters.allow(&state.jobs[slot]) {
                continue;
            }
            if !state.resources.fits(&claim, &sight) {
                misfit = Some(claim);
                continue;
            }
            while planned < candidate {
                planned += 1;
                let is_booked = self.reserve(state, self.seen[planned - 1], &sight).is_some();
                if is_booked && !state.resources.fits(&claim, &sight) {
                    continue 'candidates;
                }
            }
            state.start_ranked(slot, state.resources.place(&claim, &sight));
            started.push(index);
            planned += 1;
        }
        state.resources.clear_plan();
    }

    fn reserve(&mut self, state: &mut State, seen: Seen, sight: &Sight) -> Option<Booking> {
        if !seen.may_reserve || self.reserved_lanes.len() >= state.resources.lanes() {
            return None;
        }
        let job = &state.jobs[seen.slot];
        let lane = job.claim.lane();
        if self.reserved_lanes.contains(&lane) || !state.counters.allow(job) {
            return None;
        }
        let from = match self.last_search.filter(|last| last.0 == job.claim && !self.keeps_plan()) {
            Some((_, found_from)) => found_from?,
            None => sight.from,
        };
        let booking = state.resources.earliest(&job.claim, &Sight { from, ..*sight });
        self.last_search = Some((job.claim, booking.as_ref().map(|booking| booking.found_from)));
        let booking = booking?;
        state.resources.book(&booking);
        self.reserved_lanes.extend(self.only_heads.then_some(lane));
        Some(booking)
    }

    /// Takes each job out of the plan and puts it back, never later than it was.
    fn revise(&mut self, state: &mut State, started: &mut Vec<usize>) {
        let sight = self.sight(state.now);
        let compresses =
            std::mem::take(&mut self.has_new_room) && self.settings.plan == Plan::Compress;
        state.resources.forget_before(state.now);
        for seen in std::mem::take(&mut self.seen) {
            let is_allowed = state.counters.allow(&state.jobs[seen.slot]);
            let kept = state.jobs[seen.slot].booking.as_ref().map(|booking| booking.start);
            let stands = is_allowed && kept.is_some_and(|start| start > state.now);
            if stands && !compresses && i64::from(seen.processors) > state.resources.free() {
                continue;
            }
            let old = state.jobs[seen.slot].booking.take();
            old.iter().for_each(|booking| state.resources.unbook(booking));
            let claim = state.jobs[seen.slot].claim;
            if is_allowed && state.resources.fits(&claim, &sight) {
                state.start_ranked(seen.slot, state.resources.place(&claim, &sight));
                started.push(seen.index);
            } else if let Some(old) = old.filter(|_| stands) {
                let sooner = Sight { horizon: old.start - 1, ..sight };
                let new = compresses.then(|| state.resources.earliest(&claim, &sooner)).flatten();
                let booking = new.map_or(old, Box::new);
                state.resources.book(&booking);
                state.jobs[seen.slot].booking = Some(booking);
            } else {
                state.jobs[seen.slot].booking = self.reserve(state, seen, &sight).map(Box::new);
            }
        }
    }

    fn kept<'a>(&self, state: &'a State) -> impl Iterator<Item = (Job, i64)> + 'a {
        let jobs = state.ranked.entries().iter().map(|entry| &state.jobs[entry.turn.slot]);
        jobs.filter_map(|job| Some((job.request.job, job.booking.as_ref()?.start)))
    }

    pub fn next_kept_start(&self, state: &State) -> Option<i64> {
        let starts = self.keeps_plan().then(|| self.kept(state))?.map(|(_, start)| start);
        starts.filter(|&start| start > state.now).min()
    }

    /// The planned start of each job that gets a reservation. The bookings stay in `state`.
    pub fn planned(&mut self, state: &mut State) -> Vec<(Job, i64)> {
        if self.keeps_plan() {
            return self.kept(state).collect();
        }
        self.select_candidates(state);
        let sight = self.sight(state.now);
        let plan = std::mem::take(&mut self.seen).into_iter().filter_map(|seen| {
            let booking = self.reserve(state, seen, &sight)?;
            Some((state.jobs[seen.slot].request.job, booking.start))
        });
        plan.collect()
    }
}
