//! Puts the centre into an empty portal, through its own imports and API.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::{Days, TimeDelta};
use purser_domain::scheduler::NewHold;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::centre::{CLUSTER, Centre, DAY, Job, project_name, user_name};
use crate::portal::Portal;
use crate::{now, snapshot, usage, verdict};

const OPEN_REQUESTS: usize = 100;
const REFUSALS: usize = 5_000;
const CATEGORIES: [&str; 3] = ["research", "startup", "education"];

pub fn fill(portal: &Portal, centre: &Centre, jobs: i64, seed: u64) -> Result<()> {
    import_history(portal, centre, jobs, seed)?;
    start_and_refuse_jobs(portal, centre, seed)?;
    ask_for_credit(portal, centre)
}

/// Each binary fills two empty portals, in an order that cancels a drift of the machine's speed.
pub fn compare_imports(
    binaries: [PathBuf; 2],
    centre: &Centre,
    jobs: i64,
    seed: u64,
) -> Result<()> {
    let mut times = [Duration::ZERO; 2];
    for turn in [0, 1, 1, 0] {
        println!("{}", binaries[turn].display());
        let data = tempfile::tempdir()?;
        let portal = Portal::start(binaries[turn].clone(), data.path().to_owned())?;
        times[turn] += import_history(&portal, centre, jobs, seed)?;
    }
    let ratio = times[0].as_secs_f64() / times[1].as_secs_f64();
    println!("The rate is {ratio:.2} times the earlier binary's");
    Ok(())
}

fn import_history(portal: &Portal, centre: &Centre, jobs: i64, seed: u64) -> Result<Duration> {
    let end = now().timestamp() - 3600;
    let (ids, year) = (1..1 + jobs, end - 364 * DAY..end);
    send_snapshot(portal, centre)?;
    portal.run(&["cluster", "confirm", CLUSTER])?;
    portal.run(&["cluster", "enforce", CLUSTER])?;

    let mut spent = vec![[0; 2]; centre.members.len()];
    centre.jobs(seed, ids.clone(), year.clone(), |job| {
        spent[job.burst.project][usize::from(job.burst.gpus > 0)] +=
            job.burst.billing() * job.elapsed;
        Ok(())
    })?;
    allocate(portal, centre, seed, &spent)?;
    let postgres_before = portal.postgres_cpu_time()?;
    let import = import(portal, centre, seed, ids, year)?;
    let postgres = portal.postgres_cpu_time()?.saturating_sub(postgres_before);
    let rate = jobs as f64 / import.time.as_secs_f64();
    println!(
        "Import: {rate:.0} jobs a second{}, in {} MiB{}. It took {:.0?}, with {:.0?} of CPU time and {postgres:.0?} of PostgreSQL's",
        verdict(rate >= 50_000.0),
        import.peak_mib,
        verdict(import.peak_mib < 200),
        import.time,
        import.cpu_time,
    );
    Ok(import.time)
}

pub fn send_snapshot(portal: &Portal, centre: &Centre) -> Result<()> {
    let route = format!("PUT /clusters/{CLUSTER}/snapshot");
    portal.call(&portal.scheduler, &route, &snapshot::whole(centre, now())).map(drop)
}

/// `spent` has each project's billed seconds of CPU and of GPU. Most get well over that.
fn allocate(portal: &Portal, centre: &Centre, seed: u64, spent: &[[i64; 2]]) -> Result<()> {
    let (random, today) = (&mut ChaCha8Rng::seed_from_u64(seed), now().date_naive());
    let mut sheet = "project,resource,category,start,end,hours,lead,title\n".to_owned();
    for (index, spent) in spent.iter().enumerate() {
        let (project, lead) = (project_name(index), user_name(centre.members[index][0]));
        let (start, end) =
            (today - Days::new(366), today + Days::new(random.random_range(10..180)));
        let category = CATEGORIES[index % CATEGORIES.len()];
        for (resource, seconds) in ["cpu", "gpu"].iter().zip(spent) {
            let hours = 20_000 + seconds / 3600 * random.random_range(101..250) / 100;
            writeln!(
                sheet,
                "{project},{resource},{category},{start},{end},{hours},{lead},Study {index}"
            )?;
        }
    }
    let file = portal.data.join("allocations.csv");
    fs::write(&file, sheet)?;
    portal.run(&["import", "allocations", file.to_str().context("a plain path")?])?;
    portal.sql("update projects set funder = 'Funder ' || id % 12").map(drop)
}

#[derive(Default)]
pub struct Import {
    time: Duration,
    cpu_time: Duration,
    peak_mib: u64,
}

/// From a file that is written first, so that making the jobs up is not timed.
pub fn import(
    portal: &Portal,
    centre: &Centre,
    seed: u64,
    ids: Range<i64>,
    period: Range<i64>,
) -> Result<Import> {
    let path = portal.data.join("jobs.txt");
    let mut file = BufWriter::new(File::create(&path)?);
    writeln!(file, "{}", Job::HEADER)?;
    centre.jobs(seed, ids, period, |job| job.write(&mut file))?;
    file.into_inner()?.sync_all()?;

    let (began, mut import) = (Instant::now(), Import::default());
    let mut command = portal.command();
    let mut process = command.args(["import", "sacct"]).arg(&path).stdout(Stdio::null()).spawn()?;
    while let Some(peak_mib) = usage::peak_mib(process.id()) {
        import.peak_mib = peak_mib;
        std::thread::sleep(Duration::from_millis(50));
    }
    (import.time, import.cpu_time) = (began.elapsed(), usage::cpu_time(process.id()));
    ensure!(process.wait()?.success(), "the import failed");
    fs::remove_file(path)?;
    Ok(import)
}

fn start_and_refuse_jobs(portal: &Portal, centre: &Centre, seed: u64) -> Result<()> {
    let running = snapshot::queue(centre, now()).into_iter().filter_map(|job| {
        Some(NewHold {
            cluster: CLUSTER.to_owned(),
            job: job.job,
            started_at: job.started_at?,
            user: job.user,
            account: job.account,
            partition: job.partition,
            billing: job.billing,
            time_limit_minutes: job.time_limit_minutes?,
            ..NewHold::default()
        })
    });
    let running: Vec<NewHold> = running.collect();
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let too_dear = (0..centre.scaled(REFUSALS)).map(|index| NewHold {
        job: snapshot::FIRST_QUEUED - 1 - index as i64,
        started_at: now() - TimeDelta::seconds(random.random_range(0..364 * DAY)),
        billing: 1_000_000,
        time_limit_minutes: 500_000,
        ..running[index % running.len()].clone()
    });
    for (hold, expected) in
        too_dear.map(|hold| (hold, 409)).chain(running.iter().map(|hold| (hold.clone(), 201)))
    {
        let (status, answer) = portal.try_call(&portal.scheduler, "POST /holds", &hold)?;
        ensure!(status == expected, "job {}: {answer}", hold.job);
    }
    Ok(())
}

fn ask_for_credit(portal: &Portal, centre: &Centre) -> Result<()> {
    for index in (0..centre.members.len()).cycle().take(OPEN_REQUESTS) {
        let lead = portal.run(&["token", &user_name(centre.members[index][0])])?;
        let request = json!({
            "kind": "supplement", "allocation": cpu_allocation(portal, index)?, "amount": 600_000,
            "justification": "The runs at the finer resolution cost more than we had planned for.",
        });
        portal.call(&lead, "POST /requests", &request)?;
    }
    Ok(())
}

pub fn cpu_allocation(portal: &Portal, project: usize) -> Result<i64> {
    let route = format!("GET /allocations?resource=cpu&project={}", project_name(project));
    portal.call(&portal.admin, &route, &())?["items"][0]["id"].as_i64().context("an allocation")
}
