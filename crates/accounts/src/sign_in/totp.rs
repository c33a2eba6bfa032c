//! Codes from an authenticator app (RFC 6238), and recovery codes for when its device is lost.

use purser_domain::UserId;
use purser_platform::messages::acts;
use purser_platform::portal::Tx;
use purser_platform::secrets::{digest, random};
use purser_platform::vault::Purpose;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use totp_rs::{Algorithm, Secret, TOTP};
use url::form_urlencoded;

use super::attempts::Attempts;
use super::{Proof, SecondStep, SignedIn, passwords};
use crate::{end_sessions, people, refusal};

const STEP_SECONDS: i64 = 30;
const RECOVERY_CODES: usize = 10;

/// What an app has to be told. It is stored only once a code has shown that the app knows it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TotpKey")]
pub struct Key {
    /// Base32.
    pub secret: String,
    /// The same as an `otpauth:` address, for a QR code.
    pub uri: String,
}

pub fn new_key(user: &str) -> Result<Key> {
    let secret = generator(random::<20>()?.into()).get_secret_base32();
    let user: String = form_urlencoded::byte_serialize(user.as_bytes()).collect();
    Ok(Key { uri: format!("otpauth://totp/Purser:{user}?secret={secret}&issuer=Purser"), secret })
}

fn generator(secret: Vec<u8>) -> TOTP {
    TOTP::new_unchecked(Algorithm::SHA1, 6, 0, STEP_SECONDS as u64, secret)
}

/// Removes spaces and hyphens, because apps show codes in groups.
fn compact(code: &str) -> String {
    code.replace(|c: char| c.is_whitespace() || c == '-', "").to_lowercase()
}

/// Finds the time step that this code belongs to, allowing for a clock that is one step off.
fn step_of(portal: &Portal, secret: &str, code: &str) -> Result<Option<i64>> {
    let bytes = Secret::Encoded(secret.to_owned()).to_bytes().ok();
    let bytes = bytes.filter(|bytes| (16..=64).contains(&bytes.len()));
    let remedy = || Error::invalid("secret", "Give the secret as 16 to 64 bytes in Base32");
    let (generator, code) = (generator(bytes.ok_or_else(remedy)?), compact(code));
    let now = portal.now().timestamp() / STEP_SECONDS;
    Ok((now - 1..=now + 1).find(|step| generator.check(&code, (step * STEP_SECONDS) as u64)))
}

pub struct Enrolled {
    /// Replaces the present session; all others end.
    pub signed_in: SignedIn,
    /// Shown this once.
    pub recovery_codes: Vec<String>,
}

pub async fn enrol(
    portal: &Portal,
    actor: &Actor,
    password: &str,
    secret: &str,
    code: &str,
) -> Result<Enrolled> {
    passwords::require_present(portal, actor, password).await?;
    store(portal, actor.id, secret, code).await
}

/// Sets up an authenticator app during sign-in, for staff who are required to have one.
pub async fn enrol_to_sign_in(
    portal: &Portal,
    session: SignedIn,
    secret: &str,
    code: &str,
) -> Result<Enrolled> {
    require_step(portal, session, SecondStep::Enrol).await?;
    store(portal, session.user, secret, code).await
}

async fn require_step(portal: &Portal, session: SignedIn, step: SecondStep) -> Result<()> {
    let due = session.second_step(portal).await?;
    due.filter(|due| due.0 == step).map(drop).ok_or(Error::NotSignedIn)
}

async fn store(portal: &Portal, user: UserId, secret: &str, code: &str) -> Result<Enrolled> {
    let remedy = "Enter the six digits that the app shows now. Check the clock of its device";
    let step = step_of(portal, secret, code)?.ok_or_else(|| Error::invalid("code", remedy))?;
    let recovery_codes =
        (0..RECOVERY_CODES).map(|_| recovery_code()).collect::<Result<Vec<_>>>()?;
    let hashes: Vec<Vec<u8>> = recovery_codes.iter().map(|code| digest(&compact(code))).collect();
    let mut tx = portal.db.begin().await?;
    let insert = sqlx::query!(
        "insert into second_factors values ($1, $2, $3, $4) on conflict do nothing",
        user.0,
        portal.vault.seal(Purpose::Totp(user), secret)?,
        step,
        &hashes
    );
    if insert.execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(refusal("has_totp", "An authenticator app is set up already. Remove it first"));
    }
    let epoch = end_sessions(&mut tx, user).await?;
    journal::note(&mut tx, portal.now(), (user, None), &acts::app_set_up()).await?;
    tx.commit().await?;
    let signed_in = SignedIn::new(portal, user, epoch, Proof::PasswordAndCode);
    Ok(Enrolled { signed_in, recovery_codes })
}

fn recovery_code() -> Result<String> {
    Ok(random::<8>()?.chunks(2).map(hex::encode).collect::<Vec<_>>().join("-"))
}

/// Uses up a code of the app or a recovery code. For the latter, gives how many are left.
async fn spend(portal: &Portal, user: UserId, code: &str) -> Result<Option<i32>> {
    let attempts = Attempts::at_code(user);
    attempts.count(portal).await?;
    let secret =
        sqlx::query_scalar!("select secret from second_factors where user_id = $1", user.0);
    let secret =
        secret.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("authenticator app"))?;
    let step = step_of(portal, &portal.vault.open(Purpose::Totp(user), &secret)?, code)?;
    let left = sqlx::query_scalar!(
        r#"update second_factors
        set last_step = coalesce($2, last_step), recovery_codes = array_remove(recovery_codes, $3)
        where user_id = $1 and (last_step < $2 or $3 = any(recovery_codes))
        returning cardinality(recovery_codes) as "left!""#,
        user.0,
        step,
        digest(&compact(code))
    );
    let mut tx = portal.db.begin().await?;
    let Some(left) = left.fetch_optional(&mut *tx).await? else {
        let remedy = match step {
            Some(_) => "This code has been used. Wait for the app's next one",
            None => "Enter the six digits that the app shows now, or an unused recovery code",
        };
        return Err(Error::invalid("code", remedy));
    };
    attempts.forget(&mut tx).await?;
    if step.is_none() {
        let action = acts::recovery_code_used(left);
        journal::note(&mut tx, portal.now(), (user, None), &action).await?;
    }
    tx.commit().await?;
    Ok(step.is_none().then_some(left))
}

/// Finishes a sign-in. After a recovery code, also gives how many of them are left.
pub async fn pass(
    portal: &Portal,
    session: SignedIn,
    code: &str,
) -> Result<(SignedIn, Option<i32>)> {
    require_step(portal, session, SecondStep::EnterCode).await?;
    let left = spend(portal, session.user, code).await?;
    Ok((SignedIn { proof: Proof::PasswordAndCode, ..session }, left))
}

/// Removes one's own app and returns a new session. Staff who need an app must set up another.
pub async fn remove_own(
    portal: &Portal,
    actor: &Actor,
    password: &str,
    code: &str,
) -> Result<SignedIn> {
    passwords::require_present(portal, actor, password).await?;
    spend(portal, actor.id, code).await?;
    let mut tx = portal.db.begin().await?;
    let epoch = delete(&mut tx, actor.id).await?;
    journal::record(&mut tx, portal.now(), actor, &acts::own_app_removed()).await?;
    tx.commit().await?;
    Ok(SignedIn::new(portal, actor.id, epoch, Proof::Password))
}

/// Removes the app of someone who has lost both the device and the recovery codes.
pub async fn reset(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    let user = people::id_of(portal, name).await?;
    if user == actor.id {
        return Err(refusal(
            "own_account",
            "Remove your own app on your account page, with a code",
        ));
    }
    let mut tx = portal.db.begin().await?;
    delete(&mut tx, user).await?;
    let action = acts::app_removed(name);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// Deletes the app and ends all sessions, or one that awaits a code would get in without it.
async fn delete(tx: &mut Tx, user: UserId) -> Result<i32> {
    let delete = sqlx::query!("delete from second_factors where user_id = $1", user.0);
    if delete.execute(&mut **tx).await?.rows_affected() == 0 {
        return Err(Error::NotFound("authenticator app"));
    }
    Attempts::at_code(user).forget(tx).await?;
    end_sessions(tx, user).await
}
