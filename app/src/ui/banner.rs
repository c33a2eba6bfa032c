//! Above every page: maintenance that is near, and announcements.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::status::Headline;
use purser_service::{Result, local_time};

use crate::ui::form::PostButton;
use crate::ui::format;
use crate::web::PageRequest;

const MOST_LINES: usize = 2;
/// In the session, the digests of the lines that are dismissed.
pub const DISMISSED: &str = "dismissed_headlines";
const MOST_REMEMBERED: usize = 50;

/// A dismissed line returns when it is reworded or moved, and when its maintenance begins.
pub fn digest(headline: &Headline) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&headline.title, headline.is_urgent, &headline.outage).hash(&mut hasher);
    hasher.finish()
}

pub async fn dismiss(request: PageRequest) -> Result<Response> {
    request.actor()?;
    let shown = request.value("lines").unwrap_or_default().split(' ');
    let earlier: Vec<u64> = request.recall(DISMISSED).await?.unwrap_or_default();
    let all = shown.filter_map(|line| line.parse().ok()).chain(earlier).take(MOST_REMEMBERED);
    request.remember(DISMISSED, Vec::<u64>::from_iter(all)).await?;
    Ok(Redirect::to(request.return_to()).into_response())
}

pub fn banner(request: &PageRequest) -> Option<AnyView> {
    let tone = if request.headlines.first()?.is_urgent { "bad" } else { "plain" };
    let line = |headline: &Headline| {
        let (lead, rest) = match &headline.outage {
            Some((place, span)) if headline.is_urgent => (
                format!("{place} is under maintenance"),
                format!(" until {}: {}", format::moment(span.end), headline.title),
            ),
            Some((place, span)) => (
                format!("Maintenance of {place}"),
                format!(" on {}", local_time::span(span, request.zone())),
            ),
            None => (headline.title.clone(), String::new()),
        };
        view! { <p><strong>{lead}</strong>{rest}</p> }
    };
    let more = match request.headlines.len().saturating_sub(MOST_LINES) {
        0 => "Details".to_owned(),
        count => format!("Details, and {count} more"),
    };
    let lines = request.headlines.iter().take(MOST_LINES).map(line).collect_view();
    let shown = request.headlines.iter().take(MOST_LINES).map(|line| digest(line).to_string());
    let shown = Vec::from_iter(shown).join(" ");
    let dismiss = request.actor().is_ok().then(|| {
        view! { <PostButton action="/banner/dismiss" label="Dismiss" class="quiet" value=("lines", shown) /> }
    });
    Some(view! { <div class=format!("banner {tone}")><div>{lines}</div><a href="/status">{more}</a>{dismiss}</div> }.into_any())
}
