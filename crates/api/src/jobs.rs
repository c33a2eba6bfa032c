//! Jobs: quotes before they start, holds when they do, and their records and refusals.

use axum::http::StatusCode;
use axum::response::Response;
use purser_service::clusters::partitions;
use purser_service::ledger::report::{self, Outcome};
use purser_service::paging::Page;
use purser_service::reports::{job, jobs, refusals};
use purser_service::{Result, plan};
use serde_json::json;

use crate::call::{Call, created, ok};
use crate::problem::problem;

pub async fn partitions(call: Call) -> Result<Response> {
    ok(Page { items: partitions::list(&call.portal, &call.actor).await?, next: None })
}

pub async fn quote(call: Call) -> Result<Response> {
    ok(plan::what_if(&call.portal, &call.actor, &call.json()?).await?)
}

pub async fn place_hold(call: Call) -> Result<Response> {
    match report::place_hold(&call.portal, &call.actor, call.json()?).await? {
        Outcome::Booked { run, allocation, held, is_new, .. } => {
            let hold = json!({ "id": run, "allocation": allocation, "amount": held });
            if is_new { created(hold) } else { ok(hold) }
        }
        Outcome::Refused(refusal) => {
            let figures = json!({ "needed": refusal.needed, "available": refusal.available });
            Ok(problem(StatusCode::CONFLICT, refusal.cause.as_str(), &refusal.message(), figures))
        }
    }
}

pub async fn list(call: Call) -> Result<Response> {
    ok(jobs::list(&call.portal, &call.actor, &call.query()?, &call.paging()?).await?)
}

pub async fn get(call: Call) -> Result<Response> {
    ok(job::get(&call.portal, &call.actor, call.id::<i64>()?.into()).await?)
}

pub async fn failures(call: Call) -> Result<Response> {
    ok(refusals::list(&call.portal, &call.actor, &call.query()?, &call.paging()?).await?)
}
