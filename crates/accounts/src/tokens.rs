//! Personal API tokens. A token can do what its owner can, within its scope and until it expires.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use chrono::{DateTime, Datelike, Duration, Utc};
use purser_domain::{Role, TokenId, UserId, text_enum};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::paging::{Page, Paging};
use purser_platform::portal::Tx;
use purser_platform::secrets::{digest, new_secret};
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{lock_enabled, owner};

const MAX_TOKENS: i64 = 50;
/// How long a person's token lasts, unless they choose otherwise.
pub const USUAL_DAYS: i64 = 90;

text_enum! {
    #[derive(Default)]
    pub enum TokenScope {
        /// All that its owner can do.
        #[default]
        Full = "full",
        Read = "read",
        /// Only delivering mail to the help desk.
        Mail = "mail",
    }
}

purser_domain::text_schema!(TokenScope);

/// What a request wants to do with a token, which the token's scope has to allow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenUse {
    Change,
    Read,
    DeliverMail,
    /// Any token may revoke itself.
    Revoke(TokenId),
}

impl TokenScope {
    fn require(self, token_use: TokenUse) -> Result<()> {
        match (self, token_use) {
            (Self::Full, _)
            | (Self::Read, TokenUse::Read)
            | (Self::Mail, TokenUse::DeliverMail) => Ok(()),
            (Self::Read, _) => {
                Err(Error::Forbidden("This token can only read. Use one with the scope full."))
            }
            (Self::Mail, _) => Err(Error::Forbidden(
                "This token can only deliver mail to the help desk. Use another.",
            )),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct TokenTerms {
    pub name: String,
    /// `full` unless it is given.
    #[serde(default)]
    pub scope: TokenScope,
    /// Without it, a person's token lasts 90 days, and a scheduler's until it is revoked.
    pub expires_at: Option<DateTime<Utc>>,
    #[serde(default)]
    pub never_expires: bool,
}

impl TokenTerms {
    /// Makes terms with the default scope and lifetime.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Token {
    pub id: TokenId,
    pub user: String,
    pub name: String,
    pub created_at: DateTime<Utc>,
    pub last_used_at: Option<DateTime<Utc>>,
    pub scope: TokenScope,
    pub expires_at: Option<DateTime<Utc>>,
}

/// Schedulers whose token was checked within the last second. A job array would otherwise spend
/// more on checking its token than on its holds.
#[derive(Default)]
struct RecentSchedulers(Mutex<HashMap<Vec<u8>, (Instant, Actor)>>);

impl RecentSchedulers {
    const TRUSTED_FOR: std::time::Duration = std::time::Duration::from_secs(1);

    fn all(&self) -> MutexGuard<'_, HashMap<Vec<u8>, (Instant, Actor)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get(&self, hash: &[u8]) -> Option<Actor> {
        self.all()
            .get(hash)
            .filter(|(at, _)| at.elapsed() < Self::TRUSTED_FOR)
            .map(|entry| entry.1.clone())
    }
}

/// Clears the cache of scheduler tokens, after a change that may have ended one's access.
pub fn forget_schedulers(portal: &Portal) {
    portal.shared::<RecentSchedulers>().all().clear();
}

pub async fn list(portal: &Portal, actor: &Actor, user: &str) -> Result<Vec<Token>> {
    let owner = owner(portal, actor, user, Power::Audit).await?;
    select(portal, Some(owner), None, &Paging::first(MAX_TOKENS)).await
}

/// Searches everyone's tokens, sorted by user.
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
    let rows = sqlx::query!(
        "select t.id, u.name as user, t.name, created_at, last_used_at, scope, expires_at
        from api_tokens t join users u on u.id = user_id
        where ($1::int is null or user_id = $1)
            and ($2::text is null or strpos(lower(concat(u.name, ' ', t.name)), lower($2)) > 0)
        order by u.name, t.id limit $3 offset $4",
        owner as _,
        search.map(str::trim),
        paging.rows_to_fetch(),
        paging.offset()?
    );
    let tokens = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        Ok(Token {
            id: row.id.into(),
            user: row.user,
            name: row.name,
            created_at: row.created_at,
            last_used_at: row.last_used_at,
            scope: row.scope.parse().map_err(Error::internal)?,
            expires_at: row.expires_at,
        })
    });
    tokens.collect()
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NewToken {
    pub id: TokenId,
    /// Shown this once; only its hash is kept.
    pub token: String,
    pub scope: TokenScope,
    pub expires_at: Option<DateTime<Utc>>,
}

/// Creates a token with the default scope and lifetime.
pub async fn create(portal: &Portal, actor: &Actor, user: &str, name: &str) -> Result<NewToken> {
    create_with(portal, actor, user, &TokenTerms::named(name)).await
}

pub async fn create_with(
    portal: &Portal,
    actor: &Actor,
    user: &str,
    terms: &TokenTerms,
) -> Result<NewToken> {
    let owner = owner(portal, actor, user, Power::Administer).await?;
    let TokenTerms { name, expires_at, never_expires, .. } = terms;
    Checks::default()
        .text("name", name)
        .that(
            expires_at.is_none_or(|end| end > portal.now()),
            "expires_at",
            "Choose a time in the future",
        )
        .that(
            expires_at.is_none_or(|end| end.year() < 2200),
            "expires_at",
            "Choose a time before 2200",
        )
        .that(
            expires_at.is_none() || !never_expires,
            "expires_at",
            "Give an end or never_expires, not both",
        )
        .finish()?;
    let mut tx = portal.db.begin().await?;
    lock_enabled(&mut tx, owner).await?;
    let maker = actor.token_maker.as_ref().or(actor.run_by.as_ref()).unwrap_or(&actor.name);
    let new = insert(portal, &mut tx, owner, terms, Some(maker)).await?;
    let action = acts::token_created(name.trim(), user);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(new)
}

/// Deletes the owner's expired tokens, and fails if they are still at the limit.
pub(crate) async fn require_room(portal: &Portal, tx: &mut Tx, owner: UserId) -> Result<()> {
    let count = sqlx::query_scalar!(
        r#"with expired as (delete from api_tokens where user_id = $1 and expires_at <= $2 returning id)
        select count(*) as "count!" from api_tokens where user_id = $1 and id not in (table expired)"#,
        owner.0,
        portal.now()
    );
    if count.fetch_one(&mut **tx).await? < MAX_TOKENS {
        return Ok(());
    }
    let message = format!("A user can have {MAX_TOKENS} tokens. Revoke one first");
    Err(Error::conflict("too_many_tokens", "name", message))
}

/// Stores a new token. The caller must have locked the owner.
pub(crate) async fn insert(
    portal: &Portal,
    tx: &mut Tx,
    owner: UserId,
    terms: &TokenTerms,
    maker: Option<&str>,
) -> Result<NewToken> {
    require_room(portal, tx, owner).await?;
    let (holder, scope) = (Actor::load(&mut **tx, owner).await?, terms.scope);
    if scope == TokenScope::Mail && !holder.can(Power::Advise) {
        let remedy =
            "Only the help desk or a manager can deliver mail. Choose another scope or user";
        return Err(Error::invalid("scope", remedy));
    }
    // A cluster must not stop booking on a day that nobody chose, nor when an admin leaves.
    let usual_end = (holder.is_person() && !terms.never_expires)
        .then(|| portal.now() + Duration::days(USUAL_DAYS));
    let (expires_at, token) = (terms.expires_at.or(usual_end), format!("purser_{}", new_secret()?));
    let insert = sqlx::query_scalar!(
        "insert into api_tokens (user_id, name, hash, created_at, scope, expires_at, made_by)
        values ($1, $2, $3, $4, $5, $6, (select id from users where name = $7 and id not in (0, $1)))
        returning id",
        owner.0,
        terms.name.trim(),
        digest(&token),
        portal.now(),
        scope.as_str(),
        expires_at,
        maker.filter(|_| holder.is_person())
    );
    Ok(NewToken { id: insert.fetch_one(&mut **tx).await?.into(), token, scope, expires_at })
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
    let action = acts::token_revoked(&token.name, &token.user);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    forget_schedulers(portal);
    Ok(())
}

/// Returns the owner of a token that has the full scope.
pub async fn authenticate(portal: &Portal, secret: &str) -> Result<Actor> {
    authenticate_for(portal, secret, TokenUse::Change).await
}

pub async fn authenticate_for(portal: &Portal, secret: &str, token_use: TokenUse) -> Result<Actor> {
    let hash = digest(secret);
    match portal.shared::<RecentSchedulers>().get(&hash) {
        Some(scheduler) => Ok(scheduler),
        None => Box::pin(look_up(portal, hash, token_use)).await,
    }
}

async fn look_up(portal: &Portal, hash: Vec<u8>, token_use: TokenUse) -> Result<Actor> {
    let now = portal.now();
    // The use is noted once a minute, so that a busy token does not cost a commit a request.
    let token = sqlx::query!(
        "with noted as (
            update api_tokens set last_used_at = $2
            where hash = $1 and (last_used_at is null or last_used_at < $3))
        select id, user_id, scope, expires_at, (select name from users where id = made_by) as maker
        from api_tokens where hash = $1",
        hash,
        now,
        now - Duration::minutes(1)
    );
    // This uses the connections kept for holds, so that busy pages cannot keep a scheduler out.
    let token = token.fetch_optional(&portal.holds).await?.ok_or(Error::NotSignedIn)?;
    if let Some(end) = token.expires_at.filter(|end| *end <= now) {
        return Err(Error::TokenExpired(end.date_naive()));
    }
    let scope: TokenScope = token.scope.parse().map_err(Error::internal)?;
    if token_use != TokenUse::Revoke(token.id.into()) {
        scope.require(token_use)?;
    }
    let mut actor = Actor::load(&portal.holds, token.user_id.into()).await?;
    (actor.token_maker, actor.credentials_end) = (token.maker, token.expires_at);
    if actor.roles() == [Role::Scheduler] && scope == TokenScope::Full {
        portal.shared::<RecentSchedulers>().all().insert(hash, (Instant::now(), actor.clone()));
    }
    Ok(actor)
}
