//! The desk's address, its working hours and its targets.

use chrono::{DateTime, Datelike, Duration, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use chrono_tz::Tz;
use purser_domain::ticket::TicketPriority;
use purser_platform::Result;
use purser_platform::checks::Checks;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

pub(crate) const SETTING: &str = "desk";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeskSettings {
    /// Where the site's mail server takes mail for the desk, also with `+TAG` before the `@`.
    pub address: Option<String>,
    pub timezone: String,
    pub opens: NaiveTime,
    /// 00:00 is the end of the day.
    pub closes: NaiveTime,
    /// Monday is 1.
    pub days: Vec<u32>,
    pub holidays: Vec<NaiveDate>,
    /// For an answer to each message of the user's.
    pub response_hours: Targets,
    pub resolution_hours: Targets,
    /// A ticket that has waited on the user for so many days resolves itself. Null for never.
    pub resolve_after_days: Option<i64>,
}

/// Working hours, by priority.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Targets {
    pub urgent: i64,
    pub high: i64,
    pub normal: i64,
    pub low: i64,
}

impl Targets {
    pub fn hours(self, priority: TicketPriority) -> i64 {
        match priority {
            TicketPriority::Urgent => self.urgent,
            TicketPriority::High => self.high,
            TicketPriority::Normal => self.normal,
            TicketPriority::Low => self.low,
        }
    }

    pub(crate) fn seconds(self, priority: TicketPriority) -> i64 {
        self.hours(priority) * 3600
    }
}

impl Default for DeskSettings {
    fn default() -> Self {
        Self {
            address: None,
            timezone: "UTC".to_owned(),
            opens: NaiveTime::MIN + Duration::hours(9),
            closes: NaiveTime::MIN + Duration::hours(17),
            days: (1..=5).collect(),
            holidays: Vec::new(),
            response_hours: Targets { urgent: 1, high: 4, normal: 8, low: 16 },
            resolution_hours: Targets { urgent: 8, high: 24, normal: 40, low: 80 },
            resolve_after_days: Some(14),
        }
    }
}

impl DeskSettings {
    pub(crate) async fn read(db: &mut PgConnection) -> Result<Self> {
        if let Some(json) = purser_platform::settings::read(&mut *db, SETTING).await? {
            return Ok(serde_json::from_str(&json)?);
        }
        let zone = purser_platform::rules::current(db).await?.calendar.0;
        Ok(Self { timezone: zone.name().to_owned(), ..Self::default() })
    }

    fn length_of_day(&self) -> Duration {
        let is_to_midnight = self.closes == NaiveTime::MIN;
        self.closes - self.opens + Duration::days(is_to_midnight.into())
    }

    /// Yields the start and end of each working period from `start` on, without end.
    fn shifts(&self, start: DateTime<Utc>) -> impl Iterator<Item = [DateTime<Utc>; 2]> {
        let zone = Tz::from_str_insensitive(&self.timezone).unwrap_or(Tz::UTC);
        let in_utc = move |local: NaiveDateTime| {
            // A time that the clocks skip counts as an hour later.
            let mut times = [local, local + Duration::hours(1)].into_iter();
            let time = times.find_map(|time| time.and_local_timezone(zone).earliest());
            time.map_or(local.and_utc(), |time| time.to_utc())
        };
        let days = start.with_timezone(&zone).date_naive().iter_days().filter(|day| {
            self.days.contains(&day.weekday().number_from_monday()) && !self.holidays.contains(day)
        });
        let opening = days.map(|day| day.and_time(self.opens));
        let shifts = opening
            .map(move |opens| [in_utc(opens).max(start), in_utc(opens + self.length_of_day())]);
        shifts.filter(|[from, to]| from < to)
    }

    /// Counts the working seconds between two times.
    pub(crate) fn between(&self, start: DateTime<Utc>, end: DateTime<Utc>) -> i64 {
        let shifts = self.shifts(start).take_while(|[from, _]| *from < end);
        shifts.map(|[from, to]| (to.min(end) - from).num_seconds()).sum()
    }

    pub(crate) fn after(&self, start: DateTime<Utc>, working_seconds: i64) -> DateTime<Utc> {
        let mut left = Duration::seconds(working_seconds);
        for [from, to] in self.shifts(start).take_while(|_| working_seconds > 0) {
            if left <= to - from {
                return from + left;
            }
            left -= to - from;
        }
        start
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_address =
            |text: &String| text.parse::<lettre::Address>().is_ok() && !text.contains('+');
        let address = "Give an address without a +, such as help@example.org";
        let has_days = (1..=7).contains(&self.days.len());
        let mut checks = Checks::default();
        checks
            .that(self.address.as_ref().is_none_or(is_address), "address", address)
            .that(
                Tz::from_str_insensitive(&self.timezone).is_ok(),
                "timezone",
                "Give a zone such as Europe/Oslo",
            )
            .that(
                self.length_of_day().num_hours() >= 1,
                "closes",
                "Close at least an hour after opening",
            )
            .that(
                has_days && self.days.iter().all(|day| (1..=7).contains(day)),
                "days",
                "Choose at least one day, from 1 to 7",
            )
            .that(self.holidays.len() <= 200, "holidays", "Give at most 200 holidays")
            .within("resolve_after_days", self.resolve_after_days.unwrap_or(1), 1..=365);
        for (field, targets) in
            [("response_hours", self.response_hours), ("resolution_hours", self.resolution_hours)]
        {
            let is_sane =
                |priority: &TicketPriority| (1..=1000).contains(&targets.hours(*priority));
            checks.that(
                TicketPriority::ALL.iter().all(is_sane),
                field,
                "Give each target as 1 to 1,000 hours",
            );
        }
        checks.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> DateTime<Utc> {
        format!("2030-{time}:00Z").parse().unwrap()
    }

    #[test]
    fn nights_weekends_holidays_and_a_clock_change_do_not_count() {
        let holidays = vec!["2030-04-01".parse().unwrap()];
        let desk = DeskSettings { timezone: "Europe/Oslo".into(), holidays, ..Default::default() };
        // Friday at 16:00 in winter time, to Tuesday at 12:00 in summer time.
        let (start, end) = (at("03-29T15:00"), at("04-02T10:00"));
        assert_eq!(desk.between(start, end), 4 * 3600);
        assert_eq!(desk.after(start, 4 * 3600), end);
        assert_eq!(desk.after(start, -1), start);
    }

    #[test]
    fn a_desk_that_never_closes_counts_every_second() {
        let (opens, closes, days) = (NaiveTime::MIN, NaiveTime::MIN, (1..=7).collect());
        let desk = DeskSettings { opens, closes, days, ..Default::default() };
        assert_eq!(desk.between(at("01-04T23:30"), at("01-07T00:30")), 49 * 3600);
    }
}
