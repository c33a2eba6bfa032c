//! Hashing, checking and changing passwords.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use purser_domain::UserId;
use tokio::sync::Semaphore;

use super::sign_in::{self, SignedIn};
use crate::checks::Checks;
use crate::portal::Tx;
use crate::{Actor, Error, Portal, Result};

pub const MIN_CHARS: usize = 12;
const MAX_CHARS: usize = 256;

/// Each hash takes 19 MiB and a core, so a crowd at the sign-in page has to queue.
static HASHERS: Semaphore = Semaphore::const_new(2);

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHERS.acquire().await.map_err(Error::internal)?;
    let work = tokio::task::spawn_blocking(move || (work(), turn).0);
    work.await.map_err(Error::internal)
}

pub(super) fn check(checks: &mut Checks, password: &str) {
    let remedy = format!("Choose a password of {MIN_CHARS} to {MAX_CHARS} characters");
    checks.that((MIN_CHARS..=MAX_CHARS).contains(&password.chars().count()), "password", remedy);
}

pub(super) async fn hash(password: &str) -> Result<String> {
    let password = password.to_owned();
    let hash =
        move || Argon2::default().hash_password(password.as_bytes()).map(|it| it.to_string());
    in_turn(hash).await?.map_err(Error::internal)
}

pub(super) async fn matches(password: &str, stored: Option<String>) -> Result<bool> {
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

/// Also ends the user's sessions, voids their links and lifts a lock-out.
pub(super) async fn store(tx: &mut Tx, user: UserId, hash: &str) -> Result<SignedIn> {
    let updated = sqlx::query!(
        "with links as (delete from sign_in_links where user_id = $1)
        update users set password_hash = $2, sign_in_epoch = sign_in_epoch + 1 where id = $1
        returning name, sign_in_epoch",
        user.0,
        hash
    )
    .fetch_one(&mut **tx)
    .await?;
    sign_in::forget_attempts(tx, &updated.name).await?;
    Ok(SignedIn { user, epoch: updated.sign_in_epoch })
}

/// The result replaces the present session's, which ends like all others.
pub async fn change(portal: &Portal, actor: &Actor, current: &str, new: &str) -> Result<SignedIn> {
    let mut checks = Checks::default();
    check(&mut checks, new);
    checks.finish()?;
    if sign_in::verify(portal, &actor.name, current, None).await?.is_none() {
        return Err(Error::invalid("current_password", "Enter your present password"));
    }
    let hash = hash(new).await?;
    let mut tx = portal.db.begin().await?;
    let signed_in = store(&mut tx, actor.id, &hash).await?;
    tx.commit().await?;
    Ok(signed_in)
}
