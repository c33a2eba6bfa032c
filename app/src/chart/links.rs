//! Where a chart leads: to fewer days, to one day's jobs, or to one of its series alone.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::cursor::{FIRST_DAY, LAST_DAY};
use crate::web::{link, rendering};

#[derive(Default)]
pub struct Links {
    pub(super) zoom: Option<String>,
    pub(super) jobs: Option<String>,
    /// The entries of a legend that has links, in place of the series.
    pub legend: Vec<LegendLink>,
}

pub struct LegendLink {
    pub name: String,
    pub colour: &'static str,
    pub address: String,
    pub is_isolated: bool,
}

impl Links {
    /// Zooms by setting these two parameters of the page that is being rendered.
    pub fn zooming(from: &str, to: &str) -> Self {
        let (request, days) = (rendering(), [(from, FIRST_DAY), (to, LAST_DAY)]);
        let days = days.map(|(name, day)| (name, Some(day.to_owned())));
        Self { zoom: Some(request.link_with(request.uri.path(), &days)), ..Self::default() }
    }

    /// Opens a day's jobs that match this filter of the list of jobs.
    pub fn with_jobs(self, filter: &[(&str, &str)]) -> Self {
        let query = [filter, &[("from", FIRST_DAY), ("to", LAST_DAY)]].concat();
        Self { jobs: Some(link::to("/jobs", &query)), ..self }
    }

    pub(super) fn hint(&self) -> Option<&'static str> {
        Some(match (self.zoom.as_ref()?, &self.jobs) {
            (_, Some(_)) => {
                "Drag to zoom, and click a bar for its jobs. By keyboard: arrows, Shift and Enter."
            }
            (_, None) => "Drag to zoom. By keyboard: Shift with the arrows, then Enter.",
        })
    }
}

/// The label, first day and last day of the periods that people ask for most.
pub fn presets(today: NaiveDate) -> [(&'static str, NaiveDate, NaiveDate); 4] {
    let month = today - Days::new(today.day0().into());
    let quarter = month - Months::new(today.month0() % 3);
    [
        ("Last quarter", quarter - Months::new(3), quarter - Days::new(1)),
        ("This month", month, today),
        ("30 days", today - Days::new(29), today),
        ("7 days", today - Days::new(6), today),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_quarter_is_the_whole_one_before_this() {
        let days = |today: &str| {
            presets(today.parse().unwrap()).map(|(_, from, to)| format!("{from} {to}"))
        };
        assert_eq!(days("2030-01-01")[..2], ["2029-10-01 2029-12-31", "2030-01-01 2030-01-01"]);
        assert_eq!(days("2030-06-30")[..2], ["2030-01-01 2030-03-31", "2030-06-01 2030-06-30"]);
    }
}
