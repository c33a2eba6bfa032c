//! Reservations and maintenance as iCalendar.

use chrono::{DateTime, Duration, Utc};
use icalendar::{Calendar, Component, Event, EventLike, EventStatus};
use purser_domain::amount::counted;
use purser_domain::reservation::{BlockStage, ReservationState};
use purser_platform::local_time::Span;
use purser_platform::paging::{MAX_SIZE, Paging};
use purser_platform::secrets::{digest, new_secret};
use purser_platform::{Actor, Error, Portal, Result, settings};

use super::read::{self, Filter, Reservation};
use crate::status::maintenance::{self, Maintenance};

/// Events that ended longer ago than this are left out of the feeds.
const REMEMBERED: Duration = Duration::days(90);

/// RFC 5545 wants a component in every calendar. This one shows nothing, and the library has no
/// type for it.
const UTC_ZONE: &str = "BEGIN:VTIMEZONE\r\nTZID:UTC\r\nBEGIN:STANDARD\r\nDTSTART:19700101T000000\r\n\
    TZOFFSETFROM:+0000\r\nTZOFFSETTO:+0000\r\nEND:STANDARD\r\nEND:VTIMEZONE\r\n";
const END: &str = "END:VCALENDAR\r\n";

struct Feed {
    calendar: Calendar,
    url: String,
    now: DateTime<Utc>,
}

impl Feed {
    async fn new(portal: &Portal, name: &str) -> Result<Self> {
        let calendar = Calendar::new().name(name).ttl(&Duration::hours(1)).done();
        Ok(Self { calendar, url: settings::public_url(portal).await?, now: portal.now() })
    }

    fn text(&self) -> String {
        let text = self.calendar.to_string();
        match text.strip_suffix(END).filter(|_| self.calendar.components.is_empty()) {
            Some(head) => format!("{head}{UTC_ZONE}{END}"),
            None => text,
        }
    }

    fn event(&self, id: &str, revision: i32, span: Span, path: &str) -> Event {
        let host = self.url.rsplit('/').next().unwrap_or_default();
        Event::with_uid(&format!("{id}@{host}"))
            .timestamp(self.now)
            .sequence(revision.unsigned_abs())
            .starts(span.start)
            .ends(span.end)
            .url(&format!("{}{path}", self.url))
            .done()
    }

    fn add_maintenance(&mut self, outage: &Maintenance) {
        let id = outage
            .id
            .map_or(format!("{}-{}", outage.cluster, outage.starts_at.timestamp()), |id| {
                id.to_string()
            });
        let mut event =
            self.event(&format!("maintenance-{id}"), outage.revision, outage.span(), "/status");
        let summary = format!("{} is down: {}", outage.place(), outage.title);
        self.calendar.push(event.summary(&summary).description(&plain(&outage.details)).done());
    }

    /// Adds an event for each block, marked tentative while the reservation is undecided.
    fn add_reservation(&mut self, reservation: &Reservation) {
        let status = match reservation.state {
            ReservationState::Requested | ReservationState::Proposed => EventStatus::Tentative,
            ReservationState::Approved | ReservationState::Ended => EventStatus::Confirmed,
            _ => return,
        };
        let since = self.now - REMEMBERED;
        for block in reservation
            .blocks
            .iter()
            .filter(|block| block.stage != BlockStage::Cancelled && block.ends_at > since)
        {
            let mut event = self.event(
                &block.name,
                reservation.revision,
                block.span(),
                &format!("/reservations/{}", reservation.id),
            );
            let summary = format!(
                "{} of {} for {}",
                counted(reservation.slot.nodes, "node"),
                reservation.partition,
                reservation.project
            );
            let description =
                format!("sbatch --reservation={}\n\n{}", block.name, plain(&reservation.reason));
            self.calendar.push(
                event
                    .summary(&summary)
                    .description(&description)
                    .location(&reservation.cluster)
                    .status(status)
                    .done(),
            );
        }
    }
}

/// Removes control characters other than newline and tab, which iCalendar cannot express.
fn plain(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() && character != '\n' && character != '\t',
        "",
    )
}

/// Returns the public feed of maintenance.
pub async fn of_maintenance(portal: &Portal) -> Result<String> {
    Ok(with_maintenance(portal, "Maintenance").await?.text())
}

async fn with_maintenance(portal: &Portal, name: &str) -> Result<Feed> {
    let mut feed = Feed::new(portal, name).await?;
    maintenance::ending_after(portal, feed.now - REMEMBERED)
        .await?
        .iter()
        .for_each(|outage| feed.add_maintenance(outage));
    Ok(feed)
}

pub async fn of_reservation(portal: &Portal, reservation: &Reservation) -> Result<String> {
    let mut feed = Feed::new(portal, &format!("Reservation {}", reservation.id)).await?;
    feed.add_reservation(reservation);
    Ok(feed.text())
}

/// Returns a personal feed: maintenance, and the reservations that the secret's owner may see.
pub async fn of_secret(portal: &Portal, secret: &str) -> Result<String> {
    let owner =
        sqlx::query_scalar!("select user_id from calendar_feeds where hash = $1", digest(secret));
    let owner = owner.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("calendar"))?;
    let actor = match Actor::load(&portal.db, owner.into()).await {
        Err(Error::NotSignedIn) => return Err(Error::NotFound("calendar")),
        actor => actor?,
    };
    let mut feed = with_maintenance(portal, "Reservations and maintenance").await?;
    let latest = read::list(portal, &actor, &Filter::default(), &Paging::first(MAX_SIZE)).await?;
    latest.items.iter().for_each(|reservation| feed.add_reservation(reservation));
    Ok(feed.text())
}

/// Creates the address of the actor's feed. It is shown only once, and replaces any earlier one.
pub async fn new_address(portal: &Portal, actor: &Actor) -> Result<String> {
    if actor.run_by.is_some() {
        return Err(Error::Forbidden(
            "Only they themselves can make the address of their calendar.",
        ));
    }
    let secret = new_secret()?;
    let upsert = sqlx::query!(
        "insert into calendar_feeds values ($1, $2) on conflict (user_id) do update set hash = $2",
        actor.id.0,
        digest(&secret)
    );
    upsert.execute(&portal.db).await?;
    Ok(format!("{}/calendar/{secret}.ics", settings::public_url(portal).await?))
}
