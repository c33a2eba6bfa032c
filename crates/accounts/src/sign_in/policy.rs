//! The ways in which people may sign in: passwords, an identity provider, or both.

use purser_platform::checks::{Checks, is_loopback};
use purser_platform::messages::{Message, acts};
use purser_platform::vault::Purpose;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgExecutor;
use sqlx::types::Json;
use url::Url;

use super::oidc;
use crate::{people, refusal};

pub const USUAL_CLAIM: &str = "preferred_username";
pub const USUAL_SCOPES: &str = "profile email";

/// An OpenID Connect provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// On the button: "Sign in with …".
    pub label: String,
    pub issuer: String,
    pub client_id: String,
    /// Beside `openid`, with spaces between them.
    pub scopes: String,
    /// The claim that holds the user's name on the cluster.
    pub claim: String,
    /// What the claim has to end in, such as `@example.edu`. It is no part of the name.
    pub suffix: Option<String>,
    /// Whether a name that the portal has not met gets an account.
    pub creates_users: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Policy {
    /// Whether passwords work.
    pub local_sign_in: bool,
    /// Whether staff who use a password need an authenticator app too.
    pub staff_totp: bool,
    pub provider: Option<Provider>,
    pub has_client_secret: bool,
    /// What to register with the provider.
    pub redirect_uri: String,
}

/// What the sign-in page offers.
#[derive(Clone, Debug)]
pub struct WaysIn {
    pub local_sign_in: bool,
    /// The identity provider's label.
    pub provider: Option<String>,
}

pub(crate) struct Stored {
    local_sign_in: bool,
    staff_totp: bool,
    pub provider: Option<Json<Provider>>,
    client_secret: Option<String>,
}

impl Stored {
    pub fn open_client_secret(&self, portal: &Portal) -> Result<Option<String>> {
        let sealed = self.client_secret.as_deref();
        sealed.map(|secret| portal.vault.open(Purpose::ClientSecret, secret)).transpose()
    }
}

pub(crate) async fn stored(db: impl PgExecutor<'_>) -> Result<Stored> {
    let row = sqlx::query_as!(
        Stored,
        r#"select local_sign_in, staff_totp, provider as "provider: _", client_secret
        from sign_in_policy"#
    );
    Ok(row.fetch_one(db).await?)
}

pub async fn ways_in(portal: &Portal) -> Result<WaysIn> {
    let Stored { local_sign_in, provider, .. } = stored(&portal.db).await?;
    Ok(WaysIn { local_sign_in, provider: provider.map(|json| json.0.label) })
}

pub(crate) async fn require_local_sign_in(portal: &Portal) -> Result<()> {
    match ways_in(portal).await? {
        WaysIn { local_sign_in: false, provider: Some(label) } => Err(refusal(
            "local_sign_in_is_off",
            format!("Passwords are switched off here. Everyone signs in with {label}"),
        )),
        _ => Ok(()),
    }
}

pub async fn get(portal: &Portal, actor: &Actor) -> Result<Policy> {
    actor.require(Power::Audit)?;
    let policy = stored(&portal.db).await?;
    Ok(Policy {
        local_sign_in: policy.local_sign_in,
        staff_totp: policy.staff_totp,
        provider: policy.provider.map(|json| json.0),
        has_client_secret: policy.client_secret.is_some(),
        redirect_uri: oidc::redirect_uri(portal).await?,
    })
}

/// What is left out stays as it is. Sessions that fall short of the new rules end.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct Rules {
    pub local_sign_in: Option<bool>,
    pub staff_totp: Option<bool>,
}

pub async fn set_rules(portal: &Portal, actor: &Actor, new: Rules) -> Result<()> {
    actor.require(Power::Administer)?;
    let mut tx = portal.db.begin().await?;
    sqlx::query!("select from sign_in_policy for update").execute(&mut *tx).await?;
    let old = stored(&mut *tx).await?;
    let local = new.local_sign_in.unwrap_or(old.local_sign_in);
    let totp = new.staff_totp.unwrap_or(old.staff_totp);
    if old.local_sign_in && !local {
        let refuse = |code, remedy| Err(Error::conflict(code, "local_sign_in", remedy));
        let Some(provider) = &old.provider else {
            return refuse("no_provider", "Set up an identity provider first".to_owned());
        };
        if !actor.is_system() && !people::by_id(&mut *tx, actor.id).await?.has_identity {
            let label = &provider.label;
            let remedy = format!("Connect your own account to {label} first, on your account page");
            return refuse("would_lock_out", remedy);
        }
    }
    sqlx::query!("update sign_in_policy set local_sign_in = $1, staff_totp = $2", local, totp)
        .execute(&mut *tx)
        .await?;
    let state = |is_on| if is_on { "on" } else { "off" };
    for (action, has_changed) in [
        (acts::local_sign_in_switched(state(local)), old.local_sign_in != local),
        (acts::staff_totp_switched(state(totp)), old.staff_totp != totp),
    ] {
        if has_changed {
            journal::record(&mut tx, portal.now(), actor, &action).await?;
        }
    }
    Ok(tx.commit().await?)
}

/// Whether secrets may be sent to this URL: over TLS, or without leaving the machine.
pub(crate) fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

impl Provider {
    pub fn check(&self, client_secret: Option<&str>) -> Result<()> {
        let is_usable = Url::parse(&self.issuer).is_ok_and(|url| {
            is_private_channel(&url) && url.query().is_none() && url.password().is_none()
        });
        let remedy = "Enter the issuer's https address, such as https://cilogon.org";
        let mut checks = Checks::default();
        checks
            .text("label", &self.label)
            .that(is_usable && self.issuer.len() <= 500, "issuer", remedy)
            .text("client_id", &self.client_id)
            .that(self.scopes.len() <= 500, "scopes", "Shorten the scopes to 500 characters")
            .name("claim", &self.claim);
        if let Some(suffix) = &self.suffix {
            checks.name("suffix", suffix);
        }
        let fits = client_secret.is_none_or(|secret| secret.len() <= 2000);
        checks.that(fits, "client_secret", "Enter a secret of up to 2,000 characters").finish()
    }

    pub fn is_same_client(&self, other: &Self) -> bool {
        (&self.issuer, &self.client_id) == (&other.issuer, &other.client_id)
    }
}

/// Runs the checks of [`set_provider`], except that for a lost secret. The provider has to answer,
/// except when the portal starts.
pub async fn check_provider(
    portal: &Portal,
    actor: &Actor,
    provider: &Provider,
    client_secret: Option<&str>,
) -> Result<()> {
    actor.require(Power::Administer)?;
    provider.check(client_secret)?;
    if actor.is_system() {
        return Ok(());
    }
    let old = stored(&portal.db).await?;
    if !old.provider.as_ref().is_some_and(|old| old.is_same_client(provider)) {
        require_passwords(&old)?;
    }
    oidc::probe(provider).await
}

/// Sets the identity provider. Without a `client_secret` the stored one stays, and so must the
/// issuer and client. An empty secret makes the portal a public client.
pub async fn set_provider(
    portal: &Portal,
    actor: &Actor,
    provider: &Provider,
    client_secret: Option<&str>,
) -> Result<()> {
    check_provider(portal, actor, provider, client_secret).await?;
    let old = stored(&portal.db).await?;
    let (old_provider, old_secret) = (old.provider.as_deref(), old.open_client_secret(portal)?);
    let is_same_client = old_provider.is_some_and(|old| old.is_same_client(provider));
    if old_secret.is_some() && client_secret.is_none() && !is_same_client {
        let remedy = "The stored client secret is that of another issuer or client id. Give the \
            new client's secret, or an empty one for a public client";
        return Err(Error::conflict("secret_would_be_lost", "client_secret", remedy.to_owned()));
    }
    let secret = client_secret.or(old_secret.as_deref()).filter(|secret| !secret.is_empty());
    if (old_provider, old_secret.as_deref()) == (Some(provider), secret) {
        return Ok(());
    }
    let Provider { label, issuer, client_id, claim, .. } = provider;
    let action = acts::provider_set(
        label,
        issuer,
        client_id,
        claim,
        provider.suffix.as_ref().map(acts::provider_suffix).unwrap_or_default(),
        if provider.creates_users {
            acts::provider_creates_users()
        } else {
            acts::provider_for_known_users()
        },
    );
    store_provider(portal, actor, Some(provider), secret, &action).await
}

/// Removes the provider. Its identities stay, and count again if the same issuer comes back.
pub async fn remove_provider(portal: &Portal, actor: &Actor) -> Result<()> {
    actor.require(Power::Administer)?;
    let old = stored(&portal.db).await?;
    require_passwords(&old)?;
    let Some(provider) = old.provider else { return Ok(()) };
    let action = acts::provider_removed(&provider.label);
    store_provider(portal, actor, None, None, &action).await
}

fn require_passwords(policy: &Stored) -> Result<()> {
    let remedy = "This provider is the only way in. Switch local sign-in on before you replace it";
    if policy.local_sign_in { Ok(()) } else { Err(refusal("would_lock_out", remedy)) }
}

async fn store_provider(
    portal: &Portal,
    actor: &Actor,
    provider: Option<&Provider>,
    client_secret: Option<&str>,
    action: &Message,
) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let update = sqlx::query!(
        "update sign_in_policy set provider = $1, client_secret = $2",
        provider.map(Json) as _,
        client_secret.map(|secret| portal.vault.seal(Purpose::ClientSecret, secret)).transpose()?
    );
    update.execute(&mut *tx).await?;
    journal::record(&mut tx, portal.now(), actor, action).await?;
    Ok(tx.commit().await?)
}
