//! Projects and their allocations.

use axum::response::Response;
use purser_service::ledger::{allocate, credit};
use purser_service::reports::allocations::{self, Allocation};
use purser_service::reports::usage::Scope;
use purser_service::reports::{statement, usage};
use purser_service::{Result, projects};

use crate::call::{Call, created, ok};

pub async fn projects(call: Call) -> Result<Response> {
    ok(projects::list(&call.portal, &call.actor, &call.query()?, &call.paging()?).await?)
}

pub async fn list(call: Call) -> Result<Response> {
    ok(allocations::list(&call.portal, &call.actor, &call.query()?, &call.paging()?).await?)
}

async fn named(call: &Call) -> Result<Allocation> {
    allocations::get(&call.portal, &call.actor, call.id::<i32>()?.into()).await
}

pub async fn get(call: Call) -> Result<Response> {
    ok(named(&call).await?)
}

pub async fn create(call: Call) -> Result<Response> {
    let id = allocate::create(&call.portal, &call.actor, &call.json()?).await?;
    created(allocations::get(&call.portal, &call.actor, id).await?)
}

pub async fn usage(call: Call) -> Result<Response> {
    let allocation = named(&call).await?;
    ok(usage::by_user(&call.portal, &call.actor, Scope::Allocation(&allocation), call.query()?)
        .await?)
}

pub async fn statement(call: Call) -> Result<Response> {
    ok(statement::statement(&call.portal, &call.actor, &named(&call).await?, call.query()?).await?)
}

pub async fn grant(call: Call) -> Result<Response> {
    credit::grant(&call.portal, &call.actor, call.id::<i32>()?.into(), &call.json()?).await?;
    created(named(&call).await?)
}
