//! The experiments so far.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::{Result, lab};

use super::wording;
use crate::ui::layout::{Card, Heading, anchor, aside, primary_button};
use crate::ui::table::{Table, pager};
use crate::ui::words;
use crate::web::{Section, Visit};

pub async fn page(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    let experiments = lab::list(portal, actor, &visit.paging()).await?;
    let now = portal.now();

    Ok(visit.page("Policy lab", Section::Lab, || {
        let table = Table::new("Experiments, newest first", &experiments.items)
            .text("Experiment", |it| (anchor(wording::address(it.id), wording::title(it)), aside(Some(wording::changes(&it.question).join(". ")))))
            .text("Jobs", |it| wording::jobs(&it.question))
            .wide_only()
            .text(&words::zoned("Asked"), |it| (words::brief_moment(it.created_at, now), aside(Some(format!("by {}", it.asked_by)))))
            .wide_only()
            .text("State", wording::state)
            .view("None yet. Begin one to see what a change would have done to last week, or would do to today's queue.");
        view! {
            <Heading title="Policy lab" about="Run the centre's own jobs through a changed scheduler or machine, and see who gains.">
                {primary_button("/lab/new", "New experiment")}
            </Heading>
            <Card title="Experiments">{table}{pager(experiments.next)}</Card>
        }
    }))
}
