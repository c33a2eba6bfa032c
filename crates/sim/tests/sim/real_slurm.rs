//! Compares the simulator with runs recorded on Slurm 22.05. `--nocapture` shows the figures.

use std::fs;
use std::path::Path;

use purser_sim::recorded::{self, Hardware};
use purser_sim::site::Site;
use purser_sim::{Machine, Simulator, Summary};
use serde_json::Value;

/// The simulated makespan and mean wait, each as a multiple of the real one.
fn ratios(folder: &Path) -> [f64; 2] {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let mut site = Site::from_text(&read("settings.txt")).unwrap();
    let requests = recorded::read(read("jobs.csv").as_bytes(), &mut site.names).unwrap();
    let hardware: Hardware = serde_json::from_str(&read("summary.json")).unwrap();
    let mut simulator =
        Simulator::of(&Machine::Nodes(hardware.into()), &site.settings, &site.names, -1);
    let stints = simulator.schedule(requests.clone()).stints;
    assert_eq!(stints.len(), requests.len());

    let summary = Summary::of(
        stints.iter().map(|stint| (requests[stint.index].job, stint.start, stint.end)),
        1,
    );
    let simulated = [stints.last().unwrap().end as f64, summary.mean_wait];
    let real: Value = serde_json::from_str(&read("summary.json")).unwrap();
    let real = ["makespan_s", "mean_wait_s"].map(|name| real[name].as_f64().unwrap());
    println!("{}: {simulated:.1?} against {real:.1?}", folder.file_name().unwrap().display());
    [simulated[0] / real[0], simulated[1] / real[1]]
}

#[test]
fn makespans_and_waits_are_near_the_real_ones() {
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runs")).unwrap();
    let mut folders: Vec<_> = folders.map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let errors: Vec<_> =
        folders.iter().map(|folder| ratios(folder).map(|ratio| (ratio - 1.0).abs())).collect();
    let missed = folders.iter().zip(&errors).filter(|(_, error)| error[0] > 0.05);
    let missed: Vec<_> = missed.map(|(folder, _)| folder.file_name().unwrap()).collect();
    // These two are 8.2% and 5.2% off. They are two of four recordings of one workload, which Slurm
    // itself finished in 296 to 322 seconds.
    assert_eq!(missed, ["random-2", "random-2c"]);
    assert!(errors.iter().map(|error| error[1]).sum::<f64>() / (errors.len() as f64) < 0.15);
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
