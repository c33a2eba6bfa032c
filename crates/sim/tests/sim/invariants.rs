//! Random jobs of every kind, on a small cluster that has everything.

use std::collections::{BTreeMap, HashMap};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use purser_sim::machine::{Cluster, Node, Partition, Reservation};
use purser_sim::{Array, Dependency, Event, Job, Machine, Request, Settings, Simulator};

use crate::{events, names, policy, seeded};

const QOS: [&str; 3] = ["normal", "high", "low"];
const THROTTLE: u32 = 2;
const PROCESSORS_PER_USER: u32 = 14;

/// Partitions that share nodes, a node that is down, a reservation and a maintenance.
fn cluster() -> Cluster {
    let node = Node { cores: 4, gpus: 0, memory_mib: 8, is_down: false };
    let mut cluster = Cluster::of(4, node);
    cluster.nodes[2].is_down = true;
    cluster.add_partition("gpu", 2, Node { cores: 6, gpus: 2, ..node });
    let shared = Partition { nodes: vec![3, 4], is_exclusive: true, ..Partition::default() };
    cluster.partitions.push(shared);
    let reservation = |start, end, nodes| Reservation { name: String::new(), start, end, nodes };
    cluster.reservations =
        vec![reservation(20, 70, vec![0, 5]), reservation(90, 100, (0..6).collect())];
    cluster
}

fn request() -> impl Strategy<Value = Request> {
    let job = (0..80i64, 1..=10u32, 1..25i64, 1..25i64);
    let shape = (0..3u32, 0..3u32, 0..3u32, 0..10u64, prop::bool::weighted(0.1));
    (job, shape, (0..3u32, 0..3u32), 0..14u64).prop_map(|(job, shape, (user, qos), twist)| {
        let (submit, processors, limit, runtime) = job;
        let (partition, nodes, gpus, memory_mib, is_exclusive) = shape;
        let job = Job { id: 0, submit, processors, limit, runtime };
        let gpus = if partition == 1 { gpus } else { 0 };
        let mut request =
            Request { user, qos, partition, nodes, gpus, memory_mib, is_exclusive, ..job.into() };
        match twist {
            0 => request.reservation = Some(0),
            1 => request.conditions_mut().not_before = Some(submit + limit),
            2..5 => {
                request.conditions_mut().array = Some(Array { id: 1000, throttle: Some(THROTTLE) })
            }
            5 => request.conditions_mut().after = vec![Dependency::Ended(runtime as u64)],
            _ => {}
        }
        request
    })
}

fn workload() -> impl Strategy<Value = Vec<Request>> {
    vec(request(), 1..40).prop_map(|mut all| {
        all.sort_by_key(|request| request.job.submit);
        for (id, request) in (0..).zip(&mut all) {
            request.job.id = id;
            request.conditions.iter_mut().for_each(|conditions| {
                conditions.after.retain(
                    |&dependency| matches!(dependency, Dependency::Ended(other) if other < id),
                )
            });
        }
        all
    })
}

fn policies() -> Vec<Settings> {
    let busy = [
        "per_user.processors=14",
        "priority={ age = 100, max_age = 30, size = 50, qos = 200, fair_share = 100, period = 7 }",
        "qos.high={ priority = 2, preempts = ['low'] }",
        "qos.low.preempt_after=3",
        "backfill={ interval = 3, resolution = 4, end_grouping = 2, depth = 8 }",
    ];
    let mut all =
        ["fcfs", "easy", "conservative", "slurm"].map(|name| policy(name, &busy)).to_vec();
    all.extend(
        ["backfill.plan=keep", "priority.blocks=true", "priority.ageing_jobs=1", "max_time=9"]
            .map(|change| all[3].with(change).unwrap()),
    );
    all
}

/// Fails if a node has more of anything in use than it has, or is used when it should not be.
fn check_nodes(simulator: &Simulator, all: &[Request]) {
    let cluster = cluster();
    let mut used = vec![[0; 3]; cluster.nodes.len()];
    for (job, _) in simulator.running() {
        let (request, placement) = (&all[job.id as usize], simulator.nodes_of(job.id));
        let partition = &cluster.partitions[request.partition as usize];
        let cores: u32 = placement.iter().map(|share| share.1).sum();
        assert!(
            cores >= job.processors
                && (request.nodes == 0 || placement.len() == request.nodes as usize)
        );
        for (index, own) in placement {
            let node = cluster.nodes[index as usize];
            assert!(partition.nodes.contains(&index) && !node.is_down);
            assert!(own == node.cores || !(request.is_exclusive || partition.is_exclusive));
            for (number, reserved) in (0..).zip(&cluster.reservations) {
                let is_reserved = (reserved.start..reserved.end).contains(&simulator.now())
                    && reserved.nodes.contains(&index);
                assert_eq!(is_reserved, request.reservation == Some(number), "job {}", job.id);
            }
            // In sixtieths, its part of the job's GPUs and memory.
            let part = |all: u64| 60 * all * u64::from(own) / u64::from(cores);
            let parts = [60 * u64::from(own), part(request.gpus.into()), part(request.memory_mib)];
            used[index as usize].iter_mut().zip(parts).for_each(|(used, part)| *used += part);
        }
    }
    for (node, used) in cluster.nodes.iter().zip(used) {
        let has = [node.cores, node.gpus, node.memory_mib].map(|amount| 60 * u64::from(amount));
        assert!((0..3).all(|part| used[part] <= has[part]), "{used:?} of {has:?}");
    }
}

fn check_limits(simulator: &Simulator, all: &[Request]) {
    let running: Vec<&Request> =
        simulator.running().map(|(job, _)| &all[job.id as usize]).collect();
    let tasks = running.iter().filter(|request| {
        request.conditions.as_ref().is_some_and(|conditions| conditions.array.is_some())
    });
    assert!(tasks.count() <= THROTTLE as usize);
    for user in 0..3 {
        let own = running.iter().filter(|request| request.user == user);
        assert!(own.map(|request| request.job.processors).sum::<u32>() <= PROCESSORS_PER_USER);
    }
}

/// Records every start that backfill promises, and checks that no job starts later.
fn check_promises(mut simulator: Simulator, all: Vec<Request>, only_the_first: bool) {
    let mut left =
        all.into_iter().filter(|request| simulator.submit(request.clone()).is_ok()).count();
    let mut promised: HashMap<u64, i64> = HashMap::new();
    for now in 0.. {
        for event in events(&mut simulator, now) {
            if let Event::Started { job, at } = event {
                assert!(
                    promised.get(&job.id).is_none_or(|&promise| at <= promise),
                    "job {} at {at}: {promised:?}",
                    job.id
                );
                left -= 1;
            }
        }
        let planned =
            simulator.planned().into_iter().take(if only_the_first { 1 } else { usize::MAX });
        planned.for_each(|(job, start)| {
            _ = promised
                .entry(job.id)
                .and_modify(|promise| *promise = start.min(*promise))
                .or_insert(start)
        });
        if left == 0 {
            return;
        }
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn nothing_is_overcommitted_and_no_job_starts_early(all in workload(), settings in select(policies())) {
        let mut simulator = Simulator::of(&Machine::Nodes(cluster()), &settings, &names(&QOS), -1);
        let mut unfinished: BTreeMap<u64, i64> = BTreeMap::new();
        for request in all.iter().filter(|request| simulator.submit((*request).clone()).is_ok()) {
            unfinished.insert(request.job.id, request.job.duration());
        }
        for now in 0..1500 {
            let happened = events(&mut simulator, now);
            for event in &happened {
                match *event {
                    Event::Started { job, at } => {
                        let request = &all[job.id as usize];
                        let conditions = request.conditions.clone().unwrap_or_default();
                        prop_assert!(at >= request.job.submit && Some(at) >= conditions.not_before);
                        let has_ended = |id: &u64| unfinished.get(id).is_none_or(|left| *left <= 0 || all[*id as usize].reservation.is_some());
                        prop_assert!(conditions.after.iter().all(|dependency| matches!(dependency, Dependency::Ended(id) if has_ended(id))));
                    }
                    Event::Ended { job, started, at } => _ = unfinished.entry(job.id).and_modify(|left| *left -= at - started),
                }
            }
            if !happened.is_empty() || now < 100 {
                check_nodes(&simulator, &all);
                check_limits(&simulator, &all);
            }
        }
        // Only a reservation's end strands a job, and with it those that depend on it.
        let is_plain = |id: u64| all[id as usize].reservation.is_none() && all[id as usize].conditions.as_ref().is_none_or(|conditions| conditions.after.is_empty());
        prop_assert!(unfinished.iter().all(|(&id, &left)| left <= 0 || !is_plain(id)), "{unfinished:?}");
    }

    #[test]
    fn backfill_never_delays_a_reservation_that_it_made(
        all in workload(),
        on_nodes in any::<bool>(),
        (name, plan) in select(&[("easy", "rebuild"), ("conservative", "compress"), ("slurm", "rebuild"), ("slurm", "keep"), ("slurm", "compress")][..]),
    ) {
        let plan_setting = format!("backfill.plan={plan}");
        let settings = policy(name, &["backfill={ interval = 2, resolution = 1, end_grouping = 0 }", &plan_setting]);
        // A plan that is rebuilt holds only for the first job, and only until another passes it.
        let is_rebuilt = plan == "rebuild";
        let simple = |request: Request| Request { reservation: None, conditions: None, partition: 0, gpus: 0, ..request };
        let all = all.into_iter().map(|request| if is_rebuilt { simple(request) } else { Request { reservation: None, ..request } });
        let machine = if on_nodes { Machine::Nodes(cluster()) } else { Machine::Pool(12) };
        check_promises(Simulator::of(&machine, &settings, &names(&QOS), -1), all.collect(), is_rebuilt);
    }
}
