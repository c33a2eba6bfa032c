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
use crate::web::{PageRequest, Section, centre};

const LOAD_COLUMNS: &str = "used_minutes,used_hours,capacity_minutes,percent";

async fn load(request: &PageRequest) -> Result<UtilizationReport> {
    let (portal, actor) = request.parts()?;
    utilization::report(portal, actor, &request.query()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (UtilizationReport { coverage, mut partitions }, choices) =
        (load(&request).await?, Choices::load(&request).await?);
    partitions.sort_by_key(|row| Reverse(row.load.capacity));
    let csv = anchor(request.link_with("/reports/utilization.csv", &[]), "CSV");
    let chart = chart(
        coverage.period,
        &partitions,
        request.link_with("/reports/utilization-by-day.csv", &[]),
    );
    Ok(request.page("Utilization", Section::Reports, || {
        let chart = (!chart.series.is_empty()).then(|| view! { <section class="card">{chart.view_plain("%", crate::chart::Links::zooming("from", "to"))}</section> });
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

fn size(benchmark: &Benchmark) -> Option<String> {
    if benchmark.resource == Resource::Gpu {
        benchmark.gpus.map(|gpus| counted(gpus, "GPU"))
    } else {
        benchmark.cores.map(|cores| counted(cores, "core"))
    }
}

fn table(partitions: &[PartitionLoad]) -> AnyView {
    let rows: Vec<_> = partitions.iter().enumerate().collect();
    Table::new("Utilization by partition", &rows)
        .text("Partition", |(_, row)| {
            (row.partition.partition.clone(), aside(Some(row.partition.cluster.clone())))
        })
        .text("Busy", |(rank, row)| match row.load {
            Load { used, capacity: Some(capacity), percent: Some(percent) } => {
                let bar =
                    bar(&[(COLOURS.get(*rank).unwrap_or(&OTHERS), used.0)], capacity.max(used).0);
                view! { <span class="meter">{bar}<span>{format!("{percent:.1}%")}</span></span> }
                    .into_any()
            }
            _ if row.days.is_empty() => "Not yet".into_any(),
            _ => anchor("/partitions", "Its size is not known"),
        })
        .class("grows")
        .number("Size", |(_, row)| size(&row.partition))
        .wide_only()
        .amount("Used", centre::hardware_time(), |(_, row)| row.load.used)
        .amount("Capacity", centre::hardware_time(), |(_, row)| row.load.capacity)
        .wide_only()
        .view("No job had run by the end of this period.")
}

/// Charts only the largest partitions, since more lines could not be told apart.
fn chart(period: Period, partitions: &[PartitionLoad], csv: String) -> Chart {
    let (step, slots) = Slot::fitting(period);
    let has_one_cluster =
        partitions.iter().all(|row| row.partition.cluster == partitions[0].partition.cluster);
    let sized = partitions.iter().filter(|row| row.load.capacity.is_some());
    let series = sized.zip(COLOURS).map(|(row, colour)| {
        let percent = |slot: &Slot| {
            let days = row.days.partition_point(|day| day.day < slot.from)
                ..row.days.partition_point(|day| day.day <= slot.to);
            Load::over(&row.days[days]).percent.map(|percent| Minutes(percent.round() as i64))
        };
        let Benchmark { partition, cluster, .. } = &row.partition;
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

fn named(benchmark: &Benchmark) -> Row {
    Row::new()
        .text(&benchmark.cluster)
        .text(&benchmark.partition)
        .value(if benchmark.resource == Resource::Gpu { "gpus" } else { "cores" })
}

fn with_load(row: Row, load: Load) -> Row {
    row.amount(load.used, centre::hardware_time())
        .optional(load.capacity.map(|capacity| capacity.0))
        .optional(load.percent)
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = report.partitions.iter().map(|row| {
        with_load(named(&row.partition), row.load)
            .optional(row.partition.cores)
            .optional(row.partition.normalized_cores)
    });
    let header = format!("cluster,partition,counts,{LOAD_COLUMNS},cores,normalized_cores");
    Ok(csv::file(&frame::file_name("utilization", report.coverage.period), &header, rows))
}

pub async fn daily_csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = (report.partitions.iter()).flat_map(|row| {
        row.days.iter().map(|day| with_load(named(&row.partition).value(day.day), day.load))
    });
    let header = format!("cluster,partition,counts,day,{LOAD_COLUMNS}");
    Ok(csv::file(&frame::file_name("utilization-by-day", report.coverage.period), &header, rows))
}
