//! What may answer a question before it is sent, and what its ticket would carry.

use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::ticket::{Suggested, TicketPreview};

use super::thread;
use crate::ui::format::moment;
use crate::ui::layout::{Tone, anchor, notice};

pub fn view(preview: &TicketPreview) -> AnyView {
    let maintenance = preview.maintenance.iter().map(|outage| {
        let (nodes, from, to) =
            (counted(outage.nodes, "node"), moment(outage.starts_at), moment(outage.ends_at));
        notice(
            Tone::Warn,
            format!("Maintenance on {} takes {nodes} from {from} to {to}.", outage.cluster),
        )
    });
    let findings = (!preview.facts.findings.is_empty())
        .then(|| view! { <h2>"This may be the answer"</h2>{thread::findings(&preview.facts)} });
    let groups = (!preview.facts.groups.is_empty())
        .then(|| view! { <h2>"Attached for you"</h2>{thread::fact_groups(&preview.facts, false)} });
    view! {
        {maintenance.collect_view()}
        {findings}
        {reading(preview)}
        {groups}
        {list("What would still help", preview.still_helpful.iter().map(|hint| hint.clone().into_any()).collect())}
    }
    .into_any()
}

/// The articles and earlier tickets that resemble the question.
pub fn reading(preview: &TicketPreview) -> AnyView {
    let links = |title, folder: &str, all: &[Suggested]| {
        list(
            title,
            all.iter()
                .map(|suggested| anchor(format!("/{folder}/{}", suggested.id), &suggested.title))
                .collect(),
        )
    };
    (
        links("Articles", "articles", &preview.articles),
        links("Your similar tickets", "tickets", &preview.similar_tickets),
    )
        .into_any()
}

fn list(title: &'static str, items: Vec<AnyView>) -> Option<AnyView> {
    let is_empty = items.is_empty();
    let items = items.into_iter().map(|item| view! { <li>{item}</li> }).collect_view();
    (!is_empty).then(|| view! { <h2>{title}</h2><ul>{items}</ul> }.into_any())
}
