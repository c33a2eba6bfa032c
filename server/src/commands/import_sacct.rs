//! `purser import sacct`.

use std::io::{BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use chrono_tz::Tz;
use indicatif::{ProgressBar, ProgressStyle};
use purser_domain::amount::{counted, grouped};
use purser_service::import::sacct::{self as booking, Progress, Summary};
use purser_service::{Actor, Error};
use purser_slurm::sacct::{Options, ReadError, Reader};

use super::import::Source;
use super::input::{self, Input};
use super::status;
use crate::terminal::{self, remark, say};

/// Of a dry run's JSON. Standard error gets them all.
const MAX_BAD_LINES_LISTED: usize = 1000;

#[derive(clap::Args)]
pub struct Sacct {
    #[command(flatten)]
    source: Source,
    /// The cluster, if the file has no Cluster column and the portal has several
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The zone of the file's local times, such as Europe/Berlin
    /// [default: the one last given for the cluster, or else UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    timezone: Option<Tz>,
    /// The columns of a file without a header, as given to sacct's -o
    #[arg(long, value_name = "COLUMNS")]
    format: Option<String>,
    /// Book runs even if they look like known ones in another time zone or cluster
    #[arg(long)]
    allow_lookalikes: bool,
}

fn zone(name: &str) -> Result<Tz, &'static str> {
    Tz::from_str_insensitive(name)
        .map_err(|_| "give a name such as Europe/Berlin, America/New_York or UTC")
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

impl Sacct {
    pub async fn run(self) -> Result<ExitCode> {
        let bar = ProgressBar::no_length().with_finish(indicatif::ProgressFinish::AndClear);
        let input = input::open(&self.source.file, &bar)?;
        bar.set_style(style(match bar.length() {
            Some(1..) => "Reading {wide_bar} {bytes} of {total_bytes}",
            _ => "Reading {spinner} {bytes}",
        }));
        if self.source.dry_run {
            // On a thread, so that Ctrl-C is heard while it reads.
            return tokio::task::spawn_blocking(move || self.rehearse(input, &bar)).await?;
        }

        let database = self.source.data.open().await?;
        let Self { source, cluster, timezone, format, allow_lookalikes } = self;
        let options = booking::Options { cluster, format, timezone, allow_lookalikes };
        let show = |progress| match progress {
            Progress::BadLine(bad) => bar.suspend(|| remark(bad.to_string())),
            Progress::Booked { rows, of } => {
                bar.set_style(style("Booking {wide_bar} {human_pos} of {human_len} rows"));
                bar.set_length(of);
                bar.set_position(rows);
            }
        };
        let summary =
            booking::import(&database.portal().await?, &Actor::system(), input, &options, show)
                .await;
        bar.finish_and_clear();
        let summary = summary.map_err(|error| match error {
            Error::Conflict { code, message, .. } => source.refuse(code, message),
            error => error.into(),
        })?;
        match source.json {
            true => terminal::json(&summary)?,
            false => describe(&summary, &database.place),
        }
        Ok(status(summary.bad_lines == 0))
    }

    /// Streams the jobs, so a file that is refused midway ends its JSON with an `error`.
    fn rehearse(&self, input: Input, bar: &ProgressBar) -> Result<ExitCode> {
        let source = &self.source;
        let options = Options { format: self.format.clone(), timezone: self.timezone };
        let mut reader = Reader::new(input, &options).map_err(|it| source.unreadable(it))?;
        let mut out = BufWriter::new(std::io::stdout());
        let (mut jobs, mut bad_lines, mut listed, mut refusal) = (0, 0, Vec::new(), None);
        for item in &mut reader {
            match item {
                Ok(job) => {
                    if source.json {
                        let opening = if jobs == 0 { "{\"jobs\":[" } else { "," };
                        write!(out, "{opening}\n{}", serde_json::to_string(&job)?)?;
                    }
                    jobs += 1;
                }
                Err(ReadError::Line(bad)) => {
                    bar.suspend(|| remark(bad.to_string()));
                    bad_lines += 1;
                    listed.extend((listed.len() < MAX_BAD_LINES_LISTED).then_some(bad));
                }
                Err(ReadError::File(error)) if jobs == 0 => return Err(source.unreadable(error)),
                Err(ReadError::File(error)) => refusal = Some(error),
            }
        }
        bar.finish_and_clear();
        if source.json {
            let opening = if jobs == 0 { "{\"jobs\":[" } else { "\n" };
            write!(out, "{opening}],\"bad_lines\":{}", serde_json::to_string(&listed)?)?;
            if let Some(error) = &refusal {
                write!(out, ",\"error\":{}", serde_json::to_string(error)?)?;
            }
            writeln!(out, "}}")?;
            out.flush()?;
        }
        if let Some(error) = refusal {
            return Err(error.into());
        } else if !source.json {
            say(format!(
                "Read {} and {}. Nothing was changed.",
                counted(jobs, "job"),
                counted(bad_lines, "bad line")
            ));
        }
        if let Err(error) = reader.check_bookable() {
            remark(format!("A real import would refuse this file: {error}"));
        }
        Ok(status(bad_lines == 0))
    }
}

fn describe(summary: &Summary, place: &str) {
    let figure = |count: u64| grouped(count as i64);
    let rows = |count: u64| counted(count as i64, "row");
    let clusters =
        summary.clusters.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ");
    say(format!(
        "Imported {} into {place}{}: {} new, {} updated, {} already known.",
        rows(summary.new + summary.updated + summary.unchanged),
        if clusters.is_empty() { String::new() } else { format!(" for the cluster {clusters}") },
        figure(summary.new),
        figure(summary.updated),
        figure(summary.unchanged),
    ));
    for (count, what) in [
        (summary.not_started, "Never started, so nothing to book"),
        (
            summary.unconfirmed,
            "Shown, but booked only once their partitions are confirmed under Partitions",
        ),
        (summary.uncovered, "Shown, but booked only once an allocation covers them"),
        (
            summary.ambiguous_times,
            "Started in an hour that the clocks repeated, and read as its first pass",
        ),
    ] {
        if count > 0 {
            say(format!("{what}: {}.", rows(count)));
        }
    }
    if summary.assumed_utc {
        say(
            "The file's times name no zone and were read as UTC. For another zone, give --timezone.",
        );
    }
    summary.warnings.iter().for_each(remark);
    if summary.bad_lines > 0 {
        let lines = counted(summary.bad_lines as i64, "line");
        remark(format!(
            "Reported {lines} above. Mend the file and import it again; nothing is booked twice."
        ));
    }
}
