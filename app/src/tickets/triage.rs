//! The forms that change a ticket's state, readers, assignee, priority, category and tags.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::ticket::{TicketCategory, TicketPriority, TicketState};
use purser_service::Result;
use purser_service::tickets::SPAM;
use purser_service::tickets::read::{self, TicketRecord};
use purser_service::tickets::triage::{self, TicketChange};

use super::parts::{self, labelled};
use crate::ui::control::Kind;
use crate::ui::form::{
    Checkboxes, Defaults, Field, Form, Grounds, PostButton, folded, select, select_or,
};
use crate::ui::format;
use crate::ui::layout::{Card, anchor, aside, facts};
use crate::web::{FORM, PageRequest, link, rendering};

fn may_change(ticket: &TicketRecord) -> bool {
    ticket.summary.triage.is_some()
        || rendering().actor().is_ok_and(|actor| ticket.askers.contains(&actor.name))
}

pub fn buttons(ticket: &TicketRecord) -> AnyView {
    let (summary, me) =
        (&ticket.summary, rendering().actor().map(|actor| actor.name.clone()).unwrap_or_default());
    let action = parts::address(summary.id);
    let take = summary.triage.as_ref().filter(|triage| triage.assignee.as_ref() != Some(&me));
    let take = take.map(|triage| {
        let value = triage.assignee.clone().unwrap_or_default();
        let grounds = Grounds { id: "take", value, change: "the ticket's assignee was changed" };
        view! { <PostButton action=action.clone() label="Assign to me" class="take" value=("assignee", me) grounds /> }
    });
    let unless_answered = |id| {
        let value = ticket.messages.last().map_or(0, |message| message.id).to_string();
        Grounds { id, value, change: "someone wrote" }
    };
    let is_spam =
        summary.triage.as_ref().is_some_and(|triage| triage.tags.iter().any(|tag| tag == SPAM));
    let step = match summary.state {
        TicketState::Resolved if is_spam => Some(("Not spam", TicketState::Open)),
        TicketState::Resolved => Some(("Reopen", TicketState::Open)),
        _ if summary.triage.is_some() => Some(("Resolve without replying", TicketState::Resolved)),
        _ => may_change(ticket).then_some(("Resolve", TicketState::Resolved)),
    };
    let is_unconfirmed = ticket.messages.first().is_some_and(|message| !message.confirmed);
    let spam = (summary.triage.is_some() && is_unconfirmed && summary.state == TicketState::Open)
        .then(|| view! { <PostButton action=action.clone() label="Close as spam" value=(SPAM, "true".to_owned()) grounds=unless_answered("spam") /> });
    (take, spam, step.map(|(label, state)| view! { <PostButton action label value=("state", state.to_string()) grounds=unless_answered("step") /> })).into_any()
}

pub fn status(ticket: &TicketRecord, consultants: &[String]) -> AnyView {
    let (summary, state) = (&ticket.summary, parts::state_badge(&ticket.summary));
    let Some(triage) = summary.triage.clone() else {
        let text = match summary.state {
            TicketState::Open => "It is the help desk's turn.",
            TicketState::Waiting => "The help desk has answered, and waits for a reply.",
            TicketState::Resolved => "If the problem is back, a reply reopens it.",
        };
        return view! { <Card title="State" more=state><p>{text}</p></Card> }.into_any();
    };
    let due = parts::due(&triage)
        .map(|due| view! { <p>"Next target: "{due}{aside(triage.due_at.map(format::moment))}</p> });
    let (action, people) = (
        parts::address(summary.id),
        select_or("Nobody", consultants.iter().map(|name| (name, name))),
    );
    let regrouping = super::regroup::forms(ticket);
    let (assignee, tags) = (triage.assignee.unwrap_or_default(), triage.tags.join(", "));
    let (priority, category) = (triage.priority.to_string(), triage.category.to_string());
    let cause = triage.cause.map(|cause| cause.to_string()).unwrap_or_default();
    view! {
        <Card title="Triage" more=state>
            {due}
            <Form id="triage" defaults=Defaults::Independent action submit="Save">
                <div class="row">
                    <Field name="assignee" label="Assignee" kind=people default=assignee />
                    <Field name="priority" label="Priority" kind=select(labelled(TicketPriority::ALL)) default=priority />
                    <Field name="category" label="Category" kind=select(labelled(TicketCategory::ALL)) default=category />
                </div>
                <div class="row">
                    <Field name="cause" label="Cause" kind=parts::causes("Not known") default=cause />
                    <Field name="tags" label="Tags" kind=Kind::Name default=tags />
                </div>
            </Form>
            {regrouping}
        </Card>
    }
    .into_any()
}

pub fn readers(ticket: &TicketRecord) -> AnyView {
    let summary = &ticket.summary;
    let is_guest = |name: &String| ticket.guest.as_ref() == Some(name);
    let person = |name: &String| match summary.triage.is_some() && !is_guest(name) {
        true => view! { <div>{anchor(link::person(name), name)}</div> }.into_any(),
        false => view! { <div>{name.clone()}</div> }.into_any(),
    };
    let names = |names: &[String]| {
        (!names.is_empty()).then(|| Vec::from_iter(names.iter().map(person)).into_any())
    };
    let project = summary.project.as_ref().map(|name| {
        format!("{name}, {}", if ticket.shared { "shared" } else { "not shared" }).into_any()
    });
    let facts = facts(vec![
        ("Asked by", names(&ticket.askers)),
        ("In copy", names(&ticket.copies)),
        ("Project", project),
    ]);
    let (subject, copies, project) = (
        summary.subject.clone(),
        ticket.copies.join(", "),
        summary.project.clone().unwrap_or_default(),
    );
    let options =
        vec![("true".to_owned(), "Its members can read and answer".to_owned(), ticket.shared)];
    let form = may_change(ticket).then(|| {
        let form = view! {
            <Form id="readers" defaults=Defaults::Independent action=parts::address(summary.id) submit="Save the change">
                <Field name="subject" label="Subject" default=subject />
                <Field name="copies" label="People in copy" kind=Kind::Name hint="User names, with commas between" default=copies />
                <Field name="project" label="Project" kind=Kind::Name default=project />
                <Checkboxes name="shared" legend="Share with the project" options />
            </Form>
        };
        folded("readers", "Change the subject or who reads it", form)
    });
    let account = (summary.triage.is_some() && is_guest(&summary.requester)).then(|| {
        let form = view! {
            <Form id="account" action=parts::address(summary.id) submit="File it under this user">
                <Field name="requester" label="User name" kind=Kind::Name hint="They can then read it in the portal. Answers go to the sender's address as well" />
            </Form>
        };
        folded("account", "The sender has an account", form)
    });
    let removal = super::regroup::removal(ticket);
    view! { <Card title="People">{facts}{form}{account}{removal}</Card> }.into_any()
}

pub async fn change(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (id, mut fields) = (request.parameter()?, request.fields());
    // These forms send all their fields, so a missing value means that it was cleared.
    let text = |name| Some(request.value(name).unwrap_or_default().trim().to_owned());
    let mut change = TicketChange {
        state: fields.optional("state", str::parse::<TicketState>),
        priority: fields.optional("priority", str::parse::<TicketPriority>),
        category: fields.optional("category", str::parse::<TicketCategory>),
        assignee: request.value("assignee").map(str::to_owned),
        ..TicketChange::default()
    };
    match request.value(FORM) {
        Some("triage") => {
            change.assignee = text("assignee");
            change.cause = text("cause");
            change.tags = Some(parts::list_in(&fields, "tags"));
        }
        Some("account") => change.requester = text("requester"),
        Some("readers") => {
            let now = read::get(portal, actor, id).await?.summary.project;
            (change.subject, change.copies) =
                (text("subject"), Some(parts::list_in(&fields, "copies")));
            change.project = request
                .value("project")
                .map(str::to_owned)
                .filter(|project| Some(project) != now.as_ref());
            change.shared = Some(request.value("shared").is_some());
        }
        _ if request.value(SPAM).is_some() => {
            (change.state, change.add_tag) = (Some(TicketState::Resolved), Some(SPAM.to_owned()));
        }
        _ => {}
    }
    fields.finish()?;
    triage::change(portal, actor, id, &change).await?;
    let notice = match change.state {
        _ if change.add_tag.is_some() => "It is closed as spam, and nobody is told.",
        Some(TicketState::Resolved) => "The ticket is resolved.",
        Some(TicketState::Open) => "The ticket is open again.",
        _ => "The ticket is changed.",
    };
    request.done(&parts::address(id), notice).await
}
