//! The rules of signing in, and what each user signs in with.

use purser_service::Result;
use purser_service::accounts::people::email;
use purser_service::accounts::sign_in::policy::{Policy, Provider};
use purser_service::accounts::sign_in::{identities, passwords, policy, totp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::route::{Nothing, Route, route, whole};

#[derive(Deserialize, JsonSchema)]
struct ProviderChange {
    #[serde(flatten)]
    provider: Provider,
    /// If left out, the stored one stays, and so must issuer and client. Empty for none.
    client_secret: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NewAddress {
    email: String,
    /// If you have one.
    #[serde(default)]
    current_password: String,
}

#[derive(Serialize, JsonSchema)]
struct ProposedAddress {
    /// If not, mail is off, and only an admin can verify the address.
    mailed: bool,
}

#[derive(Deserialize, JsonSchema)]
struct LinkSecret {
    /// The last part of the link that was mailed.
    secret: String,
}

#[derive(Deserialize, JsonSchema)]
struct PasswordChange {
    current_password: String,
    password: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewTotp {
    current_password: String,
    /// Base32.
    secret: String,
    /// What the app shows for it now.
    code: String,
}

#[derive(Serialize, JsonSchema)]
struct RecoveryCodes {
    /// Shown this once. Each stands in for the app one time.
    recovery_codes: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct TotpRemoval {
    current_password: String,
    /// Of the app, or a recovery code.
    code: String,
}

async fn set_provider(Call { portal, actor, .. }: Call, new: ProviderChange) -> Result<Policy> {
    policy::set_provider(&portal, &actor, &new.provider, new.client_secret.as_deref()).await?;
    policy::get(&portal, &actor).await
}

async fn enrol(Call { portal, actor, .. }: Call, new: NewTotp) -> Result<RecoveryCodes> {
    let enrolled =
        totp::enrol(&portal, &actor, &new.current_password, &new.secret, &new.code).await?;
    Ok(RecoveryCodes { recovery_codes: enrolled.recovery_codes })
}

pub fn routes() -> Vec<Route> {
    vec![
        route("GET /sign-on", "Read the rules of signing in", async |call, _: Nothing| {
            policy::get(&call.portal, &call.actor).await
        }),
        route("PATCH /sign-on", "Switch passwords or the need for TOTP", async |call, rules| {
            policy::set_rules(&call.portal, &call.actor, rules).await?;
            policy::get(&call.portal, &call.actor).await
        }),
        route("PUT /sign-on/provider", "Set the OpenID Connect provider", set_provider),
        route("DELETE /sign-on/provider", "Remove the provider", async |call, _: Nothing| {
            policy::remove_provider(&call.portal, &call.actor).await
        }),
        route(
            "GET /users/{name}/identities",
            "List a user's identities",
            async |call, _: Nothing| {
                identities::list(&call.portal, &call.actor, call.name()).await.map(whole)
            },
        ),
        route("DELETE /identities/{id}", "Disconnect an identity", async |call, _: Nothing| {
            identities::disconnect(&call.portal, &call.actor, call.id::<i32, _>()?).await
        }),
        route(
            "DELETE /users/{name}/password",
            "Remove a user's password",
            async |call, _: Nothing| {
                passwords::remove(&call.portal, &call.actor, call.name()).await
            },
        ),
        route(
            "DELETE /users/{name}/totp",
            "Remove a lost authenticator",
            async |call, _: Nothing| totp::reset(&call.portal, &call.actor, call.name()).await,
        ),
        route("PUT /me/email", "Mail a link to your new address", async |call, new: NewAddress| {
            Ok(ProposedAddress {
                mailed: email::propose(
                    &call.portal,
                    &call.actor,
                    &new.email,
                    &new.current_password,
                )
                .await?,
            })
        }),
        route("POST /me/email/confirm", "Verify that address", async |call, link: LinkSecret| {
            email::confirm(&call.portal, &call.actor, &link.secret).await
        }),
        route("PUT /me/password", "Change your password", async |call, new: PasswordChange| {
            let changed =
                passwords::change(&call.portal, &call.actor, &new.current_password, &new.password);
            changed.await.map(drop)
        }),
        route(
            "POST /me/totp/key",
            "Make up a key for an authenticator",
            async |call, _: Nothing| totp::new_key(&call.actor.name),
        )
        .only_asks(),
        route("PUT /me/totp", "Set up your authenticator", enrol),
        route(
            "POST /me/totp/remove",
            "Remove your authenticator",
            async |call, proof: TotpRemoval| {
                totp::remove_own(&call.portal, &call.actor, &proof.current_password, &proof.code)
                    .await
                    .map(drop)
            },
        ),
    ]
}
