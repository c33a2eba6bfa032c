//! Forecasts when an allocation runs out, if spending goes on as it has lately.

use std::ops::Range;

use chrono::{DateTime, Duration, NaiveDate, Utc};
use serde::Serialize;

use crate::{Calendar, Minutes};

/// "Lately" is today and this many days before it.
pub const RECENT_DAYS: i64 = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "outlook", rename_all = "snake_case")]
pub enum Forecast {
    NotStarted,
    Ended,
    Exhausted,
    /// Nothing was spent lately.
    Idle,
    RunsOut {
        on: NaiveDate,
    },
    Lasts {
        /// What is left at the end, after all that lapses.
        left_over: Minutes,
        /// What the checkpoints of its schedule would take on the way.
        lapses: Minutes,
        /// The first day on which its schedule would have released too little.
        reaches_ceiling_on: Option<NaiveDate>,
    },
}

pub struct Spending {
    pub calendar: Calendar,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// Credit less debit and what reservations hold. Of a job's hold, most comes back.
    pub unspent: Minutes,
    /// The debit of runs that started since [`recent_since`].
    pub recent: Minutes,
}

/// A checkpoint of a schedule that is still to come.
pub struct CheckpointAhead {
    pub at: DateTime<Utc>,
    /// The part of the award that may not be spent before it.
    pub kept_for_later: Minutes,
    /// What it takes if spending goes on as it has.
    pub cut: Minutes,
}

pub fn recent_since(now: DateTime<Utc>, calendar: Calendar) -> NaiveDate {
    calendar.day(now) - Duration::days(RECENT_DAYS)
}

/// The recent part of an amount of which only the period is known, had it been spent evenly.
pub fn recent_share(
    amount: Minutes,
    period: Range<DateTime<Utc>>,
    now: DateTime<Utc>,
    calendar: Calendar,
) -> Minutes {
    let recent = period.end - period.start.max(calendar.midnight(recent_since(now, calendar)));
    let [recent, whole] =
        [recent, period.end - period.start].map(|span| i128::from(span.num_seconds().max(0)));
    Minutes((i128::from(amount.0) * recent / whole.max(1)) as i64)
}

impl Spending {
    /// The seconds in which `recent` was spent. One busy first hour says little, so it counts as a day.
    fn observed(&self, now: DateTime<Utc>) -> i128 {
        let since = self.calendar.midnight(recent_since(now, self.calendar)).max(self.starts_at);
        (now - since).max(Duration::days(1)).num_seconds().into()
    }

    /// What is spent between `now` and `then` at the recent rate.
    pub fn until(&self, now: DateTime<Utc>, then: DateTime<Utc>) -> Minutes {
        let seconds = i128::from((then - now).num_seconds());
        let amount = i128::from(self.recent.0) * seconds / self.observed(now);
        Minutes(amount.clamp(0, i128::from(self.unspent.0.max(0)) + 1) as i64)
    }

    pub fn forecast(&self, now: DateTime<Utc>, ahead: &[CheckpointAhead]) -> Forecast {
        if now < self.starts_at {
            return Forecast::NotStarted;
        } else if now >= self.ends_at {
            return Forecast::Ended;
        } else if self.unspent <= Minutes::ZERO {
            return Forecast::Exhausted;
        } else if self.recent <= Minutes::ZERO {
            return Forecast::Idle;
        }
        let day_it_is_spent = |amount: Minutes, before: DateTime<Utc>| {
            let lasts =
                i128::from(amount.0.max(0)) * self.observed(now) / i128::from(self.recent.0);
            (lasts < (before - now).num_seconds().into())
                .then(|| self.calendar.day(now + Duration::seconds(lasts as i64)))
        };
        let (mut lapses, mut reaches_ceiling_on) = (Minutes::ZERO, None);
        for checkpoint in ahead {
            let released = self.unspent - lapses - checkpoint.kept_for_later;
            reaches_ceiling_on = reaches_ceiling_on.or(day_it_is_spent(released, checkpoint.at));
            lapses += checkpoint.cut;
        }
        match day_it_is_spent(self.unspent - lapses, self.ends_at) {
            Some(on) => Forecast::RunsOut { on },
            None => Forecast::Lasts {
                left_over: self.unspent - lapses - self.until(now, self.ends_at),
                lapses,
                reaches_ceiling_on,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(text: &str) -> DateTime<Utc> {
        Calendar::default().midnight(text.parse().unwrap())
    }

    fn forecast(unspent: i64, recent: i64, today: &str) -> Forecast {
        let (starts_at, ends_at) = (day("2030-01-01"), day("2031-01-01"));
        let (unspent, recent) = (Minutes(unspent), Minutes(recent));
        Spending { starts_at, ends_at, unspent, recent, calendar: Calendar::default() }
            .forecast(day(today), &[])
    }

    #[test]
    fn the_recent_rate_gives_the_day_or_what_is_left_over() {
        let on = day("2030-06-11").date_naive();
        assert_eq!(forecast(1000, 2800, "2030-06-01"), Forecast::RunsOut { on });
        let (left_over, lapses) = (Minutes(700), Minutes::ZERO);
        assert_eq!(
            forecast(1000, 280, "2030-12-02"),
            Forecast::Lasts { left_over, lapses, reaches_ceiling_on: None }
        );
    }

    #[test]
    fn a_young_allocation_is_measured_over_its_own_days() {
        let on = day("2030-01-15").date_naive();
        assert_eq!(forecast(1000, 400, "2030-01-05"), Forecast::RunsOut { on });
    }

    #[test]
    fn what_was_spent_before_a_cutover_counts_by_its_recent_share() {
        let share = |today| {
            recent_share(
                Minutes(1000),
                day("2030-01-01")..day("2030-04-11"),
                day(today),
                Calendar::default(),
            )
        };
        assert_eq!([share("2030-04-12"), share("2030-06-01")], [Minutes(270), Minutes(0)]);
    }

    #[test]
    fn without_a_rate_there_is_no_date() {
        assert_eq!(forecast(1000, 0, "2030-06-01"), Forecast::Idle);
        assert_eq!(forecast(0, 50, "2030-06-01"), Forecast::Exhausted);
        assert_eq!(forecast(1000, 50, "2031-01-01"), Forecast::Ended);
    }
}
