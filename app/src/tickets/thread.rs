//! A ticket's messages and history, in their order.

use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_domain::ticket::{TicketDetails, TicketFacts};
use purser_domain::why::Explanation;
use purser_service::tickets::files::Attachment;
use purser_service::tickets::read::{TicketMessage, TicketRecord};
use purser_service::upload::is_picture;

use super::markdown::Renderer;
use crate::ui::format;
use crate::ui::layout::{self, Tone, anchor, badge};

/// The most message text on one page. Earlier messages go on the next.
const PAGE_BYTES: usize = 2 << 20;

/// Renders the newest messages before `before` that fit a page, and marks those after `new_after`.
pub fn view(ticket: &TicketRecord, before: Option<i64>, new_after: Option<i64>) -> AnyView {
    let for_desk = ticket.summary.triage.is_some();
    let is_new = |message: &TicketMessage| new_after.is_some_and(|seen| message.id > seen);
    let first_new =
        ticket.messages.iter().find(|message| is_new(message)).map(|message| message.id);
    let events = ticket.events.iter().map(|event| (event, true));
    let mut all =
        Vec::from_iter(ticket.messages.iter().map(|message| (message, false)).chain(events));
    all.retain(|entry| before.is_none_or(|before| entry.0.id < before));
    all.sort_by_key(|entry| entry.0.id);
    let (mut shown, mut bytes, mut renderer) = (Vec::new(), 0, Renderer::default());
    let mut oldest = 0;
    while let Some((entry, is_event)) = all.pop_if(|_| bytes < PAGE_BYTES) {
        (oldest, bytes) =
            (entry.id, bytes + entry.body.len() + entry.quoted.as_ref().map_or(0, String::len));
        shown.push(match is_event {
            true => event(entry),
            false => {
                message(entry, &mut renderer, for_desk, is_new(entry), first_new == Some(entry.id))
            }
        });
    }
    shown.reverse();
    let here = super::parts::address(ticket.summary.id);
    let earlier = (!all.is_empty())
        .then(|| view! { <p>{anchor(format!("{here}?before={oldest}"), "Earlier messages")}</p> });
    let newest = before.map(|_| view! { <p>{anchor(here, "The newest messages")}</p> });
    view! { {earlier}<ol class="thread">{shown}</ol>{newest} }.into_any()
}

fn event(entry: &TicketMessage) -> AnyView {
    let unseen = if entry.internal { " · desk only" } else { "" };
    view! { <li class="event" id=format!("event-{}", entry.id)>{format!("{} · {} · {}{unseen}", entry.body, entry.author, format::moment(entry.created_at))}</li> }.into_any()
}

fn message(
    entry: &TicketMessage,
    renderer: &mut Renderer,
    for_desk: bool,
    is_new: bool,
    is_first_new: bool,
) -> AnyView {
    let marks = [
        (is_new, Tone::Bad, "New"),
        (entry.internal, Tone::Warn, "Internal note"),
        (entry.by_staff && !entry.internal, Tone::Busy, "Help desk"),
        (
            entry.by_mail,
            Tone::Plain,
            if entry.confirmed { "By mail" } else { "By mail, sender not confirmed" },
        ),
    ];
    let marks = marks
        .into_iter()
        .filter(|mark| mark.0)
        .map(|(_, tone, text)| badge(tone, text))
        .collect_view();
    let body = match entry.by_mail {
        true => renderer.mailed(&entry.body),
        false => renderer.markdown(&entry.body),
    };
    let quoted = entry.quoted.clone().map(
        |text| view! { <details><summary>"Quoted history"</summary><pre>{text}</pre></details> },
    );
    let facts = entry.facts.as_ref().filter(|facts| !facts.groups.is_empty() || !facts.findings.is_empty()).map(|facts| {
        view! { <h3 class="hint">"As it was when the ticket was opened"</h3>{findings(facts)}{fact_groups(facts, true)} }
    });
    let article = (for_desk && entry.by_staff && !entry.internal)
        .then(|| anchor(format!("/articles/new?answer={}", entry.id), "Make it an article"));
    view! {
        <li class=if entry.internal { "card internal" } else { "card" } id=if is_first_new { "reply-seen".to_owned() } else { format!("message-{}", entry.id) }>
            <div class="byline"><h2>{entry.author_full_name.clone().unwrap_or(entry.author.clone())}</h2>{marks}<small>{format::moment(entry.created_at)}</small>{article}</div>
            {body}
            {quoted}
            {attachments(&entry.attachments)}
            {entry.details.as_ref().map(details)}
            {facts}
        </li>
    }
    .into_any()
}

fn attachments(files: &[Attachment]) -> Option<AnyView> {
    let items = files.iter().map(|file| {
        let size = format!(" ({} KiB)", grouped((i64::from(file.bytes) + 1023) / 1024));
        let address = format!("/attachments/{}", file.id);
        let picture = is_picture(&file.name)
            .then(|| view! { <img src=address.clone() alt="" loading="lazy" /> });
        view! { <li>{anchor(address, &file.name)}{size}{picture}</li> }
    });
    (!files.is_empty()).then(|| {
        view! { <ul class="attachments" aria-label="Attachments">{items.collect_view()}</ul> }
            .into_any()
    })
}

fn details(given: &TicketDetails) -> AnyView {
    let short = [
        ("Machine", given.machine.clone()),
        ("Jobs", given.jobs.clone()),
        ("Worked before", given.worked.clone()),
        ("Tried", given.tried.clone()),
        (
            "Production affected",
            given.production.map(|affected| if affected { "Yes" } else { "No" }.to_owned()),
        ),
        ("People affected", given.people.map(grouped)),
        ("Needed by", given.deadline.map(format::date)),
        ("Spoke to", given.consultant.clone()),
    ];
    let has_short = short.iter().any(|fact| fact.1.is_some());
    let short = has_short.then(|| {
        layout::facts(short.map(|(name, value)| (name, value.map(IntoAny::into_any))).into())
    });
    let long = [
        ("Error text", &given.error, true),
        ("Job script", &given.script, false),
        ("Modules and environment", &given.environment, false),
    ];
    let long = long.into_iter().filter_map(|(name, text, open)| {
        let text = text.clone()?;
        Some(view! { <details open=open><summary>{name}</summary><pre>{text}</pre></details> })
    });
    (short, long.collect_view()).into_any()
}

pub fn findings(facts: &TicketFacts) -> Option<AnyView> {
    let explanation = Explanation { findings: facts.findings.clone(), ..Explanation::default() };
    (!facts.findings.is_empty()).then(|| crate::ui::findings::explanation(&explanation))
}

pub fn fact_groups(facts: &TicketFacts, open_first: bool) -> AnyView {
    let groups = facts.groups.iter().enumerate().map(|(index, group)| {
        let rows = group.facts.iter().cloned().map(|(name, value)| {
            let value = group.moments.get(&name).map_or(value, |time| format::moment(*time));
            view! { <div><dt>{name}</dt><dd>{value}</dd></div> }
        });
        view! {
            <details class="known" open=open_first && index == 0>
                <summary>{group.title.clone()}</summary>
                <dl class="facts">{rows.collect_view()}</dl>
                <p>{anchor(&group.link, "See it as it is now")}</p>
            </details>
        }
    });
    groups.collect_view().into_any()
}
