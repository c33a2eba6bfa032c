//! Keeps `job_groups`, by summing afresh the groups that booking has marked in `stale_groups`.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::TryStreamExt;
use purser_domain::ProjectId;
use purser_domain::job_group::GroupKey;
use purser_domain::run::Details;
use purser_platform::bulk::column;
use purser_platform::changes::{self, Change, Kind};
use purser_platform::{Error, Portal, Result, work_priority};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::summary::Summing;
use crate::past_runs::{Pricing, select_past_runs};

const SERIES_AT_A_TIME: i64 = 50;
const KEYS_AT_A_TIME: i64 = 20_000;
const TIME_BUDGET: Duration = Duration::from_secs(2);
/// A larger group that is still at work rests between two sums, for a time that grows with it.
const MOST_RUNS_WITHOUT_REST: i64 = 2000;
const REST_FOR_A_RUN: TimeDelta = TimeDelta::microseconds(500);

/// The runs that share a user, a key, a project and a cluster. Pauses divide them into groups.
struct Series {
    user_id: i32,
    key: String,
    project_id: i32,
    cluster_id: i32,
    since: DateTime<Utc>,
}

pub async fn upkeep(portal: &Portal) -> Result<()> {
    if work_priority::is_importing(portal).await? {
        return Ok(());
    }
    let began = Instant::now();
    while began.elapsed() < TIME_BUDGET && give_some_keys(portal).await? {}
    while began.elapsed() < TIME_BUDGET * 2 {
        let projects = sum_some(portal, None).await?;
        // Open pages have summed the small groups themselves, but not those that rested.
        let large = projects.iter().filter(|(_, runs)| *runs > MOST_RUNS_WITHOUT_REST);
        changes::announce(
            portal,
            Vec::from_iter(large.map(|(id, _)| Change::new(Kind::Jobs, *id))),
        );
        if (projects.len() as i64) < SERIES_AT_A_TIME {
            break;
        }
        work_priority::wait_briefly_for_holds(portal).await?;
    }
    Ok(())
}

/// Sums what is stale in these projects, and returns whether every group is now known.
pub(super) async fn catch_up(portal: &Portal, projects: Option<&[ProjectId]>) -> Result<bool> {
    let began = Instant::now();
    while (sum_some(portal, projects).await?.len() as i64) == SERIES_AT_A_TIME {
        if began.elapsed() > TIME_BUDGET {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Returns the project of each series that it summed, with its count of runs.
async fn sum_some(portal: &Portal, projects: Option<&[ProjectId]>) -> Result<Vec<(i32, i64)>> {
    let due = sqlx::query_scalar!(
        r#"select min(s.id) as "id!" from (
            select * from stale_groups s where ($1::int[] is null or project_id = any($1))
                and not exists (select from job_groups g where rests_until > $2 and last_start + interval '1 day' > since
                    and (g.user_id, g.key, g.project_id, g.cluster_id) = (s.user_id, s.key, s.project_id, s.cluster_id))
            order by id desc limit 20000) s
        group by user_id, key, project_id, cluster_id order by max(s.id) desc limit $3"#,
        projects as _,
        portal.now(),
        SERIES_AT_A_TIME
    );
    let due = due.fetch_all(&portal.lookups).await?;
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let mut pricing = Pricing::load(portal).await?;
    let mut tx = portal.db.begin().await?;
    // Two workers on one series would each add its groups.
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('stale_groups'))")
        .execute(&mut *tx)
        .await?;
    // The marks go before the runs are read, so a booking in between leaves a mark of its own.
    let all = sqlx::query_as!(
        Series,
        r#"with marks as (
            delete from stale_groups where (user_id, key, project_id, cluster_id) in (
                select user_id, key, project_id, cluster_id from stale_groups where id = any($1))
            returning *)
        select user_id as "user_id!", key as "key!", project_id as "project_id!",
            cluster_id as "cluster_id!", min(since) as "since!"
        from marks group by 1, 2, 3, 4"#,
        &due
    );
    let mut summed = Vec::new();
    for series in all.fetch_all(&mut *tx).await? {
        summed.push((series.project_id, sum(&mut tx, &series, &mut pricing, portal.now()).await?));
    }
    tx.commit().await?;
    // Another worker has taken the rest, and more may be due.
    summed.resize(due.len(), (0, 0));
    Ok(summed)
}

async fn sum(
    db: &mut PgConnection,
    series: &Series,
    pricing: &mut Pricing,
    now: DateTime<Utc>,
) -> Result<i64> {
    let Series { user_id, ref key, project_id, cluster_id, since } = *series;
    let parsed = GroupKey::parse(key).ok_or_else(|| Error::internal(std::fmt::Error))?;
    // The group that had begun before the change may now take in later runs. Earlier ones stay.
    let from = sqlx::query_scalar!(
        r#"with own as not materialized (
            select * from job_groups where (user_id, key, project_id, cluster_id) = ($1, $2, $3, $4)
        ), restart as (select coalesce(max(first_start), $5) as at from own where first_start < $5),
        gone as (
            delete from job_groups where (user_id, key, project_id, cluster_id) = ($1, $2, $3, $4)
                and first_start >= (select at from restart))
        select at as "at!" from restart"#,
        user_id,
        key,
        project_id,
        cluster_id,
        since
    );
    let from = from.fetch_one(&mut *db).await?;
    let query = select_past_runs!(
        "(user_id, group_key, project_id, cluster_id) = ($1, $2, $3, $4) and started_at >= $5
        order by started_at, id",
        user_id,
        key,
        project_id,
        cluster_id,
        from
    );
    let (mut rows, mut groups, mut open) = (query.fetch(&mut *db), Vec::new(), None::<Summing>);
    while let Some(row) = rows.try_next().await? {
        groups.extend(
            open.take_if(|group| group.is_over_before(&row)).map(|over| Summed::of(&over, now)),
        );
        open.get_or_insert_with(|| Summing::new(parsed, &row, now)).add(row, pricing);
        // A large array must not keep a thread from answering holds.
        tokio::task::consume_budget().await;
    }
    drop(rows);
    groups.extend(open.map(|last| Summed::of(&last, now)));
    let insert = sqlx::query!(
        "insert into job_groups select $1, $2, $3, $4, * from unnest($5::timestamptz[], $6::timestamptz[],
            $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::bigint[], $12::timestamptz[],
            $13::jsonb[], $14::jsonb[])",
        user_id,
        key,
        project_id,
        cluster_id,
        &column(&groups, |group| group.first.0),
        &column(&groups, |group| group.last.0),
        &column(&groups, |group| group.first.1),
        &column(&groups, |group| group.last.1),
        &column(&groups, |group| group.jobs),
        &column(&groups, |group| group.runs),
        &column(&groups, |group| group.debit),
        &column(&groups, |group| group.rests_until) as _,
        &column(&groups, |group| Json(&group.overview)) as _,
        &column(&groups, |group| Json(&group.breakdown)) as _
    );
    insert.execute(db).await?;
    Ok(groups.iter().map(|group| group.runs).sum())
}

/// A row of `job_groups`.
struct Summed {
    first: (DateTime<Utc>, i64),
    last: (DateTime<Utc>, i64),
    jobs: i64,
    runs: i64,
    debit: i64,
    rests_until: Option<DateTime<Utc>>,
    overview: super::Overview,
    breakdown: super::Breakdown,
}

impl Summed {
    fn of(group: &Summing, now: DateTime<Utc>) -> Self {
        let Summing { first, last, runs, debit, .. } = *group;
        let rests = runs > MOST_RUNS_WITHOUT_REST && group.is_at_work();
        Self {
            first,
            last,
            jobs: group.jobs(),
            runs,
            debit,
            rests_until: rests.then(|| now + REST_FOR_A_RUN * runs.min(1_000_000) as i32),
            overview: group.overview(),
            breakdown: group.breakdown(),
        }
    }
}

/// Gives keys to some of the runs that an earlier release booked, and returns whether any were left.
async fn give_some_keys(portal: &Portal) -> Result<bool> {
    let mut tx = portal.db.begin().await?;
    let left = sqlx::query_scalar!("select up_to_id from runs_without_keys for update skip locked");
    let Some(up_to) = left.fetch_optional(&mut *tx).await? else { return Ok(false) };
    let rows = sqlx::query!(
        "select id, label, name, group_key from runs where id <= $1 order by id desc limit $2",
        up_to,
        KEYS_AT_A_TIME
    );
    let rows = rows.fetch_all(&mut *tx).await?;
    let rest = rows.last().map(|last| last.id - 1);
    let keyed = rows.into_iter().filter(|row| row.group_key.is_none()).filter_map(|row| {
        let details = Details { label: row.label, name: row.name, ..Details::default() };
        Some((row.id, GroupKey::of(&details)?.to_string()))
    });
    let (ids, keys): (Vec<i64>, Vec<String>) = keyed.unzip();
    // A run that is locked is being saved, which gives it its key.
    let update = sqlx::query!(
        "with keyed as (
            update runs r set group_key = k.key from unnest($1::bigint[], $2::text[]) k (id, key)
            where r.id = k.id and r.id = any(array(
                select id from runs where id = any($1) and group_key is null for no key update skip locked))
            returning r.*
        ), marks as (
            insert into stale_groups (user_id, key, project_id, cluster_id, since)
            select user_id, group_key, project_id, cluster_id, min(started_at) from keyed group by 1, 2, 3, 4
        ), done as (delete from runs_without_keys where $3::bigint is null)
        update runs_without_keys set up_to_id = $3 where $3 is not null",
        &ids,
        &keys,
        rest
    );
    update.execute(&mut *tx).await?;
    tx.commit().await?;
    Ok(true)
}

/// Lists the groups whose sums differ from their runs, for the audit.
pub async fn differences(db: &mut PgConnection) -> Result<Vec<String>> {
    let lines = sqlx::query_scalar!(
        r#"select format('the jobs of %s in project %s: their groups'' (runs, debit) are off by (%s,%s)',
            trim(key), project_id, sum(runs), sum(debit)) as "line!"
        from (
            select user_id, key, project_id, cluster_id, runs, debit from job_groups
            union all
            select user_id, group_key, project_id, cluster_id, -1, refunded - charged
            from runs where group_key is not null) parts
        group by user_id, key, project_id, cluster_id
        having (sum(runs), sum(debit)) <> (0, 0) and not exists (
            select from stale_groups s where (s.user_id, s.key) = (parts.user_id, parts.key))
        limit 100"#
    );
    Ok(lines.fetch_all(db).await?)
}
