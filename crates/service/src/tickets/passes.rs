//! Each letter of the desk carries a pass, which lets its reader answer by mail.

use hmac::{Hmac, KeyInit, Mac};
use purser_domain::UserId;
use sha2::Sha256;
use sqlx::PgConnection;

use crate::accounts::new_secret;
use crate::{Error, Result};

const SIGNATURE_BYTES: usize = 10;

/// Shows that a letter about this ticket went to this person, at their present address. It stands
/// in the reply address and in the Message-ID, as `t12u7k` and a signature.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pass {
    pub ticket: i64,
    /// 0 for someone without an account.
    pub user: UserId,
    signature: Vec<u8>,
}

pub(super) struct Signer(Hmac<Sha256>);

impl Signer {
    pub async fn read(db: &mut PgConnection) -> Result<Self> {
        let insert = sqlx::query!(
            "insert into settings values ('desk_secret', $1) on conflict do nothing",
            new_secret()?
        );
        insert.execute(&mut *db).await?;
        let secret = sqlx::query_scalar!("select value from settings where name = 'desk_secret'");
        let secret = secret.fetch_one(db).await?;
        Ok(Self(Hmac::new_from_slice(secret.as_bytes()).map_err(Error::internal)?))
    }

    fn mac(&self, ticket: i64, user: UserId, address: &str) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{ticket} {user} {}", address.to_lowercase()))
    }

    pub fn pass(&self, ticket: i64, user: UserId, address: &str) -> String {
        let signature = self.mac(ticket, user, address).finalize().into_bytes();
        format!("t{ticket}u{user}k{}", hex::encode(&signature[..SIGNATURE_BYTES]))
    }

    pub fn accepts(&self, pass: &Pass, address: &str) -> bool {
        self.mac(pass.ticket, pass.user, address).verify_truncated_left(&pass.signature).is_ok()
    }
}

impl Pass {
    /// In any letter case: mail servers change it.
    fn parse(word: &str) -> Option<Self> {
        let (ticket, rest) = word.strip_prefix(['t', 'T'])?.split_once(['u', 'U'])?;
        let (user, signature) = rest.split_once(['k', 'K'])?;
        let signature = hex::decode(signature).ok().filter(|it| it.len() == SIGNATURE_BYTES)?;
        Some(Self { ticket: ticket.parse().ok()?, user: UserId(user.parse().ok()?), signature })
    }

    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(Self::parse)
    }

    /// A quoted header must not hand one person's pass to the other readers.
    pub fn removed_from(text: &str) -> String {
        let is_gap = |c: char| !c.is_ascii_alphanumeric();
        let parts = text.split_inclusive(is_gap).map(|part| {
            let word = part.trim_end_matches(is_gap);
            if Self::parse(word).is_some() { &part[word.len()..] } else { part }
        });
        parts.collect()
    }
}
