//! Checks a script before submission: its mistakes, its cost, and whether the balance covers it.

use std::collections::HashMap;

use purser_domain::duration::slurm_limit;
use purser_domain::plan::Funding;
use purser_domain::price::MAX_TIME_LIMIT_MINUTES;
use purser_domain::why::{Cause, CheckedScript, Cost, Finding, Severity};
use purser_domain::{AllocationId, Minutes, RefusalCause};
use purser_explain::cluster::{Job, MAX_COMPONENTS, Shape};
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::ledger::admission;
use purser_ledger::ledger::admission::Applicant;
use purser_ledger::ledger::room::{self, Rooms};
use purser_ledger::ledger::run::Party;
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::ledger::wckeys;
use purser_ledger::projects;
use purser_ledger::projects::monthly_limit;
use purser_platform::{Actor, Error, Portal, Result, turns};
use purser_slurm::script::{Request, Script};
use schemars::JsonSchema;
use serde::Deserialize;

use super::known::{self, Site};
use crate::pricing::SizedJob;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewCheck {
    /// Up to 4 MiB.
    pub script: String,
    /// By default, the one that you last used.
    pub cluster: Option<String>,
}

/// One component of a script, as its cluster would place it.
struct Part {
    request: Request,
    partition: Partition,
    account: Option<String>,
    qos: Option<String>,
    shape: Shape,
    sized: SizedJob,
    minutes: i64,
}

pub async fn check(portal: &Portal, actor: &Actor, new: NewCheck) -> Result<CheckedScript> {
    super::check_text("script", &new.script, "Enter a script")?;
    let turn = turns::for_questions(portal, actor).await?;
    let known = known::load(portal, actor, &turn, new.cluster.as_deref()).await?;
    let tariff = match &known.site {
        Some(site) => Some(Tariff::read_unlocked(&mut *portal.db.acquire().await?, site.id).await?),
        None => None,
    };
    let read = turn.run(move || {
        let script = Script::parse(&new.script);
        let parts = script
            .requests()
            .take(MAX_COMPONENTS)
            .filter_map(|request| place(known.site.as_ref()?, tariff.as_ref()?, request));
        let parts: Vec<Part> = parts.collect();
        (purser_explain::check(&new.script, known.knowledge()), parts, known)
    });
    let (explanation, parts, known) = read.await?;
    let mut explanation = explanation.map_err(|error| Error::invalid("script", error))?;

    let mut costs = Vec::new();
    // The price of a job that would be refused, or misread, would mislead.
    let is_runnable =
        explanation.findings.iter().all(|finding| finding.severity != Severity::Error);
    if let Some(site) = known.site.as_ref().filter(|_| is_runnable) {
        let mut taken = HashMap::new();
        for part in parts {
            let (cost, shortfall) = price(portal, actor, site, part, &mut taken).await?;
            costs.push(cost);
            if let Some(mut finding) = shortfall {
                purser_explain::add_site_advice(&mut finding, &known.rules);
                explanation.findings.insert(0, finding);
                explanation.summary = None;
            }
        }
    }
    Ok(CheckedScript { explanation, cluster: known.name(), costs })
}

/// `None` where the partition or the time limit cannot be told.
fn place(site: &Site, tariff: &Tariff, request: Request) -> Option<Part> {
    let job = site.cluster.place(&request)?;
    let partition =
        site.partitions.iter().find(|partition| partition.name == job.partition.name)?.clone();
    let minutes = job.shape.minutes?.min(MAX_TIME_LIMIT_MINUTES);
    let sized = SizedJob::of(&site.cluster, tariff, (&job, partition.id), None);
    let Job { account, qos, shape, .. } = job;
    Some(Part { request, partition, account, qos, shape, sized, minutes })
}

/// `taken` is what the earlier components would hold of each allocation.
async fn price(
    portal: &Portal,
    actor: &Actor,
    site: &Site,
    Part { request, partition, mut account, qos, shape, sized, minutes }: Part,
    taken: &mut HashMap<AllocationId, Minutes>,
) -> Result<(Cost, Option<Finding>)> {
    if let Some(name) = &mut account {
        let wckey = request.settings.get("wckey").map(|setting| setting.value.as_str());
        *name = wckeys::project_for(portal, actor, name, wckey).await?;
    }
    let project = match &account {
        Some(name) => match projects::get(portal, actor, name).await {
            Err(Error::NotFound(_)) => None,
            project => Some(project?.id),
        },
        None => None,
    };

    let (now, mut tx) = (portal.now(), portal.db.begin().await?);
    let tariff = Tariff::read(&mut tx, site.id).await?;
    let mut price = sized.price(&tariff, qos.as_deref(), minutes);
    let mut rooms = Rooms::default();
    if let Some(project) = project.filter(|project| tariff.enforces(*project)) {
        let party = Party { user: actor.id, project, partition: partition.id };
        let job = Applicant { party, rate: &price.likely.rate, qos: qos.as_deref() };
        rooms = admission::rooms_now(&mut tx, &tariff, job, now).await?;
    }
    tx.rollback().await?;
    for room in &mut rooms.0 {
        let taken = room.allocation.and_then(|id| taken.get(&id)).copied().unwrap_or_default();
        (room.available, room.within_credit) = (room.available - taken, room.within_credit - taken);
    }
    let lowered_to =
        rooms.for_job(price.most.hold(minutes)).and_then(|room| room.lowered_to.clone());
    if let Some(qos) = &lowered_to {
        price = sized.price(&tariff, Some(qos), minutes);
    }

    let tasks = request.array.map_or(1, |array| array.tasks);
    let (cost, range) = price.of_all(tasks, minutes);
    let most = range.map_or(cost, |range| range.most_cost);
    let room = rooms.for_jobs(tasks, most);
    if let Some(id) = room.as_ref().and_then(|room| room.allocation) {
        *taken.entry(id).or_default() += most;
    }
    let money = match project.filter(|_| room.as_ref().is_none_or(|room| room.is_billed)) {
        Some(project) => {
            monthly_limit::quote(
                &mut *portal.db.acquire().await?,
                &tariff.rules,
                project,
                (price.likely.rate.resource, most),
                now,
            )
            .await?
        }
        None => None,
    };
    let refusal = room.as_ref().and_then(|room| room.refuses(most));
    let funding = project.map(|_| room::funding(room.as_ref(), &price, tasks, minutes));
    let longest = match funding {
        Some(Funding::Short { longest_limit_minutes, .. }) => longest_limit_minutes,
        _ => None,
    };
    let unit = tariff.rules.units.of(price.likely.rate.resource);
    let shortfall = refusal.map(|refusal| {
        let account = account.as_deref().unwrap_or_default();
        let [needed, available] = [refusal.needed, refusal.available].map(|amount| unit.short(amount));
        let shorter = longest.map(|limit| format!("`--time={}` would fit. ", slurm_limit(limit))).unwrap_or_default();
        let (message, fix) = match refusal.cause {
            RefusalCause::InsufficientCredit => (
                format!("It could cost {needed}, and `{account}` has {available} available."),
                "The project's lead can request more credit.",
            ),
            RefusalCause::Ceiling => (
                format!("It could cost {needed}, and the schedule of `{account}` leaves {available} until its next checkpoint."),
                "The allocation's page says when more is released.",
            ),
            RefusalCause::QosClosed => {
                (format!("This QOS is closed to `{account}` at its present use."), "Choose another with `--qos`.")
            }
            RefusalCause::MemberCap => (
                format!(
                    "It could cost {needed}, and you have {available} left under your cap in \
                     `{account}`."
                ),
                "The project's lead can raise the cap.",
            ),
            RefusalCause::MonthlyLimit => (
                format!("It could cost {needed}, and the monthly cost limit of `{account}` leaves {available}."),
                "The project's lead can raise the limit.",
            ),
            RefusalCause::ProjectClosed => (format!("The project `{account}` is closed."), super::CLOSED_FIX),
            RefusalCause::NoAllocation => {
                (format!("No current allocation of `{account}` covers `{}`.", partition.name), super::NO_ALLOCATION_FIX)
            }
        };
        // Each task of an array is admitted by itself, so the first ones may well run.
        let is_certain = room.as_ref().and_then(|room| room.refuses(price.least.hold(minutes))).is_some();
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        let line = request.settings.get("time").and_then(|setting| setting.place.line);
        Finding { severity, line, ..Finding::new(Cause::from(refusal.cause), refusal.cause.as_str(), message, shorter + fix) }
    });
    let cost = Cost {
        project: account,
        partition: partition.name.clone(),
        resource: price.likely.rate.resource,
        nodes: shape.nodes,
        cpus: shape.cpus,
        gpus: shape.gpus,
        memory_mib: shape.memory_mib,
        billing: price.likely.allotment.billing,
        time_limit_minutes: minutes,
        tasks,
        rate: price.likely.rate.page,
        arithmetic: price.most.arithmetic(minutes * 60),
        cost,
        range,
        funding,
        money,
    };
    let lowered = lowered_to.map(|qos| Finding {
        severity: Severity::Warning,
        ..Finding::new(
            Cause::AllocationExhausted,
            "lowered",
            crate::pricing::lowered(&qos),
            "The project's lead can request more credit.".to_owned(),
        )
    });
    Ok((cost, shortfall.or(lowered)))
}
