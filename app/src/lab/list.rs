//! The policy lab's first page, which lists the experiments.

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
            .text("Experiment", |experiment| (anchor(wording::address(experiment.id), wording::title(experiment)), aside(Some(wording::changes(&experiment.question).join(". ")))))
            .text("Jobs", |experiment| wording::jobs(&experiment.question))
            .wide_only()
            .text(&format::zoned("Asked"), |experiment| (format::brief_moment(experiment.created_at, now), aside(Some(format!("by {}", experiment.asked_by)))))
            .wide_only()
            .text("State", wording::state)
            .view("None yet. Begin one to see what a change would have done to last week, or would do to today's queue.");
        view! {
            <Heading title="Policy lab" about="Run the centre's own jobs through a changed scheduler or machine, and see who gains.">
                {primary_button("/lab/new", "New experiment")}
            </Heading>
            <Card title="What do you want to know?">{super::questions::links()}</Card>
            <Card title="Experiments">{table}{pager(experiments.next)}</Card>
        }
    }))
}
