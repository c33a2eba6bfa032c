//! Hashing, checking and changing passwords.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use purser_domain::UserId;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use tokio::sync::Semaphore;

use super::attempts::Attempts;
use super::{Origin, Proof, SignedIn};
use crate::people::endings::revoke_credentials;
use crate::sign_in;

pub const MIN_CHARS: usize = 12;
const MAX_CHARS: usize = 256;

/// Each hash takes 19 MiB and a core, so a crowd at the sign-in page has to queue.
static HASHERS: Semaphore = Semaphore::const_new(2);

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHERS.acquire().await.map_err(Error::internal)?;
    let work = tokio::task::spawn_blocking(move || (work(), turn).0);
    work.await.map_err(Error::internal)
}

pub(crate) fn check(checks: &mut Checks, password: &str) {
    let remedy = format!("Choose a password of {MIN_CHARS} to {MAX_CHARS} characters");
    checks.that((MIN_CHARS..=MAX_CHARS).contains(&password.chars().count()), "password", remedy);
}

pub(crate) async fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    let hash =
        move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string());
    in_turn(hash).await?.map_err(Error::internal)
}

pub(crate) async fn matches(password: &str, stored: Option<String>) -> Result<bool> {
    let Some(stored) = stored else {
        // As slow as a real check, so that the time tells nobody which names exist.
        return hash(password).await.map(|_| false);
    };
    let password = password.to_owned();
    in_turn(move || {
        PasswordHash::new(&stored)
            .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
    })
    .await
}

/// Stores a password's hash, ends the user's sessions, voids their links and lifts a lock-out.
pub(crate) async fn store(
    portal: &Portal,
    tx: &mut Tx,
    user: UserId,
    hash: Option<&str>,
) -> Result<SignedIn> {
    let name = sqlx::query_scalar!(
        "with links as (delete from sign_in_links where user_id = $1)
        update users set password_hash = $2 where id = $1 returning name",
        user.0,
        hash
    );
    let name = name.fetch_one(&mut **tx).await?;
    Attempts::forget_name(tx, &name).await?;
    Ok(SignedIn::new(portal, user, crate::end_sessions(tx, user).await?, Proof::Password))
}

/// Checks the current password, so that whoever finds an open session cannot lock its owner out.
pub(crate) async fn require_present(portal: &Portal, actor: &Actor, password: &str) -> Result<()> {
    crate::require_in_person(actor)?;
    match sign_in::verify(portal, &actor.name, password, Origin::SignedIn).await? {
        Some(_) => Ok(()),
        None => Err(Error::invalid("current_password", "Enter your present password")),
    }
}

/// Checks the password, if the actor has one, before a change that opens another way in.
pub(crate) async fn require_if_any(portal: &Portal, actor: &Actor, password: &str) -> Result<()> {
    crate::require_in_person(actor)?;
    let has_password = crate::people::by_id(&portal.db, actor.id).await?.has_password;
    match has_password && super::policy::ways_in(portal).await?.local_sign_in {
        true => require_present(portal, actor, password).await,
        false => Ok(()),
    }
}

/// Changes the password and ends all sessions. The result replaces the caller's session.
pub async fn change(portal: &Portal, actor: &Actor, current: &str, new: &str) -> Result<SignedIn> {
    let mut checks = Checks::default();
    check(&mut checks, new);
    checks.finish()?;
    require_present(portal, actor, current).await?;
    let hash = hash(new).await?;
    let mut tx = portal.db.begin().await?;
    let signed_in = store(portal, &mut tx, actor.id, Some(&hash)).await?;
    journal::record(&mut tx, portal.now(), actor, &acts::password_changed()).await?;
    tx.commit().await?;
    Ok(signed_in)
}

/// Removes a user's password and tokens, after a leak or because the identity provider has made
/// the password needless.
pub async fn remove(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    let user = crate::people::id_of(portal, name).await?;
    if user == actor.id {
        return Err(crate::refusal("own_account", "Ask another admin to remove your password"));
    }
    let mut tx = portal.db.begin().await?;
    store(portal, &mut tx, user, None).await?;
    revoke_credentials(&mut tx, user).await?;
    let action = acts::password_removed(name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}
