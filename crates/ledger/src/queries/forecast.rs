//! What an allocation's schedule would hold back and take, if spending went on as it has lately.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::forecast::{CheckpointAhead, Spending};
use purser_domain::{AllocationId, Minutes, ProjectId};
use purser_platform::rules::Rules;
use purser_platform::{Portal, Result};
use purser_rules::Award;
use purser_rules::schedule::{Day, ceiling_on, cuts_after};

use crate::ledger::books;
use crate::ledger::lapses::Lapses;

/// What checkpoints go by. Totals are enough for those ahead, so a list reads no history.
pub(super) struct Totals {
    pub awarded: Minutes,
    pub used: Minutes,
    /// By earlier checkpoints, waived ones too.
    pub taken: Minutes,
}

pub(super) fn checkpoints_ahead(
    rules: &Rules,
    (award, spending): (&Award, &Spending),
    Totals { awarded, used, taken }: Totals,
    waived: &[NaiveDate],
    now: DateTime<Utc>,
) -> Vec<CheckpointAhead> {
    let Some(schedule) = rules.schedule_for(award) else { return Vec::new() };
    let (calendar, today) = (rules.calendar, rules.calendar.day(now));
    let mut ahead = schedule.checkpoints(&award.period, calendar);
    ahead.retain(|checkpoint| checkpoint.last_day >= today);
    let (mut history, mut so_far) = (vec![Day { day: today, awarded, used }], Minutes::ZERO);
    for day in ahead.iter().map(|checkpoint| checkpoint.last_day) {
        let by_then = spending.until(now, calendar.end_of(day));
        history.push(Day { day, awarded: Minutes::ZERO, used: by_then - so_far });
        so_far = by_then;
    }
    let cuts = cuts_after(taken, &ahead, &history, waived).into_iter();
    Vec::from_iter(cuts.map(|cut| CheckpointAhead {
        at: calendar.end_of(cut.last_day),
        kept_for_later: awarded - ceiling_on(&ahead, cut.last_day).of(awarded),
        cut: cut.lapsed(),
    }))
}

/// What the past checkpoints that were waived would have taken. The ledger has no entry for it.
pub(super) async fn spared(
    portal: &Portal,
    rules: &Rules,
    project: ProjectId,
    id: AllocationId,
) -> Result<Minutes> {
    let (today, db) = (rules.calendar.day(portal.now()), &mut *portal.db.acquire().await?);
    let all = books::allocations_of(db, &[project]).await?;
    let Some(stored) = all.iter().find(|one| one.id == id) else { return Ok(Minutes::ZERO) };
    let cuts = Lapses::read(db, rules, stored).await?.cuts.into_iter();
    Ok(cuts.filter(|cut| cut.is_waived && cut.last_day < today).map(|cut| cut.amount).sum())
}
