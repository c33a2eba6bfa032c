//! Reports how long jobs of each size waited, from submission to start.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use futures_util::TryStreamExt;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use super::digests::{Digested, Part, WaitCounts};
use super::sums::{self, SIZE_CLASSES};
use super::tally::Tally;
use super::{Coverage, Scope};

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

pub async fn report(portal: &Portal, actor: &Actor, scope: &Scope) -> Result<WaitReport> {
    let selection = scope.select(portal, actor).await?;
    let is_complete = sums::catch_up(portal).await?;
    let digested = Digested::read(portal, &selection, Part::Waits).await?;
    let cells = sqlx::query!(
        r#"select size_class, day - date_part('day', day::timestamp)::int + 1 as "month!",
            string_agg(seconds, '') as "seconds!"
        from daily_waits
        where day between $1 and $2 and (day < $5 or day >= $6)
            and ($3::int[] is null or project_id = any($3))
            and ($4::int[] is null or partition_id = any($4))
        group by 1, 2"#,
        selection.period.from,
        selection.period.to,
        selection.projects as _,
        selection.partitions as _,
        digested.months.start,
        digested.months.end
    );
    let mut sizes: BTreeMap<_, (Tally, Vec<MonthWaits>)> = BTreeMap::new();
    let mut note = |size_class: i32, month, mut tally: Tally| {
        // Those of unknown size come last.
        let (of_size, months) = sizes.entry((size_class == 0, size_class)).or_default();
        of_size.include(&tally);
        months.extend(tally.waits().map(|waits| MonthWaits { month, waits }));
    };
    for digest in digested.unpack::<WaitCounts>() {
        let (month, mut counts) = digest?;
        counts.retain(|count| selection.has_partition(count.partition));
        for of_size in counts.chunk_by(|a, b| a.size_class == b.size_class) {
            let mut tally = Tally::default();
            of_size.iter().for_each(|count| tally.add_steps(&count.steps));
            note(of_size[0].size_class, month, tally);
        }
        // Millions of waits must not keep a thread from answering holds.
        tokio::task::yield_now().await;
    }
    let mut cells = cells.fetch(&portal.db);
    while let Some(cell) = cells.try_next().await? {
        note(cell.size_class, cell.month, Tally::of(&cell.seconds));
        tokio::task::yield_now().await;
    }
    let mut all = Tally::default();
    let sizes = sizes.into_iter().filter_map(|((_, size_class), (mut tally, mut months))| {
        all.include(&tally);
        months.sort_by_key(|waits| waits.month);
        let class = (size_class as usize).checked_sub(1);
        Some(SizeWaits {
            min_cores: class.map(|index| SIZE_CLASSES[index]),
            max_cores: class.and_then(|index| SIZE_CLASSES.get(index + 1)).map(|next| next - 1),
            waits: tally.waits()?,
            months,
        })
    });
    let (sizes, coverage) = (sizes.collect(), Coverage { period: selection.period, is_complete });
    Ok(WaitReport { coverage, all: all.waits(), sizes })
}
