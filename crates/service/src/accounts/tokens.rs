//! Personal API tokens. A token can do what its owner can.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use chrono::{DateTime, Duration, Utc};
use purser_domain::{Role, TokenId, UserId};
use schemars::JsonSchema;
use serde::Serialize;

use super::{digest, lock_enabled, new_secret, owner};
use crate::checks::Checks;
use crate::paging::{Page, Paging};
use crate::portal::Tx;
use crate::{Actor, Error, Portal, Power, Result, journal};

const MAX_TOKENS: i64 = 50;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Token {
    pub id: TokenId,
    pub user: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
    pub last_used_at: Option<DateTime<Utc>>,
}

/// Schedulers whose token was checked within the last second. A job array would otherwise spend
/// more on checking its token than on its holds.
#[derive(Default)]
pub(crate) struct RecentSchedulers(Mutex<HashMap<Vec<u8>, (Instant, Actor)>>);

impl RecentSchedulers {
    const TRUSTED_FOR: std::time::Duration = std::time::Duration::from_secs(1);

    fn all(&self) -> MutexGuard<'_, HashMap<Vec<u8>, (Instant, Actor)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, hash: &[u8]) -> Option<Actor> {
        self.all()
            .get(hash)
            .filter(|(at, _)| at.elapsed() < Self::TRUSTED_FOR)
            .map(|it| it.1.clone())
    }

    pub fn forget(&self) {
        self.all().clear();
    }
}

pub async fn list(portal: &Portal, actor: &Actor, user: &str) -> Result<Vec<Token>> {
    let owner = owner(portal, actor, user, Power::Audit).await?;
    select(portal, Some(owner), None, &Paging::first(MAX_TOKENS)).await
}

/// Everyone's, by user.
pub async fn search(
    portal: &Portal,
    actor: &Actor,
    search: Option<&str>,
    paging: &Paging,
) -> Result<Page<Token>> {
    actor.require(Power::Audit)?;
    paging.by_offset(select(portal, None, search, paging).await?)
}

async fn select(
    portal: &Portal,
    owner: Option<UserId>,
    search: Option<&str>,
    paging: &Paging,
) -> Result<Vec<Token>> {
    let tokens = sqlx::query_as!(
        Token,
        "select t.id, u.name as user, t.name, created_at, last_used_at
        from api_tokens t join users u on u.id = user_id
        where ($1::int is null or user_id = $1)
            and ($2::text is null or strpos(lower(concat(u.name, ' ', t.name)), lower($2)) > 0)
        order by u.name, t.id limit $3 offset $4",
        owner as _,
        search.map(str::trim),
        paging.rows_to_fetch(),
        paging.offset()?
    );
    Ok(tokens.fetch_all(&portal.db).await?)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NewToken {
    pub id: TokenId,
    /// Shown this once; only its hash is kept.
    pub token: String,
}

pub async fn create(portal: &Portal, actor: &Actor, user: &str, name: &str) -> Result<NewToken> {
    let owner = owner(portal, actor, user, Power::Administer).await?;
    Checks::default().text("name", name).finish()?;
    let mut tx = portal.db.begin().await?;
    lock_enabled(&mut tx, owner).await?;
    let new = insert(portal, &mut tx, owner, name.trim()).await?;
    let action = format!("Created the token “{}” of {user}", name.trim());
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(new)
}

pub(super) async fn require_room(tx: &mut Tx, owner: UserId) -> Result<()> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from api_tokens where user_id = $1"#,
        owner.0
    );
    if count.fetch_one(&mut **tx).await? < MAX_TOKENS {
        return Ok(());
    }
    let message = format!("A user can have {MAX_TOKENS} tokens. Revoke one first");
    Err(Error::conflict("too_many_tokens", "name", message))
}

/// The caller has locked the owner.
pub(super) async fn insert(
    portal: &Portal,
    tx: &mut Tx,
    owner: UserId,
    name: &str,
) -> Result<NewToken> {
    require_room(tx, owner).await?;
    let secret = format!("purser_{}", new_secret()?);
    let insert = sqlx::query_scalar!(
        "insert into api_tokens (user_id, name, hash, created_at) values ($1, $2, $3, $4)
        returning id",
        owner.0,
        name,
        digest(&secret),
        portal.now()
    );
    Ok(NewToken { id: insert.fetch_one(&mut **tx).await?.into(), token: secret })
}

pub async fn revoke(portal: &Portal, actor: &Actor, id: TokenId) -> Result<()> {
    let delete = sqlx::query!(
        "delete from api_tokens t using users u
        where t.id = $1 and u.id = user_id and (user_id = $2 or $3)
        returning t.name, u.name as user",
        id.0,
        actor.id.0,
        actor.can(Power::Administer)
    );
    let mut tx = portal.db.begin().await?;
    let token = delete.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("token"))?;
    let action = format!("Revoked the token “{}” of {}", token.name, token.user);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    portal.schedulers.forget();
    Ok(())
}

pub async fn authenticate(portal: &Portal, secret: &str) -> Result<Actor> {
    let (hash, now) = (digest(secret), portal.now());
    if let Some(scheduler) = portal.schedulers.get(&hash) {
        return Ok(scheduler);
    }
    // The use is noted once a minute, so that a busy token does not cost a commit a request.
    let owner = sqlx::query_scalar!(
        "with noted as (
            update api_tokens set last_used_at = $2
            where hash = $1 and (last_used_at is null or last_used_at < $3))
        select user_id from api_tokens where hash = $1",
        hash,
        now,
        now - Duration::minutes(1)
    );
    // On the holds' connections, so that busy pages cannot keep a scheduler out.
    let owner = owner.fetch_optional(&portal.holds).await?.ok_or(Error::NotSignedIn)?;
    let actor = Actor::load(&portal.holds, owner.into()).await?;
    if actor.roles() == [Role::Scheduler] {
        portal.schedulers.all().insert(hash, (Instant::now(), actor.clone()));
    }
    Ok(actor)
}
