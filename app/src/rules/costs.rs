//! What jobs cost, written from the rules in force.

use axum::response::Response;
use leptos::prelude::*;
use purser_service::rules::costs::{self, Clause};
use purser_service::{Power, Result};

use crate::ui::format::capitalized;
use crate::ui::layout::{Card, Heading, aside, button, primary_button};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let costs = costs::for_reader(portal, actor).await?;
    Ok(request.page("What jobs cost", Section::Costs, || {
        let has_clusters = costs.partitions.windows(2).any(|pair| pair[0].cluster != pair[1].cluster);
        let partitions = Table::new("The price of an ordinary job", &costs.partitions)
            .text("Partition", |row| (row.partition.clone(), aside(has_clusters.then(|| row.cluster.clone()))))
            .text("Charged in", |row| row.unit.clone())
            .text("Price", |row| row.price.clone())
            .class("wraps grows")
            .view("The portal knows no partition yet.");
        let about = match costs.has_balances {
            true => "A job pays for the time that it runs. To start, it must be able to pay for its whole time limit.",
            false => "A job counts for the time that it runs. No job is refused for what its project has used.",
        };
        let money = (!costs.money.is_empty()).then(|| view! { <p>{costs.money.join(" ")}</p> });
        let hint = format!("A job that the machine fails costs nothing. Days and periods follow the time zone {}.", costs.timezone);
        let change = request.can(Power::ConfigurePartitions).then(|| button("/rules", "Change the rules"));
        view! {
            <Heading title="What jobs cost" about>{change}{primary_button("/plan", "Price a job")}</Heading>
            <Card title="By partition">{partitions}{money}<p class="hint">{hint}</p></Card>
            {clauses("Discounts and surcharges", ["For", "What changes"], &costs.exceptions)}
            {clauses("Coming changes", ["When", "What changes"], &costs.changes)}
            {clauses("How an award may be spent", ["Rule", "What it says"], &costs.awards)}
            {clauses("Storage", ["File system", "Price"], &costs.storage)}
        }
    }))
}

fn clauses(title: &'static str, [subject, text]: [&str; 2], rows: &[Clause]) -> Option<AnyView> {
    let table = Table::new(title, rows)
        .text(subject, |row| row.subject.clone())
        .class("wraps")
        .text(text, |row| capitalized(&row.text))
        .class("wraps grows");
    (!rows.is_empty()).then(|| {
        let table = table.view("");
        view! { <Card title>{table}</Card> }.into_any()
    })
}
