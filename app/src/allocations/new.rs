//! A manager creates an allocation.

use axum::response::Response;
use chrono::{Duration, Months};
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::{PartitionId, Resource};
use purser_service::clusters::partitions;
use purser_service::ledger::allocate::{self, Fund, NewAllocation, Rehearsal};
use purser_service::ledger::categories;
use purser_service::storage::one_gib;
use purser_service::{Power, Result};

use super::amount::Measure;
use crate::ui::control::Kind;
use crate::ui::form::{Checkboxes, Defaults, Field, Form, select, yes_or_no};
use crate::ui::format;
use crate::ui::layout::{Heading, anchor};
use crate::web::{PageRequest, Section, centre};

/// The query may give `project`, `resource` and `from`, as a project's unbooked usage does. With `beside`,
/// the form also asks what sets the allocation apart from others of the same time.
pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let categories = categories::list(portal, actor).await?;
    let categories = select(
        categories.iter().map(|category| (&category.name, format::capitalized(&category.name))),
    );
    let pool: Vec<_> = (partitions::list(portal, actor).await?.into_iter())
        .map(|partition| {
            (
                partition.id.to_string(),
                format!(
                    "{}: {} ({})",
                    partition.cluster,
                    partition.name,
                    centre::label(partition.unit)
                ),
                false,
            )
        })
        .collect();
    let first = request.fields().optional_date("from").unwrap_or(centre::day(portal.now()));
    let last = first + Months::new(12) - Duration::days(1);
    let [project, resource] =
        ["project", "resource"].map(|field| request.value(field).unwrap_or_default().to_owned());

    let is_beside = request.value("beside").is_some();
    Ok(request.page("New allocation", Section::Allocations, || {
        let resources = select(centre::resources().into_iter().map(|resource| (resource, centre::label(resource))));
        view! {
            <div class="narrow">
                <Heading title="New allocation" parent=anchor("/allocations?current=true", "Allocations") />
                <div class="card">
                    <Form id="new" defaults=Defaults::Suggested action="/allocations" submit="Review the allocation">
                        <Field name="project" label="Project" kind=Kind::Name default=project
                            hint="Its Slurm account, such as climate" />
                        <div class="row">
                            <Field name="resource" label="Resource" kind=resources default=resource />
                            <Field name="category" label="Category" kind=categories default="research" />
                        </div>
                        <div class="row">
                            <Field name="starts_at" label="First day" kind=Kind::Date default=first.to_string() />
                            <Field name="ends_at" label="Last day" kind=Kind::Date default=last.to_string() />
                        </div>
                        <Field name="amount" label=if centre::rules().units.0.is_empty() { "Hours, or GiB of storage" } else { "Amount, in whole units, or GiB of storage" } kind=Kind::Number
                            hint="Such as 50,000. Storage is kept from the first day to the last" />
                        <Field name="reason" label="Reason" hint="For the statement, such as the award's number" />
                        {is_beside.then(fund_fields)}
                        <Field name="carry_over_percent" label="Carry-over (optional)" kind=Kind::Number
                            hint="Percent that it takes over of what the allocation just before it leaves" />
                        {(!pool.is_empty()).then(|| view! {
                            <Checkboxes name="partitions" legend="Only these partitions (optional)" options=pool
                                hint="With none ticked it covers all partitions of its resource" />
                        })}
                    </Form>
                </div>
            </div>
        }
    }))
}

fn fund_fields() -> AnyView {
    let unbilled = centre::rules().has_bills().then(|| {
        let options = yes_or_no("What is spent of it is on no bill", false);
        view! { <Checkboxes name="unbilled" legend="Bills" options /> }
    });
    view! {
        <Field name="name" label="Name (optional)" hint="Such as the name of a grant" />
        <Field name="rank" label="Order of use" kind=Kind::Number default="2" hint="A job takes the lowest that has room for it. An allocation usually has 1, so enter 0 to use this one first" />
        <Field name="qos" label="Only these QOS (optional)" kind=Kind::Name hint="With commas between them. It is then used before another of the same number" />
        {unbilled}
    }
    .into_any()
}

pub async fn create(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::MoveCredit)?;
    let mut fields = request.fields();
    let project = fields.text("project", "Enter the project's Slurm account").to_lowercase();
    let first = fields.date("starts_at", "Enter the first day");
    let last = fields.date("ends_at", "Enter the last day");
    let resource = fields.choice("resource", "Choose a resource", Resource::Cpu);
    let (starts_at, ends_at) = (centre::midnight(first), centre::calendar().end_of(last));
    let measure = match resource {
        Resource::Storage => {
            Measure::Gib(one_gib(starts_at..ends_at, starts_at, centre::calendar()))
        }
        _ => Measure::Units(resource),
    };
    let new = NewAllocation {
        project,
        resource,
        category: fields.text("category", "Choose a category"),
        starts_at,
        ends_at,
        partitions: fields
            .all("partitions")
            .iter()
            .map(|id| PartitionId(id.parse().unwrap_or(0)))
            .collect(),
        fund: Fund {
            name: fields.optional_text("name").map(str::to_owned),
            rank: fields.optional_count("rank").unwrap_or(1).min(1000) as i32,
            qos: fields
                .optional_text("qos")
                .unwrap_or_default()
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            is_billed: request.value("unbilled").is_none(),
        },
        amount: measure.required(&mut fields),
        reason: fields.text("reason", "Enter a reason"),
        carry_over_percent: fields.optional_count("carry_over_percent").unwrap_or(0).min(1000)
            as i32,
        cutover: None,
        retry_key: request.retry_key(),
    };
    fields.finish()?;

    let Rehearsal { is_new_project, caps } = allocate::rehearse(portal, actor, &new).await?;
    let amount = match centre::unit(resource).is_named() {
        true => measure.said(new.amount),
        false => format!("{} of {}", measure.said(new.amount), resource.label()),
    };
    let effect = format!(
        "{} gets {amount} for {}, in the category {}{}{}. An allocation cannot be deleted.{}{}{}",
        new.project,
        format::days(first, last),
        new.category,
        match new.partitions.len() {
            0 => String::new(),
            count => format!(", on {}", counted(count as i64, "partition")),
        },
        match new.carry_over_percent {
            0 => String::new(),
            percent => format!(", with {percent}% carry-over"),
        },
        if is_new_project { " No project has this name yet, so one is created." } else { "" },
        match caps {
            0 => String::new(),
            _ => format!(
                " It takes over the caps of {} from the period before.",
                counted(caps, "member")
            ),
        },
        match ends_at <= portal.now() {
            true => " Its last day has passed, so what its jobs have not spent expires at once.",
            false => "",
        },
    );
    if let Some(review) = request.review(effect, format!("Allocate {amount}")).await? {
        return Ok(review);
    }
    let id = allocate::create(portal, actor, &new).await?;
    request.done(&format!("/allocations/{id}"), "The allocation is created.").await
}
