//! Signed reply tokens. Each letter from the desk carries one, so its reader can answer by mail.

use hmac::{Hmac, KeyInit, Mac};
use purser_domain::UserId;
use purser_platform::messages::acts;
use purser_platform::secrets::new_secret;
use purser_platform::vault::{Purpose, Vault};
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use sha2::Sha256;
use sqlx::PgConnection;

const SIGNATURE_BYTES: usize = 10;

/// Shows that a letter about this ticket went to this person, at their present address. It stands
/// in the reply address and in the Message-ID, as `t12u7k` and a signature.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReplyToken {
    pub ticket: i64,
    /// 0 for someone without an account.
    pub user: UserId,
    signature: Vec<u8>,
}

/// Signs reply tokens with the first secret, and accepts those signed with any of them.
pub struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    pub async fn read(db: &mut PgConnection, vault: &Vault) -> Result<Self> {
        let stored = sqlx::query_scalar!("select secret from desk_secrets order by id");
        let stored = stored.fetch_all(&mut *db).await?;
        let mut secrets = Vec::from_iter(
            stored.iter().filter_map(|sealed| vault.try_open(Purpose::DeskSecret, sealed)),
        );
        if secrets.is_empty() {
            secrets.push(new_secret()?);
            let sealed = vault.seal(Purpose::DeskSecret, &secrets[0])?;
            sqlx::query!("insert into desk_secrets (secret) values ($1)", sealed)
                .execute(db)
                .await?;
        }
        let keyed = secrets.iter().map(|secret| Hmac::new_from_slice(secret.as_bytes()));
        keyed.collect::<Result<_, _>>().map(Self).map_err(Error::internal)
    }

    pub fn token(&self, ticket: i64, user: UserId, address: &str) -> String {
        let signature = mac(&self.0[0], ticket, user, address).finalize().into_bytes();
        format!("t{ticket}u{user}k{}", hex::encode(&signature[..SIGNATURE_BYTES]))
    }

    pub(crate) fn accepts(&self, token: &ReplyToken, address: &str) -> bool {
        self.0.iter().any(|key| {
            mac(key, token.ticket, token.user, address)
                .verify_truncated_left(&token.signature)
                .is_ok()
        })
    }
}

fn mac(key: &Hmac<Sha256>, ticket: i64, user: UserId, address: &str) -> Hmac<Sha256> {
    key.clone().chain_update(format!("{ticket} {user} {}", address.to_lowercase()))
}

/// Voids every reply token that has been given out. The next letter makes a new secret.
pub async fn replace_secret(portal: &Portal, actor: &Actor) -> Result<()> {
    actor.require(Power::Administer)?;
    let mut tx = portal.db.begin().await?;
    sqlx::query!("delete from desk_secrets").execute(&mut *tx).await?;
    let action = &acts::desk_secret_replaced();
    journal::record(&mut tx, portal.now(), actor, action).await?;
    Ok(tx.commit().await?)
}

impl ReplyToken {
    /// Parses a token in any letter case, because mail servers change the case.
    fn parse(word: &str) -> Option<Self> {
        let (ticket, rest) = word.strip_prefix(['t', 'T'])?.split_once(['u', 'U'])?;
        let (user, signature) = rest.split_once(['k', 'K'])?;
        let signature =
            hex::decode(signature).ok().filter(|bytes| bytes.len() == SIGNATURE_BYTES)?;
        Some(Self { ticket: ticket.parse().ok()?, user: UserId(user.parse().ok()?), signature })
    }

    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(Self::parse)
    }

    /// Strips tokens from a text, so that a quoted header does not leak one to other readers.
    pub fn removed_from(text: &str) -> String {
        let is_gap = |c: char| !c.is_ascii_alphanumeric();
        let parts = text.split_inclusive(is_gap).map(|part| {
            let word = part.trim_end_matches(is_gap);
            if Self::parse(word).is_some() { &part[word.len()..] } else { part }
        });
        parts.collect()
    }
}
