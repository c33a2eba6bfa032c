//! Where an allocation stands on its schedule and its ladder.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use purser_domain::{Fraction, Minutes};
use purser_platform::{Actor, Error, Portal, Result};
use purser_rules::schedule::{Cut, ceiling_on};
use schemars::JsonSchema;
use serde::Serialize;

use super::allocations::Allocation;
use crate::ledger::books;
use crate::ledger::lapses::Lapses;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Outlook {
    /// In order, past ones too.
    pub checkpoints: Vec<Checkpoint>,
    pub steps: Vec<Step>,
    /// The factors that its ladder has started, by QOS.
    pub surcharges: BTreeMap<String, Fraction>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Checkpoint {
    pub last_day: NaiveDate,
    pub is_past: bool,
    /// The part of the award that may not be spent until this day is over.
    pub kept_for_later: Minutes,
    /// How much more has to be used by this day for nothing to lapse.
    pub shortfall: Minutes,
    /// What lapsed, or what will if nothing more is used. A waived cut is not taken.
    pub cut: Minutes,
    /// Why a manager waived the cut.
    pub waived_because: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LadderStep")]
pub struct Step {
    /// The share of the award.
    pub at: Fraction,
    /// The debit at which it is reached, as things stand today.
    pub at_debit: Minutes,
    pub is_reached: bool,
    pub effect: String,
}

impl Outlook {
    pub fn next_checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoints.iter().find(|checkpoint| !checkpoint.is_past)
    }
}

impl Checkpoint {
    pub fn threatens(&self) -> bool {
        !self.is_past && self.cut > Minutes::ZERO && self.waived_because.is_none()
    }
}

pub async fn of(portal: &Portal, actor: &Actor, allocation: &Allocation) -> Result<Outlook> {
    if actor.require_sight(allocation.project_id, "allocation").is_err() {
        super::allocations::get(portal, actor, allocation.id).await?;
    }
    if allocation.schedule.is_none() && allocation.ladder.is_none() {
        return Ok(Outlook::default());
    }
    let (rules, now, db) = (&allocation.rules, portal.now(), &mut *portal.db.acquire().await?);
    let stored = books::allocations_of(db, &[allocation.project_id]).await?;
    let stored =
        stored.iter().find(|one| one.id == allocation.id).ok_or(Error::NotFound("allocation"))?;
    let (award, today) = (stored.award(), rules.calendar.day(now));
    let lapses = Lapses::read(db, rules, stored).await?;
    let all = rules
        .schedule_for(&award)
        .map(|schedule| schedule.checkpoints(&award.period, rules.calendar))
        .unwrap_or_default();
    let checkpoints = all.iter().map(|checkpoint| {
        let last_day = checkpoint.last_day;
        let until_then = lapses.history.iter().filter(|day| day.day <= last_day);
        let awarded = until_then.map(|day| day.awarded).sum();
        let cut = lapses.cuts.iter().find(|cut| cut.last_day == last_day);
        let part = |part: fn(&Cut) -> Minutes| cut.map(part).unwrap_or_default();
        Checkpoint {
            last_day,
            is_past: last_day < today,
            kept_for_later: awarded - ceiling_on(&all, last_day).of(awarded),
            shortfall: part(|cut| cut.shortfall),
            cut: part(|cut| cut.amount),
            waived_because: lapses.waivers.get(&last_day).cloned(),
        }
    });
    let steps = rules.ladder_for(&award).into_iter().flat_map(|ladder| &ladder.steps);
    let steps = steps.zip(stored.limits(rules, allocation.overdraft, now).thresholds).map(
        |(step, at_debit)| Step {
            at: step.at,
            at_debit,
            is_reached: stored.debit >= at_debit,
            effect: step.in_words(),
        },
    );
    let surcharges = sqlx::query!(
        "select qos, factor from surcharges where allocation_id = $1 and until is null",
        stored.id.0
    );
    let surcharges = surcharges
        .fetch_all(db)
        .await?
        .into_iter()
        .filter_map(|row| Some((row.qos, row.factor.parse().ok()?)));
    Ok(Outlook {
        checkpoints: checkpoints.collect(),
        steps: steps.collect(),
        surcharges: surcharges.collect(),
    })
}
