//! What a manager does to an allocation: move its credit, and move its end.

use axum::response::Response;
use chrono::{DateTime, Utc};
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::{AllocationId, Minutes, Resource};
use purser_service::days::Days;
use purser_service::ledger::amend::{self, Amendment};
use purser_service::ledger::credit::{self, Movement};
use purser_service::ledger::rehearse;
use purser_service::queries::allocations::Allocation;
use purser_service::queries::jobs::Job;
use purser_service::queries::{allocations, statement};
use purser_service::{Power, Result, own_case};

use super::amount::Measure;
use super::{address, name, summary};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select_or};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, notice};
use crate::web::{Fields, PageRequest, Section, centre};

pub(super) async fn managed(request: &PageRequest) -> Result<(Allocation, Measure)> {
    let allocation = super::visited(request).await?;
    request.actor()?.require(Power::MoveCredit)?;
    let measure = Measure::today(&allocation, request.portal().now());
    Ok((allocation, measure))
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, measure) = managed(&request).await?;
    let others = allocations::peers(portal, actor, &allocation).await?;
    let has_order =
        allocation.rank != 1 || others.iter().any(|peer| peer.project == allocation.project);
    let others = others.into_iter().map(|peer| {
        let pool = (!peer.partitions.is_empty()).then(|| peer.partitions.join(", "));
        (
            peer.id,
            Vec::from_iter([Some(peer.project), peer.name, pool].into_iter().flatten()).join(" · "),
        )
    });
    let is_own =
        own_case::is_barred(portal, actor, Power::MoveCredit, allocation.project_id, None).await?;
    let has_ended = allocation.ends_at <= portal.now();

    Ok(request.page(&format!("Credit for {}", name(&allocation)), Section::Allocations, || {
        let [grants, transfers, overdrafts, withdrawals, end] =
            ["grants", "transfers", "overdrafts", "withdrawals", "end"].map(|path| format!("{}/{path}", address(&allocation)));
        let action = format!("{}/cancel", address(&allocation));
        let cancel = (allocation.starts_at > portal.now()).then(|| {
            view! {
                <Card title="Cancel it">
                    <Form id="cancel" action submit="Review the cancellation"><p>"It has not begun, so it can be taken back whole."</p></Form>
                </Card>
            }
        });
        // A storage allocation refuses no job, so it needs no overdraft.
        let overdraft = (allocation.resource != Resource::Storage && !has_ended && !is_own).then(|| {
            view! {
                <Card title="Allow an overdraft">
                    <Form id="overdraft" action=overdrafts submit="Review the overdraft">
                        <Field name="until" label="Last day" kind=Kind::Date />
                        <MovementFields measure />
                    </Form>
                </Card>
            }
        });
        let grant = match (is_own, has_ended && allocation.balance >= Minutes::ZERO) {
            (true, _) => {
                notice(Tone::Plain, "This is your own project, so another manager has to give it credit or time. You can still give up what it has.")
            }
            (_, true) => notice(
                Tone::Plain,
                "It has ended without a debt, so a grant would expire at once. Change its last day first, or grant to a current allocation.",
            ),
            _ => view! { <Form id="grant" action=grants submit="Review the grant"><MovementFields measure /></Form> }.into_any(),
        };
        let transfer = (!is_own).then(|| {
            view! {
                <Card title="Transfer to another allocation">
                    <Form id="transfer" action=transfers submit="Review the transfer">
                        <Field name="to" label="To" kind=select_or("Choose", others) />
                        <MovementFields measure />
                    </Form>
                </Card>
            }
        });
        let order = (has_order && !is_own).then(|| super::order::card(&allocation));
        let last_day = allocation.period().to.to_string();
        let (status, overview) = (summary::status_badge(&allocation), summary::overview(&allocation));
        view! {
            {super::heading::heading(&allocation)}
            <div class="columns">
                <Card title="Grant credit">{grant}</Card>
                <Card title="Balance" more=status>{overview}</Card>
            </div>
            <div class="cards">
                {transfer}
                {overdraft}
                {super::overdrafts::cards(&allocation)}
                <Card title="Take back unused credit">
                    <Form id="withdrawal" action=withdrawals submit="Review the correction"><MovementFields measure /></Form>
                </Card>
                <Card title="Change the last day">
                    <Form id="end" action=end submit="Review the change">
                        <Field name="ends_at" label="Last day" kind=Kind::Date default=last_day />
                        <Field name="reason" label="Reason" />
                    </Form>
                </Card>
                {order}
                {cancel}
            </div>
        }
    }))
}

#[component]
pub fn MovementFields(
    measure: Measure,
    #[prop(optional)] default: String,
    #[prop(optional_no_strip)] label: Option<String>,
) -> impl IntoView {
    let label = label.unwrap_or_else(|| measure.short_label());
    let hint = match measure {
        Measure::Units(_) => "Such as 5,000 or 12.5",
        Measure::Gib(_) => measure.hint(),
    };
    view! {
        <Field name="amount" label kind=Kind::Number hint default />
        <Field name="reason" label="Reason" hint="It is kept with the entry, and members can read it" />
    }
}

/// Reads [`MovementFields`], and fails if any of the form's fields is invalid.
pub fn movement(request: &PageRequest, mut fields: Fields, measure: Measure) -> Result<Movement> {
    let amount = measure.required(&mut fields);
    let reason = fields.text("reason", "Enter a reason");
    fields.finish()?;
    let movement = Movement { amount, reason, retry_key: request.retry_key() };
    movement.check()?;
    Ok(movement)
}

pub async fn grant(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, measure) = managed(&request).await?;
    let grant = movement(&request, request.fields(), measure)?;
    let amount = measure.said(grant.amount);
    let only_debt = match allocation.ends_at <= portal.now() {
        true => " It has ended, so this only covers its debt, and pays for no new job.",
        false => "",
    };
    let effect =
        format!("{} gets {amount} more.{only_debt} A grant cannot be deleted.", name(&allocation));
    let rehearsal = rehearse::grant(portal, actor, allocation.id, &grant);
    if let Some(review) = request.review_after(rehearsal, effect, format!("Grant {amount}")).await?
    {
        return Ok(review);
    }
    credit::grant(portal, actor, allocation.id, &grant).await?;
    request.done(&address(&allocation), format!("Granted {amount}.")).await
}

pub async fn take_back(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, measure) = managed(&request).await?;
    let taken = movement(&request, request.fields(), measure)?;
    let amount = measure.said(taken.amount);
    let effect = format!("{} loses {amount} of its credit.", name(&allocation));
    let rehearsal = rehearse::take_back(portal, actor, allocation.id, &taken);
    if let Some(review) =
        request.review_after(rehearsal, effect, format!("Take back {amount}")).await?
    {
        return Ok(review);
    }
    credit::take_back(portal, actor, allocation.id, &taken).await?;
    request.done(&address(&allocation), format!("Took back {amount}.")).await
}

pub async fn move_end(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, _) = managed(&request).await?;
    let mut fields = request.fields();
    let (last, reason) =
        (fields.date("ends_at", "Enter the last day"), fields.text("reason", "Enter a reason"));
    fields.finish()?;
    let (day, ends_at) = (format::date(last), centre::calendar().end_of(last));
    let effect = match allocation.resource {
        Resource::Storage => {
            let [before, after] =
                [allocation.clone(), Allocation { ends_at, ..allocation.clone() }]
                    .map(|version| grouped(crate::allocations::amount::granted_gib(&version)));
            format!(
                "{} ends on {day} with the credit that it has, which then pays for {after}\u{a0}GiB on \
                average instead of {before}. Grant or take back the difference to keep its size.",
                name(&allocation)
            )
        }
        _ => format!(
            "{} covers jobs that start until {day}. What is left then expires.",
            name(&allocation)
        ),
    };
    let change = Amendment { ends_at: Some(ends_at), category: None, reason };
    let figures = async {
        rehearse::amend(portal, actor, allocation.id, &change).await?;
        Ok((immediate_effect(&request, &allocation, ends_at).await?, format!("End it on {day}")))
    };
    if let Some(review) = request.review_with(&effect, figures).await? {
        return Ok(review);
    }
    amend::amend(portal, actor, allocation.id, &change).await?;
    request.done(&address(&allocation), format!("Its last day is {day}.")).await
}

fn whole_period(allocation: &Allocation, amount: Minutes) -> String {
    Measure::today(allocation, allocation.starts_at).said(amount)
}

/// Describes what a new end date does to the balance immediately.
async fn immediate_effect(
    request: &PageRequest,
    allocation: &Allocation,
    ends_at: DateTime<Utc>,
) -> Result<String> {
    let (portal, actor) = request.parts()?;
    let unit = allocation.denomination(request.unit);
    if ends_at > portal.now() {
        let back = (allocation.expired > Minutes::ZERO).then(|| {
            format!(" The {} that expired come back.", whole_period(allocation, allocation.expired))
        });
        return Ok(back.unwrap_or_default());
    }
    let later = Days { from: Some(centre::day(ends_at)), to: None };
    let mut lines = statement::statement(portal, actor, allocation, later).await?.lines;
    lines.retain(|line| line.jobs > 0);
    let jobs = counted(lines.iter().map(|line| line.jobs).sum(), "later job");
    let charge = unit.short(-lines.iter().map(|line| line.amount).sum::<Minutes>());
    let unbooked = (!lines.is_empty()).then(|| {
        format!(" The {charge} of {jobs} are taken off it, and wait for another allocation.")
    });
    let ending = (allocation.ends_at > portal.now()).then(|| {
        let left = unit.short(allocation.balance);
        format!(" It has {left} available, and would pay for no more jobs.")
    });
    let [ending, unbooked] = [ending, unbooked].map(Option::unwrap_or_default);
    Ok(format!(" That day has passed, so this happens at once.{ending}{unbooked}"))
}

/// Warns in a refund's review if the allocation has ended, so that the refund would expire.
pub async fn expiry_remark(request: &PageRequest, job: &Job) -> Result<&'static str> {
    expiry_remark_of(request, job.allocation).await
}

pub async fn expiry_remark_of(
    request: &PageRequest,
    id: Option<AllocationId>,
) -> Result<&'static str> {
    let (portal, actor) = request.parts()?;
    let Some(id) = id else { return Ok("") };
    Ok(match allocations::get(portal, actor, id).await?.ends_at <= portal.now() {
        true => {
            " Its allocation has ended, so this expires at once, apart from any share that is carried over."
        }
        false => "",
    })
}

pub async fn cancel(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (allocation, _) = managed(&request).await?;
    let effect = format!(
        "{} loses all of its {}, and its period is free for another.",
        name(&allocation),
        whole_period(&allocation, allocation.credit)
    );
    if let Some(review) = request.review(effect, "Cancel the allocation".to_owned()).await? {
        return Ok(review);
    }
    amend::retire(portal, actor, allocation.id).await?;
    request
        .done(&crate::web::link::project(&allocation.project), "The allocation is cancelled.")
        .await
}

pub async fn transfer(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let (from, measure) = managed(&request).await?;
    let mut fields = request.fields();
    let to = fields.choice("to", "Choose the allocation that gets the credit", 0).into();
    let transfer = movement(&request, fields, measure)?;
    let (to, amount) = (allocations::get(portal, actor, to).await?, measure.said(transfer.amount));
    // The same credit pays for more GiB in an allocation that has fewer days left.
    let there = Measure::today(&to, portal.now()).said(transfer.amount);
    let there = (there != amount).then(|| {
        format!(" There that keeps about {there} until {}.", format::date(to.period().to))
    });
    let effect =
        format!("{} gives {amount} to {}.{}", name(&from), name(&to), there.unwrap_or_default());
    let rehearsal = rehearse::transfer(portal, actor, (from.id, to.id), &transfer);
    if let Some(review) =
        request.review_after(rehearsal, effect, format!("Transfer {amount}")).await?
    {
        return Ok(review);
    }
    credit::transfer(portal, actor, (from.id, to.id), &transfer).await?;
    request.done(&address(&from), format!("Transferred {amount} to {}.", name(&to))).await
}
