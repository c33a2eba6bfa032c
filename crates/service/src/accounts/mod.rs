//! People, and the ways in which they prove who they are.

pub mod links;
pub mod munge;
pub mod passwords;
pub mod people;
pub mod run_as;
pub mod sign_in;
pub mod tokens;

use sha2::{Digest, Sha256};

use crate::{Error, Portal, Result};

/// 256 random bits, as text.
pub fn new_secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(hex::encode(bytes))
}

fn digest(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

pub(crate) async fn forget_expired(portal: &Portal) -> Result<()> {
    let delete = sqlx::query!(
        "with links as (delete from sign_in_links where expires_at <= $1),
        credentials as (delete from used_credentials where used_at < $1 - interval '1 day'),
        attempts as (delete from sign_in_attempts where since <= $2)
        delete from sessions where expiry_date <= now()",
        portal.now(),
        portal.now() - sign_in::WINDOW
    );
    delete.execute(&portal.db).await?;
    Ok(())
}
