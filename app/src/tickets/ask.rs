//! The form that opens a ticket.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::ticket::{NewTicket, TicketDetails, TicketPreview};
use purser_service::paging::{self, Paging};
use purser_service::tickets::{open, preview};
use purser_service::{Error, Power, Result, projects};

use super::parts::{self, MULTIPART, lines_in};
use super::suggestions;
use super::upload::Kept;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, hidden, select_or};
use crate::ui::layout::Heading;
use crate::ui::preview::FormPreview;
use crate::web::{Fields, PageRequest, Section};

const FORM: &str = "ask";

/// Reads the form as far as it can, and also returns the errors of the wrong fields.
fn read(values: &[(String, String)]) -> (NewTicket, Result<()>) {
    let mut fields = Fields::new(values);
    let text = |name| lines_in(values, name);
    let new = NewTicket {
        subject: text("subject").unwrap_or_default(),
        body: text("body").unwrap_or_default(),
        details: TicketDetails {
            machine: text("machine"),
            jobs: text("jobs"),
            error: text("error"),
            script: text("script"),
            environment: text("environment"),
            worked: text("worked"),
            tried: text("tried"),
            production: fields.optional("production", str::parse::<bool>),
            people: fields.optional_count("people"),
            deadline: fields.optional_date("deadline"),
            consultant: text("consultant"),
        },
        run: fields.optional_count("run").map(Into::into),
        refusal: fields.optional_count("refusal").map(Into::into),
        reservation: fields.optional("reservation", str::parse::<i32>).map(Into::into),
        project: text("project"),
        shared: text("shared").is_some(),
        copies: parts::list_in(&fields, "copies"),
        requester: fields.optional_text("requester").map(str::to_owned),
        ..NewTicket::default()
    };
    (new, fields.finish())
}

/// An invalid field gives an empty preview. Its error is reported when the form is sent.
async fn preview(request: &PageRequest, values: &[(String, String)]) -> Result<TicketPreview> {
    let (portal, actor) = request.parts()?;
    match preview::preview(portal, actor, &read(values).0).await {
        Err(Error::Invalid(_)) => Ok(TicketPreview::default()),
        preview => preview,
    }
}

pub async fn suggest(request: &PageRequest, values: &[(String, String)]) -> Result<AnyView> {
    Ok(suggestions::view(&preview(request, values).await?))
}

/// Shows the form, filled in from the query or from a form that another page posted.
pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let returned = request.returned().filter(|returned| returned.form == FORM);
    let values = returned.map_or(&request.values, |returned| &returned.values);
    let kept = if returned.is_some() {
        Kept::of_form(&request, FORM).await?
    } else {
        Kept::receive(&request).await?
    };
    let preview = preview(&request, values).await?;
    let mine = projects::Filter { mine: true, ..Default::default() };
    let projects =
        projects::list(portal, actor, &mine, &Paging::first(paging::MAX_SIZE)).await?.items;
    let projects = Vec::from_iter(projects.into_iter().map(|project| project.name));

    // A short question from Help is its own subject.
    let question = lines_in(values, "body")
        .filter(|body| returned.is_none() && body.len() <= 200 && !body.contains('\n'));
    let known = [
        ("subject", &preview.subject.clone().or(question)),
        ("jobs", &preview.jobs),
        ("machine", &preview.machine),
        ("project", &preview.project),
    ];
    let known =
        known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)));
    let values = Vec::from_iter(values.iter().cloned().chain(known));
    let for_others = actor.can(Power::Advise);
    Ok(request.page("Ask for help", Section::Tickets, || {
        let (suggestions, also) = (suggestions::view(&preview), vec![("look", "Look for an answer first")]);
        view! {
            <Heading title="Ask for help" parent=parts::desk() about="One problem a ticket, please. Only the subject and the description are required." />
            <div class="columns wide-first asking">
                <div class="card">
                    <Form id=FORM action="/tickets" submit="Send to the help desk" also attr:enctype=MULTIPART>
                        {fields(&values, projects, for_others, kept)}
                    </Form>
                </div>
                <section class="card suggestions" id="suggestions" aria-label="Suggestions" aria-live="polite">{suggestions}</section>
            </div>
            <FormPreview form=FORM.to_owned() place="suggestions".to_owned() fields=None />
        }
    }))
}

fn fields(
    values: &[(String, String)],
    projects: Vec<String>,
    for_others: bool,
    files: Kept,
) -> AnyView {
    let field = |name, label: &str, kind, hint: &str| {
        let (default, label, hint) =
            (lines_in(values, name).unwrap_or_default(), label.to_owned(), hint.to_owned());
        match hint.is_empty() {
            true => view! { <Field name label kind default /> }.into_any(),
            false => view! { <Field name label kind default hint /> }.into_any(),
        }
    };
    let about = ["run", "refusal", "reservation"]
        .map(|name| lines_in(values, name).map(|id| hidden(name, id)));
    let production = select_or("Not said", [("true", "Yes"), ("false", "No")]);
    let sharing = (!projects.is_empty()).then(|| {
        let project = field("project", "Project", select_or("None", projects.iter().map(|project| (project, project))), "");
        let options = vec![("true".to_owned(), "Its members can read and answer".to_owned(), lines_in(values, "shared").is_some())];
        view! { <div class="row">{project}<Checkboxes name="shared" legend="Share with the project" options /></div> }.into_any()
    });
    let row = |fields: Vec<AnyView>| view! { <div class="row">{fields}</div> }.into_any();
    let title = |text: &'static str| view! { <h2>{text}</h2> }.into_any();
    let secrets = "Values of variables that are named like secrets are removed";
    let all = vec![
        about.into_iter().collect_view().into_any(),
        for_others
            .then(|| {
                field(
                    "requester",
                    "On behalf of",
                    Kind::Name,
                    "A user's name, if they asked you in person",
                )
            })
            .into_any(),
        field("subject", "Subject", Kind::Text, ""),
        field(
            "body",
            "Description",
            Kind::Lines,
            "What you did, what you expected and what happened. Markdown works, with ``` around code",
        ),
        files.fields(FORM),
        title("What went wrong"),
        row(vec![
            field("jobs", "Job ids", Kind::Name, "Their facts are attached"),
            field("machine", "Machine", Kind::Name, ""),
        ]),
        field("error", "Error text", Kind::Lines, ""),
        field("script", "Job script", Kind::Lines, ""),
        field(
            "environment",
            "Modules and environment",
            Kind::Lines,
            &format!(
                "The output of module list, say. {secrets}, here, in the error text and in the script"
            ),
        ),
        row(vec![
            field("worked", "Did it ever work, and when?", Kind::Text, ""),
            field("tried", "What have you tried?", Kind::Text, ""),
        ]),
        title("How much it matters"),
        row(vec![
            field("production", "Production affected?", production, ""),
            field("people", "People affected", Kind::Number, ""),
            field("deadline", "Needed by", Kind::Date, ""),
        ]),
        title("Who else is involved"),
        row(vec![
            field("consultant", "Consultant already spoken to", Kind::Text, ""),
            field("copies", "People in copy", Kind::Name, "User names, with commas between"),
        ]),
        sharing.into_any(),
    ];
    all.into_any()
}

pub async fn send(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let attachments = Kept::receive(&request).await?.ids();
    if request.value("action") == Some("look") {
        return request.send_back(Vec::new(), None).await;
    }
    let (new, all_read) = read(&request.values);
    all_read?;
    let id = open::open(
        portal,
        actor,
        &NewTicket { attachments, retry_key: request.retry_key(), ..new },
    )
    .await?;
    request
        .done(&parts::address(id), format!("The help desk has your question, as ticket {id}."))
        .await
}
