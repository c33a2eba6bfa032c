//! One example for each thing that a machine or a job can have.

use purser_sim::machine::{Cluster, Node, Partition};
use purser_sim::{Array, Dependency, Event, Machine, Obstacle, Request, Simulator, Stint};

use crate::{cluster, events, names, policy, requests, reserve, starts};

fn easy(cluster: Cluster, requests: &[Request]) -> Vec<i64> {
    starts(&Machine::Nodes(cluster), &policy("easy", &[]), &[], requests)
}

#[test]
fn jobs_share_a_node_until_its_cores_memory_or_gpus_run_out() {
    let node = Node { cores: 8, gpus: 2, memory_mib: 100, is_down: false };
    let with = |change: fn(&mut Request)| {
        let mut all = requests(&[(0, 2, 10, 10); 3]);
        all.iter_mut().for_each(change);
        easy(Cluster::of(1, node), &all)
    };
    assert_eq!(with(|_| {}), [0, 0, 0]);
    assert_eq!(with(|request| request.job.processors = 4), [0, 0, 10]);
    assert_eq!(with(|request| request.memory_mib = 50), [0, 0, 10]);
    assert_eq!(with(|request| request.gpus = 1), [0, 0, 10]);
    assert_eq!(with(|request| request.is_exclusive = true), [0, 10, 20]);
}

#[test]
fn only_a_job_without_a_node_count_gathers_scattered_cores() {
    let mut all = requests(&[(0, 3, 10, 10), (0, 3, 10, 10), (1, 2, 5, 5)]);
    all[..2].iter_mut().for_each(|request| request.nodes = 1);
    assert_eq!(easy(cluster(2, 4), &all), [0, 0, 1]);
    all[2].nodes = 1;
    assert_eq!(easy(cluster(2, 4), &all), [0, 0, 10]);
}

#[test]
fn partitions_wait_for_each_other_only_where_they_share_nodes() {
    let mut machine = cluster(2, 1);
    machine.add_partition("own", 1, Node { cores: 1, ..Node::default() });
    machine.partitions.push(Partition { nodes: vec![0, 1], ..Partition::default() });
    let mut all = requests(&[(0, 1, 100, 100), (1, 2, 10, 10), (2, 1, 500, 500), (2, 1, 500, 500)]);
    (all[2].partition, all[3].partition) = (1, 2);
    assert_eq!(starts(&Machine::Nodes(machine), &policy("fcfs", &[]), &[], &all), [0, 100, 2, 110]);
}

#[test]
fn nothing_runs_into_maintenance_or_on_a_node_that_is_down() {
    let mut machine = cluster(3, 1);
    machine.shrink(0, 1);
    reserve(&mut machine, 50, 80, &[0, 1, 2]);
    let all = requests(&[(0, 1, 51, 5), (0, 2, 50, 50), (0, 3, 1, 1)]);
    assert_eq!(easy(machine.clone(), &all), [80, 0, -1]);
    machine.grow(0, 1);
    assert_eq!(easy(machine, &all), [0, 0, 80]);
}

#[test]
fn a_reservation_is_for_the_jobs_that_name_it_and_ends_them() {
    let mut machine = cluster(2, 1);
    reserve(&mut machine, 10, 60, &[1]);
    let mut all = requests(&[(0, 1, 100, 100), (0, 1, 100, 100), (0, 1, 70, 70)]);
    all[2].reservation = Some(0);
    let mut simulator =
        Simulator::of(&Machine::Nodes(machine), &policy("slurm", &[]), &names(&[]), -1);
    let stint = |index, start, end| Stint { index, start, end };
    assert_eq!(
        simulator.schedule(all).stints,
        [stint(2, 10, 60), stint(0, 0, 100), stint(1, 60, 160)]
    );
}

#[test]
fn an_array_keeps_to_its_throttle_and_others_can_wait_for_all_of_it() {
    let mut all = requests(&[(0, 1, 10, 10); 7]);
    all[..5]
        .iter_mut()
        .for_each(|task| task.conditions_mut().array = Some(Array { id: 50, throttle: Some(2) }));
    all[5].conditions_mut().after = vec![Dependency::Ended(50), Dependency::Ended(999)];
    all[6].conditions_mut().after = vec![Dependency::Started(3)];
    assert_eq!(easy(cluster(8, 1), &all), [0, 0, 10, 10, 20, 30, 10]);
}

#[test]
fn a_held_job_waits_for_its_release_and_blocks_nobody() {
    let mut all = requests(&[(0, 1, 10, 10), (1, 1, 10, 10)]);
    all[0].conditions_mut().is_held = true;
    let mut simulator = Simulator::new(1, policy("slurm", &[]), -1);
    all.iter().for_each(|request| simulator.submit(request.clone()).unwrap());
    assert_eq!(events(&mut simulator, 500)[0], Event::Started { job: all[1].job, at: 1 });
    simulator.release(1);
    assert_eq!(events(&mut simulator, 500), [Event::Started { job: all[0].job, at: 500 }]);
}

#[test]
fn a_job_over_a_limit_waits_and_lets_others_pass() {
    let mut all = requests(&[(0, 2, 10, 10); 3]);
    (all[2].user, all[2].account, all[2].qos) = (1, 1, 1);
    for limit in [
        "per_user.jobs=1",
        "per_account.processors=3",
        "accounts.astro.total.nodes=2",
        "accounts.astro.users.ada.total.jobs=1",
        "qos.normal.total.jobs=1",
        "qos.normal.per_user.processors=2",
        "qos.normal.per_account.jobs=1",
    ] {
        let settings = policy("fcfs", &[limit]);
        assert_eq!(
            starts(&Machine::Pool(9), &settings, &["normal", "other"], &all),
            [0, 10, 0],
            "{limit}"
        );
    }
}

#[test]
fn a_job_that_can_never_run_is_refused_with_the_cause() {
    let obstacle = |limit: &str, request: Request| {
        let machine = Machine::Nodes(cluster(2, 4));
        let mut simulator =
            Simulator::of(&machine, &policy("slurm", &[limit]), &names(&["short"]), 0);
        simulator.submit(request).err().map(|refusal| refusal.obstacle)
    };
    let job = requests(&[(0, 6, 100, 100)]).remove(0);
    assert_eq!(obstacle("qos.short.max_time=100", job.clone()), None);
    assert_eq!(
        obstacle("qos.short.max_time=99", job.clone()),
        Some(Obstacle::TimeLimit { most: 99 })
    );
    assert_eq!(obstacle("qos.short.per_job.nodes=1", job.clone()), Some(Obstacle::Limit));
    assert_eq!(obstacle("max_time=0", Request { nodes: 1, ..job.clone() }), Some(Obstacle::Nodes));
    assert_eq!(obstacle("max_time=0", Request { partition: 7, ..job }), Some(Obstacle::Nowhere));
}

#[test]
fn preemption_stops_no_more_than_it_must_and_requeues_or_cancels() {
    let mut all = requests(&[(0, 3, 100, 100), (1, 1, 100, 100), (20, 3, 10, 10)]);
    all[2].qos = 1;
    let stints = |change: &str| {
        let settings = policy("slurm", &["qos.high={ base = 9, preempts = ['low'] }", change]);
        let mut simulator =
            Simulator::of(&Machine::Pool(4), &settings, &names(&["low", "high"]), -1);
        let stints = simulator.schedule(all.clone()).stints.into_iter();
        stints.map(|stint| (stint.index, stint.start, stint.end)).collect::<Vec<_>>()
    };
    assert_eq!(stints("max_time=0"), [(0, 0, 20), (2, 20, 30), (1, 1, 101), (0, 30, 130)]);
    assert_eq!(
        stints("qos.low.cancel_when_preempted=true"),
        [(0, 0, 20), (2, 20, 30), (1, 1, 101)]
    );
    assert_eq!(stints("qos.low.preempt_after=45")[..2], [(0, 0, 45), (2, 45, 55)]);
}

#[test]
fn a_job_longer_than_the_policy_allows_runs_in_parts_that_each_queue() {
    let mut simulator = Simulator::new(1, policy("easy", &["max_time=40"]), -1);
    let stints = simulator.schedule(requests(&[(0, 1, 100, 90), (5, 1, 10, 10)])).stints;
    let spans: Vec<_> = stints.iter().map(|stint| (stint.index, stint.start, stint.end)).collect();
    assert_eq!(spans, [(0, 0, 40), (1, 40, 50), (0, 50, 90), (0, 90, 100)]);
}
