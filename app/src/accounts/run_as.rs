//! Seeing the portal as another user does.

use axum::response::{IntoResponse, Redirect, Response};
use purser_service::accounts::run_as::run_as;
use purser_service::{Error, Result};

use crate::web::Visit;

pub async fn begin(visit: Visit) -> Result<Response> {
    let (portal, actor) = visit.parts()?;
    if actor.run_by.is_some() {
        return Err(Error::Forbidden("Stop running as one user before you run as another."));
    }
    let user: String = visit.parameter()?;
    run_as(portal, actor, &user, "Began in the browser", false).await?;
    visit.run_as(Some(&user)).await?;
    Ok(Redirect::to("/").into_response())
}

pub async fn stop(visit: Visit) -> Result<Response> {
    visit.actor()?;
    visit.run_as(None).await?;
    Ok(Redirect::to("/").into_response())
}
