//! People's e-mail addresses. An address is verified by following a link that was sent to it.

use purser_domain::UserId;
use purser_platform::checks::Checks;
use purser_platform::mail::Letter;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::secrets::digest;
use purser_platform::{Actor, Error, Portal, Result, journal, mail};

use crate::sign_in::attempts::Attempts;
use crate::sign_in::links::{Kind, VALID_DAYS};
use crate::sign_in::{links, passwords};
use crate::{refusal, require_in_person};

/// Where the links that confirm an address lead.
pub(crate) const FOLDER: &str = "/account/email";
const MAX_BYTES: usize = 254;

pub fn is_address(text: &str) -> bool {
    text.len() <= MAX_BYTES
        && !text.contains(|c: char| c.is_whitespace() || c.is_control())
        && text.parse::<lettre::Address>().is_ok()
}

pub(crate) fn check<'a>(checks: &'a mut Checks, address: &str) -> &'a mut Checks {
    let remedy =
        format!("Enter one address such as ada@example.edu, of up to {MAX_BYTES} characters");
    checks.that(is_address(address), "email", remedy)
}

/// Stores the user's address, and voids the links that were mailed to any other.
pub(crate) async fn store(
    tx: &mut Tx,
    user: UserId,
    address: Option<&str>,
    is_verified: bool,
) -> Result<()> {
    let update = sqlx::query!(
        "with links as (
            delete from sign_in_links
            where user_id = $1 and email is not null and email is distinct from $2)
        update users set email = $2,
            email_verified = $2::text is not null and ($3 or email_verified and email = $2)
        where id = $1",
        user.0,
        address,
        is_verified
    );
    update.execute(&mut **tx).await?;
    Ok(())
}

async fn verified(tx: &mut Tx, user: UserId) -> Result<Option<String>> {
    let address = sqlx::query_scalar!(
        "select case when email_verified then email end from users where id = $1 for no key update",
        user.0
    );
    Ok(address.fetch_one(&mut **tx).await?)
}

/// Why someone gets none of the mail that the portal sends.
#[derive(Debug, PartialEq)]
pub enum Unreachable {
    NoAddress,
    Unverified(String),
}

/// Says why mail cannot reach the actor. Returns `None` if it can, or if mail is off.
pub async fn unreachable(portal: &Portal, actor: &Actor) -> Result<Option<Unreachable>> {
    let address = sqlx::query_scalar!(
        "select email from users where id = $1 and not email_verified",
        actor.id.0
    );
    Ok(match address.fetch_optional(&portal.lookups).await? {
        Some(address) if mail::is_on(portal).await? => {
            Some(address.map_or(Unreachable::NoAddress, Unreachable::Unverified))
        }
        _ => None,
    })
}

/// Mails a link to the new address. A verified one stays in force until that link is followed.
/// False if mail is off: then only an admin can verify it.
pub async fn propose(
    portal: &Portal,
    actor: &Actor,
    address: &str,
    password: &str,
) -> Result<bool> {
    let address = address.trim();
    check(&mut Checks::default(), address).finish()?;
    passwords::require_if_any(portal, actor, password).await?;
    let can_mail = mail::is_on(portal).await?;
    Attempts::at_mail(actor.id).count(portal).await.map_err(|error| match error {
        Error::TooManyAttempts { minutes } => refusal(
            "too_much_mail",
            format!("Several links have just been sent. Try again in {minutes} minutes"),
        ),
        other => other,
    })?;

    let mut tx = portal.db.begin().await?;
    match verified(&mut tx, actor.id).await? {
        None => store(&mut tx, actor.id, Some(address), false).await?,
        Some(present) if present == address => {
            return Err(Error::invalid("email", "This is your address already. Enter another"));
        }
        Some(_) if can_mail => {}
        Some(_) => {
            let remedy = "This portal sends no mail, so ask an admin to change your address";
            return Err(refusal("mail_is_off", remedy));
        }
    }
    if can_mail {
        let secret = links::issue(portal, &mut tx, Kind::Address, Some(actor.id), Some(address));
        let link = format!("{FOLDER}/{}", secret.await?);
        let body = &format!(
            "The account {} in Purser is to get its mail at this address. If it is yours, follow \
            the link within {VALID_DAYS} days. If not, ignore this message.",
            actor.name
        );
        let subject = "Confirm your address for Purser";
        let letter = Letter { to: address, subject, body, link: Some(&link) };
        mail::enqueue(&mut tx, portal, letter).await?;
    }
    tx.commit().await?;
    Ok(can_mail)
}

/// Returns the address that a link would confirm. Only its own user can use the link: otherwise
/// one careless click would give the address, and its invitations, to a stranger's account.
pub async fn proposed(portal: &Portal, actor: &Actor, secret: &str) -> Result<String> {
    let address = sqlx::query_scalar!(
        r#"select email as "email!" from sign_in_links
        where hash = $1 and user_id = $2 and kind = 'address' and expires_at > $3"#,
        digest(secret),
        actor.id.0,
        portal.now()
    );
    address.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("link"))
}

/// Confirms a new address. The old one is told, since the new one can reset the password.
pub async fn confirm(portal: &Portal, actor: &Actor, secret: &str) -> Result<()> {
    require_in_person(actor)?;
    let (address, can_mail) = (proposed(portal, actor, secret).await?, mail::is_on(portal).await?);
    let mut tx = portal.db.begin().await?;
    let earlier = verified(&mut tx, actor.id).await?;
    let used = sqlx::query!("delete from sign_in_links where hash = $1", digest(secret));
    if used.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Error::NotFound("link"));
    }
    store(&mut tx, actor.id, Some(&address), true).await?;
    if let Some(to) = earlier.as_deref().filter(|old| can_mail && *old != address) {
        let body = &format!(
            "Mail for the account {} now goes to {address}. If you did not ask for this, tell \
            your computing centre at once.",
            actor.name
        );
        let letter = Letter { to, subject: "Your address in Purser has changed", body, link: None };
        mail::enqueue(&mut tx, portal, letter).await?;
    }
    let action = acts::address_confirmed(&address);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}
