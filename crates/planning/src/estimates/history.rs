//! The runs that the estimator learns from.

use futures_util::TryStreamExt;
use purser_domain::ClusterId;
use purser_domain::snapshot::QueuedJob;
use purser_estimate::live::Past;
use purser_platform::{Portal, Result};

/// Loads the most recently started runs that have ended and have a known submission and limit.
pub(super) async fn newest(portal: &Portal, cluster: ClusterId, most: usize) -> Result<Vec<Past>> {
    let rows = sqlx::query!(
        r#"select job_id, started_at, submitted_at as "submitted_at!", u.name as user,
            p.name as partition, qos, cpus, gpus, memory_mib, time_limit_minutes,
            (segments -> -1 -> 'elapsed')::bigint as "elapsed!"
        from (select * from runs
            where cluster_id = $1 and submitted_at <= started_at and started_at <= $2
                and time_limit_minutes > 0 and cpus > 0 and reservation is null and not denied
                and state not in ('RUNNING', 'REVOKED') and segments <> '[]'
            order by started_at desc, id desc limit $3) r
        join users u on u.id = user_id join partitions p on p.id = partition_id"#,
        cluster.0,
        portal.now(),
        most as i64
    );
    let past = rows.fetch(&portal.db).map_ok(|row| {
        let job = QueuedJob {
            job: row.job_id,
            user: row.user,
            partition: row.partition,
            qos: row.qos,
            cpus: row.cpus.unwrap_or(1),
            gpus: row.gpus.unwrap_or(0),
            memory_mib: row.memory_mib.unwrap_or(0),
            time_limit_minutes: row.time_limit_minutes,
            submitted_at: row.submitted_at,
            started_at: Some(row.started_at),
            ..QueuedJob::default()
        };
        (job, row.elapsed)
    });
    Ok(past.try_collect().await?)
}
