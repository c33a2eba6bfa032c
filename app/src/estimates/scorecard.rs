//! The scorecard page, which compares estimated start times with the real ones.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{counted, grouped};
use purser_domain::estimate::roughly;
use purser_service::Result;
use purser_service::estimates::scorecard::{self, DAYS, Scorecard};

use crate::ui::format;
use crate::ui::layout::Card;
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let cards = scorecard::list(request.portal(), request.actor()?).await?;
    Ok(request.page("Scorecard", Section::Plan, || {
        let about = "Each estimate is recorded when its job is first seen waiting, and compared with the real start. 9 in 10 should start in time.";
        (super::frame("Scorecard", about), cards.iter().map(card).collect_view())
    }))
}

fn card(card: &Scorecard) -> AnyView {
    let rows = [
        (format!("Purser, last {DAYS} days"), card.all),
        ("Purser, likely waits of over 5 minutes".to_owned(), card.long),
        ("Purser, where Slurm had an estimate".to_owned(), card.with_slurm),
        ("Slurm, the same jobs".to_owned(), card.slurm),
        (
            "Purser, tried on history that it had not seen".to_owned(),
            card.trial.unwrap_or_default(),
        ),
    ];
    let rows: Vec<_> = rows.into_iter().filter(|row| row.1.jobs > 0).collect();
    let none = (card.all.jobs == 0)
        .then(|| view! { <p class="empty">"No job with a recorded estimate has started yet."</p> });
    let table = Table::new(format!("Estimates on {}", card.cluster), &rows)
        .text("Estimates", |row| row.0.clone())
        .number("Jobs", |row| grouped(row.1.jobs))
        .number("Started in time", |row| {
            (row.1.jobs > 0).then(|| {
                format!("{:.0}%", 100.0 * row.1.started_in_time as f64 / row.1.jobs as f64)
            })
        })
        .number("Mean error", |row| row.1.mean_error_seconds.map(roughly))
        .number("Mean wait", |row| row.1.mean_wait_seconds.map(roughly))
        .wide_only();
    let table = (!rows.is_empty()).then(|| table.view(""));
    let learned = match card.trained_at {
        Some(at) => format!("The model learned from {} on {}.", counted(card.learned_from as i64, "past job"), format::moment(at)),
        None => "There is too little history to learn from yet, so estimates are simulations of the queue alone.".to_owned(),
    };
    let sample = match card.one_in {
        1 => String::new(),
        jobs => format!(" Of the last {DAYS} days, one job in {jobs} is scored."),
    };
    let about = format!(
        "{learned}{sample} A job that still waits past its bound counts as late. Slurm gives one time, which stands for both its likely start and its bound."
    );
    let title = card.cluster.clone();
    view! { <Card title>{none}{table}<p class="about">{about}</p></Card> }.into_any()
}
