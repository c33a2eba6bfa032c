//! Chooses round numbers and readable dates for a chart's axes.

use chrono::{Datelike, NaiveDate};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use purser_service::days::Period;

const MOST_DATE_TICKS: usize = 12;
/// A longer period is labelled by months.
pub(super) const DAYS_LABELLED_SINGLY: i64 = 100;

/// The vertical axis, in minutes. It includes zero and ends on round numbers of the reader's unit.
pub struct Scale {
    pub low: f64,
    pub high: f64,
    step: f64,
    per_unit: f64,
}

impl Scale {
    pub fn around(values: impl Iterator<Item = f64>, per_unit: f64) -> Self {
        let (low, high) =
            values.fold((0.0_f64, 2.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        let points = RangedCoordf64::from(0.0..(high - low) / per_unit).key_points(6);
        let step = points.get(1).map_or(high - low, |second| (second - points[0]) * per_unit);
        Self { low: (low / step).floor() * step, high: (high / step).ceil() * step, step, per_unit }
    }

    /// Returns each tick's height, from 0 to 1, and its label.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let count = ((self.high - self.low) / self.step).round() as u32;
        let tick = |index: u32| {
            let value = (self.low + f64::from(index) * self.step) / self.per_unit;
            (f64::from(index) / f64::from(count), compact(value))
        };
        (0..=count).map(tick).collect()
    }
}

/// `250k`, `1.5M`
fn compact(value: f64) -> String {
    let sizes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, suffix) =
        sizes.into_iter().find(|(size, _)| value.abs() >= *size).unwrap_or((1.0, ""));
    let digits = (value.abs() / size * 1000.0).round() / 1000.0;
    format!("{}{digits}{suffix}", if value < 0.0 && digits > 0.0 { "−" } else { "" })
}

/// Days for a short period, and the firsts of months for a long one.
pub(super) fn date_ticks(period: Period) -> Vec<(NaiveDate, String)> {
    let by_month = period.days() > DAYS_LABELLED_SINGLY;
    let days = period.from.iter_days().take(period.days() as usize);
    let days: Vec<NaiveDate> = days.filter(|day| !by_month || day.day() == 1).collect();
    let most = if by_month { MOST_DATE_TICKS } else { 8 };
    let mut year = None;
    let label = |day: NaiveDate| {
        let pattern = match (by_month, year.replace(day.year()) == Some(day.year())) {
            (false, _) => "%-d %b",
            (true, true) => "%b",
            (true, false) => "%b ’%y",
        };
        (day, day.format(pattern).to_string())
    };
    days.iter().copied().step_by(days.len().div_ceil(most).max(1)).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(minutes: &[f64]) -> Vec<String> {
        Scale::around(minutes.iter().copied(), 60.0)
            .ticks()
            .into_iter()
            .map(|tick| tick.1)
            .collect()
    }

    #[test]
    fn the_scale_holds_every_value_between_round_hours() {
        assert_eq!(labels(&[2_000_000.0]), ["0", "10k", "20k", "30k", "40k"]);
        assert_eq!(labels(&[-600.0, 12_000.0]), ["−50", "0", "50", "100", "150", "200"]);
        assert_eq!(labels(&[]).first().map(String::as_str), Some("0"));
    }
}
