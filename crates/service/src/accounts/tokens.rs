//! Personal API tokens. A token can do what its owner can.

use chrono::{DateTime, Duration, Utc};
use purser_domain::TokenId;
use serde::Serialize;

use super::{digest, new_secret};
use crate::checks::Checks;
use crate::{Actor, Error, Portal, Result};

const MAX_TOKENS: i64 = 50;

#[derive(Clone, Debug, Serialize)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub created_at: DateTime<Utc>,
    pub last_used_at: Option<DateTime<Utc>>,
}

pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<Token>> {
    let tokens = sqlx::query_as!(
        Token,
        "select id, name, created_at, last_used_at from api_tokens where user_id = $1 order by id",
        actor.id.0
    );
    Ok(tokens.fetch_all(&portal.db).await?)
}

/// The secret is returned this once; only its hash is kept.
pub async fn create(portal: &Portal, actor: &Actor, name: &str) -> Result<String> {
    Checks::default().text("name", name).finish()?;
    let secret = format!("purser_{}", new_secret()?);
    let insert = sqlx::query!(
        "insert into api_tokens (user_id, name, hash, created_at) select $1, $2, $3, $4
        where (select count(*) from api_tokens where user_id = $1) < $5",
        actor.id.0,
        name.trim(),
        digest(&secret),
        portal.now(),
        MAX_TOKENS
    );
    if insert.execute(&portal.db).await?.rows_affected() == 0 {
        let message = format!("You have {MAX_TOKENS} tokens. Revoke one first");
        return Err(Error::conflict("too_many_tokens", "name", message));
    }
    Ok(secret)
}

pub async fn revoke(portal: &Portal, actor: &Actor, id: TokenId) -> Result<()> {
    let delete =
        sqlx::query!("delete from api_tokens where id = $1 and user_id = $2", id.0, actor.id.0);
    match delete.execute(&portal.db).await?.rows_affected() {
        0 => Err(Error::NotFound("token")),
        _ => Ok(()),
    }
}

pub async fn authenticate(portal: &Portal, secret: &str) -> Result<Actor> {
    let now = portal.now();
    // The use is noted once a minute, so that a busy token does not cost a commit a request.
    let owner = sqlx::query_scalar!(
        "with noted as (
            update api_tokens set last_used_at = $2
            where hash = $1 and (last_used_at is null or last_used_at < $3))
        select user_id from api_tokens where hash = $1",
        digest(secret),
        now,
        now - Duration::minutes(1)
    );
    let owner = owner.fetch_optional(&portal.db).await?.ok_or(Error::NotSignedIn)?;
    Actor::load(portal, owner.into()).await
}
