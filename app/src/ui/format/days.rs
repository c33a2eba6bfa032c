//! Formats the days and periods of accounting, which are the centre's for every reader.

use chrono::{Datelike, NaiveDate};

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
