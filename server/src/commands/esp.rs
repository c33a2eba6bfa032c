//! `purser esp` runs the ESP2 benchmark under each scheduling policy and compares the results.

use std::process::ExitCode;

use anyhow::Result;
use purser_domain::amount::{counted, grouped};
use purser_domain::duration::describe;
use purser_sim::esp::{self, Mode, Outcome};
use purser_sim::settings::{NAMES, Seconds};
use serde::Serialize;

use super::simulate::Tuning;
use crate::terminal::{self, remark, say};

/// The smallest class has 1/32 of the machine.
const FEWEST_PROCESSORS: u32 = 32;
const CHART_COLUMNS: usize = 64;
const CHART_ROWS: usize = 3;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(clap::Args)]
pub struct Esp {
    /// The size of the machine
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    processors: u32,
    /// A policy's name or TOML file. Give several to compare them [default: all that have a name]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    policy: Vec<String>,
    #[command(flatten)]
    tuning: Tuning,
    /// Chart the runs without the two full-machine jobs, and put them first in the JSON
    #[arg(long)]
    throughput: bool,
    /// Schedule only this often, such as 30s or 5m, instead of whenever a job comes or ends
    #[arg(long, value_name = "TIME")]
    interval: Option<Seconds>,
    /// The time that a reboot takes, which counts against the efficiency
    #[arg(long, value_name = "TIME", default_value = "0s")]
    reboot: Seconds,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Results<'a> {
    policy: &'a str,
    throughput: Outcome,
    full: Outcome,
}

/// The JSON output. The first policy's figures are repeated at the top level.
#[derive(Serialize)]
struct Document<'a> {
    processors: u32,
    #[serde(flatten)]
    chosen: &'a Outcome,
    #[serde(flatten)]
    first: &'a Results<'a>,
    policies: &'a [Results<'a>],
}

impl Esp {
    pub fn run(self) -> Result<ExitCode> {
        if self.processors < FEWEST_PROCESSORS {
            remark(format!(
                "On fewer than {FEWEST_PROCESSORS} processors the smallest jobs are too large, so this is not ESP2's mix."
            ));
        }
        let site = self.tuning.site()?;
        let asked = self.policy.iter().map(String::as_str);
        let policies: Vec<&str> =
            if self.policy.is_empty() { NAMES.into() } else { asked.collect() };
        let mut all = Vec::new();
        for policy in policies {
            let mut settings = self.tuning.settings(policy, site.as_ref())?;
            if let Some(interval) = self.interval {
                settings = settings.at_intervals(interval);
            }
            let run = |mode| esp::run(self.processors, &settings, mode, self.reboot.0);
            all.push(Results { policy, throughput: run(Mode::Throughput), full: run(Mode::Full) });
        }
        if self.json {
            let (processors, first) = (self.processors, &all[0]);
            terminal::json(&Document {
                processors,
                chosen: self.chosen(first),
                first,
                policies: &all,
            })?;
        } else {
            self.print_table(&all);
            self.print_chart(&all);
        }
        Ok(ExitCode::SUCCESS)
    }

    fn chosen<'a>(&self, results: &'a Results) -> &'a Outcome {
        if self.throughput { &results.throughput } else { &results.full }
    }

    fn print_table(&self, all: &[Results]) {
        let width = all
            .iter()
            .map(|results| results.policy.chars().count())
            .fold("Policy".len(), usize::max);
        let line = |[policy, a, b, c, d, waits]: [&str; 6]| {
            say(format!("{policy:width$}  {a:>10} {b:>9}   {c:>10} {d:>9}  {waits}").trim_end());
        };
        say(format!("ESP2 on {}\n", counted(self.processors.into(), "processor")));
        say(format!("{:width$}  {:22} With the two full-machine jobs", "", "Throughput mode"));
        line(["Policy", "Efficiency", "Elapsed", "Efficiency", "Elapsed", "They waited"]);
        for Results { policy, throughput, full } in all {
            let efficiency = |outcome: &Outcome| format!("{:.2}%", 100.0 * outcome.efficiency);
            let seconds = |seconds: i64| format!("{} s", grouped(seconds));
            let waits: Vec<String> = full.z_waits_seconds.iter().copied().map(seconds).collect();
            let [first, second] = [throughput, full]
                .map(|outcome| [efficiency(outcome), seconds(outcome.elapsed_seconds)]);
            line([policy, &first[0], &first[1], &second[0], &second[1], &waits.join(" and ")]);
        }
        for results in all.iter().filter(|results| results.full.jobs < esp::JOBS) {
            say(format!(
                "Under {}, only {} of the {} jobs could run.",
                results.policy,
                results.full.jobs,
                esp::JOBS
            ));
        }
    }

    fn print_chart(&self, all: &[Results]) {
        let longest =
            all.iter().map(|results| self.chosen(results).elapsed_seconds).fold(1, i64::max);
        let step = (longest as u64).div_ceil(CHART_COLUMNS as u64) as i64;
        let mode =
            if self.throughput { "in throughput mode" } else { "with the full-machine jobs" };
        say(format!("\nUtilization {mode}"));
        for results in all {
            say(format!("\n{}", results.policy));
            let shares = self.chosen(results).utilization(step, CHART_COLUMNS);
            for row in (0..CHART_ROWS).rev() {
                let eighths = |share: f64| (8.0 * (share * CHART_ROWS as f64 - row as f64)).round();
                let bars: String =
                    shares.iter().map(|&share| BLOCKS[(eighths(share) as usize).min(8)]).collect();
                let label =
                    [(0, "0%"), (CHART_ROWS - 1, "100%")].into_iter().find(|tick| tick.0 == row);
                say(format!("{:>4} │{}", label.map_or("", |tick| tick.1), bars.trim_end()));
            }
        }
        let end = describe(step * CHART_COLUMNS as i64);
        say(format!(
            "     └{}\n      0{end:>rest$}",
            "─".repeat(CHART_COLUMNS),
            rest = CHART_COLUMNS - 1
        ));
    }
}
