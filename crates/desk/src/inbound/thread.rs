//! Finds the ticket that an incoming mail answers.

use purser_domain::UserId;
use purser_platform::{Error, Portal, Result};

use super::parse::Mail;
use super::quotes::Known;
use crate::access;
use crate::access::Reader;
use crate::reply_tokens::Signer;
use crate::ticket::Ticket;

pub struct Thread {
    pub ticket: Ticket,
    /// The mail's writer, if a reply token vouches for them.
    pub writer: Option<Reader>,
    /// Whether the mail carries a consultant's reply token, whatever address it comes from.
    pub has_desks_token: bool,
}

impl Thread {
    /// Finds the ticket only if the sender, or the owner of a reply token, may still read it.
    pub async fn of(portal: &Portal, mail: &Mail) -> Result<Option<Self>> {
        let signer = Signer::read(&mut *portal.db.acquire().await?, &portal.vault).await?;
        let mut passed_on = None;
        for token in &mail.tokens {
            let address = sqlx::query_scalar!(
                "select case when $2 = 0 then (select address from tickets where id = $1)
                    else (select lower(email) from users where id = $2 and email_verified) end",
                token.ticket,
                token.user.0
            );
            let address = address.fetch_one(&portal.db).await?;
            let Some(address) = address.filter(|address| signer.accepts(token, address)) else {
                continue;
            };
            let Some(ticket) = current(portal, token.ticket).await? else { continue };
            let mut thread = Self { ticket, writer: None, has_desks_token: false };
            if token.user == UserId(0) {
                if thread.ticket.address.as_ref() == Some(&address) {
                    passed_on.get_or_insert(thread);
                }
                continue;
            }
            let Some(holder) = access::person_by_id(portal, token.user).await? else { continue };
            let holder = Reader::of(portal, &holder).await?;
            thread.has_desks_token = holder.works_on(&thread.ticket);
            match holder.reads(&thread.ticket) {
                true if address == mail.sender => {
                    return Ok(Some(Self { writer: Some(holder), ..thread }));
                }
                true => _ = passed_on.get_or_insert(thread),
                false => {}
            }
        }
        match passed_on {
            Some(thread) => Ok(Some(thread)),
            None => Self::of_own_mail(portal, mail).await,
        }
    }

    /// Matches a follow-up to the sender's own mail, which carries no reply token yet.
    async fn of_own_mail(portal: &Portal, mail: &Mail) -> Result<Option<Self>> {
        let own = sqlx::query_scalar!(
            "select ticket_id from desk_mail join ticket_messages m on m.id = message_id
            where mail_id = any($1) and sender = $2 order by m.id desc limit 1",
            &mail.references,
            mail.sender
        );
        let Some(id) = own.fetch_optional(&portal.db).await? else { return Ok(None) };
        let Some(ticket) = current(portal, id).await? else { return Ok(None) };
        let thread = Self { ticket, writer: None, has_desks_token: false };
        let sender = reader_at(portal, &mail.sender).await?;
        let reads =
            thread.is_guest(&mail.sender) || sender.is_some_and(|user| user.reads(&thread.ticket));
        Ok(reads.then_some(thread))
    }

    fn is_guest(&self, address: &str) -> bool {
        self.ticket.address.as_deref() == Some(address)
    }

    /// Whether the address is of someone on the requester's side.
    pub async fn includes(&self, portal: &Portal, address: &str) -> Result<bool> {
        let owner = reader_at(portal, address).await?;
        Ok(self.is_guest(address)
            || owner.is_some_and(|user| user.reads(&self.ticket) && !user.works_on(&self.ticket)))
    }

    pub async fn known(&self, portal: &Portal) -> Result<Known> {
        let query = sqlx::query!(
            r#"select array(select id from tickets where id = $1 or merged_into = $1) as "numbers!",
                array(select left(body, 300) from ticket_messages
                    where ticket_id = $1 and not internal order by id desc limit 1000) as "messages!""#,
            self.ticket.id
        );
        let row = query.fetch_one(&portal.db).await?;
        Ok(Known::new(&row.numbers, &row.messages))
    }
}

/// Finds the reader who has this verified address.
pub async fn reader_at(portal: &Portal, address: &str) -> Result<Option<Reader>> {
    match access::owner_of(portal, address).await? {
        Some(owner) => Ok(Some(Reader::of(portal, &owner).await?)),
        None => Ok(None),
    }
}

/// Loads a ticket, following its merges, unless it has been deleted.
async fn current(portal: &Portal, id: i64) -> Result<Option<Ticket>> {
    match Ticket::current(&mut *portal.db.acquire().await?, id).await {
        Err(Error::NotFound(_)) => Ok(None),
        ticket => ticket.map(Some),
    }
}
