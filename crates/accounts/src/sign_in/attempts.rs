//! Rate limits for passwords, codes and requests for mailed links.

use std::net::IpAddr;

use chrono::Duration;
use purser_domain::UserId;
use purser_platform::{Error, Portal, Result};
use sqlx::PgConnection;

pub const WINDOW: Duration = Duration::minutes(15);

/// What is counted, and how much of it a window allows.
pub struct Attempts {
    subject: String,
    limit: i32,
}

impl Attempts {
    /// Counts attempts at a name from all addresses. One address alone cannot reach this limit.
    pub fn for_name(name: &str) -> Self {
        // Hashed, because people type their password into the name field.
        let subject =
            format!("name {}", hex::encode(purser_platform::secrets::digest(&name.to_lowercase())));
        Self { subject, limit: 30 }
    }

    pub fn for_name_from(name: &str, address: Option<IpAddr>, is_busy: bool) -> Self {
        let origin = address.map(|address| Self::from_address(address).subject).unwrap_or_default();
        let subject = format!("{} {origin}", Self::for_name(name).subject);
        Self { subject, limit: if is_busy { 3 } else { 10 } }
    }

    /// Counts attempts from the owner's known browsers, an allowance that strangers cannot use up.
    pub fn for_name_as_owner(name: &str) -> Self {
        Self { subject: format!("{} owner", Self::for_name(name).subject), limit: 10 }
    }

    /// Many people can share one address, so exceeding this limit only tightens the other limits.
    pub fn from_address(address: IpAddr) -> Self {
        let address = match address.to_canonical() {
            // One machine can choose among all addresses of its /64.
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            other => other,
        };
        Self { subject: format!("address {address}"), limit: 200 }
    }

    pub fn at_reset(user: UserId, is_busy: bool) -> Self {
        Self { subject: format!("reset {user}"), limit: if is_busy { 1 } else { 5 } }
    }

    pub fn at_device_code(user: UserId) -> Self {
        Self { subject: format!("device code {user}"), limit: 10 }
    }

    pub fn at_code(user: UserId) -> Self {
        Self { subject: format!("code {user}"), limit: 5 }
    }

    pub fn at_mail(user: UserId) -> Self {
        Self { subject: format!("mail {user}"), limit: 5 }
    }

    /// Counts an attempt, and fails past the limit. Call it first, to limit parallel attempts too.
    pub async fn count(&self, portal: &Portal) -> Result<()> {
        let now = portal.now();
        let counted = sqlx::query!(
            "insert into sign_in_attempts as a values ($1, $2, 1)
            on conflict (subject) do update set
                attempts = case when a.since <= $3 then 1 else a.attempts + 1 end,
                since = case when a.since <= $3 then $2 else a.since end
            returning since, attempts",
            self.subject,
            now,
            now - WINDOW
        )
        .fetch_one(&portal.db)
        .await?;
        if counted.attempts <= self.limit {
            return Ok(());
        }
        let minutes = (counted.since + WINDOW - now).num_minutes().max(1) + 1;
        Err(Error::TooManyAttempts { minutes })
    }

    /// Counts an attempt, and tells whether it is past the limit.
    pub async fn is_one_too_many(&self, portal: &Portal) -> Result<bool> {
        match self.count(portal).await {
            Err(Error::TooManyAttempts { .. }) => Ok(true),
            counted => counted.map(|()| false),
        }
    }

    pub async fn take_one_back(&self, db: &mut PgConnection) -> Result<()> {
        let update = sqlx::query!(
            "update sign_in_attempts set attempts = attempts - 1 where subject = $1",
            self.subject
        );
        update.execute(db).await?;
        Ok(())
    }

    pub async fn forget(&self, db: &mut PgConnection) -> Result<()> {
        let delete = sqlx::query!("delete from sign_in_attempts where subject = $1", self.subject);
        delete.execute(db).await?;
        Ok(())
    }

    /// Forgets all attempts at this name, from any address.
    pub async fn forget_name(db: &mut PgConnection, name: &str) -> Result<()> {
        let delete = sqlx::query!(
            "delete from sign_in_attempts where starts_with(subject, $1)",
            Self::for_name(name).subject
        );
        delete.execute(db).await?;
        Ok(())
    }
}
