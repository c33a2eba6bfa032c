//! Articles: reading them, and making one of an answer.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::why::Cause;
use purser_service::tickets::articles::{self, ArticleText};
use purser_service::{Power, Result, turns};

use super::markdown::Renderer;
use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form, folded};
use crate::ui::format;
use crate::ui::layout::{Heading, anchor, button};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section};

pub async fn list(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let found = articles::list(portal, actor, &request.query()?, &request.paging()).await?;
    let write = actor.can(Power::Advise).then(|| button("/articles/new", "Write an article"));
    Ok(request.page("Articles", Section::Help, || {
        let table = Table::new("Articles", &found.items)
            .text("Title", |article| anchor(format!("/articles/{}", article.id), &article.text.title))
            .text("Updated", |article| format::day_of(article.updated_at))
            .view(if request.value("q").is_some() { "No article has these words." } else { "None yet. The help desk can turn any answer into one." });
        view! {
            <Heading title="Articles" about="Answers that the help desk has written down.">{write}{button("/tickets/new", "Ask for help")}</Heading>
            {crate::ui::help_tabs::tabs()}
            <section class="card articles"><Filters submit="Search"><Field name="q" label="Words" /></Filters>{table}{pager(found.next)}</section>
        }
    }))
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let article = articles::get(portal, actor, request.parameter()?).await?;
    let (turn, may_edit) = (turns::for_page(portal, actor).await?, actor.can(Power::Advise));
    let page = request.page_aside(turn, (article.text.title.clone(), Section::Tickets), move || {
        let (text, about) = (&article.text, format!("Updated {}", format::day_of(article.updated_at)));
        let body = Renderer::default().markdown(&text.body);
        let edit = may_edit.then(|| {
            let form = form(format!("/articles/{}", article.id), "Save the article", vec![("delete", "Delete it")], text.clone());
            folded("article", "Edit", form)
        });
        view! {
            <Heading title=text.title.clone() parent=anchor("/articles", "Articles") about>{button("/tickets/new", "Ask for help")}</Heading>
            <div class="card article">{body}{edit}</div>
        }
    });
    page.await
}

pub async fn new(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::Advise)?;
    let text = match request.fields().optional_count("answer") {
        Some(message) => articles::from_answer(portal, actor, message).await?,
        None => ArticleText::default(),
    };
    Ok(request.page("New article", Section::Tickets, || {
        view! {
            <Heading title="New article" parent=anchor("/articles", "Articles") about="Everyone who can sign in will read it. Take out names and whatever else is private." />
            <div class="card article">{form("/articles".to_owned(), "Publish", Vec::new(), text)}</div>
        }
    }))
}

fn form(
    action: String,
    submit: &'static str,
    also: Vec<(&'static str, &'static str)>,
    text: ArticleText,
) -> AnyView {
    let ArticleText { title, body, cause } = text;
    view! {
        <Form id="article" action submit also>
            <Field name="title" label="Title" default=title />
            <Field name="body" label="Text" kind=Kind::Lines hint="Markdown works, with ``` around code" default=body />
            <Field name="cause" label="Offer it for this cause" kind=parts::causes("None: only by its words") default=cause.map_or("", Cause::as_str) />
        </Form>
    }
    .into_any()
}

async fn save(request: &PageRequest, id: Option<i64>) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (mut fields, typed) =
        (request.fields(), |name| parts::lines_in(&request.values, name).unwrap_or_default());
    let text = ArticleText {
        title: typed("title"),
        body: typed("body"),
        cause: fields.optional("cause", str::parse::<Cause>),
    };
    fields.finish()?;
    let id = articles::save(portal, actor, id, &text).await?;
    request.done(&format!("/articles/{id}"), "The article is published.").await
}

pub async fn publish(request: PageRequest) -> Result<Response> {
    save(&request, None).await
}

pub async fn rewrite(request: PageRequest) -> Result<Response> {
    let ((portal, actor), id) = (request.parts()?, request.parameter()?);
    if request.value("action") != Some("delete") {
        return save(&request, Some(id)).await;
    }
    actor.require(Power::Advise)?;
    if let Some(review) = request
        .review("The article cannot be brought back.".to_owned(), "Delete the article".to_owned())
        .await?
    {
        return Ok(review);
    }
    articles::delete(portal, actor, id).await?;
    request.done("/articles", "The article is deleted.").await
}
