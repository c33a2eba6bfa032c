//! `purser simulate` replays a job trace under a scheduling policy.

mod decimal;
mod report;
mod trace;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use purser_sim::recorded::{Hardware, MAX_NODES};
use purser_sim::site::Site;
use purser_sim::{Machine, Policy, Settings, Simulator, Stint, Timings};

use self::report::Replayed;
use self::trace::Trace;
use super::input;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Simulate {
    /// An SWF log, sacct output or the jobs.csv of a recorded run. It may be gzipped, or - for
    /// standard input
    #[arg(required_unless_present = "print_policy")]
    trace: Option<PathBuf>,
    /// easy, fcfs, conservative, slurm, nersc-2020, fair-share, or a TOML file
    #[arg(long, value_name = "NAME")]
    policy: String,
    #[command(flatten)]
    tuning: Tuning,
    /// The size of the machine [default: what the trace says or shows]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    processors: Option<u32>,
    /// Simulate nodes of this many cores, instead of a pool of processors
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cores_per_node: Option<u32>,
    /// The GPUs of each such node
    #[arg(long, value_name = "N", requires = "cores_per_node")]
    gpus_per_node: Option<u32>,
    /// Write each job's start to this file, in seconds
    #[arg(long, value_name = "CSV")]
    out: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Print the policy as a TOML file, and simulate nothing
    #[arg(long)]
    print_policy: bool,
}

#[derive(clap::Args)]
pub struct Tuning {
    /// The output of `scontrol show config`, which `sacctmgr -P show qos` and `show assoc` may follow
    #[arg(long, value_name = "FILE")]
    slurm_config: Option<PathBuf>,
    /// Change one setting of the policy, such as backfill.depth=100
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

impl Tuning {
    /// Reads `--slurm-config`, and prints which of its settings are not simulated.
    pub fn site(&self) -> Result<Option<Site>> {
        let Some(path) = &self.slurm_config else { return Ok(None) };
        let site = Site::from_text(&input::short_text(path)?);
        let site = site.with_context(|| path.display().to_string())?;
        site.ignored.iter().for_each(|setting| remark(format!("Not simulated: {setting}")));
        Ok(Some(site))
    }

    pub fn settings(&self, policy: &str, site: Option<&Site>) -> Result<Settings> {
        let is_file = policy.contains('/') || policy.ends_with(".toml");
        let mut settings = match is_file {
            true => Settings::from_toml(&input::short_text(Path::new(policy))?)
                .context(policy.to_owned())?,
            false => Settings::named(policy)?,
        };
        if let Some(site) = site {
            settings = settings.at(&site.settings);
        }
        for change in &self.set {
            settings = settings.with(change).with_context(|| format!("--set {change}"))?;
        }
        Ok(settings)
    }
}

impl Simulate {
    pub fn run(mut self) -> Result<ExitCode> {
        self.find_recorded_settings();
        let settings = self.tuning.settings(&self.policy, self.tuning.site()?.as_ref())?;
        let Some(path) = self.trace.as_deref().filter(|_| !self.print_policy) else {
            say(settings.to_toml().trim_end());
            return Ok(ExitCode::SUCCESS);
        };
        if let Some(out) = self.out.as_ref().and_then(|out| out.canonicalize().ok()) {
            ensure!(
                path.canonicalize().ok() != Some(out),
                "--out would overwrite the trace. Name another file"
            );
        }
        let mut trace = Trace::read(path, settings.tells_owners_apart())?;
        ensure!(trace.len() > 0, "the trace has no job with a run time, a limit and a size");
        let machine = self.machine(&mut trace)?;

        let mut replayed = Replayed::new(&trace, machine.processors());
        let order = trace.order();
        let index = |rank: usize| order.as_ref().map_or(rank, |order| order[rank]);
        let requests = (0..trace.len()).map(|rank| trace.request(index(rank)));
        let _ =
            Simulator::of(&machine, &settings, &trace.names, i64::MIN).play(requests, |outcome| {
                match outcome {
                    Ok(Stint { index: rank, start, end }) => replayed.ran(index(rank), start, end),
                    Err((_, refusal)) => replayed.refused(refusal),
                }
                ControlFlow::Continue(())
            });
        if let Machine::Nodes(cluster) = &machine
            && settings.scheduler == Policy::Slurm
            && let Some(requests) = trace.recorded_run()
        {
            replayed.timings = Some(Timings::of(cluster, &settings, &trace.names, requests));
        }
        replayed.report(&self.policy, self.out.as_deref(), self.json)?;
        Ok(ExitCode::SUCCESS)
    }

    /// A recorded run keeps Slurm's settings beside its jobs.
    fn find_recorded_settings(&mut self) {
        let beside = self.trace.as_ref().filter(|path| path.ends_with("jobs.csv"));
        let beside =
            beside.map(|path| path.with_file_name("settings.txt")).filter(|path| path.is_file());
        if let Some(path) =
            beside.filter(|_| self.policy == "slurm" && self.tuning.slurm_config.is_none())
        {
            remark(format!("Slurm's settings are those of {}.", path.display()));
            self.tuning.slurm_config = Some(path);
        }
    }

    fn machine(&self, trace: &mut Trace) -> Result<Machine> {
        let processors = self.processors.or(trace.processors).or_else(|| {
            let peak = trace.peak?;
            remark(format!(
                "The machine is taken to have the {peak} processors of its busiest moment."
            ));
            Some(peak)
        });
        let processors =
            processors.context("the trace does not give the machine's size. Add --processors N")?;
        let asked = self.cores_per_node.map(|cpus_per_node| Hardware {
            cpus_per_node,
            gpus_per_node: self.gpus_per_node.unwrap_or(0),
            ..Hardware::default()
        });
        let Some(node) = asked.or(trace.node) else { return Ok(Machine::Pool(processors)) };
        let (cores, nodes) = (node.cpus_per_node, processors / node.cpus_per_node.max(1));
        ensure!(
            nodes * cores == processors && nodes <= MAX_NODES,
            "{processors} processors must make up to {MAX_NODES} whole nodes of {cores} cores. \
             Change --processors or --cores-per-node"
        );
        trace.fit_to(node);
        Ok(Machine::Nodes(Hardware { nodes, ..node }.into()))
    }
}
