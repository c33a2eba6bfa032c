//! The experiments so far.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::{Result, lab};

use super::wording;
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, aside, primary_button};
use crate::ui::table::{Table, pager};
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let experiments = lab::list(portal, actor, &request.paging()).await?;
    let now = portal.now();

    Ok(request.page("Policy lab", Section::Lab, || {
        let table = Table::new("Experiments, newest first", &experiments.items)
            .text("Experiment", |it| (anchor(wording::address(it.id), wording::title(it)), aside(Some(wording::changes(&it.question).join(". ")))))
            .text("Jobs", |it| wording::jobs(&it.question))
            .wide_only()
            .text(&format::zoned("Asked"), |it| (format::brief_moment(it.created_at, now), aside(Some(format!("by {}", it.asked_by)))))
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
