//! Decides when passes run. One that could start nothing is skipped, and so is one that would find
//! everything as the last one left it: a quiet night costs no time.

mod backfill;
mod main_pass;
mod plain;
mod preemption;

use self::backfill::Backfiller;
use crate::live::Slot;
use crate::resources::Sight;
use crate::settings::Main;
use crate::state::State;
use crate::{Job, Policy, Settings};

/// While nothing happens, priorities are looked at ever less often: after this fraction of the
/// quiet time. Otherwise a job that can never start would keep the simulator busy for ever.
const QUIET_FRACTION: i64 = 32;

#[derive(Clone, Debug)]
pub(crate) struct Scheduler {
    policy: Policy,
    main: Main,
    backfiller: Option<Backfiller>,
    has_preemption: bool,
    /// The other policies make a pass after each event.
    is_pass_due: bool,
    event_pass: Timer,
    interval_pass: Timer,
    backfill_pass: Timer,
    /// When priorities may have changed the order.
    reranking: Timer,
    /// When a reservation ends or a kept start comes.
    opening: Timer,
    /// The earliest of the timers.
    next_time: Option<i64>,
    last_event: i64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Timer {
    due: Option<i64>,
    last: Option<i64>,
}

impl Timer {
    fn set(&mut self, time: i64) {
        self.due = Some(self.due.map_or(time, |due| due.min(time)));
    }

    /// Sets the timer to the first multiple of `period` from `now` on at which it has not rung.
    fn set_by_period(&mut self, now: i64, period: i64) {
        if self.due.is_none() {
            let from = if self.last == Some(now) { now.checked_add(1) } else { Some(now) };
            let period = period.max(1);
            self.due =
                from.and_then(|time| time.checked_add((period - time.rem_euclid(period)) % period));
        }
    }

    fn rings(&mut self, now: i64) -> bool {
        let rings = self.due.is_some_and(|due| due <= now);
        if rings {
            *self = Self { due: None, last: Some(now) };
        }
        rings
    }
}

impl Scheduler {
    pub fn new(settings: &Settings) -> Self {
        let mut main = settings.main;
        if settings.scheduler != Policy::Slurm {
            main = Main { depth: 0, interval_depth: 0, stops_at_unreserved: true, ..main };
        }
        Self {
            policy: settings.scheduler,
            main,
            backfiller: Backfiller::new(settings),
            has_preemption: settings.qos.values().any(|qos| !qos.preempts.is_empty()),
            is_pass_due: false,
            event_pass: Timer::default(),
            interval_pass: Timer::default(),
            backfill_pass: Timer::default(),
            reranking: Timer::default(),
            opening: Timer::default(),
            next_time: None,
            last_event: i64::MIN,
        }
    }

    pub fn is_pass_due(&self) -> bool {
        self.is_pass_due
    }

    pub fn next_time(&self) -> Option<i64> {
        self.next_time
    }

    fn passes_after_each_event(&self) -> bool {
        self.policy != Policy::Slurm && self.main.on_events
    }

    /// Whether a pass has work to do even when no job fits.
    fn acts_without_room(&self) -> bool {
        self.has_preemption || self.backfiller.as_ref().is_some_and(Backfiller::keeps_plan)
    }

    #[inline]
    pub fn arrive(&mut self, state: &mut State, slot: Slot) {
        self.last_event = state.now;
        if self.passes_after_each_event() && plain::arrive(state, slot, self.backfiller.is_some()) {
            return;
        }
        state.enqueue(slot);
        if self.passes_after_each_event() {
            state.is_settled = false;
            let fits = i64::from(state.jobs[slot].claim.processors) <= state.resources.free();
            // Only in the order of submission can a job that does not fit change nothing.
            self.is_pass_due |= fits || self.acts_without_room() || !state.is_first_come;
        } else {
            self.after_event(state.now, true);
        }
    }

    #[inline]
    pub fn room_changed(&mut self, state: &State) {
        self.last_event = state.now;
        if let Some(backfiller) = &mut self.backfiller {
            backfiller.room_changed();
        }
        if self.passes_after_each_event() {
            self.is_pass_due = true;
        } else {
            self.after_event(state.now, self.main.delays_ends);
        }
    }

    /// When the delay since the last main pass is over, unless the interval's pass comes first.
    /// That pass counts even where it was skipped, since Slurm skips none.
    fn after_delay(&self, now: i64) -> i64 {
        let (delay, interval) = (self.main.submit_delay.0, self.main.interval.0);
        if delay == 0 {
            return now;
        }
        let timed = (interval > 0).then(|| now.saturating_sub(now.rem_euclid(interval)));
        let next_timed = timed.map(|time| time.saturating_add(interval * i64::from(time < now)));
        let due = self.event_pass.last.max(timed).map_or(now, |last| last.saturating_add(delay));
        due.max(now).min(next_timed.unwrap_or(i64::MAX))
    }

    fn after_event(&mut self, now: i64, is_delayed: bool) {
        match self.main.on_events {
            true => self.event_pass.set(if is_delayed { self.after_delay(now) } else { now }),
            false => self.interval_pass.set_by_period(now, self.main.interval.0),
        }
        self.await_backfill(now);
        self.find_next_time();
    }

    fn await_backfill(&mut self, now: i64) {
        if let Some(backfiller) = self.backfiller.as_ref().filter(|_| self.policy == Policy::Slurm)
        {
            self.backfill_pass.set_by_period(now, backfiller.period());
        }
    }

    fn find_next_time(&mut self) {
        let timers =
            [self.event_pass, self.interval_pass, self.backfill_pass, self.reranking, self.opening];
        self.next_time = timers.into_iter().filter_map(|timer| timer.due).min();
    }

    /// A whole pass of one of the policies other than Slurm.
    #[inline]
    pub fn pass(&mut self, state: &mut State) {
        self.is_pass_due = false;
        match state.by_size.is_some() && state.urgent.is_empty() {
            true => plain::pass(state, self.backfiller.is_some()),
            false => self.general_pass(state),
        }
    }

    #[inline(never)]
    fn general_pass(&mut self, state: &mut State) {
        if !state.urgent.is_empty() && !start_urgent(state) {
            return self.look_ahead(state);
        }
        if state.by_size.is_some() {
            return plain::pass(state, self.backfiller.is_some());
        }
        if self.is_worth_a_pass(state) {
            self.rerank(state);
            self.main_pass(state, 0);
            if let Some(backfiller) = &mut self.backfiller {
                backfiller.pass(state);
            }
        }
        self.look_ahead(state);
    }

    #[inline(never)]
    pub fn on_time(&mut self, state: &mut State) {
        let now = state.now;
        let is_opening = self.opening.rings(now);
        if is_opening {
            self.room_changed(state);
        }
        if self.policy == Policy::Slurm {
            self.slurm_passes(state, is_opening);
        } else {
            if self.reranking.rings(now) && self.rerank(state) {
                self.room_changed(state);
            }
            if self.interval_pass.rings(now) {
                self.pass(state);
            }
        }
        self.look_ahead(state);
    }

    fn slurm_passes(&mut self, state: &mut State, is_opening: bool) {
        let now = state.now;
        self.reranking.rings(now);
        let is_worth_it = state.urgent.is_empty() && self.is_worth_a_pass(state);
        if is_worth_it && self.rerank(state) {
            self.interval_pass.set_by_period(now, self.main.interval.0);
            self.await_backfill(now);
        }
        let (by_event, by_interval) = (self.event_pass.rings(now), self.interval_pass.rings(now));
        let keeps_plan = self.backfiller.as_ref().is_some_and(Backfiller::keeps_plan);
        let backfills = self.backfill_pass.rings(now) || (is_opening && keeps_plan);
        if !state.urgent.is_empty() {
            if (by_event || by_interval) && start_urgent(state) {
                self.room_changed(state);
            }
            return;
        }
        if !is_worth_it {
            return;
        }
        if by_event || by_interval {
            let depth = if by_interval { self.main.interval_depth } else { self.main.depth };
            let outcome = self.main_pass(state, depth);
            if outcome.has_more && (outcome.has_started || !by_interval) {
                self.interval_pass.set_by_period(now, self.main.interval.0);
            }
            if outcome.has_started && !backfills {
                self.await_backfill(now);
            }
        }
        if let Some(backfiller) = self.backfiller.as_mut().filter(|_| backfills) {
            let outcome = backfiller.pass(state);
            if outcome.has_started || outcome.has_more {
                self.await_backfill(now);
            }
            if outcome.has_started {
                self.interval_pass.set_by_period(now, self.main.interval.0);
            }
        }
    }

    fn main_pass(&mut self, state: &mut State, depth: u32) -> Outcome {
        let mark = state.rules.settings.backfill.reserve_above;
        let stops_above = if self.main.stops_at_unreserved { 0 } else { mark };
        let outcome = main_pass::pass(state, depth, stops_above, self.has_preemption);
        if let Some(backfiller) = self.backfiller.as_mut().filter(|_| outcome.has_started) {
            backfiller.room_changed();
        }
        outcome
    }

    fn is_worth_a_pass(&self, state: &mut State) -> bool {
        !state.ranked.entries().is_empty()
            && (self.acts_without_room() || state.ranked.has_one_within(state.resources.free()))
    }

    fn rerank(&self, state: &mut State) -> bool {
        let mark = state.rules.settings.backfill.reserve_above;
        state.priorities.refresh(&mut state.ranked, &state.jobs, state.now, mark)
    }

    /// Sets the timers for what can happen without a submission or an end.
    fn look_ahead(&mut self, state: &mut State) {
        let now = state.now;
        (self.opening.due, self.reranking.due) = (None, None);
        if !state.ranked.entries().is_empty() || !state.urgent.is_empty() {
            let kept =
                self.backfiller.as_ref().and_then(|backfiller| backfiller.next_kept_start(state));
            let exempt = self.has_preemption.then(|| preemption::next_victim_time(state)).flatten();
            let times = [state.resources.next_reservation_end(now), kept, exempt];
            self.opening.due = times.into_iter().flatten().min();
        }
        if state.priorities.change_with_time() && self.is_worth_a_pass(state) {
            let pause = 1 + now.saturating_sub(self.last_event) / QUIET_FRACTION;
            if let Some(from) = now.checked_add(pause) {
                self.reranking.set_by_period(from, state.priorities.period());
            }
        }
        self.find_next_time();
    }

    pub fn planned(&self, mut state: State) -> Vec<(Job, i64)> {
        let Some(mut backfiller) = self.backfiller.clone() else { return Vec::new() };
        if state.by_size.is_some() {
            return plain::planned(&state).into_iter().collect();
        }
        self.rerank(&mut state);
        backfiller.planned(&mut state)
    }
}

#[derive(Clone, Copy, Default)]
struct Outcome {
    has_started: bool,
    /// There are jobs that the pass did not see.
    has_more: bool,
}

/// Starts urgent jobs, and returns whether all have started. They cancel every planned start.
fn start_urgent(state: &mut State) -> bool {
    let queued: Vec<Slot> = state.ranked.entries().iter().map(|entry| entry.turn.slot).collect();
    queued.into_iter().for_each(|slot| state.unbook(slot));
    let sight = Sight::exact(state.now);
    while let Some(&slot) = state.urgent.front() {
        let claim = state.jobs[slot].claim;
        if !state.resources.fits(&claim, &sight) {
            return false;
        }
        state.urgent.pop_front();
        state.start(slot, state.resources.place(&claim, &sight));
    }
    true
}
