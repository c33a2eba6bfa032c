//! The annual report: one page for any period, fit to print.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_domain::{Minutes, Resource};
use purser_service::Result;
use purser_service::reporting::annual::{self, AnnualReport, GroupGrowth, Growth, UnitUsage};

use super::{frame, usage_chart};
use crate::outputs::tables;
use crate::ui::control::Kind;
use crate::ui::form::{Field, Filters};
use crate::ui::format;
use crate::ui::layout::{Card, anchor, aside, facts};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section, centre, link};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let report = annual::report(portal, actor, request.query()?).await?;
    Ok(request.page("Annual report", Section::Reports, || {
        let usage = report.usage.iter().map(|usage| unit_usage(&report, usage)).collect_view();
        let (summary, machine, outputs) = (summary(&report), machine(&report), outputs(&report));
        let earlier = format::days(report.earlier.from, report.earlier.to);
        let compared = if report.is_comparable {
            format!("Changes are against {earlier}.")
        } else {
            format!("No growth is shown, because the portal's records do not cover {earlier}.")
        };
        view! {
            {frame::heading("Annual report", Some(report.coverage))}
            <Filters submit="Show">
                <Field name="from" label="First day" kind=Kind::Date />
                <Field name="to" label="Last day" kind=Kind::Date />
            </Filters>
            <Card title="In brief">{summary}<p class="hint">{compared}</p></Card>
            {usage}
            {machine}
            {outputs}
        }
    }))
}

/// A link to another report of the same period.
fn to(report: &AnnualReport, path: &str, query: &[(&str, &str)]) -> String {
    let [from, to] =
        [report.coverage.period.from, report.coverage.period.to].map(|day| day.to_string());
    link::to(path, &[query, &[("from", &from), ("to", &to)]].concat())
}

/// `+12%`, if there was anything to grow from.
fn change(report: &AnnualReport, now: i64, earlier: i64) -> Option<String> {
    let percent = (report.is_comparable && earlier > 0)
        .then(|| ((now - earlier) as f64 * 100.0 / earlier as f64).round() as i64)?;
    Some(format!("{}{}%", if percent > 0 { "+" } else { "" }, grouped(percent)))
}

fn summary(report: &AnnualReport) -> AnyView {
    let served = |Growth { now, earlier }, by| {
        let count =
            anchor(to(report, frame::USAGE, &[("by", by), ("measure", "cores")]), grouped(now));
        Some((count, change(report, now, earlier).map(|change| format!(" ({change})"))).into_any())
    };
    let waits = report.waits.map(|waits| {
        let text = format!(
            "Half of the jobs started within {}, and nine in ten within {}",
            describe(waits.median_seconds),
            describe(waits.p90_seconds)
        );
        anchor(to(report, frame::WAITS, &[]), text)
    });
    let income = report
        .income
        .iter()
        .map(|income| income.total.to_string())
        .reduce(|all, one| format!("{all} and {one}"));
    let income = income.zip(report.income.first()).map(|(sum, first)| {
        anchor(
            "/bills",
            format!("{sum}, billed for {}", counted(first.closed_months, "closed month")),
        )
    });
    let desk = &report.help_desk;
    let answered = desk.median_first_response_seconds.map(|seconds| {
        format!(". Half of the first answers came within {} of working time", describe(seconds))
    });
    let desk = (desk.opened > 0).then(|| {
        format!(
            "{}, of which {} resolved{}",
            counted(desk.opened, "ticket"),
            grouped(desk.resolved),
            answered.unwrap_or_default()
        )
        .into_any()
    });
    let count = |count: usize| (count > 0).then(|| grouped(count as i64).into_any());
    let counts = facts(vec![
        ("People who ran jobs", served(report.people, "user")),
        ("Projects", served(report.projects, "project")),
        ("Research grants", count(report.grants.len())),
        ("Publications", count(report.publications.len())),
    ]);
    let sentences = [("Waits. ", waits), ("Income. ", income), ("Help desk. ", desk)].into_iter();
    let sentences = sentences.filter_map(|(topic, text)| {
        text.map(|text| view! { <p><strong>{topic}</strong>{text}"."</p> })
    });
    (counts, sentences.collect_view()).into_any()
}

fn unit_usage(report: &AnnualReport, usage: &UnitUsage) -> AnyView {
    let (unit, measure) = (centre::unit(usage.unit), ("measure", usage.unit.as_str()));
    let chart = (usage.amount.now > Minutes::ZERO).then(|| {
        usage_chart::chart(
            &usage.by_month,
            to(report, "/reports/usage-by-month.csv", &[("by", "month"), measure]),
        )
        .view_in(unit, Default::default())
    });
    let growth = change(report, usage.amount.now.0, usage.amount.earlier.0)
        .map(|change| format!(" ({change})"));
    let (total, about) = (
        unit.figure(usage.amount.now),
        format!(
            " {} in {}{}",
            unit.name(usage.unit),
            counted(usage.by_month.jobs, "job"),
            growth.unwrap_or_default()
        ),
    );
    let organisations =
        groups(report, usage.unit, ("organisation", "Organisation"), &usage.by_organisation);
    let fields = groups(report, usage.unit, ("field", "Field of science"), &usage.by_field);
    let (title, more) = (
        format::capitalized(&centre::rules().unit_name(usage.unit)),
        anchor(to(report, frame::USAGE, &[measure]), "By project"),
    );
    view! { <Card title more><p class="figure">{total}<span>{about}</span></p>{chart}{organisations}{fields}</Card> }.into_any()
}

fn groups(
    report: &AnnualReport,
    resource: Resource,
    (by, heading): (&str, &str),
    groups: &[GroupGrowth],
) -> Option<AnyView> {
    let unit = centre::unit(resource);
    let name = |group: &GroupGrowth| match &group.name {
        Some(name) => anchor(
            to(
                report,
                frame::USAGE,
                &[
                    (by, name),
                    ("measure", resource.as_str()),
                    ("by", if group.has_parts { by } else { "project" }),
                ],
            ),
            name,
        ),
        None => anchor(
            to(
                report,
                frame::USAGE,
                &[
                    (by, purser_service::reporting::NONE),
                    ("measure", resource.as_str()),
                    ("by", "project"),
                ],
            ),
            "None recorded",
        ),
    };
    let table = Table::new(
        format!("{} by {}", centre::rules().unit_name(resource), heading.to_lowercase()),
        groups,
    )
    .text(heading, name)
    .class("wraps grows")
    .amount("Usage", unit, |group| group.amount.now)
    .only_if(
        report.is_comparable && groups.iter().any(|group| group.amount.earlier > Minutes::ZERO),
        |table| {
            table
                .amount("Before", unit, |group| group.amount.earlier)
                .wide_only()
                .number("Change", |group| {
                    change(report, group.amount.now.0, group.amount.earlier.0)
                })
        },
    );
    let csv = anchor(
        to(report, "/reports/usage.csv", &[("by", by), ("measure", resource.as_str())]),
        format!("CSV by {}", heading.to_lowercase()),
    );
    (!groups.is_empty()).then(|| {
        let table = table.view("");
        view! { {table}<p class="actions">{csv}</p> }.into_any()
    })
}

fn machine(report: &AnnualReport) -> Option<AnyView> {
    let table = Table::new("Utilization", &report.partitions)
        .text("Partition", |row| {
            (row.partition.partition.clone(), aside(Some(row.partition.cluster.clone())))
        })
        .class("grows")
        .number("Allocated", |row| {
            row.load
                .percent
                .map_or("Its size is not known".to_owned(), |percent| format!("{percent:.1}%"))
        })
        .view("");
    let more = anchor(to(report, frame::UTILIZATION, &[]), "Day by day");
    (!report.partitions.is_empty())
        .then(|| view! { <Card title="Utilization" more>{table}</Card> }.into_any())
}

fn outputs(report: &AnnualReport) -> AnyView {
    let projects = |names: &[String]| {
        let links = names.iter().enumerate().map(|(index, name)| {
            (
                (index > 0).then_some(", "),
                anchor(to(report, frame::USAGE, &[("project", name), ("by", "user")]), name),
            )
        });
        links.collect_view()
    };
    let grants = tables::grants(&report.grants)
        .text("Projects", |grant| projects(&grant.projects))
        .class("wraps")
        .view("");
    let papers = tables::publications(&report.publications)
        .text("Projects", |paper| projects(&paper.projects))
        .class("wraps")
        .view("");
    view! {
        {(!report.grants.is_empty()).then(|| view! { <Card title="Research grants supported">{grants}</Card> })}
        {(!report.publications.is_empty()).then(|| view! { <Card title="Publications">{papers}</Card> })}
    }
    .into_any()
}
