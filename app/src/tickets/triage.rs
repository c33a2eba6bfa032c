//! The forms that change a ticket: its state, its readers, its sorting, merging and splitting.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::ticket::{TicketCategory, TicketPriority, TicketState};
use purser_service::tickets::read::{self, TicketRecord};
use purser_service::tickets::regroup::{self, TicketMerge, TicketSplit};
use purser_service::tickets::triage::{self, TicketChange};
use purser_service::{Error, Result};

use super::parts::{self, folded, labelled};
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, PostButton, select, select_or};
use crate::ui::layout::{Card, aside, facts};
use crate::ui::words;
use crate::web::{FORM, Visit, rendering};

fn may_change(ticket: &TicketRecord) -> bool {
    ticket.summary.triage.is_some()
        || rendering().actor().is_ok_and(|it| ticket.askers.contains(&it.name))
}

pub fn buttons(ticket: &TicketRecord) -> AnyView {
    let (it, me) =
        (&ticket.summary, rendering().actor().map(|it| it.name.clone()).unwrap_or_default());
    let action = parts::address(it.id);
    let take = it.triage.as_ref().filter(|it| it.assignee.as_ref() != Some(&me));
    let take = take.map(|_| view! { <PostButton action=action.clone() label="Assign to me" class="take" value=("assignee", me) /> });
    let step = match it.state {
        TicketState::Resolved => Some(("Reopen", TicketState::Open)),
        _ => may_change(ticket).then_some(("Resolve", TicketState::Resolved)),
    };
    (take, step.map(|(label, state)| view! { <PostButton action label value=("state", state.to_string()) /> })).into_any()
}

pub fn status(ticket: &TicketRecord, consultants: &[String]) -> AnyView {
    let (it, state) = (&ticket.summary, parts::state_badge(&ticket.summary));
    let Some(triage) = it.triage.clone() else {
        let text = match it.state {
            TicketState::Open => "It is the help desk's turn.",
            TicketState::Waiting => "The help desk has answered, and waits for a reply.",
            TicketState::Resolved => "If the problem is back, a reply reopens it.",
        };
        return view! { <Card title="State" more=state><p>{text}</p></Card> }.into_any();
    };
    let due = parts::due(&triage)
        .map(|due| view! { <p>"Next target: "{due}{aside(triage.due_at.map(words::moment))}</p> });
    let (action, people) =
        (parts::address(it.id), select_or("Nobody", consultants.iter().map(|it| (it, it))));
    let regrouping = regrouping(ticket);
    view! {
        <Card title="Triage" more=state>
            {due}
            <Form id="triage" action submit="Save">
                <div class="row">
                    <Field name="assignee" label="Assignee" kind=people default=triage.assignee.unwrap_or_default() />
                    <Field name="priority" label="Priority" kind=select(labelled(TicketPriority::ALL)) default=triage.priority.as_str() />
                    <Field name="category" label="Category" kind=select(labelled(TicketCategory::ALL)) default=triage.category.as_str() />
                </div>
                <div class="row">
                    <Field name="cause" label="Cause" kind=parts::causes("Not known") default=triage.cause.map_or("", |it| it.as_str()) />
                    <Field name="tags" label="Tags" kind=Kind::Name default=triage.tags.join(", ") />
                </div>
            </Form>
            {regrouping}
        </Card>
    }
    .into_any()
}

fn regrouping(ticket: &TicketRecord) -> AnyView {
    let here = parts::address(ticket.summary.id);
    let merge = view! {
        <Form id="merge" action=format!("{here}/merge") submit="Review the merge">
            <Field name="into" label="Number of the ticket that stays" kind=Kind::Number />
        </Form>
    };
    let options = Vec::from_iter(ticket.messages.iter().map(|it| {
        let (kind, start) =
            (if it.internal { " (note)" } else { "" }, String::from_iter(it.body.chars().take(50)));
        (it.id.to_string(), format!("{}{kind}: {start}", it.author), false)
    }));
    let split = (options.len() > 1).then(|| {
        let form = view! {
            <Form id="split" action=format!("{here}/split") submit="Split them off">
                <Checkboxes name="messages" legend="Messages to move" options />
                <Field name="subject" label="Subject of the new ticket" />
            </Form>
        };
        folded("split", "Split", form)
    });
    view! { <div>{folded("merge", "Merge into another", merge)}{split}</div> }.into_any()
}

pub fn readers(ticket: &TicketRecord) -> AnyView {
    let it = &ticket.summary;
    let names = |names: &[String]| (!names.is_empty()).then(|| names.join(", ").into_any());
    let project = it.project.as_ref().map(|name| {
        format!("{name}, {}", if ticket.shared { "shared" } else { "not shared" }).into_any()
    });
    let facts = facts(vec![
        ("Asked by", names(&ticket.askers)),
        ("In copy", names(&ticket.copies)),
        ("Project", project),
    ]);
    let (subject, copies, project) =
        (it.subject.clone(), ticket.copies.join(", "), it.project.clone().unwrap_or_default());
    let options =
        vec![("true".to_owned(), "Its members can read and answer".to_owned(), ticket.shared)];
    let form = may_change(ticket).then(|| {
        let form = view! {
            <Form id="readers" action=parts::address(it.id) submit="Save the change">
                <Field name="subject" label="Subject" default=subject />
                <Field name="copies" label="People in copy" kind=Kind::Name hint="User names, with commas between" default=copies />
                <Field name="project" label="Project" kind=Kind::Name default=project />
                <Checkboxes name="shared" legend="Share with the project" options />
            </Form>
        };
        folded("readers", "Change the subject or who reads it", form)
    });
    view! { <Card title="People">{facts}{form}</Card> }.into_any()
}

pub async fn change(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let (id, mut fields) = (visit.parameter()?, visit.fields());
    // In a whole form, a field that is empty is one that was emptied.
    let text = |name| Some(visit.value(name).unwrap_or_default().trim().to_owned());
    let mut change = TicketChange {
        state: fields.optional("state", str::parse::<TicketState>),
        priority: fields.optional("priority", str::parse::<TicketPriority>),
        category: fields.optional("category", str::parse::<TicketCategory>),
        assignee: visit.value("assignee").map(str::to_owned),
        ..TicketChange::default()
    };
    match visit.value(FORM) {
        Some("triage") => {
            (change.assignee, change.cause, change.tags) =
                (text("assignee"), text("cause"), Some(parts::list_in(&fields, "tags")))
        }
        Some("readers") => {
            let now = read::get(portal, actor, id).await?.summary.project;
            (change.subject, change.copies) =
                (text("subject"), Some(parts::list_in(&fields, "copies")));
            change.project =
                visit.value("project").map(str::to_owned).filter(|it| Some(it) != now.as_ref());
            change.shared = Some(visit.value("shared").is_some());
        }
        _ => {}
    }
    fields.finish()?;
    triage::change(portal, actor, id, &change).await?;
    let notice = match change.state {
        Some(TicketState::Resolved) => "The ticket is resolved.",
        Some(TicketState::Open) => "The ticket is open again.",
        _ => "The ticket is changed.",
    };
    visit.done(&parts::address(id), notice).await
}

pub async fn merge(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let old = read::get(portal, actor, visit.parameter()?).await?;
    old.summary
        .triage
        .as_ref()
        .ok_or(Error::Forbidden("Only the help desk or a manager can merge tickets."))?;
    let mut fields = visit.fields();
    let into = fields.count("into", "Enter the number of a ticket");
    fields.finish()?;
    let kept = match read::get(portal, actor, into).await {
        Err(Error::NotFound(_)) => {
            return Err(Error::invalid("into", "No ticket has this number. Check it"));
        }
        kept => kept?,
    };
    let mut readers = [&old.askers[..], &old.copies, &kept.askers, &kept.copies].concat();
    readers.extend(
        kept.summary
            .project
            .as_ref()
            .filter(|_| kept.shared)
            .map(|it| format!("the members of {it}")),
    );
    readers.sort_unstable();
    readers.dedup();
    let (id, into) = (old.summary.id, kept.summary.id);
    let effect = format!(
        "All of this ticket moves to ticket {into}, \"{}\". Both conversations, without the internal notes, will be read by {}.",
        kept.summary.subject,
        readers.join(", ")
    );
    if let Some(review) = visit.review(effect, format!("Merge into ticket {into}")).await? {
        return Ok(review);
    }
    regroup::merge(portal, actor, id, &TicketMerge { into, join_readers: true }).await?;
    visit.done(&parts::address(into), format!("Ticket {id} is merged into this one.")).await
}

pub async fn split(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let (id, subject): (i64, _) =
        (visit.parameter()?, visit.value("subject").unwrap_or_default().to_owned());
    let split = TicketSplit { subject, messages: parts::ids_in(&visit.fields(), "messages") };
    let new = regroup::split(portal, actor, id, &split).await?;
    visit.done(&parts::address(new), format!("This ticket is split from ticket {id}.")).await
}
