//! Beside a ticket: the requester's balances, jobs, refusals and other tickets, and a refund form.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::{Minutes, Unit};
use purser_service::ledger::rehearse;
use purser_service::tickets::context::{self, TicketContext};
use purser_service::{Error, Result};

use super::parts;
use crate::allocations;
use crate::allocations::amount::Measure;
use crate::allocations::credit::{MovementFields, expiry_remark, movement};
use crate::ui::form::{Defaults, Field, Form, folded, select};
use crate::ui::format;
use crate::ui::job_state::state_badge;
use crate::ui::layout::{Card, Tone, anchor, aside, badge};
use crate::ui::table::Table;
use crate::web::{PageRequest, centre};

pub fn view(ticket: i64, context: &TicketContext) -> AnyView {
    let when = |time| aside(Some(format::moment(time)));
    let balances = Table::new("Balances", &context.allocations)
        .text("Allocation", |row| anchor(allocations::address(row), allocations::name(row)))
        .credit("Held", |row| (row.held, row.denomination(crate::web::rendering().unit)))
        .credit("Balance", |row| (row.balance, row.denomination(crate::web::rendering().unit)))
        .view("No current allocation.");
    let jobs = Table::new("Recent jobs", &context.jobs)
        .text("Job", |job| (anchor(format!("/jobs/{}", job.id), &job.label), when(job.started_at)))
        .class("wraps")
        .text("State", |job| {
            if job.denied { badge(Tone::Bad, "Refused") } else { state_badge(job.state) }
        })
        .credit("Cost", |job| {
            ((job.held == Minutes::ZERO).then_some(job.debit), centre::unit(job.resource))
        })
        .view("No job has run.");
    let refusals = Table::new("Recent refusals", &context.failures)
        .text("Job", |failure| {
            (anchor(format!("/refusals/{}", failure.id), failure.job), when(failure.started_at))
        })
        .class("wraps")
        .credit("Needed", |failure| (failure.needed, centre::unit(failure.resource)))
        .credit("Available", |failure| (failure.available, centre::unit(failure.resource)))
        .view("No job was refused.");
    let tickets = Table::new("Other tickets", &context.tickets)
        .text("Ticket", |other| anchor(parts::address(other.id), &other.subject))
        .text("State", parts::state_badge)
        .view("This is their first.");
    let charged =
        context.jobs.iter().filter(|job| job.allocation.is_some() && job.debit > Minutes::ZERO);
    let measure = Measure::of(charged.clone().map(|job| job.resource).next(), None);
    let is_mixed = charged
        .clone()
        .any(|job| Measure::Units(job.resource).short_label() != measure.short_label());
    let label = is_mixed.then(|| "Amount, in the job's unit".to_owned());
    let charged = Vec::from_iter(charged.map(|job| {
        let unit = centre::unit(job.resource).in_unit(Unit::Hours);
        (
            job.id,
            format!("{}, which cost {}\u{a0}{}", job.label, unit.typed(job.debit), unit.symbol()),
        )
    }));
    let refund = (!charged.is_empty()).then(|| {
        let form = view! {
            <Form id="refund" defaults=Defaults::Suggested action=format!("/tickets/{ticket}/refunds") submit="Review the refund">
                <Field name="run" label="Job" kind=select(charged) />
                <MovementFields measure label />
            </Form>
        };
        folded("refund", "Refund a job", form)
    });
    view! {
        <Card title="Balances">{balances}</Card>
        <Card title="Recent jobs">{jobs}{refund}</Card>
        <Card title="Recent refusals">{refusals}</Card>
        <Card title="Other tickets">{tickets}</Card>
    }
    .into_any()
}

pub async fn refund(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let id = request.parameter()?;
    let jobs = context::get(portal, actor, id).await?.jobs;
    let mut fields = request.fields();
    let run = fields.count("run", "Choose a job");
    let job = jobs.into_iter().find(|job| job.id.0 == run);
    let measure = Measure::of(job.as_ref().map(|job| job.resource), None);
    let refund = movement(&request, fields, measure)?;
    let job = job.ok_or_else(|| Error::invalid("run", "Choose one of these jobs"))?;
    let amount = measure.said(refund.amount);
    let remark = expiry_remark(&request, &job).await?;
    let effect = format!(
        "{} gets back {amount} for job {}, and the ticket records it.{remark}",
        job.project, job.label
    );
    let rehearsal = rehearse::refund(portal, actor, job.id, &refund);
    if let Some(review) =
        request.review_after(rehearsal, effect, format!("Refund {amount}")).await?
    {
        return Ok(review);
    }
    context::refund(portal, actor, id, job.id, &refund).await?;
    request.done(&parts::address(id), format!("Refunded {amount}.")).await
}
