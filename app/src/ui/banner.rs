//! Above every page: maintenance that is near, and announcements.

use leptos::prelude::*;
use purser_service::local_time;
use purser_service::status::Headline;

use crate::ui::format;
use crate::web::PageRequest;

const MOST_LINES: usize = 2;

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
    Some(view! { <div class=format!("banner {tone}")><div>{lines}</div><a href="/status">{more}</a></div> }.into_any())
}
