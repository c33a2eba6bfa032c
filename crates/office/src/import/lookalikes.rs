//! Refuses a file that would book known runs a second time: under starts that a time zone has
//! shifted or a window has clipped, or under another cluster's name.

use purser_domain::amount::counted;
use purser_domain::duration::describe;
use purser_platform::bulk::Rows;
use purser_platform::{Error, Result};
use sqlx::PgConnection;

use super::{bundles, staged_row};

const OVERRIDE: &str = "If these really are other runs, add --allow-lookalikes.";

/// Fills the temporary table `staged_runs`, which the checks read.
pub(super) async fn list_staged_runs(db: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("create temporary table staged_runs (like staged_runs)")
        .execute(&mut *db)
        .await?;
    for place in bundles::places(db, None).await? {
        let (bundle, mut rows) = (bundles::read(db, place).await?, Rows::default());
        for row in staged_row::read_all(&bundle.rows)? {
            let (report, source) = (row.report()?, row.source);
            #[rustfmt::skip]
            rows.add(&[
                &bundle.cluster, &report.job, &report.started_at, &report.facts.details.submitted_at,
                &report.user, &source.state.as_str(), &source.elapsed, &(source.line as i64),
            ])?;
        }
        let copy = "copy staged_runs (cluster, job_id, started_at, submitted_at, user_name, state, \
            elapsed, line) from stdin (format binary)";
        rows.copy(db, copy).await?;
    }
    sqlx::raw_sql("analyze staged_runs").execute(db).await?;
    Ok(())
}

pub(super) async fn refuse_shifted_starts(db: &mut PgConnection) -> Result<()> {
    // A job that is requeued, or runs on a timetable, can start twice a round time apart. So a
    // pair is proof only if that is the job's one run on both sides and it ended for good; weaker
    // pairs count when one shift explains every job that the file and the ledger share.
    let suspect = sqlx::query!(
        r#"with shared as (
            select s.line, s.cluster, s.job_id, s.started_at as told, r.started_at as known,
                date_part('epoch', s.started_at - r.started_at)::bigint as shift,
                r.state = s.state and r.segments @> jsonb_build_array(
                    jsonb_build_object('elapsed', s.elapsed)) as ended_alike,
                r.state = 'RUNNING' or s.state = 'RUNNING' as is_open,
                s.state not in ('REQUEUED', 'RESIZING', 'PREEMPTED', 'NODE_FAIL') as is_final,
                coalesce(s.submitted_at - r.submitted_at = s.started_at - r.started_at, true)
                    as submit_agrees,
                count(*) over (partition by s.cluster, s.job_id) = 1 as is_only_run,
                bool_or(s.started_at = r.started_at or r.segments @> jsonb_build_array(
                    jsonb_build_object('state', 'RESIZING', 'end', extract(epoch from s.started_at))))
                    over (partition by s.cluster, s.job_id) as job_agrees
            from staged_runs s
            join clusters c on c.name = s.cluster
            join users u on lower(u.name) = lower(s.user_name)
            join runs r on r.job_id = s.job_id and r.cluster_id = c.id and r.user_id = u.id
                and r.started_at between s.started_at - interval '26 hours'
                    and s.started_at + interval '26 hours'
        ), shifted as (
            select shift, count(distinct (cluster, job_id)) as jobs, min(line) as line,
                bool_or(ended_alike and is_final and is_only_run) as is_proven
            from shared
            where not job_agrees and shift % 900 = 0 and abs(shift) <> 86400
                and (ended_alike or (is_open and submit_agrees))
            group by shift
        )
        select shift as "shift!", jobs as "jobs!", line as "line!" from shifted
        where is_proven or jobs = (select count(distinct (cluster, job_id)) from shared)
        order by jobs desc limit 1"#
    );
    let Some(suspect) = suspect.fetch_optional(db).await? else { return Ok(()) };
    let message = format!(
        "This looks like a time-zone mistake: {} that the portal knows would start {} {} than \
        recorded (the first is on line {}). Nothing was booked. Give the zone of the export with \
        --timezone. If it was the earlier import that had the wrong zone, undo that one first. {OVERRIDE}",
        counted(suspect.jobs, "job"),
        describe(suspect.shift.abs()),
        if suspect.shift > 0 { "later" } else { "earlier" },
        suspect.line
    );
    Err(Error::conflict("time_zone_mistake", "timezone", message))
}

/// `sacct -T` moves the start of a job that was already running to the start of its window.
pub(super) async fn refuse_clipped_starts(db: &mut PgConnection) -> Result<()> {
    let clipped = sqlx::query_scalar!(
        "select s.line from staged_runs s
        join clusters c on c.name = s.cluster
        join runs r on r.job_id = s.job_id and r.cluster_id = c.id and r.submitted_at = s.submitted_at,
        lateral (
            select date_part('epoch', s.started_at - r.started_at)::bigint as gap,
                date_part('epoch', greatest(s.started_at, r.started_at))::bigint as later,
                (select max((part -> 'elapsed')::bigint) from jsonb_array_elements(r.segments) part)
                    as known_elapsed) times
        where gap <> 0 and later % 900 = 0 and gap < coalesce(known_elapsed, 0) and -gap < s.elapsed
        order by s.line limit 1"
    );
    let Some(line) = clipped.fetch_optional(db).await? else { return Ok(()) };
    let message = format!(
        "The job on line {line} overlaps a known run of the same job, as when one export was cut to \
        its window with sacct -T. Nothing was booked. Export without -T. {OVERRIDE}"
    );
    Err(Error::conflict("clipped_starts", "file", message))
}

/// Finds runs already known under another cluster, as when only one export had a Cluster column.
/// Two clusters that were both named on purpose may have such twins, so that only gives a warning.
pub(super) async fn check_other_clusters(db: &mut PgConnection) -> Result<Option<String>> {
    let twin = sqlx::query!(
        "select s.cluster as told, c.name as known, s.line
        from staged_runs s
        join users u on lower(u.name) = lower(s.user_name)
        join runs r on r.job_id = s.job_id and r.started_at = s.started_at and r.user_id = u.id
        join clusters c on c.id = r.cluster_id
        where c.name <> s.cluster and not exists (
            select from runs own join clusters on clusters.id = own.cluster_id
            where clusters.name = s.cluster and own.job_id = s.job_id)
        order by s.line limit 1"
    );
    let Some(twin) = twin.fetch_optional(db).await? else { return Ok(None) };
    let (told, known, line) = (twin.told, twin.known, twin.line);
    if known != purser_ledger::clusters::FIRST_CLUSTER {
        return Ok(Some(format!(
            "The job on line {line} comes under both \"{known}\" and \"{told}\", with the \
            same user and start. If those are one cluster, an import charges it twice."
        )));
    }
    let message = format!(
        "The job on line {line} belongs to the cluster \"{told}\", but is already known under \
        \"{known}\". Nothing was booked. If they are one cluster, rename it first: \
        purser cluster rename {known} {told}. {OVERRIDE}"
    );
    Err(Error::conflict("cluster_renamed", "cluster", message))
}
