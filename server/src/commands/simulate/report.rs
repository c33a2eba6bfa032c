//! Collects the results of a replay, prints their summary and writes them as CSV.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use purser_domain::amount::{counted, grouped};
use purser_sim::{CannotRun, Job, Obstacle, Summary, Timings};
use serde_json::json;

use super::decimal;
use super::trace::Trace;
use crate::terminal::{self, remark, say};

const NEVER: i64 = i64::MAX;
const REFUSALS_SHOWN: usize = 3;
const BUFFER_BYTES: usize = 256 * 1024;
const ROW_NUMBERS: usize = 6;

pub struct Replayed<'a> {
    trace: &'a Trace,
    processors: u64,
    /// Each job's first start.
    starts: Vec<i64>,
    last_end: i64,
    refusals: Vec<CannotRun>,
    pub timings: Option<Timings>,
}

impl<'a> Replayed<'a> {
    pub fn new(trace: &'a Trace, processors: u64) -> Self {
        Self {
            trace,
            processors,
            starts: vec![NEVER; trace.len()],
            last_end: i64::MIN,
            refusals: Vec::new(),
            timings: None,
        }
    }

    #[inline]
    pub fn ran(&mut self, index: usize, start: i64, end: i64) {
        self.starts[index] = self.starts[index].min(start);
        self.last_end = self.last_end.max(end);
    }

    pub fn refused(&mut self, refusal: CannotRun) {
        self.refusals.push(refusal);
    }

    fn runs(&self) -> impl Iterator<Item = (usize, Job, i64)> {
        let starts = self.starts.iter().enumerate().filter(|(_, start)| **start != NEVER);
        starts.map(|(index, &start)| (index, self.trace.job(index), start))
    }

    pub fn report(&self, policy: &str, out: Option<&Path>, as_json: bool) -> Result<()> {
        let Self { trace, processors, last_end, .. } = *self;
        // Of the ends, a summary needs only the last.
        let runs = self.runs().map(|(_, job, start)| (job, start, last_end));
        let summary = Summary::of(runs, processors);
        let stuck = trace.len() - summary.jobs - self.refusals.len();
        let is_wide = |refusal: &&CannotRun| {
            matches!(refusal.obstacle, Obstacle::Processors { .. } | Obstacle::Nodes)
        };
        let too_wide = self.refusals.iter().filter(is_wide).count();
        for (count, why) in [
            (trace.skipped as usize, "without a run time, limit or size"),
            (too_wide, "wider than the machine"),
            (self.refusals.len() - too_wide, "that the policy refuses"),
            (stuck, "that never started"),
        ] {
            if count > 0 {
                remark(format!("Left out {} {why}.", counted(count as i64, "job")));
            }
        }
        self.refusals.iter().take(REFUSALS_SHOWN).for_each(|refusal| remark(refusal.to_string()));
        ensure!(summary.jobs > 0, "the trace has no job that can run on {processors} processors");
        if let Some(path) = out {
            self.write(path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        if as_json {
            let mut all = json!(summary);
            (all["policy"], all["processors"]) = (policy.into(), processors.into());
            all["left_out"] = (trace.skipped + (trace.len() - summary.jobs) as u64).into();
            all["recorded_mean_wait"] = trace.recorded_wait.into();
            if let Some(timings) = self.timings {
                all["mean_wait_over_timings"] = json!(timings);
            }
            return terminal::json(&all);
        }
        say(format!(
            "{} under {policy} on {} processors\n\
            Mean wait              {:.3} s\n\
            Longest wait           {} s\n\
            Mean bounded slowdown  {:.4}\n\
            Makespan               {} s\n\
            Utilization            {:.2}%",
            counted(summary.jobs as i64, "job"),
            grouped(processors as i64),
            summary.mean_wait,
            summary.longest_wait,
            summary.mean_bounded_slowdown,
            summary.makespan,
            100.0 * summary.utilization,
        ));
        if let Some(Timings { mean, lowest, highest }) = self.timings {
            say(format!("Mean wait over timings {mean:.3} s, from {lowest:.1} to {highest:.1} s"));
        }
        if let Some(wait) = trace.recorded_wait {
            say(format!("Recorded mean wait     {wait:.3} s"));
        }
        if let Some(recorded) = trace.recorded_last_end {
            say(format!("Last end               {last_end} s, and {recorded:.0} s as recorded"));
        }
        Ok(())
    }

    fn write(&self, path: &Path) -> std::io::Result<()> {
        let mut file = File::create(path)?;
        file.write_all(b"job,submit,procs,limit,runtime,start\n")?;
        let (mut text, mut end) = (vec![0; BUFFER_BYTES], 0);
        for (index, job, start) in self.runs() {
            let label = self.trace.labels.get(index);
            let room = label.map_or(0, String::len) + ROW_NUMBERS * decimal::ROOM;
            if end + room > text.len() {
                file.write_all(&text[..std::mem::take(&mut end)])?;
                text.resize(room.max(BUFFER_BYTES), 0);
            }
            end += match (label, i64::try_from(job.id)) {
                (Some(label), _) => write_label(&mut text[end..], label),
                (None, Ok(id)) => decimal::write(&mut text[end..], id),
                (None, Err(_)) => write_label(&mut text[end..], &job.id.to_string()),
            };
            for number in [job.submit, job.processors.into(), job.limit, job.runtime, start] {
                text[end] = b',';
                end += 1 + decimal::write(&mut text[end + 1..], number);
            }
            text[end] = b'\n';
            end += 1;
        }
        file.write_all(&text[..end])
    }
}

/// Returns the length. A range of tasks can hold commas, but has not run.
fn write_label(text: &mut [u8], label: &str) -> usize {
    let bytes = label.bytes().filter(|&byte| byte != b',');
    text.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count()
}
