//! The months that have bills, and the centre's cost centres.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::billing::{months, payers};
use purser_service::{Power, Result};

use crate::ui::layout::{Card, Heading, anchor};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let months = months::list(portal, actor).await?;
    let cost_centres = match actor.can(Power::ReadAllProjects) {
        true => Some(payers::cost_centres(portal, actor).await?),
        false => None,
    };
    Ok(request.page("Bills", Section::Bills, || {
        let table = Table::new("Months", &months)
            .text("Month", |row| anchor(super::address(row.month), row.month.name()))
            .text("State", |row| super::state(row.closed_at.is_some()))
            .view("Nothing has a price. A manager can add one to the centre's rules.");
        let cost_centres = cost_centres.map(|all| super::cost_centres::card(&all));
        view! {
            <Heading title="Bills" about="What each cost centre owes for a month. A closed month never changes, and what arrives late goes on the next." />
            <div class="columns top"><Card title="Months">{table}</Card>{cost_centres}</div>
        }
    }))
}
