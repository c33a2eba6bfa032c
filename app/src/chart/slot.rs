//! Cuts a period into a chart's bars.

use chrono::{Datelike, NaiveDate, Weekday};
use purser_service::days::Period;

/// The days of one bar. A line has its point at their end.
#[derive(Clone, Copy)]
pub struct Slot {
    pub from: NaiveDate,
    pub to: NaiveDate,
}

impl Slot {
    /// Cuts a period into days, weeks, months or years, the finest that fits, and says which.
    pub fn fitting(period: Period) -> (&'static str, Vec<Self>) {
        match period.days() {
            ..=92 => ("day", Self::cut(period, |_| true)),
            93..=550 => ("week", Self::cut(period, |day| day.weekday() == Weekday::Mon)),
            551..=2500 => ("month", Self::months(period)),
            _ => ("year", Self::cut(period, |day| day.ordinal() == 1)),
        }
    }

    pub fn months(period: Period) -> Vec<Self> {
        Self::cut(period, |day| day.day() == 1)
    }

    fn cut(period: Period, starts_one: fn(NaiveDate) -> bool) -> Vec<Self> {
        let mut slots: Vec<Self> = Vec::new();
        for day in period.from.iter_days().take(period.days() as usize) {
            match slots.last_mut() {
                Some(slot) if !starts_one(day) => slot.to = day,
                _ => slots.push(Self { from: day, to: day }),
            }
        }
        slots
    }

    /// Whether it lies in the month that begins on this day.
    pub fn is_in(self, month: NaiveDate) -> bool {
        self.from.with_day(1) == Some(month)
    }
}
