//! The flags that set the ways of signing in. What they give is stored, as if an admin had.

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use purser_service::accounts::policy::{self, Provider, Rules, USUAL_CLAIM, USUAL_SCOPES};
use purser_service::{Actor, Portal};

#[derive(clap::Args)]
#[command(
    next_help_heading = "Signing in (also under Admin in the portal; a flag replaces what is set there)"
)]
pub struct SignOnFlags {
    /// An OpenID Connect provider, such as https://cilogon.org
    #[arg(long, value_name = "URL", env = "PURSER_OIDC_ISSUER", requires = "oidc_client_id")]
    oidc_issuer: Option<String>,
    /// The portal's name at the provider
    #[arg(long, value_name = "ID", env = "PURSER_OIDC_CLIENT_ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// Its secret. Prefer the variable: other users can read a command line
    #[arg(long, value_name = "SECRET", env = "PURSER_OIDC_CLIENT_SECRET", hide_env_values = true)]
    oidc_client_secret: Option<String>,
    /// Completes the button "Sign in with …"
    #[arg(
        long,
        value_name = "TEXT",
        env = "PURSER_OIDC_LABEL",
        default_value = "your institution"
    )]
    oidc_label: String,
    /// What to ask for beside openid
    #[arg(long, value_name = "SCOPES", env = "PURSER_OIDC_SCOPES", default_value = USUAL_SCOPES)]
    oidc_scopes: String,
    /// The claim that holds the user's name on the cluster
    #[arg(long, value_name = "CLAIM", env = "PURSER_OIDC_CLAIM", default_value = USUAL_CLAIM)]
    oidc_claim: String,
    /// What that claim has to end in, such as @example.edu; it is no part of the name
    #[arg(long, value_name = "TEXT", env = "PURSER_OIDC_SUFFIX")]
    oidc_suffix: Option<String>,
    /// Refuse names that the portal has not met
    #[arg(long, env = "PURSER_OIDC_KNOWN_USERS_ONLY")]
    oidc_known_users_only: bool,
    /// Whether passwords work
    #[arg(long, value_name = "on|off", env = "PURSER_LOCAL_SIGN_IN")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    local_sign_in: Option<bool>,
    /// Whether staff who use a password need an authenticator app too
    #[arg(long, value_name = "on|off", env = "PURSER_STAFF_TOTP")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    staff_totp: Option<bool>,
}

impl SignOnFlags {
    pub async fn apply(self, portal: &Portal) -> Result<()> {
        let system = &Actor::system();
        if let Some((issuer, client_id)) = self.oidc_issuer.zip(self.oidc_client_id) {
            let provider = Provider {
                label: self.oidc_label,
                issuer,
                client_id,
                scopes: self.oidc_scopes,
                claim: self.oidc_claim,
                suffix: self.oidc_suffix,
                creates_users: !self.oidc_known_users_only,
            };
            policy::set_provider(portal, system, &provider, self.oidc_client_secret.as_deref())
                .await
                .context("an --oidc flag cannot be used")?;
        }
        let rules = Rules { local_sign_in: self.local_sign_in, staff_totp: self.staff_totp };
        policy::set_rules(portal, system, rules).await.context("--local-sign-in cannot be off")
    }
}
