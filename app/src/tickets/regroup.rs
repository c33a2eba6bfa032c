//! Merging a ticket into another, undoing that, splitting it, and taking a reader off it.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::tickets::merges::{self, TicketMerge};
use purser_service::tickets::queue::number_in;
use purser_service::tickets::read::{self, TicketRecord};
use purser_service::tickets::splits::{self, TicketSplit};
use purser_service::tickets::triage::{self, TicketChange};
use purser_service::{Error, Result};

use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, folded, select};
use crate::web::PageRequest;

pub fn forms(ticket: &TicketRecord) -> AnyView {
    let here = parts::address(ticket.summary.id);
    let merge = view! {
        <Form id="merge" action=format!("{here}/merge") submit="Review the merge">
            <Field name="into" label="Number of the ticket that stays" kind=Kind::Number />
        </Form>
    };
    let options = Vec::from_iter(ticket.messages.iter().map(|message| {
        let (kind, start) = (
            if message.internal { " (note)" } else { "" },
            String::from_iter(message.body.chars().take(50)),
        );
        (message.id.to_string(), format!("{}{kind}: {start}", message.author), false)
    }));
    let split = (options.len() > 1).then(|| {
        let form = view! {
            <Form id="split" action=format!("{here}/split") submit="Split them off">
                <Checkboxes name="messages" legend="Messages to move" options />
                <Field name="subject" label="Subject of the new ticket" />
                <Field name="requester" label="Its requester (optional)" kind=Kind::Name hint="A user name. Without one, it belongs to those who wrote the messages" />
            </Form>
        };
        folded("split", "Split", form)
    });
    let unmerge = ticket.last_merged.map(|old| {
        let (action, submit) = (
            format!("{}/unmerge", parts::address(old)),
            format!("Part ticket {old} from this one"),
        );
        folded("unmerge", "Undo the last merge", view! { <Form id="unmerge" action submit /> })
    });
    view! { <div>{folded("merge", "Merge into another", merge)}{unmerge}{split}</div> }.into_any()
}

/// The form that removes a reader. It offers every reader except a sole requester.
pub fn removal(ticket: &TicketRecord) -> Option<AnyView> {
    let askers = ticket.askers.iter().filter(|_| ticket.askers.len() > 1);
    let names = Vec::from_iter(askers.chain(&ticket.copies).map(|name| (name, name)));
    (ticket.summary.triage.is_some() && !names.is_empty()).then(|| {
        let (action, kind) =
            (format!("{}/readers/remove", parts::address(ticket.summary.id)), select(names));
        let form = view! {
            <Form id="removal" action submit="Take them off the ticket">
                <Field name="remove_reader" label="Reader" kind hint="What they wrote stays here" />
            </Form>
        };
        folded("removal", "Remove a reader", form)
    })
}

pub async fn merge(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let old = read::get(portal, actor, request.parameter()?).await?;
    old.summary
        .triage
        .as_ref()
        .ok_or(Error::Forbidden("Only the help desk or a manager can merge tickets."))?;
    let mut fields = request.fields();
    let remedy = "Enter the number of a ticket";
    let into =
        fields.required("into", remedy, |text| number_in(text).ok_or(remedy)).unwrap_or_default();
    fields.finish()?;
    let kept = match read::get(portal, actor, into).await {
        Err(Error::NotFound(_)) => {
            return Err(Error::invalid("into", "No ticket has this number. Check it"));
        }
        kept => kept?,
    };
    let (id, into) = (old.summary.id, kept.summary.id);
    let readers = merges::readers_after(portal, actor, id, into).await?;
    let effect = format!(
        "All of this ticket moves to ticket {into}, \"{}\". Both conversations, without the internal notes, will be read by {}. The merge can be undone.",
        kept.summary.subject,
        readers.join(", ")
    );
    if let Some(review) = request.review(effect, format!("Merge into ticket {into}")).await? {
        return Ok(review);
    }
    merges::merge(portal, actor, id, &TicketMerge { into, join_readers: true }).await?;
    request.done(&parts::address(into), format!("Ticket {id} is merged into this one.")).await
}

pub async fn split(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (id, subject): (i64, _) =
        (request.parameter()?, request.value("subject").unwrap_or_default().to_owned());
    let (messages, requester) = (
        parts::ids_in(&request.fields(), "messages"),
        request.value("requester").map(str::to_owned),
    );
    let new =
        splits::split(portal, actor, id, &TicketSplit { subject, messages, requester }).await?;
    let notice = format!("This ticket is split from ticket {id}, which keeps its readers.");
    request.done(&parts::address(new), notice).await
}

pub async fn unmerge(request: PageRequest) -> Result<Response> {
    let ((portal, actor), id) = (request.parts()?, request.parameter()?);
    let kept = read::get(portal, actor, id).await?.summary;
    kept.triage.ok_or(Error::Forbidden("Only the help desk or a manager can undo a merge."))?;
    let effect = format!(
        "Ticket {id} gets back its messages, and what its own people have written since. Each ticket is then read by those who read it before the merge. The desk's later replies stay in ticket {}.",
        kept.id
    );
    if let Some(review) = request.review(effect, "Undo the merge".to_owned()).await? {
        return Ok(review);
    }
    merges::undo(portal, actor, id).await?;
    request
        .done(&parts::address(id), format!("This ticket is apart from ticket {} again.", kept.id))
        .await
}

pub async fn remove_reader(request: PageRequest) -> Result<Response> {
    let ((portal, actor), id) = (request.parts()?, request.parameter()?);
    let name = request.value("remove_reader").unwrap_or_default();
    let change = TicketChange { remove_reader: Some(name.to_owned()), ..TicketChange::default() };
    triage::change(portal, actor, id, &change).await?;
    let ticket = read::get(portal, actor, id).await?;
    let mut notice = format!("{name} is taken off the ticket.");
    let project = ticket.summary.project.filter(|_| ticket.shared);
    notice.extend(
        project.map(|project| format!(" All members of {project} still read it, as it is shared.")),
    );
    request.done(&parts::address(id), notice).await
}
