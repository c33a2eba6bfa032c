//! Adds a person who has left the centre, and whom the admin can pseudonymise.

use anyhow::Result;
use purser_domain::ticket::{NewTicket, TicketState};
use purser_service::accounts::people::{self, PersonChange};
use purser_service::tickets::conversation::{self, NewMessage};
use purser_service::tickets::open;
use purser_service::{Actor, Portal, staff};

const LEAVER: &str = "dodo";

pub async fn seed(portal: &Portal) -> Result<()> {
    let (system, then) = (&Actor::system(), &portal.at(portal.now() - chrono::Duration::days(200)));
    people::add(then, system, LEAVER).await?;
    let details = PersonChange {
        full_name: Some("Dodo of Mauritius".to_owned()),
        email: Some("dodo@example.org".to_owned()),
        retired: Some(false),
        ..PersonChange::default()
    };
    staff::change(then, system, LEAVER, &details).await?;
    let farewell = NewTicket {
        subject: "Please close my account".to_owned(),
        body: "I leave at the end of the month. /home/dodo can go.".to_owned(),
        retry_key: Some("demo".to_owned()),
        ..NewTicket::default()
    };
    let ticket = open::open(then, &super::actor(portal, LEAVER).await?, &farewell).await?;
    let answer = NewMessage {
        body: "We will. All the best!".to_owned(),
        state: Some(TicketState::Resolved),
        retry_key: Some("demo".to_owned()),
        ..NewMessage::default()
    };
    conversation::reply(then, &super::actor(portal, super::cast::HELPDESK).await?, ticket, &answer)
        .await?;
    let question = NewTicket {
        subject: "Files of a colleague who leaves".to_owned(),
        body: "Can I keep what is in /home/dodo/maps? My own copy is as dead as a dodo.".to_owned(),
        retry_key: Some("demo-colleague".to_owned()),
        ..NewTicket::default()
    };
    let ticket =
        open::open(then, &super::actor(portal, super::cast::LEAD).await?, &question).await?;
    let answer = NewMessage {
        body: "They are yours now.".to_owned(),
        retry_key: Some("demo-colleague".to_owned()),
        ..answer
    };
    conversation::reply(then, &super::actor(portal, super::cast::HELPDESK).await?, ticket, &answer)
        .await?;
    Ok(staff::retire(then, system, LEAVER, true).await?)
}
