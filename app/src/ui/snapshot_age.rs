//! How old a cluster's last report is.

use chrono::{DateTime, Utc};
use leptos::prelude::*;
use purser_domain::duration::describe;
use purser_service::clusters::queue::STALE_SECONDS;

use super::format;
use super::layout::{Tone, notice};
use crate::web::rendering;

/// The time since then, which goes on counting in the browser.
pub fn age(time: DateTime<Utc>) -> AnyView {
    let seconds = (rendering().portal().now() - time).num_seconds().max(0);
    view! { <span data-age=seconds>{describe(seconds)}</span> }.into_any()
}

pub fn snapshot_age(cluster: &str, taken_at: Option<DateTime<Utc>>) -> AnyView {
    let Some(time) = taken_at else {
        return notice(
            Tone::Warn,
            format!(
                "The cluster {cluster} has never reported this. Its agent, purser-slurm, does that."
            ),
        );
    };
    match (rendering().portal().now() - time).num_seconds() > STALE_SECONDS {
        true => notice(Tone::Warn, (format!("This view is stale: {cluster} has not reported for "), age(time), ". Its agent may have stopped.")),
        false => view! { <p class="hint">{format!("{cluster}, as it was ")}{age(time)}{format!(" ago ({})", format::moment(time))}</p> }.into_any(),
    }
}
