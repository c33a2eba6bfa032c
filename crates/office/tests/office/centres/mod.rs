//! The worked examples of fifteen centres, each through the ledger. A line of `examples.jsonl`
//! credits its centre and source, and says whether the centre published the result.

use std::io::Cursor;

use chrono::Duration;
use purser_domain::reservation::Grant;
use purser_domain::snapshot::{Node, PartitionState, Snapshot};
use purser_domain::{AllocationId, Resource, Role};
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::members::roster;
use purser_ledger::storage::readings::{self, Reading};
use purser_office::import::price;
use purser_planning::reservations::ask::{self, NewReservation};
use purser_planning::reservations::{self, decide, orders};
use purser_platform::tasks;
use purser_testing::*;
use serde_json::Value;
use sqlx::PgPool;

use crate::import::{Importing, in_utc};

const PARTS: i64 = 3_600_000;
const UNIT: &str = "[units.u]\nparts = 3600000\n";
const HEADER: &str = "JobID|JobIDRaw|User|Account|Partition|State|Start|ElapsedRaw|AllocTRES";

fn examples(kind: &str, count: usize) -> Vec<Value> {
    let all = include_str!("examples.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let own = Vec::from_iter(all.filter(|example| example["kind"] == kind));
    assert_eq!(own.len(), count);
    own
}

/// Each example has a project of its own name, and a partition or a file system too.
fn name(example: &Value) -> &str {
    example["id"].as_str().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn unit() -> Resource {
    "u".parse().unwrap()
}

async fn allocate(centre: &Centre, example: &Value, units: i64) -> AllocationId {
    centre
        .try_allocate(NewAllocation { resource: unit(), ..year(name(example), units * PARTS) })
        .await
        .unwrap()
}

fn assert_near(example: &Value, got: f64, expected: &Value) {
    let tolerance = example["tolerance"].as_f64().unwrap_or(1e-6);
    assert!(
        (got - number(expected)).abs() <= tolerance,
        "{}: {got}, not {expected}",
        name(example)
    );
}

fn in_units(amount: i64) -> f64 {
    amount as f64 / PARTS as f64
}

fn rate_of(example: &Value) -> String {
    let (tariff, on) = (&example["tariff"], format!("[[rate]]\npartition = '{}'\n", name(example)));
    let weights =
        tariff["weights"].as_object().unwrap().iter().map(|(what, weight)| match what.as_str() {
            "cpus" => format!("cpu = {weight}"),
            "nodes" => format!("node = {weight}"),
            "gpus" | "gcds" => format!("'gres/gpu' = {weight}"),
            "mem_gb" => format!("mem = {weight}"),
            "mem_mb" => format!("mem = {}", weight.to_string().replace("1/", "1024/")),
            other => format!("{other} = {weight}"),
        });
    let mut rows = format!(
        "{on}unit = 'u'\nper_hour = {{ {} }}\ncombine = {}\n",
        Vec::from_iter(weights).join(", "),
        tariff["combine"]
    );
    rows.extend(tariff.get("round").map(|round| format!("round = {round}\n")));
    rows.extend(
        tariff
            .get("min_hours")
            .map(|hours| format!("minimum_minutes = {}\n", number(hours) * 60.0)),
    );
    rows += &format!("factor = {}\n{on}factor = {}\n", tariff["rate"], tariff["qos"]);
    rows.extend(
        tariff
            .get("from_nodes")
            .map(|from| format!("{on}from_nodes = {}\nfactor = {}\n", from[0], from[1])),
    );
    rows
}

fn row_of((index, example): (usize, &Value)) -> String {
    let (inputs, name, id) = (&example["inputs"], name(example), index + 1);
    let of = |keys: &[&str], tres: &str, suffix: &str| {
        keys.iter()
            .find_map(|key| inputs.get(key))
            .map(|amount| format!(",{tres}={amount}{suffix}"))
    };
    let one = |key| inputs[key].as_i64().unwrap_or(1);
    let more = [
        of(&["gpus", "gcds"], "gres/gpu", ""),
        of(&["mem_gb"], "mem", "G"),
        of(&["mem_mb"], "mem", "M"),
    ];
    let tres = format!(
        "billing={},cpu={}{},node={}",
        one("billing"),
        one("cpus"),
        String::from_iter(more.into_iter().flatten()),
        one("nodes")
    );
    format!(
        "{id}|{id}|ada|{name}|{name}|COMPLETED|2030-02-01T00:00:00|{}|{tres}\n",
        inputs["seconds"]
    )
}

#[sqlx::test(migrations = false)]
async fn every_job_costs_what_its_centre_says(db: PgPool) {
    let (centre, jobs) = (Centre::new(db).await, examples("job", 41));
    centre
        .apply(&String::from_iter([UNIT.to_owned()].into_iter().chain(jobs.iter().map(rate_of))))
        .await;
    let export = format!("{HEADER}\n{}", String::from_iter(jobs.iter().enumerate().map(row_of)));
    centre.import(&export).await;
    let priced =
        price::price(&centre.portal.rules().await.unwrap(), Cursor::new(export), &in_utc())
            .unwrap()
            .jobs;
    for (index, example) in jobs.iter().enumerate() {
        let allocation = allocate(&centre, example, 1_000_000).await;
        assert_near(example, in_units(centre.figures(allocation).await[2]), &example["result"]);
        assert_near(example, priced[index].charge, &example["result"]);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn storage_costs_what_its_centre_says(db: PgPool) {
    let (centre, all) = (Centre::new(db).await, examples("storage", 3));
    let factors = all.iter().map(|example| {
        format!(
            "[[storage_rate]]\nfile_system = {}\nfactor = {}\n",
            example["inputs"]["file_system"], example["inputs"]["rate"]
        )
    });
    centre
        .apply(&format!(
            "{UNIT}[[storage_rate]]\nunit = 'u'\nsize = 'TB'\nper_hour = 1\n{}",
            String::from_iter(factors)
        ))
        .await;
    for example in &all {
        let (allocation, inputs) = (allocate(&centre, example, 10_000).await, &example["inputs"]);
        let reading = |on| Reading {
            project: name(example).to_owned(),
            file_system: inputs["file_system"].as_str().unwrap().to_owned(),
            day: day(on).date_naive(),
            used_bytes: (number(&inputs["tb"]) * 1e12).round() as i64,
            quota_bytes: None,
            near_purge_bytes: None,
        };
        readings::record(
            &centre.portal,
            &centre.admin,
            (0..inputs["days"].as_i64().unwrap()).map(reading).collect(),
        )
        .await
        .unwrap();
        assert_near(example, in_units(centre.figures(allocation).await[2]), &example["result"]);
        let allocation = centre.allocation(allocation).await;
        let statement = purser_ledger::queries::statement::statement(
            &centre.portal,
            &centre.admin,
            &allocation,
            Default::default(),
        );
        let lines = statement.await.unwrap().by_month().lines;
        assert!(
            lines[1..].iter().all(|line| line.is_storage)
                && lines[lines.len() - 1].balance == allocation.balance
        );
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_reservation_costs_what_its_centre_says(db: PgPool) {
    let (centre, all) = (Centre::new(db).await, examples("reservation", 2));
    let (portal, admin) = (&centre.portal, &centre.admin);
    let factors = all.iter().filter_map(|example| {
        Some(format!(
            "[[rate]]\naccount = '{}'\nreserved = true\nfactor = {}\n",
            name(example),
            example["inputs"].get("rate")?
        ))
    });
    centre
        .apply(&format!(
            "{UNIT}[[rate]]\nunit = 'u'\nper_hour = {{ node = 1 }}\n{}",
            String::from_iter(factors)
        ))
        .await;
    let node = |number| Node {
        name: format!("n{number}"),
        partitions: vec!["cpu".to_owned()],
        is_up: true,
        cpus: 64,
        ..Node::default()
    };
    let partitions =
        Some(vec![PartitionState { name: "cpu".to_owned(), ..PartitionState::default() }]);
    let snapshot = Snapshot {
        taken_at: portal.now(),
        nodes: Some((0..2000).map(node).collect()),
        partitions,
        ..Snapshot::default()
    };
    snapshots::record(portal, admin, CLUSTER, snapshot).await.unwrap();
    let manager = centre.person("boss", &[Role::Manager]).await;
    for example in &all {
        let (allocation, inputs) = (allocate(&centre, example, 100_000).await, &example["inputs"]);
        roster::add_member(portal, admin, name(example), "lead", true).await.unwrap();
        let (starts_at, nodes) =
            (portal.now() + Duration::days(30), inputs["nodes"].as_i64().unwrap());
        let ends_at = starts_at + Duration::hours(inputs["hours"].as_i64().unwrap());
        let (project, partition, reason) =
            (name(example).to_owned(), "cpu".to_owned(), "Beam time".to_owned());
        let new = NewReservation {
            project,
            partition,
            nodes,
            starts_at,
            ends_at,
            reason,
            ..NewReservation::default()
        };
        let id = ask::create(portal, &centre.person("lead", &[]).await, &new).await.unwrap().0;
        decide::approve(portal, &manager, id, &Default::default()).await.unwrap();
        assert_near(example, in_units(centre.figures(allocation).await[1]), &example["result"]);

        let grants =
            orders::list(portal, admin, CLUSTER).await.unwrap().into_iter().map(|order| Grant {
                name: order.name,
                revision: order.revision,
                exists: order.is_wanted,
                nodes,
                node_list: None,
                problem: None,
            });
        orders::report(portal, admin, CLUSTER, &Vec::from_iter(grants)).await.unwrap();
        centre.set_clock(ends_at);
        reservations::upkeep(portal).await.unwrap();
        assert_near(example, in_units(centre.figures(allocation).await[2]), &example["result"]);
    }
    centre.finish().await;
}

/// A job that costs so many units, under `per_hour = { billing = 1 }`.
fn spending(example: &Value, id: i64, units: i64) -> purser_ledger::ledger::report::RunReport {
    let report = Job { start: day(1), ..job(id, units) }.completed(3600);
    purser_ledger::ledger::report::RunReport { account: name(example).to_owned(), ..report }
}

#[sqlx::test(migrations = false)]
async fn a_schedule_takes_and_leaves_what_its_centre_says(db: PgPool) {
    let (centre, all) = (Centre::new(db).await, examples("schedule", 7));
    let schedules = all.iter().map(|example| {
        let [floor, cut, cut_of, ceiling] = ["floor", "cut", "cut_of", "ceiling"].map(|key| &example["inputs"][key]);
        format!(
            "[[schedule]]\naccount = '{}'\ncheckpoint = [{{ by = '03-31', floor = {floor}, cut = {cut}, cut_of = {cut_of} }}, {{ by = '06-30', ceiling = {ceiling} }}]\n",
            name(example)
        )
    });
    centre.apply(&format!("{UNIT}[[rate]]\nunit = 'u'\n{}", String::from_iter(schedules))).await;
    for (example, id) in all.iter().zip(1..) {
        centre.set_clock(day(2));
        let [award, used] = ["award", "used"].map(|key| example["inputs"][key].as_i64().unwrap());
        let allocation = allocate(&centre, example, award).await;
        centre.tell(spending(example, id, used)).await;
        centre.set_clock(day(90));
        tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
        let got = centre.allocation(allocation).await;
        for (key, amount) in
            [("lapsed", got.lapsed), ("available", got.balance - got.kept_for_later)]
        {
            example["result"]
                .get(key)
                .inspect(|expected| assert_near(example, in_units(amount.0), expected));
        }
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn grants_and_balances_are_what_their_centres_say(db: PgPool) {
    let centre = Centre::new(db).await;
    let [monthly, prorated] = &examples("grant", 2)[..] else { unreachable!() };
    let schedules = format!(
        "[[schedule]]\naccount = '{}'\nevery = 'month'\n[[schedule]]\naccount = '{}'\nprorate = true\n",
        name(monthly),
        name(prorated)
    );
    centre.apply(&format!("{UNIT}{schedules}")).await;

    let a_month =
        monthly["inputs"]["cores"].as_i64().unwrap() * monthly["inputs"]["hours"].as_i64().unwrap();
    let allocation = centre.allocation(allocate(&centre, monthly, 12 * a_month).await).await;
    assert_near(
        monthly,
        in_units((allocation.balance - allocation.kept_for_later).0),
        &monthly["result"],
    );

    let starts_at = day(0)
        + chrono::Months::new(prorated["inputs"]["months_gone"].as_u64().unwrap() as u32)
        + Duration::days(9);
    let new = NewAllocation {
        resource: unit(),
        starts_at,
        ..year(name(prorated), prorated["inputs"]["yearly"].as_i64().unwrap() * PARTS)
    };
    assert_near(
        prorated,
        in_units(centre.figures(centre.try_allocate(new).await.unwrap()).await[0]),
        &prorated["result"],
    );

    let example = &examples("balance", 1)[0];
    let minutes = |text: &Value| {
        text.as_str()
            .unwrap()
            .split(':')
            .fold(0, |sum, part| sum * 60 + part.parse::<i64>().unwrap())
    };
    let astro = centre.allocate("astro", minutes(&example["inputs"]["total"])).await;
    centre.tell(job(1, 1).completed(60 * minutes(&example["inputs"]["used"]))).await;
    centre.tell(job(2, 1).hold(minutes(&example["inputs"]["encumbered"]))).await;
    assert_eq!(centre.allocation(astro).await.balance.0, minutes(&example["result"]));
    centre.finish().await;
}
