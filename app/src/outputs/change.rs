//! Takes the forms of the Outputs tab.

use axum::response::Response;
use purser_domain::amount::counted;
use purser_service::Result;
use purser_service::outputs::grants::{self, NewResearchGrant};
use purser_service::outputs::{self, doi_lookup, publications};

use super::address;
use crate::projects::visited;
use crate::web::PageRequest;

pub async fn set_field(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, visited(&request).await?.name);
    outputs::set_field(portal, actor, &project, request.value("field")).await?;
    request.done(&address(&project), "The field is saved.").await
}

pub async fn confirm_members(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, visited(&request).await?.name);
    outputs::confirm_members(portal, actor, &project).await?;
    request.done(&address(&project), "The members are confirmed.").await
}

pub async fn add_publications(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, visited(&request).await?.name);
    let listed =
        publications::add(portal, actor, &project, request.value("text").unwrap_or_default())
            .await?;
    let known = if listed.known > 0 {
        format!(", and skipped {} already listed", listed.known)
    } else {
        String::new()
    };
    request
        .done(&address(&project), format!("Added {}{known}.", counted(listed.added, "publication")))
        .await
}

pub async fn save_grant(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, visited(&request).await?);
    actor.require_lead(project.id)?;
    let mut fields = request.fields();
    let new = NewResearchGrant {
        funder: fields.text("funder", "Enter the funder"),
        number: fields.text("number", "Enter the grant number"),
        starts_on: fields.date("starts_on", "Enter the first day"),
        ends_on: fields.date("ends_on", "Enter the last day"),
        amount: request.value("amount").map(str::to_owned),
        currency: request.value("currency").map(str::to_owned),
    };
    fields.finish()?;
    grants::save(portal, actor, &project.name, &new).await?;
    request.done(&address(&project.name), "The grant is saved.").await
}

pub async fn set_doi_service(request: PageRequest) -> Result<Response> {
    let ((portal, actor), project) = (request.parts()?, visited(&request).await?.name);
    doi_lookup::set_service(portal, actor, request.value("service")).await?;
    request.done(&address(&project), "The service is saved.").await
}

pub async fn remove_publication(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = publications::remove(portal, actor, request.parameter()?).await?;
    request.done(&address(&project), "The publication is removed.").await
}

pub async fn remove_grant(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = grants::remove(portal, actor, request.parameter()?).await?;
    request.done(&address(&project), "The grant is removed.").await
}
