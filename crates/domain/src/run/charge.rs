//! What a run is charged and what is held for it, from its facts and a rate.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{Details, RunFacts, Segment};
use crate::amount::Minutes;
use crate::fraction::Exact;
use crate::price::{Allotment, Rate};
use crate::state::JobState;
use crate::tres::AllocTres;
use crate::weights::{Size, Weights};

/// The part of a segment that is billed: from the end of the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BilledPart {
    pub billing: i64,
    pub seconds: i64,
    pub computed: bool,
    pub tres: Option<AllocTres>,
}

text_enum! {
    pub enum Waiver {
        Denied = "denied",
        MachineFailure = "machine_failure",
    }
}

/// A billing, and the TRES that it is for.
type BilledSize<'a> = (i64, Option<&'a AllocTres>);

/// Jobs only shrink, so the larger of two sizes is the earlier one.
pub(super) fn is_larger(one: BilledSize, other: BilledSize) -> bool {
    let has_more = one.1.zip(other.1).is_some_and(|(one, other)| one.extent() > other.extent());
    one.0 > other.0 || has_more
}

impl RunFacts {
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
}
