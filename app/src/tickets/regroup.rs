//! Merging a ticket into another, and splitting it.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::tickets::queue::number_in;
use purser_service::tickets::read::{self, TicketRecord};
use purser_service::tickets::regroup::{self, TicketMerge, TicketSplit};
use purser_service::{Error, Result};

use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, folded};
use crate::web::Visit;

pub fn forms(ticket: &TicketRecord) -> AnyView {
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

pub async fn merge(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let old = read::get(portal, actor, visit.parameter()?).await?;
    old.summary
        .triage
        .as_ref()
        .ok_or(Error::Forbidden("Only the help desk or a manager can merge tickets."))?;
    let mut fields = visit.fields();
    let remedy = "Enter the number of a ticket";
    let into =
        fields.required("into", remedy, |it| number_in(it).ok_or(remedy)).unwrap_or_default();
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
