//! Gives a token to a program without a browser, like OAuth's device flow (RFC 8628): the program
//! shows a short code, a person approves it in the portal, and the program collects the token.

use std::net::IpAddr;

use chrono::{DateTime, Duration, Utc};
use purser_domain::device_login::{DeviceCodes, DeviceToken, MAX_NAME_CHARS, STILL_WAITING};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::secrets::{digest, new_secret, random};
use purser_platform::{Actor, Error, Portal, Result, journal, settings};
use schemars::JsonSchema;
use serde::Serialize;

use crate::sign_in::attempts::Attempts;
use crate::tokens::{TokenScope, TokenTerms};
use crate::{lock_enabled, refusal, require_in_person, tokens};

/// Where the person types the code.
const PAGE: &str = "/device";
const LIFETIME: Duration = Duration::minutes(10);
const POLLING_SECONDS: u32 = 2;
/// Bounds open logins. Past this, the address with the most loses its oldest: a refusal would
/// lock out all who share a proxy or a login node with it.
const MOST_OPEN: i64 = 10_000;
/// The codes' alphabet has no vowels, so that no code is a word or can be taken for digits.
const LETTERS: &[u8; 20] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_LETTERS: usize = 8;

/// What a person sees before they decide.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DeviceLogin {
    /// What the program calls itself, which proves nothing. Its token gets this name.
    pub name: String,
    /// The network address that it asked from.
    pub address: Option<String>,
    /// Whether it asks for a token that can only read.
    pub read_only: bool,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
}

fn new_user_code() -> Result<String> {
    let (mut number, base) = (u128::from_le_bytes(random()?), LETTERS.len() as u128);
    let mut code = String::new();
    for _ in 0..CODE_LETTERS {
        code.push(LETTERS[(number % base) as usize].into());
        number /= base;
    }
    code.insert(CODE_LETTERS / 2, '-');
    Ok(code)
}

/// Hashes a typed code, ignoring letter case, spaces and the hyphen.
fn user_code_hash(typed: &str) -> Vec<u8> {
    digest(
        &typed.replace(|letter: char| letter.is_whitespace() || letter == '-', "").to_uppercase(),
    )
}

/// Begins a login and returns its codes. It needs no credentials.
pub async fn begin(
    portal: &Portal,
    name: &str,
    read_only: bool,
    address: Option<IpAddr>,
) -> Result<DeviceCodes> {
    // The name is shown to whoever types the code, so it must not hide or reorder text.
    let name = name.trim();
    let is_plain = name.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    let remedy = format!("Give a name of 1 to {MAX_NAME_CHARS} printable ASCII characters");
    let is_name = is_plain && (1..=MAX_NAME_CHARS).contains(&name.len());
    Checks::default().that(is_name, "name", remedy).finish()?;
    let (device_code, user_code, now) = (new_secret()?, new_user_code()?, portal.now());
    let insert = sqlx::query!(
        "with surplus as (delete from device_logins where hash in (
            select hash from device_logins where state = 'waiting'
            order by count(*) over (partition by address) desc, created_at
            limit (select greatest(count(*) + 1 - $7, 0) from device_logins)))
        insert into device_logins (hash, user_code_hash, name, address, created_at, expires_at, read_only)
        values ($1, $2, $3, $4, $5, $6, $8)",
        digest(&device_code),
        user_code_hash(&user_code),
        name,
        address.map(|address| address.to_canonical().to_string()),
        now,
        now + LIFETIME,
        MOST_OPEN,
        read_only
    );
    insert.execute(&portal.db).await?;
    Ok(DeviceCodes {
        device_code,
        user_code,
        verification_uri: format!("{}{PAGE}", settings::public_url(portal).await?),
        expires_in: LIFETIME.num_seconds() as u32,
        interval: POLLING_SECONDS,
    })
}

pub fn require_may_decide(actor: &Actor) -> Result<()> {
    require_in_person(actor)?;
    match actor.is_person() {
        true => Ok(()),
        false => Err(Error::Forbidden("Only a person can approve a login.")),
    }
}

fn unknown_code() -> Error {
    let remedy = format!(
        "Enter the code that your terminal shows. It works once, within {} minutes; for a new one, \
        run sproject login again",
        LIFETIME.num_minutes()
    );
    Error::invalid("user_code", remedy)
}

/// Finds a login by its code. Guesses are limited: a right one could sign in a stranger's terminal.
pub async fn find(portal: &Portal, actor: &Actor, user_code: &str) -> Result<DeviceLogin> {
    require_may_decide(actor)?;
    let attempts = Attempts::at_device_code(actor.id);
    attempts.count(portal).await?;
    let login = sqlx::query_as!(
        DeviceLogin,
        "select name, address, read_only, created_at, expires_at from device_logins
        where user_code_hash = $1 and state = 'waiting' and expires_at > $2",
        user_code_hash(user_code),
        portal.now()
    );
    let db = &mut *portal.db.acquire().await?;
    let login = login.fetch_optional(&mut *db).await?.ok_or_else(unknown_code)?;
    attempts.take_one_back(db).await?;
    Ok(login)
}

pub async fn decide(portal: &Portal, actor: &Actor, user_code: &str, approves: bool) -> Result<()> {
    let login = find(portal, actor, user_code).await?;
    let mut tx = portal.db.begin().await?;
    if approves {
        tokens::require_room(portal, &mut tx, actor.id).await?;
    }
    let update = sqlx::query!(
        "update device_logins set state = $2, user_id = $3, sign_in_epoch = $4
        where user_code_hash = $1 and state = 'waiting'",
        user_code_hash(user_code),
        if approves { "approved" } else { "refused" },
        actor.id.0,
        actor.sign_in_epoch
    );
    if update.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(unknown_code());
    }
    let origin = login.address.map(acts::login_origin).unwrap_or_default();
    let action = match approves {
        true => acts::login_approved(&login.name, origin),
        false => acts::login_refused(&login.name, origin),
    };
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// Exchanges an approved device code for a token, once. The errors have the codes of RFC 8628.
pub async fn collect(portal: &Portal, device_code: &str) -> Result<DeviceToken> {
    let hash = digest(device_code);
    let expired = || refusal("expired_token", "The code has expired. Run `sproject login` again");
    let login = sqlx::query!(
        "select state, user_id, read_only from device_logins where hash = $1 and expires_at > $2",
        hash,
        portal.now()
    );
    let login = login.fetch_optional(&portal.lookups).await?.ok_or_else(expired)?;
    let owner = match login.user_id {
        None => return Err(refusal(STILL_WAITING, "Nobody has approved this login yet")),
        Some(user) if login.state == "approved" => user.into(),
        Some(_) => return Err(refusal("access_denied", "The login was refused in the portal")),
    };

    let mut tx = portal.db.begin().await?;
    let user = lock_enabled(&mut tx, owner).await?;
    let name = sqlx::query_scalar!(
        "delete from device_logins d using users u
        where hash = $1 and u.id = user_id and u.sign_in_epoch = d.sign_in_epoch returning d.name",
        hash
    );
    let name = name.fetch_optional(&mut *tx).await?.ok_or_else(expired)?;
    let scope = if login.read_only { TokenScope::Read } else { TokenScope::Full };
    let terms = TokenTerms { scope, ..TokenTerms::named(&name) };
    let new = tokens::insert(portal, &mut tx, owner, &terms, None).await?;
    let action = acts::token_created(&name, &user);
    journal::note(&mut tx, portal.now(), (owner, None), &action).await?;
    tx.commit().await?;
    Ok(DeviceToken { id: new.id, user, token: new.token })
}
