//! The reply and the internal note. Each has a form of its own, so one cannot be sent as the other.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::ticket::TicketState;
use purser_service::Result;
use purser_service::tickets::canned::{self, CannedReply};
use purser_service::tickets::conversation::{self, NewMessage};
use purser_service::tickets::delivery;
use purser_service::tickets::read::TicketRecord;

use super::drafts::KeptDrafts;
use super::parts::{self, MULTIPART};
use super::upload::Kept;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, folded, hidden};
use crate::web::{Fields, PageRequest, rendering};

pub struct Composer {
    reply_files: Kept,
    note_files: Kept,
    canned: Vec<CannedReply>,
    /// For a rejected reply: the last message its writer saw, and whether a newer one stopped it.
    returned: Option<(i64, bool)>,
}

impl Composer {
    pub async fn load(request: &PageRequest, ticket: &TicketRecord) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let returned = request.returned().filter(|form| form.form == "reply").and_then(|form| {
            Some((
                Fields::new(&form.values).optional_count("seen")?,
                form.errors.iter().any(|error| error.field == "seen"),
            ))
        });
        let canned = match ticket.summary.triage {
            Some(_) => canned::list(portal, actor, Some(ticket.summary.id)).await?,
            None => Vec::new(),
        };
        let (reply_files, note_files) =
            (Kept::of_form(request, "reply").await?, Kept::of_form(request, "note").await?);
        Ok(Self { reply_files, note_files, canned, returned })
    }

    pub fn stopped_at(&self) -> Option<i64> {
        self.returned.filter(|returned| returned.1).map(|returned| returned.0)
    }

    pub fn view(self, ticket: &TicketRecord) -> AnyView {
        let Self { reply_files, note_files, canned, returned } = self;
        let (summary, request) = (&ticket.summary, rendering());
        let action = format!("/tickets/{}/messages", summary.id);
        // Until they have been told of a new message, they have not seen it.
        let seen =
            returned.filter(|returned| !returned.1).map_or(ticket.seen, |returned| returned.0);
        let (submit, also) = match (summary.triage.is_some(), summary.state) {
            (_, TicketState::Resolved) if summary.triage.is_none() => ("Send and reopen", vec![]),
            (true, TicketState::Resolved) => ("Send", vec![("open", "Send and reopen")]),
            (true, _) => (
                "Send and wait for the user",
                vec![("resolved", "Send and resolve"), ("open", "Send and keep open")],
            ),
            (false, _) => ("Send", vec![]),
        };
        let chosen =
            canned.iter().find(|reply| request.value("canned") == Some(&reply.id.to_string()));
        let default = chosen.map(|reply| reply.body.clone()).unwrap_or_default();
        let links = canned.iter().map(|reply| view! { <li><a href=format!("?canned={}#reply", reply.id) data-text=reply.body.clone()>{reply.title.clone()}</a></li> });
        let links = (!canned.is_empty()).then(|| view! { <ul class="names canned" aria-label="Canned replies"><li class="hint">"Insert:"</li>{links.collect_view()}</ul> });
        let mut readers = [&ticket.askers[..], &ticket.copies[..]].concat();
        let me = request.actor().map_or("", |actor| &actor.name);
        readers
            .iter_mut()
            .filter(|reader| *reader == me)
            .for_each(|reader| *reader = "you".to_owned());
        readers.extend(
            summary
                .project
                .as_ref()
                .filter(|_| ticket.shared)
                .map(|project| format!("the members of {project}")),
        );
        let hint = format!(
            "Read by {} and the help desk. Markdown works, with ``` around code",
            readers.join(", ")
        );
        let reply = view! {
            <Form id="reply" action=action.clone() submit also attr:enctype=MULTIPART>
                {hidden("seen", seen)}
                <Field name="body" label="Reply" kind=Kind::Lines hint default />
                {links}
                {reply_files.fields("reply")}
            </Form>
        };
        let note = summary.triage.is_some().then(|| {
            let form = view! {
                <Form id="note" action submit="Add the note" attr:enctype=MULTIPART>
                    {hidden("internal", true)}
                    <Field name="body" label="Internal note" kind=Kind::Lines hint="Only the help desk reads it, and it is never mailed" />
                    {note_files.fields("note")}
                </Form>
            };
            view! { <div class="card internal">{folded("note", "Write an internal note", form)}</div> }
        });
        let owner = format!("{me} {}", summary.id);
        let drafts = summary.triage.is_some().then(|| view! { <KeptDrafts owner /> });
        view! { <div class="card">{reply}{drafts}</div>{note} }.into_any()
    }
}

pub async fn send(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (id, mut fields) = (request.parameter()?, request.fields());
    let new = NewMessage {
        body: parts::lines_in(&request.values, "body").unwrap_or_default(),
        internal: request.value("internal").is_some(),
        seen: fields.optional_count("seen"),
        state: fields.optional("action", str::parse::<TicketState>),
        attachments: Kept::receive(&request).await?.ids(),
        retry_key: request.retry_key(),
    };
    fields.finish()?;
    conversation::reply(portal, actor, id, &new).await?;
    if new.internal {
        return request.done(&parts::address(id), "The note is added.").await;
    }
    let notice = match delivery::not_mailed(portal, actor, &[id]).await? {
        Some(why) => format!("Your reply is saved. {why}"),
        None => "Your reply is sent.".to_owned(),
    };
    request.done(&parts::address(id), notice).await
}
