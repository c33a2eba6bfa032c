//! Mail, through an outbox: a letter is saved with the change that calls for it, and sent later.

mod mailer;
pub mod outbox;
pub mod switch;

use chrono::{DateTime, Duration, Utc};
use purser_domain::UserId;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

pub use mailer::Mailer;

use crate::{Portal, Result, settings};

/// What has not gone out by then is stale, and is dropped.
pub(crate) const LIFETIME: Duration = Duration::days(7);
const SWITCH: &str = "mail";

/// Mail that someone has just asked for, such as an invitation or a link to reset a password.
pub(crate) struct Letter<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    pub body: &'a str,
    /// A path of the portal, which follows the body as a whole address. Only this part may hold
    /// a secret: nothing shows it.
    pub link: Option<&'a str>,
}

#[derive(Default)]
pub(crate) struct Handling<'a> {
    /// Whose notices it carries. It is sent only while the address is still theirs.
    pub user: Option<UserId>,
    /// Letters with the same word here are shown as one conversation.
    pub thread: Option<&'a str>,
    pub is_test: bool,
    pub conversation: Option<Conversation>,
}

/// What a letter of the help desk adds. Its headers hold a secret: nothing shows them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    /// What stands before the `@`.
    pub message_id: String,
    /// Whole ids, oldest first.
    pub references: Vec<String>,
    pub reply_to: Option<String>,
    /// The ids of a ticket's files, which are read when it is sent.
    pub files: Vec<i64>,
}

/// Saved with the change that calls for it, and sent later.
pub(crate) async fn enqueue(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    letter: Letter<'_>,
) -> Result<()> {
    enqueue_with(db, now, letter, Handling::default()).await
}

pub(crate) async fn enqueue_with(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    letter: Letter<'_>,
    handling: Handling<'_>,
) -> Result<()> {
    let insert = sqlx::query!(
        "insert into outbox (recipient, subject, body, link, created_at, user_id, thread, is_test,
            conversation)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        letter.to,
        letter.subject,
        letter.body,
        letter.link,
        now,
        handling.user as _,
        handling.thread,
        handling.is_test,
        handling.conversation.map(sqlx::types::Json) as _
    );
    insert.execute(db).await?;
    Ok(())
}

/// Whether a letter would reach anyone.
pub async fn is_on(portal: &Portal) -> Result<bool> {
    Ok(settings::get(portal, SWITCH).await?.as_deref() == Some("on"))
}
