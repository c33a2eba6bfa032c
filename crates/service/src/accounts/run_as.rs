//! Admins and auditors see the portal as another user does.

use crate::{Actor, Error, Portal, Power, Result, journal};

/// The actor for one request, which is recorded under both names before it is carried out.
pub async fn run_as(
    portal: &Portal,
    actor: &Actor,
    user: &str,
    request: &str,
    changes_something: bool,
) -> Result<Actor> {
    actor.require(Power::RunAs)?;
    let id = super::people::id_of(portal, user).await?;
    let target = match Actor::load(&portal.lookups, id).await {
        Err(Error::NotSignedIn) => return Err(Error::NotFound("user")),
        target => actor.in_place_of(target?, changes_something)?,
    };
    journal::note(&mut *portal.db.acquire().await?, portal.now(), (actor.id, Some(id)), request)
        .await?;
    Ok(target)
}
