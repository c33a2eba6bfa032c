//! Attachments. A file is uploaded first and waits for its message, so a form that comes back has
//! lost nothing.

use chrono::Duration;
use purser_domain::UserId;
use purser_domain::ticket::{MAX_FILE_BYTES, MAX_FILES};
use purser_platform::upload::{Upload, is_picture};
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::access::Reader;
use crate::ticket::Ticket;
use crate::work::Work;

/// Encoded, this stays under the 10,240,000 bytes that Postfix takes by default.
pub(crate) const MAX_MAILED_BYTES: i32 = 7 * 1024 * 1024;
const MAX_UNSENT: i64 = 30;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    pub id: i64,
    pub name: String,
    pub bytes: i32,
}

/// `slurm.out`, `slurm (2).out`, and so on.
fn numbered(name: &str, number: usize) -> String {
    let (stem, ending) = name.split_at(name.rfind('.').filter(|at| *at > 0).unwrap_or(name.len()));
    if number == 1 { name.to_owned() } else { format!("{stem} ({number}){ending}") }
}

/// Stores a file for the form that `draft` names. Within a form, the same file is kept once, and
/// a different file of the same name gets a number.
pub async fn upload(
    portal: &Portal,
    actor: &Actor,
    draft: Option<&str>,
    file: &Upload,
) -> Result<Attachment> {
    Reader::of(portal, actor).await?;
    let name = file.safe_name();
    if file.content.len() > MAX_FILE_BYTES {
        let remedy =
            format!("{name} is larger than 10 MiB. Pack it, or give its path on the cluster");
        return Err(Error::invalid("attachments", remedy));
    }
    let mut work = Work::begin(portal).await?;
    work.take_turn(&format!("ticket files {}", actor.id)).await?;
    let others = sqlx::query_scalar!(
        "select name from ticket_files
        where owner_id = $1 and draft = left($2, 128) and message_id is null and content <> $3",
        actor.id.0,
        draft,
        file.content
    );
    let others = others.fetch_all(&mut *work.tx).await?;
    let mut names = (1..=others.len() + 1).map(|number| numbered(&name, number));
    let name = names.find(|name| !others.contains(name));
    let insert = sqlx::query_as!(
        Attachment,
        r#"insert into ticket_files (owner_id, draft, name, content, created_at)
        select $1, left($2, 128), $3, $4, $5
        where (select count(*) from ticket_files where owner_id = $1 and message_id is null) < $6
        on conflict (owner_id, draft, name) where message_id is null do update set content = $4
        returning id, name, length(content) as "bytes!""#,
        actor.id.0,
        draft,
        name,
        file.content,
        portal.now(),
        MAX_UNSENT
    );
    let full = format!("{MAX_UNSENT} of your files wait for a message. Send them, or wait a day");
    let saved = insert.fetch_optional(&mut *work.tx).await?;
    work.commit().await?;
    saved.ok_or_else(|| Error::invalid("attachments", full))
}

/// Deletes the files in `unwanted`, and lists the form's other unsent files.
pub async fn unsent(
    portal: &Portal,
    actor: &Actor,
    draft: &str,
    unwanted: &[i64],
) -> Result<Vec<Attachment>> {
    let files = sqlx::query_as!(
        Attachment,
        r#"with gone as (
            delete from ticket_files where owner_id = $1 and message_id is null and id = any($3))
        select id, name, length(content) as "bytes!" from ticket_files
        where owner_id = $1 and draft = $2 and message_id is null and id <> all($3) order by id"#,
        actor.id.0,
        draft,
        unwanted
    );
    Ok(files.fetch_all(&portal.db).await?)
}

pub async fn download(portal: &Portal, actor: &Actor, id: i64) -> Result<Upload> {
    let reader = Reader::of(portal, actor).await?;
    let db = &mut *portal.db.acquire().await?;
    let place = sqlx::query!(
        "select ticket_id, internal from ticket_files f join ticket_messages m on m.id = message_id
        where f.id = $1",
        id
    );
    let missing = Error::NotFound("attachment");
    let Some(place) = place.fetch_optional(&mut *db).await? else { return Err(missing) };
    let ticket = Ticket::load(db, place.ticket_id).await?;
    if !(if place.internal { reader.works_on(&ticket) } else { reader.reads(&ticket) }) {
        return Err(missing);
    }
    let file = sqlx::query_as!(Upload, "select name, content from ticket_files where id = $1", id);
    Ok(file.fetch_one(db).await?)
}

impl Work {
    /// Attaches uploads to a message. They must be the owner's, and not attached yet.
    pub(crate) async fn attach(&mut self, message: i64, owner: UserId, ids: &[i64]) -> Result<()> {
        if ids.len() > MAX_FILES {
            return Err(Error::invalid("attachments", format!("Attach at most {MAX_FILES} files")));
        }
        let update = sqlx::query!(
            "update ticket_files set message_id = $1
            where id = any($3) and owner_id = $2 and message_id is null",
            message,
            owner.0,
            ids
        );
        match update.execute(&mut *self.tx).await?.rows_affected() == ids.len() as u64 {
            true => Ok(()),
            false => Err(Error::invalid("attachments", "Upload each file again, and name it once")),
        }
    }

    /// Attaches a mailed file. Pictures are kept once, because each reply repeats earlier ones.
    /// `owner` is the user whose export has the file, and with whose name it is deleted.
    pub(crate) async fn attach_mailed(
        &mut self,
        ticket: &Ticket,
        (message, owner): (i64, Option<UserId>),
        file: &Upload,
    ) -> Result<()> {
        let insert = sqlx::query!(
            "insert into ticket_files (message_id, name, content, created_at, owner_id)
            select $1, $2, $3, $4, $7
            where not ($5 and exists (select from ticket_files join ticket_messages m on m.id = message_id
                where ticket_id = $6 and not internal and content = $3))",
            message,
            file.safe_name(),
            file.content,
            self.now,
            is_picture(&file.name),
            ticket.id,
            owner as _
        );
        insert.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// Makes this user the owner of the files that the ticket's unknown sender has mailed.
    pub(crate) async fn claim_mailed(&mut self, ticket: &Ticket, owner: UserId) -> Result<()> {
        let update = sqlx::query!(
            "update ticket_files set owner_id = $3 where owner_id is null and message_id in (
                select id from ticket_messages where ticket_id = $1 and address = $2)",
            ticket.id,
            ticket.address,
            owner.0
        );
        update.execute(&mut *self.tx).await?;
        Ok(())
    }

    /// The user under whose account this sender's mail on this ticket has been filed.
    pub(crate) async fn filed_under(
        &mut self,
        ticket: &Ticket,
        sender: &str,
    ) -> Result<Option<UserId>> {
        // A merge also puts an address beside a requester, and then they are two people.
        let user = sqlx::query_scalar!(
            r#"select requester_id as "user: UserId" from tickets t
            where $1 in (id, merged_into) and address = $2 and requester_id is not null
                and not exists (select from tickets merged where merged_into = t.id
                    and (address = $2 or requester_id = t.requester_id))
            limit 1"#,
            ticket.id,
            sender
        );
        Ok(user.fetch_optional(&mut *self.tx).await?.flatten())
    }

    /// Returns the ids of a message's files that fit in `room` bytes, and the others' names.
    pub(crate) async fn files_within(
        &mut self,
        message: i64,
        mut room: i32,
    ) -> Result<(Vec<i64>, Vec<String>)> {
        let files = sqlx::query_as!(
            Attachment,
            r#"select id, name, length(content) as "bytes!" from ticket_files
            where message_id = $1 order by 3, id"#,
            message
        );
        let (mut fitting, mut others) = (Vec::new(), Vec::new());
        for file in files.fetch_all(&mut *self.tx).await? {
            room -= file.bytes;
            if room >= 0 { fitting.push(file.id) } else { others.push(file.name) }
        }
        Ok((fitting, others))
    }
}

/// Loads the attachments of a letter that is about to be sent.
pub async fn carried(db: &mut PgConnection, ids: &[i64]) -> Result<Vec<Upload>> {
    let files = sqlx::query_as!(
        Upload,
        "select name, content from ticket_files where id = any($1) order by id",
        ids
    );
    Ok(files.fetch_all(db).await?)
}

pub(crate) async fn forget_unsent(portal: &Portal) -> Result<()> {
    let delete = sqlx::query!(
        "delete from ticket_files where message_id is null and created_at < $1",
        portal.now() - Duration::days(1)
    );
    delete.execute(&portal.db).await?;
    Ok(())
}
