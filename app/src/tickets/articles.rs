//! Articles: reading them, and making one of an answer.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::why::Cause;
use purser_service::tickets::articles::{self, ArticleText};
use purser_service::turns;
use purser_service::{Power, Result};

use super::markdown::Renderer;
use super::parts;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, Form, folded};
use crate::ui::layout::{Heading, anchor, button};
use crate::ui::table::{Table, pager};
use crate::ui::words;
use crate::web::{Section, Visit};

pub async fn list(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let found = articles::list(portal, actor, &visit.query()?, &visit.paging()).await?;
    let write = actor.can(Power::Advise).then(|| button("/articles/new", "Write an article"));
    Ok(visit.page("Articles", Section::Tickets, || {
        let table = Table::new("Articles", &found.items)
            .text("Title", |it| anchor(format!("/articles/{}", it.id), &it.text.title))
            .text("Updated", |it| words::day_of(it.updated_at))
            .view(if visit.value("q").is_some() { "No article has these words." } else { "None yet. The help desk can turn any answer into one." });
        view! {
            <Heading title="Articles" parent=parts::desk()>{write}{button("/tickets/new", "Ask for help")}</Heading>
            <section class="card articles"><Filters submit="Search"><Field name="q" label="Words" /></Filters>{table}{pager(found.next)}</section>
        }
    }))
}

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let article = articles::get(portal, actor, visit.parameter()?).await?;
    let (turn, may_edit) = (turns::for_page(portal, actor).await?, actor.can(Power::Advise));
    let page = visit.page_aside(turn, (article.text.title.clone(), Section::Tickets), move || {
        let (text, about) = (&article.text, format!("Updated {}", words::day_of(article.updated_at)));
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

pub async fn new(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    actor.require(Power::Advise)?;
    let text = match visit.fields().optional_count("answer") {
        Some(message) => articles::from_answer(portal, actor, message).await?,
        None => ArticleText::default(),
    };
    Ok(visit.page("New article", Section::Tickets, || {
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

async fn save(visit: &Visit, id: Option<i64>) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let (mut fields, typed) =
        (visit.fields(), |name| parts::lines_in(&visit.values, name).unwrap_or_default());
    let text = ArticleText {
        title: typed("title"),
        body: typed("body"),
        cause: fields.optional("cause", str::parse::<Cause>),
    };
    fields.finish()?;
    let id = articles::save(portal, actor, id, &text).await?;
    visit.done(&format!("/articles/{id}"), "The article is published.").await
}

pub async fn publish(visit: Visit) -> Result<Response> {
    save(&visit, None).await
}

pub async fn rewrite(visit: Visit) -> Result<Response> {
    let ((portal, actor), id) = (visit.parts()?, visit.parameter()?);
    if visit.value("action") != Some("delete") {
        return save(&visit, Some(id)).await;
    }
    actor.require(Power::Advise)?;
    if let Some(review) = visit
        .review("The article cannot be brought back.".to_owned(), "Delete the article".to_owned())
        .await?
    {
        return Ok(review);
    }
    articles::delete(portal, actor, id).await?;
    visit.done("/articles", "The article is deleted.").await
}
