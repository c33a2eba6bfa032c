//! A person's data as a download, giving them a pseudonym, and how long tickets are kept.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_service::Result;
use purser_service::privacy::pseudonyms::{self, Outcome, Passage, Pseudonymising};
use purser_service::privacy::{export, retention};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, hidden};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, Tone, anchor, button, notice, switch};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, link};

/// The most sentences by other people that the preview offers for rewriting.
const MOST_PASSAGES: usize = 1000;

pub fn download_button(user: &str, label: &'static str) -> AnyView {
    button(format!("{}/data.json", link::person(user)), label)
}

/// The "Personal data" card that admins see on a person's page.
pub fn card(user: &str, pseudonymised: Option<DateTime<Utc>>) -> AnyView {
    let about = match pseudonymised {
        Some(time) => format!("This has been a pseudonym since {}.", format::moment(time)),
        None => "Hand over all that the portal holds about them, or take their name off it once they have left.".to_owned(),
    };
    let download = download_button(user, "Download the data");
    let rename = (pseudonymised.is_none())
        .then(|| button(format!("{}/pseudonymise", link::person(user)), "Pseudonymise…"));
    view! { <Card title="Personal data"><p>{about}</p><p class="actions">{download}{rename}</p></Card> }.into_any()
}

pub async fn download(page_request: PageRequest) -> Result<Response> {
    let ((portal, actor), name) = (page_request.parts()?, page_request.parameter::<String>()?);
    let chunks = export::export(portal, actor, &name).await?;
    let file = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (header::CONTENT_TYPE, "application/json".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"purser-{file}.json\"")),
    ];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

fn is_ordinary_word(page_request: &PageRequest) -> bool {
    page_request.value("ordinary_word") == Some("true")
}

/// Checkboxes for the passages to rewrite. `tick_all_url` reloads the page with all of them ticked.
fn passage_choices(
    passages: &[Passage],
    are_ticked: bool,
    tick_all_url: String,
) -> Option<AnyView> {
    let (listed, unlisted) = passages.split_at(passages.len().min(MOST_PASSAGES));
    let option = |passage: &Passage| {
        (
            passage.id.clone(),
            format!("{}«{}»{}", passage.before, passage.name, passage.after),
            are_ticked,
        )
    };
    let options = Vec::from_iter(listed.iter().map(option));
    let more = (!unlisted.is_empty()).then(|| {
        format!(
            " {} more stay as they are. The command purser person pseudonymise lists them all.",
            grouped(unlisted.len() as i64)
        )
    });
    (!listed.is_empty()).then(|| {
        view! {
            <div class="passages">
                <Checkboxes name="rewrite" legend="Other people's sentences to rewrite" options
                    hint="Tick those in which the word between « and » means this person. The others stay as they are, for good" />
                <p>{anchor(tick_all_url, "Tick them all")}{more}</p>
            </div>
        }
        .into_any()
    })
}

pub async fn preview(page_request: PageRequest) -> Result<Response> {
    let ((portal, actor), name) = (page_request.parts()?, page_request.parameter::<String>()?);
    let ordinary_word = is_ordinary_word(&page_request);
    let request = Pseudonymising { ordinary_word, ..Pseudonymising::default() };
    let Outcome { pseudonym, obstacles, deleted_tickets, mentions, passages, .. } =
        pseudonyms::pseudonymise(portal, actor, &name, &request).await?;
    let title = format!("Pseudonymise {name}");
    Ok(page_request.page(&title, Section::People, || {
        let here = format!("{}/pseudonymise", link::person(&name));
        let reach = switch("Where the user name is replaced", vec![
            (here.clone(), "In sentences too".to_owned(), !ordinary_word),
            (format!("{here}?ordinary_word=true"), "Not inside sentences".to_owned(), ordinary_word),
        ]);
        let table = Table::new("Mentions", &mentions)
            .text("Where", |mention| mention.place.clone())
            .number("Rows", |mention| grouped(mention.rows))
            .text("Will be", |mention| if mention.replaced { "Replaced" } else { "Kept, as the name of something else" })
            .view("No text mentions them.");
        let effect = format!("{name} becomes {pseudonym}. Their jobs, charges and every balance stay.");
        let losses = format!(
            "Deleted for good: their full name, address and ways of signing in, their notices and attachments, the names of their jobs, and {} that they asked.",
            counted(deleted_tickets, "ticket")
        );
        let (label, submit) = (format!("Type {name} to confirm"), format!("Pseudonymise {name} for good"));
        let choices = (page_request.value("all").is_some(), format!("{here}?ordinary_word={ordinary_word}&all=true"));
        let last_step = match obstacles.is_empty() {
            true => view! {
                <Form id="pseudonym" action=here submit>
                    {hidden("ordinary_word", ordinary_word)}
                    {passage_choices(&passages, choices.0, choices.1)}
                    <Field name="confirm" label kind=Kind::Name />
                </Form>
            }
            .into_any(),
            false => notice(Tone::Bad, format!("Not yet. {}", obstacles.join(" "))),
        };
        let (download, parent) = (download_button(&name, "Download the data first"), anchor(link::person(&name), &name));
        view! {
            <Heading title=title.clone() parent>{download}</Heading>
            <div class="columns">
                <Card title="What happens"><p>{effect}</p><p>{losses}</p>{last_step}</Card>
                <Card title="Where they are mentioned">
                    <p>"Records and their own messages are rewritten. If the user name is an ordinary word, such as max, it can stay inside all sentences."</p>
                    {reach}
                    {table}
                </Card>
            </div>
        }
    }))
}

pub async fn pseudonymise(page_request: PageRequest) -> Result<Response> {
    let ((portal, actor), name) = (page_request.parts()?, page_request.parameter::<String>()?);
    let confirm = Some(page_request.value("confirm").unwrap_or_default().to_owned());
    let rewrite = page_request.fields().all("rewrite").into_iter().map(str::to_owned).collect();
    let request =
        Pseudonymising { confirm, ordinary_word: is_ordinary_word(&page_request), rewrite };
    let Outcome { pseudonym, passages, .. } =
        pseudonyms::pseudonymise(portal, actor, &name, &request).await?;
    let left = match passages.iter().filter(|passage| !passage.rewritten).count() {
        0 => String::new(),
        count => format!(", except in {} of other people", counted(count as i64, "sentence")),
    };
    let told = format!(
        "They are now {pseudonym}{left}. Backups and logs keep the name until they expire."
    );
    page_request.done(&link::person(&pseudonym), told).await
}

pub async fn retention_page(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let keep_days = retention::get(portal, actor).await?.keep_days;
    Ok(page_request.page("Personal data", Section::Admin, || {
        view! {
            <Heading title="Personal data" parent=anchor("/admin", "Admin") />
            <div class="columns">
                <Card title="Tickets">
                    <p>{retention::in_words(keep_days)}"."</p>
                    <Form id="retention" action="/admin/privacy" submit="Save the period">
                        <Field name="keep_days" label="Days to keep a resolved ticket" kind=Kind::Number default=keep_days.to_string()
                            hint="At least 30, or 0 for ever. Then it is deleted, with its messages and attachments" />
                    </Form>
                </Card>
                <Card title="One person">
                    <p>"Everyone can download their own data on their account page. On a person's page you can do that for them, or pseudonymise someone who has left."</p>
                    <p class="actions">{button("/people?retired=true", "Disabled people")}</p>
                </Card>
            </div>
        }
    }))
}

pub async fn set_retention(page_request: PageRequest) -> Result<Response> {
    let (portal, actor) = page_request.parts()?;
    let mut fields = page_request.fields();
    let keep_days = fields.count("keep_days", "Enter a number of days, or 0");
    fields.finish()?;
    let due = retention::preview(portal, actor, keep_days).await?.due;
    if due > 0 {
        let tickets = counted(due, "ticket");
        let effect = format!(
            "Keeping them for {} deletes {tickets} now, for good.",
            counted(keep_days, "day")
        );
        if let Some(review) = page_request.review(effect, format!("Delete {tickets}")).await? {
            return Ok(review);
        }
    }
    retention::set(portal, actor, keep_days).await?;
    page_request.done("/admin/privacy", format!("{}.", retention::in_words(keep_days))).await
}
