//! What may answer a question before it is sent, and what its ticket would carry.

use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::ticket::{Suggested, TicketPreview};

use super::thread;
use crate::ui::format::moment;
use crate::ui::layout::{Tone, anchor, notice};

pub fn view(preview: &TicketPreview) -> AnyView {
    let maintenance = preview.maintenance.iter().map(|it| {
        let (nodes, from, to) =
            (counted(it.nodes, "node"), moment(it.starts_at), moment(it.ends_at));
        notice(
            Tone::Warn,
            format!("Maintenance on {} takes {nodes} from {from} to {to}.", it.cluster),
        )
    });
    let links = |title, folder: &str, all: &[Suggested]| {
        list(
            title,
            all.iter().map(|it| anchor(format!("/{folder}/{}", it.id), &it.title)).collect(),
        )
    };
    let findings = (!preview.facts.findings.is_empty())
        .then(|| view! { <h2>"This may be the answer"</h2>{thread::findings(&preview.facts)} });
    let groups = (!preview.facts.groups.is_empty())
        .then(|| view! { <h2>"Attached for you"</h2>{thread::fact_groups(&preview.facts, false)} });
    view! {
        {maintenance.collect_view()}
        {findings}
        {links("Articles", "articles", &preview.articles)}
        {links("Your similar tickets", "tickets", &preview.similar_tickets)}
        {groups}
        {list("What would still help", preview.still_helpful.iter().map(|it| it.clone().into_any()).collect())}
    }
    .into_any()
}

fn list(title: &'static str, items: Vec<AnyView>) -> Option<AnyView> {
    let is_empty = items.is_empty();
    let items = items.into_iter().map(|it| view! { <li>{it}</li> }).collect_view();
    (!is_empty).then(|| view! { <h2>{title}</h2><ul>{items}</ul> }.into_any())
}
