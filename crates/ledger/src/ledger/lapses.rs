//! Books what an allocation's schedule takes at each checkpoint, and corrects it after any later change.

use std::collections::BTreeMap;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use purser_domain::calendar::date;
use purser_domain::{AllocationId, Minutes};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Result, journal};
use purser_rules::schedule::{self, Checkpoint, Cut, Day};
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::PgConnection;

use super::books::{Allocation, Books};
use super::credit::{project_of, require_decider};

/// What an allocation's schedule takes, and what is booked for it.
#[derive(Default)]
pub struct Lapses {
    /// Of all checkpoints since its cut-over, those ahead too.
    pub cuts: Vec<Cut>,
    pub booked: BTreeMap<NaiveDate, Minutes>,
    pub history: Vec<Day>,
    pub waivers: BTreeMap<NaiveDate, String>,
}

pub(super) fn checkpoints(rules: &Rules, of: &Allocation) -> Vec<Checkpoint> {
    let award = of.award();
    let schedule = rules.schedule_for(&award);
    schedule.map(|schedule| schedule.checkpoints(&award.period, rules.calendar)).unwrap_or_default()
}

impl Lapses {
    pub async fn read(db: &mut PgConnection, rules: &Rules, of: &Allocation) -> Result<Self> {
        let (mut lapses, mut checkpoints) = (Self::default(), checkpoints(rules, of));
        // Nothing says when the amount from before a cut-over was spent.
        checkpoints
            .retain(|checkpoint| Some(rules.calendar.end_of(checkpoint.last_day)) >= of.cutover_at);
        if checkpoints.is_empty() && of.lapsed == Minutes::ZERO {
            return Ok(lapses);
        }
        // A refund counts when it is given, or it would lapse at once. A reservation counts from
        // its approval, when its credit is set aside.
        let rows = sqlx::query!(
            r#"select kind as "kind!", at, day, amount::bigint as "amount!: Minutes", reason from (
                select case when kind in ('grant', 'transfer', 'carry_in') then 'awarded'
                        when kind = 'expiry' then 'lapsed' else 'used' end as kind,
                    happened_at - interval '1 second' * (kind = 'opening')::int as at,
                    lapsed_on as day, amount, null as reason
                from entries where allocation_id = $1 and kind not in ('hold', 'charge')
                    and kind <> 'carry_out' and (kind <> 'expiry' or lapsed_on is not null)
                union all
                select 'used', null, day, sum(charged), null
                from daily_usage where allocation_id = $1 and user_id <> -1 group by day
                union all
                select 'used', started_at, null, held, null from runs where allocation_id = $1 and held > 0
                union all
                select 'used', min(happened_at), null, sum(amount), null from entries
                where allocation_id = $1 and block_id is not null and kind <> 'refund' group by block_id
                union all
                select 'used', null, day, sum(charged), null
                from storage_readings where project_id = $2 and allocation_id = $1 group by day
                union all
                select 'waived', null, last_day, 0, reason from waived_cuts where allocation_id = $1) facts"#,
            of.id.0,
            of.project_id.0
        );
        for row in rows.fetch_all(db).await? {
            let day = row.day.or(row.at.map(|at| rules.calendar.day(at))).unwrap_or_default();
            match row.kind.as_str() {
                "awarded" => {
                    lapses.history.push(Day { day, awarded: row.amount, used: Minutes::ZERO })
                }
                "used" => {
                    lapses.history.push(Day { day, awarded: Minutes::ZERO, used: row.amount })
                }
                "lapsed" => *lapses.booked.entry(day).or_default() += -row.amount,
                _ => _ = lapses.waivers.insert(day, row.reason.unwrap_or_default()),
            }
        }
        lapses.cuts = schedule::cuts(
            &checkpoints,
            &lapses.history,
            &Vec::from_iter(lapses.waivers.keys().copied()),
        );
        Ok(lapses)
    }

    /// For each checkpoint, how much more should have lapsed by `today` than is booked.
    pub fn differences(&self, today: NaiveDate) -> BTreeMap<NaiveDate, Minutes> {
        let mut differences =
            BTreeMap::from_iter(self.booked.iter().map(|(day, booked)| (*day, -*booked)));
        for cut in self.cuts.iter().filter(|cut| cut.last_day < today) {
            *differences.entry(cut.last_day).or_default() += cut.lapsed();
        }
        differences.retain(|_, difference| *difference != Minutes::ZERO);
        differences
    }
}

/// Whether a change that counts from `since` on can alter what has lapsed.
pub(super) fn is_affected(books: &Books, id: AllocationId, since: DateTime<Utc>) -> bool {
    let [first, today] = [since, books.now].map(|time| books.rules.calendar.day(time));
    first < today
        && checkpoints(&books.rules, books.allocation(id))
            .iter()
            .any(|checkpoint| (first..today).contains(&checkpoint.last_day))
}

/// Posts the difference between the lapses that are due and those booked. All that `books` has
/// posted for the allocation must be written by now.
pub(super) async fn settle(tx: &mut Tx, books: &mut Books, id: AllocationId) -> Result<()> {
    let (rules, allocation) = (books.rules.clone(), books.allocation(id));
    let today = rules.calendar.day(books.now);
    let next =
        checkpoints(&rules, allocation).into_iter().find(|checkpoint| checkpoint.last_day >= today);
    let lapses = Lapses::read(tx, &rules, allocation).await?;
    for (last_day, more) in lapses.differences(today) {
        let reason = match lapses.waivers.get(&last_day) {
            Some(reason) => format!("Waived: {reason}"),
            None if lapses.booked.contains_key(&last_day) => {
                "Corrected after a later change".to_owned()
            }
            None => format!("Too little was used by {}", date(last_day)),
        };
        books.post_lapse(
            id,
            (last_day, rules.calendar.end_of(last_day) - Duration::seconds(1)),
            more,
            reason,
        );
    }
    books.review_next_at(id, next.map(|checkpoint| rules.calendar.end_of(checkpoint.last_day)));
    Ok(())
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CutWaiver {
    /// That of the checkpoint, which may be past or ahead.
    pub last_day: NaiveDate,
    pub reason: String,
}

/// Lets an allocation keep what one checkpoint takes. A repeated request changes nothing.
pub async fn waive(
    portal: &Portal,
    actor: &Actor,
    id: AllocationId,
    waiver: &CutWaiver,
) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let (project, name) = project_of(&mut tx, actor, id).await?;
    require_decider(&mut tx, (actor, now), &[id]).await?;
    Checks::default().text("reason", &waiver.reason).finish()?;
    super::books::lock(&mut tx, &[project]).await?;
    let insert = sqlx::query!(
        "with due as (update allocations set review_at = 'epoch' where id = $1)
        insert into waived_cuts values ($1, $2, $3, $4) on conflict do nothing",
        id.0,
        waiver.last_day,
        actor.id.0,
        waiver.reason.trim()
    );
    let is_new = insert.execute(&mut *tx).await?.rows_affected() == 1;
    let books = Books::open(&mut tx, actor.id, now, &[project]).await?;
    let days = Vec::from_iter(
        checkpoints(&books.rules, books.find(id)?).iter().map(|checkpoint| checkpoint.last_day),
    );
    if !days.contains(&waiver.last_day) {
        let remedy = match Vec::from_iter(days.iter().map(NaiveDate::to_string)).join(", ") {
            days if days.is_empty() => {
                "This allocation has no checkpoints, so there is nothing to waive".to_owned()
            }
            days => format!("Give the last day of one of its checkpoints: {days}"),
        };
        return Err(Error::invalid("last_day", remedy));
    }
    books.close(&mut tx).await?;
    if is_new {
        let action = acts::cut_waived(date(waiver.last_day), id, name, waiver.reason.trim());
        journal::record(&mut tx, now, actor, &action).await?;
    }
    Ok(tx.commit().await?)
}
