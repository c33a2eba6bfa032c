//! Compares the simulator with runs recorded on real Slurm. `--nocapture` shows the figures.

use std::fs;
use std::path::Path;

use purser_sim::recorded::{self, Hardware};
use purser_sim::site::Site;
use purser_sim::{Machine, Simulator, Summary, Timings};
use serde::Deserialize;

/// What Slurm did. If the jobs were run several times, these are the means.
#[derive(Deserialize)]
struct Outcome {
    makespan_s: f64,
    mean_wait_s: f64,
    #[serde(default)]
    repeats: Vec<Outcome>,
}

struct Comparison {
    name: String,
    real: Outcome,
    makespan: f64,
    wait: f64,
    timings: Timings,
}

impl Comparison {
    fn of(folder: &Path) -> Self {
        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        let Site { settings, mut names, .. } = Site::from_text(&read("settings.txt")).unwrap();
        let requests = recorded::read(read("jobs.csv").as_bytes(), &mut names).unwrap();
        let cluster = serde_json::from_str::<Hardware>(&read("summary.json")).unwrap().into();
        let timings = Timings::of(&cluster, &settings, &names, &requests);
        let mut simulator = Simulator::of(&Machine::Nodes(cluster), &settings, &names, -1);
        let stints = simulator.schedule(requests.clone()).stints;
        assert_eq!(stints.len(), requests.len());
        let runs = stints.iter().map(|stint| (requests[stint.index].job, stint.start, stint.end));
        Self {
            name: folder.file_name().unwrap().display().to_string(),
            real: serde_json::from_str(&read("summary.json")).unwrap(),
            makespan: stints.last().unwrap().end as f64,
            wait: Summary::of(runs, 1).mean_wait,
            timings,
        }
    }

    fn print(&self) {
        let Self { name, real, makespan, wait, timings } = self;
        let repeats: Vec<_> = real.repeats.iter().map(|run| run.mean_wait_s).collect();
        println!("{name}: makespan {makespan} against {:.0}", real.makespan_s);
        println!("  mean wait {wait:.1} against {} {repeats:?}, {timings:.1?}", real.mean_wait_s);
    }
}

fn all_in(folder: &str) -> Vec<Comparison> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut all: Vec<_> = folders.map(|entry| Comparison::of(&entry.unwrap().path())).collect();
    all.sort_by_key(|run| run.name.clone());
    all.iter().for_each(Comparison::print);
    all
}

fn error(simulated: f64, real: f64) -> f64 {
    (simulated / real - 1.0).abs()
}

fn mean(all: &[Comparison], part: impl Fn(&Comparison) -> f64) -> f64 {
    all.iter().map(part).sum::<f64>() / all.len() as f64
}

#[test]
fn slurm_22_05_is_matched_on_average() {
    let all = all_in("tests/runs");
    assert!(mean(&all, |run| error(run.makespan, run.real.makespan_s)) < 0.03);
    assert!(mean(&all, |run| error(run.wait, run.real.mean_wait_s)) < 0.1);
}

#[test]
fn slurm_24_11_is_matched_on_each_workload() {
    for Comparison { name, real, makespan, timings, .. } in all_in("tests/runs-24.11") {
        assert!(error(makespan, real.makespan_s) < 0.05, "{name}");
        assert!(error(timings.mean, real.mean_wait_s) < 0.1, "{name}");
    }
}

#[test]
fn a_bad_list_of_jobs_is_refused_with_the_cause() {
    for (row, expected) in [
        ("1,0,4,60,N/A", "Line 2 has no number that fits the column runtime_s"),
        ("1,-3,4,60,5", "Job 1 has"),
        ("1;0;4;60;5", "must have commas"),
    ] {
        let text = format!("{}\n{row}\n", recorded::COLUMNS.join(","));
        let message =
            recorded::read(text.as_bytes(), &mut Default::default()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
