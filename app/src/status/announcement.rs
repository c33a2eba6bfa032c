//! Posting, changing and taking down an announcement.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::status::announcements::{self, Announcement, NewAnnouncement};
use purser_service::{Error, Power, Result};

use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Field, Form, yes_or_no};
use crate::ui::format;
use crate::ui::layout::{Heading, anchor};
use crate::web::{PageRequest, Section};

pub async fn new(request: PageRequest) -> Result<Response> {
    request.actor()?.require(Power::Advise)?;
    Ok(page(&request, "Post an announcement", None))
}

pub async fn edit(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Advise)?;
    let id: i32 = request.parameter()?;
    let found = announcements::list(portal, actor).await?.into_iter().find(|known| known.id == id);
    Ok(page(
        &request,
        "Change an announcement",
        Some(found.ok_or(Error::NotFound("announcement"))?),
    ))
}

fn page(request: &PageRequest, title: &'static str, old: Option<Announcement>) -> Response {
    let (action, submit, also) = match &old {
        Some(old) => {
            (format!("/announcements/{}", old.id), "Save it", vec![("remove", "Take it down")])
        }
        None => ("/announcements".to_owned(), "Post it", Vec::new()),
    };
    let options =
        yes_or_no("Show it first, and in red", old.as_ref().is_some_and(|old| old.is_urgent));
    let typed = old.map(|old| {
        [
            format::typed_moment(old.starts_at),
            old.ends_at.map(format::typed_moment).unwrap_or_default(),
            old.title,
            old.details,
        ]
    });
    let [start, end, name, details] = typed.unwrap_or_default();
    request.page(title, Section::Status, || {
        view! {
            <div class="narrow">
                <Heading title parent=anchor("/status", "Status") about="It stands above every page and in the login message. Anyone can read it, without signing in." />
                <section class="card">
                    <Form id="announcement" action submit also>
                        <Field name="title" label="Title" default=name hint="Such as: Scratch is slow" />
                        <Field name="details" label="Details (optional)" kind=Kind::Lines default=details hint="Plain text" />
                        <div class="row moments">
                            <Field name="starts_at" label=format::zoned("From") kind=Kind::Moment default=start hint="Empty is now" />
                            <Field name="ends_at" label=format::zoned("Until") kind=Kind::Moment default=end hint="Empty is until taken down" />
                        </div>
                        <Checkboxes name="is_urgent" legend="Urgent" options />
                    </Form>
                </section>
            </div>
        }
    })
}

async fn save(request: &PageRequest, id: Option<i32>) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Advise)?;
    let mut fields = request.fields();
    let new = NewAnnouncement {
        title: fields.text("title", "Enter a title"),
        details: fields.optional_text("details").unwrap_or_default().to_owned(),
        is_urgent: request.value("is_urgent").is_some(),
        starts_at: fields.optional_moment("starts_at"),
        ends_at: fields.optional_moment("ends_at"),
    };
    fields.finish()?;
    announcements::save(portal, actor, id, &new).await?;
    request.done("/status", "The announcement is posted.").await
}

pub async fn post(request: PageRequest) -> Result<Response> {
    save(&request, None).await
}

pub async fn change(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    if request.value("action") != Some("remove") {
        return save(&request, Some(request.parameter()?)).await;
    }
    announcements::take_down(portal, actor, request.parameter()?).await?;
    request.done("/status", "The announcement is taken down.").await
}
