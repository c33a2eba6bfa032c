//! What needs the centre's staff today.

use chrono::Duration;
use purser_platform::{Actor, Portal, Power, Result};
use serde::Serialize;

pub const NEARLY_SPENT_PERCENT: i64 = 90;
pub const EXPIRING_DAYS: i64 = 30;
pub const IDLE_DAYS: i64 = 60;

/// Counts for the staff's home page. Only current allocations are counted.
#[derive(Clone, Debug, Serialize)]
pub struct Attention {
    pub has_jobs: bool,
    pub allocations: i64,
    pub nearly_spent: i64,
    pub expiring: i64,
    pub idle: i64,
    pub waiting_requests: i64,
    pub unconfirmed_partitions: i64,
    /// Projects with usage that no allocation covers.
    pub uncovered_projects: i64,
    pub refusals_last_day: i64,
    pub projects_without_lead: i64,
    /// For a year.
    pub idle_projects: i64,
    /// Whether a change is still being booked in the background.
    pub is_rebooking: bool,
    /// Changes whose booking has failed.
    pub failed_rebookings: i64,
}

pub async fn attention(portal: &Portal, actor: &Actor) -> Result<Attention> {
    actor.require(Power::ReadAllProjects)?;
    let (now, partitions) = (portal.now(), crate::clusters::partitions::list(portal, actor).await?);
    let attention = sqlx::query_as!(
        Attention,
        r#"select exists (select from runs) as "has_jobs!", count(*) as "allocations!",
            count(*) filter (where (debit + held)::numeric * 100 >= credit::numeric * $2::bigint)
                as "nearly_spent!",
            count(*) filter (where ends_at <= $3) as "expiring!",
            count(*) filter (where greatest(starts_at, cutover_at) < $4 and held = 0 and resource <> 'storage'
                and not exists (select from daily_usage where allocation_id = a.id and day >= $4::date)
                and not exists (select from monthly_usage where project_id = a.project_id
                    and standing = 'unconfirmed' and day >= date_trunc('month', $4))
            ) as "idle!",
            (select count(*) from requests where state = 'submitted') as "waiting_requests!",
            $6::bigint as "unconfirmed_partitions!",
            (select count(distinct project_id) from monthly_usage
                where (standing = 'uncovered' and charged > 0) or standing = 'unpriced')
                as "uncovered_projects!",
            (select count(*) from failures where started_at > $5) as "refusals_last_day!",
            (select count(*) from projects_without_lead) as "projects_without_lead!",
            (select count(*) from idle_projects($1::timestamptz::date)) as "idle_projects!",
            exists (select from rebookings where failure is null) as "is_rebooking!",
            (select count(failure) from rebookings) as "failed_rebookings!"
        from allocations a where starts_at <= $1 and ends_at > $1 and not cancelled and owned_nodes_id is null"#,
        now,
        NEARLY_SPENT_PERCENT,
        now + Duration::days(EXPIRING_DAYS),
        now - Duration::days(IDLE_DAYS),
        now - Duration::days(1),
        partitions.iter().filter(|partition| !partition.confirmed).count() as i64
    );
    Ok(attention.fetch_one(&portal.db).await?)
}
