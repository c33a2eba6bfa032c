//! What the portal knows of the jobs that a question names.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use purser_domain::amount::grouped;
use purser_domain::duration::describe;
use purser_domain::snapshot::QueuedJob;
use purser_domain::ticket::{FactGroup, NewTicket, TicketFacts};
use purser_domain::{
    AllocationId, Denomination, FailureId, Minutes, ReservationId, RunId, Unit, calendar,
};
use purser_ledger::queries::{allocations, job, jobs, refusals};
use purser_planning::reservations;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Error, Portal, Result};

use crate::diagnosis;

const MAX_JOBS: usize = 5;

/// The subject, machine and project are the first job's.
#[derive(Default)]
pub(crate) struct Known {
    pub facts: TicketFacts,
    pub subject: Option<String>,
    pub machine: Option<String>,
    pub project: Option<String>,
    pub jobs: Option<String>,
    /// Typed ids that added nothing.
    pub unknown_jobs: Vec<String>,
    labels: Vec<String>,
    allocations: Vec<AllocationId>,
}

/// Only what `asker` may see. An id that they typed and that names no such job adds nothing.
pub(crate) async fn gather(portal: &Portal, asker: &Actor, new: &NewTicket) -> Result<Known> {
    let mut known = Known::default();
    known.add_linked(portal, asker, new).await.map_err(|error| match (error, &new.requester) {
        (Error::NotFound(what), Some(name)) => Error::invalid(
            "requester",
            format!("{name} cannot see this {what}. Name someone who can, or leave this empty"),
        ),
        (error, _) => error,
    })?;
    let typed = new.details.jobs.as_deref().unwrap_or_default();
    let ids = typed.split(|c: char| !c.is_ascii_digit() && c != '_' && c != '+');
    let ids: Vec<&str> = ids.filter(|it| !it.is_empty()).take(MAX_JOBS).collect();
    for id in ids {
        if !known.labels.iter().any(|it| it == id) {
            let before = known.facts.groups.len();
            known.add_typed(portal, asker, id).await?;
            let is_known = known.facts.groups.len() > before;
            known.unknown_jobs.extend((!is_known).then(|| id.to_owned()));
        }
    }
    for id in std::mem::take(&mut known.allocations) {
        known.facts.groups.push(balance(&allocations::get(portal, asker, id).await?));
    }
    known.jobs = Some(known.labels.join(", ")).filter(|it| !it.is_empty());
    let of_job = known.labels.first().map(|label| (label.as_str(), known.machine.as_deref()));
    known.facts.findings = diagnosis::findings(portal, asker, of_job, new).await?;
    Ok(known)
}

impl Known {
    fn meet(
        &mut self,
        label: &str,
        subject: String,
        place: [&str; 2],
        paid_by: Option<AllocationId>,
    ) {
        self.subject.get_or_insert(subject);
        self.machine.get_or_insert(place[0].to_owned());
        self.project.get_or_insert(place[1].to_owned());
        if !self.labels.iter().any(|it| it == label) {
            self.labels.push(label.to_owned());
        }
        self.allocations.extend(paid_by.filter(|it| !self.allocations.contains(it)));
    }

    async fn add_linked(&mut self, portal: &Portal, asker: &Actor, new: &NewTicket) -> Result<()> {
        if let Some(id) = new.refusal {
            self.add_refusal(portal, asker, id).await?;
        }
        if let Some(id) = new.run {
            self.add_run(portal, asker, id).await?;
        }
        if let Some(id) = new.reservation {
            self.add_reservation(portal, asker, id).await?;
        }
        Ok(())
    }

    async fn add_typed(&mut self, portal: &Portal, asker: &Actor, id: &str) -> Result<()> {
        let filter = jobs::Filter { job: Some(id.to_owned()), ..Default::default() };
        if let Some(run) = jobs::list(portal, asker, &filter, &Paging::first(1)).await?.items.pop()
        {
            return self.add_run(portal, asker, run.id).await;
        }
        let filter = refusals::Filter { job: Some(id.to_owned()), ..Default::default() };
        match (
            refusals::list(portal, asker, &filter, &Paging::first(1)).await?.items.pop(),
            id.parse(),
        ) {
            (Some(refusal), _) => self.add_refusal(portal, asker, refusal.id).await,
            (None, Ok(number)) => self.add_waiting(portal, asker, number).await,
            (None, Err(_)) => Ok(()),
        }
    }

    async fn add_run(&mut self, portal: &Portal, asker: &Actor, id: RunId) -> Result<()> {
        let record = job::get(portal, asker, id).await?;
        let (job, it) = (&record.job, &record.details);
        if let Some(refusal) = record.failure {
            self.add_refusal(portal, asker, refusal).await?;
        }
        let state = job.state.as_str().to_lowercase().replace('_', " ");
        let subject = format!("Job {}: {state}", job.label);
        self.meet(&job.label, subject, [&job.cluster, &job.project], job.allocation);
        let mib = |it: i64| format!("{} MiB", grouped(it));
        let facts = [
            ("State", Some(job.state.to_string())),
            ("Exit code", it.exit_code.clone()),
            ("Name", job.name.clone()),
            ("User", Some(job.user.clone())),
            ("Project", Some(job.project.clone())),
            ("Partition", Some(format!("{} on {}", job.partition, job.cluster))),
            ("QOS", it.qos.clone()),
            ("Reservation", it.reservation.clone()),
            ("Started", Some(moment(job.started_at))),
            ("Elapsed", job.elapsed_seconds.map(describe)),
            ("Time limit", it.time_limit_minutes.map(|it| describe(it * 60))),
            ("Nodes", it.node_list.clone()),
            ("Cores", it.cpus.map(grouped)),
            ("GPUs", it.gpus.filter(|it| *it > 0).map(grouped)),
            ("Memory", it.memory_mib.map(mib)),
            ("Peak memory", it.peak_memory_mib.map(mib)),
            ("Held", (job.held > Minutes::ZERO).then(|| amount(job.held))),
            ("Cost", Some(amount(job.debit))),
        ];
        self.add(FactGroup {
            run: Some(id),
            moments: moments([("Started", Some(job.started_at))]),
            ..group(format!("Job {}", job.label), format!("/jobs/{id}"), facts)
        });
        Ok(())
    }

    async fn add_refusal(&mut self, portal: &Portal, asker: &Actor, id: FailureId) -> Result<()> {
        let (it, _) = refusals::get(portal, asker, id).await?;
        let subject = format!("Job {} was refused", it.job);
        self.meet(&it.job.to_string(), subject, [&it.cluster, &it.project], it.allocation);
        let facts = [
            ("Message", it.message),
            ("When", moment(it.started_at)),
            ("User", it.user),
            ("Project", it.project),
            ("Partition", format!("{} on {}", it.partition, it.cluster)),
            ("Billing", grouped(it.billing)),
            ("Time limit", describe(it.time_limit_minutes * 60)),
            ("Needed", amount(it.needed)),
            ("Available", amount(it.available)),
            ("Held by other jobs", amount(it.held)),
        ];
        let reserved = (it.reserved > Minutes::ZERO).then(|| amount(it.reserved));
        let facts = facts.into_iter().map(|(name, value)| (name, Some(value)));
        let facts = facts.chain([("Held by reservations", reserved)]);
        let moments = moments([("When", Some(it.started_at))]);
        self.add(FactGroup {
            moments,
            ..group(format!("Refusal of job {}", it.label), format!("/refusals/{id}"), facts)
        });
        Ok(())
    }

    async fn add_reservation(
        &mut self,
        portal: &Portal,
        asker: &Actor,
        id: ReservationId,
    ) -> Result<()> {
        let it = reservations::read::get(portal, asker, id).await?;
        let troubled = it.troubled_blocks().next();
        let block = troubled.or(it.next_block(portal.now())).or(it.blocks.last());
        self.subject.get_or_insert(format!("Reservation {id} of {}", it.project));
        self.machine.get_or_insert(it.cluster.clone());
        self.project.get_or_insert(it.project.clone());
        self.allocations
            .extend(block.and_then(|it| it.allocation).filter(|it| !self.allocations.contains(it)));
        let facts = [
            ("State", Some(it.state.to_string())),
            ("Project", Some(it.project.clone())),
            ("Partition", Some(format!("{} on {}", it.partition, it.cluster))),
            ("Nodes", Some(grouped(it.slot.nodes))),
            ("Blocks", it.repeat.map(|it| format!("{}, one each {}", it.times, it.every))),
            ("Name in Slurm", block.map(|it| it.name.clone())),
            ("Starts", block.map(|it| moment(it.starts_at))),
            ("Ends", block.map(|it| moment(it.ends_at))),
            ("Granted", block.and_then(|it| it.granted_nodes).map(grouped)),
            ("Slurm says", block.and_then(|it| it.problem.clone())),
            ("Users", Some(it.users.join(", ")).filter(|it| !it.is_empty())),
            ("Held", Some(amount(it.held))),
            ("Cost", Some(amount(it.debit))),
        ];
        let moments = moments([
            ("Starts", block.map(|block| block.starts_at)),
            ("Ends", block.map(|block| block.ends_at)),
        ]);
        self.add(FactGroup {
            moments,
            ..group(format!("Reservation {id}"), format!("/reservations/{id}"), facts)
        });
        Ok(())
    }

    /// One of their own that has not started.
    async fn add_waiting(&mut self, portal: &Portal, asker: &Actor, job: i64) -> Result<()> {
        let found = sqlx::query!(
            r#"select c.name, queued as "queued!"
            from snapshots s join clusters c on c.id = cluster_id, jsonb_array_elements(content) queued
            where part = 'queue' and queued -> 'job' = to_jsonb($1::bigint) and queued ->> 'user' = $2"#,
            job,
            asker.name
        );
        let Some(found) = found.fetch_optional(&portal.db).await? else { return Ok(()) };
        let it: QueuedJob = serde_json::from_value(found.queued)?;
        self.meet(&job.to_string(), format!("Job {job} waits"), [&found.name, &it.account], None);
        let facts = [
            ("Reason", it.reason),
            ("Name", it.name),
            ("Project", Some(it.account)),
            ("Partition", Some(format!("{} on {}", it.partition, found.name))),
            ("QOS", it.qos),
            ("Submitted", Some(moment(it.submitted_at))),
            ("Time limit", it.time_limit_minutes.map(|it| describe(it.saturating_mul(60)))),
            ("Cores", Some(grouped(it.cpus))),
            ("Dependency", it.dependency),
        ];
        let moments = moments([("Submitted", Some(it.submitted_at))]);
        self.add(FactGroup {
            moments,
            ..group(format!("Job {job} in the queue"), "/queue".to_owned(), facts)
        });
        Ok(())
    }

    fn add(&mut self, group: FactGroup) {
        if !self.facts.groups.contains(&group) {
            self.facts.groups.push(group);
        }
    }
}

fn balance(it: &allocations::Allocation) -> FactGroup {
    let figures =
        [("Credit", it.credit), ("Spent", it.debit), ("Held", it.held), ("Balance", it.balance)];
    let said = |figure| match it.denomination(Unit::Hours) {
        Denomination::Time(_) => amount(figure),
        gib => gib.short(figure),
    };
    let figures = figures.map(|(name, figure)| (name, Some(said(figure))));
    let facts = figures.into_iter().chain([("Ends", Some(moment(it.ends_at)))]);
    let title = format!("Allocation of {} for {}", it.project, it.resource.label());
    let moments = moments([("Ends", Some(it.ends_at))]);
    FactGroup { moments, ..group(title, format!("/allocations/{}", it.id), facts) }
}

fn group(
    title: String,
    link: String,
    facts: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> FactGroup {
    let facts = facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    FactGroup { title, link, run: None, facts: facts.collect(), moments: BTreeMap::new() }
}

fn moment(time: DateTime<Utc>) -> String {
    calendar::moment(time, Utc)
}

/// A page shows these in its reader's zone.
fn moments<const N: usize>(
    named: [(&str, Option<DateTime<Utc>>); N],
) -> BTreeMap<String, DateTime<Utc>> {
    named.into_iter().filter_map(|(name, time)| Some((name.to_owned(), time?))).collect()
}

fn amount(amount: Minutes) -> String {
    let [hours, minutes] = [Unit::Hours, Unit::Minutes].map(|it| it.short(amount));
    if hours == minutes { minutes } else { format!("{hours} ({minutes})") }
}
