//! Encrypts the secrets that cannot be hashed, with a key that is kept outside the database: the
//! identity provider's client secret, and the keys of authenticator apps.

use std::sync::Arc;

use purser_domain::UserId;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use crate::{Actor, Error, Portal, Power, Result, journal};

const SEALED: &str = "sealed:1:";

/// Whose secret it is. One that is copied to another row does not open there.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    ClientSecret,
    Totp(UserId),
}

impl Purpose {
    fn label(self) -> Aad<String> {
        Aad::from(match self {
            Self::ClientSecret => "client secret".to_owned(),
            Self::Totp(user) => format!("totp {user}"),
        })
    }
}

/// Without a key, it stores secrets as they are.
#[derive(Clone, Default)]
pub struct Vault(Option<Arc<LessSafeKey>>);

impl Vault {
    /// From 64 hexadecimal digits.
    pub fn with_key(digits: &str) -> Option<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &hex::decode(digits).ok()?).ok()?;
        Some(Self(Some(Arc::new(LessSafeKey::new(key)))))
    }

    pub(crate) fn seal(&self, purpose: Purpose, secret: &str) -> Result<String> {
        let Some(key) = &self.0 else {
            return match secret.starts_with(SEALED) {
                true => Err(Error::invalid("", format!("A secret cannot begin with {SEALED}"))),
                false => Ok(secret.to_owned()),
            };
        };
        let (mut nonce, mut bytes) = ([0; NONCE_LEN], secret.as_bytes().to_vec());
        getrandom::fill(&mut nonce).map_err(Error::internal)?;
        key.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            purpose.label(),
            &mut bytes,
        )
        .map_err(Error::internal)?;
        Ok(format!("{SEALED}{}{}", hex::encode(nonce), hex::encode(bytes)))
    }

    pub(crate) fn open(&self, purpose: Purpose, stored: &str) -> Result<String> {
        let cause = "a stored secret does not open with this server's secrets.key";
        self.try_open(purpose, stored).ok_or_else(|| Error::internal(cause))
    }

    fn try_open(&self, purpose: Purpose, stored: &str) -> Option<String> {
        let Some(digits) = stored.strip_prefix(SEALED) else { return Some(stored.to_owned()) };
        let mut bytes = hex::decode(digits).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let secret = self.0.as_ref()?.open_in_place(nonce, purpose.label(), sealed).ok()?;
        String::from_utf8(secret.to_vec()).ok()
    }

    /// Whether it is stored as this vault would store it.
    fn is_own(&self, purpose: Purpose, stored: &str) -> bool {
        self.0.is_some() == stored.starts_with(SEALED) && self.try_open(purpose, stored).is_some()
    }
}

/// What to do about secrets that open with neither key.
#[derive(Clone, Copy, PartialEq)]
pub enum Lost {
    Refuse,
    Forget,
}

/// Brings every stored secret under the portal's key, from the `old` one or from none. Gives how
/// many were forgotten.
pub async fn reseal(portal: &Portal, actor: &Actor, old: &Vault, lost: Lost) -> Result<i64> {
    actor.require(Power::Administer)?;
    let mut tx = portal.db.begin().await?;
    let all = sqlx::query!(
        r#"with apps as (select user_id, secret from second_factors order by 1 for update),
        provider as (select client_secret from sign_in_policy for update)
        select user_id as "user?", secret as "secret!" from apps
        union all select null, client_secret from provider where client_secret is not null"#
    );
    let mut forgotten = 0;
    for row in all.fetch_all(&mut *tx).await? {
        let purpose = row.user.map_or(Purpose::ClientSecret, |it| Purpose::Totp(it.into()));
        if portal.vault.is_own(purpose, &row.secret) {
            continue;
        }
        let secret = old.try_open(purpose, &row.secret);
        let sealed = secret.map(|it| portal.vault.seal(purpose, &it)).transpose()?;
        if sealed.is_none() && lost == Lost::Refuse {
            let remedy = "The database's secrets were encrypted with a key that is not given. Name \
                it in secrets.key_file, or in secrets.old_key_file to replace it. If it is lost, \
                run `purser forget-secrets`";
            return Err(Error::conflict("wrong_secret_key", "key", remedy.to_owned()));
        }
        forgotten += i64::from(sealed.is_none());
        // Sessions end, or one that was waiting for a code would be let in without.
        let store = sqlx::query!(
            "with provider as (update sign_in_policy set client_secret = $2 where $1::int is null),
            kept as (update second_factors set secret = $2 where user_id = $1 and $2::text is not null),
            lost as (delete from second_factors where user_id = $1 and $2 is null)
            update users set sign_in_epoch = sign_in_epoch + 1 where id = $1 and $2 is null",
            row.user,
            sealed
        );
        store.execute(&mut *tx).await?;
    }
    if forgotten > 0 {
        let action = format!("Forgot the secrets whose key was lost: {forgotten}");
        journal::record(&mut tx, portal.now(), actor, &action).await?;
    }
    tx.commit().await?;
    Ok(forgotten)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_opens_only_with_its_key_and_in_its_own_row() {
        let [vault, other] = ["1", "2"].map(|it| Vault::with_key(&it.repeat(64)).unwrap());
        let [own, foreign] = [1, 2].map(|it| Purpose::Totp(UserId(it)));
        let sealed = vault.seal(own, "GEZD").unwrap();
        assert_ne!(sealed, vault.seal(own, "GEZD").unwrap());
        assert_eq!(vault.try_open(own, &sealed).unwrap(), "GEZD");
        for (vault, purpose) in [(&vault, foreign), (&other, own), (&Vault::default(), own)] {
            assert_eq!(vault.try_open(purpose, &sealed), None);
        }
        assert!(Vault::with_key(&"1".repeat(62)).is_none());
    }
}
