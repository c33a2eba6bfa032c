//! Blocking requests to the identity provider. Nothing is cached, so new keys count at once.

use std::cell::Cell;
use std::time::Duration;

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreProviderMetadata,
};
use openidconnect::http::{Request, StatusCode, header};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, UserInfoUrl,
};
use purser_platform::checks::is_loopback;
use serde::{Deserialize, Serialize};
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::id_token;
use crate::sign_in::claims::Claims;
use crate::sign_in::policy::{Provider, is_private_channel};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// All that the portal needs of the token endpoint's reply.
#[derive(Deserialize)]
struct Tokens {
    id_token: Option<String>,
    access_token: String,
}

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

/// Formats an error with all its causes.
pub fn explained(error: impl std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

fn fetch(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    let address = request.uri().to_string();
    let Some(url) = Url::parse(&address).ok().filter(is_private_channel) else {
        return Err(ureq::Error::RequireHttpsOnly(address));
    };
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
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
    fn client(&self, metadata: CoreProviderMetadata) -> Result<Client, String> {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let id = ClientId::new(self.provider.client_id.clone());
        let secret = self.client_secret.clone().map(ClientSecret::new);
        Ok(CoreClient::from_provider_metadata(metadata, id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::new(self.redirect_uri.clone()).map_err(explained)?))
    }

    /// Builds the provider's sign-in address, and the secrets that check its answer.
    pub fn ask(&self) -> Result<(String, Secrets), String> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.provider.scopes.split_whitespace().filter(|scope| *scope != "openid");
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (address, state, nonce) = (self.client(discover(&self.provider.issuer)?)?)
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .url();
        Ok((address.into(), Secrets { state: state.into_secret(), nonce, verifier }))
    }

    /// Trades the code for tokens. The library sends the request, but a success is parsed here,
    /// since the library would refuse it for one loose claim, or for `"expires_in": "3600"`.
    fn exchange(
        &self,
        metadata: &CoreProviderMetadata,
        code: String,
        verifier: PkceCodeVerifier,
    ) -> Result<Tokens, String> {
        let (client, granted) = (self.client(metadata.clone())?, Cell::new(None));
        let fetch_and_keep = |request: HttpRequest| {
            let keep = |reply: &HttpResponse| {
                granted.set((reply.status() == StatusCode::OK).then(|| reply.body().clone()));
            };
            fetch(request).inspect(keep)
        };
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(explained)?;
        let refusal = exchange.set_pkce_verifier(verifier).request(&fetch_and_keep).err();
        let reply = granted.take().ok_or_else(|| refusal.map(explained).unwrap_or_default())?;
        serde_json::from_slice(&reply).map_err(explained)
    }

    /// Redeems an authorization code for the verified claims of its user.
    pub fn redeem(&self, code: String, secrets: Secrets) -> Result<Claims, String> {
        let metadata = discover(&self.provider.issuer)?;
        let tokens = self.exchange(&metadata, code, secrets.verifier)?;
        let token = tokens.id_token.ok_or("it sent no ID token")?;
        let mut claims = id_token::verify(&token, self, &metadata, &secrets.nonce)?;

        // Some providers put only the subject into the token.
        let is_complete =
            claims.text(&self.provider.claim).is_some() && claims.verified_address().is_some();
        if !is_complete && let Some(endpoint) = metadata.userinfo_endpoint() {
            match user_info(endpoint, &tokens.access_token) {
                Ok(more) if more.subject() == claims.subject() => claims.complete_with(more),
                Ok(_) => tracing::warn!("the provider gave the user info of another subject"),
                Err(cause) => tracing::warn!("the provider gave no user info: {cause}"),
            }
        }
        Ok(claims)
    }
}

fn user_info(endpoint: &UserInfoUrl, access_token: &str) -> Result<Claims, String> {
    let request = Request::get(endpoint.url().as_str())
        .header(header::ACCEPT, "application/json")
        .header(header::AUTHORIZATION, format!("Bearer {access_token}"));
    let reply = fetch(request.body(Vec::new()).map_err(explained)?).map_err(explained)?;
    match reply.status() {
        StatusCode::OK => serde_json::from_slice(reply.body()).map_err(explained),
        status => Err(format!("it answered {status}")),
    }
}
