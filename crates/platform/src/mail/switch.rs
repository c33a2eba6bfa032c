//! Mail stays off until an admin has seen what would go out.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{LIFETIME, Mailer, SWITCH};
use crate::messages::{Message, acts};
use crate::{Actor, Error, Portal, Power, Result, journal, settings};

const SERVER: &str = "mail_server";
const SENDER: &str = "mail_from";
/// How many messages a preview spells out.
const SHOWN: i64 = 200;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MailStatus {
    pub on: bool,
    /// What the last server to start with `--smtp` was given, without the login.
    pub server: Option<String>,
    pub from: Option<String>,
    /// What links in mail begin with.
    pub public_url: String,
    /// Members and staff, and those of them who have a verified address.
    pub people: i64,
    pub reachable: i64,
    /// Letters in the outbox.
    pub waiting: i64,
    pub waiting_since: Option<DateTime<Utc>>,
    pub refused: i64,
}

/// What would go out if mail were switched on now.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MailPreview {
    /// Identifies this exact list. Pass it as `seen` to switch mail on.
    pub fingerprint: String,
    pub total: i64,
    pub recipients: i64,
    /// How many there are of each topic. A `letter` is one that waits in the outbox.
    pub topics: Vec<(String, i64)>,
    /// The newest 200.
    pub messages: Vec<PreviewedMessage>,
}

/// A message that would go out, without its link, which may hold a secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreviewedMessage {
    pub to: String,
    #[serde(deserialize_with = "crate::messages::read_in_utc")]
    pub subject: String,
    #[serde(deserialize_with = "crate::messages::read_in_utc")]
    pub body: String,
    /// It would be part of a daily digest.
    pub is_daily: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct MailSwitch {
    pub on: bool,
    /// To switch on: the `fingerprint` of the preview.
    pub seen: Option<String>,
    /// Drop what the preview lists, and mail only what happens from now on.
    #[serde(default)]
    pub drop_waiting: bool,
}

/// Stores the mail server and the sender, so that admins can see that mail is set up.
pub async fn announce(portal: &Portal, mailer: &Mailer) -> Result<()> {
    settings::set(portal, &Actor::system(), SERVER, &mailer.server).await?;
    settings::set(portal, &Actor::system(), SENDER, &mailer.from.to_string()).await
}

pub(super) async fn require_server(portal: &Portal) -> Result<()> {
    settings::get(portal, SERVER).await?.map(drop).ok_or_else(|| Error::Conflict {
        code: "no_mail_server",
        field: None,
        message: "No mail server is known. Start the portal with --smtp and --mail-from".to_owned(),
    })
}

pub async fn status(portal: &Portal, actor: &Actor) -> Result<MailStatus> {
    actor.require(Power::Administer)?;
    let counts = sqlx::query!(
        r#"select people as "people!", reachable as "reachable!", waiting as "waiting!",
            waiting_since, refused as "refused!"
        from (select count(*) as people,
                count(email) filter (where email_verified) as reachable
            from users where not retired and id in (
                select user_id from memberships
                union select user_id from user_roles where role <> 'scheduler')) u,
            (select count(*) filter (where state = 'waiting') as waiting,
                min(created_at) filter (where state = 'waiting') as waiting_since,
                count(*) filter (where state = 'refused') as refused
            from outbox where state in ('waiting', 'refused')) o"#
    );
    let counts = counts.fetch_one(&portal.db).await?;
    Ok(MailStatus {
        on: super::is_on(portal).await?,
        server: settings::get(portal, SERVER).await?,
        from: settings::get(portal, SENDER).await?,
        public_url: settings::public_url(portal).await?,
        people: counts.people,
        reachable: counts.reachable,
        waiting: counts.waiting,
        waiting_since: counts.waiting_since,
        refused: counts.refused,
    })
}

pub async fn preview(portal: &Portal, actor: &Actor) -> Result<MailPreview> {
    actor.require(Power::Administer)?;
    read_preview(&mut *portal.db.acquire().await?, portal.now()).await
}

async fn read_preview(db: &mut PgConnection, now: DateTime<Utc>) -> Result<MailPreview> {
    let preview = sqlx::query!(
        r#"with waiting as (
            select id, email as "to", topic, subject, body, is_daily, created_at
            from mailable_notices where created_at > $1
            union all
            select -id, recipient, 'letter', to_jsonb(subject), to_jsonb(body), false, created_at
            from outbox where state = 'waiting' and not is_test and created_at > $1)
        select count(*) as "total!", count(distinct "to") as "recipients!",
            left(encode(sha256(coalesce(string_agg(int8send(id), '' order by id), '')), 'hex'), 16)
                as "fingerprint!",
            to_jsonb(array(select jsonb_build_array(topic, count(*)) from waiting
                group by topic order by count(*) desc, topic)) as "topics!",
            to_jsonb(array(select to_jsonb(w) from waiting w
                order by created_at desc, abs(id) desc limit $2)) as "messages!"
        from waiting"#,
        now - LIFETIME,
        SHOWN
    );
    let preview = preview.fetch_one(db).await?;
    Ok(MailPreview {
        fingerprint: preview.fingerprint,
        total: preview.total,
        recipients: preview.recipients,
        topics: serde_json::from_value(preview.topics)?,
        messages: serde_json::from_value(preview.messages)?,
    })
}

pub async fn set(portal: &Portal, actor: &Actor, switch: &MailSwitch) -> Result<MailStatus> {
    actor.require(Power::Administer)?;
    if switch.on {
        require_server(portal).await?;
    }
    let mut tx = portal.db.begin().await?;
    let change = sqlx::query!(
        "insert into settings as s values ($1, $2)
        on conflict (name) do update set value = $2 where s.value <> $2",
        SWITCH,
        if switch.on { "on" } else { "off" }
    );
    if change.execute(&mut *tx).await?.rows_affected() == 1 {
        let action = match switch.on {
            true => release_waiting(&mut tx, portal.now(), switch).await?,
            false => acts::mail_off(),
        };
        journal::record(&mut tx, portal.now(), actor, &action).await?;
    }
    tx.commit().await?;
    status(portal, actor).await
}

/// Releases or drops the previewed mail, and returns the message for the audit log.
async fn release_waiting(
    db: &mut PgConnection,
    now: DateTime<Utc>,
    switch: &MailSwitch,
) -> Result<Message> {
    let preview = read_preview(db, now).await?;
    if switch.seen.as_ref() != Some(&preview.fingerprint) {
        let message = match switch.seen {
            None => "Look at the preview of what would go out, and give its fingerprint as seen",
            Some(_) => "What would go out has changed since you looked. Check the list again",
        };
        let message = message.to_owned();
        return Err(Error::Conflict { code: "preview_not_seen", field: None, message });
    }
    if !switch.drop_waiting {
        return Ok(acts::mail_on(preview.total));
    }
    let drop_all = sqlx::query!(
        "with unmailed as (update notices set awaits_mail = false where awaits_mail)
        update outbox set state = 'dropped', body = '', link = null, next_attempt_at = null,
            conversation = null, error = 'An admin chose not to send it'
        where state = 'waiting' and not is_test"
    );
    drop_all.execute(db).await?;
    Ok(acts::mail_on_afresh(preview.total))
}
