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

/// The text on one page. Earlier messages are on the next.
const PAGE_BYTES: usize = 2 << 20;

/// The newest that fit, of those before the message `before`. Those after `new_after` are marked.
pub fn view(ticket: &TicketRecord, before: Option<i64>, new_after: Option<i64>) -> AnyView {
    let for_desk = ticket.summary.triage.is_some();
    let is_new = |it: &TicketMessage| new_after.is_some_and(|seen| it.id > seen);
    let first_new = ticket.messages.iter().find(|it| is_new(it)).map(|it| it.id);
    let events = ticket.events.iter().map(|it| (it, true));
    let mut all = Vec::from_iter(ticket.messages.iter().map(|it| (it, false)).chain(events));
    all.retain(|it| before.is_none_or(|before| it.0.id < before));
    all.sort_by_key(|it| it.0.id);
    let (mut shown, mut bytes, mut renderer) = (Vec::new(), 0, Renderer::default());
    let mut oldest = 0;
    while let Some((it, is_event)) = all.pop_if(|_| bytes < PAGE_BYTES) {
        (oldest, bytes) =
            (it.id, bytes + it.body.len() + it.quoted.as_ref().map_or(0, String::len));
        shown.push(match is_event {
            true => event(it),
            false => message(it, &mut renderer, for_desk, is_new(it), first_new == Some(it.id)),
        });
    }
    shown.reverse();
    let here = super::parts::address(ticket.summary.id);
    let earlier = (!all.is_empty())
        .then(|| view! { <p>{anchor(format!("{here}?before={oldest}"), "Earlier messages")}</p> });
    let newest = before.map(|_| view! { <p>{anchor(here, "The newest messages")}</p> });
    view! { {earlier}<ol class="thread">{shown}</ol>{newest} }.into_any()
}

fn event(it: &TicketMessage) -> AnyView {
    let unseen = if it.internal { " · desk only" } else { "" };
    view! { <li class="event">{format!("{} · {} · {}{unseen}", it.body, it.author, format::moment(it.created_at))}</li> }.into_any()
}

fn message(
    it: &TicketMessage,
    renderer: &mut Renderer,
    for_desk: bool,
    is_new: bool,
    is_first_new: bool,
) -> AnyView {
    let marks = [
        (is_new, Tone::Bad, "New"),
        (it.internal, Tone::Warn, "Internal note"),
        (it.by_staff && !it.internal, Tone::Busy, "Help desk"),
        (
            it.by_mail,
            Tone::Plain,
            if it.confirmed { "By mail" } else { "By mail, sender not confirmed" },
        ),
    ];
    let marks =
        marks.into_iter().filter(|it| it.0).map(|(_, tone, text)| badge(tone, text)).collect_view();
    let body = match it.by_mail {
        true => renderer.mailed(&it.body),
        false => renderer.markdown(&it.body),
    };
    let quoted = it.quoted.clone().map(
        |text| view! { <details><summary>"Quoted history"</summary><pre>{text}</pre></details> },
    );
    let facts = it.facts.as_ref().filter(|it| !it.groups.is_empty() || !it.findings.is_empty()).map(|facts| {
        view! { <h3 class="hint">"As it was when the ticket was opened"</h3>{findings(facts)}{fact_groups(facts, true)} }
    });
    let article = (for_desk && it.by_staff && !it.internal)
        .then(|| anchor(format!("/articles/new?answer={}", it.id), "Make it an article"));
    view! {
        <li class=if it.internal { "card internal" } else { "card" } id=is_first_new.then_some("reply-seen")>
            <div class="byline"><h2>{it.author_full_name.clone().unwrap_or(it.author.clone())}</h2>{marks}<small>{format::moment(it.created_at)}</small>{article}</div>
            {body}
            {quoted}
            {attachments(&it.attachments)}
            {it.details.as_ref().map(details)}
            {facts}
        </li>
    }
    .into_any()
}

fn attachments(files: &[Attachment]) -> Option<AnyView> {
    let items = files.iter().map(|it| {
        let size = format!(" ({} KiB)", grouped((i64::from(it.bytes) + 1023) / 1024));
        let address = format!("/attachments/{}", it.id);
        let picture = is_picture(&it.name)
            .then(|| view! { <img src=address.clone() alt="" loading="lazy" /> });
        view! { <li>{anchor(address, &it.name)}{size}{picture}</li> }
    });
    (!files.is_empty()).then(|| {
        view! { <ul class="attachments" aria-label="Attachments">{items.collect_view()}</ul> }
            .into_any()
    })
}

fn details(it: &TicketDetails) -> AnyView {
    let short = [
        ("Machine", it.machine.clone()),
        ("Jobs", it.jobs.clone()),
        ("Worked before", it.worked.clone()),
        ("Tried", it.tried.clone()),
        ("Production affected", it.production.map(|it| if it { "Yes" } else { "No" }.to_owned())),
        ("People affected", it.people.map(grouped)),
        ("Needed by", it.deadline.map(format::date)),
        ("Spoke to", it.consultant.clone()),
    ];
    let has_short = short.iter().any(|it| it.1.is_some());
    let short = has_short.then(|| {
        layout::facts(short.map(|(name, value)| (name, value.map(IntoAny::into_any))).into())
    });
    let long = [
        ("Error text", &it.error, true),
        ("Job script", &it.script, false),
        ("Modules and environment", &it.environment, false),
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
