//! Where Slurm 24.11 puts jobs on a cluster, and which starts its backfill plans.

use purser_sim::machine::{Cluster, Node};
use purser_sim::{Machine, Request, Simulator};

use crate::{DAY, HOUR, cluster, events, names, policy, requests, reserve, starts};

/// The simulator after the passes of second 0. Each job is on one node, or on whole nodes.
fn begun(cluster: Cluster, mut all: Vec<Request>) -> Simulator {
    let cores = cluster.nodes[0].cores;
    let mut simulator =
        Simulator::of(&Machine::Nodes(cluster), &policy("slurm", &[]), &names(&[]), -1);
    for request in &mut all {
        request.nodes = request.job.processors.div_ceil(cores);
        simulator.submit(request.clone()).unwrap();
    }
    events(&mut simulator, 0);
    simulator
}

fn planned(cluster: Cluster, jobs: &[(u32, i64)]) -> Vec<i64> {
    let jobs: Vec<_> = jobs.iter().map(|&(cores, limit)| (0, cores, limit, limit)).collect();
    begun(cluster, requests(&jobs)).planned().into_iter().map(|(_, start)| start).collect()
}

#[test]
fn a_job_gets_the_fullest_node_by_cores_and_memory_but_with_gpus_the_first() {
    let node_of_third = |gpus, first_memory_mib| {
        let node = Node { cores: 8, gpus: 4, memory_mib: 8, is_down: false };
        let mut all = requests(&[(0, 4, 60, 60), (0, 6, 60, 60), (0, 1, 60, 60)]);
        (all[0].memory_mib, all[2].memory_mib, all[2].gpus) = (first_memory_mib, 1, gpus);
        begun(Cluster::of(2, node), all).nodes_of(3)[0].0
    };
    assert_eq!([node_of_third(0, 1), node_of_third(0, 7), node_of_third(1, 1)], [1, 0, 0]);
}

#[test]
fn a_planned_end_is_rounded_up() {
    assert_eq!(planned(cluster(1, 4), &[(4, 100), (4, 60), (4, 60)]), [100, 180]);
}

#[test]
fn a_job_is_planned_on_the_node_that_will_be_fullest_then() {
    // The first node has room sooner, but by 110 it is empty. So it is left for the last job.
    let jobs = [(2, 100), (2, 110), (3, 110), (1, DAY), (2, HOUR), (4, 60)];
    assert_eq!(planned(cluster(2, 4), &jobs), [110, 110]);
}

#[test]
fn a_group_of_ends_stops_where_the_plan_gives_a_node_back() {
    // The first waiting job has the first node until 120, so the end at 130 is not waited for.
    let jobs = [(4, 10), (2, 110), (2, 130), (4, 100), (2, 60)];
    assert_eq!(planned(cluster(2, 4), &jobs), [10, 110]);
}

#[test]
fn backfill_can_plan_a_start_that_runs_into_a_reservation() {
    let mut cluster = cluster(1, 4);
    reserve(&mut cluster, 150, 300, &[0]);
    assert_eq!(planned(cluster, &[(4, 100), (4, 60)]), [100]);
}

#[test]
fn backfill_fills_the_time_before_a_reservation_to_the_second() {
    let mut cluster = cluster(1, 4);
    reserve(&mut cluster, 100, 300, &[0]);
    let all = requests(&[(1, 4, HOUR, 60), (2, 4, 70, 70)]);
    assert_eq!(starts(&Machine::Nodes(cluster), &policy("slurm", &[]), &[], &all), [300, 30]);
}

#[test]
fn the_jobs_of_a_reservation_come_first() {
    let mut cluster = cluster(2, 4);
    reserve(&mut cluster, 0, DAY, &[0]);
    let mut all = requests(&[(0, 4, HOUR, HOUR), (1, 4, 60, 60), (2, 4, 60, 60)]);
    all[2].reservation = Some(0);
    let settings = policy("slurm", &["main.depth=1"]);
    assert_eq!(starts(&Machine::Nodes(cluster), &settings, &[], &all)[2], 2);
}

#[test]
fn the_size_of_a_job_that_asks_only_for_cores_counts_one_node() {
    let mut all = requests(&[(0, 16, 60, 60), (1, 11, 60, 60), (2, 8, 60, 60)]);
    all[2].nodes = 2;
    let settings = policy("slurm", &["priority.size=1000"]);
    assert_eq!(starts(&Machine::Nodes(cluster(4, 4)), &settings, &[], &all), [0, 120, 60]);
}
