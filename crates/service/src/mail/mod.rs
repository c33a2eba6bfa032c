//! Mail, through an outbox.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;

/// Mail that someone has just asked for, such as an invitation or a link to reset a password.
pub(crate) struct Letter<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    pub body: &'a str,
    /// A path of the portal, which follows the body as a whole address.
    pub link: Option<&'a str>,
}

/// Saved with the change that calls for it, and sent later.
pub(crate) async fn enqueue(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    letter: Letter<'_>,
) -> Result<()> {
    let insert = sqlx::query!(
        "insert into outbox (recipient, subject, body, link, created_at) values ($1, $2, $3, $4, $5)",
        letter.to,
        letter.subject,
        letter.body,
        letter.link,
        now
    );
    insert.execute(db).await?;
    Ok(())
}

/// Whether a letter would reach anyone.
pub async fn is_on(portal: &crate::Portal) -> Result<bool> {
    Ok(crate::settings::get(portal, "mail").await?.as_deref() == Some("on"))
}
