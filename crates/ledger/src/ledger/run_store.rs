//! Reads and writes rows of `runs`, many at a time.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::job_group::GroupKey;
use purser_domain::run::{Details, Hold, Readings, RunFacts, SeenSize, Segment};
use purser_domain::tres::AllocTres;
use purser_domain::{
    AllocationId, ClusterId, Factors, ImportId, Minutes, ProjectId, Resource, RunId, Standing,
};
use purser_platform::Result;
use purser_platform::bulk::{Rows, column};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::run::{Booking, Party, Run, RunKey};

/// Loads runs by id, in order of start.
pub async fn load(db: &mut PgConnection, ids: &[i64]) -> Result<Vec<Run>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = sqlx::query!(
        r#"select id, job_id, started_at, user_id, project_id, partition_id, qos, reservation,
            label, name, node_list, exit_code, submitted_at, time_limit_minutes, nodes, cpus, gpus,
            hold_billing, hold_minutes, segments as "segments: Json<Vec<Segment>>", denied,
            refund_granted, standing as "standing: Standing",
            allocation_id as "allocation: AllocationId", partition_factor, qos_factor,
            held, charged, refunded, memory_mib, peak_memory_mib, cpu_seconds, launched,
            ran_despite_refusal, seen_sizes as "seen_sizes: Json<Vec<SeenSize>>",
            unit as "unit: Resource", local_day, hold_tres, unbooked_hold as "unbooked_hold: Minutes",
            passed_over as "passed_over: Vec<AllocationId>",
            gpu_seconds, peak_gpu_percent, peak_gpu_memory_mib, tasks, workflow_step, workflow_folder,
            import_id as "import: ImportId"
        from runs where id = any($1) order by started_at, id"#,
        ids
    );
    let runs = rows.fetch_all(db).await?.into_iter().map(|row| Run {
        id: row.id.into(),
        key: RunKey { job: row.job_id, started_at: row.started_at },
        party: Party {
            user: row.user_id.into(),
            project: row.project_id.into(),
            partition: row.partition_id.into(),
        },
        facts: RunFacts {
            details: Details {
                qos: row.qos,
                reservation: row.reservation,
                label: row.label,
                name: row.name,
                node_list: row.node_list,
                exit_code: row.exit_code,
                submitted_at: row.submitted_at,
                time_limit_minutes: row.time_limit_minutes,
                nodes: row.nodes,
                cpus: row.cpus,
                gpus: row.gpus,
                memory_mib: row.memory_mib,
                readings: Readings {
                    peak_memory_mib: row.peak_memory_mib,
                    cpu_seconds: row.cpu_seconds,
                    gpu_seconds: row.gpu_seconds,
                    peak_gpu_percent: row.peak_gpu_percent,
                    peak_gpu_memory_mib: row.peak_gpu_memory_mib,
                    tasks: row.tasks,
                },
                workflow_step: row.workflow_step,
                workflow_folder: row.workflow_folder,
            },
            hold: (row.hold_billing.zip(row.hold_minutes))
                .map(|(billing, minutes)| Hold { billing, minutes }),
            segments: row.segments.0,
            hold_tres: row.hold_tres.as_deref().and_then(AllocTres::parse),
            denied: row.denied || row.ran_despite_refusal,
            launched: row.launched,
            seen_sizes: row.seen_sizes.map(|json| json.0).unwrap_or_default(),
        },
        refund_granted: row.refund_granted.into(),
        passed_over: row.passed_over.unwrap_or_default(),
        import: row.import,
        booking: Booking {
            standing: row.standing,
            allocation: row.allocation,
            unit: row.unit,
            day: row.local_day.unwrap_or(row.started_at.date_naive()),
            unbooked_hold: row.unbooked_hold,
            rate: Factors { partition: row.partition_factor.into(), qos: row.qos_factor.into() },
            held: row.held.into(),
            charged: row.charged.into(),
            refunded: row.refunded.into(),
        },
    });
    Ok(runs.collect())
}

/// Returns the known runs, and a new id for each unknown key. For an unknown key it also returns
/// the job's previous run, if that was resized.
pub(super) async fn find(
    db: &mut PgConnection,
    cluster: ClusterId,
    keys: &[RunKey],
) -> Result<(Vec<Run>, Vec<RunId>)> {
    // Written so that only the key's own index can serve, whatever the planner believes of the
    // table. The one on `started_at` would read a whole job array for each of its tasks.
    let ids = sqlx::query!(
        r#"select r.id as "known?",
            case when r.started_at is distinct from k.start then nextval('runs_id_seq') end as new
        from unnest($2::bigint[], $3::timestamptz[]) k (job, start)
        left join lateral (
            select id, job_id, cluster_id, started_at, segments from runs
            where (job_id, cluster_id, started_at) <= (k.job, $1, k.start)
            order by job_id desc, cluster_id desc, started_at desc limit 1) r
        on (r.job_id, r.cluster_id) = (k.job, $1)
            and (r.started_at = k.start or r.segments @> '[{"state": "RESIZING"}]')"#,
        cluster.0,
        &column(keys, |key| key.job),
        &column(keys, |key| key.started_at)
    )
    .fetch_all(&mut *db)
    .await?;
    let known: Vec<i64> = ids.iter().filter_map(|row| row.known).collect();
    Ok((load(db, &known).await?, ids.iter().filter_map(|row| row.new.map(RunId)).collect()))
}

pub(super) async fn new_ids(db: &mut PgConnection, count: usize) -> Result<Vec<RunId>> {
    let ids = sqlx::query_scalar!(
        r#"select array(select nextval('runs_id_seq') from generate_series(1, $1)) as "ids!: Vec<RunId>""#,
        count as i32
    );
    Ok(ids.fetch_one(db).await?)
}

/// A stretch of a cluster's runs, walked in order of start.
pub(crate) struct Stretch {
    pub cluster_id: ClusterId,
    pub project_id: Option<ProjectId>,
    pub starts_at: DateTime<Utc>,
    pub after_run: i64,
    pub ends_at: Option<DateTime<Utc>>,
}

impl Stretch {
    /// Returns the next batch of runs and advances past it. The batch is empty at the end.
    pub async fn next(&mut self, db: &mut PgConnection) -> Result<Vec<Run>> {
        let ids = sqlx::query_scalar!(
            "select id from runs
            where cluster_id = $1 and ($2::int is null or project_id = $2)
                and (started_at, id) > ($3, $4) and ($5::timestamptz is null or started_at < $5)
            order by started_at, id limit $6",
            self.cluster_id.0,
            self.project_id as _,
            self.starts_at,
            self.after_run,
            self.ends_at,
            super::batch::MAX_RUNS as i64
        )
        .fetch_all(&mut *db)
        .await?;
        let runs = load(db, &ids).await?;
        if let Some(last) = runs.last() {
            (self.starts_at, self.after_run) = (last.key.started_at, last.id.0);
        }
        Ok(runs)
    }
}

pub(super) async fn save(
    db: &mut PgConnection,
    cluster: ClusterId,
    runs: &[&Run],
) -> sqlx::Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    // In `from`, unnest would first copy each array into a table of its own.
    sqlx::query!(
        "insert into runs (cluster_id, id, job_id, started_at, user_id, project_id, partition_id,
            qos, reservation, label, name, node_list, exit_code, submitted_at, time_limit_minutes,
            nodes, cpus, gpus, hold_billing, hold_minutes, segments, denied, refund_granted, state,
            standing, allocation_id, partition_factor, qos_factor, held, charged, refunded,
            memory_mib, peak_memory_mib, cpu_seconds, launched, ran_despite_refusal, seen_sizes,
            unit, local_day, hold_tres, unbooked_hold, passed_over,
            gpu_seconds, peak_gpu_percent, peak_gpu_memory_mib, tasks, workflow_step, workflow_folder, group_key,
            import_id)
        select $1, unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::timestamptz[]),
            unnest($5::int[]), unnest($6::int[]), unnest($7::int[]), unnest($8::text[]),
            unnest($9::text[]), unnest($10::text[]), unnest($11::text[]), unnest($12::text[]),
            unnest($13::text[]), unnest($14::timestamptz[]), unnest($15::bigint[]),
            unnest($16::bigint[]), unnest($17::bigint[]), unnest($18::bigint[]),
            unnest($19::bigint[]), unnest($20::bigint[]), unnest($21::jsonb[]), unnest($22::bool[]),
            unnest($23::bigint[]), unnest($24::text[]), unnest($25::text[]), unnest($26::int[]),
            unnest($27::int[]), unnest($28::int[]), unnest($29::bigint[]), unnest($30::bigint[]),
            unnest($31::bigint[]), unnest($32::bigint[]), unnest($33::bigint[]),
            unnest($34::bigint[]), unnest($35::bool[]), unnest($36::bool[]), unnest($37::jsonb[]),
            unnest($38::text[]), unnest($39::date[]), unnest($40::text[]), unnest($41::bigint[]),
            unnest($42::text[])::int[], unnest($43::bigint[]), unnest($44::bigint[]),
            unnest($45::bigint[]), unnest($46::bigint[]), unnest($47::text[]), unnest($48::text[]),
            unnest($49::text[]), unnest($50::int[])
        on conflict (id) do update set
            user_id = excluded.user_id, project_id = excluded.project_id,
            partition_id = excluded.partition_id, qos = excluded.qos,
            reservation = excluded.reservation, label = excluded.label, name = excluded.name,
            node_list = excluded.node_list, exit_code = excluded.exit_code,
            submitted_at = excluded.submitted_at, time_limit_minutes = excluded.time_limit_minutes,
            nodes = excluded.nodes, cpus = excluded.cpus, gpus = excluded.gpus,
            hold_billing = excluded.hold_billing, hold_minutes = excluded.hold_minutes,
            segments = excluded.segments, denied = excluded.denied,
            refund_granted = excluded.refund_granted, state = excluded.state,
            standing = excluded.standing, allocation_id = excluded.allocation_id,
            partition_factor = excluded.partition_factor, qos_factor = excluded.qos_factor,
            held = excluded.held, charged = excluded.charged, refunded = excluded.refunded,
            memory_mib = excluded.memory_mib, peak_memory_mib = excluded.peak_memory_mib,
            cpu_seconds = excluded.cpu_seconds, launched = excluded.launched,
            ran_despite_refusal = excluded.ran_despite_refusal, seen_sizes = excluded.seen_sizes,
            unit = excluded.unit, local_day = excluded.local_day, hold_tres = excluded.hold_tres,
            unbooked_hold = excluded.unbooked_hold, passed_over = excluded.passed_over,
            gpu_seconds = excluded.gpu_seconds, peak_gpu_percent = excluded.peak_gpu_percent,
            peak_gpu_memory_mib = excluded.peak_gpu_memory_mib, tasks = excluded.tasks,
            workflow_step = excluded.workflow_step, workflow_folder = excluded.workflow_folder,
            group_key = excluded.group_key, import_id = excluded.import_id",
        cluster.0,
        &column(runs, |run| run.id.0),
        &column(runs, |run| run.key.job),
        &column(runs, |run| run.key.started_at),
        &column(runs, |run| run.party.user.0),
        &column(runs, |run| run.party.project.0),
        &column(runs, |run| run.party.partition.0),
        &column(runs, |run| run.facts.details.qos.as_deref()) as _,
        &column(runs, |run| run.facts.details.reservation.as_deref()) as _,
        &column(runs, |run| run.facts.details.label.as_deref()) as _,
        &column(runs, |run| run.facts.details.name.as_deref()) as _,
        &column(runs, |run| run.facts.details.node_list.as_deref()) as _,
        &column(runs, |run| run.facts.details.exit_code.as_deref()) as _,
        &column(runs, |run| run.facts.details.submitted_at) as _,
        &column(runs, |run| run.facts.details.time_limit_minutes) as _,
        &column(runs, |run| run.facts.details.nodes) as _,
        &column(runs, |run| run.facts.details.cpus) as _,
        &column(runs, |run| run.facts.details.gpus) as _,
        &column(runs, |run| run.facts.hold.map(|hold| hold.billing)) as _,
        &column(runs, |run| run.facts.hold.map(|hold| hold.minutes)) as _,
        &column(runs, |run| Json(&run.facts.segments)) as _,
        &column(runs, |run| run.facts.was_kept_from_running()),
        &column(runs, |run| run.refund_granted.0),
        &column(runs, |run| run.facts.state().as_str()) as _,
        &column(runs, |run| run.booking.standing.as_str()) as _,
        &column(runs, |run| run.booking.allocation) as _,
        &column(runs, |run| run.booking.rate.partition.0),
        &column(runs, |run| run.booking.rate.qos.0),
        &column(runs, |run| run.booking.held.0),
        &column(runs, |run| run.booking.charged.0),
        &column(runs, |run| run.booking.refunded.0),
        &column(runs, |run| run.facts.details.memory_mib) as _,
        &column(runs, |run| run.facts.details.readings.peak_memory_mib) as _,
        &column(runs, |run| run.facts.details.readings.cpu_seconds) as _,
        &column(runs, |run| run.facts.launched),
        &column(runs, |run| run.facts.ran_despite_refusal()),
        &column(runs, |run| seen_sizes(&run.facts)) as _,
        &column(runs, |run| run.booking.unit.map(String::from)) as _,
        &column(runs, |run| local_day(run.key, run.booking)) as _,
        &column(runs, |run| run.facts.hold_tres.as_ref().map(AllocTres::as_str)) as _,
        &column(runs, |run| run.booking.unbooked_hold) as _,
        &column(runs, |run| passed_over(run)
            .map(|ids| format!("{ids:?}").replace('[', "{").replace(']', "}"))) as _,
        &column(runs, |run| run.facts.details.readings.gpu_seconds) as _,
        &column(runs, |run| run.facts.details.readings.peak_gpu_percent) as _,
        &column(runs, |run| run.facts.details.readings.peak_gpu_memory_mib) as _,
        &column(runs, |run| run.facts.details.readings.tasks) as _,
        &column(runs, |run| run.facts.details.workflow_step.as_deref()) as _,
        &column(runs, |run| run.facts.details.workflow_folder.as_deref()) as _,
        &column(runs, |run| group_key(&run.facts.details)) as _,
        &column(runs, |run| run.import) as _,
    )
    .execute(&mut *db)
    .await?;
    mark_groups(db, cluster, runs).await
}

fn group_key(details: &Details) -> Option<String> {
    GroupKey::of(details).map(|key| key.to_string())
}

/// Has the groups of these runs summed again.
async fn mark_groups(db: &mut PgConnection, cluster: ClusterId, runs: &[&Run]) -> sqlx::Result<()> {
    let mut earliest = BTreeMap::new();
    for Run { key, party, facts, .. } in runs {
        if let Some(group) = group_key(&facts.details) {
            let since =
                earliest.entry((party.user, group, party.project)).or_insert(key.started_at);
            *since = key.started_at.min(*since);
        }
    }
    let marks = Vec::from_iter(earliest);
    if !marks.is_empty() {
        let insert = sqlx::query!(
            "insert into stale_groups (cluster_id, user_id, key, project_id, since)
            select $1, * from unnest($2::int[], $3::text[], $4::int[], $5::timestamptz[])",
            cluster.0,
            &column(&marks, |((user, ..), _)| user.0),
            &column(&marks, |((_, key, _), _)| key.as_str()) as _,
            &column(&marks, |((.., project), _)| project.0),
            &column(&marks, |(_, since)| *since)
        );
        insert.execute(db).await?;
    }
    Ok(())
}

fn local_day(key: RunKey, booking: Booking) -> Option<chrono::NaiveDate> {
    Some(booking.day).filter(|day| *day != key.started_at.date_naive())
}

fn passed_over(run: &Run) -> Option<Vec<i32>> {
    (!run.passed_over.is_empty()).then(|| column(&run.passed_over, |id| id.0))
}

/// Stores an empty list as null, which takes no room. Nearly every run's list is empty.
fn seen_sizes(facts: &RunFacts) -> Option<Json<&Vec<SeenSize>>> {
    (!facts.seen_sizes.is_empty()).then_some(Json(&facts.seen_sizes))
}

/// As `save`, for runs that have no row yet.
pub(super) async fn copy_new(
    db: &mut PgConnection,
    cluster: ClusterId,
    runs: &[&Run],
) -> sqlx::Result<()> {
    let mut rows = Rows::default();
    for run @ Run { id, key, party, facts, refund_granted, booking, .. } in runs {
        let RunFacts { details, hold, segments, launched, .. } = facts;
        let readings = &details.readings;
        #[rustfmt::skip]
        rows.add(&[
            &cluster, id, &key.job, &key.started_at, &party.user, &party.project, &party.partition,
            &details.qos, &details.reservation, &details.label, &details.name, &details.node_list,
            &details.exit_code, &details.submitted_at, &details.time_limit_minutes, &details.nodes,
            &details.cpus, &details.gpus, &details.memory_mib, &readings.peak_memory_mib,
            &readings.cpu_seconds,
            &hold.map(|hold| hold.billing), &hold.map(|hold| hold.minutes), &Json(segments),
            &facts.was_kept_from_running(), launched, &facts.ran_despite_refusal(), &seen_sizes(facts),
            &refund_granted.0, &facts.state().as_str(), &booking.standing.as_str(), &booking.allocation,
            &booking.rate.partition.0, &booking.rate.qos.0,
            &booking.held.0, &booking.charged.0, &booking.refunded.0,
            &booking.unit.map(String::from), &local_day(*key, *booking),
            &facts.hold_tres.as_ref().map(AllocTres::as_str), &booking.unbooked_hold.map(|held| held.0),
            &passed_over(run),
            &readings.gpu_seconds, &readings.peak_gpu_percent, &readings.peak_gpu_memory_mib, &readings.tasks,
            &details.workflow_step, &details.workflow_folder, &group_key(details), &run.import,
        ])?;
    }
    let copy = rows.copy(
        db,
        "copy runs (cluster_id, id, job_id, started_at, user_id, project_id, partition_id,
            qos, reservation, label, name, node_list, exit_code,
            submitted_at, time_limit_minutes, nodes, cpus, gpus,
            memory_mib, peak_memory_mib, cpu_seconds,
            hold_billing, hold_minutes, segments,
            denied, launched, ran_despite_refusal, seen_sizes,
            refund_granted, state, standing, allocation_id,
            partition_factor, qos_factor,
            held, charged, refunded,
            unit, local_day,
            hold_tres, unbooked_hold, passed_over,
            gpu_seconds, peak_gpu_percent, peak_gpu_memory_mib, tasks,
            workflow_step, workflow_folder, group_key, import_id) from stdin (format binary)",
    );
    copy.await?;
    mark_groups(db, cluster, runs).await
}
