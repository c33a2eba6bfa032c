//! A run's facts, and how reports merge into them whatever their order.

use std::cmp::Reverse;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::amount::Minutes;
use crate::fraction::Exact;
use crate::price::{Allotment, Rate};
use crate::state::JobState;
use crate::tres::AllocTres;
use crate::weights::{Size, Weights};

/// A finished `sacct` row. A run has one, or one more for each time that it was resized.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    pub state: JobState,
    /// Seconds since the run's start, as Slurm counts them: without time spent suspended.
    pub elapsed: i64,
    pub billing: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tres: Option<AllocTres>,
    /// Set where the export had no TRES, so that billing comes from the partition's weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub computed_from: Option<Size>,
    #[serde(default, with = "chrono::serde::ts_seconds_option")]
    pub submit: Option<DateTime<Utc>>,
    #[serde(default, with = "chrono::serde::ts_seconds_option")]
    pub end: Option<DateTime<Utc>>,
}

impl Segment {
    fn is_computed(&self) -> bool {
        self.computed_from.is_some()
    }

    fn ends_the_run(&self) -> bool {
        self.state != JobState::Resizing
    }

    /// Of two reports of one row, the greater counts. Any total order would make merging
    /// independent of order; this one prefers Slurm's own billing and the fuller report.
    fn rank(&self) -> impl Ord + use<> {
        (
            !self.is_computed(),
            self.ends_the_run(),
            self.elapsed,
            self.state,
            self.billing,
            self.end,
            self.tres.clone(),
        )
    }

    /// Rows are told apart by Submit. Where it is missing, a run has one last row, and each
    /// resize is known by its elapsed time.
    fn identity(&self) -> (Option<DateTime<Utc>>, Option<i64>) {
        (self.submit, (self.submit.is_none() && !self.ends_the_run()).then_some(self.elapsed))
    }
}

/// The part of a segment that is billed: from the end of the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BilledPart {
    pub billing: i64,
    pub seconds: i64,
    pub computed: bool,
    pub tres: Option<AllocTres>,
}

/// The size that a run was seen with after a resize.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenSize {
    /// The resize, in seconds after the run's start.
    pub since: i64,
    pub billing: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tres: Option<AllocTres>,
}

/// A billing, and the TRES that it is for.
type BilledSize<'a> = (i64, Option<&'a AllocTres>);

/// Jobs only shrink, so the larger of two sizes is the earlier one.
fn is_larger(one: BilledSize, other: BilledSize) -> bool {
    let has_more = one.1.zip(other.1).is_some_and(|(one, other)| one.extent() > other.extent());
    one.0 > other.0 || has_more
}

/// A run's billing at its start, and its time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hold {
    pub billing: i64,
    pub minutes: i64,
}

/// Facts that any report may know or lack. Only `qos` and `reservation` bear on the price.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Details {
    pub qos: Option<String>,
    pub reservation: Option<String>,
    /// The id as Slurm prints it, such as `16_3`, where that is not the raw id.
    pub label: Option<String>,
    pub name: Option<String>,
    pub node_list: Option<String>,
    pub exit_code: Option<String>,
    pub submitted_at: Option<DateTime<Utc>>,
    pub time_limit_minutes: Option<i64>,
    pub nodes: Option<i64>,
    pub cpus: Option<i64>,
    pub gpus: Option<i64>,
    pub memory_mib: Option<i64>,
    pub peak_memory_mib: Option<i64>,
    pub cpu_seconds: Option<i64>,
}

impl Details {
    /// Lists the run's reservations: several while Slurm has only shown the submitted list.
    pub fn reservations(&self) -> impl Iterator<Item = &str> {
        self.reservation.iter().flat_map(|list| list.split(','))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunFacts {
    pub details: Details,
    pub hold: Option<Hold>,
    /// Its TRES at the start.
    pub hold_tres: Option<AllocTres>,
    pub segments: Vec<Segment>,
    /// The hook confirmed that it denied the run, or `AdminComment` shows it.
    pub denied: bool,
    /// Its script or a step was started.
    pub launched: bool,
    /// In order of time.
    pub seen_sizes: Vec<SeenSize>,
}

impl RunFacts {
    /// Slurm launches a denied run if another prolog ends first, or a script drops the verdict.
    pub fn was_kept_from_running(&self) -> bool {
        self.denied && !self.launched
    }

    pub fn ran_despite_refusal(&self) -> bool {
        self.denied && self.launched
    }

    pub fn has_ended(&self) -> bool {
        self.was_kept_from_running() || self.has_last_row()
    }

    pub fn state(&self) -> JobState {
        let last_rows = self.segments.iter().filter(|segment| segment.ends_the_run());
        match last_rows.max_by_key(|segment| (segment.elapsed, segment.state)) {
            Some(last) => last.state,
            None if self.was_kept_from_running() => JobState::Cancelled,
            None => JobState::Running,
        }
    }

    pub fn elapsed(&self) -> Option<i64> {
        self.segments.iter().map(|segment| segment.elapsed).max()
    }

    pub fn ended_at(&self) -> Option<DateTime<Utc>> {
        self.segments.iter().filter(|row| row.ends_the_run()).filter_map(|row| row.end).max()
    }

    /// Whether Slurm's record of the end is known, which outranks every other report.
    pub fn has_last_row(&self) -> bool {
        self.segments.iter().any(Segment::ends_the_run)
    }

    pub fn merge(&mut self, other: Self) {
        let order = self.has_last_row().cmp(&other.has_last_row());
        let (mine, theirs) = (&mut self.details, other.details);
        merge_field(order, &mut mine.qos, theirs.qos);
        merge_field(order, &mut mine.reservation, theirs.reservation);
        merge_field(order, &mut mine.label, theirs.label);
        merge_field(order, &mut mine.name, theirs.name);
        merge_field(order, &mut mine.node_list, theirs.node_list);
        merge_field(order, &mut mine.exit_code, theirs.exit_code);
        merge_field(order, &mut mine.time_limit_minutes, theirs.time_limit_minutes);
        mine.nodes = mine.nodes.max(theirs.nodes);
        mine.cpus = mine.cpus.max(theirs.cpus);
        mine.gpus = mine.gpus.max(theirs.gpus);
        mine.memory_mib = mine.memory_mib.max(theirs.memory_mib);
        mine.peak_memory_mib = mine.peak_memory_mib.max(theirs.peak_memory_mib);
        mine.cpu_seconds = mine.cpu_seconds.max(theirs.cpu_seconds);
        mine.submitted_at = mine.submitted_at.into_iter().chain(theirs.submitted_at).min();

        self.hold = self.hold.into_iter().chain(other.hold).reduce(|one, other| Hold {
            billing: one.billing.max(other.billing),
            minutes: one.minutes.max(other.minutes),
        });
        let both = self.hold_tres.take().into_iter().chain(other.hold_tres);
        self.hold_tres = both.max_by_key(|tres| (tres.extent(), tres.clone()));
        self.denied |= other.denied;
        self.launched |= other.launched;

        self.seen_sizes.extend(other.seen_sizes);
        self.seen_sizes
            .sort_by_key(|size| (size.since, Reverse((size.billing, size.tres.clone()))));
        self.seen_sizes.dedup_by_key(|size| size.since);

        self.segments.extend(other.segments);
        self.segments.sort_by_key(|segment| (segment.identity(), Reverse(segment.rank())));
        self.segments.dedup_by_key(|segment| segment.identity());
    }

    /// Sets a running job's time limit. Unlike a merge, this can lower it.
    pub fn follow_time_limit(&mut self, minutes: i64) {
        if let Some(hold) = self.hold.filter(|_| !self.has_ended()) {
            self.hold = Some(Hold { minutes, ..hold });
            self.details.time_limit_minutes = Some(minutes);
        }
    }

    /// Gives rows without TRES their billing. One that is `known` keeps what it has, so that a
    /// repeated import costs the same after the weights have changed.
    pub fn compute_billing(&mut self, weights: &Weights, known: &[Segment]) {
        // Rows of earlier releases lack the nodes.
        let without_nodes = |size: Size| Size { nodes: 0, ..size };
        for segment in &mut self.segments {
            if let Some(size) = segment.computed_from {
                let is_same = |other: &&Segment| {
                    other.computed_from.map(without_nodes) == Some(without_nodes(size))
                };
                segment.billing =
                    known.iter().find(is_same).map_or(weights.billing(size), |known| known.billing);
            }
        }
    }

    pub fn billed_parts(&self, started_at: DateTime<Utc>) -> Vec<BilledPart> {
        let mut segments: Vec<&Segment> = self.segments.iter().collect();
        segments
            .sort_by_key(|row| (row.elapsed, row.ends_the_run(), row.is_computed(), row.submit));
        let mut parts = Vec::new();
        let mut billed_until = 0;
        for segment in segments {
            let seconds = (segment.elapsed - billed_until).max(0);
            if seconds > 0 || parts.is_empty() {
                let is_first =
                    parts.is_empty() && segment.submit.is_none_or(|submit| submit <= started_at);
                let seen = match is_first {
                    true => self.first_size(),
                    false => self.size_since(billed_until),
                };
                // When a job ends, Slurm 26.05 can write its last size over that of an earlier row.
                let recorded = (segment.billing, segment.tres.as_ref());
                let seen =
                    seen.filter(|seen| !segment.ends_the_run() && is_larger(*seen, recorded));
                let (computed, (billing, tres)) =
                    (segment.is_computed() && seen.is_none(), seen.unwrap_or(recorded));
                parts.push(BilledPart { billing, seconds, computed, tres: tres.cloned() });
            }
            // The next row's elapsed time includes all of this one's span, suspended or not.
            let span = segment.end.map_or(0, |end| (end - started_at).num_seconds());
            billed_until = billed_until.max(segment.elapsed).max(span);
        }
        // Slurm counts whole seconds, and a refused job must not get a part of one for free.
        if let ([only], true) = (&mut parts[..], self.ran_despite_refusal()) {
            only.seconds = only.seconds.max(1);
        }
        parts
    }

    /// Why the run costs nothing whatever it used, if so.
    pub fn waiver(&self) -> Option<Waiver> {
        match self.state().is_machine_failure() {
            _ if self.was_kept_from_running() => Some(Waiver::Denied),
            true => Some(Waiver::MachineFailure),
            false => None,
        }
    }

    /// What a part had. Without TRES of its own, the run's details tell, unless it was resized.
    pub fn allotment(&self, part: &BilledPart) -> Allotment {
        let Details { cpus, gpus, nodes, memory_mib, .. } = self.details;
        if part.tres.is_some() || !self.segments.iter().all(Segment::ends_the_run) {
            return Allotment::new(part.billing, part.tres.clone());
        }
        // Where Slurm listed the cores, it listed any memory and GPUs too.
        let none = cpus.filter(|_| !part.computed).map(|_| 0);
        let amounts = [
            ("cpu", cpus),
            ("node", nodes),
            ("mem", memory_mib.or(none)),
            ("gres/gpu", gpus.or(none)),
        ];
        let known = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
        Allotment { billing: part.billing, tres: AllocTres::of(known), is_whole: false }
    }

    fn units_of(&self, parts: &[BilledPart], rate: &Rate) -> Option<Exact> {
        let allotment = |part: &BilledPart| match rate.per_hour {
            Some(_) => self.allotment(part),
            None => Allotment::new(part.billing, None),
        };
        let allotments = Vec::from_iter(parts.iter().map(allotment));
        rate.units(allotments.iter().zip(parts.iter().map(|part| part.seconds)))
    }

    /// The finished rows. Once the run has ended, the last is lengthened to the rate's minimum.
    pub fn charged_parts(&self, started_at: DateTime<Utc>, rate: &Rate) -> Vec<BilledPart> {
        let mut parts = self.billed_parts(started_at);
        let seconds: i64 = parts.iter().map(|part| part.seconds).sum();
        let has_run = self.has_last_row() && self.state() != JobState::Revoked;
        if let Some(last) = parts.last_mut().filter(|_| has_run) {
            last.seconds += rate.charged_seconds(seconds) - seconds;
        }
        parts
    }

    /// The price of all finished rows in units, unrounded. `None` if the rate needs a missing fact.
    pub fn units(&self, started_at: DateTime<Utc>, rate: &Rate) -> Option<Exact> {
        match self.waiver() {
            Some(_) => Some(Exact::whole(0)),
            None => self.units_of(&self.charged_parts(started_at, rate), rate),
        }
    }

    pub fn charge(&self, started_at: DateTime<Utc>, rate: &Rate) -> Option<Minutes> {
        self.units(started_at, rate).map(|units| rate.amount(units))
    }

    /// What a run that goes on may still use: its present size until its time limit.
    pub fn held_part(&self, started_at: DateTime<Utc>, rate: &Rate) -> Option<BilledPart> {
        let hold = self.hold.filter(|_| !self.has_ended())?;
        let parts = self.billed_parts(started_at);
        let last_resize = self.resizes(started_at).max();
        let seen = last_resize.and_then(|at| self.size_since((at - started_at).num_seconds()));
        let last = parts.last().map(|part| (part.billing, part.tres.as_ref()));
        let (billing, tres) = seen.or(last).or(self.first_size())?;
        let used: i64 = parts.iter().map(|part| part.seconds).sum();
        let seconds = (rate.charged_seconds(hold.minutes * 60) - used).max(0);
        Some(BilledPart { billing, seconds, computed: false, tres: tres.cloned() })
    }

    /// `None` if the rate needs a missing fact.
    pub fn held(&self, started_at: DateTime<Utc>, rate: &Rate) -> Option<Minutes> {
        let Some(part) = self.held_part(started_at, rate) else { return Some(Minutes::ZERO) };
        self.units_of(&[part], rate).map(|units| rate.amount(units))
    }

    /// What it had when it started, if it placed a hold.
    pub fn first_allotment(&self) -> Option<Allotment> {
        let (billing, tres) = self.first_size()?;
        Some(self.allotment(&BilledPart {
            billing,
            seconds: 0,
            computed: false,
            tres: tres.cloned(),
        }))
    }

    fn first_size(&self) -> Option<BilledSize<'_>> {
        self.hold.map(|hold| (hold.billing, self.hold_tres.as_ref()))
    }

    fn size_since(&self, second: i64) -> Option<BilledSize<'_>> {
        let seen = self.seen_sizes.iter().find(|size| size.since == second);
        seen.map(|size| (size.billing, size.tres.as_ref()))
    }

    /// When the run was resized. Unlike in Slurm 22.05, in 24.11 the next row starts at that moment.
    pub fn resizes(&self, started_at: DateTime<Utc>) -> impl Iterator<Item = DateTime<Utc>> {
        let resized = self.segments.iter().filter(|row| !row.ends_the_run());
        resized.map(move |row| row.end.unwrap_or(started_at + TimeDelta::seconds(row.elapsed)))
    }

    /// Turns the facts of a row that started at `row_start` into facts of `run`, which started at
    /// `run_start` and may since have been resized.
    pub fn count_from(&mut self, row_start: DateTime<Utc>, run: &Self, run_start: DateTime<Utc>) {
        let after_start = |time: DateTime<Utc>| (time - run_start).num_seconds();
        let offset = after_start(row_start);
        self.segments.iter_mut().for_each(|row| row.elapsed += offset);
        self.seen_sizes.iter_mut().for_each(|size| size.since += offset);

        let Some(hold) = &mut self.hold else { return };
        let earlier = run.billed_parts(run_start);
        // In Slurm 22.05 a later row shows its resize only as its Submit, and `squeue` never does.
        let submitted = self.details.submitted_at.map_or(0, after_start);
        let has_shrunk = earlier.last().is_some_and(|part| {
            is_larger((part.billing, part.tres.as_ref()), (hold.billing, self.hold_tres.as_ref()))
        });
        let since = match offset.max(submitted) {
            0 if has_shrunk => run.resizes(run_start).max().map_or(0, after_start),
            since => since,
        };
        if since > 0 {
            self.seen_sizes.push(SeenSize {
                since,
                billing: hold.billing,
                tres: self.hold_tres.take(),
            });
            let first =
                run.hold.map(|hold| hold.billing).or(earlier.first().map(|part| part.billing));
            hold.billing = first.unwrap_or(hold.billing);
        }
    }
}

/// The side that outranks the other wins where it knows the value; equals agree on the greater.
fn merge_field<T: Ord>(order: std::cmp::Ordering, mine: &mut Option<T>, theirs: Option<T>) {
    *mine = match order {
        std::cmp::Ordering::Greater => mine.take().or(theirs),
        std::cmp::Ordering::Less => theirs.or(mine.take()),
        std::cmp::Ordering::Equal => mine.take().max(theirs),
    };
}

text_enum! {
    pub enum Waiver {
        Denied = "denied",
        MachineFailure = "machine_failure",
    }
}

text_enum! {
    /// Whether a run's cost is on an allocation, and if not, why.
    pub enum Standing {
        Booked = "booked",
        /// Nobody has confirmed which resource its partition spends.
        Unconfirmed = "unconfirmed",
        /// Its rate needs a TRES that no report of it has given.
        Unpriced = "unpriced",
        /// No allocation covers its start.
        Uncovered = "uncovered",
        /// Its project needs no allocation, and has none.
        Exempt = "exempt",
        /// It is part of the amount that was already spent at the allocation's cut-over.
        BeforeCutover = "before_cutover",
    }
}

impl Standing {
    /// Whether somebody has to act before the usage can be booked.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Unconfirmed | Self::Unpriced | Self::Uncovered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate::billing(crate::Resource::Cpu, crate::Factors::STANDARD);

    fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
    }

    fn row(state: JobState, submit: Option<i64>, end: i64, elapsed: i64, billing: i64) -> RunFacts {
        let (submit, end) = (submit.map(at), Some(at(end)));
        let segment =
            Segment { state, elapsed, billing, tres: None, computed_from: None, submit, end };
        RunFacts { segments: vec![segment], ..RunFacts::default() }
    }

    fn merged(reports: &[&RunFacts]) -> RunFacts {
        let mut facts = RunFacts::default();
        reports.iter().for_each(|&report| facts.merge(report.clone()));
        facts
    }

    fn charge(reports: &[&RunFacts]) -> i64 {
        let backwards: Vec<_> = reports.iter().rev().copied().collect();
        assert_eq!(merged(reports), merged(&backwards));
        merged(reports).charge(at(0), &RATE).unwrap().0
    }

    #[test]
    fn a_resized_run_is_billed_from_the_end_of_each_row_and_rounded_once() {
        let before = row(JobState::Resizing, Some(0), 4, 4, 4);
        let after = row(JobState::Completed, Some(4), 15, 15, 3);
        // 4 × 4 + 3 × 11 = 49 billed seconds.
        assert_eq!(charge(&[&before, &after]), 1);
    }

    #[test]
    fn time_suspended_is_left_out_on_both_sides_of_a_resize() {
        let before = row(JobState::Resizing, Some(0), 600, 540, 4);
        let after = row(JobState::Completed, Some(600), 1800, 1680, 2);
        assert_eq!(charge(&[&before, &after]), 4 * 9 + 2 * 18);
    }

    #[test]
    fn the_same_rows_with_and_without_submit_are_billed_once() {
        let rows = [
            row(JobState::Resizing, Some(0), 600, 600, 4),
            row(JobState::Resizing, None, 600, 600, 4),
            row(JobState::Completed, Some(600), 1800, 1800, 2),
            row(JobState::Completed, None, 1800, 1800, 2),
        ];
        assert_eq!(charge(&rows.each_ref()), 4 * 10 + 2 * 20);
    }

    #[test]
    fn slurms_own_billing_outranks_a_computed_one() {
        let measured = row(JobState::Completed, Some(0), 60, 60, 2);
        let mut computed = row(JobState::Completed, Some(0), 60, 60, 9);
        computed.segments[0].computed_from = Some(Size { cpus: 9, ..Size::default() });
        assert_eq!(charge(&[&computed, &measured]), 2);
        computed.segments[0].submit = None;
        assert_eq!(charge(&[&computed, &measured]), 2);
    }

    #[test]
    fn machine_failures_and_denied_runs_cost_nothing() {
        assert_eq!(charge(&[&row(JobState::NodeFail, Some(0), 600, 600, 4)]), 0);
        assert_eq!(charge(&[&row(JobState::BootFail, Some(0), 600, 600, 4)]), 0);
        let cancelled = row(JobState::Cancelled, Some(0), 2, 2, 64);
        assert_eq!(charge(&[&cancelled]), 3);
        assert_eq!(charge(&[&cancelled, &RunFacts { denied: true, ..RunFacts::default() }]), 0);
    }

    #[test]
    fn a_denied_run_that_was_launched_pays_for_at_least_a_second() {
        let denial = RunFacts { denied: true, ..RunFacts::default() };
        for (seconds, minutes) in [(0, 2), (3, 4)] {
            let row = row(JobState::Cancelled, Some(0), seconds, seconds, 64);
            assert_eq!(charge(&[&denial, &RunFacts { launched: true, ..row }]), minutes);
        }
    }

    fn hold(billing: i64) -> RunFacts {
        RunFacts { hold: Some(Hold { billing, minutes: 60 }), ..RunFacts::default() }
    }

    #[test]
    fn after_a_resize_the_hold_is_for_the_new_size_and_the_time_that_is_left() {
        let resize = row(JobState::Resizing, Some(0), 600, 600, 4);
        let end = row(JobState::Completed, Some(600), 900, 900, 2);
        let held = |reports: &[&RunFacts]| merged(reports).held(at(0), &RATE).unwrap().0;
        assert_eq!(
            [held(&[&hold(4)]), held(&[&hold(4), &resize]), held(&[&end, &hold(4)])],
            [240, 200, 0]
        );
        // With a start of its own, and as `squeue` shows it.
        for row_start in [600, 0] {
            let mut smaller = hold(2);
            smaller.count_from(at(row_start), &merged(&[&hold(4), &resize]), at(0));
            assert_eq!(held(&[&hold(4), &resize, &smaller]), 100);
        }
    }

    #[test]
    fn a_size_that_was_seen_outranks_a_row_that_was_rewritten() {
        let seen = RunFacts {
            seen_sizes: vec![SeenSize { since: 60, billing: 20, tres: None }],
            ..hold(30)
        };
        let rows = [
            row(JobState::Resizing, Some(0), 60, 60, 10),
            row(JobState::Resizing, Some(60), 120, 120, 10),
            row(JobState::Completed, Some(120), 180, 180, 10),
        ];
        assert_eq!(charge(&[&seen, &rows[0], &rows[1], &rows[2]]), 60);
    }
}
