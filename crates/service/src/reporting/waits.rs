//! How long jobs of each size waited, from submission to start.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::sums::{self, SIZE_CLASSES};
use super::{Coverage, Scope};
use crate::{Actor, Portal, Result};

/// A day and a half. Few jobs wait longer.
const COUNTED_SECONDS: usize = 1 << 17;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WaitReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Null if no job with a time of submission has ended.
    pub all: Option<Waits>,
    /// The smallest first.
    pub sizes: Vec<SizeWaits>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SizeWaits {
    /// Null for jobs whose size was not reported.
    pub min_cores: Option<i64>,
    /// Also null for the largest.
    pub max_cores: Option<i64>,
    #[serde(flatten)]
    pub waits: Waits,
    pub months: Vec<MonthWaits>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MonthWaits {
    /// The first day of the month in which they started.
    pub month: NaiveDate,
    #[serde(flatten)]
    pub waits: Waits,
}

/// A percentile is the shortest wait that so many jobs did not exceed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Waits {
    pub jobs: i64,
    pub median_seconds: i64,
    pub p90_seconds: i64,
    pub mean_seconds: i64,
    pub longest_seconds: i64,
}

/// Counts waits by the second, so that millions of them take little room.
#[derive(Default)]
struct Tally {
    /// How many waited 0 seconds, 1 second, and so on, up to the longest that has come.
    counts: Vec<u32>,
    /// Those of `COUNTED_SECONDS` and more, one by one.
    long: Vec<u32>,
}

impl Tally {
    fn add(&mut self, seconds: u32) {
        let index = seconds as usize;
        if index >= COUNTED_SECONDS {
            return self.long.push(seconds);
        } else if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += 1;
    }

    fn include(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(&other.counts).for_each(|(own, other)| *own += other);
        self.long.extend(&other.long);
    }

    fn waits(&mut self) -> Option<Waits> {
        self.long.sort_unstable();
        let counted = (0_i64..).zip(&self.counts).map(|(wait, jobs)| (wait, i64::from(*jobs)));
        let in_order = counted.chain(self.long.iter().map(|wait| (i64::from(*wait), 1)));
        let (jobs, total) =
            in_order.clone().fold((0, 0), |sum, (wait, jobs)| (sum.0 + jobs, sum.1 + wait * jobs));
        let mut so_far = in_order
            .scan(0, |so_far, (wait, jobs)| {
                *so_far += jobs;
                Some((wait, *so_far))
            })
            .peekable();
        let mut percentile = |percent: i64| {
            while so_far.next_if(|it| it.1 * 100 < jobs * percent).is_some() {}
            so_far.peek().map(|it| it.0)
        };
        Some(Waits {
            jobs,
            median_seconds: percentile(50)?,
            p90_seconds: percentile(90)?,
            longest_seconds: percentile(100)?,
            mean_seconds: (total + jobs / 2) / jobs,
        })
    }
}

/// The waits of one size in one month, packed as in `daily_waits`.
struct Cell {
    size_class: i32,
    month: NaiveDate,
    seconds: Vec<u8>,
}

pub async fn report(portal: &Portal, actor: &Actor, scope: &Scope) -> Result<WaitReport> {
    let selection = scope.select(portal, actor).await?;
    let is_complete = sums::catch_up(portal).await?;
    let cells = sqlx::query_as!(
        Cell,
        r#"select size_class, day - date_part('day', day::timestamp)::int + 1 as "month!",
            string_agg(seconds, '') as "seconds!"
        from daily_waits
        where day between $1 and $2 and ($3::int[] is null or project_id = any($3))
            and ($4::int[] is null or partition_id = any($4))
        group by 1, 2"#,
        selection.period.from,
        selection.period.to,
        selection.projects as _,
        selection.partitions as _
    );
    let mut cells = cells.fetch(&portal.db);
    let mut sizes: BTreeMap<_, (Tally, Vec<MonthWaits>)> = BTreeMap::new();
    while let Some(Cell { size_class, month, seconds }) = cells.try_next().await? {
        let mut tally = Tally::default();
        seconds.as_chunks().0.iter().for_each(|it| tally.add(u32::from_be_bytes(*it)));
        // Those of unknown size come last.
        let (of_size, months) = sizes.entry((size_class == 0, size_class)).or_default();
        of_size.include(&tally);
        months.extend(tally.waits().map(|waits| MonthWaits { month, waits }));
        // Millions of waits must not keep a thread from answering holds.
        tokio::task::yield_now().await;
    }
    let mut all = Tally::default();
    let sizes = sizes.into_iter().filter_map(|((_, size_class), (mut tally, mut months))| {
        all.include(&tally);
        months.sort_by_key(|it| it.month);
        let class = (size_class as usize).checked_sub(1);
        Some(SizeWaits {
            min_cores: class.map(|it| SIZE_CLASSES[it]),
            max_cores: class.and_then(|it| SIZE_CLASSES.get(it + 1)).map(|next| next - 1),
            waits: tally.waits()?,
            months,
        })
    });
    let (sizes, coverage) = (sizes.collect(), Coverage { period: selection.period, is_complete });
    Ok(WaitReport { coverage, all: all.waits(), sizes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counted_and_long_waits_give_the_figures_of_a_sorted_list() {
        for jobs in [1_usize, 2, 10, 11, 1001] {
            let mut seconds: Vec<i64> =
                (1..=jobs as i64).map(|it| it.pow(3) * 7919 % 200_003).collect();
            let [mut tally, mut other] = <[Tally; 2]>::default();
            for (index, wait) in seconds.iter().enumerate() {
                if index % 2 == 0 { &mut tally } else { &mut other }.add(*wait as u32);
            }
            tally.include(&other);
            seconds.sort_unstable();
            let percentile = |percent: usize| seconds[(jobs * percent).div_ceil(100) - 1];
            let expected = Waits {
                jobs: jobs as i64,
                median_seconds: percentile(50),
                p90_seconds: percentile(90),
                mean_seconds: (seconds.iter().sum::<i64>() as f64 / jobs as f64).round() as i64,
                longest_seconds: percentile(100),
            };
            assert_eq!(tally.waits(), Some(expected));
        }
        assert_eq!(Tally::default().waits(), None);
    }
}
