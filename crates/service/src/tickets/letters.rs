//! Mail from the desk. Each letter carries a pass, which lets its reader answer by mail.

use hmac::{Hmac, KeyInit, Mac};
use purser_domain::UserId;
use sha2::Sha256;
use sqlx::PgConnection;

use super::ticket::Ticket;
use super::work::Work;
use crate::accounts::new_secret;
use crate::mail::{self, Conversation, Handling, Letter};
use crate::{Error, Result};

const SIGNATURE_BYTES: usize = 10;

/// Shows that a letter about this ticket went to this person, at their present address. It stands
/// in the reply address and in the Message-ID, as `t12u7k` and a signature.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pass {
    pub ticket: i64,
    /// 0 for someone without an account.
    pub user: UserId,
    signature: Vec<u8>,
}

pub(super) struct Signer(Hmac<Sha256>);

impl Signer {
    pub async fn read(db: &mut PgConnection) -> Result<Self> {
        let insert = sqlx::query!(
            "insert into settings values ('desk_secret', $1) on conflict do nothing",
            new_secret()?
        );
        insert.execute(&mut *db).await?;
        let secret = sqlx::query_scalar!("select value from settings where name = 'desk_secret'");
        let secret = secret.fetch_one(db).await?;
        Ok(Self(Hmac::new_from_slice(secret.as_bytes()).map_err(Error::internal)?))
    }

    fn mac(&self, ticket: i64, user: UserId, address: &str) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{ticket} {user} {}", address.to_lowercase()))
    }

    fn pass(&self, ticket: i64, user: UserId, address: &str) -> String {
        let signature = self.mac(ticket, user, address).finalize().into_bytes();
        format!("t{ticket}u{user}k{}", hex::encode(&signature[..SIGNATURE_BYTES]))
    }

    pub fn accepts(&self, pass: &Pass, address: &str) -> bool {
        self.mac(pass.ticket, pass.user, address).verify_truncated_left(&pass.signature).is_ok()
    }
}

impl Pass {
    /// In any letter case: mail servers change it.
    fn parse(word: &str) -> Option<Self> {
        let (ticket, rest) = word.strip_prefix(['t', 'T'])?.split_once(['u', 'U'])?;
        let (user, signature) = rest.split_once(['k', 'K'])?;
        let signature = hex::decode(signature).ok().filter(|it| it.len() == SIGNATURE_BYTES)?;
        Some(Self { ticket: ticket.parse().ok()?, user: UserId(user.parse().ok()?), signature })
    }

    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(Self::parse)
    }

    /// A quoted header must not hand one person's pass to the other readers.
    pub fn removed_from(text: &str) -> String {
        let is_gap = |c: char| !c.is_ascii_alphanumeric();
        let parts = text.split_inclusive(is_gap).map(|part| {
            let word = part.trim_end_matches(is_gap);
            if Self::parse(word).is_some() { &part[word.len()..] } else { part }
        });
        parts.collect()
    }
}

impl Work {
    /// Writes one of the ticket's public messages to all who follow it, except its author.
    pub async fn spread(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let it = sqlx::query!(
            r#"select body, author_id as "author: UserId", address,
                (select coalesce(full_name, name) from users where id = author_id) as name,
                array(select name from ticket_files where message_id = m.id order by id) as "files!"
            from ticket_messages m where id = $1 and not internal"#,
            message
        );
        let Some(it) = it.fetch_optional(&mut *self.tx).await? else { return Ok(()) };
        let from = it.name.or(it.address.clone()).unwrap_or_default();
        let caveat =
            if it.author.is_none() { " (by mail; the sender is not confirmed)" } else { "" };
        let mut body = format!("{from}{caveat}:\n\n{}", it.body);
        if !it.files.is_empty() {
            body += &format!("\n\nAttached, in the portal: {}", it.files.join(", "));
        }
        let followers = ticket.askers.iter().chain(&ticket.copies).chain(&ticket.assignee);
        let people: Vec<UserId> = followers.copied().filter(|id| Some(*id) != it.author).collect();
        let guest = ticket.address.as_deref().filter(|own| Some(*own) != it.address.as_deref());
        self.write(ticket, (&people, guest), message, &body).await
    }

    /// Says that the ticket has arrived. It repeats nothing but the subject: the sender of a mail
    /// may be forged.
    pub async fn acknowledge(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let body = format!("The help desk has your question, as ticket {}.", ticket.id);
        self.write(ticket, (&ticket.askers, ticket.address.as_deref()), message, &body).await
    }

    pub async fn write(
        &mut self,
        ticket: &Ticket,
        (people, guest): (&[UserId], Option<&str>),
        message: i64,
        body: &str,
    ) -> Result<()> {
        let known = sqlx::query!(
            r#"select id, email as "email!" from users
            where id = any($1) and email is not null and email_verified and not retired order by id"#,
            people as _
        );
        let known = known.fetch_all(&mut *self.tx).await?.into_iter();
        let known = known.map(|it| (Some(UserId(it.id)), it.email));
        let recipients: Vec<_> = known.chain(guest.map(|it| (None, it.to_owned()))).collect();
        if recipients.is_empty() {
            return Ok(());
        }
        let signer = Signer::read(&mut self.tx).await?;
        let subject = format!("[Ticket {}] {}", ticket.id, ticket.subject);
        let (thread, path) = (format!("ticket {}", ticket.id), format!("/tickets/{}", ticket.id));
        for (user, to) in recipients {
            let their_own = sqlx::query_scalar!(
                "select mail_id from desk_mail join ticket_messages m on m.id = message_id
                where ticket_id = $1 and sender = lower($2) and not internal and mail_id like '%@%'
                order by m.id desc limit 1",
                ticket.id,
                to
            );
            let references = their_own.fetch_all(&mut *self.tx).await?;
            let pass = signer.pass(ticket.id, user.unwrap_or(UserId(0)), &to);
            let reply_to =
                self.desk.address.as_ref().map(|it| it.replacen('@', &format!("+{pass}@"), 1));
            let ending = match (&reply_to, user) {
                (_, None) => "Reply to this mail to answer.",
                (Some(_), _) => "Reply to this mail, or answer in the portal:",
                (None, _) => "Answer in the portal:",
            };
            let (body, message_id) = (format!("{body}\n\n{ending}"), format!("{pass}.{message}"));
            let letter =
                Letter { to: &to, subject: &subject, body: &body, link: user.map(|_| &*path) };
            let conversation = Conversation { message_id, references, reply_to };
            let (thread, conversation) = (Some(&*thread), Some(conversation));
            let handling = Handling { user, thread, conversation, ..Handling::default() };
            mail::enqueue_with(&mut self.tx, self.now, letter, handling).await?;
        }
        Ok(())
    }
}
