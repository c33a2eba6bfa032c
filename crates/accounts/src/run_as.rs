//! Lets admins and auditors see the portal as another user does.

use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};

/// Returns the actor for one request, after recording the request under both names.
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

/// Hides the 64 hexadecimal digits that are the secret of a one-time link or a calendar address.
fn without_secrets(request: &str) -> String {
    let secrets =
        request.split(|c: char| !c.is_ascii_hexdigit()).filter(|digits| digits.len() >= 64);
    secrets.fold(request.to_owned(), |request, secret| request.replace(secret, "…"))
}
