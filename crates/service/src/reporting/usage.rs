//! Usage by project, user, category, funding source, partition or month. A job counts once it has
//! ended, on the day that it started, whether or not an allocation bears it.

use std::cmp::Reverse;

use chrono::NaiveDate;
use purser_domain::{Minutes, text_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Coverage, Scope, sums};
use crate::{Actor, Portal, Result};

text_enum! {
    #[derive(Default)]
    pub enum Grouping {
        #[default]
        Project = "project",
        User = "user",
        Category = "category",
        Funder = "funder",
        Partition = "partition",
        Month = "month",
    }
}

text_enum! {
    #[derive(Default)]
    pub enum Measure {
        /// What was charged on CPU partitions, net of refunds.
        #[default]
        Cpu = "cpu",
        Gpu = "gpu",
        /// Cores × elapsed time on any partition, whatever it cost.
        Cores = "cores",
        /// The same, times the partition's score per core / 10.
        Normalized = "normalized",
    }
}

purser_domain::text_schema!(Grouping, Measure);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// `project` by default.
    #[serde(default)]
    pub by: Grouping,
    /// `cpu` (the default) and `gpu` are charges; `cores` and `normalized` are core time.
    #[serde(default)]
    pub measure: Measure,
    pub user: Option<String>,
    pub category: Option<String>,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UsageReport {
    #[serde(flatten)]
    pub coverage: Coverage,
    pub by: Grouping,
    pub measure: Measure,
    pub jobs: i64,
    pub amount: Minutes,
    /// The largest first; months are in their own order.
    pub groups: Vec<UsageGroup>,
    /// Partitions that `normalized` leaves out, because they have no score.
    pub unscored: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UsageGroup {
    /// Null for usage without a funder or a category, and for members whose jobs are private.
    pub name: Option<String>,
    /// A project's title, a user's full name, or a partition's cluster.
    pub about: Option<String>,
    pub jobs: i64,
    pub amount: Minutes,
    /// Those in which it has any.
    pub months: Vec<MonthUsage>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MonthUsage {
    /// Its first day.
    pub month: NaiveDate,
    pub jobs: i64,
    pub amount: Minutes,
}

/// One group in one month.
struct Cell {
    name: Option<String>,
    about: Option<String>,
    month: NaiveDate,
    jobs: i64,
    seconds: i64,
}

pub async fn report(portal: &Portal, actor: &Actor, question: &Question) -> Result<UsageReport> {
    let Question { by, measure, .. } = *question;
    let selection = question.scope.select(portal, actor).await?;
    let is_complete =
        matches!(measure, Measure::Cpu | Measure::Gpu) || sums::catch_up(portal).await?;
    // The sums by month do not tell users apart.
    let months = match by == Grouping::User || question.user.is_some() {
        true => selection.period.from..selection.period.from,
        false => selection.whole_months.clone(),
    };
    // The plan is made for these very parameters, and so has only the source and joins it needs.
    let cells = sqlx::query_as!(
        Cell,
        r#"with used as (
            select project_id, day, user_id, partition_id, standing, allocation_id, runs,
                (charged - refunded) * 60 as seconds
            from daily_usage where $2 in ('cpu', 'gpu') and (day < $11 or day >= $12)
            union all
            select project_id, day, null, partition_id, standing, allocation_id, runs,
                (charged - refunded) * 60
            from monthly_usage where $2 in ('cpu', 'gpu') and $11 < $12 and day >= $11 and day < $12
            union all
            select * from daily_cores where $2 in ('cores', 'normalized') and (day < $11 or day >= $12)
            union all
            select project_id, day, null, partition_id, standing, allocation_id, runs, core_seconds
            from monthly_cores
            where $2 in ('cores', 'normalized') and $11 < $12 and day >= $11 and day < $12
        ), summed as (
            select case when $1 in ('project', 'funder') then d.project_id
                    when $1 = 'user' and is_shown then user_id end as id,
                case when $1 = 'category' then c.category end as category,
                case when $1 = 'partition' or $2 = 'normalized' then partition_id end as partition_id,
                day - date_part('day', day::timestamp)::int + 1 as month,
                sum(runs) as jobs, sum(seconds) as seconds
            from used d left join allocations a on a.id = allocation_id,
                lateral (select user_id = $9 or d.project_id <> all($10) as is_shown) s,
                lateral (select case when standing <> 'before_cutover' then a.category else (
                    select category from allocations
                    where project_id = d.project_id and starts_at < d.day + 1 and cutover_at > d.day
                    order by starts_at desc limit 1) end as category) c
            where day between $3 and $4 and ($5::int[] is null or d.project_id = any($5))
                and partition_id = any(array(
                    select id from partitions left join benchmark_scores b on b.partition_id = id
                    where ($6::int[] is null or id = any($6))
                        and ($2 in (resource, 'cores') or ($2 = 'normalized' and thousandths > 0))))
                and ($7::text is null
                    or (is_shown and user_id = (select id from users where name = $7)))
                and ($8::text is null or c.category = lower($8))
            group by 1, 2, 3, 4)
        select case $1 when 'project' then p.name when 'funder' then p.funder when 'user' then u.name
                when 'category' then category when 'partition' then t.name
                else to_char(month, 'YYYY-MM') end collate "C" as name,
            case $1 when 'project' then p.title when 'user' then u.full_name
                when 'partition' then k.name end collate "C" as about,
            month as "month!", sum(jobs)::bigint as "jobs!",
            sum(case when $2 = 'normalized' then seconds * thousandths / 10000 else seconds end)::bigint
                as "seconds!"
        from summed s
        left join projects p on p.id = s.id left join users u on u.id = s.id
        left join partitions t on t.id = s.partition_id left join clusters k on k.id = t.cluster_id
        left join benchmark_scores b on b.partition_id = s.partition_id
        group by 1, 2, 3 order by 1, 2, 3"#,
        by.as_str(),
        measure.as_str(),
        selection.period.from,
        selection.period.to,
        selection.projects as _,
        selection.partitions as _,
        question.user.as_deref().map(str::trim),
        question.category.as_deref().map(str::trim),
        actor.id.0,
        actor.private_projects() as _,
        months.start,
        months.end
    );
    let cells = cells.fetch_all(&portal.db).await?;
    let same_group = |a: &Cell, b: &Cell| (&a.name, &a.about) == (&b.name, &b.about);
    let mut groups: Vec<UsageGroup> = cells.chunk_by(same_group).map(group).collect();
    if by != Grouping::Month {
        groups.sort_by_key(|it| Reverse(it.amount));
    }
    let unscored = match measure {
        Measure::Normalized => super::benchmarks::unscored(portal, &selection).await?,
        _ => Vec::new(),
    };
    let coverage = Coverage { period: selection.period, is_complete };
    let (jobs, amount) = total(&cells);
    Ok(UsageReport { coverage, by, measure, jobs, amount, groups, unscored })
}

fn group(cells: &[Cell]) -> UsageGroup {
    let month =
        |it: &Cell| MonthUsage { month: it.month, jobs: it.jobs, amount: minutes(it.seconds) };
    let (jobs, amount) = total(cells);
    let (name, about) = (cells[0].name.clone(), cells[0].about.clone());
    UsageGroup { name, about, jobs, amount, months: cells.iter().map(month).collect() }
}

fn total(cells: &[Cell]) -> (i64, Minutes) {
    (cells.iter().map(|it| it.jobs).sum(), minutes(cells.iter().map(|it| it.seconds).sum()))
}

/// Charges are whole minutes already. Core time is rounded, each figure by itself.
pub(super) fn minutes(seconds: i64) -> Minutes {
    Minutes((seconds + 30) / 60)
}
