//! Reports across projects: usage, efficiency, utilization and waits.

pub mod annual;
pub mod benchmarks;
mod by_organisation;
mod cells;
mod digests;
pub mod efficiency;
mod measure;
pub mod refunds;
mod sums;
mod tally;
pub mod usage;
pub mod utilization;
pub mod waits;

use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate};
pub(crate) use digests::differences;
use purser_domain::{PartitionId, ProjectId};
use purser_platform::checks::Checks;
use purser_platform::days::{Days, Period};
use purser_platform::{Actor, Portal, Result, work_priority};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sums::upkeep;

/// As a filter, it selects the usage that has no organisation, or no field.
pub const NONE: &str = "(none)";

const MAX_YEARS: i64 = 30;

/// Which jobs a report counts, among those that its reader may see.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Scope {
    /// By default the twelve months up to the latest usage.
    #[serde(flatten)]
    pub days: Days,
    pub project: Option<String>,
    pub funder: Option<String>,
    /// A field of science, or `(none)`.
    pub field: Option<String>,
    pub cluster: Option<String>,
    pub partition: Option<String>,
}

/// A `Scope` resolved to dates and ids. A filter that is `None` lets everything through.
#[derive(Clone)]
struct Selection {
    period: Period,
    last_used_on: Option<NaiveDate>,
    /// The part of the period that sums by month can answer. It may be empty.
    whole_months: Range<NaiveDate>,
    projects: Option<Vec<ProjectId>>,
    /// Projects that a usage report reads apart from the rest.
    except: Vec<ProjectId>,
    partitions: Option<Vec<PartitionId>>,
}

impl Selection {
    fn has_partition(&self, id: i32) -> bool {
        self.partitions.as_ref().is_none_or(|ids| ids.contains(&PartitionId(id)))
    }
}

impl Scope {
    async fn select(&self, portal: &Portal, actor: &Actor) -> Result<Selection> {
        self.select_among(portal, actor.visible_projects(false)).await
    }

    async fn select_among(
        &self,
        portal: &Portal,
        visible: Option<&[ProjectId]>,
    ) -> Result<Selection> {
        let today = portal.today().await?;
        let found = sqlx::query!(
            r#"select case when num_nonnulls($1::int[], $2::text, $3::text, $7::text) > 0 then array(
                    select id from projects
                    where ($1 is null or id = any($1)) and ($2 is null or id = (select present_project($2)))
                        and ($3 is null or lower(funder) = lower($3))
                        and ($7 is null or lower(coalesce(field, $8)) = lower($7)))
                end as "projects: Vec<ProjectId>",
                case when num_nonnulls($4::text, $5::text) > 0 then array(
                    select t.id from partitions t join clusters c on c.id = cluster_id
                    where ($4 is null or c.name = lower($4)) and ($5 is null or t.name = $5))
                end as "partitions: Vec<PartitionId>",
                case when $1 is null then (select max(day) from daily_usage where day <= $6)
                    else (select max((select max(day) from daily_usage
                        where project_id = project and day <= $6)) from unnest($1) project)
                end as last_used_on,
                (select max(day) from daily_usage) as newest_day"#,
            visible as _,
            self.project.as_deref().map(str::trim),
            self.funder.as_deref().map(str::trim),
            self.cluster.as_deref().map(str::trim),
            self.partition.as_deref().map(str::trim),
            today,
            self.field.as_deref().map(str::trim),
            NONE
        );
        let found = found.fetch_one(&portal.db).await?;
        if found.projects.is_none() {
            // A report on the whole centre can keep several of PostgreSQL's cores busy.
            work_priority::wait_briefly_for_holds(portal).await?;
        }
        // A portal that has only old usage shows that by default.
        let last_month = found.last_used_on.map_or(today, month_of);
        let latest = today.min(last_month + Months::new(1) - chrono::Days::new(1));
        let period = period(self.days, latest)?;
        let day = chrono::Days::new(1);
        let whole_until = match found.newest_day > Some(period.to) {
            true => month_of(period.to + day),
            false => period.to + day,
        };
        let whole_months = month_of(period.from - day) + Months::new(1)..whole_until;
        Ok(Selection {
            period,
            last_used_on: found.last_used_on,
            whole_months,
            projects: found.projects,
            except: Vec::new(),
            partitions: found.partitions,
        })
    }
}

fn period(days: Days, latest: NaiveDate) -> Result<Period> {
    let days = days.check()?;
    let to = days.to.unwrap_or(latest.max(days.from.unwrap_or(latest)));
    let period = Period { from: days.from.unwrap_or(month_of(to) - Months::new(11)), to };
    let remedy = format!("Choose a period of at most {MAX_YEARS} years");
    Checks::default().that(period.days() <= MAX_YEARS * 366, "from", remedy).finish()?;
    Ok(period)
}

/// The first day of the month.
fn month_of(day: NaiveDate) -> NaiveDate {
    day.with_day(1).unwrap_or(day)
}

/// The funding sources of the projects that the actor may see.
pub async fn funders(portal: &Portal, actor: &Actor) -> Result<Vec<String>> {
    let funders = sqlx::query_scalar!(
        r#"select distinct funder as "funder!" from projects
        where funder is not null and ($1::int[] is null or id = any($1)) order by 1"#,
        actor.visible_projects(false) as _
    );
    Ok(funders.fetch_all(&portal.db).await?)
}

/// The period that a report covers, and whether all of its jobs are counted.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Coverage {
    pub period: Period,
    /// False for a while after a large import, until all of its jobs are counted.
    pub is_complete: bool,
}
