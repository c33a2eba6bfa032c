//! Mail, through an outbox: a letter is saved with the change that calls for it, and sent later.

pub mod mailer;
pub mod outbox;
pub mod switch;

use chrono::{DateTime, Duration, Utc};
pub use mailer::Mailer;
use purser_domain::UserId;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::vault::{Purpose, Vault};
use crate::{Portal, Result, settings};

/// Mail that is still unsent after this long is dropped as stale.
pub const LIFETIME: Duration = Duration::days(7);
pub const SWITCH: &str = "mail";

/// Mail that someone has just asked for, such as an invitation or a link to reset a password.
pub struct Letter<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    pub body: &'a str,
    /// A path of the portal, which follows the body as a whole address. Only this part may hold
    /// a secret, and only with [`enqueue`].
    pub link: Option<&'a str>,
}

#[derive(Default)]
pub struct Handling<'a> {
    /// The user whose notices it carries. It is sent only while the address is still theirs.
    pub user: Option<UserId>,
    /// Letters with the same word here are shown as one conversation.
    pub thread: Option<&'a str>,
    pub is_test: bool,
    pub conversation: Option<Conversation>,
}

/// The extra data of a help desk letter. Its headers hold a secret, so they are never shown.
#[derive(Serialize, Deserialize)]
pub struct Conversation {
    /// The part of the `Message-ID` before the `@`.
    pub message_id: String,
    /// The complete ids of earlier messages, oldest first.
    pub references: Vec<String>,
    pub reply_to: Option<String>,
    /// The ids of a ticket's files, which are read when it is sent.
    pub files: Vec<i64>,
}

impl Conversation {
    /// Encrypts the headers that hold a secret, for storage in the outbox.
    pub fn sealed(self, vault: &Vault) -> Result<Self> {
        let seal = |text: &str| vault.seal(Purpose::Letter, text);
        let reply_to = self.reply_to.as_deref().map(seal).transpose()?;
        Ok(Self { message_id: seal(&self.message_id)?, reply_to, ..self })
    }
}

/// Adds a letter to the outbox. Its link is encrypted, and left out of backups.
pub async fn enqueue(db: &mut PgConnection, portal: &Portal, letter: Letter<'_>) -> Result<()> {
    let link = letter.link.map(|link| portal.vault.seal(Purpose::Letter, link)).transpose()?;
    insert(db, portal.now(), Letter { link: None, ..letter }, Handling::default(), link).await
}

pub async fn enqueue_with(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    letter: Letter<'_>,
    handling: Handling<'_>,
) -> Result<()> {
    insert(db, now, letter, handling, None).await
}

async fn insert(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    letter: Letter<'_>,
    handling: Handling<'_>,
    sealed_link: Option<String>,
) -> Result<()> {
    let insert = sqlx::query!(
        "with letter as (
            insert into outbox (recipient, subject, body, link, created_at, user_id, thread, is_test,
                conversation, has_secret_link)
            values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10::text is not null) returning id)
        insert into outbox_links select id, $10 from letter where $10 is not null",
        letter.to,
        letter.subject,
        letter.body,
        letter.link,
        now,
        handling.user as _,
        handling.thread,
        handling.is_test,
        handling.conversation.map(sqlx::types::Json) as _,
        sealed_link
    );
    insert.execute(db).await?;
    Ok(())
}

/// Whether an admin has switched mail on.
pub async fn is_on(portal: &Portal) -> Result<bool> {
    Ok(settings::get(portal, SWITCH).await?.as_deref() == Some("on"))
}
