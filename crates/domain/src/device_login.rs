//! The messages that `sproject login` and the portal exchange.

use serde::{Deserialize, Serialize};

use crate::TokenId;

pub const MAX_NAME_CHARS: usize = 100;

/// The error code that tells a program to ask again.
pub const STILL_WAITING: &str = "authorization_pending";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeviceCodes {
    /// Collects the token. The program keeps it secret.
    pub device_code: String,
    /// For the person to type, such as `BCDF-GHJK`.
    pub user_code: String,
    /// Where they type it.
    pub verification_uri: String,
    /// Seconds for which both codes work.
    pub expires_in: u32,
    /// Seconds to wait between attempts to collect the token.
    pub interval: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeviceToken {
    pub id: TokenId,
    /// Who approved, and as whom the token acts.
    pub user: String,
    /// Shown this once; only its hash is kept.
    pub token: String,
}
