//! Usage by project, organisation, user, category, funding source, partition or month.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::{Denomination, Minutes};
use purser_service::Result;
use purser_service::reporting::refunds::RefundsApart;
use purser_service::reporting::usage::{self, Grouping, Measure, UsageGroup, UsageReport};

use super::frame::{self, Choices, USAGE};
use super::usage_chart::{self, colour, name_of};
use crate::chart::Slot;
use crate::ui::bar::{bar, percent};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters, select};
use crate::ui::format;
use crate::ui::layout::{Card, Tone, anchor, aside, notice, switch};
use crate::ui::table::Table;
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, Section, centre, rendering};

/// The most groups that the table lists. The CSV has them all.
const LISTED: usize = 100;

fn measures() -> Vec<(Measure, String)> {
    let charged = centre::rules().charged_units().into_iter().map(|unit| {
        (Measure::Charge(unit), format::capitalized(&format!("{} charged", centre::label(unit))))
    });
    let hardware = Measure::OF_HARDWARE
        .into_iter()
        .zip(["Core time", "Normalized core time", "GPU time"].map(str::to_owned));
    charged.chain(hardware).collect()
}

fn unit_of(report: &UsageReport) -> Denomination {
    match report.measure {
        Measure::Charge(unit) => centre::unit(unit),
        _ => centre::hardware_time(),
    }
}

fn label(by: Grouping) -> &'static str {
    match by {
        Grouping::Project => "Project",
        Grouping::Organisation => "Organisation",
        Grouping::User => "User",
        Grouping::Category => "Category",
        Grouping::Funder => "Funding source",
        Grouping::Field => "Field",
        Grouping::Partition => "Partition",
        Grouping::Month => "Month",
    }
}

async fn load(request: &PageRequest) -> Result<UsageReport> {
    let (portal, actor) = request.parts()?;
    usage::report(portal, actor, &request.query()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let (report, choices) = (load(&request).await?, Choices::load(&request).await?);
    let title = format!("By {}", label(report.by).to_lowercase());
    let has_organisations = request.actor()?.centre_has_organisations;
    let groupings = Grouping::ALL
        .iter()
        .filter(|by| match by {
            Grouping::Organisation => has_organisations,
            Grouping::Field => request.rules.collects_outputs,
            _ => true,
        })
        .map(|&by| {
            (
                request.link_with(USAGE, &[("by", Some(by.to_string()))]),
                label(by).to_owned(),
                by == report.by,
            )
        });
    let groupings = switch("Group by", groupings.collect());
    let total = unit_of(&report).figure(report.amount);
    let name = match report.measure {
        Measure::Charge(unit) => unit_of(&report).name(unit),
        measure => format!("{} {}", usage_chart::measure(measure), request.unit),
    };
    let unit = format!(" {name} in {}", counted(report.jobs, "job"));
    let unscored = (!report.unscored.is_empty()).then(|| {
        notice(
            Tone::Warn,
            format!("Left out, for want of a benchmark score: {}.", report.unscored.join(", ")),
        )
    });
    let csv = anchor(request.link_with("/reports/usage.csv", &[]), "CSV");
    Ok(request.page("Usage", Section::Reports, || {
        let monthly_csv = request.link_with("/reports/usage-by-month.csv", &[]);
        let chart = (report.amount.0 > 0).then(|| usage_chart::chart(&report, monthly_csv).view_in(unit_of(&report), crate::chart::Links::zooming("from", "to")));
        let (table, jobs) = (table(&report), jobs_link(&report));
        view! {
            {frame::heading("Usage", Some(report.coverage))}
            <Filters submit="Show" keep=&["by"]>
                <Field name="measure" label="Measure" kind=select(measures()) />
                {choices.period_and_machine()}
                {choices.projects()}
                {has_organisations.then(|| view! { <Field name="organisation" label="Organisation" /> })}
                <Field name="user" label="User" kind=Kind::Name />
                <Field name="category" label="Category" kind=Kind::Name />
            </Filters>
            {unscored}
            <section class="card">
                <div class="toolbar"><p class="figure">{total}<span>{unit}</span></p>{groupings}</div>
                {refunds(&report)}
                {chart}
            </section>
            <Card title more=csv>{table}{jobs}</Card>
        }
    }))
}

/// Leads from one project's figures to its jobs.
fn jobs_link(report: &UsageReport) -> Option<AnyView> {
    let request = rendering();
    request.value("project")?;
    let [from, to] =
        [report.coverage.period.from, report.coverage.period.to].map(|day| day.to_string());
    let kept = ["project", "user", "cluster", "partition"]
        .into_iter()
        .filter_map(|name| Some((name, request.value(name)?)));
    let unit = report.measure.is_charge().then(|| ("resource", report.measure.as_str()));
    let query = Vec::from_iter(kept.chain(unit).chain([("from", &*from), ("to", &*to)]));
    Some(
        view! { <p>{anchor(crate::web::link::to("/jobs", &query), "See the jobs")}</p> }.into_any(),
    )
}

/// Explains how refunds make the total differ from the statements of the same days.
fn refunds(report: &UsageReport) -> Option<AnyView> {
    let RefundsApart { later_refunds: later, refunds_of_earlier_jobs: earlier } = report.refunds;
    let unit = unit_of(report);
    let said = |amount: Minutes, words: &str| {
        (amount != Minutes::ZERO).then(|| format!("Refunds of {} {words} ", unit.short(amount)))
    };
    let parts = [
        said(later, "were given after these days, and are taken off this total."),
        said(earlier, "were given in these days for earlier jobs, and are not taken off it."),
    ];
    let parts = parts.into_iter().flatten().reduce(|all, part| all + &part)?;
    let total = unit.short(report.amount + later - earlier);
    let text = format!(
        "{parts}With each refund on the day that it was given, as in a statement, the total is {total}."
    );
    Some(view! { <p class="hint">{text}</p> }.into_any())
}

fn table(report: &UsageReport) -> AnyView {
    let unit = unit_of(report);
    let listed = if report.by == Grouping::Month { usize::MAX } else { LISTED };
    let rows: Vec<_> = report.groups.iter().enumerate().take(listed).collect();
    let largest = report.groups.iter().map(|group| group.amount.0).max().unwrap_or(0);
    let table = Table::new(format!("Usage by {}", label(report.by).to_lowercase()), &rows)
        .text(label(report.by), |(_, group)| {
            let name = name_of(report.by, group);
            (
                drill_down(report, group).map_or(name.clone().into_any(), |to| anchor(to, name)),
                aside(group.about.clone()),
            )
        })
        .total("Total")
        .text("Share", |(rank, group)| {
            let (bar, share) = (
                bar(&[(colour(report.by, *rank), group.amount.0)], largest),
                percent(group.amount.0, report.amount.0),
            );
            view! { <span class="meter ranked">{bar}<span>{share}</span></span> }
        })
        .class("grows")
        .amount("Usage", unit, |(_, group)| group.amount)
        .total(unit.figure(report.amount))
        .only_if(
            report.groups.iter().any(|group| group.refunds.later_refunds != Minutes::ZERO),
            |table| {
                table
                    .amount("Refunded later", unit, |(_, group)| group.refunds.later_refunds)
                    .wide_only()
            },
        )
        .number("Jobs", |(_, group)| grouped(group.jobs))
        .total(grouped(report.jobs))
        .wide_only()
        .view("No job that matches these filters has ended.");
    let cut = (report.groups.len() > rows.len()).then(|| {
        let text = format!(
            "The largest {LISTED} of {}. The total and the CSV have them all.",
            grouped(report.groups.len() as i64)
        );
        view! { <p class="hint">{text}</p> }
    });
    (table, cut).into_any()
}

/// Links to the report of this group alone: a project by user, any other group by project.
fn drill_down(report: &UsageReport, group: &UsageGroup) -> Option<String> {
    let name = Some(group.name.clone()?);
    let mut changes = match report.by {
        Grouping::Month => {
            let month = group.months.first()?.month;
            let slot =
                Slot::months(report.coverage.period).into_iter().find(|slot| slot.is_in(month))?;
            vec![("from", Some(slot.from.to_string())), ("to", Some(slot.to.to_string()))]
        }
        Grouping::Partition => vec![("partition", name), ("cluster", group.about.clone())],
        by => vec![(by.as_str(), name)],
    };
    let next = match report.by {
        _ if group.has_parts => Grouping::Organisation,
        Grouping::Project => Grouping::User,
        _ => Grouping::Project,
    };
    changes.push(("by", Some(next.to_string())));
    Some(rendering().link_with(USAGE, &changes))
}

fn named(group: &UsageGroup) -> Row {
    Row::new()
        .text(group.name.as_deref().unwrap_or_default())
        .text(group.about.as_deref().unwrap_or_default())
}

/// `when` and `more` are the columns before and after the figures.
fn download(
    report: &UsageReport,
    [when, more]: [&str; 2],
    rows: impl IntoIterator<Item = Row>,
) -> Response {
    let UsageReport { by, measure, coverage, .. } = report;
    let name = frame::file_name(&format!("usage-by-{by}"), coverage.period);
    csv::file(
        &name,
        &csv::header_for(
            unit_of(report).is_named(),
            &format!("{by},about,{when}jobs,{measure}_minutes,{measure}_hours{more}"),
        ),
        rows,
    )
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = report.groups.iter().map(|group| {
        let RefundsApart { later_refunds, refunds_of_earlier_jobs } = group.refunds;
        named(group)
            .value(group.jobs)
            .amount(group.amount, unit_of(&report))
            .value(later_refunds.0)
            .value(refunds_of_earlier_jobs.0)
    });
    Ok(download(&report, ["", ",later_refunds_minutes,refunds_of_earlier_jobs_minutes"], rows))
}

pub async fn monthly_csv(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    let rows = report.groups.iter().flat_map(|group| {
        group.months.iter().map(|usage| {
            named(group).value(usage.month).value(usage.jobs).amount(usage.amount, unit_of(&report))
        })
    });
    Ok(download(&report, ["month_from,", ""], rows))
}
