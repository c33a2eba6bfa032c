//! Random secrets, and the hashes under which they are stored.

use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// 256 random bits, as text.
pub fn new_secret() -> Result<String> {
    Ok(hex::encode(random::<32>()?))
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(bytes)
}

pub fn digest(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}
