//! Checks a script before submission: its mistakes, its cost, and whether the balance covers it.

use std::collections::HashMap;

use purser_domain::duration::slurm_limit;
use purser_domain::price::{MAX_TIME_LIMIT_MINUTES, PriceRange};
use purser_domain::run::Details;
use purser_domain::why::{Cause, CheckedScript, Cost, Finding, Severity};
use purser_domain::{AllocationId, Minutes, RefusalCause, Unit};
use purser_explain::cluster::{Billing, Job, MAX_COMPONENTS, Shape};
use purser_ledger::clusters::partitions::Partition;
use purser_ledger::ledger::admission;
use purser_ledger::ledger::admission::Room;
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::projects;
use purser_platform::{Actor, Error, Portal, Result, turns};
use purser_slurm::script::{Request, Script};
use schemars::JsonSchema;
use serde::Deserialize;

use super::known::{self, Site};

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
    billing: Billing,
    minutes: i64,
}

pub async fn check(portal: &Portal, actor: &Actor, new: NewCheck) -> Result<CheckedScript> {
    super::check_text("script", &new.script, "Enter a script")?;
    let turn = turns::for_questions(portal, actor).await?;
    let known = known::load(portal, actor, &turn, new.cluster.as_deref()).await?;
    let read = turn.run(move || {
        let script = Script::parse(&new.script);
        let parts = script
            .requests()
            .take(MAX_COMPONENTS)
            .filter_map(|request| place(known.site.as_ref()?, request));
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
fn place(site: &Site, request: Request) -> Option<Part> {
    let job = site.cluster.place(&request)?;
    let partition =
        site.partitions.iter().find(|partition| partition.name == job.partition.name)?.clone();
    let (minutes, billing) =
        (job.shape.minutes?.min(MAX_TIME_LIMIT_MINUTES), site.cluster.billing(&job, None));
    let Job { account, qos, shape, .. } = job;
    Some(Part { request, partition, account, qos, shape, billing, minutes })
}

/// `taken` is what the earlier components would hold of each allocation.
async fn price(
    portal: &Portal,
    actor: &Actor,
    site: &Site,
    Part { request, partition, account, qos, shape, billing, minutes }: Part,
    taken: &mut HashMap<AllocationId, Minutes>,
) -> Result<(Cost, Option<Finding>)> {
    let project = match &account {
        Some(name) => match projects::get(portal, actor, name).await {
            Err(Error::NotFound(_)) => None,
            project => Some(project?.id),
        },
        None => None,
    };

    let (now, mut tx) = (portal.now(), portal.db.begin().await?);
    let tariff = Tariff::read(&mut tx, site.id).await?;
    let details = Details {
        qos,
        reservation: request.text("reservation").map(str::to_owned),
        ..Details::default()
    };
    let rate = tariff.rate_ahead(partition.id, &details, now);
    let mut room = match project.filter(|project| tariff.enforces(*project)) {
        Some(project) => {
            admission::room_now(&mut tx, &tariff, actor, project, partition.id, now).await?
        }
        None => None,
    };
    tx.rollback().await?;

    let tasks = request.array.map_or(1, |array| array.tasks);
    let of_all =
        |billing| Minutes(rate.hold(billing, minutes).0.saturating_mul(tasks).min(Minutes::MAX.0));
    let (cost, range) =
        (of_all(billing.likely), PriceRange::of([billing.least, billing.most], of_all));
    if let Some(Room { allocation: Some(id), available, .. }) = &mut room {
        let taken = taken.entry(*id).or_default();
        *available = *available - *taken;
        *taken += of_all(billing.most);
    }
    let refusal = room.as_ref().and_then(|room| room.refuses(of_all(billing.most)));
    let longest = refusal
        .and_then(|refusal| rate.longest_limit(billing.most, Minutes(refusal.available.0 / tasks)));
    let funding = project
        .map(|_| admission::funding(room.as_ref(), rate, (billing.likely, cost), range, tasks));
    let shortfall = refusal.map(|refusal| {
        let account = account.as_deref().unwrap_or_default();
        let [needed, available] =
            [refusal.needed, refusal.available].map(|amount| Unit::Hours.short(amount));
        let shorter = longest
            .map(|limit| format!("`--time={}` would fit. ", slurm_limit(limit)))
            .unwrap_or_default();
        let (message, fix) = match refusal.cause {
            RefusalCause::InsufficientCredit => (
                format!("It could cost {needed}, and `{account}` has {available} available."),
                "The project's lead can request more credit.",
            ),
            RefusalCause::MemberCap => (
                format!(
                    "It could cost {needed}, and you have {available} left under your cap in \
                     `{account}`."
                ),
                "The project's lead can raise the cap.",
            ),
            RefusalCause::NoAllocation => (
                format!("No current allocation of `{account}` covers `{}`.", partition.name),
                super::NO_ALLOCATION_FIX,
            ),
        };
        // Each task of an array is admitted by itself, so the first ones may well run.
        let each = rate.hold(billing.least, minutes);
        let severity = if each > refusal.available { Severity::Error } else { Severity::Warning };
        let line = request.settings.get("time").and_then(|setting| setting.place.line);
        Finding {
            severity,
            line,
            ..Finding::new(
                Cause::from(refusal.cause),
                refusal.cause.as_str(),
                message,
                shorter + fix,
            )
        }
    });
    let cost = Cost {
        project: account,
        partition: partition.name.clone(),
        resource: partition.resource,
        nodes: shape.nodes,
        cpus: shape.cpus,
        gpus: shape.gpus,
        memory_mib: shape.memory_mib,
        billing: billing.likely,
        time_limit_minutes: minutes,
        tasks,
        rate,
        cost,
        range,
        funding,
    };
    Ok((cost, shortfall))
}
