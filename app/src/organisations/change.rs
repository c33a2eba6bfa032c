//! Takes the forms with which a manager changes the tree.

use axum::response::Response;
use purser_service::organisations::BEGINNING;
use purser_service::organisations::edit::{self, NewOrganisation, Placement};
use purser_service::{Error, Power, Result};

use super::{address, visited};
use crate::web::{Fields, PageRequest};

fn placement(request: &PageRequest, mut fields: Fields, parent: Option<&str>) -> Result<Placement> {
    request.actor()?.require(Power::MoveCredit)?;
    let (since, always) =
        (fields.optional_date("since"), request.value("always").map(|_| BEGINNING));
    fields.finish()?;
    if since.is_some() && always.is_some() {
        return Err(Error::invalid("since", "Give a first day or tick the correction, not both"));
    }
    Ok(Placement { parent: parent.map(str::to_owned), since: since.or(always) })
}

pub async fn add(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let new = NewOrganisation {
        name: request.value("name").unwrap_or_default().to_owned(),
        parent: request.value("parent").map(str::to_owned),
    };
    let id = edit::add(portal, actor, &new).await?;
    request.done(&format!("/organisations/{id}"), "The organisation is added.").await
}

pub async fn rename(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    edit::rename(portal, actor, own.id, request.value("name").unwrap_or_default()).await?;
    request.done(&address(&own), "The organisation is renamed.").await
}

pub async fn remove(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    edit::remove(portal, actor, own.id).await?;
    request.done("/organisations", format!("{} is removed.", own.name)).await
}

pub async fn move_organisation(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    let to = placement(&request, request.fields(), request.value("parent"))?;
    edit::move_organisation(portal, actor, own.id, &to).await?;
    request.done(&address(&own), "The organisation is moved.").await
}

pub async fn move_project(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    let mut fields = request.fields();
    let project = fields.text("project", "Enter the project's Slurm account");
    let to = placement(
        &request,
        fields,
        Some(&*own.name).filter(|_| request.value("action") != Some("out")),
    )?;
    edit::move_project(portal, actor, &project, &to).await.map_err(|error| match error {
        Error::NotFound(_) => {
            Error::invalid("project", "There is no such project. Enter its Slurm account")
        }
        error => error,
    })?;
    request.done(&address(&own), format!("{project} is moved.")).await
}

pub async fn set_head(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    actor.require(Power::MoveCredit)?;
    let (mut fields, former) = (request.fields(), request.value("former"));
    let user = former.map_or_else(|| fields.text("user", "Enter a user name"), str::to_owned);
    fields.finish()?;
    edit::set_head(portal, actor, own.id, &user, former.is_none()).await?;
    let state = if former.is_some() { "no longer" } else { "now" };
    request.done(&address(&own), format!("{user} is {state} a head of {}.", own.name)).await
}

pub async fn set_account(request: PageRequest) -> Result<Response> {
    let ((portal, actor), own) = (request.parts()?, visited(&request).await?);
    edit::set_account(portal, actor, own.id, request.value("account").unwrap_or_default()).await?;
    request.done(&address(&own), "The account is saved.").await
}
