//! The nodes that a project has bought, and who used them month by month.

use chrono::{Months, NaiveDate};
use purser_domain::{Month, Resource};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::projects;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OwnedNodes {
    pub id: i32,
    pub name: String,
    pub cluster: String,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub cores: i64,
    pub gpus: i64,
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
    /// Of the monthly grant. Both are `null` where the owner's jobs are free.
    pub unit: Option<Resource>,
    pub units_an_hour: Option<i64>,
    /// The last twelve in which they served, newest first.
    pub months: Vec<MonthOfUse>,
}

/// A job that has ended counts, in the month of its start.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MonthOfUse {
    pub month: Month,
    /// What the nodes could have given until now.
    pub core_hours: i64,
    pub owner_core_hours: i64,
    pub owner_gpu_hours: i64,
    /// Of all other jobs in the partition. `null` unless the nodes are all of one.
    pub others_core_hours: Option<i64>,
    pub others_gpu_hours: Option<i64>,
}

pub async fn list(portal: &Portal, actor: &Actor, project: &str) -> Result<Vec<OwnedNodes>> {
    let project = projects::get(portal, actor, project).await?;
    let (calendar, now) = (portal.rules().await?.calendar, portal.now());
    let rows = sqlx::query!(
        r#"select o.id, o.name, c.name as cluster, o.cluster_id, t.name as "partition?", partition_id, qos, cores, gpus,
            first_day, last_day, unit as "unit: Resource", units_an_hour,
            t.id is not null and coalesce((hardware ->> 'nodes')::bigint * (hardware ->> 'cores_per_node')::bigint <= cores, true) as "is_whole_partition!"
        from owned_nodes o join clusters c on c.id = cluster_id left join partitions t on t.id = partition_id
        where project_id = $1 order by last_day desc, o.id"#,
        project.id.0
    );
    let mut all = Vec::new();
    for row in rows.fetch_all(&portal.db).await? {
        let last = row.last_day.min(calendar.day(now));
        let first = row.first_day.max(Month::from(last).first_day() - Months::new(11));
        // The owner's runs are read one by one for their QOS, and everyone's from the daily sums.
        let used = sqlx::query!(
            r#"with own as (
                select started_on as day, cpus * elapsed as cores, gpus * elapsed as gpus
                from (select $1::int as project_id, '{(,)}'::datemultirange as days union all
                    select project_id, days from parent_accounts where parent_id = $1) owners
                join runs r using (project_id), day_of_run(local_day, started_at) started_on,
                    lateral (select max((it -> 'elapsed')::bigint)::numeric as elapsed from jsonb_array_elements(segments) it) e
                where cluster_id = $2 and partition_id = coalesce($3, partition_id) and ($4::text is null or qos = $4)
                    and started_at >= $5::date - 1 and started_at < $6::date + 2 and started_on between $5 and $6
                    and days @> started_on and not denied and state not in ('RUNNING', 'REVOKED'))
            select date_trunc('month', day::timestamp)::date as "month!", is_own as "is_own!",
                coalesce(sum(cores) / 3600, 0)::bigint as "cores!", coalesce(sum(gpus) / 3600, 0)::bigint as "gpus!"
            from (select *, true as is_own from own union all
                select day, core_seconds, gpu_seconds, false from daily_cores where partition_id = $3 and day between $5 and $6) used
            group by 1, 2"#,
            project.id.0,
            row.cluster_id,
            row.partition_id,
            row.qos,
            first,
            last
        );
        let used = used.fetch_all(&portal.db).await?;
        let months = std::iter::successors(Some(Month::from(last)), |month| Some(month.previous()));
        let months =
            months.take_while(|month| first <= last && month.last_day() >= first).map(|month| {
                let hours = |is_own| {
                    used.iter()
                        .find(|sum| (sum.month, sum.is_own) == (month.first_day(), is_own))
                        .map_or((0, 0), |sum| (sum.cores, sum.gpus))
                };
                let (own, everyone) = (hours(true), hours(false));
                let served = calendar.end_of(month.last_day().min(last)).min(now)
                    - calendar.midnight(month.first_day().max(first));
                MonthOfUse {
                    month,
                    core_hours: row.cores * served.num_minutes() / 60,
                    owner_core_hours: own.0,
                    owner_gpu_hours: own.1,
                    others_core_hours: row.is_whole_partition.then(|| (everyone.0 - own.0).max(0)),
                    others_gpu_hours: row.is_whole_partition.then(|| (everyone.1 - own.1).max(0)),
                }
            });
        all.push(OwnedNodes {
            months: months.collect(),
            id: row.id,
            name: row.name,
            cluster: row.cluster,
            partition: row.partition,
            qos: row.qos,
            cores: row.cores,
            gpus: row.gpus,
            first_day: row.first_day,
            last_day: row.last_day,
            unit: row.unit,
            units_an_hour: row.units_an_hour,
        });
    }
    Ok(all)
}
