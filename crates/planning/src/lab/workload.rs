//! The jobs of a period of history, or of today's queue.

use std::collections::HashMap;
use std::ops::Range;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use futures_util::TryStreamExt;
use purser_domain::ClusterId;
use purser_domain::amount::{counted, grouped};
use purser_domain::snapshot::QueuedJob;
use purser_ledger::clusters::snapshots;
use purser_platform::{Error, Portal, Result};
use purser_sim::Request;
use purser_sim::site::Site;

const MOST_JOBS: usize = 1_000_000;
/// How long before a period a job may have started that still runs, and how long after it one
/// may start that was waiting.
const LONGEST_JOB: Duration = Duration::days(31);
const LONGEST_WAIT: Duration = Duration::days(62);
/// Jobs that came this soon after a period still competed with its own.
const AFTERMATH: Duration = Duration::days(3);
const USAGE_DAYS: i32 = 120;

#[derive(Default)]
pub(super) struct Workload {
    pub calendar: purser_domain::Calendar,
    /// The time covered. For today's queue it is empty, and only gives the beginning.
    pub period: Range<i64>,
    /// The jobs running at the beginning, the largest first, each with its start.
    pub running: Vec<(Request, i64)>,
    /// In order of submission.
    pub jobs: Vec<Subject>,
    pub usage: Vec<Usage>,
    pub notes: Vec<String>,
}

pub(super) struct Subject {
    pub request: Request,
    /// When its wait begins to count. `None` for a job that is only there to compete.
    pub waits_from: Option<i64>,
    pub really_started: Option<i64>,
}

/// One user's usage on one day before the period, for fair share.
pub(super) struct Usage {
    pub account: u32,
    pub user: u32,
    pub seconds_ago: f64,
    pub processor_seconds: f64,
}

fn no_jobs(field: &'static str, message: &str) -> Error {
    Error::conflict("no_jobs", field, message.to_owned())
}

impl Workload {
    pub async fn of_history(
        portal: &Portal,
        cluster: ClusterId,
        site: &mut Site,
        (from, to): (NaiveDate, NaiveDate),
    ) -> Result<Self> {
        let calendar = portal.calendar().await?;
        let (begin, now) = (calendar.midnight(from), portal.now());
        let end = calendar.end_of(to).min(now);
        let mut rows = sqlx::query!(
            r#"select job_id, started_at, submitted_at, u.name as user, p.name as account,
                t.name as partition, qos, reservation, nodes, cpus, gpus, memory_mib, time_limit_minutes,
                (select max((it->>'elapsed')::bigint) from jsonb_array_elements(segments) it) as elapsed
            from runs r join users u on u.id = user_id join projects p on p.id = project_id
                join partitions t on t.id = partition_id
            where r.cluster_id = $1 and not denied and started_at >= $2 and started_at < $3
                and coalesce(submitted_at, started_at) < $4"#,
            cluster.0,
            begin - LONGEST_JOB,
            end + LONGEST_WAIT,
            end + AFTERMATH
        )
        .fetch(&portal.db);
        let mut workload =
            Self { calendar, period: begin.timestamp()..end.timestamp(), ..Self::default() };
        let (mut unknown, mut undated) = (0, 0);
        while let Some(row) = rows.try_next().await? {
            let so_far = (now - row.started_at).num_seconds();
            let limit = row.time_limit_minutes.map(|minutes| minutes.saturating_mul(60));
            // One that still runs is taken to be halfway from here to its limit.
            let runtime =
                row.elapsed.unwrap_or(so_far.midpoint(limit.unwrap_or(0).max(so_far))).max(1);
            let started = row.started_at.timestamp();
            if started.saturating_add(runtime) <= workload.period.start {
                continue;
            }
            let is_own = (begin..end).contains(&row.submitted_at.unwrap_or(row.started_at));
            let job = QueuedJob {
                job: row.job_id,
                user: row.user,
                account: row.account,
                partition: row.partition,
                qos: row.qos,
                nodes: row.nodes.unwrap_or(0),
                cpus: row.cpus.unwrap_or(0),
                gpus: row.gpus.unwrap_or(0),
                memory_mib: row.memory_mib.unwrap_or(0),
                time_limit_minutes: row.time_limit_minutes.or(Some(runtime / 60 + 1)),
                submitted_at: row.submitted_at.unwrap_or(row.started_at).min(row.started_at),
                reservation: row.reservation,
                ..QueuedJob::default()
            };
            let Some(mut request) = site.request(&job).filter(|_| job.cpus > 0) else {
                unknown += i64::from(is_own);
                continue;
            };
            request.job.runtime = runtime;
            undated += i64::from(is_own && row.submitted_at.is_none());
            let waits_from =
                Some(request.job.submit).filter(|_| is_own && row.submitted_at.is_some());
            match row.started_at < begin {
                true => workload.running.push((request, started)),
                false => workload.jobs.push(Subject {
                    request,
                    waits_from,
                    really_started: Some(started),
                }),
            }
            if workload.jobs.len() > MOST_JOBS {
                let most = grouped(MOST_JOBS as i64);
                return Err(Error::invalid(
                    "to",
                    format!("The period has over {most} jobs. Choose a shorter one."),
                ));
            }
        }
        drop(rows);
        workload.note(unknown, "of unknown size, or of a partition of unknown size: left out.");
        workload.note(undated, "without a time of submission: simulated, but not counted.");
        if workload.jobs.iter().all(|subject| subject.waits_from.is_none()) {
            let message =
                "No job with a size and a time of submission came in this period. Choose another.";
            return Err(no_jobs("from", message));
        }
        workload.add_usage(portal, cluster, site, begin).await
    }

    /// Loads today's queue. Each job uses the share of its limit that its user's jobs lately did.
    pub async fn of_queue(portal: &Portal, cluster: ClusterId, site: &mut Site) -> Result<Self> {
        let snapshot = snapshots::queue(portal, cluster).await?;
        let snapshot = snapshot.ok_or_else(|| {
            no_jobs("cluster", "The cluster has not sent its queue. Choose a period of history.")
        })?;
        let habits = sqlx::query!(
            r#"select u.name, avg(least(1, (segments->-1->>'elapsed')::float8 / (60 * time_limit_minutes))) as "share!"
            from runs r join users u on u.id = user_id
            where cluster_id = $1 and started_at >= $2 and not denied and segments <> '[]' and time_limit_minutes > 0
            group by u.name"#,
            cluster.0,
            snapshot.taken_at - LONGEST_JOB
        );
        let habits = habits.fetch_all(&portal.db).await?;
        let habits: HashMap<u32, f64> =
            habits.iter().map(|row| (site.names.users.number(&row.name), row.share)).collect();

        let now = snapshot.taken_at.timestamp();
        let mut workload =
            Self { calendar: portal.calendar().await?, period: now..now, ..Self::default() };
        let queue = site.queue(&snapshot.content);
        workload.note(
            (snapshot.content.len() - queue.len()) as i64,
            "of a partition of unknown size: left out.",
        );
        for purser_sim::site::Queued { mut request, started } in queue {
            let job = &mut request.job;
            job.submit = job.submit.min(now);
            job.runtime =
                ((job.limit as f64 * habits.get(&request.user).unwrap_or(&1.0)) as i64).max(1);
            match started.map(|start| start.min(now)) {
                Some(started) => {
                    if started + job.runtime <= now {
                        job.runtime = job.limit.midpoint(now - started);
                    }
                    workload.running.push((request, started));
                }
                None => workload.jobs.push(Subject {
                    request,
                    waits_from: Some(now),
                    really_started: None,
                }),
            }
        }
        if workload.jobs.is_empty() {
            return Err(no_jobs("cluster", "No job is waiting. Choose a period of history."));
        }
        let note = "Each job uses the share of its limit that its user's jobs used in the last month, and no new job comes.";
        let span = "Utilization is measured until the queue first empties, so what starts jobs sooner can raise it.";
        workload.notes.extend([note, span].map(str::to_owned));
        workload.add_usage(portal, cluster, site, snapshot.taken_at).await
    }

    fn note(&mut self, jobs: i64, what: &str) {
        self.notes.extend((jobs > 0).then(|| format!("{} {what}", counted(jobs, "job"))));
    }

    /// Loads earlier usage for fair share, taking the ledger's charges in place of Slurm's counts.
    async fn add_usage(
        mut self,
        portal: &Portal,
        cluster: ClusterId,
        site: &mut Site,
        begin: DateTime<Utc>,
    ) -> Result<Self> {
        let days = sqlx::query!(
            r#"select p.name as account, u.name as user, $2 - day as "days_ago!", sum(charged)::float8 as "minutes!"
            from (select project_id, day, user_id, partition_id, charged from daily_usage where $4
                -- Under the centre's own rates, a charge says little of Slurm's usage.
                union all select project_id, day, user_id, partition_id, core_seconds / 60 from daily_cores where not $4
            ) d join users u on u.id = user_id join projects p on p.id = project_id
                join partitions t on t.id = partition_id
            where t.cluster_id = $1 and day < $2 and day >= $2 - $3::int
            group by 1, 2, 3 order by 1, 2, 3"#,
            cluster.0,
            self.calendar.day(begin),
            USAGE_DAYS,
            portal.rules().await?.rates.is_empty()
        );
        let usage = days.fetch_all(&portal.db).await?.into_iter().map(|row| Usage {
            account: site.names.accounts.number(&row.account),
            user: site.names.users.number(&row.user),
            seconds_ago: (f64::from(row.days_ago) - 0.5) * 86_400.0,
            processor_seconds: 60.0 * row.minutes,
        });
        self.usage = usage.collect();
        Ok(self)
    }

    /// Rows come in no order, and an experiment must give the same answer each time.
    pub fn sort(&mut self) {
        self.running.sort_by_key(|(request, started)| {
            (std::cmp::Reverse(request.job.processors), *started, request.job.id)
        });
        self.jobs.sort_by_key(|subject| {
            (subject.request.job.submit, subject.request.job.id, subject.really_started)
        });
    }
}
