//! Jobs: the filtered list, and one run with the arithmetic of its charge.

pub mod activity;
mod charge;
pub mod list;
pub mod page;

use leptos::prelude::*;
use purser_service::queries::jobs::Job;

use crate::ui::job_state::state_badge;
use crate::ui::layout::{Tone, badge};

pub fn status_badge(job: &Job) -> AnyView {
    if job.denied { badge(Tone::Bad, "Refused") } else { state_badge(job.state) }
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/jobs" => list::page,
        GET "/jobs.csv" => list::csv,
        GET "/jobs/{id}" => page::page,
        POST "/jobs/{id}/refunds" => page::refund,
    }
}
