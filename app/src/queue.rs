//! A cluster's queue and the load of its partitions, from its last snapshot.

use axum::response::Response;
use chrono::{DateTime, Utc};
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::{describe, slurm_limit};
use purser_domain::snapshot::QueuedJob;
use purser_service::clusters::queue::{self, Filter, Load};
use purser_service::{Power, Result};

use crate::ui::bar::{bar, percent};
use crate::ui::cluster_choice::ClusterChoice;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, select_or};
use crate::ui::layout::{Card, Heading, Tone, anchor, aside, badge, no_cluster};
use crate::ui::snapshot_age::snapshot_age;
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let Some(choice) = ClusterChoice::load(&request).await? else {
        return Ok(request.page(
            "Queue",
            Section::Queue,
            || view! { <Heading title="Queue" />{no_cluster()} },
        ));
    };
    let cluster = &*choice.name;
    let filter: Filter = request.query()?;
    let queue = queue::queue(portal, actor, cluster, &filter, &request.paging()).await?;

    Ok(request.page("Queue", Section::Queue, || {
        let now = portal.now();
        let others = choice.tabs("/queue");
        let age = snapshot_age(cluster, queue.taken_at);
        let loads = queue.taken_at.map(|_| queue.partitions.iter().map(load_card).collect_view());
        let partitions = select_or(
            "Any",
            queue.partitions.iter().map(|load| (&load.partition, &load.partition)),
        );
        let title = if actor.can(Power::ReadAllProjects) { "Jobs" } else { "Your projects' jobs" };
        let empty = if queue.taken_at.is_none() {
            "It is not known what runs or waits."
        } else if filter == Filter::default() {
            "None is running or waiting."
        } else {
            "No job matches these filters."
        };
        let jobs = job_table(&queue.jobs.items, cluster, now, empty);
        view! {
            <Heading title="Queue">{others}</Heading>
            {age}
            <div class="tiles loads">{loads}</div>
            <Card title>
                <Filters keep=&["cluster"]>
                    <Field name="user" label="User" kind=Kind::Name />
                    <Field name="project" label="Project" kind=Kind::Name />
                    <Field name="partition" label="Partition" kind=partitions />
                </Filters>
                {jobs}
                {pager(queue.jobs.next)}
            </Card>
        }
    }))
}

fn load_card(load: &Load) -> AnyView {
    let unit = if load.counts_gpus { "GPU" } else { "core" };
    let total = load.total.unwrap_or(load.in_use);
    let figure = load.total.map_or(grouped(load.in_use), |total| percent(load.in_use, total));
    let of = load
        .total
        .map_or(format!(" {unit}s in use"), |total| format!(" of {} in use", counted(total, unit)));
    let down = (load.down > 0).then(|| format!(" {} down or draining.", counted(load.down, unit)));
    let waiting = match load.waiting_jobs {
        0 => "none waiting".to_owned(),
        jobs => format!("{} waiting for {}", grouped(jobs), counted(load.wanted, unit)),
    };
    let parts = [
        ("spent", load.in_use),
        ("others", load.down),
        ("available", total - load.in_use - load.down),
    ];
    view! {
        <section class="card">
            <h2>{load.partition.clone()}</h2>
            <p class="figure">{figure}<span>{of}</span></p>
            {load.total.map(|total| bar(&parts, total))}
            <p class="hint">{format!("{} running, {waiting}.", counted(load.running_jobs, "job"))}{down}</p>
        </section>
    }
    .into_any()
}

fn job_table(jobs: &[QueuedJob], cluster: &str, now: DateTime<Utc>, empty: &str) -> AnyView {
    Table::new("Waiting and running jobs", jobs)
        .text("Job", |job| {
            let label = job.label.clone().unwrap_or_else(|| job.job.to_string());
            let label = match job.started_at {
                Some(_) => anchor(link::to("/jobs", &[("job", &label)]), &label),
                None => anchor(
                    link::to("/why", &[("job", &job.job.to_string()), ("cluster", cluster)]),
                    &label,
                ),
            };
            (label, aside(job.name.clone()))
        })
        .text("User", |job| (job.user.clone(), aside(Some(job.account.clone()))))
        .text("State", |job| match job.started_at {
            Some(_) => badge(Tone::Busy, "Running"),
            None => {
                let dependency = job.dependency.as_ref().map(|on| format!("On {on}"));
                let when = link::to(
                    "/plan/waiting",
                    &[("cluster", cluster), ("job", &job.job.to_string())],
                );
                let why = (job.reason.as_deref().map(explain), aside(dependency));
                (badge(Tone::Plain, "Waiting"), " ", anchor(when, "When?"), why).into_any()
            }
        })
        .class("breaks")
        .text("Partition", |job| job.partition.clone())
        .wide_only()
        .number("Size", |job| {
            if job.gpus > 0 { counted(job.gpus, "GPU") } else { counted(job.cpus, "core") }
        })
        .wide_only()
        .number("For", |job| {
            describe((now - job.started_at.unwrap_or(job.submitted_at)).num_seconds())
        })
        .wide_only()
        .number("Limit", |job| job.time_limit_minutes.map(slurm_limit))
        .wide_only()
        .number("Priority", |job| job.priority.filter(|_| job.started_at.is_none()).map(grouped))
        .wide_only()
        .view(empty)
}

/// Slurm's reason, and what it means.
fn explain(reason: &str) -> AnyView {
    // A code such as QOSMaxWallDurationPerJobLimit may break between its words.
    let mut pieces: Vec<String> = Vec::new();
    for letter in reason.chars() {
        match pieces.last_mut() {
            Some(last) if !(letter.is_uppercase() && last.ends_with(char::is_lowercase)) => {
                last.push(letter)
            }
            _ => pieces.push(letter.into()),
        }
    }
    let code = pieces.into_iter().map(|piece| view! { {piece}<wbr /> }).collect_view();
    let meaning = purser_explain::in_brief(reason).map(|words| format!(": {words}"));
    view! { <small>{code}{meaning}</small> }.into_any()
}
