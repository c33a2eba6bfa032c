//! Maps a provider's identities to users. An identity is an issuer and a subject; its other claims
//! count only the first time that it is seen.

use chrono::{DateTime, Utc};
use purser_domain::{Role, UserId};
use purser_platform::checks::is_name;
use purser_platform::messages::{acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, notices};
use schemars::JsonSchema;
use serde::Serialize;

pub use super::claims::Claims;
use super::policy::Provider;
use super::{Proof, SignedIn};
use crate::people::{Person, SCHEDULER_PREFIX, email, endings};
use crate::{end_sessions, lock_enabled, owner, people, refusal};

fn subject(claims: &Claims) -> Result<String> {
    claims.subject().ok_or_else(|| Error::internal("an ID token without a subject"))
}

fn user_name<'a>(provider: &Provider, claims: &'a Claims) -> Option<&'a str> {
    let value = match &*provider.claim {
        "email" => claims.verified_address()?,
        claim => claims.text(claim)?,
    };
    let suffix = provider.suffix.as_deref().unwrap_or_default();
    let (name, end) = value.split_at_checked(value.len().checked_sub(suffix.len())?)?;
    let is_reserved = name.to_ascii_lowercase().starts_with(SCHEDULER_PREFIX);
    (end.eq_ignore_ascii_case(suffix) && is_name(name) && !is_reserved).then_some(name)
}

/// Signs in the user with these claims. `actor` vouches that the claims have been verified.
pub async fn sign_in(
    portal: &Portal,
    actor: &Actor,
    provider: &Provider,
    claims: &Claims,
) -> Result<SignedIn> {
    actor.require(Power::Administer)?;
    let mut tx = portal.db.begin().await?;
    let (user, is_newcomer) = match holder(&mut tx, provider, claims).await? {
        Some(user) => (user, false),
        None => first_match(portal, &mut tx, provider, claims).await?,
    };
    let epoch = attach(portal, &mut tx, (user, is_newcomer), provider, claims).await?;
    tx.commit().await?;
    Ok(SignedIn::new(portal, user, epoch, Proof::Vouched))
}

/// Connects an identity to the actor. They have proved both, so the names need not match.
pub(crate) async fn connect(
    portal: &Portal,
    actor: &Actor,
    provider: &Provider,
    claims: &Claims,
) -> Result<()> {
    crate::require_in_person(actor)?;
    let mut tx = portal.db.begin().await?;
    if holder(&mut tx, provider, claims).await?.is_some_and(|user| user != actor.id) {
        let message = format!(
            "This account at {} belongs to another user here. Ask an admin to disconnect it first",
            provider.label
        );
        return Err(refusal("identity_is_taken", message));
    }
    attach(portal, &mut tx, (actor.id, false), provider, claims).await?;
    Ok(tx.commit().await?)
}

async fn holder(tx: &mut Tx, provider: &Provider, claims: &Claims) -> Result<Option<UserId>> {
    let user = sqlx::query_scalar!(
        "select user_id from identities where issuer = $1 and subject = $2",
        provider.issuer,
        subject(claims)?
    );
    Ok(user.fetch_optional(&mut **tx).await?.map(UserId))
}

/// Matches a new identity to a user by the configured claim, or else by an address that both
/// sides have verified. Also tells whether the account is new.
async fn first_match(
    portal: &Portal,
    tx: &mut Tx,
    provider: &Provider,
    claims: &Claims,
) -> Result<(UserId, bool)> {
    let (name, address) = (user_name(provider, claims), claims.verified_address());
    let lowercase = name.map(str::to_ascii_lowercase);
    let found = sqlx::query_scalar!(
        "select id from users
        where id = (select user_named($1)) or $1 is null and email_verified and lower(email) = lower($2)
        limit 2",
        name,
        address
    );
    let label = &provider.label;
    let (user, is_newcomer) = match (&found.fetch_all(&mut **tx).await?[..], lowercase) {
        ([user], _) => (UserId(*user), false),
        (_, Some(name)) if provider.creates_users => {
            people::get_or_create(portal, tx, &Actor::system(), &name).await?
        }
        (_, Some(name)) => {
            let message = format!("{name} has no account here. Ask the centre for one");
            return Err(refusal("unknown_user", message));
        }
        (_, None) => {
            let claim = if provider.claim == "email" { "verified email" } else { &provider.claim };
            let ending = provider.suffix.as_ref().map(|suffix| format!(" that ends in {suffix}"));
            let message = format!(
                "{label} did not say who you are on the cluster: it sent no usable {claim}{}. \
                Sign in there with the account of your institution, or ask the centre",
                ending.unwrap_or_default()
            );
            return Err(refusal("no_user_name", message));
        }
    };
    let person = people::by_id(&mut **tx, user).await?;
    if needs_consent(&person, address) {
        let remedy = match person.has_password {
            true => "sign in with its password and connect it on your account page",
            false => "ask an admin to enter the verified address that you have there",
        };
        let message = format!(
            "The account {} is not connected to {label}, and its name alone does not show that it \
            is yours. If it is, {remedy}",
            person.name
        );
        return Err(refusal("not_connected", message));
    }
    Ok((user, is_newcomer))
}

/// The provider's `ada` may be someone else. A name opens only an account without a password or a role.
fn needs_consent(person: &Person, verified_address: Option<&str>) -> bool {
    let own = person.email.as_deref().filter(|_| person.email_verified);
    let is_same = own.zip(verified_address).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
    person.roles.contains(&Role::Scheduler)
        || ((person.has_password || !person.roles.is_empty()) && !is_same)
}

/// Notes the use, fills in what the account lacks, and gives the epoch of a new session.
async fn attach(
    portal: &Portal,
    tx: &mut Tx,
    (user, is_newcomer): (UserId, bool),
    provider: &Provider,
    claims: &Claims,
) -> Result<i32> {
    let (name, subject) = (lock_enabled(tx, user).await?, subject(claims)?);
    let Provider { issuer, label, .. } = provider;
    let is_new = sqlx::query_scalar!(
        r#"insert into identities as i (issuer, subject, user_id, created_at, last_used_at)
        values ($1, $2, $3, $4, $4)
        on conflict (user_id, issuer) do update set last_used_at = $4 where i.subject = $2
        returning xmax = 0 as "is_new!""#,
        issuer,
        subject,
        user.0,
        portal.now()
    );
    // A name that the provider has given to someone new must not open its last owner's account.
    let Some(is_new) = is_new.fetch_optional(&mut **tx).await? else {
        let message = format!(
            "{name} is connected to another account at {label}. Use that one, or ask an admin to \
            disconnect it"
        );
        return Err(refusal("name_is_taken", message));
    };
    if is_new {
        let action = acts::identity_connected(&name, subject, issuer);
        journal::note(tx, portal.now(), (user, None), &action).await?;
    }
    if is_new && !is_newcomer {
        let address = claims.address().map(news::with_address);
        let notice = Notice {
            topic: Topic::Account,
            key: &format!("identity:{}", purser_platform::secrets::new_secret()?),
            subject: &news::identity_is_connected(label),
            body: &news::identity_signs_in(label, address.unwrap_or_default(), &name),
            link: "/account",
        };
        notices::alarm(tx, portal, user, notice).await?;
    }
    let account = sqlx::query!(
        "update users set full_name = coalesce(full_name, left($2, 500)) where id = $1
        returning email, email_verified, sign_in_epoch",
        user.0,
        claims.text("name")
    );
    let account = account.fetch_one(&mut **tx).await?;
    let (address, is_verified) = (claims.address(), claims.verified_address().is_some());
    let is_better = account.email.is_none()
        || (is_verified
            && !account.email_verified
            && (is_new || account.email.as_deref() == address));
    if address.is_some() && is_better {
        email::store(tx, user, address, is_verified).await?;
    }
    Ok(account.sign_in_epoch)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "ProviderIdentity")]
pub struct Identity {
    pub id: i32,
    pub issuer: String,
    pub subject: String,
    pub created_at: DateTime<Utc>,
    pub last_used_at: DateTime<Utc>,
}

pub async fn list(portal: &Portal, actor: &Actor, user: &str) -> Result<Vec<Identity>> {
    let identities = sqlx::query_as!(
        Identity,
        "select id, issuer, subject, created_at, last_used_at from identities
        where user_id = $1 order by id",
        owner(portal, actor, user, Power::Audit).await?.0
    );
    Ok(identities.fetch_all(&portal.db).await?)
}

/// Ends the user's sessions and tokens. The next identity that matches is connected in its place.
pub async fn disconnect(portal: &Portal, actor: &Actor, id: i32) -> Result<()> {
    actor.require(Power::Administer)?;
    let mut tx = portal.db.begin().await?;
    let gone = sqlx::query!(
        "delete from identities i using users u where i.id = $1 and u.id = user_id
        returning user_id, name, issuer, subject",
        id
    );
    let gone = gone.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("identity"))?;
    if gone.user_id == actor.id.0 {
        return Err(refusal("own_account", "Ask another admin to disconnect your own identity"));
    }
    end_sessions(&mut tx, gone.user_id.into()).await?;
    endings::revoke_credentials(&mut tx, gone.user_id.into()).await?;
    let action = acts::identity_disconnected(&gone.name, &gone.subject, &gone.issuer);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}
