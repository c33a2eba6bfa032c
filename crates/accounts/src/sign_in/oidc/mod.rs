//! Signing on with OpenID Connect: the code flow, with PKCE.

mod id_token;
mod protocol;

use chrono::{DateTime, Duration, Utc};
use protocol::{Registration, Secrets};
use purser_domain::UserId;
use purser_platform::{Actor, Error, Portal, Result, settings};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::policy::{self, Provider};
use super::{SignedIn, identities, passwords};
use crate::refusal;

const TIME_AT_THE_PROVIDER: Duration = super::sessions::STRANGERS_LIFE;

/// Anyone can begin a sign-on, so the threads that wait for the provider are bounded.
static CALLERS: Semaphore = Semaphore::const_new(16);

/// What the browser's session keeps while its user is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    issuer: String,
    secrets: Secrets,
    began_at: DateTime<Utc>,
    /// Who is connecting their account, if this is no sign-in.
    connects: Option<UserId>,
}

/// The query with which the provider sends the browser back.
#[derive(Debug, Deserialize)]
pub struct Answer {
    state: Option<String>,
    code: Option<String>,
    error: Option<String>,
}

pub enum Outcome {
    SignedIn(SignedIn),
    Connected,
}

pub(crate) async fn redirect_uri(portal: &Portal) -> Result<String> {
    Ok(format!("{}/sign-on/callback", settings::public_url(portal).await?))
}

async fn registration(portal: &Portal) -> Result<Registration> {
    let stored = policy::stored(&portal.db).await?;
    Ok(Registration {
        client_secret: stored.open_client_secret(portal)?,
        provider: stored.provider.ok_or(Error::NotFound("identity provider"))?.0,
        redirect_uri: redirect_uri(portal).await?,
    })
}

/// Runs a blocking call to the provider. The inner error says what went wrong in that call.
async fn call<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<Result<T, String>> {
    let turn = CALLERS.acquire().await.map_err(Error::internal)?;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(Error::internal)
}

fn failed(provider: &Provider, cause: &str) -> Error {
    tracing::warn!("signing on at {} failed: {cause}", provider.issuer);
    let message = format!(
        "{} did not answer as it should. Try again; if that does not help, tell the centre, whose \
        log has the cause",
        provider.label
    );
    refusal("provider_failed", message)
}

/// Checks that the issuer publishes its metadata and keys.
pub(crate) async fn probe(provider: &Provider) -> Result<()> {
    let issuer = provider.issuer.clone();
    call(move || protocol::discover(&issuer).map(drop)).await?.map_err(|cause| {
        Error::invalid("issuer", format!("Check the issuer. It cannot be used: {cause}"))
    })
}

/// Begins a sign-on. Returns where to send the browser, and what its session has to keep.
pub async fn begin(portal: &Portal) -> Result<(String, Attempt)> {
    let registration = registration(portal).await?;
    let provider = registration.provider.clone();
    let asked = call(move || registration.ask()).await?;
    let (address, secrets) = asked.map_err(|cause| failed(&provider, &cause))?;
    Ok((
        address,
        Attempt { issuer: provider.issuer, secrets, began_at: portal.now(), connects: None },
    ))
}

/// Begins a sign-on that connects the identity to the actor's account.
pub async fn begin_connecting(
    portal: &Portal,
    actor: &Actor,
    password: &str,
) -> Result<(String, Attempt)> {
    passwords::require_if_any(portal, actor, password).await?;
    let (address, attempt) = begin(portal).await?;
    Ok((address, Attempt { connects: Some(actor.id), ..attempt }))
}

/// Finishes a sign-on. `attempt` comes from the browser's session; `visitor` is signed in there.
pub async fn finish(
    portal: &Portal,
    visitor: Option<&Actor>,
    attempt: Option<Attempt>,
    answer: Answer,
) -> Result<Outcome> {
    let registration = registration(portal).await?;
    let provider = registration.provider.clone();
    let attempt = attempt.filter(|attempt| {
        answer.state.as_ref() == Some(&attempt.secrets.state)
            && attempt.issuer == provider.issuer
            && portal.now() - attempt.began_at < TIME_AT_THE_PROVIDER
            && attempt.connects.is_none_or(|user| visitor.is_some_and(|actor| actor.id == user))
    });
    let Some(Attempt { secrets, connects, .. }) = attempt else {
        let message = format!(
            "This sign-on is too old, or did not begin in this browser. Begin again at {}",
            settings::public_url(portal).await?
        );
        return Err(refusal("stale_sign_on", message));
    };
    let code = match (answer.code, answer.error.as_deref()) {
        (Some(code), None) => code,
        (_, Some("access_denied")) => {
            let message = format!("The sign-on was cancelled or refused at {}", provider.label);
            return Err(refusal("sign_on_denied", message));
        }
        (_, error) => return Err(failed(&provider, &format!("no code, but {error:?}"))),
    };
    let claims = call(move || registration.redeem(code, secrets)).await?;
    let claims = claims.map_err(|cause| failed(&provider, &cause))?;
    if let Some(actor) = visitor.filter(|_| connects.is_some()) {
        identities::connect(portal, actor, &provider, &claims).await?;
        return Ok(Outcome::Connected);
    }
    identities::sign_in(portal, &Actor::system(), &provider, &claims).await.map(Outcome::SignedIn)
}
