//! Shows an experiment's result: the figures before and after, and how far to trust them.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::lab::{Comparison, Figures, Fit, FitVerdict, Question, Waits, WaitsOfGroup};

use super::charts;
use super::wording::{NOTICEABLE_SECONDS, address, share, share_change, wait, wait_change};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor, badge, notice};
use crate::ui::table::Table;
use crate::web::link;

const PROJECTS_SHOWN: usize = 8;

pub fn view(id: i32, question: &Question, comparison: &Comparison) -> AnyView {
    let csv = || anchor(format!("{}/waits.csv", address(id)), "All as CSV");
    let stranded = [
        (comparison.before.stranded, "As things are"),
        (comparison.after.stranded, "With the change"),
    ];
    let stranded = stranded
        .into_iter()
        .filter(|side| side.0 > 0)
        .map(|(jobs, side)| format!("{side}, {} would never start. ", counted(jobs as i64, "job")));
    let stranded: String = stranded.collect();
    let tone = if comparison.after.stranded > comparison.before.stranded {
        Tone::Warn
    } else {
        Tone::Plain
    };
    let stranded = (!stranded.is_empty()).then(|| {
        notice(
            tone,
            stranded
                + "The waits are those of the jobs that start both times. The notes below say why.",
        )
    });

    let warnings =
        comparison.warnings.iter().map(|text| notice(Tone::Warn, text.clone())).collect_view();

    let gains: Vec<_> = comparison
        .by_project
        .iter()
        .filter(|group| group.before.mean - group.after.mean >= NOTICEABLE_SECONDS)
        .collect();
    let losses: Vec<_> = comparison
        .by_project
        .iter()
        .rev()
        .filter(|group| group.after.mean - group.before.mean >= NOTICEABLE_SECONDS)
        .collect();
    let [gains, losses] = [("gain", gains), ("lose", losses)].map(|(verb, all)| {
        let title = format!(
            "Projects that {verb}: {} of {}",
            grouped(all.len() as i64),
            grouped(comparison.by_project.len() as i64)
        );
        let name = |group: &WaitsOfGroup| anchor(link::project(&group.name), &group.name);
        let table = waits(
            &format!("Mean waits of the projects that {verb} most"),
            "Project",
            &all[..all.len().min(PROJECTS_SHOWN)],
            name,
        );
        let more = csv();
        view! { <Card title more>{table}</Card> }
    });
    let [by_size, by_qos, by_partition] = [
        ("size", "Size", &comparison.by_size),
        ("QOS", "QOS", &comparison.by_qos),
        ("partition", "Partition", &comparison.by_partition),
    ]
    .map(|(key, heading, groups)| {
        waits(&format!("Mean waits by {key}"), heading, &Vec::from_iter(groups), |group| {
            group.name.clone().into_any()
        })
    });

    let (tiles, fit, ignored) = (
        tiles(comparison),
        fit(comparison.fit.as_ref(), question.from.is_none()),
        ignored(&comparison.ignored),
    );
    let (schedule, waiting) =
        (charts::schedule(id, &comparison.course), charts::waiting(id, &comparison.course));
    let counted = format!(
        "The waits are those of {}. Small differences can be chance: one job's start moves many others.",
        counted(comparison.jobs as i64, "job")
    );
    let notes = [counted]
        .into_iter()
        .chain(comparison.notes.clone())
        .map(|note| view! { <li>{note}</li> })
        .collect_view();
    view! {
        {warnings}
        {stranded}
        <div class="tiles">{tiles}</div>
        <div class="columns wide-first">
            <Card title="Jobs waiting">{waiting}</Card>
            {fit}
        </div>
        <Card title="The schedule"><div class="columns">{schedule}</div></Card>
        <div class="columns">{gains}{losses}</div>
        <div class="columns">
            <Card title="Waits by size">{by_size}</Card>
            <Card title="Waits by QOS and partition">{by_qos}{by_partition}</Card>
        </div>
        <Card title="What this rests on"><ul class="notes">{notes}</ul>{ignored}</Card>
    }
    .into_any()
}

fn tiles(Comparison { before, after, .. }: &Comparison) -> AnyView {
    let of_share =
        |name, before, after| (name, share(before), share(after), share_change(before, after));
    let left_out = after.stranded.saturating_sub(before.stranded) as i64;
    let of_wait = |name, part: fn(Waits) -> i64| {
        let (before, after) = (part(before.waits), part(after.waits));
        // Shorter waits are no gain if they come of shutting jobs out.
        let change = match left_out {
            0 => wait_change(before, after),
            jobs => badge(Tone::Warn, format!("Without {} shut out", counted(jobs, "job"))),
        };
        (name, wait(before), wait(after), change)
    };
    let gpus = before.gpu_utilization.zip(after.gpu_utilization);
    let tiles = [
        Some(of_wait("Mean wait", |waits| waits.mean)),
        Some(of_wait("9 in 10 start within", |waits| waits.p90)),
        Some(of_share("Utilization of cores", before.utilization, after.utilization)),
        Some(gpus.map_or_else(
            || of_wait("Longest wait", |waits| waits.longest),
            |(before, after)| of_share("Utilization of GPUs", before, after),
        )),
    ];
    let tiles = tiles.into_iter().flatten().map(|(name, before, after, change)| {
        view! { <div class="card outcome"><span>{name}</span><span class="figure">{after}</span><span>"Before: "{before}</span>{change}</div> }
    });
    tiles.collect_view().into_any()
}

fn waits(
    caption: &str,
    heading: &str,
    groups: &[&WaitsOfGroup],
    name: impl Fn(&WaitsOfGroup) -> AnyView,
) -> AnyView {
    Table::new(caption, groups)
        .text(heading, |group| name(group))
        .number("Jobs", |group| grouped(group.jobs as i64))
        .wide_only()
        .number("Before", |group| wait(group.before.mean))
        .wide_only()
        .number("After", |group| wait(group.after.mean))
        .number("Change", |group| wait_change(group.before.mean, group.after.mean))
        .view("None.")
}

fn fit(fit: Option<&Fit>, is_of_other_days: bool) -> AnyView {
    const TITLE: &str = "Match with what happened";
    let Some(fit) = fit else {
        let none = "The last week has no jobs to check the simulation on, so nothing says how far to trust it.";
        return view! { <Card title=TITLE><p class="empty">{none}</p></Card> }.into_any();
    };
    let (tone, verdict, advice) = match fit.verdict {
        FitVerdict::Close => {
            (Tone::Good, "Close", "The unchanged simulation is close to the real cluster.")
        }
        FitVerdict::Rough => {
            (Tone::Warn, "Rough", "Trust the direction of a large change more than its size.")
        }
        FitVerdict::Poor => (
            Tone::Bad,
            "Poor",
            "Something that the lab cannot see, such as an outage, dependencies or other settings, shaped these days. Take the answer as a hint.",
        ),
    };
    let days = if is_of_other_days {
        format!(" It was checked on {}.", format::days(fit.from, fit.to))
    } else {
        String::new()
    };
    let about = format!(
        "{advice}{days} For {:.0}% of the jobs it has the wait right to 15 minutes, or to a quarter.",
        100.0 * fit.near
    );
    type Row = (&'static str, fn(&Figures) -> String);
    let rows: [Row; 4] = [
        ("Utilization of cores", |figures| share(figures.utilization)),
        ("Mean wait", |figures| wait(figures.waits.mean)),
        ("Median wait", |figures| wait(figures.waits.median)),
        ("9 in 10 start within", |figures| wait(figures.waits.p90)),
    ];
    let table = Table::new("The unchanged simulation against the record", &rows)
        .text("Figure", |row| row.0)
        .number("Real", |row| row.1(&fit.recorded))
        .number("Simulated", |row| row.1(&fit.simulated))
        .view("");
    view! { <Card title=TITLE more=badge(tone, verdict)><p>{about}</p>{table}</Card> }.into_any()
}

pub fn ignored(settings: &[String]) -> AnyView {
    let items = settings.iter().map(|setting| view! { <li>{setting.clone()}</li> }).collect_view();
    (!settings.is_empty())
        .then(|| view! { <h3>"Settings that are not simulated"</h3><ul class="notes">{items}</ul> })
        .into_any()
}
