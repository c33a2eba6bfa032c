//! What else could be asked for: alternatives, other sizes and limits, and the open gaps.

use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::duration::{describe, slurm_limit};
use purser_domain::estimate::{Estimate, Gap, PlannedJob, Verdict, roughly};
use purser_domain::plan::Funding;
use purser_service::clusters::partitions::Partition;

use crate::ui::layout::{Card, anchor, aside};
use crate::ui::table::Table;
use crate::web::{Fields, centre, link};

/// The longest wait, in seconds, for each of the heat map's shades but the darkest.
const SHADES: [i64; 6] = [300, 1800, 2 * 3600, 4 * 3600, 8 * 3600, 86_400];

pub(super) fn view(
    estimate: &Estimate,
    partitions: &[Partition],
    values: &[(String, String)],
) -> AnyView {
    if estimate.timing.verdict == Verdict::Unknown {
        return ().into_any();
    }
    let to = |path: &str, job: &PlannedJob| address(path, job, &estimate.job, partitions, values);

    let alternatives = Table::new("Alternatives", &estimate.alternatives)
        .text("Change", |option| {
            (
                anchor(to("/plan", &option.job), &option.change),
                view! { <pre class="directives">{option.directives.join("\n")}</pre> },
            )
        })
        .text("Likely wait", |option| {
            (
                roughly(option.wait_seconds.p50),
                aside(Some(format!("9 in 10: {}", roughly(option.wait_seconds.p90)))),
            )
        })
        .class("unbroken")
        .wide_only()
        .text("Ends", |option| match (option.sooner_seconds, estimate.timing.verdict) {
            (_, Verdict::Never) => crate::ui::format::moment(option.end.p50),
            (0, _) => "About as soon".to_owned(),
            (seconds, _) => format!("{} sooner", roughly(seconds)),
        })
        .credit("Costs at most", |option| {
            (option.cost, estimate.cost_unit(centre::unit(option.resource)))
        })
        .view("No other limit, partition, QOS or shape would clearly end sooner.");
    let affordable = match estimate.funding {
        Some(Funding::Short { longest_limit_minutes: Some(time_limit_minutes), .. }) => {
            let job = PlannedJob { time_limit_minutes, ..estimate.job.clone() };
            let text = format!("A limit of {}", slurm_limit(time_limit_minutes));
            Some(view! { <p>{anchor(to("/plan", &job), text)}" can be paid for."</p> })
        }
        _ => None,
    };
    let (chart, csv, gaps) = (
        chart(estimate, |job| to("/plan", job)),
        anchor(to("/plan.csv", &estimate.job), "CSV"),
        gaps(estimate, |job| to("/plan", job)),
    );
    let open = format!("Open now on {}", estimate.job.partition);
    view! {
        <Card title="Likely wait by size and time limit" more=csv>{chart}</Card>
        <Card title="What would do better">{affordable}{alternatives}</Card>
        <Card title=open>{gaps}</Card>
    }
    .into_any()
}

/// Builds the planner's URL for `job`, keeping what was typed for `asked` where it still applies.
fn address(
    path: &str,
    job: &PlannedJob,
    asked: &PlannedJob,
    partitions: &[Partition],
    values: &[(String, String)],
) -> String {
    let typed = |name| Fields::new(values).optional_text(name).map(str::to_owned);
    let is_same_size = (job.cpus, job.gpus) == (asked.cpus, asked.gpus);
    let typed_or_pasted = |name| typed(name).or(typed("script")).is_some();
    let partition = partitions
        .iter()
        .find(|partition| partition.cluster == job.cluster && partition.name == job.partition);
    let some = |count: i64| if count > 0 { count.to_string() } else { String::new() };
    let pairs = [
        ("partition", partition.map(|partition| partition.id.to_string()).unwrap_or_default()),
        ("project", job.account.clone().unwrap_or_default()),
        ("qos", job.qos.clone().filter(|qos| qos != "normal").unwrap_or_default()),
        ("nodes", some(if is_same_size && typed_or_pasted("nodes") { job.nodes } else { 0 })),
        ("cpus", some(job.cpus)),
        ("gpus", some(job.gpus)),
        ("memory_gib", some(if typed_or_pasted("memory_gib") { job.memory_mib / 1024 } else { 0 })),
        ("time_limit_minutes", slurm_limit(job.time_limit_minutes)),
        (
            "script",
            if job.tasks > 1 {
                format!("#SBATCH --array=0-{}", job.tasks - 1)
            } else {
                String::new()
            },
        ),
        ("deadline", typed("deadline").unwrap_or_default()),
        ("runtime_minutes", typed("runtime_minutes").filter(|_| is_same_size).unwrap_or_default()),
    ];
    link::to(
        path,
        &pairs
            .iter()
            .filter(|pair| !pair.1.is_empty())
            .map(|(name, value)| (*name, &**value))
            .collect::<Vec<_>>(),
    )
}

/// A heat map that is its own table. Each cell leads to that job's plan.
fn chart(estimate: &Estimate, to: impl Fn(&PlannedJob) -> String) -> AnyView {
    let (chart, asked) = (&estimate.chart, &estimate.job);
    let table =
        Table::new("Likely wait by size and time limit", &chart.sizes).text("Size", |size| {
            if size.gpus > 0 { counted(size.gpus, "GPU") } else { counted(size.cpus, "core") }
        });
    let table = chart.time_limits_minutes.iter().enumerate().fold(table, |table, (column, &time_limit_minutes)| {
        table.text(&describe(time_limit_minutes * 60), |size| {
            let Some(wait) = size.wait_seconds[column] else { return view! { <span>"never"</span> }.into_any() };
            let job = PlannedJob { cpus: size.cpus, gpus: size.gpus, memory_mib: size.memory_mib, time_limit_minutes, ..asked.clone() };
            let class = format!("shade-{}", SHADES.iter().filter(|longest| wait > **longest).count());
            let text = if wait < 60 { "now".to_owned() } else { roughly(wait) };
            view! { <a class=class href=to(&job) aria-current=(job == *asked).then_some("true")>{text}</a> }.into_any()
        })
    });
    view! { <div class="heat">{table.view("No size near this one could run.")}</div> }.into_any()
}

fn gaps(
    Estimate { gaps, job: asked, .. }: &Estimate,
    to: impl Fn(&PlannedJob) -> String,
) -> AnyView {
    if gaps.is_empty() {
        return view! { <p class="empty">"No whole node is idle, or waiting jobs are about to take them."</p> }.into_any();
    }
    let line = |gap: &Gap| {
        let job = PlannedJob {
            nodes: gap.nodes,
            cpus: gap.nodes * gap.cores_per_node,
            gpus: gap.nodes * gap.gpus_per_node,
            memory_mib: 0,
            time_limit_minutes: gap.minutes.unwrap_or(asked.time_limit_minutes),
            ..asked.clone()
        };
        let size = if job.gpus > 0 { counted(job.gpus, "GPU") } else { counted(job.cpus, "core") };
        view! { <li>{anchor(to(&job), gap.describe())}{format!(" ({size})")}</li> }
    };
    let lines = gaps.iter().map(line).collect_view();
    view! { <p class="about">"A job within one of these starts at once:"</p><ul class="reasons">{lines}</ul> }.into_any()
}
