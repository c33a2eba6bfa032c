//! Dates, times and amounts as pages spell them. All times are UTC.

use purser_domain::Minutes;
use purser_domain::amount::format_thousandths;

/// An amount as a field shows it, which reads back as the same minutes.
pub fn typed_hours(amount: Minutes) -> String {
    format_thousandths((amount.0 * 1000 + 30) / 60)
}

server_only! {
    use chrono::{DateTime, Datelike, NaiveDate, Utc};

    /// `25 Dec 2030, 09:30 UTC`
    pub fn moment(time: DateTime<Utc>) -> String {
        time.format("%-d %b %Y, %H:%M UTC").to_string()
    }

    /// `25 Dec 2030`
    pub fn date(day: NaiveDate) -> String {
        day.format("%-d\u{a0}%b\u{a0}%Y").to_string()
    }

    /// `3–9 Mar 2030`: both days are included, and what they share is said once.
    pub fn days(from: NaiveDate, to: NaiveDate) -> String {
        match (from.year() == to.year(), from.month() == to.month()) {
            _ if from == to => date(to),
            (true, true) => format!("{}–{}", from.day(), date(to)),
            (true, false) => format!("{} – {}", from.format("%-d\u{a0}%b"), date(to)),
            (false, _) => format!("{} – {}", date(from), date(to)),
        }
    }

    /// For a column whose heading names the zone. This year goes without saying.
    pub fn brief_moment(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
        let pattern = if time.year() == now.year() { "%-d %b, %H:%M" } else { "%-d %b %Y, %H:%M" };
        time.format(pattern).to_string().replace(' ', "\u{a0}")
    }

    /// The last day of a period that ends at this moment.
    pub fn last_day(ends_at: DateTime<Utc>) -> NaiveDate {
        (ends_at - chrono::Duration::seconds(1)).date_naive()
    }

    pub fn capitalized(word: &str) -> String {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
    }
}
