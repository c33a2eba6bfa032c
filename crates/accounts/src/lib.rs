//! People, and the ways in which they prove who they are.

pub mod device_login;
pub mod munge;
pub mod people;
pub mod run_as;
pub mod sign_in;
pub mod tokens;

use purser_domain::UserId;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result};

fn refusal(code: &'static str, message: impl ToString) -> Error {
    Error::Conflict { code, field: None, message: message.to_string() }
}

/// Looks up a user whom the actor may act on: themselves, or with `power` anyone.
async fn owner(portal: &Portal, actor: &Actor, user: &str, power: Power) -> Result<UserId> {
    if user == actor.name {
        return Ok(actor.id);
    }
    if user.eq_ignore_ascii_case(&actor.name) && people::id_of(portal, user).await? == actor.id {
        return Ok(actor.id);
    }
    actor.require(power)?;
    people::id_of(portal, user).await
}

/// Refuses a run-as, which must not leave behind a way into the account.
fn require_in_person(actor: &Actor) -> Result<()> {
    match actor.run_by {
        None => Ok(()),
        Some(_) => {
            Err(Error::Forbidden("Only the user can do this, not someone who runs as them."))
        }
    }
}

/// Keeps the user from being disabled until the commit, and gives their name.
async fn lock_enabled(tx: &mut Tx, user: UserId) -> Result<String> {
    let user =
        sqlx::query!("select name, retired from users where id = $1 for no key update", user.0);
    match user.fetch_one(&mut **tx).await? {
        user if user.retired => Err(refusal(
            "user_is_disabled",
            format!("{} is disabled. An admin has to enable the account first", user.name),
        )),
        user => Ok(user.name),
    }
}

/// Signs the user out everywhere. A new session carries the epoch that this returns.
async fn end_sessions(tx: &mut Tx, user: UserId) -> Result<i32> {
    let update = sqlx::query_scalar!(
        "update users set sign_in_epoch = sign_in_epoch + 1 where id = $1 returning sign_in_epoch",
        user.0
    );
    Ok(update.fetch_one(&mut **tx).await?)
}

async fn forget_expired(portal: &Portal) -> Result<()> {
    let delete = sqlx::query!(
        "with links as (delete from sign_in_links where expires_at <= $1),
        logins as (delete from device_logins where expires_at <= $1),
        credentials as (delete from used_credentials where used_at < $1 - interval '1 day'),
        attempts as (delete from sign_in_attempts where since <= $2)
        delete from sessions where expiry_date <= now()",
        portal.now(),
        portal.now() - sign_in::attempts::WINDOW
    );
    delete.execute(&portal.db).await?;
    Ok(())
}

pub fn tasks() -> Vec<purser_platform::tasks::Task> {
    vec![purser_platform::tasks::Task::new("Expired sessions", |portal| {
        Box::pin(forget_expired(portal))
    })]
}
