//! Limits how often something may be tried.

use std::net::IpAddr;

use chrono::Duration;
use purser_domain::UserId;
use sqlx::PgConnection;

use crate::{Error, Portal, Result};

pub const WINDOW: Duration = Duration::minutes(15);

/// What is counted, and how much of it a window allows.
pub struct Attempts {
    subject: String,
    limit: i32,
}

impl Attempts {
    pub fn for_name(name: &str) -> Self {
        // Hashed, because people type their password into the name field.
        let subject = format!("name {}", hex::encode(super::digest(&name.to_lowercase())));
        Self { subject, limit: 10 }
    }

    /// Generous, because a whole campus can share one address.
    pub fn from_address(address: IpAddr) -> Self {
        let address = match address.to_canonical() {
            // One machine can choose among all addresses of its /64.
            IpAddr::V6(it) => IpAddr::V6((it.to_bits() >> 64 << 64).into()),
            it => it,
        };
        Self { subject: format!("address {address}"), limit: 200 }
    }

    /// Apart from passwords, so that a busy login node locks nobody out of the pages.
    pub fn at_device_login(address: IpAddr) -> Self {
        let Self { subject, limit } = Self::from_address(address);
        Self { subject: format!("device {subject}"), limit }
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

    /// Counted before the check, so that attempts sent all at once are limited too.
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
}
