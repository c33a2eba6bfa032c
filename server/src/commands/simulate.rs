//! `purser simulate`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use purser_domain::amount::{counted, grouped};
use purser_sim::{Job, Policy, Summary};
use purser_slurm::swf;

use super::input;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Simulate {
    /// A log in the Standard Workload Format, which may be gzipped, or - for standard input
    trace: PathBuf,
    /// easy or fcfs
    #[arg(long, value_name = "NAME")]
    policy: Policy,
    /// The size of the machine [default: MaxProcs in the trace's header]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    processors: Option<u32>,
    /// Write each job's start to this file, in seconds
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
}

impl Simulate {
    pub fn run(self) -> Result<ExitCode> {
        let trace = swf::read(input::open(&self.trace, &ProgressBar::hidden())?)?;
        let processors = self.processors.or(trace.processors);
        let processors =
            processors.context("the trace does not give the machine's size. Add --processors N")?;
        let fitting = trace.jobs.iter().filter(|it| it.processors <= processors);
        let jobs: Vec<Job> = fitting
            .map(|&swf::Record { id, submit, processors, limit, runtime }| Job {
                id,
                submit,
                processors,
                limit,
                runtime,
            })
            .collect();
        let too_wide = (trace.jobs.len() - jobs.len()) as i64;
        for (count, why) in [
            (trace.skipped as i64, "without a run time, limit or size"),
            (too_wide, "wider than the machine"),
        ] {
            if count > 0 {
                remark(format!("Left out {} {why}.", counted(count, "job")));
            }
        }
        ensure!(!jobs.is_empty(), "the trace has no job that can run on {processors} processors");

        let starts = purser_sim::replay(&jobs, processors, self.policy)?;
        if let Some(path) = &self.out {
            write(path, &jobs, &starts)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let summary = Summary::of(&jobs, &starts, processors);
        say(format!(
            "{} under {} on {} processors\n\
            Mean wait              {:.3} s\n\
            Longest wait           {} s\n\
            Mean bounded slowdown  {:.4}\n\
            Makespan               {} s\n\
            Utilization            {:.2}%",
            counted(summary.jobs as i64, "job"),
            self.policy,
            grouped(processors.into()),
            summary.mean_wait,
            summary.longest_wait,
            summary.mean_bounded_slowdown,
            summary.makespan,
            100.0 * summary.utilization,
        ));
        Ok(ExitCode::SUCCESS)
    }
}

fn write(path: &Path, jobs: &[Job], starts: &[i64]) -> std::io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    writeln!(out, "job,submit,procs,limit,runtime,start")?;
    for (Job { id, submit, processors, limit, runtime }, start) in jobs.iter().zip(starts) {
        writeln!(out, "{id},{submit},{processors},{limit},{runtime},{start}")?;
    }
    out.flush()
}
