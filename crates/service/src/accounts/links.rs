//! One-time links: for the first admin, for an imported user, and for a forgotten password.

use chrono::Duration;
use purser_domain::UserId;

use super::sign_in::SignedIn;
use super::{digest, new_secret, passwords};
use crate::checks::Checks;
use crate::{Actor, Error, Portal, Power, Result, directory};

pub const VALID_DAYS: i64 = 7;

/// Whose password a link sets.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    FirstAdmin,
    Password { user: String },
}

/// A link that creates an admin, as long as no admin can sign in.
pub async fn for_first_admin(portal: &Portal, actor: &Actor) -> Result<Option<String>> {
    actor.require(Power::Administer)?;
    match has_admin(portal).await? {
        true => Ok(None),
        false => issue(portal, None).await.map(Some),
    }
}

/// Voids the user's earlier link. Their password holds until the new link is used.
pub async fn for_user(portal: &Portal, actor: &Actor, name: &str) -> Result<String> {
    actor.require(Power::Administer)?;
    issue(portal, Some(super::people::id_of(portal, name).await?)).await
}

async fn has_admin(portal: &Portal) -> Result<bool> {
    let exists = sqlx::query_scalar!(
        r#"select exists (
            select from user_roles join users u on u.id = user_id
            where role = 'admin' and password_hash is not null and not retired) as "it!""#
    );
    Ok(exists.fetch_one(&portal.db).await?)
}

async fn issue(portal: &Portal, user: Option<UserId>) -> Result<String> {
    let secret = new_secret()?;
    let insert = sqlx::query!(
        "with earlier as (delete from sign_in_links where user_id is not distinct from $2)
        insert into sign_in_links values ($1, $2, $3)",
        digest(&secret),
        user as _,
        portal.now() + Duration::days(VALID_DAYS)
    );
    insert.execute(&portal.db).await?;
    Ok(secret)
}

/// `None` if the link is unknown, used or too old. Looking does not use it up.
pub async fn purpose(portal: &Portal, secret: &str) -> Result<Option<Purpose>> {
    let link = sqlx::query_scalar!(
        r#"select u.name as "name?" from sign_in_links left join users u on u.id = user_id
        where hash = $1 and expires_at > $2"#,
        digest(secret),
        portal.now()
    );
    Ok(match link.fetch_optional(&portal.db).await? {
        Some(Some(user)) => Some(Purpose::Password { user }),
        Some(None) if !has_admin(portal).await? => Some(Purpose::FirstAdmin),
        _ => None,
    })
}

/// `name` counts only for the first admin.
pub async fn redeem(portal: &Portal, secret: &str, name: &str, password: &str) -> Result<SignedIn> {
    let spent = || Error::invalid("", "This link has been used or has expired. Ask for a new one");
    let mut checks = Checks::default();
    if purpose(portal, secret).await?.ok_or_else(spent)? == Purpose::FirstAdmin {
        checks.name("name", name);
    }
    passwords::check(&mut checks, password);
    checks.finish()?;
    let hash = passwords::hash(password).await?;

    let mut tx = portal.db.begin().await?;
    let used = sqlx::query_scalar!(
        "delete from sign_in_links where hash = $1 returning user_id",
        digest(secret)
    );
    let user = match used.fetch_optional(&mut *tx).await?.ok_or_else(spent)? {
        Some(user) => user.into(),
        None => {
            let user = directory::users(&mut tx, &[name]).await?[name];
            let promote = sqlx::query!(
                "insert into user_roles (user_id, role) values ($1, 'admin') on conflict do nothing",
                user.0
            );
            promote.execute(&mut *tx).await?;
            user
        }
    };
    let signed_in = passwords::store(&mut tx, user, &hash).await?;
    tx.commit().await?;
    Ok(signed_in)
}
