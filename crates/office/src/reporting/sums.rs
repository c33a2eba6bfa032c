//! Keeps `daily_cores`, `daily_load` and `daily_waits`, by summing afresh each day that booking
//! has marked in `stale_days`.

use std::time::{Duration, Instant};

use purser_platform::bulk::column;
use purser_platform::{Portal, Result, work_priority};
use sqlx::PgConnection;

use super::digests;

const DAYS_AT_A_TIME: i64 = 200;
const MANY_DAYS: usize = 20;
/// How long a report, or a round of background work, spends on catching up.
const TIME_BUDGET: Duration = Duration::from_secs(2);

/// The fewest cores of each size class.
pub(super) const SIZE_CLASSES: [i64; 6] = [1, 2, 9, 65, 513, 4097];

pub async fn upkeep(portal: &Portal) -> Result<()> {
    if !work_priority::is_importing(portal).await? && catch_up(portal).await? {
        let began = Instant::now();
        while began.elapsed() < TIME_BUDGET && digests::make_one(portal).await? {
            work_priority::wait_for_holds(portal).await?;
        }
    }
    Ok(())
}

/// Sums stale days, and returns whether all that was booked before the call is now counted.
pub(super) async fn catch_up(portal: &Portal) -> Result<bool> {
    let began = Instant::now();
    let newest =
        sqlx::query_scalar!("select max(id) from stale_days").fetch_one(&portal.db).await?;
    let Some(newest) = newest else { return Ok(true) };
    while began.elapsed() < TIME_BUDGET {
        match sum_some(portal, newest).await? {
            0 => return Ok(true),
            // A large backlog, as after an import, is worked off between the holds.
            MANY_DAYS.. => work_priority::wait_briefly_for_holds(portal).await?,
            _ => {}
        }
    }
    Ok(false)
}

/// Locks out other workers until the transaction ends. Two on one day would each add its rows.
pub(super) async fn take_turn(tx: &mut PgConnection) -> Result<()> {
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('stale_days'))").execute(tx).await?;
    Ok(())
}

async fn sum_some(portal: &Portal, newest: i64) -> Result<usize> {
    let mut tx = portal.db.begin().await?;
    take_turn(&mut tx).await?;
    // The marks go before the runs are read, so a booking in between leaves a mark of its own.
    let days = sqlx::query!(
        r#"with days as (
            select distinct project_id, day
            from (select * from stale_days where id <= $1 order by id limit $2) oldest
        ), marks as (delete from stale_days where (project_id, day) in (select * from days)),
        cores as (delete from daily_cores where (project_id, day) in (select * from days)),
        load as (delete from daily_load where (project_id, day) in (select * from days)),
        waits as (delete from daily_waits where (project_id, day) in (select * from days)),
        digests as (
            delete from month_digests where month in (select date_trunc('month', day)::date from days))
        select project_id as "project!", day as "day!" from days"#,
        newest,
        DAYS_AT_A_TIME
    );
    let days = days.fetch_all(&mut *tx).await?;
    // A run is counted on the day that it was booked with, which may still be that of an earlier zone.
    let zones = sqlx::query!(
        r#"select centre_zone() as "now!", exists (select from rules where timezone <> 'UTC') as "were_set!""#
    );
    let zones = zones.fetch_one(&mut *tx).await?;
    let (zone, reach) = (zones.now, chrono::Duration::hours(if zones.were_set { 15 } else { 0 }));
    let sum = sqlx::query!(
        "with ended as (
            select k.day, r.* from unnest($1::int[], $2::date[]) k (project, day), lateral (
                select * from efficiency_of_runs
                where project_id = k.project and started_on = k.day and not is_running
                    and started_at >= k.day::timestamptz - $5::interval
                    and started_at < (k.day + 1)::timestamptz + $5 offset 0) r
        ), cores as (
            insert into daily_cores
            select project_id, day, user_id, partition_id, standing, allocation_id, count(*),
                coalesce(sum(cores * elapsed), 0), coalesce(sum(gpus * elapsed), 0), sum(measured_runs),
                coalesce(sum(measured_core_seconds), 0), coalesce(sum(idle_core_seconds), 0),
                coalesce(sum(measured_gpu_seconds), 0), coalesce(sum(idle_gpu_seconds), 0),
                coalesce(sum(measured_gib_seconds), 0), coalesce(sum(idle_gib_seconds), 0)
            from ended group by 1, 2, 3, 4, 5, 6
        ), load as (
            insert into daily_load
            select project_id, ended.day, partition_id, busy.day,
                coalesce(sum(cores * seconds), 0), coalesce(sum(gpus * seconds), 0)
            from ended, lateral (select date_part('epoch', started_at)::bigint as start) s,
                spread_over_days(start, start + elapsed, $4) busy
            group by 1, 2, 3, 4
        )
        insert into daily_waits
        select project_id, day, partition_id, coalesce(width_bucket(cores, $3::bigint[]), 0),
            string_agg(int4send(wait), '')
        from ended where wait is not null group by 1, 2, 3, 4",
        &column(&days, |row| row.project),
        &column(&days, |row| row.day),
        &SIZE_CLASSES[..],
        zone,
        reach as _
    );
    sum.execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(days.len())
}
