//! Refuses a file that would book known runs a second time: under starts that a time zone has
//! shifted, or under another cluster's name.

use purser_domain::amount::counted;
use purser_domain::duration::describe;
use sqlx::PgConnection;

use crate::{Error, Result};

const OVERRIDE: &str = "If these really are other runs, add --allow-lookalikes.";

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
                bool_or(s.started_at = r.started_at) over (partition by s.cluster, s.job_id)
                    as job_agrees
            from staged_runs s
            join clusters c on c.name = s.cluster
            join users u on u.name = s.user_name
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
        --timezone, as for the earlier import, or export with SLURM_TIME_FORMAT=%s. {OVERRIDE}",
        counted(suspect.jobs, "job"),
        describe(suspect.shift.abs()),
        if suspect.shift > 0 { "later" } else { "earlier" },
        suspect.line
    );
    Err(Error::conflict("time_zone_mistake", "timezone", message))
}

/// The usual way there: one export had a Cluster column, and an earlier one had none.
pub(super) async fn refuse_renamed_cluster(db: &mut PgConnection) -> Result<()> {
    let twin = sqlx::query!(
        "select s.cluster as told, c.name as known, s.line
        from staged_runs s
        join users u on u.name = s.user_name
        join runs r on r.job_id = s.job_id and r.started_at = s.started_at and r.user_id = u.id
        join clusters c on c.id = r.cluster_id
        where not exists (select from clusters where name = s.cluster) and c.name = $1
        limit 1",
        crate::clusters::FIRST_CLUSTER
    );
    let Some(twin) = twin.fetch_optional(db).await? else { return Ok(()) };
    let (told, known, line) = (twin.told, twin.known, twin.line);
    let message = format!(
        "The job on line {line} belongs to the cluster \"{told}\", but is already known under \
        \"{known}\". Nothing was booked. If they are one cluster, rename it first: \
        purser cluster rename {known} {told}. {OVERRIDE}"
    );
    Err(Error::conflict("cluster_renamed", "cluster", message))
}
