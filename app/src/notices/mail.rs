//! The admin's mail page: a preview of what would be sent, the on/off switch, and the outbox.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::Result;
use purser_service::mail::outbox::{self, LetterState, ListedLetter};
use purser_service::mail::switch::{self, MailPreview, MailStatus, MailSwitch};
use purser_service::paging::Page;

use crate::ui::form::{Checkboxes, Form, PostButton, hidden};
use crate::ui::format;
use crate::ui::layout::{self, Card, Heading, Tone, aside, badge, facts, notice};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section, rendering};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let status = switch::status(portal, actor).await?;
    let preview = if status.on { None } else { Some(switch::preview(portal, actor).await?) };
    let letters = outbox::list(portal, actor, &request.query()?, &request.paging()).await?;
    Ok(request.page("Mail", Section::Admin, || {
        let (is_on, has_server) = (status.on, status.server.is_some());
        view! {
            <Heading title="Mail" about="Notices, invitations and password resets">
                {has_server.then(|| view! { <PostButton action="/mail/test" label="Send me a test" /> })}
                {is_on.then(|| view! { <PostButton action="/mail/off" label="Switch mail off" /> })}
            </Heading>
            <div class="mail">
                {sending(&status)}
                {preview.map(|preview| would_go_out(preview, has_server))}
                {outbox(&status, letters)}
            </div>
        }
    }))
}

fn sending(status: &MailStatus) -> AnyView {
    let state = if status.on { badge(Tone::Good, "On") } else { badge(Tone::Warn, "Off") };
    let no_server = status.server.is_none().then(|| {
        let flags = view! { <code>"--smtp URL --mail-from ADDRESS"</code> };
        notice(Tone::Warn, ("No mail server is known. Start the portal with ", flags, "."))
    });
    let reach = format!("{} of {}", grouped(status.reachable), grouped(status.people));
    let facts = facts(vec![
        ("Mail server", status.server.clone().map(IntoAny::into_any)),
        ("Sender", status.from.clone().map(IntoAny::into_any)),
        ("Links lead to", Some(status.public_url.clone().into_any())),
        ("People with a verified address", Some(reach.into_any())),
    ]);
    view! { <Card id="sending" title="Sending" more=state>{no_server}{facts}</Card> }.into_any()
}

fn would_go_out(preview: MailPreview, has_server: bool) -> AnyView {
    let MailPreview { fingerprint, total, recipients, topics, messages } = preview;
    let topics = topics.iter().map(|(topic, count)| {
        let name = topic.parse().map_or("Letters in the outbox", |topic| super::describe(topic).0);
        format!("{name}: {}", grouped(*count))
    });
    let topics = topics.collect::<Vec<_>>().join(" · ");
    let summary = match total {
        0 => "Nothing waits. Only what happens from now on would be mailed.".to_owned(),
        _ => format!(
            "{} from the last seven days, to {}.",
            counted(total, "message"),
            counted(recipients, "recipient")
        ),
    };
    let cut = (total > messages.len() as i64).then(
        || view! { <p class="hint">{format!("These are the newest {}.", messages.len())}</p> },
    );
    let table = (total > 0).then(|| {
        Table::new("What would go out", &messages)
            .text("To", |message| {
                (message.to.clone(), aside(message.is_daily.then(|| "In a digest".to_owned())))
            })
            .text("Message", |message| (message.subject.clone(), aside(Some(message.body.clone()))))
            .view("")
    });
    let form = has_server.then(|| {
        let drop = vec![("true".to_owned(), "Drop them, and mail only what happens from now on".to_owned(), false)];
        view! {
            <Form id="switch" action="/mail/on" submit="Switch mail on">
                {hidden("seen", fingerprint)}
                {(total > 0).then(|| view! { <Checkboxes name="drop_waiting" legend="These messages" options=drop /> })}
            </Form>
        }
    });
    view! {
        <Card id="preview" title="What would go out">
            <p class="lead">{summary}{aside((total > 0).then_some(topics))}</p>
            {table}
            {cut}
            {form}
        </Card>
    }
    .into_any()
}

fn outbox(status: &MailStatus, letters: Page<ListedLetter>) -> AnyView {
    let request = rendering();
    let now = request.portal().now();
    let views = [
        (None, "All".to_owned()),
        (Some("waiting"), format!("Waiting ({})", grouped(status.waiting))),
        (Some("refused"), format!("Refused ({})", grouped(status.refused))),
    ];
    let views = views.map(|(state, label)| {
        (
            request.link_with("/mail", &[("state", state.map(str::to_owned))]) + "#outbox",
            label,
            request.value("state") == state,
        )
    });
    let stuck = status.waiting_since.filter(|since| status.on && (now - *since).num_minutes() >= 5).map(|since| {
        let since = format::moment(since);
        notice(Tone::Warn, format!("Mail has waited since {since}. Check the mail server, and that the portal runs with --smtp."))
    });
    let retry = (status.on && status.waiting + status.refused > 0)
        .then(|| view! { <PostButton action="/mail/retry" label="Try again now" /> });
    let table = Table::new("Outbox", &letters.items)
        .text("Letter", |letter| (letter.subject.clone(), aside(Some(letter.to.clone()))))
        .class("wraps")
        .text(&format::zoned("Written"), |letter| format::brief_moment(letter.created_at, now))
        .wide_only()
        .text("State", |letter| {
            let tone = match letter.state {
                LetterState::Waiting => Tone::Busy,
                LetterState::Sent => Tone::Good,
                LetterState::Refused => Tone::Bad,
                LetterState::Dropped => Tone::Plain,
            };
            let next =
                letter.next_attempt_at.map(|at| format!("Next attempt: {}", format::moment(at)));
            (
                badge(tone, format::capitalized(letter.state.as_str())),
                aside(letter.error.clone()),
                aside(next),
            )
        })
        .view("No such letter in the last 30 days.");
    view! {
        <Card id="outbox" title="Outbox">
            {stuck}
            <div class="toolbar">{layout::switch("Which letters", views.into())}{retry}</div>
            {table}
            {pager(letters.next)}
        </Card>
    }
    .into_any()
}

pub async fn switch_on(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (seen, drop_waiting) =
        (request.value("seen").map(str::to_owned), request.value("drop_waiting").is_some());
    switch::set(portal, actor, &MailSwitch { on: true, seen, drop_waiting }).await?;
    request.done("/mail", "Mail is on.").await
}

pub async fn switch_off(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    switch::set(portal, actor, &MailSwitch::default()).await?;
    request.done("/mail", "Mail is off. Notices still appear in the portal.").await
}

pub async fn retry(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let letters = outbox::retry(portal, actor).await?;
    request.done("/mail", format!("{} will be tried again now.", counted(letters, "letter"))).await
}

pub async fn send_test(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let to = outbox::send_test(portal, actor).await?;
    request
        .done(
            "/mail",
            format!("A test to {to} is in the outbox. Reload this page to see how it went."),
        )
        .await
}
