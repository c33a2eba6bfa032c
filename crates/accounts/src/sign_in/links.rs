//! One-time links: for the first admin, for a newcomer, and for a forgotten password.

use std::net::IpAddr;

use chrono::Duration;
use purser_domain::UserId;
use purser_platform::checks::Checks;
use purser_platform::mail::Letter;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::secrets::{digest, new_secret};
use purser_platform::{Actor, Error, Portal, Power, Result, journal, mail};
use schemars::JsonSchema;
use serde::Serialize;

use super::attempts::Attempts;
use super::{SignedIn, passwords, policy};
use crate::people::email;
use crate::people::endings::revoke_credentials;
use crate::{lock_enabled, people, refusal};

pub const VALID_DAYS: i64 = 7;

/// A new link voids the user's earlier one of the same kind only, so that a stranger who asks for
/// a reset cannot void an invitation.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Password,
    Reset,
    Address,
}

/// Whose password a link sets.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    FirstAdmin,
    Password { user: String },
}

pub(crate) async fn issue(
    portal: &Portal,
    tx: &mut Tx,
    kind: Kind,
    user: Option<UserId>,
    mailed_to: Option<&str>,
) -> Result<String> {
    let (kind, life) = match kind {
        Kind::Password => ("password", Duration::days(VALID_DAYS)),
        Kind::Reset => ("reset", Duration::hours(1)),
        Kind::Address => ("address", Duration::days(VALID_DAYS)),
    };
    let secret = new_secret()?;
    let insert = sqlx::query!(
        "with earlier as (
            delete from sign_in_links where user_id is not distinct from $2 and kind = $4)
        insert into sign_in_links values ($1, $2, $3, $4, $5)",
        digest(&secret),
        user as _,
        portal.now() + life,
        kind,
        mailed_to
    );
    insert.execute(&mut **tx).await?;
    Ok(secret)
}

/// Records the admin who made a link: they have seen it, so it ends with their role.
async fn note_maker(tx: &mut Tx, secret: &str, actor: &Actor) -> Result<()> {
    let update = sqlx::query!(
        "update sign_in_links set made_by = nullif($2, 0) where hash = $1",
        digest(secret),
        actor.id.0
    );
    update.execute(&mut **tx).await?;
    Ok(())
}

/// Makes a link that creates an admin, as long as no admin can sign in.
pub async fn for_first_admin(portal: &Portal, actor: &Actor) -> Result<Option<String>> {
    actor.require(Power::Administer)?;
    if has_admin(portal).await? || !policy::ways_in(portal).await?.local_sign_in {
        return Ok(None);
    }
    let mut tx = portal.db.begin().await?;
    let secret = issue(portal, &mut tx, Kind::Password, None, None).await?;
    tx.commit().await?;
    Ok(Some(secret))
}

async fn has_admin(portal: &Portal) -> Result<bool> {
    let exists = sqlx::query_scalar!(
        r#"select exists (
            select from user_roles join users u on u.id = user_id
            where role = 'admin' and not retired and (password_hash is not null or exists (
                select from identities i, sign_in_policy
                where i.user_id = u.id and issuer = provider ->> 'issuer'))) as "it!""#
    );
    Ok(exists.fetch_one(&portal.db).await?)
}

/// Makes a link to set a password, voiding the last one. The old password works until it is used.
pub async fn for_user(portal: &Portal, actor: &Actor, name: &str) -> Result<String> {
    actor.require(Power::Administer)?;
    let user = people::id_of(portal, name).await?;
    policy::require_local_sign_in(portal).await?;
    let mut tx = portal.db.begin().await?;
    lock_enabled(&mut tx, user).await?;
    let secret = issue(portal, &mut tx, Kind::Password, Some(user), None).await?;
    note_maker(&mut tx, &secret, actor).await?;
    let action = acts::link_made(name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(secret)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Invitation {
    /// On the portal's address. Following it verifies the e-mail address.
    pub path: String,
    /// If not, mail is off, and `path` has to be sent to that address by other means.
    pub mailed: bool,
}

/// Invites a user to a first sign-in, creating them if needed. Only an admin can say that a name
/// on the cluster and an address belong to one person.
pub async fn invite(
    portal: &Portal,
    actor: &Actor,
    name: &str,
    address: &str,
) -> Result<Invitation> {
    actor.require(Power::Administer)?;
    let address = address.trim();
    email::check(Checks::default().name("name", name), address).finish()?;
    let (ways_in, mailed) = (policy::ways_in(portal).await?, mail::is_on(portal).await?);
    let mut tx = portal.db.begin().await?;
    let (user, _) = people::get_or_create(portal, &mut tx, actor, name).await?;
    lock_enabled(&mut tx, user).await?;
    let has_sign_in = sqlx::query_scalar!(
        r#"select password_hash is not null or exists (select from identities where user_id = $1)
            as "it!" from users where id = $1"#,
        user.0
    );
    if has_sign_in.fetch_one(&mut *tx).await? {
        let message = format!("{name} can sign in already, and needs no invitation");
        return Err(Error::conflict("has_sign_in", "name", message));
    }
    email::store(&mut tx, user, Some(address), false).await?;
    let (kind, folder, step) = match ways_in.provider.filter(|_| !ways_in.local_sign_in) {
        Some(provider) => (Kind::Address, email::FOLDER, format!("sign in with {provider}")),
        None => (Kind::Password, "/welcome", "choose a password".to_owned()),
    };
    let secret = issue(portal, &mut tx, kind, Some(user), Some(address)).await?;
    note_maker(&mut tx, &secret, actor).await?;
    let path = format!("{folder}/{secret}");
    if mailed {
        let body = &format!(
            "Your computing centre has made you the account {name} in Purser, its allocation \
            portal. Follow this link within {VALID_DAYS} days, and {step}."
        );
        let letter =
            Letter { to: address, subject: "Your Purser account", body, link: Some(&path) };
        mail::enqueue(&mut tx, portal, letter).await?;
    }
    journal::record(&mut tx, portal.now(), actor, &acts::user_invited(name, address)).await?;
    tx.commit().await?;
    Ok(Invitation { path, mailed })
}

/// Mails a link to the verified address of the accounts that have this name or address. The answer
/// is the same if there is none.
pub async fn ask_for_reset(portal: &Portal, who: &str, from: Option<IpAddr>) -> Result<()> {
    policy::require_local_sign_in(portal).await?;
    if !mail::is_on(portal).await? {
        let remedy = "This portal sends no mail. Ask the centre for a one-time link";
        return Err(refusal("mail_is_off", remedy));
    }
    let is_busy = match from {
        Some(address) => Attempts::from_address(address).is_one_too_many(portal).await?,
        None => false,
    };
    // Single sign-on users get no password: it would outlast their account at the provider.
    let users = sqlx::query!(
        r#"select id, name, email as "email!" from users u
        where (name in ($1, lower($1)) or lower(email) = lower($1)) and email_verified and not retired
            and (password_hash is not null or not exists (select from identities where user_id = u.id))
        order by id limit 5"#,
        who.trim()
    );
    for user in users.fetch_all(&portal.db).await? {
        if Attempts::at_reset(user.id.into(), is_busy).is_one_too_many(portal).await? {
            continue;
        }
        let mut tx = portal.db.begin().await?;
        let secret = issue(portal, &mut tx, Kind::Reset, Some(user.id.into()), Some(&user.email));
        let link = format!("/welcome/{}", secret.await?);
        let body = &format!(
            "Someone has asked for a new password for the account {}. If it was not you, ignore \
            this message: your password stays as it is. The link works once, for an hour.",
            user.name
        );
        let subject = "Choose a new password for Purser";
        let letter = Letter { to: &user.email, subject, body, link: Some(&link) };
        mail::enqueue(&mut tx, portal, letter).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Says what a link is for, without using it up. Returns `None` if it is unknown, used or old.
pub async fn purpose(portal: &Portal, secret: &str) -> Result<Option<Purpose>> {
    let link = sqlx::query_scalar!(
        r#"select u.name as "name?" from sign_in_links left join users u on u.id = user_id
        where hash = $1 and expires_at > $2 and kind <> 'address'
            and (select local_sign_in from sign_in_policy)"#,
        digest(secret),
        portal.now()
    );
    Ok(match link.fetch_optional(&portal.db).await? {
        Some(Some(user)) => Some(Purpose::Password { user }),
        Some(None) if !has_admin(portal).await? => Some(Purpose::FirstAdmin),
        _ => None,
    })
}

/// Sets a password by link. `name` is only for the first admin. A second factor is asked for next.
/// The user's tokens survive only if an admin's link gives the account its first password.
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
    let link = sqlx::query!(
        "delete from sign_in_links where hash = $1 returning user_id, email, kind",
        digest(secret)
    );
    let link = link.fetch_optional(&mut *tx).await?.ok_or_else(spent)?;
    let user = match link.user_id {
        Some(user) => user.into(),
        None => {
            let system = &Actor::system();
            let (user, _) = people::get_or_create(portal, &mut tx, system, name).await?;
            let action = crate::people::roles::make_admin(&mut tx, user, name).await?;
            journal::record(&mut tx, portal.now(), system, &action).await?;
            user
        }
    };
    lock_enabled(&mut tx, user).await?;
    if let Some(address) = &link.email {
        email::store(&mut tx, user, Some(address), true).await?;
    }
    let is_reset = link.kind == "reset" || people::by_id(&mut *tx, user).await?.has_password;
    let signed_in = passwords::store(portal, &mut tx, user, Some(&hash)).await?;
    let mut action = acts::password_set();
    if is_reset {
        revoke_credentials(&mut tx, user).await?;
        action = acts::password_reset();
    }
    journal::note(&mut tx, portal.now(), (user, None), &action).await?;
    tx.commit().await?;
    Ok(signed_in)
}
