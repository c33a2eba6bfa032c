//! How long jobs of each size waited.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_service::Result;
use purser_service::reporting::waits::{self, SizeWaits, WaitReport, Waits};

use super::frame::{self, Choices};
use crate::chart::{Chart, Series, Slot, Style, colour_of_rank};
use crate::ui::bar::bar;
use crate::ui::form::Filters;
use crate::ui::layout::{Card, anchor};
use crate::ui::table::Table;
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, Section};

const WAIT_COLUMNS: &str = "jobs,median_seconds,p90_seconds,mean_seconds,longest_seconds";

type Figure = fn(Waits) -> i64;

async fn load(request: &PageRequest) -> Result<WaitReport> {
    let (portal, actor) = request.parts()?;
    waits::report(portal, actor, &request.query()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (report, choices) = (load(&request).await?, Choices::load(&request).await?);
    let csv = anchor(request.link_with("/reports/waits.csv", &[]), "CSV");
    Ok(request.page("Waits", Section::Reports, || {
        let overview = report.all.map(|all| {
            let chart = chart(&report, request.link_with("/reports/waits-by-month.csv", &[])).view_plain("min", crate::chart::Links::zooming("from", "to"));
            let of = format!(" median wait of {}; 9 in 10 started within {}", counted(all.jobs, "job"), describe(all.p90_seconds));
            view! { <section class="card"><p class="figure">{describe(all.median_seconds)}<span>{of}</span></p>{chart}</section> }
        });
        let table = table(&report);
        view! {
            {frame::heading("Waits", Some(report.coverage))}
            <Filters submit="Show">{choices.period_and_machine()}{choices.projects()}</Filters>
            {overview}
            <Card title="By job size" more=csv>
                {table}
                <p class="hint">"From submission to start, of jobs that have ended. Time on hold or waiting for another job is included."</p>
            </Card>
        }
    }))
}

fn name_of(size: &SizeWaits) -> String {
    match (size.min_cores, size.max_cores) {
        (None, _) => "Size unknown".to_owned(),
        (Some(least), None) => format!("Over {}", counted(least - 1, "core")),
        (Some(least), Some(most)) if least == most => counted(most, "core"),
        (Some(least), Some(most)) => format!("{}–{}", grouped(least), counted(most, "core")),
    }
}

fn table(report: &WaitReport) -> AnyView {
    let rows: Vec<_> = report.sizes.iter().enumerate().collect();
    let longest = report.sizes.iter().map(|size| size.waits.p90_seconds).max().unwrap_or(0);
    let table = Table::new("Waits by job size", &rows)
        .text("Size", |(_, size)| name_of(size))
        .total("All")
        .text("Median, and on to 9 in 10", |(rank, size)| {
            let Waits { median_seconds: median, p90_seconds: p90, .. } = size.waits;
            view! { <span class="meter ranked">{bar(&[(colour_of_rank(*rank), median), ("available", p90 - median)], longest)}</span> }
        })
        .class("grows")
        .wide_only()
        .number("Jobs", |(_, size)| grouped(size.waits.jobs))
        .total(grouped(report.all.map_or(0, |waits| waits.jobs)));
    let times: [(&str, Figure, &str); 4] = [
        ("Median", |waits| waits.median_seconds, ""),
        ("9 in 10 within", |waits| waits.p90_seconds, ""),
        ("Mean", |waits| waits.mean_seconds, "wide-only"),
        ("Longest", |waits| waits.longest_seconds, "wide-only"),
    ];
    let table = times.into_iter().fold(table, |table, (heading, seconds, class)| {
        let total = describe(report.all.map_or(0, seconds));
        table.number(heading, |(_, size)| describe(seconds(size.waits))).total(total).class(class)
    });
    table.view("No job that matches these filters has ended, or the export had no Submit column.")
}

fn chart(report: &WaitReport, csv: String) -> Chart {
    let period = report.coverage.period;
    let slots = Slot::months(period);
    let series = report.sizes.iter().enumerate().map(|(rank, size)| {
        let median = |slot: &Slot| {
            size.months
                .iter()
                .find(|month| slot.is_in(month.month))
                .map(|month| Minutes((month.waits.median_seconds + 30) / 60))
        };
        Series {
            name: name_of(size),
            colour: colour_of_rank(rank),
            style: Style::Steps,
            values: slots.iter().map(median).collect(),
        }
    });
    let series = series.collect();
    Chart {
        title: "Median wait in each month".to_owned(),
        measure: "Median wait per month".to_owned(),
        period,
        slots,
        series,
        csv,
    }
}

fn sized(size: &SizeWaits) -> Row {
    Row::new().optional(size.min_cores).optional(size.max_cores)
}

fn with_waits(row: Row, waits: Waits) -> Row {
    [waits.jobs, waits.median_seconds, waits.p90_seconds, waits.mean_seconds, waits.longest_seconds]
        .into_iter()
        .fold(row, Row::value)
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = report.sizes.iter().map(|size| with_waits(sized(size), size.waits));
    Ok(csv::file(
        &frame::file_name("waits", report.coverage.period),
        &format!("min_cores,max_cores,{WAIT_COLUMNS}"),
        rows,
    ))
}

pub async fn monthly_csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = report.sizes.iter().flat_map(|size| {
        size.months.iter().map(|month| with_waits(sized(size).value(month.month), month.waits))
    });
    let header = format!("min_cores,max_cores,month_from,{WAIT_COLUMNS}");
    Ok(csv::file(&frame::file_name("waits-by-month", report.coverage.period), &header, rows))
}
