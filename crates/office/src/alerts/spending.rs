//! Alerts when 75%, 90% and all of an allocation is spent. Holds do not count: most comes back.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, Fraction, Minutes, ProjectId, Resource};
use purser_platform::Result;
use purser_platform::bulk::column;
use purser_platform::messages::{Message, news};
use purser_platform::notices::{Notice, Topic, tell};
use purser_platform::portal::Tx;
use purser_rules::ladder::Ladder;
use purser_rules::{Award, Rules};

use super::{Audience, last_day, people, with_news};

/// An allocation that has crossed a threshold since the last round, in either direction.
struct Moved {
    id: AllocationId,
    project_id: ProjectId,
    project: String,
    category: String,
    resource: Resource,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
    credit: Minutes,
    debit: Minutes,
    percent: i32,
    has_risen: bool,
}

pub(super) async fn raise(tx: &mut Tx, now: DateTime<Utc>) -> Result<()> {
    let moved = sqlx::query_as!(
        Moved,
        r#"select a.id as "id!", project_id as "project_id!", resource as "resource!: _",
            (select name from projects where id = project_id) as "project!",
            category as "category!", starts_at as "starts_at!", ends_at as "ends_at!",
            credit as "credit!", debit as "debit!", percent as "percent!",
            percent > coalesce(spent_percent, 0) as "has_risen!"
        from allocations a left join allocation_watch w on w.allocation_id = a.id,
            lateral (select case when debit = 0 then 0 when debit >= credit then 100
                when debit >= credit - credit / 10 then 90 when debit >= credit - credit / 4 then 75
                else 0 end as percent) reached
        where not closed and ends_at > $1 and percent <> coalesce(spent_percent, 0)"#,
        now
    );
    let moved = moved.fetch_all(&mut **tx).await?;
    if moved.is_empty() {
        return Ok(());
    }
    let seen = sqlx::query!(
        "insert into allocation_watch (allocation_id, spent_percent)
        select * from unnest($1::int[], $2::int[])
        on conflict (allocation_id) do update set spent_percent = excluded.spent_percent",
        &column(&moved, |row| row.id.0),
        &column(&moved, |row| row.percent)
    );
    seen.execute(&mut **tx).await?;

    let rules = purser_platform::rules::current(tx).await?;
    let risen: Vec<_> = moved
        .iter()
        .filter(|row| row.has_risen && !row.has_own_step(&rules))
        .map(|row| row.id)
        .collect();
    let news = with_news(tx, now, &risen).await?;
    for allocation in moved.iter().filter(|row| news.contains(&row.id)) {
        let audience = if allocation.percent == 100 { Audience::Members } else { Audience::Leads };
        let people = people(tx, now, (allocation.project_id, &[allocation.id]), audience).await?;
        let (subject, body) = allocation.messages(&rules);
        // The key includes the credit: a supplement makes a threshold alert again, a refund not.
        let key =
            &format!("spent:{}:{}:{}", allocation.id, allocation.percent, allocation.credit.0);
        let link = &format!("/allocations/{}", allocation.id);
        let notice = Notice { topic: Topic::Spending, key, subject: &subject, body: &body, link };
        tell(tx, now, &people, notice).await?;
    }
    Ok(())
}

impl Moved {
    fn ladder<'a>(&self, rules: &'a Rules) -> Option<&'a Ladder> {
        rules.ladder_for(&Award {
            account: &self.project,
            category: &self.category,
            unit: self.resource,
            period: self.starts_at..self.ends_at,
        })
    }

    /// Whether its ladder has a step here, which has a notice of its own.
    fn has_own_step(&self, rules: &Rules) -> bool {
        self.ladder(rules).is_some_and(|ladder| {
            ladder.steps.iter().any(|step| step.at == Fraction::new(self.percent.into(), 100))
        })
    }

    fn messages(&self, rules: &Rules) -> (Message, Message) {
        let Self { project, percent, .. } = self;
        let resource = super::noun(rules, self.resource);
        let amount = |minutes| {
            super::amount(rules.units.over(self.resource, self.starts_at..self.ends_at), minutes)
        };
        let outlook = match self.credit - self.debit {
            left if left > Minutes::ZERO => news::some_is_left(amount(left)),
            _ => news::nothing_is_left(),
        };
        let remedy = match (percent, self.resource) {
            (_, Resource::Storage) => news::supplement_is_possible(),
            (100, _)
                if self.ladder(rules).is_none_or(|ladder| {
                    ladder.stop().is_some_and(|stop| stop <= Fraction::ONE)
                }) =>
            {
                news::jobs_are_refused()
            }
            _ => news::supplement_is_possible(),
        };
        let (debit, credit, end) =
            (amount(self.debit), amount(self.credit), last_day(rules, self.ends_at));
        (
            news::spent(project, percent, resource),
            news::spent_of(debit, credit, outlook, end, remedy),
        )
    }
}
