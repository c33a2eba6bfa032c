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

/// What has been over for longer leaves the feeds.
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

    fn add_maintenance(&mut self, it: &Maintenance) {
        let id = it
            .id
            .map_or(format!("{}-{}", it.cluster, it.starts_at.timestamp()), |id| id.to_string());
        let mut event = self.event(&format!("maintenance-{id}"), it.revision, it.span(), "/status");
        let summary = format!("{} is down: {}", it.place(), it.title);
        self.calendar.push(event.summary(&summary).description(&plain(&it.details)).done());
    }

    /// One that waits for a decision is tentative.
    fn add_reservation(&mut self, it: &Reservation) {
        let status = match it.state {
            ReservationState::Requested | ReservationState::Proposed => EventStatus::Tentative,
            ReservationState::Approved | ReservationState::Ended => EventStatus::Confirmed,
            _ => return,
        };
        let since = self.now - REMEMBERED;
        for block in
            it.blocks.iter().filter(|it| it.stage != BlockStage::Cancelled && it.ends_at > since)
        {
            let mut event = self.event(
                &block.name,
                it.revision,
                block.span(),
                &format!("/reservations/{}", it.id),
            );
            let summary = format!(
                "{} of {} for {}",
                counted(it.slot.nodes, "node"),
                it.partition,
                it.project
            );
            let description =
                format!("sbatch --reservation={}\n\n{}", block.name, plain(&it.reason));
            self.calendar.push(
                event
                    .summary(&summary)
                    .description(&description)
                    .location(&it.cluster)
                    .status(status)
                    .done(),
            );
        }
    }
}

/// iCalendar has no way to write any other control character.
fn plain(text: &str) -> String {
    text.replace(|it: char| it.is_control() && it != '\n' && it != '\t', "")
}

/// For anyone.
pub async fn of_maintenance(portal: &Portal) -> Result<String> {
    Ok(with_maintenance(portal, "Maintenance").await?.text())
}

async fn with_maintenance(portal: &Portal, name: &str) -> Result<Feed> {
    let mut feed = Feed::new(portal, name).await?;
    maintenance::ending_after(portal, feed.now - REMEMBERED)
        .await?
        .iter()
        .for_each(|it| feed.add_maintenance(it));
    Ok(feed)
}

pub async fn of_reservation(portal: &Portal, reservation: &Reservation) -> Result<String> {
    let mut feed = Feed::new(portal, &format!("Reservation {}", reservation.id)).await?;
    feed.add_reservation(reservation);
    Ok(feed.text())
}

/// Maintenance, and the reservations that the secret's owner may see now.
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
    latest.items.iter().for_each(|it| feed.add_reservation(it));
    Ok(feed.text())
}

/// The address of one's own feed. It is shown this once, and any earlier one stops working.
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
