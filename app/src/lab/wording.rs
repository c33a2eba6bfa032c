//! An experiment and its figures in words.

use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_domain::lab::{Closure, ExperimentState, Question};
use purser_service::lab::Experiment;

use crate::ui::format;
use crate::ui::layout::{Tone, badge};

/// A smaller change of a wait is no gain and no loss.
pub const NOTICEABLE_SECONDS: i64 = 60;

pub fn address(id: i32) -> String {
    format!("/lab/{id}")
}

pub fn title(experiment: &Experiment) -> String {
    experiment.question.title.clone().unwrap_or_else(|| format!("Experiment {}", experiment.id))
}

/// `3–9 Mar 2030 on demo`
pub fn jobs(question: &Question) -> String {
    let jobs = question
        .from
        .zip(question.to)
        .map_or("The queue".to_owned(), |(from, to)| format::days(from, to));
    format!("{jobs} on {}", question.cluster)
}

/// Describes each change that the experiment makes, in one phrase.
pub fn changes(question: &Question) -> Vec<String> {
    let closure = |kind: &str, closure: &Closure| {
        let nodes = closure.nodes.map_or("all nodes".to_owned(), |nodes| counted(nodes, "node"));
        let partition =
            closure.partition.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        let length = describe((closure.ends_at - closure.starts_at).num_seconds());
        format!(
            "{kind} of {nodes}{partition} for {length} from {}",
            format::moment(closure.starts_at)
        )
    };
    let mut all = Vec::from_iter(question.policy.as_ref().map(|name| format!("The policy {name}")));
    all.extend(question.settings.iter().cloned());
    all.extend(question.nodes.iter().map(|nodes| {
        let verb = if nodes.change < 0 { "removed from" } else { "added to" };
        format!("{} {verb} {}", counted(nodes.change.abs(), "node"), nodes.partition)
    }));
    all.extend(question.maintenance.iter().map(|window| closure("Maintenance", window)));
    all.extend(question.reservations.iter().map(|window| closure("A reservation", window)));
    all.extend(
        question
            .max_time_minutes
            .map(|minutes| format!("No job runs for over {} at a time", describe(60 * minutes))),
    );
    all.extend(
        question
            .limit_percent
            .map(|percent| format!("Time limits of at most {}% of the run time", grouped(percent))),
    );
    if all.is_empty() { vec!["Nothing changed".to_owned()] } else { all }
}

pub fn state(experiment: &Experiment) -> AnyView {
    match experiment.state {
        ExperimentState::Queued => badge(Tone::Plain, "Waiting"),
        ExperimentState::Running => badge(Tone::Busy, format!("Running, {}%", experiment.percent)),
        ExperimentState::Done => badge(Tone::Good, "Done"),
        ExperimentState::Failed => badge(Tone::Bad, "Failed"),
        ExperimentState::Cancelled => badge(Tone::Plain, "Cancelled"),
    }
}

/// Formats a wait, rounded to the minute from five minutes on.
pub fn wait(seconds: i64) -> String {
    describe(if seconds < 300 { seconds } else { (seconds + 30) / 60 * 60 })
}

pub fn share(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn wait_change(before: i64, after: i64) -> AnyView {
    match after - before {
        0 => badge(Tone::Plain, "The same"),
        change if change.abs() < NOTICEABLE_SECONDS => badge(Tone::Plain, "About the same"),
        change @ ..0 => badge(Tone::Good, format!("{} shorter", wait(-change))),
        change => badge(Tone::Bad, format!("{} longer", wait(change))),
    }
}

/// A neutral badge for a change of utilization, which added nodes lower without any loss.
pub fn share_change(before: f64, after: f64) -> AnyView {
    let points = (1000.0 * after).round() / 10.0 - (1000.0 * before).round() / 10.0;
    match points {
        _ if points.abs() < 0.05 => badge(Tone::Plain, "The same"),
        ..0.0 => badge(Tone::Plain, format!("{:.1} points lower", -points)),
        _ => badge(Tone::Plain, format!("{points:.1} points higher")),
    }
}
