//! What a project's monthly cost limit leaves for its next job.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::money::Unrounded;
use purser_domain::{Fraction, Minutes, Money, Month, ProjectId, Resource};
use purser_platform::Result;
use purser_platform::rules::Rules;
use sqlx::PgConnection;

#[derive(Default)]
pub struct Limits {
    pub limits: HashMap<ProjectId, Money>,
    /// What is spent and held, in the currency of the limit.
    used: BTreeMap<(ProjectId, Month), Unrounded>,
}

impl Limits {
    pub async fn read(
        db: &mut PgConnection,
        rules: &Rules,
        projects: &[ProjectId],
        now: DateTime<Utc>,
    ) -> Result<Self> {
        let mut limits = Self::default();
        if projects.is_empty() {
            return Ok(limits);
        }
        let stored = sqlx::query!(
            r#"select id, limit_currency as "currency!", monthly_limit as "minor!" from projects
            where id = any($1) and monthly_limit is not null"#,
            projects as _
        );
        let stored = stored.fetch_all(&mut *db).await?.into_iter();
        limits.limits.extend(
            stored.map(|row| (row.id.into(), Money { currency: row.currency, minor: row.minor })),
        );
        // A job that started in the month's last seconds asks in the next.
        let first = Month::from(rules.calendar.day(now - chrono::Duration::days(1))).first_day();
        let used = sqlx::query!(
            r#"select u.project_id as "project!: ProjectId", unit as "unit!: Resource", day as "day!",
                sum(amount)::bigint as "amount!: Minutes"
            from (
                select project_id, allocation_id, coalesce(unit, resource) as unit, day, charged - refunded as amount
                from daily_usage join partitions t on t.id = partition_id
                where project_id = any($1) and day >= $2 and standing in ('booked', 'exempt')
                union all
                select project_id, allocation_id, coalesce(unit, resource), day_of_run(local_day, started_at),
                    case when allocation_id is not null then held else coalesce(unbooked_hold,
                        ceil(hold_billing::numeric * hold_minutes * partition_factor * qos_factor / 1e6)) end
                from runs join partitions t on t.id = partition_id
                where state = 'RUNNING' and hold_minutes is not null and project_id + 0 = any($1)
                    and started_at >= $3 and standing in ('booked', 'exempt')
                union all
                select r.project_id, allocation_id, resource, day, charged
                from storage_readings r join allocations a on a.id = allocation_id
                where r.project_id = any($1) and day >= $2
                union all
                select r.project_id, allocation_id, resource, (b.starts_at at time zone centre_zone())::date, b.held
                from reservation_blocks b join reservations r on r.id = reservation_id join allocations a on a.id = allocation_id
                where r.project_id = any($1) and stage = 'booked') u
            left join allocations a on a.id = allocation_id
            where is_billed is not false group by 1, 2, 3"#,
            projects as _,
            first,
            rules.calendar.midnight(first)
        );
        for row in used.fetch_all(db).await? {
            limits.add(rules, row.project, row.unit, row.amount, row.day);
        }
        Ok(limits)
    }

    pub fn add(
        &mut self,
        rules: &Rules,
        project: ProjectId,
        unit: Resource,
        amount: Minutes,
        day: NaiveDate,
    ) {
        if let Some((currency, cost)) = rules.in_money(unit, amount, day)
            && self.limits.get(&project).is_some_and(|limit| limit.currency == currency)
        {
            let used = self.used.entry((project, day.into())).or_default();
            *used = [std::mem::take(used), cost].into_iter().sum();
        }
    }

    pub fn used(&self, project: ProjectId, day: NaiveDate) -> Unrounded {
        self.used.get(&(project, day.into())).cloned().unwrap_or_default()
    }

    /// How much of a unit the limit still pays for. `None` if it does not bind that unit.
    pub fn left(
        &self,
        rules: &Rules,
        project: ProjectId,
        unit: Resource,
        at: DateTime<Utc>,
    ) -> Option<Minutes> {
        let (limit, day) = (self.limits.get(&project)?, rules.calendar.day(at));
        let price = rules.price_at(unit, rules.calendar.midnight(day))?;
        (price.currency == limit.currency && price.per_unit != Fraction::ZERO).then(|| {
            Minutes(self.used(project, day).leaves_of(
                limit,
                rules.units.parts(unit),
                price.per_unit,
            ))
        })
    }
}
