//! Signing in with a name and a password, at a limited rate.

use std::net::IpAddr;

use chrono::Duration;
use purser_domain::UserId;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::passwords;
use crate::{Actor, Error, Portal, Power, Result};

pub(super) const WINDOW: Duration = Duration::minutes(15);
const FAILURES_FOR_A_NAME: i32 = 10;
/// Generous, because a whole campus can share one address.
const FAILURES_FROM_AN_ADDRESS: i32 = 200;

/// What a session remembers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SignedIn {
    pub(super) user: UserId,
    pub(super) epoch: i32,
}

impl SignedIn {
    /// The user as they are now: roles and projects are never kept in the session.
    pub async fn actor(self, portal: &Portal) -> Result<Actor> {
        let actor = Actor::load(&portal.db, self.user).await?;
        if actor.sign_in_epoch == self.epoch { Ok(actor) } else { Err(Error::NotSignedIn) }
    }
}

pub async fn with_password(
    portal: &Portal,
    name: &str,
    password: &str,
    address: Option<IpAddr>,
) -> Result<SignedIn> {
    let wrong = || Error::invalid("name", "Enter the name and the password of your account");
    verify(portal, name.trim(), password, address).await?.ok_or_else(wrong)
}

/// For the demo's one-click sign-in.
pub async fn without_password(portal: &Portal, actor: &Actor, name: &str) -> Result<SignedIn> {
    actor.require(Power::Administer)?;
    let user = sqlx::query_as!(
        SignedIn,
        "select id as user, sign_in_epoch as epoch from users where name = $1 and id <> 0",
        name
    );
    user.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("user"))
}

pub(super) async fn verify(
    portal: &Portal,
    name: &str,
    password: &str,
    address: Option<IpAddr>,
) -> Result<Option<SignedIn>> {
    // Counted before the check, so that attempts sent all at once are limited too.
    let address = address.map(|address| format!("address {address}"));
    if let Some(address) = &address {
        count_attempt(portal, address, FAILURES_FROM_AN_ADDRESS).await?;
    }
    count_attempt(portal, &subject_of(name), FAILURES_FOR_A_NAME).await?;

    // A phone capitalizes the first letter of what is typed.
    let user = sqlx::query!(
        "select id, sign_in_epoch, password_hash from users 
        where name in ($1, lower($1)) and not retired
        order by name = $1 desc limit 1",
        name
    );
    let user = user.fetch_optional(&portal.db).await?;
    let signed_in =
        user.as_ref().map(|it| SignedIn { user: it.id.into(), epoch: it.sign_in_epoch });
    if !passwords::matches(password, user.and_then(|it| it.password_hash)).await? {
        return Ok(None);
    }
    let db = &mut *portal.db.acquire().await?;
    forget_attempts(db, name).await?;
    sqlx::query!("update sign_in_attempts set attempts = attempts - 1 where subject = $1", address)
        .execute(db)
        .await?;
    Ok(signed_in)
}

/// Hashed, because people type their password into the name field.
fn subject_of(name: &str) -> String {
    format!("name {}", hex::encode(super::digest(&name.to_lowercase())))
}

async fn count_attempt(portal: &Portal, subject: &str, limit: i32) -> Result<()> {
    let now = portal.now();
    let counted = sqlx::query!(
        "insert into sign_in_attempts as a values ($1, $2, 1)
        on conflict (subject) do update set
            attempts = case when a.since <= $3 then 1 else a.attempts + 1 end,
            since = case when a.since <= $3 then $2 else a.since end
        returning since, attempts",
        subject,
        now,
        now - WINDOW
    )
    .fetch_one(&portal.db)
    .await?;
    if counted.attempts <= limit {
        return Ok(());
    }
    Err(Error::TooManyAttempts { minutes: (counted.since + WINDOW - now).num_minutes().max(1) + 1 })
}

pub(super) async fn forget_attempts(db: &mut PgConnection, name: &str) -> Result<()> {
    let delete = sqlx::query!("delete from sign_in_attempts where subject = $1", subject_of(name));
    delete.execute(db).await?;
    Ok(())
}
