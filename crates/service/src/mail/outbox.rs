//! Empties the outbox, and shows admins what became of each letter.

use chrono::{DateTime, Duration, Utc};
use purser_domain::text_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mailer::{Mailer, Outgoing, Setback};
use super::{Handling, LIFETIME, Letter};
use crate::paging::{Page, Paging};
use crate::tickets::{delivery, files};
use crate::{Actor, Error, Portal, Power, Result, notices, settings};

const FIRST_RETRY: Duration = Duration::seconds(5);
const LONGEST_RETRY: Duration = Duration::minutes(15);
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

/// Sends all that is due. Stops at a sign that the mail server is away, and returns it.
///
/// A letter's row stays locked while it is sent, so no other server takes it, and a server that
/// dies lets go of it. Only a death between the sending and the commit sends it twice.
pub async fn deliver(portal: &Portal, mailer: &Mailer) -> Result<Option<String>> {
    loop {
        let mut tx = portal.db.begin().await?;
        let next = sqlx::query_as!(
            Outgoing,
            r#"select id, recipient, subject, body, thread, message_id, created_at, attempts,
                coalesce(link, (select link from outbox_links where letter_id = id)) as link,
                has_secret_link and not exists (select from outbox_links where letter_id = id)
                    as "lacks_its_link!",
                conversation as "conversation: _",
                user_id is not null and conversation is null as "carries_notices!",
                coalesce((select bool_or(not retired) from users u
                    where lower(email) = lower(recipient) and email_verified
                        and (o.user_id is null or u.id = o.user_id)), user_id is null)
                    as "is_wanted!"
            from outbox o
            where state = 'waiting' and coalesce(next_attempt_at <= $1, true) and created_at > $2
                and (is_test or exists (select from settings where name = $3 and value = 'on'))
            order by attempts, id limit 1 for update skip locked"#,
            portal.now(),
            portal.now() - LIFETIME,
            super::SWITCH
        );
        let Some(mut letter) = next.fetch_optional(&mut *tx).await? else {
            tx.commit().await?;
            return Ok(None);
        };
        let ids = letter.conversation.as_ref().map_or(&[][..], |it| &it.files);
        let files = files::carried(&mut tx, ids).await?;
        let is_due = letter.is_wanted && !letter.lacks_its_link;
        let outcome = match is_due && delivery::is_still_read(&mut tx, letter.id).await? {
            true if letter.unseal(&portal.vault).is_none() => {
                Some(Err((Setback::Deferred, "It was sealed with another secret key".to_owned())))
            }
            true => Some(mailer.send(&letter, &files, &settings::public_url(portal).await?).await),
            false => None,
        };
        let (state, error) = match &outcome {
            None if letter.lacks_its_link => {
                (LetterState::Dropped, Some("Backups hold no one-time links. It needs a new one"))
            }
            None if letter.is_wanted => {
                (LetterState::Dropped, Some("Its reader has lost the ticket"))
            }
            None => (LetterState::Dropped, Some("Its user is disabled, or has another address")),
            Some(Ok(())) => (LetterState::Sent, None),
            Some(Err((Setback::Refused, cause))) => (LetterState::Refused, Some(cause.as_str())),
            Some(Err((_, cause))) => (LetterState::Waiting, Some(cause.as_str())),
        };
        let update = sqlx::query!(
            "update outbox set state = $2, error = left($3, 500), attempts = attempts + 1,
                next_attempt_at = $4, body = case when $5 then '' else body end,
                link = case when not $5 then link end,
                conversation = case when not $5 then conversation end
            where id = $1",
            letter.id,
            state.as_str(),
            error,
            (state == LetterState::Waiting).then(|| portal.now() + pause_after(letter.attempts)),
            matches!(state, LetterState::Sent | LetterState::Dropped)
        );
        update.execute(&mut *tx).await?;
        tx.commit().await?;
        if state == LetterState::Refused {
            delivery::note_refusal(portal, letter.thread.as_deref(), &letter.recipient).await?;
        }
        if let Some(Err((Setback::Outage, cause))) = outcome {
            return Ok(Some(cause));
        }
    }
}

fn pause_after(earlier_attempts: i32) -> Duration {
    (FIRST_RETRY * (1 << earlier_attempts.min(16))).min(LONGEST_RETRY)
}

pub(crate) async fn forget_old(portal: &Portal) -> Result<()> {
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

/// Newest first.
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
    Ok(paging.by_position(letters.collect::<Result<_>>()?, |it| (it.created_at, it.id)))
}

/// After a repair: makes all that waits or was refused due now, and tells how many that is.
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
