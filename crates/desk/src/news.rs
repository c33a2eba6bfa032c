//! Notifies people about a ticket, in the portal and by mail, never with an internal note's text.

use purser_domain::ticket::TicketState;
use purser_domain::{Role, UserId};
use purser_platform::messages::{Message, history};
use purser_platform::notices::{Notice, Topic};
use purser_platform::{Power, Result, notices};

use crate::files::MAX_MAILED_BYTES;
use crate::ticket::Ticket;
use crate::work::Work;

const ERROR_CHARS: i32 = 2000;

pub(crate) struct News {
    pub topic: Topic,
    /// The message or event that it tells of.
    pub message: i64,
    pub text: Message,
    /// What a letter adds to the text, and the files that it carries.
    pub more: String,
    pub files: Vec<i64>,
}

impl News {
    fn new(message: i64, text: Message) -> Self {
        Self { topic: Topic::Ticket, message, text, more: String::new(), files: Vec::new() }
    }
}

/// A public message, and who wrote it.
struct Said {
    news: News,
    author: Option<UserId>,
    address: Option<String>,
    wants_an_answer: bool,
}

impl Work {
    /// Sends a public message to all who follow the ticket, except its author.
    pub async fn spread(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let Some(said) = self.said(ticket, message).await? else { return Ok(()) };
        let followers = ticket.askers.iter().chain(&ticket.copies).chain(&ticket.assignee);
        let people = Vec::from_iter(followers.copied().filter(|id| Some(*id) != said.author));
        let guest = ticket.address.as_deref().filter(|own| Some(*own) != said.address.as_deref());
        self.inform(ticket, (&people, guest), &said.news).await?;
        if said.wants_an_answer && ticket.assignee.is_none() {
            self.call_the_desk(ticket, said.news, said.author).await?;
        }
        Ok(())
    }

    /// Tells the desk of a ticket that came by mail. Its unverified sender is not sent the text.
    pub async fn announce(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let Some(said) = self.said(ticket, message).await? else { return Ok(()) };
        self.call_the_desk(ticket, said.news, None).await
    }

    /// Says that the ticket has arrived. It repeats nothing but the subject: the sender of a mail
    /// may be forged.
    pub async fn acknowledge(&mut self, ticket: &Ticket, message: i64) -> Result<()> {
        let text = history::question_received(ticket.id);
        let asking = (&*ticket.askers, ticket.address.as_deref());
        self.write(ticket, asking, &News::new(message, text)).await
    }

    /// Tells people who are new to a ticket why they hear of it, and what was asked.
    pub async fn introduce(
        &mut self,
        ticket: &Ticket,
        people: &[UserId],
        event: i64,
        why: fn(Message) -> Message,
    ) -> Result<()> {
        let first = sqlx::query_scalar!(
            r#"select coalesce(min(id), 0) as "id!" from ticket_messages
            where ticket_id = $1 and not internal and not is_event"#,
            ticket.id
        );
        let first = first.fetch_one(&mut *self.tx).await?;
        let Some(Said { news, .. }) = self.said(ticket, first).await? else { return Ok(()) };
        let news = News { message: event, text: why(news.text), ..news };
        self.inform(ticket, (people, None), &news).await
    }

    /// Tells the assignee that there is a new note, without its text. Automatic mail has no `by`.
    pub async fn mention_note(
        &mut self,
        ticket: &Ticket,
        note: i64,
        by: Option<UserId>,
    ) -> Result<()> {
        let assignee = Vec::from_iter(ticket.assignee.filter(|user| Some(*user) != by));
        let text = match by {
            Some(_) => history::note_added(),
            None => history::mail_bounced(),
        };
        let news = News::new(note, text);
        self.notify(ticket, &assignee, &news, false).await
    }

    /// Sends a warning to the ticket's assignee, or to the whole desk if it has none.
    pub async fn warn(&mut self, ticket: &Ticket, event: i64, text: Message) -> Result<()> {
        let news = News::new(event, text);
        match ticket.assignee {
            Some(assignee) => self.inform(ticket, (&[assignee], None), &news).await,
            None => self.call_the_desk(ticket, news, None).await,
        }
    }

    /// Marks the desk's notices as read once the ticket is assigned or no longer open.
    pub async fn withdraw_calls(&mut self, ticket: &Ticket) -> Result<()> {
        let update = sqlx::query!(
            "update notices set read_at = $3, awaits_mail = false where id in (
                select id from notices where link = $1 and topic = $2 and read_at is null
                for update skip locked)",
            ticket.path(),
            Topic::Desk.as_str(),
            self.now
        );
        if ticket.assignee.is_some() || ticket.state != TicketState::Open {
            update.execute(&mut *self.tx).await?;
        }
        Ok(())
    }

    /// Deletes these people's notices about tickets they have lost, since notices quote them.
    pub async fn withdraw_from(&mut self, people: &[UserId]) -> Result<()> {
        let delete = sqlx::query!(
            "delete from notices where user_id = any($1) and topic in ('ticket', 'desk')
                and not reads_ticket(user_id, substring(link from '^/tickets/(\\d+)')::bigint, $2)",
            people as _,
            &Power::Advise.roles() as _
        );
        if !people.is_empty() {
            delete.execute(&mut *self.tx).await?;
        }
        Ok(())
    }

    /// Notifies the help desk's staff or, where a centre has none, its managers and admins.
    async fn call_the_desk(
        &mut self,
        ticket: &Ticket,
        news: News,
        author: Option<UserId>,
    ) -> Result<()> {
        let desk = sqlx::query_scalar!(
            r#"with staff as (select id, role from users join user_roles on user_id = id
                where not retired and role = any($1))
            select distinct id as "id!: UserId" from staff
            where role = $2 or not exists (select from staff where role = $2)"#,
            &Power::Advise.roles() as _,
            Role::Helpdesk.as_str()
        );
        let mut desk = desk.fetch_all(&mut *self.tx).await?;
        desk.retain(|user| {
            Some(*user) != author && !ticket.askers.contains(user) && !ticket.copies.contains(user)
        });
        self.inform(ticket, (&desk, None), &News { topic: Topic::Desk, ..news }).await
    }

    async fn inform(
        &mut self,
        ticket: &Ticket,
        audience: (&[UserId], Option<&str>),
        news: &News,
    ) -> Result<()> {
        self.notify(ticket, audience.0, news, self.sends_mail).await?;
        self.write(ticket, audience, news).await
    }

    /// Adds notices in the portal. They are mailed only in a digest, because immediate mail goes
    /// as a letter that can be answered.
    async fn notify(
        &mut self,
        ticket: &Ticket,
        people: &[UserId],
        news: &News,
        may_be_mailed: bool,
    ) -> Result<()> {
        if people.is_empty() || ticket.is_spam() {
            return Ok(());
        }
        let body = news.text.clone().excerpt();
        let key = &format!("ticket {} message {}", ticket.id, news.message);
        let (subject, link) = (&history::ticket(ticket.id, &ticket.subject), &ticket.path());
        let notice = Notice { topic: news.topic, key, subject, body: &body, link };
        notices::tell(&mut self.tx, self.now, people, notice).await?;
        let update = sqlx::query!(
            "update notices n set awaits_mail = $3 and exists (select from notice_preferences p
                where (p.user_id, p.topic, delivery) = (n.user_id, n.topic, 'daily'))
            where user_id = any($1) and key = $2",
            people as _,
            key,
            may_be_mailed
        );
        update.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Loads a message as news, or returns `None` if it is internal.
    async fn said(&mut self, ticket: &Ticket, message: i64) -> Result<Option<Said>> {
        let query = sqlx::query!(
            r#"select body, author_id as "author: UserId", address, by_staff, is_event,
                event as "event: Message",
                (select coalesce(full_name, name) from users where id = author_id and id <> 0) as name,
                details ->> 'jobs' as jobs, right(details ->> 'error', $2) as error,
                facts #>> '{findings,0,message}' as diagnosis
            from ticket_messages where id = $1 and not internal"#,
            message,
            ERROR_CHARS
        );
        let Some(row) = query.fetch_optional(&mut *self.tx).await? else { return Ok(None) };
        let from = row.name.or(row.address.clone()).unwrap_or("The help desk".to_owned());
        let text = match (row.is_event, row.author) {
            (true, _) => history::event_by(row.event.unwrap_or(row.body.into()), from),
            (_, Some(_)) => history::wrote(from, row.body),
            (_, None) => history::wrote_unconfirmed(from, row.body),
        };
        let mut more = String::new();
        for (name, value) in
            [("Jobs: ", row.jobs), ("Error text:\n", row.error), ("Diagnosis: ", row.diagnosis)]
        {
            more.extend(value.map(|value| format!("\n\n{name}{value}")));
        }
        // A stranger's files are not passed on under the centre's name.
        let room = if row.author.is_some() { MAX_MAILED_BYTES } else { 0 };
        let (files, left_out) = self.files_within(message, room).await?;
        if !left_out.is_empty() {
            more += &format!("\n\nAttached in the portal only: {}", left_out.join(", "));
        }
        if ticket.state == TicketState::Resolved && (row.by_staff || row.is_event) {
            more += "\n\nThe ticket is resolved. If you need more, a reply reopens it.";
        }
        let is_asker = row.author.is_some_and(|user| ticket.askers.contains(&user));
        Ok(Some(Said {
            news: News { more, files, ..News::new(message, text) },
            wants_an_answer: ticket.state == TicketState::Open
                && if row.is_event { is_asker } else { !row.by_staff },
            author: row.author,
            address: row.address,
        }))
    }
}
