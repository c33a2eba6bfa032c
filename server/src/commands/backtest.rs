//! `purser backtest` estimates each wait in a job trace as the portal would have.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use purser_domain::amount::counted;
use purser_estimate::{Log, Range};
use purser_slurm::swf;

use super::input;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Backtest {
    /// A log in the Standard Workload Format, which may be gzipped, or - for standard input
    trace: PathBuf,
    /// Only the jobs whose number divides by this
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    every: u64,
    /// Write job,p10,p50,p90 to this file: each wait in seconds, as estimated at submission
    #[arg(long, value_name = "CSV")]
    out: PathBuf,
}

impl Backtest {
    pub fn run(self) -> Result<ExitCode> {
        let (processors, rows) =
            swf::read_fields(input::open(&self.trace, &ProgressBar::hidden())?)?;
        let log = Log::of_swf(&rows, processors);
        if rows.len() > log.jobs.len() {
            let count = counted((rows.len() - log.jobs.len()) as i64, "job");
            remark(format!("Left out {count} without a submit time, wait, size or limit."));
        }
        let count = log.jobs.iter().filter(|entry| entry.job.id.is_multiple_of(self.every)).count();
        ensure!(
            count > 0,
            "the trace has no job with a recorded wait whose number divides by {}",
            self.every
        );

        let unwritable = || format!("cannot write {}", self.out.display());
        let mut out = BufWriter::new(File::create(&self.out).with_context(unwritable)?);
        let (progress, mut text) =
            (ProgressBar::new(count as u64), String::from("job,p10,p50,p90\n"));
        purser_estimate::backtest(&log, self.every, |job, Range { p10, p50, p90 }| {
            text += &format!("{job},{p10},{p50},{p90}\n");
            progress.inc(1);
        });
        progress.finish_and_clear();
        out.write_all(text.as_bytes()).and_then(|()| out.flush()).with_context(unwritable)?;
        say(format!("Estimated {} into {}", counted(count as i64, "wait"), self.out.display()));
        Ok(ExitCode::SUCCESS)
    }
}
