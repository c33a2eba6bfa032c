//! Reports usage by project, organisation, user, category, funding source, partition or month. A job
//! counts once it has ended, on the day that it started, whether or not it is booked to an allocation.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{Days, Months, NaiveDate};
use purser_domain::{Minutes, Resource, text_enum};
use purser_platform::days::Period;
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::by_organisation::Sorter;
use super::cells::{self, Cell, Label};
pub use super::measure::Measure;
use super::refunds::{self, Refund, RefundsApart};
use super::{Coverage, Scope, sums};

text_enum! {
    #[derive(Default)]
    pub enum Grouping {
        #[default]
        Project = "project",
        Organisation = "organisation",
        User = "user",
        Category = "category",
        Funder = "funder",
        Field = "field",
        Partition = "partition",
        Month = "month",
    }
}

purser_domain::text_schema!(Grouping);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// `project` by default.
    #[serde(default)]
    pub by: Grouping,
    /// By default `cpu`, or the centre's own first unit.
    #[serde(default)]
    pub measure: Measure,
    pub user: Option<String>,
    pub category: Option<String>,
    /// Only what lay under it on the day of each job. With `by=organisation`, the groups are its parts.
    /// `(none)` is what lay in no organisation.
    pub organisation: Option<String>,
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
    #[serde(flatten)]
    pub refunds: RefundsApart,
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
    /// Whether it is an organisation with others under it.
    pub has_parts: bool,
    pub jobs: i64,
    pub amount: Minutes,
    /// Of the report's period; for a month, of that month.
    #[serde(flatten)]
    pub refunds: RefundsApart,
    /// The months in which the group has usage.
    pub months: Vec<MonthUsage>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MonthUsage {
    /// The first day of the month.
    pub month: NaiveDate,
    pub jobs: i64,
    pub amount: Minutes,
}

pub async fn report(portal: &Portal, actor: &Actor, question: &Question) -> Result<UsageReport> {
    let rules = portal.rules().await?;
    let measure = match question.measure {
        Measure::Usual => {
            Measure::Charge(rules.charged_units().first().copied().unwrap_or(Resource::Cpu))
        }
        Measure::Charge(unit) if unit == Resource::Storage || !rules.units.has(unit) => {
            let units =
                Vec::from_iter(rules.charged_units().iter().map(Resource::to_string)).join(", ");
            return Err(purser_platform::Error::invalid(
                "measure",
                format!("Choose one of: {units}, cores, normalized, gpus"),
            ));
        }
        measure => measure,
    };
    let (by, question) = (question.by, &Question { measure, ..question.clone() });
    let sorter = Sorter::of(portal, question).await?;
    let is_open = sorter.as_ref().is_some_and(|sorter| sorter.is_open_to(actor));
    let selection = question
        .scope
        .select_among(portal, actor.visible_projects(false).filter(|_| !is_open))
        .await?;
    let is_complete = measure.is_charge() || sums::catch_up(portal).await?;
    let mut cells =
        cells::read(portal, actor.permit_to_see_jobs(), question, (&selection, sorter.as_ref()))
            .await?;
    let (jobs, amount) = total(&cells);

    cells.sort_by_key(|cell| cell.id);
    let refunds =
        refunds::read(portal, actor.permit_to_see_jobs(), question, (&selection, sorter.as_ref()))
            .await?;
    let ids = cells.chunk_by(|a, b| a.id == b.id).filter_map(|alike| alike[0].id);
    let ids: Vec<i32> = ids.chain(refunds.iter().filter_map(|refund| refund.id)).collect();
    let mut labels = cells::labels(portal, by, &ids).await?;
    labels.extend(sorter.iter().flat_map(Sorter::labels));
    let mut refunded: BTreeMap<Label, Vec<&Refund>> = BTreeMap::new();
    for refund in &refunds {
        let label = refund.id.and_then(|id| labels.get(&id).cloned());
        refunded.entry(label.unwrap_or((refund.category.clone(), None))).or_default().push(refund);
    }
    let mut labelled: BTreeMap<Label, Vec<&Cell>> = BTreeMap::new();
    for alike in cells.chunk_by(|a, b| a.id.is_some() && a.id == b.id) {
        let label = match (by, &alike[0]) {
            (Grouping::Month, cell) => (Some(cell.month.format("%Y-%m").to_string()), None),
            (Grouping::Category, cell) => (cell.category.clone(), None),
            (_, cell) => cell.id.and_then(|id| labels.remove(&id)).unwrap_or_default(),
        };
        labelled.entry(label).or_default().extend(alike);
    }
    let mut groups: Vec<UsageGroup> = Vec::new();
    for (label, cells) in labelled {
        let Period { from, to } = selection.period;
        let apart = match (by, cells[0].month) {
            (Grouping::Month, first) => {
                let last = first + Months::new(1) - Days::new(1);
                RefundsApart::of(&refunds, Period { from: from.max(first), to: to.min(last) })
            }
            _ => RefundsApart::of(refunded.remove(&label).unwrap_or_default(), selection.period),
        };
        let has_parts = sorter
            .as_ref()
            .zip(label.0.as_ref())
            .is_some_and(|(sorter, name)| sorter.is_divisible(name));
        groups.push(UsageGroup { has_parts, ..group(label, cells, apart) });
    }
    if by != Grouping::Month {
        groups.sort_by_key(|group| (Reverse(group.amount), group.name.is_none()));
    }
    let unscored = match measure {
        Measure::Normalized => super::benchmarks::unscored(portal, &selection).await?,
        _ => Vec::new(),
    };
    let coverage = Coverage { period: selection.period, is_complete };
    let refunds = RefundsApart::of(&refunds, selection.period);
    Ok(UsageReport { coverage, by, measure, jobs, amount, refunds, groups, unscored })
}

fn group((name, about): Label, mut cells: Vec<&Cell>, refunds: RefundsApart) -> UsageGroup {
    cells.sort_by_key(|cell| cell.month);
    let months = cells.chunk_by(|a, b| a.month == b.month).map(|cells| {
        let (jobs, amount) = total(cells.iter().copied());
        MonthUsage { month: cells[0].month, jobs, amount }
    });
    let (jobs, amount) = total(cells.iter().copied());
    UsageGroup { name, about, has_parts: false, jobs, amount, refunds, months: months.collect() }
}

fn total<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> (i64, Minutes) {
    let (jobs, seconds) =
        cells.into_iter().fold((0, 0), |sum, cell| (sum.0 + cell.jobs, sum.1 + cell.seconds));
    (jobs, minutes(seconds))
}

/// Charges are whole minutes already. Core time is rounded, each figure by itself.
pub(super) fn minutes(seconds: i64) -> Minutes {
    Minutes((seconds + 30) / 60)
}
