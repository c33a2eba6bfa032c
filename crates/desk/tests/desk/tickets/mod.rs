//! The help desk.

mod asking;
mod forwards;
mod leaving;
mod limits;
mod mail;
mod mail_programs;
mod mailed_files;
mod news;
mod regrouping;
mod reply_tokens;
mod triage;

use chrono::Duration;
use purser_desk as tickets;
use purser_desk::conversation::NewMessage;
use purser_desk::hours::DeskSettings;
use purser_desk::queue::{TicketFilter, TicketView};
use purser_desk::read::TicketRecord;
use purser_desk::triage::TicketChange;
use purser_desk::{conversation, open, queue, read, settings as desk_settings};
use purser_domain::Role;
use purser_domain::ticket::NewTicket;
use purser_ledger::members::roster;
use purser_platform::paging::Paging;
use purser_platform::{Actor, Portal, Result, notices};
use purser_testing::*;
use serde_json::{Value, from_value, json};
use sqlx::PgPool;

/// Ada and Bob of `astro`, and the consultants Robin and Wren, each with an address at
/// example.org. Unassigned tickets are not mailed. It is Monday at 10:00, and the desk works from 9 to 17.
struct Desk {
    centre: Centre,
    portal: Portal,
    ada: Actor,
    bob: Actor,
    robin: Actor,
    wren: Actor,
}

impl Desk {
    async fn new(db: PgPool) -> Self {
        let centre = Centre::new(db).await;
        let Centre { portal, admin, .. } = &centre;
        for name in ["ada", "bob"] {
            roster::add_member(portal, admin, "astro", name, false).await.unwrap();
        }
        let settings = DeskSettings { address: Some("help@hpc.test".into()), ..Default::default() };
        desk_settings::set(portal, admin, &settings).await.unwrap();
        let desk = Self {
            ada: centre.person("ada", &[]).await,
            bob: centre.person("bob", &[]).await,
            robin: centre.person("robin", &[Role::Helpdesk]).await,
            wren: centre.person("wren", &[Role::Helpdesk]).await,
            portal: portal.clone(),
            centre,
        };
        let addresses = "update users set email = name || '@example.org', email_verified = true";
        sqlx::query(addresses).execute(&desk.centre.db).await.unwrap();
        for consultant in [&desk.robin, &desk.wren] {
            desk.prefer(consultant, json!({ "desk": "never" })).await;
        }
        desk.centre.set_clock(day(104) + Duration::hours(10));
        desk
    }

    async fn prefer(&self, who: &Actor, topics: Value) {
        notices::preferences::set(&self.portal, who, &from_value(topics).unwrap()).await.unwrap();
    }

    fn wait(&self, hours: i64) {
        self.centre.set_clock(self.portal.now() + Duration::hours(hours));
    }

    /// `more` has further fields of a new ticket.
    async fn try_ask(&self, who: &Actor, more: Value) -> Result<i64> {
        let mut new = json!({ "subject": "It fails", "body": "Since Monday" });
        new.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        open::open(&self.portal, who, &from_value::<NewTicket>(new).unwrap()).await
    }

    async fn ask(&self, who: &Actor, more: Value) -> i64 {
        self.try_ask(who, more).await.unwrap()
    }

    async fn send(&self, who: &Actor, id: i64, message: Value) -> Result<i64> {
        conversation::reply(&self.portal, who, id, &from_value::<NewMessage>(message).unwrap())
            .await
    }

    async fn say(&self, who: &Actor, id: i64, body: &str) -> i64 {
        self.send(who, id, json!({ "body": body })).await.unwrap()
    }

    async fn change(&self, who: &Actor, id: i64, change: Value) -> Result<()> {
        tickets::triage::change(&self.portal, who, id, &from_value::<TicketChange>(change).unwrap())
            .await
    }

    async fn read(&self, who: &Actor, id: i64) -> TicketRecord {
        read::get(&self.portal, who, id).await.unwrap()
    }

    async fn bodies(&self, who: &Actor, id: i64) -> Vec<String> {
        self.read(who, id).await.messages.into_iter().map(|message| message.body).collect()
    }

    async fn find(&self, who: &Actor, filter: Value) -> Vec<i64> {
        let filter: TicketFilter = from_value(filter).unwrap();
        let page = queue::list(&self.portal, who, &filter, &Paging::default()).await.unwrap();
        page.items.iter().map(|ticket| ticket.id).collect()
    }

    async fn view(&self, view: TicketView) -> Vec<i64> {
        self.find(&self.robin, json!({ "view": view })).await
    }

    /// The letters since the last call: each one's recipient, text and headers.
    async fn letters(&self) -> Vec<(String, String, Value)> {
        let taken = "with gone as (delete from outbox returning *)
            select recipient, body, conversation from gone order by id";
        sqlx::query_as(taken).fetch_all(&self.centre.db).await.unwrap()
    }

    async fn recipients(&self) -> Vec<String> {
        self.letters().await.into_iter().map(|letter| letter.0).collect()
    }
}
