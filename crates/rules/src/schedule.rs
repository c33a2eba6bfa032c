//! Schedules: how much of an award may be spent by each date, and what lapses if too little is.

use std::ops::Range;

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, TimeDelta, Utc};
use purser_domain::{Calendar, Fraction, Minutes, text_enum};

use crate::Scope;

text_enum! {
    /// What becomes of the part of a window that is not used.
    #[derive(Default)]
    pub enum Unused {
        #[default]
        Lapses = "lapses",
        CarriesOnce = "carries_once",
        Stays = "stays",
    }
}

text_enum! {
    #[derive(Default)]
    pub enum CutOf {
        #[default]
        Shortfall = "shortfall",
        Remainder = "remainder",
        /// A running total: what has lapsed before counts towards it.
        Award = "award",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub name: String,
    pub scope: Scope,
    pub windows: Option<Windows>,
    /// An award for fewer than twelve months is granted a twelfth for each month that it touches.
    pub prorate: bool,
    pub checkpoints: Vec<(By, Terms)>,
}

/// Calendar months or quarters, each with its part of the award.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Windows {
    pub months: u32,
    pub unused: Unused,
    /// How many later windows may be spent early.
    pub borrow: usize,
}

/// The last day before a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum By {
    Date(NaiveDate),
    EachYear { month: u32, day: u32 },
    MonthsAfterStart(u32),
}

/// All are shares of the award, except `cut`, which is a share of `cut_of`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub ceiling: Fraction,
    pub floor: Fraction,
    pub cut: Fraction,
    pub cut_of: CutOf,
}

/// A checkpoint of one allocation. Several terms on one day are tiers, of which the harshest counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub last_day: NaiveDate,
    pub tiers: Vec<Terms>,
}

/// The first day of a period and the day after its last. A period that was entered in another
/// zone is some hours off, so each end goes to the nearest midnight.
fn days_of(period: &Range<DateTime<Utc>>, calendar: Calendar) -> Range<NaiveDate> {
    let [first, end] =
        [period.start, period.end].map(|time| calendar.day(time + TimeDelta::hours(12)));
    first..end.max(first + Days::new(1))
}

/// A multiple of the length of every month.
const MONTH: i64 = 28 * 29 * 15 * 31;

/// A day's place on a scale on which all months are equally long.
fn position(day: NaiveDate) -> i64 {
    let months = i64::from(day.year()) * 12 + i64::from(day.month0());
    months * MONTH + i64::from(day.day0()) * MONTH / i64::from(day.num_days_in_month())
}

pub(crate) fn months_in(period: &Range<DateTime<Utc>>, calendar: Calendar) -> Fraction {
    let days = days_of(period, calendar);
    Fraction::new(position(days.end) - position(days.start), MONTH)
}

impl Windows {
    /// The day after each window, with the share of the award that is released by then.
    fn ends(self, days: &Range<NaiveDate>) -> Vec<(NaiveDate, Fraction)> {
        let first = days.start
            - Days::new(days.start.day0().into())
            - Months::new(days.start.month0() % self.months);
        let ends = (1..).map(|number| first + Months::new(number * self.months));
        let whole = position(days.end) - position(days.start);
        let ends = ends.take_while(|end| *end < days.end).chain([days.end]);
        ends.map(|end| (end, Fraction::new(position(end) - position(days.start), whole))).collect()
    }

    fn checkpoints(self, days: &Range<NaiveDate>) -> Vec<(NaiveDate, Terms)> {
        let ends = self.ends(days);
        let terms = |index: usize| Terms {
            ceiling: ends.get(index + self.borrow).map_or(Fraction::ONE, |end| end.1),
            floor: match self.unused {
                Unused::Lapses => ends[index].1,
                // The oldest credit is spent first.
                Unused::CarriesOnce if index > 0 => ends[index - 1].1,
                _ => Fraction::ZERO,
            },
            cut: Fraction::ONE,
            cut_of: CutOf::Shortfall,
        };
        ends.iter().enumerate().map(|(index, end)| (end.0 - Days::new(1), terms(index))).collect()
    }
}

impl By {
    fn within(self, days: &Range<NaiveDate>) -> Vec<NaiveDate> {
        match self {
            Self::Date(day) => vec![day],
            Self::MonthsAfterStart(months) => vec![days.start + Months::new(months) - Days::new(1)],
            Self::EachYear { month, day } => {
                let in_year = |year| {
                    NaiveDate::from_ymd_opt(year, month, day).or(NaiveDate::from_ymd_opt(
                        year,
                        month,
                        day - 1,
                    ))
                };
                (days.start.year()..=days.end.year()).filter_map(in_year).collect()
            }
        }
    }
}

impl Schedule {
    /// An allocation's checkpoints, in order. The end of its period is none: what is left then expires.
    pub fn checkpoints(
        &self,
        period: &Range<DateTime<Utc>>,
        calendar: Calendar,
    ) -> Vec<Checkpoint> {
        let days = days_of(period, calendar);
        let mut all = self.windows.map(|windows| windows.checkpoints(&days)).unwrap_or_default();
        for (by, terms) in &self.checkpoints {
            all.extend(by.within(&days).into_iter().map(|day| (day, *terms)));
        }
        all.retain(|(last_day, _)| (days.start..days.end - Days::new(1)).contains(last_day));
        all.sort_by_key(|checkpoint| checkpoint.0);
        let of_one_day = |alike: &[(NaiveDate, Terms)]| Checkpoint {
            last_day: alike[0].0,
            tiers: alike.iter().map(|tier| tier.1).collect(),
        };
        all.chunk_by(|a, b| a.0 == b.0).map(of_one_day).collect()
    }

    /// The part of an award that belongs to the window around `day`, if there are windows.
    pub fn window(
        &self,
        award: Minutes,
        period: &Range<DateTime<Utc>>,
        (day, calendar): (NaiveDate, Calendar),
    ) -> Option<Minutes> {
        let ends = self.windows?.ends(&days_of(period, calendar));
        let index = ends.partition_point(|end| end.0 <= day).min(ends.len() - 1);
        let before = index.checked_sub(1).map_or(Fraction::ZERO, |before| ends[before].1);
        Some(ends[index].1.of(award) - before.of(award))
    }

    /// For how many twelfths a prorated award is granted, if fewer than all.
    pub fn twelfths(&self, period: &Range<DateTime<Utc>>, calendar: Calendar) -> Option<i64> {
        let days = days_of(period, calendar);
        let months = position(days.end - Days::new(1)) / MONTH - position(days.start) / MONTH + 1;
        (self.prorate && months < 12).then_some(months)
    }
}

/// The share of the award that may be spent on a day.
pub fn ceiling_on(checkpoints: &[Checkpoint], day: NaiveDate) -> Fraction {
    let ahead = checkpoints.iter().filter(|checkpoint| checkpoint.last_day >= day);
    ahead
        .flat_map(|checkpoint| &checkpoint.tiers)
        .map(|tier| tier.ceiling)
        .fold(Fraction::ONE, Ord::min)
}

/// What an allocation was given and what it used on one day.
#[derive(Clone, Copy, Debug)]
pub struct Day {
    pub day: NaiveDate,
    pub awarded: Minutes,
    pub used: Minutes,
}

/// What a checkpoint takes, or would take if nothing more were used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub last_day: NaiveDate,
    /// How much more would have to be used by then for nothing to lapse.
    pub shortfall: Minutes,
    pub amount: Minutes,
    pub is_waived: bool,
}

impl Cut {
    pub fn lapsed(self) -> Minutes {
        if self.is_waived { Minutes::ZERO } else { self.amount }
    }
}

/// Works out each checkpoint's cut. One that is waived counts as taken, or the next would take it.
pub fn cuts(checkpoints: &[Checkpoint], history: &[Day], waived: &[NaiveDate]) -> Vec<Cut> {
    cuts_after(Minutes::ZERO, checkpoints, history, waived)
}

/// The same for the later checkpoints alone, when the earlier ones have `taken` so much.
pub fn cuts_after(
    mut taken: Minutes,
    checkpoints: &[Checkpoint],
    history: &[Day],
    waived: &[NaiveDate],
) -> Vec<Cut> {
    let cut = |checkpoint: &Checkpoint| {
        let until_then = || history.iter().filter(|day| day.day <= checkpoint.last_day);
        let award: Minutes = until_then().map(|day| day.awarded).sum();
        let used: Minutes = until_then().map(|day| day.used).sum();
        let remainder = (award - used - taken).max(Minutes::ZERO);
        let (mut shortfall, mut amount) = (Minutes::ZERO, Minutes::ZERO);
        for tier in &checkpoint.tiers {
            let short = tier.floor.of(award) - used;
            let (short, due) = match tier.cut_of {
                CutOf::Shortfall => (short - taken, tier.cut.of(short - taken)),
                CutOf::Remainder => (short, tier.cut.of(remainder)),
                CutOf::Award => (short, tier.cut.of(award) - taken),
            };
            if short.min(due).min(remainder) > Minutes::ZERO {
                (shortfall, amount) = (shortfall.max(short), amount.max(due.min(remainder)));
            }
        }
        taken += amount;
        Cut {
            last_day: checkpoint.last_day,
            shortfall,
            amount,
            is_waived: waived.contains(&checkpoint.last_day),
        }
    };
    checkpoints.iter().map(cut).collect()
}
