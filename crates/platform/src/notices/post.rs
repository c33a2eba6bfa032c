//! Puts notices in the outbox, one by one or as a daily digest.

use chrono::{DateTime, Duration, NaiveTime, Utc};
use purser_domain::amount::{counted, grouped};
use purser_domain::{Calendar, UserId};

use crate::mail::{self, Handling, Letter};
use crate::messages::Message;
use crate::portal::Tx;
use crate::{Portal, Result, local_time, rules, settings};

/// The hour of the daily digest, in the centre's zone. It holds the notices from before that hour.
pub const DIGEST_HOUR: i64 = 6;
const MOST_IN_A_DIGEST: usize = 50;
/// How many people one round handles. The rest wait for the next round.
const PEOPLE_AT_A_TIME: i64 = 200;

struct Due {
    id: i64,
    user: UserId,
    email: String,
    subject: Message,
    body: Message,
    link: String,
    is_daily: bool,
    timezone: Option<String>,
}

impl Due {
    /// Returns the subject and body, with times in the reader's zone.
    fn words(&self) -> (String, String) {
        let zone = local_time::zone_or_utc(self.timezone.as_deref());
        (self.subject.words(zone), self.body.words(zone))
    }
}

pub async fn post(portal: &Portal, tx: &mut Tx) -> Result<()> {
    let (now, is_on) = (portal.now(), mail::is_on(portal).await?);
    // While mail is off, fresh notices keep waiting, so that an admin can preview them.
    let portal_only = sqlx::query!(
        "update notices set awaits_mail = false where id in (
            select id from notices n where awaits_mail and (created_at <= $1
                or ($2 and not exists (select from mailable_notices where id = n.id)))
            for update skip locked)",
        now - mail::LIFETIME,
        is_on
    );
    portal_only.execute(&mut **tx).await?;
    if !is_on {
        return Ok(());
    }

    let calendar = rules::current(tx).await?.calendar;
    let due = sqlx::query_as!(
        Due,
        r#"with due as (select * from mailable_notices where not is_daily or created_at < $1)
        select id as "id!", user_id as "user!", email as "email!", subject as "subject!: Message",
            body as "body!: Message", link as "link!", is_daily as "is_daily!",
            (select coalesce(timezone, centre_zone()) from users where id = user_id) as timezone
        from due
        where user_id in (select user_id from due group by 1 order by min(id) limit $2)
        order by user_id, is_daily, id"#,
        last_digest_time(calendar, now),
        PEOPLE_AT_A_TIME
    );
    let due = due.fetch_all(&mut **tx).await?;
    if due.is_empty() {
        return Ok(());
    }

    let site = settings::public_url(portal).await?;
    for notices in due.chunk_by(|a, b| a.user == b.user && a.is_daily && b.is_daily) {
        let first @ Due { user, email: to, link, is_daily, .. } = &notices[0];
        let (subject, body) = &if *is_daily { digest(notices, &site) } else { first.words() };
        let letter = Letter { to, subject, body, link: (!is_daily).then_some(link) };
        let handling = Handling { user: Some(*user), thread: letter.link, ..Handling::default() };
        mail::enqueue_with(tx, now, letter, handling).await?;
    }
    let ids: Vec<i64> = due.iter().map(|notice| notice.id).collect();
    let posted = sqlx::query!("update notices set awaits_mail = false where id = any($1)", &ids);
    posted.execute(&mut **tx).await?;
    Ok(())
}

fn last_digest_time(calendar: Calendar, now: DateTime<Utc>) -> DateTime<Utc> {
    let hour = Duration::hours(DIGEST_HOUR);
    let day = (now.with_timezone(&calendar.0).naive_local() - hour).date();
    calendar.first_moment(day.and_time(NaiveTime::MIN) + hour)
}

/// Returns the subject and body of a daily digest.
fn digest(notices: &[Due], site: &str) -> (String, String) {
    let part = |notice: &Due| {
        let (subject, body) = notice.words();
        format!("* {subject}\n\n{body}\n{site}{}", notice.link)
    };
    let mut parts: Vec<String> = notices.iter().take(MOST_IN_A_DIGEST).map(part).collect();
    if notices.len() > parts.len() {
        let more = grouped((notices.len() - parts.len()) as i64);
        parts.push(format!("And {more} more: {site}/notices"));
    }
    let subject = format!("Your daily digest: {}", counted(notices.len() as i64, "notice"));
    (subject, parts.join("\n\n\n"))
}
