//! A possible incident, and one answer to all of its tickets.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::ticket::TicketState;
use purser_service::Result;
use purser_service::tickets::conversation::{self, NewMessage};
use purser_service::tickets::{delivery, incidents, queue};

use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, Heading};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let seen = queue::backlog(portal, actor).await?.seen;
    let (incident, tickets) = incidents::around(portal, actor, request.parameter()?).await?;
    let title = format!("Possible incident: {}", incident.cause.title());
    let about = format!(
        "{} with this cause since {}",
        counted(tickets.len() as i64, "ticket"),
        format::moment(incident.began_at)
    );
    Ok(request.page(&title, Section::Tickets, || {
        let table = parts::table(&tickets, false, "");
        let options = Vec::from_iter(tickets.iter().map(|ticket| (ticket.id.to_string(), format!("{}, ticket {}", ticket.requester, ticket.id), true)));
        let also = vec![("resolved", "Send and resolve"), ("waiting", "Send and wait for the users")];
        view! {
            <Heading title=title.clone() parent=parts::desk() about />
            <Card title="Tickets">{table}</Card>
            <Card title="Answer them together">
                <Form id="reply" action="/desk/replies" submit="Send and keep open" also>
                    {hidden("seen", seen)}
                    <Checkboxes name="ids" legend="To" options />
                    <Field name="body" label="Reply" kind=Kind::Lines hint="Each gets a copy of their own, and learns nothing of the others. {name} stands for their name" />
                </Form>
            </Card>
        }
    }))
}

pub async fn answer(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let new = NewMessage {
        body: parts::lines_in(&request.values, "body").unwrap_or_default(),
        seen: fields.optional_count("seen"),
        state: fields.optional("action", str::parse).or(Some(TicketState::Open)),
        retry_key: request.retry_key(),
        ..NewMessage::default()
    };
    let ids = parts::ids_in(&fields, "ids");
    fields.finish()?;
    conversation::reply_to_all(portal, actor, &ids, &new).await?;
    let mut notice = format!("Answered {}.", counted(ids.len() as i64, "ticket"));
    notice.extend(delivery::not_mailed(portal, actor, &ids).await?.map(|why| format!(" {why}")));
    request.done("/tickets", notice).await
}
