//! An experiment's numbers as downloads.

use axum::response::Response;
use purser_domain::lab::{Comparison, Waits};
use purser_service::{Error, Result};

use super::plot::start_of;
use crate::web::PageRequest;
use crate::web::csv::{self, Row};

async fn visited(request: &PageRequest) -> Result<(i32, Comparison)> {
    let experiment = super::experiment::visited(request).await?;
    Ok((experiment.id, experiment.comparison.ok_or(Error::NotFound("result"))?))
}

pub async fn schedule(request: PageRequest) -> Result<Response> {
    let (id, Comparison { course, .. }) = visited(&request).await?;
    let mut rows = Vec::new();
    for (side, steps) in
        [("before", &course.before), ("after", &course.after), ("real", &course.recorded)]
    {
        for (index, step) in steps.iter().enumerate() {
            let row = Row::new()
                .value(side)
                .value(start_of(&course, index).to_rfc3339())
                .value(step.waiting_jobs);
            rows.push(step.cores.into_iter().fold(row, Row::value));
        }
    }
    let header = "side,from,waiting_jobs,cores_part_of_a_node,cores_1_node,cores_2_to_4_nodes,\
        cores_5_to_16_nodes,cores_17_to_128_nodes,cores_over_128_nodes";
    Ok(csv::file(&format!("experiment-{id}-schedule"), header, rows))
}

pub async fn waits(request: PageRequest) -> Result<Response> {
    let (id, comparison) = visited(&request).await?;
    let mut rows = Vec::new();
    for (kind, groups) in [
        ("project", comparison.by_project),
        ("size", comparison.by_size),
        ("qos", comparison.by_qos),
        ("partition", comparison.by_partition),
    ] {
        for group in groups {
            let waits = [group.before, group.after]
                .map(|Waits { mean, median, p90, longest }| [mean, median, p90, longest]);
            let row = Row::new().value(kind).text(&group.name).value(group.jobs);
            rows.push(waits.concat().into_iter().fold(row, Row::value));
        }
    }
    let header = "by,name,jobs,mean_before_s,median_before_s,p90_before_s,longest_before_s,\
        mean_after_s,median_after_s,p90_after_s,longest_after_s";
    Ok(csv::file(&format!("experiment-{id}-waits"), header, rows))
}
