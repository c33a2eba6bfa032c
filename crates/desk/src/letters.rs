//! Queues the help desk's outgoing mail, which recipients can answer by replying.

use purser_domain::UserId;
use purser_platform::mail::{Conversation, Handling, Letter};
use purser_platform::notices::Topic;
use purser_platform::{Result, mail};

use crate::news::News;
use crate::reply_tokens::Signer;
use crate::ticket::Ticket;
use crate::work::Work;

impl Work {
    /// Mails the news to the guest, and to those of these people who want this topic at once.
    pub async fn write(
        &mut self,
        ticket: &Ticket,
        (people, guest): (&[UserId], Option<&str>),
        news: &News,
    ) -> Result<()> {
        let known = sqlx::query!(
            r#"select id, email as "email!" from users
            where id = any($1) and email is not null and email_verified and not retired
                and not exists (select from notice_preferences
                    where user_id = id and topic = $2 and delivery <> 'at_once')
            order by id"#,
            people as _,
            news.topic.as_str()
        );
        let known = known.fetch_all(&mut *self.tx).await?.into_iter();
        let known = known.map(|row| (Some(UserId(row.id)), row.email));
        let recipients: Vec<_> = known.chain(guest.map(|guest| (None, guest.to_owned()))).collect();
        if recipients.is_empty() || !self.sends_mail || ticket.is_spam() {
            return Ok(());
        }
        let signer = Signer::read(&mut self.tx, &self.vault).await?;
        let subject = format!("[Ticket {}] {}", ticket.id, ticket.subject);
        let (thread, path) = (format!("ticket {}", ticket.id), ticket.path());
        for (user, to) in recipients {
            let their_own = sqlx::query_scalar!(
                "select mail_id from desk_mail join ticket_messages m on m.id = message_id
                where ticket_id = $1 and sender = lower($2) and not internal and mail_id like '%@%'
                order by m.id desc limit 1",
                ticket.id,
                to
            );
            let references = their_own.fetch_all(&mut *self.tx).await?;
            let token = signer.token(ticket.id, user.unwrap_or(UserId(0)), &to);
            let reply_to = self
                .desk
                .address
                .as_ref()
                .map(|address| address.replacen('@', &format!("+{token}@"), 1));
            let ending = match (&reply_to, user) {
                (_, None) => "Reply to this mail to answer.",
                (None, _) => "Answer in the portal:",
                _ if news.topic == Topic::Desk || user == ticket.assignee => {
                    "A reply to this mail goes to the requester. Or answer in the portal:"
                }
                _ => "Reply to this mail, or answer in the portal:",
            };
            let body = format!("{}{}\n\n{ending}", news.text.words(chrono_tz::UTC), news.more);
            let letter =
                Letter { to: &to, subject: &subject, body: &body, link: user.map(|_| &*path) };
            let (message_id, files) = (format!("{token}.{}", news.message), news.files.clone());
            let conversation = Conversation { message_id, references, reply_to, files };
            let conversation = conversation.sealed(&self.vault)?;
            let (thread, conversation) = (Some(&*thread), Some(conversation));
            let handling = Handling { user, thread, conversation, ..Handling::default() };
            mail::enqueue_with(&mut self.tx, self.now, letter, handling).await?;
        }
        Ok(())
    }
}
