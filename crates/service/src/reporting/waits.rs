//! How long jobs of each size waited, from submission to start.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::sums::{self, SIZE_CLASSES};
use super::{Coverage, Scope};
use crate::{Actor, Error, Portal, Result};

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

impl Waits {
    /// Reorders `seconds`, which must not be empty.
    fn of(seconds: &mut [u32]) -> Self {
        let jobs = seconds.len();
        let total: i64 = seconds.iter().copied().map(i64::from).sum();
        let mut percentile = |percent: usize| {
            i64::from(*seconds.select_nth_unstable((jobs * percent).div_ceil(100) - 1).1)
        };
        Self {
            jobs: jobs as i64,
            median_seconds: percentile(50),
            p90_seconds: percentile(90),
            mean_seconds: (total + jobs as i64 / 2) / jobs as i64,
            longest_seconds: percentile(100),
        }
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
    let cells = cells.fetch_all(&portal.db).await?;
    // Millions of waits must not keep a thread from answering holds.
    let (all, sizes) =
        tokio::task::spawn_blocking(|| summarize(cells)).await.map_err(Error::internal)?;
    Ok(WaitReport { coverage: Coverage { period: selection.period, is_complete }, all, sizes })
}

fn summarize(mut cells: Vec<Cell>) -> (Option<Waits>, Vec<SizeWaits>) {
    cells.sort_by_key(|it| (it.size_class == 0, it.size_class, it.month));

    // Each month's waits, and each size's, are one stretch of this.
    let mut all: Vec<u32> = Vec::new();
    let mut sizes = Vec::new();
    for cells in cells.chunk_by(|a, b| a.size_class == b.size_class) {
        let size_begins = all.len();
        let months = cells.iter().map(|cell| {
            let month_begins = all.len();
            all.extend(cell.seconds.as_chunks().0.iter().copied().map(u32::from_be_bytes));
            MonthWaits { month: cell.month, waits: Waits::of(&mut all[month_begins..]) }
        });
        let months = months.collect();
        let class = (cells[0].size_class as usize).checked_sub(1);
        sizes.push(SizeWaits {
            min_cores: class.map(|it| SIZE_CLASSES[it]),
            max_cores: class.and_then(|it| SIZE_CLASSES.get(it + 1)).map(|next| next - 1),
            waits: Waits::of(&mut all[size_begins..]),
            months,
        });
    }
    ((!all.is_empty()).then(|| Waits::of(&mut all)), sizes)
}
