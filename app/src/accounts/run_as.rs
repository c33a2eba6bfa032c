//! Seeing the portal as another user does.

use axum::response::{IntoResponse, Redirect, Response};
use purser_service::accounts::run_as::run_as;
use purser_service::{Error, Result};

use crate::web::PageRequest;

pub async fn begin(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    if actor.run_by.is_some() {
        return Err(Error::Forbidden("Stop running as one user before you run as another."));
    }
    let user: String = request.parameter()?;
    run_as(portal, actor, &user, "Began in the browser", false).await?;
    request.run_as(Some(&user)).await?;
    Ok(Redirect::to("/").into_response())
}

pub async fn stop(request: PageRequest) -> Result<Response> {
    request.actor()?;
    request.run_as(None).await?;
    Ok(Redirect::to("/").into_response())
}
