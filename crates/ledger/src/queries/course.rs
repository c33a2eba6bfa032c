//! How several allocations have gone, and who spends them, in little enough detail for a home page.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use purser_domain::forecast::recent_since;
use purser_domain::{AllocationId, Minutes};
use purser_platform::bulk::column;
use purser_platform::{Actor, Portal, Result};

use super::allocations::Allocation;

/// A longer allocation is summed by month.
pub const LONGEST_BY_DAY: i64 = 100;
const MOST_SPENDERS: i64 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Course {
    /// What was spent from each of these days until the next.
    pub debits: Vec<(NaiveDate, Minutes)>,
    /// For a lead: who spent most lately, and their percentage of all that the lead's projects spent.
    pub spenders: Vec<(String, i64)>,
}

/// Those who only draw on an allocation learn nothing of its past here either.
pub async fn of(
    portal: &Portal,
    actor: &Actor,
    allocations: &[Allocation],
) -> Result<BTreeMap<AllocationId, Course>> {
    let seen =
        allocations.iter().filter(|one| actor.require_sight(one.project_id, "project").is_ok());
    let (short, long): (Vec<_>, Vec<_>) =
        seen.partition(|one| one.period().days() <= LONGEST_BY_DAY);
    let debits = sqlx::query!(
        r#"select allocation_id as "id!: AllocationId", day as "day!", sum(charged - refunded)::bigint as "debit!: Minutes"
        from (
            select allocation_id, day, charged, refunded from daily_usage where allocation_id = any($1)
            union all
            select allocation_id, day, charged, refunded from monthly_usage where allocation_id = any($2)
                and project_id = any($3 || array(select project_id from parent_accounts where parent_id = any($3)))) sums
        group by 1, 2 order by 2"#,
        &column(&short, |one| one.id.0),
        &column(&long, |one| one.id.0),
        &column(&long, |one| one.project_id.0)
    );
    let mut courses: BTreeMap<AllocationId, Course> = BTreeMap::new();
    for row in debits.fetch_all(&portal.lookups).await? {
        courses.entry(row.id).or_default().debits.push((row.day, row.debit));
    }
    let Some(first) = allocations.first().filter(|_| actor.leads_any()) else { return Ok(courses) };
    let spenders = sqlx::query!(
        r#"select allocation_id as "id!: AllocationId", (select name from users where id = user_id) as "name!",
            round(100 * debit / total)::bigint as "percent!"
        from (
            select allocation_id, user_id, sum(charged - refunded) as debit,
                sum(sum(charged - refunded)) over own as total,
                row_number() over (own order by sum(charged - refunded) desc, user_id) as place
            from daily_usage where allocation_id = any($1) and day >= $2 and project_id = any($3)
            group by 1, 2 window own as (partition by allocation_id)) ranked
        where place <= $4 and debit > 0 order by place"#,
        &column(allocations, |one| one.id.0),
        recent_since(portal.now(), first.rules.calendar),
        actor.led_projects() as _,
        MOST_SPENDERS
    );
    for row in spenders.fetch_all(&portal.lookups).await? {
        courses.entry(row.id).or_default().spenders.push((row.name, row.percent));
    }
    Ok(courses)
}
