//! Prices a `sacct` export under some rules, with no database.

use std::collections::HashMap;
use std::io::BufRead;

use chrono::{DateTime, Utc};
use purser_domain::price::Circumstances;
use purser_domain::weights::Weights;
use purser_domain::{JobState, Rate, Resource};
use purser_ledger::ledger::report::RunReport;
use purser_platform::rules::Rules;
use purser_platform::{Error, Result};
use purser_slurm::BadLine;
use purser_slurm::sacct::{self, Job, ReadError, Reader};
use serde::Serialize;

use super::sacct::{Options, unreadable};
use super::staging::{guess_state, report_of};

#[derive(Debug, Default, Serialize)]
pub struct Prices {
    /// One for each run, in the order of the file.
    pub jobs: Vec<PricedRun>,
    pub bad_lines: Vec<BadLine>,
}

#[derive(Debug, Serialize)]
pub struct PricedRun {
    /// As `sacct` prints it.
    pub id: String,
    pub unit: Resource,
    /// In units, before the ledger's rounding. It is 0 until the run has ended.
    pub charge: f64,
    pub state: JobState,
}

struct Row {
    line: u64,
    id: String,
    cluster: String,
    state: JobState,
    report: RunReport,
}

pub fn price(rules: &Rules, input: impl BufRead, options: &Options) -> Result<Prices> {
    let timezone = options.timezone.or(Some(rules.calendar.0));
    let mut reader =
        Reader::new(input, &sacct::Options { format: options.format.clone(), timezone })
            .map_err(unreadable)?;
    let (mut rows, mut bad_lines) = (Vec::new(), Vec::new());
    while let Some(item) = reader.next() {
        match item {
            Ok(job) => {
                let (line, state) = (
                    job.line,
                    job.state.unwrap_or_else(|| guess_state(&job, reader.has_end_column())),
                );
                match row_of(job, state, rules, options) {
                    Ok(row) => rows.push(row),
                    Err(message) => bad_lines.push(BadLine { line, message }),
                }
            }
            Err(ReadError::Line(bad)) => bad_lines.push(bad),
            Err(ReadError::File(error)) => return Err(unreadable(error)),
        }
    }
    if rules.rates.iter().any(|row| row.cluster.is_some())
        && rows.iter().any(|row| row.cluster.is_empty())
    {
        let message =
            "The rates depend on the cluster, and the export does not name it. Give --cluster";
        return Err(Error::conflict("cluster_needed", "cluster", message.to_owned()));
    }
    let runs = join_resized(rows);
    let mut gpu_lead: HashMap<_, i64> = HashMap::new();
    for Row { cluster, report, .. } in &runs {
        *gpu_lead.entry((cluster.clone(), report.partition.clone())).or_default() +=
            if report.facts.details.gpus > Some(0) { 1 } else { -1 };
    }
    let mut jobs = Vec::new();
    for Row { line, id, cluster, state, mut report } in runs {
        // The portal makes the same guess, until a manager confirms the partition.
        let is_for_gpus = gpu_lead[&(cluster.clone(), report.partition.clone())] >= 0
            || report.partition.to_lowercase().contains("gpu");
        let partition_resource = if is_for_gpus { Resource::Gpu } else { Resource::Cpu };
        report.facts.compute_billing(&Weights::usual_for(partition_resource), &[]);
        let RunReport { started_at, account, partition, facts, .. } = &report;
        let (qos, nodes) = (facts.details.qos.as_deref(), facts.details.nodes);
        let job = Circumstances {
            cluster: &cluster,
            partition,
            partition_resource,
            account,
            qos,
            nodes,
            started_at: *started_at,
            is_reserved_block: false,
        };
        let rate = Rate::of(&rules.rates, &rules.units, &job);
        match facts.units(*started_at, &rate) {
            Some(units) => {
                jobs.push(PricedRun { id, unit: rate.resource, charge: units.to_f64(), state })
            }
            None => bad_lines.push(BadLine {
                line,
                message: "Its rate needs more of its size. Export it again with AllocTRES."
                    .to_owned(),
            }),
        }
    }
    Ok(Prices { jobs, bad_lines })
}

/// A price needs fewer columns than a booking, so only those that the rates name are demanded.
fn row_of(
    mut job: Job,
    mut state: JobState,
    rules: &Rules,
    options: &Options,
) -> Result<Row, String> {
    let has_run = job.start.is_some() || job.elapsed_seconds > Some(0);
    let is_needed =
        |has: fn(&purser_domain::price::RateRow) -> bool| has_run && rules.rates.iter().any(has);
    for (column, is_lacking) in [
        ("Start", job.start.is_none() && is_needed(|row| row.since.or(row.until).is_some())),
        ("Partition", job.partition.is_none() && is_needed(|row| !row.partition.is_empty())),
        ("Account", job.account.is_none() && is_needed(|row| !row.account.is_empty())),
    ] {
        if is_lacking {
            return Err(format!(
                "It has no {column}, on which a rate depends. Export it again with that column."
            ));
        }
    }
    let never_ran = !has_run
        || (job.elapsed_seconds.unwrap_or(0) == 0 && !job.has_tres && state == JobState::Cancelled);
    let shown = state;
    if never_ran {
        state = JobState::Pending;
    }
    for name in [&mut job.user, &mut job.account, &mut job.partition] {
        name.get_or_insert_with(|| "unknown".to_owned());
    }
    job.raw_id = job.raw_id.or(Some(1));
    let (line, id, started_at) =
        (job.line, job.id.clone(), job.start.unwrap_or(DateTime::<Utc>::UNIX_EPOCH));
    let cluster = job
        .cluster
        .as_ref()
        .or(options.cluster.as_ref())
        .map(|name| name.to_lowercase())
        .unwrap_or_default();
    let mut report = report_of(job, state, started_at)?;
    report.tidy().map_err(|error| error.to_string())?;
    Ok(Row { line, id, cluster, state: shown, report })
}

/// A resized run has a row for each size, and a row that is listed twice counts once.
fn join_resized(mut rows: Vec<Row>) -> Vec<Row> {
    let order = |row: &Row| {
        (row.report.started_at, row.report.facts.has_last_row(), row.report.facts.elapsed())
    };
    rows.sort_by(|a, b| (&a.cluster, &a.id, order(a)).cmp(&(&b.cluster, &b.id, order(b))));
    rows.dedup_by(|next, run| {
        let (start, facts) = (run.report.started_at, &mut run.report.facts);
        let goes_on = start == next.report.started_at
            || (!facts.segments.is_empty() && !facts.has_last_row());
        let is_same = (&run.cluster, &run.id) == (&next.cluster, &next.id) && goes_on;
        if is_same {
            next.report.facts.count_from(next.report.started_at, facts, start);
            facts.merge(std::mem::take(&mut next.report.facts));
            run.state = next.state;
        }
        is_same
    });
    rows.sort_by_key(|row| row.line);
    rows
}
