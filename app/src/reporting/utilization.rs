//! How busy each partition was.

use std::cmp::Reverse;

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::counted;
use purser_domain::{Minutes, Resource};
use purser_service::Result;
use purser_service::days::Period;
use purser_service::reporting::benchmarks::Benchmark;
use purser_service::reporting::utilization::{self, Load, PartitionLoad, UtilizationReport};

use super::frame::{self, Choices};
use crate::chart::{COLOURS, Chart, OTHERS, Series, Slot, Style};
use crate::ui::bar::bar;
use crate::ui::form::Filters;
use crate::ui::layout::{Card, anchor, aside};
use crate::ui::table::Table;
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, Section};

const LOAD_COLUMNS: &str = "used_minutes,used_hours,capacity_minutes,percent";

async fn asked(request: &PageRequest) -> Result<UtilizationReport> {
    let (portal, actor) = request.parts()?;
    utilization::report(portal, actor, &request.query()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (UtilizationReport { coverage, mut partitions }, choices) =
        (asked(&request).await?, Choices::load(&request).await?);
    partitions.sort_by_key(|it| Reverse(it.load.capacity));
    let csv = anchor(request.link_with("/reports/utilization.csv", &[]), "CSV");
    let chart = chart(
        coverage.period,
        &partitions,
        request.link_with("/reports/utilization-by-day.csv", &[]),
    );
    Ok(request.page("Utilization", Section::Reports, || {
        let chart = (!chart.series.is_empty()).then(|| view! { <section class="card">{chart.view_plain("%")}</section> });
        let table = table(&partitions);
        view! {
            {frame::heading("Utilization", Some(coverage))}
            <Filters submit="Show">{choices.period_and_machine()}</Filters>
            {chart}
            <Card title="By partition" more=csv>
                {table}
                <p class="hint">
                    "The cores that jobs were given, or on a GPU partition the GPUs, against its present size \
                    from the day of its first job. Time that nodes were down counts as idle."
                </p>
            </Card>
        }
    }))
}

fn size(it: &Benchmark) -> Option<String> {
    if it.resource == Resource::Gpu {
        it.gpus.map(|it| counted(it, "GPU"))
    } else {
        it.cores.map(|it| counted(it, "core"))
    }
}

fn table(partitions: &[PartitionLoad]) -> AnyView {
    let rows: Vec<_> = partitions.iter().enumerate().collect();
    Table::new("Utilization by partition", &rows)
        .text("Partition", |(_, it)| {
            (it.partition.partition.clone(), aside(Some(it.partition.cluster.clone())))
        })
        .text("Busy", |(rank, it)| match it.load {
            Load { used, capacity: Some(capacity), percent: Some(percent) } => {
                let bar =
                    bar(&[(COLOURS.get(*rank).unwrap_or(&OTHERS), used.0)], capacity.max(used).0);
                view! { <span class="meter">{bar}<span>{format!("{percent:.1}%")}</span></span> }
                    .into_any()
            }
            _ if it.days.is_empty() => "Not yet".into_any(),
            _ => anchor("/partitions", "Its size is not known"),
        })
        .class("grows")
        .number("Size", |(_, it)| size(&it.partition))
        .wide_only()
        .amount("Used", |(_, it)| it.load.used)
        .amount("Capacity", |(_, it)| it.load.capacity)
        .wide_only()
        .view("No job had run by the end of this period.")
}

/// Of the largest partitions: more lines could not be told apart.
fn chart(period: Period, partitions: &[PartitionLoad], csv: String) -> Chart {
    let (step, slots) = Slot::fitting(period);
    let has_one_cluster =
        partitions.iter().all(|it| it.partition.cluster == partitions[0].partition.cluster);
    let sized = partitions.iter().filter(|it| it.load.capacity.is_some());
    let series = sized.zip(COLOURS).map(|(it, colour)| {
        let percent = |slot: &Slot| {
            let days = it.days.partition_point(|it| it.day < slot.from)
                ..it.days.partition_point(|it| it.day <= slot.to);
            Load::over(&it.days[days]).percent.map(|it| Minutes(it.round() as i64))
        };
        let Benchmark { partition, cluster, .. } = &it.partition;
        let name =
            if has_one_cluster { partition.clone() } else { format!("{partition} on {cluster}") };
        Series { name, colour, style: Style::Steps, values: slots.iter().map(percent).collect() }
    });
    let series = series.collect();
    Chart {
        title: format!("Utilization in each {step}"),
        measure: format!("Busy per {step}"),
        period,
        slots,
        series,
        csv,
    }
}

fn named(it: &Benchmark) -> Row {
    Row::new().text(&it.cluster).text(&it.partition).value(if it.resource == Resource::Gpu {
        "gpus"
    } else {
        "cores"
    })
}

fn with_load(row: Row, load: Load) -> Row {
    row.amount(load.used).optional(load.capacity.map(|it| it.0)).optional(load.percent)
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let report = asked(&request).await?;
    let rows = report.partitions.iter().map(|it| {
        with_load(named(&it.partition), it.load)
            .optional(it.partition.cores)
            .optional(it.partition.normalized_cores)
    });
    let header = format!("cluster,partition,counts,{LOAD_COLUMNS},cores,normalized_cores");
    Ok(csv::file(&frame::file_name("utilization", report.coverage.period), &header, rows))
}

pub async fn daily_csv(request: PageRequest) -> Result<Response> {
    let report = asked(&request).await?;
    let rows = (report.partitions.iter()).flat_map(|it| {
        it.days.iter().map(|day| with_load(named(&it.partition).value(day.day), day.load))
    });
    let header = format!("cluster,partition,counts,day,{LOAD_COLUMNS}");
    Ok(csv::file(&frame::file_name("utilization-by-day", report.coverage.period), &header, rows))
}
