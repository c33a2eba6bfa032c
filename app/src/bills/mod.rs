//! Bills: the months, one month with its payers, a payer's statement, and a project's costs.

mod cost_centres;
mod limit;
mod list;
mod month;
mod project;
mod statement;

use leptos::prelude::*;
use purser_domain::{Money, Month};
use purser_service::Result;
use purser_service::billing::Line;
use purser_service::billing::months::{self, MonthOfBills};

use crate::ui::layout::{Tone, anchor, aside, badge, notice};
use crate::ui::table::Table;
use crate::web::{PageRequest, centre, link};

async fn visited(request: &PageRequest) -> Result<MonthOfBills> {
    let (portal, actor) = request.parts()?;
    months::read(portal, actor, request.parameter()?, request.value("project")).await
}

fn address(month: Month) -> String {
    format!("/bills/{month}")
}

fn state(is_closed: bool) -> AnyView {
    if is_closed { badge(Tone::Good, "Closed") } else { badge(Tone::Plain, "Draft") }
}

/// `USD 12.00 and EUR 3.50`
fn in_words(sums: &[Money]) -> String {
    sums.iter()
        .map(Money::to_string)
        .reduce(|all, one| format!("{all} and {one}"))
        .unwrap_or("Nothing".to_owned())
}

fn waiting(month: &MonthOfBills) -> Option<AnyView> {
    let text = format!(
        "Usage of {} is not booked yet, and is left out. It is billed once it is.",
        month.waiting_projects.join(", ")
    );
    (!month.waiting_projects.is_empty()).then(|| notice(Tone::Warn, text))
}

/// The lines of one bill. Usage links to its jobs.
fn lines(caption: &str, month: Month, lines: &[Line], total: &Money) -> AnyView {
    let rules = centre::rules();
    let what = |line: &Line| {
        let (words, [from, to]) = (
            line.in_words(&rules.units),
            [line.month.first_day(), line.month.last_day()].map(|day| day.to_string()),
        );
        let words = match (&line.project, line.unit) {
            (Some(project), Some(_)) if line.kind == purser_service::billing::LineKind::Storage => {
                anchor(
                    link::to(
                        &format!("{}/storage", link::project(project)),
                        &[("from", &from), ("to", &to)],
                    ),
                    words,
                )
            }
            (Some(project), Some(unit)) => anchor(
                link::to(
                    "/jobs",
                    &[
                        ("project", project),
                        ("resource", unit.as_str()),
                        ("from", &from),
                        ("to", &to),
                    ],
                ),
                words,
            ),
            _ => words.into_any(),
        };
        (
            words,
            aside((line.month != month).then(|| format!("A correction of {}", line.month.name()))),
        )
    };
    Table::new(caption, lines)
        .text("Project", |line| line.project.clone())
        .total("Total")
        .text("For", what)
        .class("wraps grows")
        .number(&format!("Amount ({})", total.currency), |line| line.amount.figure())
        .total(total.figure())
        .view("")
}

pub fn routes() -> Vec<crate::web::Route> {
    crate::web::routes! {
        GET "/bills" => list::page,
        POST "/cost-centres" => cost_centres::save,
        GET "/bills/{month}" => month::page,
        POST "/bills/{month}/close" => month::close,
        POST "/bills/{month}/adjustments" => month::adjust,
        GET "/bills/{month}/lines.csv" => statement::csv,
        GET "/bills/{month}/statement" => statement::page,
        GET "/projects/{name}/costs" => project::page,
        POST "/projects/{name}/monthly-limit" => limit::set,
        POST "/projects/{name}/payers" => project::set_payers,
    }
}
