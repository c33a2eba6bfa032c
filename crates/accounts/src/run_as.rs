//! Admins and auditors see the portal as another user does.

use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};

/// The actor for one request, which is recorded under both names before it is carried out.
pub async fn run_as(
    portal: &Portal,
    actor: &Actor,
    user: &str,
    request: &str,
    changes_something: bool,
) -> Result<Actor> {
    actor.require(Power::RunAs)?;
    let id = crate::people::id_of(portal, user).await?;
    let target = match Actor::load(&portal.lookups, id).await {
        Err(Error::NotSignedIn) => return Err(Error::NotFound("user")),
        target => actor.in_place_of(target?, changes_something)?,
    };
    let request = &without_secrets(request);
    journal::note(
        &mut *portal.db.acquire().await?,
        portal.now(),
        (actor.id, Some(id)),
        &acts::request_made(&request[..request.floor_char_boundary(2000)]),
    )
    .await?;
    Ok(target)
}

/// The address of a one-time link or of a calendar holds 64 hexadecimal digits.
fn without_secrets(request: &str) -> String {
    let secrets = request.split(|c: char| !c.is_ascii_hexdigit()).filter(|it| it.len() >= 64);
    secrets.fold(request.to_owned(), |request, secret| request.replace(secret, "…"))
}
