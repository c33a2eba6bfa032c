//! Reports how much of each partition jobs occupied by day. A job counts on each day that it ran.

use std::collections::HashMap;

use chrono::NaiveDate;
use purser_domain::{Minutes, PartitionId, Resource};
use purser_platform::days::Days;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::benchmarks::{self, Benchmark};
use super::usage::minutes;
use super::{Coverage, Scope, sums};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    #[serde(flatten)]
    pub days: Days,
    pub cluster: Option<String>,
    pub partition: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UtilizationReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Those that had run a job by the period's end. They may share nodes, so there is no total.
    pub partitions: Vec<PartitionLoad>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PartitionLoad {
    #[serde(flatten)]
    pub partition: Benchmark,
    #[serde(flatten)]
    pub load: Load,
    /// From the day of its first job until today.
    pub days: Vec<DayLoad>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct DayLoad {
    pub day: NaiveDate,
    #[serde(flatten)]
    pub load: Load,
}

/// In minutes of a GPU on a GPU partition, and else of a core.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Load {
    pub used: Minutes,
    /// At the partition's present size, if that is known.
    pub capacity: Option<Minutes>,
    pub percent: Option<f64>,
}

impl Load {
    fn new(used: Minutes, capacity: Option<Minutes>) -> Self {
        let capacity = capacity.filter(|total| *total > Minutes::ZERO);
        let percent =
            capacity.map(|total| (1000.0 * used.0 as f64 / total.0 as f64).round() / 10.0);
        Self { used, capacity, percent }
    }

    pub fn over(days: &[DayLoad]) -> Self {
        let capacity = days.iter().filter_map(|day| day.load.capacity).sum();
        Self::new(days.iter().map(|day| day.load.used).sum(), Some(capacity))
    }
}

/// Reports utilization. It covers the whole centre, so only those who see all projects get it.
pub async fn report(
    portal: &Portal,
    actor: &Actor,
    question: &Question,
) -> Result<UtilizationReport> {
    let all = benchmarks::list(portal, actor).await?;
    let Question { days, cluster, partition } = question.clone();
    let selection =
        Scope { days, cluster, partition, ..Scope::default() }.select(portal, actor).await?;
    let (period, now, calendar) = (selection.period, portal.now(), portal.calendar().await?);
    let is_complete = sums::catch_up(portal).await?;
    // A running job whose end never came counts only up to its time limit.
    let busy = sqlx::query!(
        r#"with running as (
            select partition_id, busy.day, cores * seconds as cores, gpus * seconds as gpus
            from measured_runs, lateral (select date_part('epoch', started_at)::bigint as start) s,
                spread_over_days(start, least(start + hold_minutes * 60, $3), $4) busy
            where is_running and hold_minutes is not null)
        select partition_id as "partition!: PartitionId", day as "day!",
            coalesce(sum(cores), 0)::bigint as "cores!", coalesce(sum(gpus), 0)::bigint as "gpus!"
        from (
            select partition_id, busy_on, core_seconds, gpu_seconds from partition_load
            where busy_on between $1 and $2
            union all select * from running
            union all select id, (select min(busy_on) from partition_load where partition_id = t.id), 0, 0
            from partitions t) busy (partition_id, day, cores, gpus)
        where day <= $2 group by 1, 2"#,
        period.from,
        period.to,
        now.timestamp(),
        calendar.0.name()
    );
    let busy = busy.fetch_all(&portal.db).await?;

    let is_selected = |id| selection.partitions.as_ref().is_none_or(|ids| ids.contains(&id));
    let loads = all.into_iter().filter(|benchmark| is_selected(benchmark.partition_id)).filter_map(
        |partition| {
            let by_gpu = partition.resource == Resource::Gpu;
            let own = busy.iter().filter(|row| row.partition == partition.partition_id);
            let seconds: HashMap<NaiveDate, i64> =
                own.map(|row| (row.day, if by_gpu { row.gpus } else { row.cores })).collect();
            let size = if by_gpu { partition.gpus } else { partition.cores };
            let load_on = |day: NaiveDate| {
                let open_for =
                    (now.min(calendar.end_of(day)) - calendar.midnight(day)).num_seconds();
                let used = minutes(seconds.get(&day).copied().unwrap_or(0));
                DayLoad { day, load: Load::new(used, size.map(|size| minutes(size * open_for))) }
            };
            let days = period.from.max(*seconds.keys().min()?).iter_days();
            let days: Vec<_> = days
                .take_while(|day| *day <= period.to.min(calendar.day(now)))
                .map(load_on)
                .collect();
            Some(PartitionLoad { partition, load: Load::over(&days), days })
        },
    );
    Ok(UtilizationReport {
        coverage: Coverage { period, is_complete },
        partitions: loads.collect(),
    })
}
