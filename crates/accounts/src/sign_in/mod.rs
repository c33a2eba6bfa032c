//! What a session proves, and signing in with a name and a password.

pub mod attempts;
mod claims;
pub mod identities;
pub mod links;
pub mod oidc;
pub mod passwords;
pub mod policy;
pub mod sessions;
pub mod totp;

use std::net::IpAddr;

use chrono::{DateTime, Duration, Utc};
use purser_domain::UserId;
use purser_platform::secrets::digest;
use purser_platform::{Actor, Error, Portal, Power, Result};
use serde::{Deserialize, Serialize};

use crate::sign_in::attempts::Attempts;

/// How long a password counts while the second step is still to come.
const TIME_FOR_SECOND_STEP: Duration = Duration::minutes(15);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Proof {
    Password,
    PasswordAndCode,
    /// By the identity provider, which has second factors of its own, or by the demo.
    Vouched,
}

/// What a session remembers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SignedIn {
    pub(crate) user: UserId,
    pub(crate) epoch: i32,
    pub(crate) proof: Proof,
    pub(crate) at: DateTime<Utc>,
}

/// What someone who has given their password still has to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecondStep {
    EnterCode,
    Enrol,
}

impl SignedIn {
    pub(crate) fn new(portal: &Portal, user: UserId, epoch: i32, proof: Proof) -> Self {
        Self { user, epoch, proof, at: portal.now() }
    }

    /// Loads the user as they are now: roles and projects are never kept in the session. Nor is the
    /// policy, so a stricter one ends the sessions that fall short of it.
    pub async fn actor(self, portal: &Portal) -> Result<Actor> {
        match self.standing(portal).await? {
            (actor, None) => Ok(actor),
            _ => Err(Error::NotSignedIn),
        }
    }

    /// Returns the pending second step and the user's name, unless there is none or it is too late.
    pub async fn second_step(self, portal: &Portal) -> Result<Option<(SecondStep, String)>> {
        let is_recent = portal.now() - self.at < TIME_FOR_SECOND_STEP;
        match self.standing(portal).await {
            Err(Error::NotSignedIn) => Ok(None),
            standing => {
                standing.map(|(actor, step)| Some((step.filter(|_| is_recent)?, actor.name)))
            }
        }
    }

    /// Returns a mark that exempts a browser from lock-outs by strangers. It signs nobody in.
    pub async fn browser_mark(self, portal: &Portal) -> Result<Option<String>> {
        let hash =
            sqlx::query_scalar!("select password_hash from users where id = $1", self.user.0);
        Ok(hash.fetch_one(&portal.db).await?.as_deref().map(mark_of))
    }

    /// Carries over the proof of an `earlier` session, if that was the same user's.
    pub fn after(self, earlier: Self) -> Self {
        if self.user == earlier.user { Self { proof: earlier.proof, ..self } } else { self }
    }

    async fn standing(self, portal: &Portal) -> Result<(Actor, Option<SecondStep>)> {
        let actor = Actor::load(&portal.lookups, self.user).await?;
        if actor.sign_in_epoch != self.epoch {
            return Err(Error::NotSignedIn);
        } else if self.proof == Proof::Vouched {
            return Ok((actor, None));
        }
        let rules = sqlx::query!(
            r#"select local_sign_in,
                exists (select from second_factors where user_id = $1) as "has_totp!",
                staff_totp and exists (select from user_roles where user_id = $1) as "needs_totp!"
            from sign_in_policy"#,
            self.user.0
        );
        let step = match rules.fetch_one(&portal.lookups).await? {
            rules if !rules.local_sign_in => return Err(Error::NotSignedIn),
            _ if self.proof == Proof::PasswordAndCode => None,
            rules if rules.has_totp => Some(SecondStep::EnterCode),
            rules => rules.needs_totp.then_some(SecondStep::Enrol),
        };
        Ok((actor, step))
    }
}

/// Where a password comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// With the [`SignedIn::browser_mark`] that it has kept, if any.
    Browser { address: Option<IpAddr>, mark: Option<&'a str> },
    /// The user's own session or token.
    SignedIn,
}

impl From<Option<IpAddr>> for Origin<'_> {
    fn from(address: Option<IpAddr>) -> Self {
        Self::Browser { address, mark: None }
    }
}

/// Derives a browser mark. The hash's salt makes it unguessable, and a new password voids it.
fn mark_of(password_hash: &str) -> String {
    hex::encode(digest(&format!("known browser {password_hash}")))
}

pub async fn with_password(
    portal: &Portal,
    name: &str,
    password: &str,
    origin: impl Into<Origin<'_>>,
) -> Result<SignedIn> {
    let wrong = || Error::invalid("name", "Enter the name and the password of your account");
    verify(portal, name.trim(), password, origin.into()).await?.ok_or_else(wrong)
}

/// Signs a user in without a password, for the demo's one-click sign-in.
pub async fn without_password(portal: &Portal, actor: &Actor, name: &str) -> Result<SignedIn> {
    actor.require(Power::Administer)?;
    let user = sqlx::query!("select id, sign_in_epoch from users where name = $1 and id > 0", name);
    let user = user.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("user"))?;
    Ok(SignedIn::new(portal, user.id.into(), user.sign_in_epoch, Proof::Vouched))
}

pub(crate) async fn verify(
    portal: &Portal,
    name: &str,
    password: &str,
    origin: Origin<'_>,
) -> Result<Option<SignedIn>> {
    policy::require_local_sign_in(portal).await?;
    // A phone capitalizes the first letter of what is typed.
    let user = sqlx::query!(
        "select id, sign_in_epoch, password_hash from users
        where id = (select user_named($1)) and not retired",
        name
    );
    let user = user.fetch_optional(&portal.db).await?;
    let signed_in = user
        .as_ref()
        .map(|user| SignedIn::new(portal, user.id.into(), user.sign_in_epoch, Proof::Password));
    let hash = user.and_then(|user| user.password_hash);

    let is_own = |mark| hash.as_deref().is_some_and(|hash| digest(&mark_of(hash)) == digest(mark));
    let (own, shared) = match origin {
        Origin::Browser { address, mark } if !mark.is_some_and(is_own) => {
            count_as_stranger(portal, name, address).await?
        }
        _ => {
            let attempts = Attempts::for_name_as_owner(name);
            attempts.count(portal).await?;
            (attempts, Vec::new())
        }
    };
    if !passwords::matches(password, hash).await? {
        return Ok(None);
    }
    let db = &mut *portal.db.acquire().await?;
    own.forget(db).await?;
    for attempts in shared {
        attempts.take_one_back(db).await?;
    }
    Ok(signed_in)
}

/// Counts an attempt. Returns the counter for this name and address, and the shared counters.
async fn count_as_stranger(
    portal: &Portal,
    name: &str,
    address: Option<IpAddr>,
) -> Result<(Attempts, Vec<Attempts>)> {
    let (from_address, for_name) = (address.map(Attempts::from_address), Attempts::for_name(name));
    let is_busy = match &from_address {
        Some(attempts) => attempts.is_one_too_many(portal).await?,
        None => false,
    };
    let own = Attempts::for_name_from(name, address, is_busy);
    own.count(portal).await?;
    for_name.count(portal).await?;
    Ok((own, from_address.into_iter().chain([for_name]).collect()))
}
