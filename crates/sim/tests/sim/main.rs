mod clusters;
mod esp;
mod examples;
mod invariants;
mod naive;
mod presets;
mod properties;
mod real_slurm;
mod site;
mod slurm;
mod slurm_nodes;
mod stepping;

use proptest::test_runner::{Config, RngSeed};
use purser_sim::machine::{Cluster, Node, Reservation};
use purser_sim::{Event, Job, Machine, Names, Request, Settings, Simulator};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Jobs numbered from 1, each given as (submit, processors, limit, runtime).
fn jobs(specs: &[(i64, u32, i64, i64)]) -> Vec<Job> {
    let numbered = specs.iter().zip(1..);
    numbered
        .map(|(&(submit, processors, limit, runtime), id)| Job {
            id,
            submit,
            processors,
            limit,
            runtime,
        })
        .collect()
}

fn requests(specs: &[(i64, u32, i64, i64)]) -> Vec<Request> {
    jobs(specs).into_iter().map(Request::from).collect()
}

fn events(simulator: &mut Simulator, until: i64) -> Vec<Event> {
    std::iter::from_fn(|| simulator.next_event(until)).collect()
}

/// A fixed seed and number of cases. Set `PROPTEST_CASES` to run more.
fn seeded(cases: u32) -> Config {
    let cases =
        if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn cluster(nodes: u32, cores: u32) -> Cluster {
    Cluster::of(nodes, Node { cores, ..Node::default() })
}

fn reserve(cluster: &mut Cluster, start: i64, end: i64, nodes: &[u32]) {
    let name = String::new();
    cluster.reservations.push(Reservation { name, start, end, nodes: nodes.to_vec() });
}

/// A policy of this name, with some settings changed.
fn policy(name: &str, changes: &[&str]) -> Settings {
    changes
        .iter()
        .fold(Settings::named(name).unwrap(), |settings, change| settings.with(change).unwrap())
}

/// Numbered from 0 in this order.
fn names(qos: &[&str]) -> Names {
    let mut names = Names::default();
    for (user, account) in [("ada", "astro"), ("ben", "bio"), ("cho", "class")] {
        names.users.number(user);
        names.accounts.number(account);
    }
    qos.iter().for_each(|name| _ = names.qos.number(name));
    names
}

/// Each job's first start, or −1 if it has none.
fn starts(machine: &Machine, settings: &Settings, qos: &[&str], requests: &[Request]) -> Vec<i64> {
    let schedule = Simulator::of(machine, settings, &names(qos), -1).schedule(requests.to_vec());
    schedule.starts(requests.len()).into_iter().map(|start| start.unwrap_or(-1)).collect()
}
