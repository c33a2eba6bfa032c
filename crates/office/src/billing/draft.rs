//! Works out a month's lines: its own usage, and whatever has changed in the closed months before it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, Days, Duration, NaiveDate, Utc};
use purser_domain::{Fraction, Month, ProjectId, Resource};
use purser_platform::bulk::column;
use purser_platform::{Error, Result};
use purser_rules::Rules;
use purser_rules::fees::FeeFor;
use sqlx::PgConnection;

use super::WHOLE;
use super::lines::{self, Item, LineKind, Quantities};
use super::payers::Payers;

/// The first day that a price holds for. Usage is summed by day, so a day has the price of its start.
pub(super) fn first_priced_day(rules: &Rules, since: Option<DateTime<Utc>>) -> NaiveDate {
    rules.calendar.day(since.unwrap_or(DateTime::UNIX_EPOCH) - Duration::seconds(1)) + Days::new(1)
}

struct Draft<'a> {
    rules: &'a Rules,
    projects: Option<&'a [ProjectId]>,
    /// The month itself, after the closed ones before it.
    months: Vec<NaiveDate>,
    payers: Payers,
    due: Quantities,
}

/// With `projects`, the lines that belong to no project are left out.
pub(super) async fn of(
    db: &mut PgConnection,
    (rules, now): (&Rules, DateTime<Utc>),
    month: Month,
    projects: Option<&[ProjectId]>,
) -> Result<Quantities> {
    let closed = sqlx::query_scalar!("select month from closed_months order by month")
        .fetch_all(&mut *db)
        .await?;
    let closed = Vec::from_iter(closed.into_iter().map(Month::from));
    let months = closed
        .iter()
        .filter(|other| **other < month)
        .chain([&month])
        .map(|month| month.first_day())
        .collect();
    let mut draft = Draft {
        rules,
        projects,
        months,
        payers: Payers::read(db, projects).await?,
        due: Quantities::new(),
    };
    let billed = lines::stored(db, &closed, projects).await?;
    draft.add_usage(db, month, &billed).await?;
    draft.add_fees(db, month).await?;
    let mut due = draft.due;
    for (item, quantity) in
        billed.iter().filter(|(item, _)| item.project.is_some() && item.used_in < month)
    {
        *due.entry(item.clone()).or_default() -= quantity;
    }
    // While the month before is open too, corrections will go on that one.
    if month.last_day() >= rules.calendar.day(now) && !closed.contains(&month.previous()) {
        due.retain(|item, _| item.used_in == month);
    }
    if projects.is_none() {
        add_adjustments(db, month, &mut due).await?;
        add_free_tiers(rules, month, &billed, &mut due)?;
    }
    due.retain(|_, quantity| *quantity != 0);
    Ok(due)
}

impl Draft<'_> {
    /// Adds a quantity once for each payer of that day.
    fn split(&mut self, project: ProjectId, day: NaiveDate, item: &Item, quantity: i64) {
        for (cost_centre, basis_points) in self.payers.on(project, day) {
            *self.due.entry(Item { cost_centre, basis_points, ..item.clone() }).or_default() +=
                quantity;
        }
    }

    async fn add_usage(
        &mut self,
        db: &mut PgConnection,
        month: Month,
        billed: &Quantities,
    ) -> Result<()> {
        // Jobs that were billed as exempt stay billed when their project comes to need an allocation.
        let exempt = billed
            .keys()
            .filter(|item| item.kind == LineKind::Exempt)
            .map(|item| (item.project, item.used_in.first_day()));
        let exempt = Vec::from_iter(BTreeSet::from_iter(exempt));
        let changes = self
            .rules
            .prices
            .iter()
            .map(|price| first_priced_day(self.rules, price.since))
            .chain(self.payers.dates());
        let rows = sqlx::query!(
            r#"select project_id as "project!: ProjectId", kind as "kind!", unit as "unit!: Resource",
                min(day) as "day!", sum(amount)::bigint as "amount!"
            from (
                select project_id, day, case standing when 'booked' then 'usage' else 'exempt' end as kind,
                    coalesce(unit, resource) as unit, charged - refunded as amount
                from daily_usage join partitions t on t.id = partition_id
                where (standing in ('booked', 'exempt')
                    and coalesce(allocation_id, 0) not in (select id from allocations where not is_billed)) or (standing = 'uncovered'
                    and (project_id, date_trunc('month', day::timestamp)::date) in (select * from unnest($6::int[], $7::date[])))
                union all
                select r.project_id, day, 'storage', resource, charged
                from storage_readings r join allocations a on a.id = allocation_id where is_billed) used,
                lateral (select day - date_part('day', day::timestamp)::int + 1 as month) m
            where day between $1 and $2 and month = any($3) and is_among(project_id, $4)
            group by 1, 2, 3, month, width_bucket(day, $5::date[])"#,
            self.months[0],
            month.last_day(),
            &self.months,
            self.projects as _,
            &Vec::from_iter(BTreeSet::from_iter(changes)),
            &column(&exempt, |pair| pair.0) as _,
            &column(&exempt, |pair| pair.1)
        );
        for row in rows.fetch_all(db).await? {
            let Some(price) = self.rules.price_at(row.unit, self.rules.calendar.midnight(row.day))
            else {
                continue;
            };
            let item = Item {
                cost_centre: None,
                currency: price.currency.clone(),
                project: Some(row.project),
                used_in: row.day.into(),
                kind: row.kind.parse().map_err(Error::internal)?,
                unit: Some(row.unit),
                reason: None,
                parts: self.rules.units.parts(row.unit),
                price: price.per_unit,
                basis_points: WHOLE,
            };
            self.split(row.project, row.day, &item, row.amount);
        }
        Ok(())
    }

    async fn add_fees(&mut self, db: &mut PgConnection, month: Month) -> Result<()> {
        if self.rules.fees.is_empty() {
            return Ok(());
        }
        let active = sqlx::query!(
            r#"select project_id as "project: ProjectId", month as "month!", count(distinct user_id) as "users!"
            from daily_usage, lateral (select day - date_part('day', day::timestamp)::int + 1 as month) m
            where day between $1 and $2 and month = any($3) and is_among(project_id, $4) and runs > 0
                and standing <> 'before_cutover' and project_id in (select project_id from project_payers)
            group by 1, 2"#,
            self.months[0],
            month.last_day(),
            &self.months,
            self.projects as _
        );
        for row in active.fetch_all(db).await? {
            let used_in = Month::from(row.month);
            let has_payer = self
                .payers
                .on(row.project, used_in.last_day())
                .iter()
                .any(|share| share.0.is_some());
            for fee in
                self.rules.fees.iter().filter(|fee| {
                    has_payer && fee.is_due_in(used_in) && fee.amount != Fraction::ZERO
                })
            {
                let item = Item {
                    cost_centre: None,
                    currency: fee.currency.clone(),
                    project: Some(row.project),
                    used_in,
                    kind: LineKind::Fee,
                    unit: None,
                    reason: Some(fee.name.clone()),
                    parts: 1,
                    price: fee.amount,
                    basis_points: WHOLE,
                };
                self.split(
                    row.project,
                    used_in.last_day(),
                    &item,
                    if fee.per == FeeFor::User { row.users } else { 1 },
                );
            }
        }
        Ok(())
    }
}

async fn add_adjustments(db: &mut PgConnection, month: Month, due: &mut Quantities) -> Result<()> {
    let rows = sqlx::query!(
        "select cost_centre_id, currency, reason, amount from bill_adjustments where month = $1",
        month.first_day()
    );
    for row in rows.fetch_all(db).await? {
        let item = Item::of_money(row.cost_centre_id, &row.currency, month, LineKind::Adjustment);
        due.insert(Item { reason: Some(row.reason), ..item }, row.amount);
    }
    Ok(())
}

/// Returns what is left of each payer's free tier, or takes back what a refund has made too much.
/// A line counts against the tier of the year in which it was used.
fn add_free_tiers(
    rules: &Rules,
    month: Month,
    billed: &Quantities,
    due: &mut Quantities,
) -> Result<()> {
    let years = BTreeSet::from_iter(due.keys().map(|item| item.used_in.first_day().year()));
    for year in years.into_iter().filter(|_| !rules.free_tiers.is_empty()) {
        let last = NaiveDate::from_ymd_opt(year, 12, 1).map_or(month, Month::from).min(month);
        let totals = |lines: &Quantities, only_tiers: bool| {
            let counts = |item: &Item| {
                item.used_in.first_day().year() == year
                    && (!only_tiers || item.kind == LineKind::FreeTier)
            };
            let totals = lines::totals(
                &lines
                    .iter()
                    .filter(|line| counts(line.0))
                    .map(|(item, quantity)| (item.clone(), *quantity))
                    .collect(),
            );
            totals.map(|totals| {
                BTreeMap::from_iter(
                    totals
                        .into_iter()
                        .filter_map(|(payer, total)| Some(((payer?, total.currency), total.minor))),
                )
            })
        };
        let (paid, tiers) = (totals(billed, false)?, totals(billed, true)?);
        for (bill, total) in totals(due, false)? {
            let Some(tier) = rules.free_tier(&bill.1, last) else { continue };
            let [paid, returned] = [paid.get(&bill).copied(), tiers.get(&bill).map(|sum| -sum)]
                .map(|sum| sum.unwrap_or(0).max(0));
            // What was paid before the tier began stays paid, and a credit goes to what was paid first.
            let free = if total >= 0 {
                total.min((tier.minor - returned).max(0))
            } else {
                (total + paid).clamp(-returned, 0)
            };
            due.insert(Item::of_money(bill.0, &bill.1, last, LineKind::FreeTier), -free);
        }
    }
    Ok(())
}
