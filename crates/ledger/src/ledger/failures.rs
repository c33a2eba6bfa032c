//! Records the starts that were refused.

use purser_domain::price::PricedJob;
use purser_domain::run::Hold;
use purser_domain::{AllocationId, ClusterId, Refusal};
use purser_platform::Result;
use purser_platform::bulk::column;
use purser_platform::portal::Tx;
use sqlx::types::Json;

use super::run::{Party, RunKey};

/// How many of the running jobs that held the credit a failure lists.
const HOLDERS_KEPT: i64 = 10;

pub(super) struct Failure {
    pub party: Party,
    pub label: Option<String>,
    pub allocation: Option<AllocationId>,
    pub hold: Hold,
    pub qos: Option<String>,
    pub job: PricedJob,
    pub refusal: Refusal,
    /// If false, the refusal is only recorded and the job starts anyway.
    pub is_enforced: bool,
}

/// Stores refusals. A start that is refused again keeps its one row, with the latest figures.
pub(super) async fn record(
    tx: &mut Tx,
    cluster: ClusterId,
    failures: &[(&RunKey, &Failure)],
) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into failures (cluster_id, job_id, started_at, user_id, project_id, partition_id,
            allocation_id, cause, message, needed, available, billing, time_limit_minutes,
            partition_factor, qos_factor, enforced, label, unit, qos, priced, held, holders, reserved)
        select $1, f.*, coalesce(h.held, 0), coalesce(h.holders, '[]'),
            (select coalesce(sum(held), 0) from reservation_blocks
                where allocation_id = f.allocation and stage = 'booked' and f.cause not in ('member_cap', 'monthly_limit'))
        from unnest($2::bigint[], $3::timestamptz[], $4::int[], $5::int[], $6::int[], $7::int[],
            $8::text[], $9::text[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[],
            $14::int[], $15::int[], $17::bool[], $18::text[], $19::text[], $20::text[], $21::jsonb[])
            f (job, start, user_id, project, partition, allocation, cause),
        lateral (
            select max(total) as held, jsonb_agg(jsonb_build_array(id, held)) as holders
            from (
                select id, held, sum(held) over () as total from runs
                where allocation_id = f.allocation and held > 0 and job_id <> f.job
                    and (f.cause <> 'monthly_limit' or project_id = f.project)
                    and (f.cause <> 'member_cap' or user_id = f.user_id)
                order by held desc, id limit $16) largest) h
        on conflict (job_id, cluster_id, started_at) do update set
            allocation_id = excluded.allocation_id, cause = excluded.cause,
            message = excluded.message, needed = excluded.needed, available = excluded.available,
            billing = excluded.billing, time_limit_minutes = excluded.time_limit_minutes,
            partition_factor = excluded.partition_factor, qos_factor = excluded.qos_factor,
            enforced = excluded.enforced, held = excluded.held, holders = excluded.holders,
            unit = excluded.unit, qos = excluded.qos, priced = excluded.priced,
            reserved = excluded.reserved, label = coalesce(excluded.label, failures.label)",
        cluster.0,
        &column(failures, |(key, _)| key.job),
        &column(failures, |(key, _)| key.started_at),
        &column(failures, |(_, failure)| failure.party.user.0),
        &column(failures, |(_, failure)| failure.party.project.0),
        &column(failures, |(_, failure)| failure.party.partition.0),
        &column(failures, |(_, failure)| failure.allocation) as _,
        &column(failures, |(_, failure)| failure.refusal.cause.as_str()) as _,
        &column(failures, |(_, failure)| failure.refusal.message()),
        &column(failures, |(_, failure)| failure.refusal.needed.0),
        &column(failures, |(_, failure)| failure.refusal.available.0),
        &column(failures, |(_, failure)| failure.hold.billing),
        &column(failures, |(_, failure)| failure.hold.minutes),
        &column(failures, |(_, failure)| failure.job.rate.page.partition.0),
        &column(failures, |(_, failure)| failure.job.rate.page.qos.0),
        HOLDERS_KEPT,
        &column(failures, |(_, failure)| failure.is_enforced),
        &column(failures, |(_, failure)| failure.label.clone()) as _,
        &column(failures, |(_, failure)| failure.job.rate.named_unit.map(String::from)) as _,
        &column(failures, |(_, failure)| failure.qos.as_deref()) as _,
        &column(failures, |(_, failure)| Json(&failure.job)) as _,
    )
    .execute(&mut **tx)
    .await?;
    Ok(())
}
