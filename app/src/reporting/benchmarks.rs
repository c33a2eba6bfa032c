//! Each partition's score per core, and its size in normalized cores.

use axum::response::Response;
use leptos::prelude::*;
use purser_domain::amount::{format_thousandths, grouped, parse_thousandths};
use purser_service::reporting::benchmarks;
use purser_service::{Power, Result};

use super::frame::{self, BENCHMARKS};
use crate::ui::control::Kind;
use crate::ui::form::{Field, Form, select};
use crate::ui::layout::{Card, aside};
use crate::ui::table::Table;
use crate::web::{PageRequest, Section};

pub async fn page(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    let all = benchmarks::list(portal, actor).await?;
    let may_set = actor.can(Power::ConfigurePartitions) && !all.is_empty();
    Ok(request.page("Benchmarks", Section::Reports, || {
        let table = Table::new("Normalized cores", &all)
            .text("Partition", |row| (row.partition.clone(), aside(Some(row.cluster.clone()))))
            .number("Cores", |row| row.cores.map_or("Not known".to_owned(), grouped))
            .number("Score per core", |row| row.score_thousandths.map_or("None".to_owned(), format_thousandths))
            .number("Normalized cores", |row| row.normalized_cores.map(|cores| grouped(cores.round() as i64)))
            .view("No partition is known yet. They come with the first import.");
        let partitions = select(all.iter().map(|row| (row.partition_id, format!("{} on {}", row.partition, row.cluster))));
        let form = may_set.then(|| view! {
            <Card title="Set a score">
                <Form id="score" action=BENCHMARKS submit="Save the score">
                    <Field name="partition" label="Partition" kind=partitions />
                    <Field name="score_thousandths" label="Score per core" kind=Kind::Number
                        hint="HS06 or HEPScore23 for one CPU as Slurm counts them, such as 14.5. Leave it empty to remove the score" />
                </Form>
            </Card>
        });
        view! {
            {frame::heading("Benchmarks", None)}
            <div class="columns wide-first">
                <Card title="Normalized cores">
                    {table}
                    <p class="hint">"Cores × score / 10, so that unlike machines compare. A score changes reports, and no charge."</p>
                </Card>
                {form}
            </div>
        }
    }))
}

pub async fn set(request: PageRequest) -> Result<Response> {
    let (portal, actor) = request.parts()?;
    actor.require(Power::ConfigurePartitions)?;
    let mut fields = request.fields();
    let partition: i32 = fields.choice("partition", "Choose a partition", 0);
    let score = fields.optional("score_thousandths", parse_thousandths);
    fields.finish()?;
    benchmarks::set(portal, actor, partition.into(), score).await?;
    request
        .done(
            BENCHMARKS,
            if score.is_some() { "The score is saved." } else { "The score is removed." },
        )
        .await
}
