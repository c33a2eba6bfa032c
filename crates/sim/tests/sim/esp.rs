use purser_sim::esp::{self, Mode};
use purser_sim::settings::{NAMES, Seconds};
use purser_sim::{Request, Simulator};

use crate::policy;

#[test]
fn the_workload_is_the_published_one() {
    let ordinary = esp::workload(64, Mode::Throughput).into_iter();
    let lines: Vec<_> = ordinary
        .map(|(class, request)| format!("{},{class},{}", request.job.id, request.job.submit))
        .collect();
    assert_eq!(lines, include_str!("esp2-submissions.csv").lines().skip(1).collect::<Vec<_>>());
    for processors in [1, 64, 1000, 100_000] {
        assert_eq!(esp::run(processors, &policy("easy", &[]), Mode::Full, 0).jobs, 230);
    }
}

#[test]
fn nothing_starts_while_a_z_job_waits() {
    let all: Vec<Request> = esp::workload(64, Mode::Full).into_iter().map(|pair| pair.1).collect();
    for name in NAMES {
        let starts =
            Simulator::new(64, policy(name, &[]), -1).schedule(all.clone()).starts(all.len());
        let starts: Vec<i64> = starts.into_iter().map(Option::unwrap).collect();
        for (z, &start) in
            all.iter().zip(&starts).filter(|(request, _)| request.job.processors == 64)
        {
            let meanwhile = starts.iter().filter(|other| (z.job.submit..=start).contains(other));
            assert!(start > z.job.submit && meanwhile.count() == 1, "{name}");
        }
    }
}

#[test]
fn easy_reaches_its_known_efficiency_and_a_reboot_lowers_it() {
    let efficiency =
        |reboot| esp::run(64, &policy("easy", &[]), Mode::Throughput, reboot).efficiency;
    assert_eq!(format!("{:.2}", 100.0 * efficiency(0)), "85.08");
    assert!(efficiency(600) < 0.82);
}

#[test]
fn a_longer_scheduling_interval_costs_efficiency() {
    for name in ["easy", "slurm"] {
        let at = |seconds| policy(name, &[]).at_intervals(Seconds(seconds));
        let efficiencies = [10, 120, 600]
            .map(|seconds| esp::run(64, &at(seconds), Mode::Throughput, 0).efficiency);
        assert!(
            efficiencies.is_sorted_by(|shorter, longer| shorter > longer),
            "{name}: {efficiencies:?}"
        );
    }
}
