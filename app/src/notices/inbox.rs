//! One's own notices, newest first.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::Result;
use purser_service::notices::inbox::{self, Filter, Received};

use crate::ui::form::PostButton;
use crate::ui::format;
use crate::ui::layout::{Heading, Tone, anchor, badge, button, switch};
use crate::ui::table::pager;
use crate::web::{PageRequest, Section, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let filter: Filter = request.query()?;
    let notices = inbox::list(portal, actor, &filter, &request.paging()).await?;
    let unread =
        inbox::list(portal, actor, &Filter { unread: true, topic: None }, &Default::default())
            .await?;
    let newest_unread = unread.items.iter().map(|notice| notice.id).max();
    let views = [("All", false), ("Unread", true)].map(|(label, unread)| {
        let to = request.link_with("/notices", &[("unread", unread.then(|| "true".to_owned()))]);
        (to, label.to_owned(), unread == filter.unread)
    });
    Ok(request.page("Notices", Section::Notices, || {
        let read_all = newest_unread.map(|id| {
            view! { <PostButton action="/notices/read" label="Mark all as read" value=("up_to", id.to_string()) /> }
        });
        let list = match (notices.items.is_empty(), filter.unread) {
            (false, _) => view! { <ol class="notices">{notices.items.into_iter().map(item).collect_view()}</ol> }.into_any(),
            (true, true) => view! { <p class="empty">"You have read them all."</p> }.into_any(),
            (true, false) => view! {
                <p class="empty">"None yet. Decisions, refused jobs and warnings about your allocations will be here."</p>
            }
            .into_any(),
        };
        view! {
            <Heading title="Notices">{button("/notices/settings", "Mail settings")}</Heading>
            <section class="card">
                <div class="toolbar">{switch("Which notices", views.into())}{read_all}</div>
                {list}
                {pager(notices.next)}
            </section>
        }
    }))
}

fn item(notice: Received) -> AnyView {
    let is_new = notice.read_at.is_none();
    view! {
        <li class=is_new.then_some("unread")>
            <div>
                <h2>{anchor(format!("/notices/{}", notice.id), notice.subject.clone())}" "{is_new.then(|| badge(Tone::Busy, "New"))}</h2>
                <p>{notice.body.clone()}</p>
            </div>
            <small>{super::describe(notice.topic).0}" · "{format::moment(notice.created_at)}</small>
        </li>
    }
    .into_any()
}

pub async fn open(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let to = inbox::open(portal, actor, request.parameter()?).await?;
    Ok(Redirect::to(link::local(Some(&to))).into_response())
}

pub async fn read_all(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let mut fields = request.fields();
    let up_to = fields.optional_count("up_to");
    fields.finish()?;
    inbox::read_all(portal, actor, up_to).await?;
    request.done("/notices", "Your notices are marked as read.").await
}
