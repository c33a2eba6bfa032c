//! Measures the portal at the size of a national centre. It needs Linux and `psql`. Run it with
//! `./dev cargo bench -p purser --bench scale -- --size 0.1`.

mod array;
mod bills;
mod centre;
mod coldfront;
mod fill;
mod holds;
mod page_cost;
mod pages;
mod portal;
mod snapshot;
mod undo;
mod usage;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use centre::Centre;
use chrono::{DateTime, SubsecRound, Utc};
use clap::{Parser, ValueEnum};
use pages::Visitors;
use portal::Portal;

#[derive(Parser)]
struct Arguments {
    /// 1 is 10,000 users, 2,000 projects, 4,000 allocations and 10 million jobs, and needs 20 GB
    #[arg(long, default_value_t = 0.1)]
    size: f64,
    /// Another number of jobs than the size has
    #[arg(long, value_parser = clap::value_parser!(i64).range(100_000..=100_000_000))]
    jobs: Option<i64>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_purser"))]
    purser: PathBuf,
    /// A Python environment with coldfront 1.1.10, gunicorn and psycopg2, for the part `cpu`
    #[arg(long)]
    coldfront: Option<PathBuf>,
    /// Only import the jobs, in turns with this earlier binary, and compare their rates
    #[arg(long)]
    earlier: Option<PathBuf>,
    /// Keep the centre in this folder, for the next run [default: a temporary one]
    #[arg(long)]
    data: Option<PathBuf>,
    /// What to measure after the import [default: all]
    #[arg(long, value_delimiter = ',')]
    parts: Vec<Part>,
    /// Time only the pages whose address contains this
    #[arg(long, default_value = "")]
    only: String,
    /// `cargo bench` passes it
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Assets,
    /// The CPU time and queries of five pages, beside ColdFront's
    Cpu,
    /// The time of every page, and the server's memory
    Pages,
    Export,
    /// Adds jobs to the centre
    Holds,
    /// Adds an array of 100,000 tasks to the centre
    Array,
    /// Imports jobs with and without a record, and undoes them
    Undo,
    /// Adds organisations, a price and closed bills to the centre
    Bills,
    Audit,
}

fn now() -> DateTime<Utc> {
    DateTime::<Utc>::from(SystemTime::now()).trunc_subsecs(0)
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    *times.select_nth_unstable((times.len() * percent).div_ceil(100) - 1).1
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { " (MISSED)" }
}

/// Waits until the reports' sums are made and the wait models are trained.
fn await_background_work(portal: &Portal) -> Result<()> {
    let began = Instant::now();
    let is_done =
        "select not exists (select from stale_days) and not exists (select from stale_groups)
        and not exists (select from runs_without_keys)
        and (select count(*) >= 11 from month_digests)
        and exists (select from wait_models where models is not null)";
    while portal.sql(is_done)? != "t" {
        ensure!(began.elapsed().as_secs() < 3600, "the background work does not end");
        // A report helps with the sums.
        portal.call(&portal.admin, "GET /reports/waits?project=none", &())?;
        std::thread::sleep(Duration::from_millis(200));
    }
    // What autovacuum would do in the next minutes, in the middle of the measurements.
    portal.sql("vacuum analyze")?;
    println!("Background work after the import: {:.0?}", began.elapsed());
    Ok(())
}

/// Waits for an idle server, since the training after an import would count as the pages' CPU time.
fn await_rest(portal: &Portal) -> Result<()> {
    const LULL: Duration = Duration::from_secs(6);
    let began = Instant::now();
    loop {
        let before = portal.cpu_time()?;
        std::thread::sleep(LULL);
        if portal.cpu_time()?.saturating_sub(before) < LULL / 10 {
            return Ok(());
        }
        ensure!(began.elapsed().as_secs() < 600, "the server does not come to rest");
    }
}

fn main() -> Result<()> {
    let Arguments { size, jobs, seed, purser, coldfront, earlier, data, parts, only, .. } =
        Arguments::parse();
    ensure!((0.01..=10.0).contains(&size), "give a --size from 0.01 to 10");
    let temporary = tempfile::tempdir()?;
    let data = std::path::absolute(data.unwrap_or_else(|| temporary.path().to_owned()))?;
    let jobs = jobs.unwrap_or((size * 1e7).round() as i64);
    if let Some(earlier) = earlier {
        return fill::compare_imports([earlier, purser], &Centre::new(size), jobs, seed);
    }
    let (marker, recipe) =
        (data.join("centre.txt"), format!("--size {size} --jobs {jobs} --seed {seed}"));
    let is_filled = fs::read_to_string(&marker).is_ok_and(|text| text == recipe);
    ensure!(
        is_filled || !data.join("postgres").exists(),
        "{} holds a portal that is not the whole centre of {recipe}. Name another folder",
        data.display()
    );

    let (portal, centre) = (&Portal::start(purser, data)?, &Centre::new(size));
    if !is_filled {
        fill::fill(portal, centre, jobs, seed)?;
        fs::write(marker, recipe)?;
        await_background_work(portal)?;
    }
    let visitors = || Visitors::sign_in(portal, centre);
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Assets => visitors()?.weigh()?,
            Part::Cpu => {
                fill::send_snapshot(portal, centre)?;
                await_rest(portal)?;
                page_cost::measure(portal, centre, coldfront.as_deref())?;
            }
            Part::Pages => {
                fill::send_snapshot(portal, centre).and_then(|()| visitors()?.time(&only))?
            }
            Part::Export => visitors()?.export()?,
            Part::Holds => holds::measure(portal, centre)?,
            Part::Array => array::measure(portal, centre)?,
            Part::Undo => undo::measure(portal, centre)?,
            Part::Bills => bills::measure(portal, centre)?,
            Part::Audit => println!("{}", portal.run(&["audit"])?),
        }
    }
    Ok(())
}
