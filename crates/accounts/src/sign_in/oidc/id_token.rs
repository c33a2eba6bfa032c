//! Checks an ID token, and gives its claims.
//!
//! `openidconnect` refuses a whole token for one claim of an unexpected type, even one that nobody
//! reads, and its features excuse only booleans and dates. So it is shown just the claims that
//! decide whether the token is valid, and the signature is checked over the token as it came.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use openidconnect::core::{CoreIdToken, CoreIdTokenVerifier, CoreJsonWebKey, CoreProviderMetadata};
use openidconnect::{ClientId, JsonWebKey, JwsSigningAlgorithm, Nonce};
use serde_json::{Map, Value};

use super::protocol::{Registration, explained};
use crate::sign_in::claims::Claims;

/// The claims that decide whether a token is valid, besides the subject.
const DECISIVE: [&str; 5] = ["iss", "aud", "exp", "iat", "nonce"];

/// Checks the signature, issuer, audience, expiry and nonce.
pub fn verify(
    token: &str,
    registration: &Registration,
    metadata: &CoreProviderMetadata,
    nonce: &Nonce,
) -> Result<Claims, String> {
    let [header, payload, signature] = token.split('.').collect::<Vec<_>>()[..] else {
        return Err("its ID token is not a signed JWT. Turn its encryption off".to_owned());
    };
    let claims: Claims =
        serde_json::from_slice(&BASE64.decode(payload).map_err(explained)?).map_err(explained)?;
    let mut decisive = Map::clone(&claims.0);
    decisive.retain(|claim, _| DECISIVE.contains(&claim.as_str()));
    decisive.insert("sub".to_owned(), claims.subject().ok_or("it named no subject")?.into());
    let decisive = BASE64.encode(Value::Object(decisive).to_string());
    let trimmed: CoreIdToken =
        format!("{header}.{decisive}.{signature}").parse().map_err(explained)?;

    let verifier = CoreIdTokenVerifier::new_public_client(
        ClientId::new(registration.provider.client_id.clone()),
        metadata.issuer().clone(),
        metadata.jwks().clone(),
    );
    let algorithm = trimmed.signing_alg().map_err(explained)?;
    if !metadata.id_token_signing_alg_values_supported().contains(algorithm) {
        return Err(format!("it signed with {algorithm:?}, which it does not announce"));
    }
    let key = match (algorithm.uses_shared_secret(), registration.client_secret.as_deref()) {
        (false, _) => trimmed.signing_key(&verifier).map_err(explained)?.clone(),
        (true, Some(secret)) => CoreJsonWebKey::new_symmetric(secret.into()),
        (true, None) => return Err("it signed with a client secret, but none is set".to_owned()),
    };
    let (signed, signature) = (format!("{header}.{payload}"), BASE64.decode(signature));
    key.verify_signature(algorithm, signed.as_bytes(), &signature.map_err(explained)?)
        .map_err(explained)?;

    // The signature has just been checked, and does not fit the trimmed token.
    trimmed.claims(&verifier.insecure_disable_signature_check(), nonce).map_err(explained)?;
    Ok(claims)
}

#[cfg(test)]
mod tests {
    use openidconnect::JsonWebKeySet;
    use ring::hmac;
    use ring::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;
    use crate::sign_in::policy::Provider;

    const ISSUER: &str = "https://id.example.edu";

    fn key(seed: u8) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
    }

    fn unsigned(algorithm: &str, changes: &Value) -> String {
        let mut claims = json!({
            "iss": ISSUER, "aud": "purser", "sub": "7", "nonce": "once", "iat": 0, "exp": 1_u64 << 33,
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        [json!({ "alg": algorithm }), claims].map(|part| BASE64.encode(part.to_string())).join(".")
    }

    fn signed(key: &Ed25519KeyPair, changes: &Value) -> String {
        let text = unsigned("EdDSA", changes);
        format!("{text}.{}", BASE64.encode(key.sign(text.as_bytes())))
    }

    /// The provider's key is number 1.
    fn check(token: &str, announced: &[&str], secret: Option<&str>) -> Result<Claims, String> {
        let public = BASE64.encode(key(1).public_key());
        let public = json!({ "kty": "OKP", "crv": "Ed25519", "x": public });
        let metadata = json!({
            "issuer": ISSUER, "authorization_endpoint": ISSUER, "jwks_uri": ISSUER,
            "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": announced,
        });
        let metadata = serde_json::from_value::<CoreProviderMetadata>(metadata).unwrap();
        let keys = JsonWebKeySet::new(vec![serde_json::from_value(public).unwrap()]);
        let provider = json!({
            "label": "", "issuer": ISSUER, "client_id": "purser", "scopes": "", "claim": "",
            "creates_users": true,
        });
        let registration = Registration {
            provider: serde_json::from_value::<Provider>(provider).unwrap(),
            client_secret: secret.map(str::to_owned),
            redirect_uri: String::new(),
        };
        verify(token, &registration, &metadata.set_jwks(keys), &Nonce::new("once".to_owned()))
    }

    #[test]
    fn claims_in_loose_forms_do_not_spoil_a_token() {
        let loose = json!({
            "sub": 7, "amr": "pwd", "acr": 1, "auth_time": "2030-01-01T00:00:00Z",
            "updated_at": "1893456000", "address": "1 Main Street", "locale": ["en"], "gender": 0,
            "phone_number_verified": "no", "email": ["ada@example.edu"], "email_verified": "true",
        });
        let claims = check(&signed(&key(1), &loose), &["EdDSA"], None).unwrap();
        assert_eq!(claims.subject().unwrap(), "7");
        assert_eq!(claims.verified_address(), Some("ada@example.edu"));
    }

    #[test]
    fn a_token_for_another_time_party_or_request_is_refused() {
        for (change, cause) in [
            (json!({ "iss": "https://other.example" }), "issuer"),
            (json!({ "aud": "other" }), "audience"),
            (json!({ "aud": ["purser", "other"] }), "audience"),
            (json!({ "exp": 1 }), "Expired"),
            (json!({ "nonce": "twice" }), "nonce"),
            (json!({ "nonce": null }), "nonce"),
            (json!({ "sub": "" }), "subject"),
        ] {
            let error = check(&signed(&key(1), &change), &["EdDSA"], None).unwrap_err();
            assert!(error.contains(cause), "{change}: {error}");
        }
    }

    #[test]
    fn the_signature_covers_every_claim_and_is_the_providers() {
        let (all, plain) = (["EdDSA", "HS256", "none"], &json!({}));
        let good = signed(&key(1), plain);
        let changed = unsigned("EdDSA", &json!({ "preferred_username": "admin" }));
        for token in [
            signed(&key(2), plain),
            format!("{changed}.{}", good.rsplit('.').next().unwrap()),
            format!("{}.", unsigned("none", plain)),
            format!("{}.", unsigned("EdDSA", plain)),
        ] {
            assert!(check(&token, &all, Some("secret")).is_err(), "{token}");
        }
        assert!(check(&good, &all, Some("secret")).is_ok());
        assert!(check(&good, &["RS256"], None).unwrap_err().contains("does not announce"));
    }

    #[test]
    fn a_shared_secret_signs_only_for_a_client_that_has_it() {
        let text = unsigned("HS256", &json!({}));
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"secret"), text.as_bytes());
        let token = format!("{text}.{}", BASE64.encode(tag));
        let outcomes =
            [Some("secret"), Some("other"), None].map(|secret| check(&token, &["HS256"], secret));
        assert_eq!(outcomes.map(|outcome| outcome.is_ok()), [true, false, false]);
    }
}
