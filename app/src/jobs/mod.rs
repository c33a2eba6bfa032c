//! Jobs: the filtered list, and one run with the arithmetic of its charge.

pub mod activity;
mod charge;
pub mod list;
pub mod page;

use leptos::prelude::*;
use purser_domain::JobState;
use purser_service::reports::jobs::Job;

use crate::ui::layout::{Tone, badge};
use crate::ui::words;

pub fn state_label(state: JobState) -> String {
    match state {
        JobState::NodeFail => "Node failure".to_owned(),
        JobState::BootFail => "Boot failure".to_owned(),
        JobState::Timeout => "Timed out".to_owned(),
        _ => words::capitalized(&state.as_str().to_lowercase().replace('_', " ")),
    }
}

pub fn state_badge(state: JobState) -> AnyView {
    let tone = match state {
        JobState::Completed => Tone::Good,
        JobState::Running => Tone::Busy,
        JobState::Timeout | JobState::Deadline | JobState::Preempted => Tone::Warn,
        JobState::Failed | JobState::OutOfMemory | JobState::NodeFail | JobState::BootFail => {
            Tone::Bad
        }
        _ => Tone::Plain,
    };
    badge(tone, state_label(state))
}

fn status_badge(job: &Job) -> AnyView {
    if job.denied { badge(Tone::Bad, "Refused") } else { state_badge(job.state) }
}

pub fn routes() -> Vec<crate::routes::Route> {
    crate::routes::routes! {
        GET "/jobs" => list::page,
        GET "/jobs.csv" => list::csv,
        GET "/jobs/{id}" => page::page,
        POST "/jobs/{id}/refunds" => page::refund,
    }
}
