//! Lets admins list, retry and test outgoing mail, and drops old letters.

use chrono::{DateTime, Duration, Utc};
use purser_domain::text_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Handling, LIFETIME, Letter};
use crate::paging::{Page, Paging};
use crate::{Actor, Error, Portal, Power, Result, notices};

/// How long the recipient and subject of a letter stay listed.
const LISTED_FOR: Duration = Duration::days(30);

text_enum! {
    pub enum LetterState {
        Waiting = "waiting",
        Sent = "sent",
        /// The mail server would not take it. An admin can have it tried again.
        Refused = "refused",
        /// It grew stale, its recipient has gone, or an admin chose not to send it.
        Dropped = "dropped",
    }
}

purser_domain::text_schema!(LetterState);

pub async fn forget_old(portal: &Portal) -> Result<()> {
    let tidy = sqlx::query!(
        "with old as (delete from outbox where id in (
            select id from outbox where created_at <= $2 for update skip locked))
        update outbox set state = 'dropped', body = '', link = null, next_attempt_at = null,
            conversation = null, error = coalesce(error, 'It waited too long')
        where id in (
            select id from outbox
            where state in ('waiting', 'refused') and created_at <= $1 and created_at > $2
            for update skip locked)",
        portal.now() - LIFETIME,
        portal.now() - LISTED_FOR
    );
    tidy.execute(&portal.db).await?;
    Ok(())
}

/// A letter without its text.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ListedLetter {
    pub id: i64,
    pub to: String,
    pub subject: String,
    pub created_at: DateTime<Utc>,
    pub state: LetterState,
    pub attempts: i32,
    pub next_attempt_at: Option<DateTime<Utc>>,
    /// Why it has not gone out.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Filter {
    pub state: Option<LetterState>,
}

/// Lists the letters in the outbox, newest first.
pub async fn list(
    portal: &Portal,
    actor: &Actor,
    filter: &Filter,
    paging: &Paging,
) -> Result<Page<ListedLetter>> {
    actor.require(Power::Administer)?;
    let (before, before_id) = paging.position()?;
    let rows = sqlx::query!(
        "select id, recipient, subject, created_at, state, attempts, next_attempt_at, error
        from outbox
        where ($1::text is null or state = $1)
            and ($2::timestamptz is null or (created_at, id) < ($2, $3))
        order by created_at desc, id desc limit $4",
        filter.state.map(LetterState::as_str),
        before,
        before_id,
        paging.rows_to_fetch()
    );
    let letters = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        Ok(ListedLetter {
            id: row.id,
            to: row.recipient,
            subject: row.subject,
            created_at: row.created_at,
            state: row.state.parse().map_err(Error::internal)?,
            attempts: row.attempts,
            next_attempt_at: row.next_attempt_at,
            error: row.error,
        })
    });
    Ok(paging.by_position(letters.collect::<Result<_>>()?, |letter| (letter.created_at, letter.id)))
}

/// Makes all waiting and refused letters due now, and returns their number.
pub async fn retry(portal: &Portal, actor: &Actor) -> Result<i64> {
    actor.require(Power::Administer)?;
    let update = sqlx::query!(
        "update outbox set state = 'waiting', next_attempt_at = null where id in (
            select id from outbox where state in ('waiting', 'refused') for update skip locked)"
    );
    Ok(update.execute(&portal.db).await?.rows_affected() as i64)
}

/// Writes to the admin's own address, also while mail is off, and returns that address.
pub async fn send_test(portal: &Portal, actor: &Actor) -> Result<String> {
    actor.require(Power::Administer)?;
    super::switch::require_server(portal).await?;
    let Some(to) = notices::preferences::get(portal, actor).await?.address else {
        let message = "Your account has no verified mail address. Give it one first".to_owned();
        return Err(Error::Conflict { code: "no_address", field: None, message });
    };
    let body = "The mail server works. This link should lead back to the portal:";
    let letter = Letter { to: &to, subject: "A test from Purser", body, link: Some("/mail") };
    let handling = Handling { is_test: true, ..Handling::default() };
    super::enqueue_with(&mut *portal.db.acquire().await?, portal.now(), letter, handling).await?;
    Ok(to)
}
