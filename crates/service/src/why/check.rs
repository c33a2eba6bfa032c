//! A script before it is submitted: its mistakes, its cost, and whether the balance covers that.

use purser_domain::duration::slurm_limit;
use purser_domain::plan::Funding;
use purser_domain::price::{MAX_TIME_LIMIT_MINUTES, PriceRange};
use purser_domain::run::Details;
use purser_domain::why::{Cause, CheckedScript, Cost, Finding, Severity};
use purser_domain::{Minutes, RefusalCause, Unit};
use purser_explain::cluster::MAX_COMPONENTS;
use purser_slurm::script::{Request, Script};
use schemars::JsonSchema;
use serde::Deserialize;

use super::known::{self, Site};
use crate::ledger::admission;
use crate::ledger::tariff::Tariff;
use crate::{Actor, Error, Portal, Result, projects};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewCheck {
    /// Up to 4 MiB.
    pub script: String,
    /// By default, the one that you last used.
    pub cluster: Option<String>,
}

pub async fn check(portal: &Portal, actor: &Actor, new: NewCheck) -> Result<CheckedScript> {
    super::check_text("script", &new.script, "Enter a script")?;
    let known = known::load(portal, actor, new.cluster.as_deref()).await?;
    let (mut explanation, requests, known) = super::aside(move || {
        let requests: Vec<Request> =
            Script::parse(&new.script).requests().take(MAX_COMPONENTS).collect();
        Ok((purser_explain::check(&new.script, known.knowledge())?, requests, known))
    })
    .await?;

    let mut costs = Vec::new();
    // The price of a job that would be refused, or misread, would mislead.
    let is_runnable = explanation.findings.iter().all(|it| it.severity != Severity::Error);
    if let Some(site) = known.site.as_ref().filter(|_| is_runnable) {
        for request in &requests {
            let Some((cost, shortfall)) = price(portal, actor, site, request).await? else {
                continue;
            };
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
async fn price(
    portal: &Portal,
    actor: &Actor,
    site: &Site,
    request: &Request,
) -> Result<Option<(Cost, Option<Finding>)>> {
    let placed = site.cluster.place(request).and_then(|job| {
        let partition = site.partitions.iter().find(|it| it.name == job.partition.name)?;
        Some((job.shape.minutes?.min(MAX_TIME_LIMIT_MINUTES), job, partition))
    });
    let Some((minutes, job, partition)) = placed else { return Ok(None) };
    let project = match &job.account {
        Some(name) => match projects::get(portal, actor, name).await {
            Err(Error::NotFound(_)) => None,
            project => Some(project?.id),
        },
        None => None,
    };

    let (now, mut tx) = (portal.now(), portal.db.begin().await?);
    let tariff = Tariff::read(&mut tx, site.id).await?;
    let details = Details {
        qos: job.qos.clone(),
        reservation: request.text("reservation").map(str::to_owned),
        ..Details::default()
    };
    let rate = tariff.rate_ahead(partition.id, &details, now);
    let room = match project.filter(|it| tariff.enforces(*it)) {
        Some(project) => {
            admission::room_now(&mut tx, &tariff, actor, project, partition.id, now).await?
        }
        None => None,
    };
    tx.rollback().await?;

    let (shape, tasks) = (job.shape, request.array.map_or(1, |it| it.tasks));
    let billing = site.cluster.billing(&job, None);
    let of_all =
        |billing| Minutes(rate.hold(billing, minutes).0.saturating_mul(tasks).min(Minutes::MAX.0));
    let (cost, range) =
        (of_all(billing.likely), PriceRange::of([billing.least, billing.most], of_all));
    let refusal = room.as_ref().and_then(|it| it.refuses(of_all(billing.most)));
    let longest =
        refusal.and_then(|it| rate.longest_limit(billing.most.saturating_mul(tasks), it.available));
    let funding = project.map(|_| {
        let mut funding = admission::funding(room.as_ref(), rate, (billing.likely, cost), range);
        if let Funding::Short { longest_limit_minutes, .. } = &mut funding {
            // The tasks of an array share the balance.
            *longest_limit_minutes = longest;
        }
        funding
    });
    let shortfall = refusal.map(|refusal| {
        let account = job.account.as_deref().unwrap_or_default();
        let [needed, available] =
            [refusal.needed, refusal.available].map(|it| Unit::Hours.short(it));
        let shorter = longest
            .map(|it| format!("`--time={}` would fit. ", slurm_limit(it)))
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
                "Use another account or partition, or have the project's lead request one.",
            ),
        };
        // Each task of an array is admitted by itself, so the first ones may well run.
        let each = rate.hold(billing.least, minutes);
        let severity = if each > refusal.available { Severity::Error } else { Severity::Warning };
        let line = request.settings.get("time").and_then(|it| it.place.line);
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
        project: job.account.clone(),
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
    Ok(Some((cost, shortfall)))
}
