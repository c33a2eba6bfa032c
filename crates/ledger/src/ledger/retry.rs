//! Makes a request that moves credit safe to send twice.

use purser_domain::AllocationId;
use purser_platform::checks::Checks;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Result};

/// A key that the caller picked, and the request that it stands for. Use it under the project's
/// lock, so that a double click finds its first half committed.
pub(super) struct Retry<'a> {
    actor: &'a Actor,
    key: Option<&'a str>,
    request: String,
}

impl<'a> Retry<'a> {
    pub fn new(actor: &'a Actor, key: Option<&'a str>, request: String) -> Result<Self> {
        if let Some(key) = key {
            Checks::default().name("retry_key", key).finish()?;
        }
        Ok(Self { actor, key, request })
    }

    /// The allocation that the request changed, if it has been carried out.
    pub async fn earlier(&self, tx: &mut Tx) -> Result<Option<AllocationId>> {
        let Some(key) = self.key else { return Ok(None) };
        let earlier = sqlx::query!(
            "select request, allocation_id from retry_keys where actor_id = $1 and key = $2",
            self.actor.id.0,
            key
        );
        match earlier.fetch_optional(&mut **tx).await? {
            Some(earlier) if earlier.request != self.request => Err(reused()),
            earlier => Ok(earlier.map(|row| row.allocation_id.into())),
        }
    }

    pub async fn remember(&self, tx: &mut Tx, allocation: AllocationId) -> Result<()> {
        let Some(key) = self.key else { return Ok(()) };
        let insert = sqlx::query!(
            "insert into retry_keys values ($1, $2, $3, $4) on conflict do nothing",
            self.actor.id.0,
            key,
            self.request,
            allocation.0
        );
        if insert.execute(&mut **tx).await?.rows_affected() == 1 { Ok(()) } else { Err(reused()) }
    }
}

fn reused() -> Error {
    let message = "An earlier request with other values was booked under the same retry key. \
        Check the statement, then send this one again with a new key or from a fresh form";
    Error::Conflict { code: "retry_key_reused", field: None, message: message.to_owned() }
}
