//! An allocation that projects share: what each has taken, and passing part of it down.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::grouped;
use purser_service::Result;
use purser_service::ledger::pass_down::{self, Share};
use purser_service::queries::allocations::Allocation;
use purser_service::queries::usage::{self, ProjectUsage};

use super::amount::Measure;
use super::credit::{MovementFields, movement};
use crate::ui::control::Kind;
use crate::ui::form::{Defaults, Field, Form};
use crate::ui::format;
use crate::ui::layout::{Card, anchor};
use crate::ui::table::Table;
use crate::web::{PageRequest, centre, link, rendering};

pub struct Sharing {
    projects: Vec<ProjectUsage>,
    may_pass_down: bool,
}

impl Sharing {
    pub async fn load(request: &PageRequest, allocation: &Allocation) -> Result<Option<Self>> {
        if !allocation.is_shared {
            return Ok(None);
        }
        let (portal, actor) = request.parts()?;
        let is_current = (allocation.starts_at..allocation.ends_at).contains(&portal.now());
        Ok(Some(Self {
            projects: usage::by_project(portal, actor, allocation).await?,
            may_pass_down: is_current
                && !allocation.is_for_owned_nodes
                && pass_down::is_open_to(portal, actor, &allocation.project).await?,
        }))
    }

    pub fn view(self, allocation: &Allocation) -> AnyView {
        let unit = centre::unit(allocation.resource);
        let sees_all = rendering()
            .actor()
            .is_ok_and(|actor| actor.visible_projects(false).is_none() || actor.is_head());
        let table = Table::new("Use by project", &self.projects)
            .text("Project", |row| match &row.project {
                Some(name) if sees_all => anchor(link::project(name), name),
                name => name.clone().unwrap_or("Other projects".to_owned()).into_any(),
            })
            .number("Jobs", |row| row.jobs.map(grouped))
            .wide_only()
            .amount("Spent", unit, |row| row.debit)
            .amount("Held", unit, |row| row.held)
            .view("No project has used it yet.");
        let hint = format!(
            "A project under {} draws on this when it has no allocation of its own for a job.",
            allocation.project
        );
        let used =
            view! { <Card title="Shared by projects">{table}<p class="hint">{hint}</p></Card> };
        if !self.may_pass_down {
            return used.into_any();
        }
        let (action, measure) =
            (format!("{}/shares", super::address(allocation)), Measure::Units(allocation.resource));
        view! {
            <div class="columns top">
                {used}
                <Card title="Pass credit down">
                    <Form id="share" defaults=Defaults::Suggested action submit="Review it">
                        <Field name="project" label="Project" kind=Kind::Name hint="Its Slurm account" />
                        <MovementFields measure />
                    </Form>
                </Card>
            </div>
        }
        .into_any()
    }
}

pub async fn pass_down(request: PageRequest) -> Result<Response> {
    let ((portal, actor), from) = (request.parts()?, super::visited(&request).await?);
    pass_down::require(portal, actor, from.id).await?;
    let (mut fields, measure) = (request.fields(), Measure::Units(from.resource));
    let project = fields.text("project", "Enter the project's Slurm account").to_lowercase();
    let share = Share { project, movement: movement(&request, fields, measure)? };
    let (amount, project) = (measure.said(share.movement.amount), &share.project);
    let alone = match pass_down::rehearse(portal, actor, from.id, &share).await?.is_new {
        true => {
            format!(" From then on {project} spends only this, and no longer draws on the rest.")
        }
        false => String::new(),
    };
    let effect = format!(
        "{} gives {amount} to {project}, to be spent by {}.{alone}",
        from.project,
        format::date(from.period().to)
    );
    if let Some(review) = request.review(effect, format!("Pass down {amount}")).await? {
        return Ok(review);
    }
    pass_down::pass_down(portal, actor, from.id, &share).await?;
    request.done(&super::address(&from), format!("{project} has got {amount}.")).await
}
