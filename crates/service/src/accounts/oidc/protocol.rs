//! What is said to the provider. All of it blocks. Nothing is cached, so new keys count at once.

use std::time::Duration;

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::url::Url;
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ureq::tls::{RootCerts, TlsConfig};

use crate::accounts::identities::Claims;
use crate::accounts::policy::{Provider, is_private_channel};
use crate::checks::is_loopback;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The claims that no standard names, such as CILogon's `eppn`.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

type WholeIdToken = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

/// What ties the provider's answer to the browser that asked.
#[derive(Serialize, Deserialize)]
pub struct Secrets {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

/// The portal, as the provider knows it.
pub struct Registration {
    pub provider: Provider,
    pub client_secret: Option<String>,
    pub redirect_uri: String,
}

/// An error with all its causes.
fn explained(error: impl std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |it| it.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

fn fetch(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    let address = request.uri().to_string();
    let Some(url) = Url::parse(&address).ok().filter(is_private_channel) else {
        return Err(ureq::Error::RequireHttpsOnly(address));
    };
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(PATIENCE))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback(&url)))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    let agent = ureq::Agent::from(config.build());
    let response = match request.body().is_empty() {
        true => agent.run(request.map(drop)),
        false => agent.run(request),
    };
    let (parts, mut body) = response?.into_parts();
    Ok(HttpResponse::from_parts(parts, body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?))
}

pub fn discover(issuer: &str) -> Result<CoreProviderMetadata, String> {
    let issuer = IssuerUrl::new(issuer.to_owned()).map_err(explained)?;
    let metadata = CoreProviderMetadata::discover(&issuer, &fetch).map_err(explained)?;
    match is_private_channel(metadata.authorization_endpoint().url()) {
        true => Ok(metadata),
        false => Err("its authorization endpoint is not https".to_owned()),
    }
}

impl Registration {
    fn client(&self) -> Result<Client, String> {
        let metadata = discover(&self.provider.issuer)?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic =
            methods.is_none_or(|it| it.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.provider.client_id.clone());
        let secret = self.client_secret.clone().map(ClientSecret::new);
        Ok(CoreClient::from_provider_metadata(metadata, id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(self.redirect_uri.clone()).map_err(explained)?))
    }

    /// The address at which the provider asks who the visitor is.
    pub fn ask(&self) -> Result<(String, Secrets), String> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.provider.scopes.split_whitespace().filter(|it| *it != "openid");
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (address, state, nonce) = (self.client()?)
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.map(|it| Scope::new(it.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        Ok((address.into(), Secrets { state: state.into_secret(), nonce, verifier }))
    }

    /// The ID token's claims, once its signature, issuer, audience, expiry and nonce are checked.
    pub fn redeem(&self, code: String, secrets: Secrets) -> Result<Claims, String> {
        let client = self.client()?;
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(explained)?;
        let tokens =
            exchange.set_pkce_verifier(secrets.verifier).request(&fetch).map_err(explained)?;
        let token = tokens.id_token().ok_or("it sent no ID token")?.to_string();
        let token: WholeIdToken = token.parse().map_err(explained)?;
        let verified =
            token.claims(&client.id_token_verifier(), &secrets.nonce).map_err(explained)?;
        let mut claims = as_claims(verified)?;

        // Some providers put only the subject into the token.
        let is_complete =
            [&*self.provider.claim, "email"].iter().all(|it| claims.text(it).is_some());
        let subject = Some(verified.subject().clone());
        if !is_complete
            && let Ok(request) = client.user_info(tokens.access_token().clone(), subject)
        {
            match request.request::<OtherClaims, CoreGenderClaim, _>(&fetch) {
                Ok(more) => claims.complete_with(as_claims(&more)?),
                Err(error) => {
                    tracing::warn!("the provider gave no user info: {}", explained(error))
                }
            }
        }
        Ok(claims)
    }
}

fn as_claims(claims: &impl Serialize) -> Result<Claims, String> {
    serde_json::to_value(claims).and_then(serde_json::from_value).map_err(explained)
}
