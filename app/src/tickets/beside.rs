//! The requester's balances, jobs, refusals and earlier tickets, and the refund.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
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
use crate::web::PageRequest;

pub fn view(ticket: i64, context: &TicketContext) -> AnyView {
    let when = |time| aside(Some(format::moment(time)));
    let balances = Table::new("Balances", &context.allocations)
        .text("Allocation", |it| anchor(allocations::address(it), allocations::name(it)))
        .credit("Held", |it| (it.held, it.denomination(crate::web::rendering().unit)))
        .credit("Balance", |it| (it.balance, it.denomination(crate::web::rendering().unit)))
        .view("No current allocation.");
    let jobs =
        Table::new("Recent jobs", &context.jobs)
            .text("Job", |it| (anchor(format!("/jobs/{}", it.id), &it.label), when(it.started_at)))
            .class("wraps")
            .text("State", |it| {
                if it.denied { badge(Tone::Bad, "Refused") } else { state_badge(it.state) }
            })
            .amount("Cost", |it| (it.held == Minutes::ZERO).then_some(it.debit))
            .view("No job has run.");
    let refusals = Table::new("Recent refusals", &context.failures)
        .text("Job", |it| (anchor(format!("/refusals/{}", it.id), it.job), when(it.started_at)))
        .class("wraps")
        .amount("Needed", |it| it.needed)
        .amount("Available", |it| it.available)
        .view("No job was refused.");
    let tickets = Table::new("Other tickets", &context.tickets)
        .text("Ticket", |it| anchor(parts::address(it.id), &it.subject))
        .text("State", parts::state_badge)
        .view("This is their first.");
    let charged =
        context.jobs.iter().filter(|it| it.allocation.is_some() && it.debit > Minutes::ZERO);
    let charged = Vec::from_iter(charged.map(|it| {
        (it.id, format!("{}, which cost {}\u{a0}h", it.label, format::typed_hours(it.debit)))
    }));
    let refund = (!charged.is_empty()).then(|| {
        let form = view! {
            <Form id="refund" defaults=Defaults::Suggested action=format!("/tickets/{ticket}/refunds") submit="Review the refund">
                <Field name="run" label="Job" kind=select(charged) />
                <MovementFields measure=Measure::COMPUTE />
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
    let refund = movement(&request, fields, Measure::COMPUTE)?;
    let job = jobs
        .into_iter()
        .find(|it| it.id.0 == run)
        .ok_or_else(|| Error::invalid("run", "Choose one of these jobs"))?;
    let remark = expiry_remark(&request, &job).await?;
    let effect = format!(
        "{} gets back {} for job {}, and the ticket records it.{remark}",
        job.project, refund.amount, job.label
    );
    let rehearsal = rehearse::refund(portal, actor, job.id, &refund);
    if let Some(review) =
        request.review_after(rehearsal, effect, format!("Refund {}", refund.amount)).await?
    {
        return Ok(review);
    }
    context::refund(portal, actor, id, job.id, &refund).await?;
    request.done(&parts::address(id), format!("Refunded {}.", refund.amount)).await
}
