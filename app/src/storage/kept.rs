//! A project's storage against its quota and its grant, day by day.

use std::collections::BTreeMap;

use axum::response::Response;
use chrono::NaiveDate;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::{Denomination, Minutes, Resource};
use purser_service::Result;
use purser_service::days::{Days, Period};
use purser_service::paging::Paging;
use purser_service::projects::{self, Project};
use purser_service::queries::allocations;
use purser_service::queries::allocations::{Allocation, Filter};
use purser_service::storage::usage::{self, StoredReading};
use purser_service::storage::{file_systems, gib};

use super::size;
use crate::allocations::amount::granted_gib;
use crate::allocations::summary;
use crate::chart::{Chart, Series, Slot, Style};
use crate::ui::bar::{bar, percent};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, aside, badge, notice};
use crate::ui::table::Table;
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, Section, centre, link};

const MOST_POINTS: usize = 120;

pub struct Kept {
    project: String,
    readings: Vec<StoredReading>,
    allocations: Vec<Allocation>,
    /// The names of the file systems that cost nothing.
    free: Vec<String>,
}

impl Kept {
    async fn load(request: &PageRequest, project: &Project, days: Days) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let filter = Filter {
            project: Some(project.name.clone()),
            resource: Some(Resource::Storage),
            ..Filter::default()
        };
        let free = file_systems::list(portal, actor)
            .await?
            .into_iter()
            .filter(|system| !system.is_charged);
        Ok(Self {
            project: project.name.clone(),
            readings: usage::of_project(portal, actor, project, days).await?,
            allocations: allocations::list(portal, actor, &filter, &Paging::default()).await?.items,
            free: free.map(|system| system.name).collect(),
        })
    }

    pub async fn of_allocation(request: &PageRequest, allocation: &Allocation) -> Result<Self> {
        let (portal, actor) = request.parts()?;
        let Period { from, to } = allocation.period();
        Self::load(
            request,
            &projects::get(portal, actor, &allocation.project).await?,
            Days { from: Some(from), to: Some(to) },
        )
        .await
    }

    /// Renders the latest readings with `balance` beside them, and a chart for each file system.
    pub fn view(self, balance: Option<AnyView>) -> AnyView {
        let mut by_system: BTreeMap<&str, Vec<&StoredReading>> = BTreeMap::new();
        self.readings
            .iter()
            .for_each(|reading| by_system.entry(&reading.file_system).or_default().push(reading));
        let latest: Vec<&StoredReading> =
            by_system.values().filter_map(|readings| readings.last().copied()).collect();
        let is_free = |reading: &StoredReading| self.free.contains(&reading.file_system);
        let table = Table::new("The latest readings", &latest)
            .text("File system", |reading| (reading.file_system.clone(), aside(is_free(reading).then(|| "Not charged".to_owned()))))
            .number("Used", |reading| size(reading.used_bytes))
            .text("Of the quota", |reading| {
                reading.quota_bytes.filter(|quota| *quota > 0).map(|quota| {
                    let bar = bar(&[("spent", reading.used_bytes)], quota.max(reading.used_bytes));
                    view! { <span class="meter">{bar}<span>{percent(reading.used_bytes, quota)}</span></span> }
                })
            })
            .wide_only()
            .text("Near the purge", |reading| reading.near_purge_bytes.filter(|bytes| *bytes > 0).map(|bytes| badge(Tone::Warn, size(bytes))))
            .text("Read on", |reading| format::date(reading.day))
            .wide_only()
            .view("No readings in this period. The centre sends them daily.");
        let uncovered = self
            .readings
            .iter()
            .filter(|reading| {
                reading.allocation.is_none() && reading.used_bytes > 0 && !is_free(reading)
            })
            .count();
        let uncovered = (uncovered > 0).then(|| {
            notice(
                Tone::Warn,
                format!(
                    "No storage allocation covers {}. They are booked once one does.",
                    counted(uncovered as i64, "reading")
                ),
            )
        });
        let charts = by_system.iter().map(|(name, readings)| {
            let chart = self.chart(name, readings).view_plain("GiB", Default::default());
            view! { <Card title=format!("Kept on {name}")>{chart}</Card> }
        });
        let (charts, columns) =
            (charts.collect_view(), if balance.is_some() { "columns lead-in" } else { "columns" });
        view! { {uncovered}<div class=columns>{balance}<Card title="File systems">{table}</Card></div><div class="columns">{charts}</div> }.into_any()
    }

    /// `readings` are those of one file system, by day, and not empty.
    fn chart(&self, name: &str, readings: &[&StoredReading]) -> Chart {
        let period = Period { from: readings[0].day, to: readings[readings.len() - 1].day };
        let mut shown: Vec<_> =
            readings.iter().rev().step_by(readings.len().div_ceil(MOST_POINTS)).collect();
        shown.reverse();
        let granted = |day: NaiveDate| {
            let covering = self.allocations.iter().find(|allocation| {
                (allocation.starts_at..allocation.ends_at).contains(&centre::midnight(day))
            });
            covering.filter(|_| !self.free.iter().any(|free| free == name)).map(granted_gib)
        };
        let series =
            |name: &str, colour, style, value: &dyn Fn(&StoredReading) -> Option<i64>| Series {
                name: name.to_owned(),
                colour,
                style,
                values: shown.iter().map(|reading| value(reading).map(Minutes)).collect(),
            };
        let mut series = vec![
            series("Used", "series-1", Style::Area, &|reading| Some(gib(reading.used_bytes))),
            series("Near the purge", "series-2", Style::Area, &|reading| {
                reading.near_purge_bytes.map(gib)
            }),
            series("Quota", "others", Style::Dashed, &|reading| reading.quota_bytes.map(gib)),
            series("Granted, for all file systems", "series-6", Style::Dashed, &|reading| {
                granted(reading.day)
            }),
        ];
        series.retain(|series| series.values.iter().any(Option::is_some));
        Chart {
            title: format!("Storage on {name}"),
            measure: "Storage".to_owned(),
            period,
            slots: shown
                .iter()
                .map(|reading| Slot { from: reading.day, to: reading.day })
                .collect(),
            series,
            csv: format!(
                "{}/storage.csv?from={}&to={}",
                link::project(&self.project),
                period.from,
                period.to
            ),
        }
    }
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let project = crate::projects::visited(&request).await?;
    let kept = Kept::load(&request, &project, request.query()?).await?;
    let now = request.portal().now();
    let current = kept
        .allocations
        .iter()
        .find(|allocation| (allocation.starts_at..allocation.ends_at).contains(&now))
        .cloned();
    Ok(request.page(&format!("Storage of {}", project.name), Section::Projects, || {
        (crate::projects::heading(&project), kept.view(current.as_ref().map(summary::card)))
    }))
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let project = crate::projects::visited(&request).await?;
    let rows = usage::of_project(portal, actor, &project, request.query()?).await?.into_iter().map(
        |reading| {
            let row = Row::new()
                .text(&project.name)
                .text(&reading.file_system)
                .value(reading.day)
                .value(reading.used_bytes);
            row.optional(reading.quota_bytes)
                .optional(reading.near_purge_bytes)
                .amount(reading.debit, Denomination::HOURS)
        },
    );
    let header =
        "project,file_system,day,used_bytes,quota_bytes,near_purge_bytes,debit_minutes,debit_hours";
    Ok(csv::file(&format!("{}-storage", project.name), header, rows))
}
