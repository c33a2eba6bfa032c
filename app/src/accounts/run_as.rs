//! Seeing the portal as another user does, and the journal that records it.

use axum::response::{IntoResponse, Redirect, Response};
use leptos::prelude::*;
use purser_service::accounts::run_as::run_as;
use purser_service::{Error, Result, journal};

use crate::ui::layout::{Heading, anchor, aside};
use crate::ui::table::{Table, pager};
use crate::ui::words;
use crate::web::{Section, Visit};

pub async fn begin(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    if actor.run_by.is_some() {
        return Err(Error::Forbidden("Stop running as one user before you run as another."));
    }
    let user: String = visit.parameter()?;
    run_as(portal, actor, &user, "Began in the browser", false).await?;
    visit.run_as(Some(&user)).await?;
    Ok(Redirect::to("/").into_response())
}

pub async fn stop(visit: Visit) -> Result<Response> {
    visit.actor()?;
    visit.run_as(None).await?;
    Ok(Redirect::to("/").into_response())
}

pub async fn journal(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let found = journal::list(portal, actor, &visit.paging()).await?;
    Ok(visit.page("Journal", Section::People, || {
        let table = Table::new("Journal, newest first", &found.items)
            .text("Who", |it| (it.actor.clone(), aside(it.as_user.as_ref().map(|user| format!("as {user}")))))
            .text("When (UTC)", |it| words::brief_moment(it.happened_at, portal.now()))
            .text("What", |it| it.action.clone())
            .view("Nothing is recorded yet.");
        view! {
            <Heading title="Journal" parent=anchor("/people", "People")
                about="Each request made as another user, and each change of a cluster's mode or an allocation's terms." />
            <div class="card">{table}{pager(found.next)}</div>
        }
    }))
}
