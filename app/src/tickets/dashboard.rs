//! The help desk's dashboard: its backlog, times to answer and resolve, and the top causes.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::Minutes;
use purser_domain::amount::{counted, grouped};
use purser_service::Result;
use purser_service::tickets::dashboard::{self, Dashboard, DeskDay, DeskTimes};

use super::parts;
use crate::chart::{COLOURS, Chart, Series, Slot, Style};
use crate::ui::bar::{bar, percent};
use crate::ui::format;
use crate::ui::layout::{Card, Heading, anchor, facts, switch};
use crate::ui::table::Table;
use crate::web::csv::{self, Row};
use crate::web::{PageRequest, Section};

async fn load(request: &PageRequest) -> Result<Dashboard> {
    let (portal, actor) = request.parts()?;
    dashboard::get(portal, actor, request.query()?).await
}

pub async fn page(request: PageRequest) -> Result<Response> {
    let report = load(&request).await?;
    Ok(request.page("Help desk dashboard", Section::Tickets, || {
        let periods = [7, 30, 90, 365].map(|days| (format!("/desk/dashboard?days={days}"), counted(days, "day"), report.period.days() == days));
        let backlog = report.backlog;
        let tiles = [("open", "Open", backlog.open), ("unassigned", "Unassigned", backlog.unassigned), ("overdue", "Overdue", backlog.overdue), ("waiting", "Waiting on user", backlog.waiting)];
        let tiles = tiles.map(|(view, label, count)| view! { <a class="card tile" href=format!("/tickets?view={view}")><span class="figure">{grouped(count)}</span>{label}</a> });
        let most = report.causes.first().map_or(0, |row| row.tickets);
        let causes = Table::new("Top causes", &report.causes)
            .text("Cause", |row| row.cause.map_or("Not known".into_any(), |cause| anchor(format!("/tickets?cause={cause}"), cause.title())))
            .text("Share", |row| view! { <span class="meter ranked">{bar(&[(COLOURS[0], row.tickets)], most)}</span> })
            .class("grows")
            .wide_only()
            .number("Tickets", |row| grouped(row.tickets))
            .view("No ticket was opened in these days.");
        let people = Table::new("Backlog by assignee", &report.by_assignee)
            .text("Assignee", |row| row.assignee.clone().unwrap_or("Nobody".to_owned()))
            .number("Open", |row| grouped(row.open))
            .number("Overdue", |row| grouped(row.overdue))
            .number("Waiting", |row| grouped(row.waiting))
            .view("Every ticket is resolved.");
        let chart = chart(&report, request.link_with("/desk/dashboard.csv", &[])).view_plain("tickets", Default::default());
        view! {
            <Heading title="Dashboard" parent=parts::desk() about=format::days(report.period.from, report.period.to)>{switch("Period", periods.into())}</Heading>
            <div class="tiles">{tiles.into_iter().collect_view()}</div>
            <div class="columns">{times("First response", "answered", report.first_response)}{times("Resolution", "resolved", report.resolution)}</div>
            <Card title="Opened and resolved">{chart}</Card>
            <div class="columns"><Card title="Top causes">{causes}</Card><Card title="Backlog">{people}</Card></div>
        }
    }))
}

/// Formats working time in hours and minutes. Days would mislead, as a working day is not 24 hours.
fn working_time(seconds: i64) -> String {
    match (seconds + 30) / 60 {
        minutes @ ..60 => format!("{minutes}\u{a0}min"),
        minutes if minutes % 60 == 0 => format!("{}\u{a0}h", grouped(minutes / 60)),
        minutes => format!("{}\u{a0}h {}\u{a0}min", grouped(minutes / 60), minutes % 60),
    }
}

/// `counted` says which tickets the times cover ("answered"), since an overdue one has no time yet.
fn times(title: &'static str, counted: &str, times: DeskTimes) -> AnyView {
    let content = times.median_seconds.map_or(view! { <p class="empty">"None in these days."</p> }.into_any(), |median| {
        let facts = facts(vec![
            ("9 in 10 within", times.p90_seconds.map(|seconds| working_time(seconds).into_any())),
            ("Within their target", Some(format!("{} of those {counted}", percent(times.within_target, times.tickets)).into_any())),
            ("Tickets", Some(grouped(times.tickets).into_any())),
        ]);
        view! { <p class="figure">{working_time(median)}<span>" median, in the desk's working time"</span></p>{facts} }.into_any()
    });
    view! { <Card title>{content}</Card> }.into_any()
}

fn chart(report: &Dashboard, csv: String) -> Chart {
    let (step, slots) = Slot::fitting(report.period);
    let series = |name: &str, colour, style, count: fn(&DeskDay) -> i64| {
        let sum = |slot: &Slot| {
            Some(Minutes(
                report
                    .days
                    .iter()
                    .filter(|day| (slot.from..=slot.to).contains(&day.day))
                    .map(count)
                    .sum(),
            ))
        };
        Series { name: name.to_owned(), colour, style, values: slots.iter().map(sum).collect() }
    };
    let series = vec![
        series("Opened", COLOURS[0], Style::Bars, |day| day.opened),
        series("Resolved", COLOURS[1], Style::Steps, |day| day.resolved),
    ];
    Chart {
        title: format!("Tickets in each {step}"),
        measure: format!("Per {step}"),
        period: report.period,
        slots,
        series,
        csv,
    }
}

pub async fn csv(request: PageRequest) -> Result<Response> {
    let rows = load(&request)
        .await?
        .days
        .into_iter()
        .map(|day| Row::new().value(day.day).value(day.opened).value(day.resolved));
    Ok(csv::file("tickets-by-day", "day,opened,resolved", rows))
}
