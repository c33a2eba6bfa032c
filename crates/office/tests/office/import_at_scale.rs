//! 100,000 generated runs, shuffled, split and imported twice.

use std::collections::BTreeMap;

use purser_ledger::queries::usage;
use purser_ledger::queries::usage::Scope;
use purser_platform::days::Days;
use purser_testing::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sqlx::PgPool;

use crate::import::Importing;

const RUNS: i64 = 100_000;
const PROJECTS: [&str; 5] = ["astro", "bio", "chem", "dust", "earth"];
const HEADER: &str =
    "JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES\n";

/// Minutes by project and user.
type Totals = BTreeMap<&'static str, BTreeMap<String, i64>>;

/// Generates rows with requeues, node failures, resizes, and runs that were still going.
fn generate() -> (Vec<String>, Totals) {
    let random = &mut ChaCha8Rng::seed_from_u64(7);
    let (mut rows, mut totals) = (Vec::new(), Totals::new());
    for number in 0..RUNS {
        // Every tenth run is a second run of the job before it.
        let job = 1 + number - i64::from(number % 10 == 9);
        let (project, user) = (PROJECTS[job as usize % 5], format!("user{}", job % 41));
        let start = day(0).timestamp() + number * 70 + random.random_range(0..60);
        let (seconds, billing) = (random.random_range(0..90_000), random.random_range(0..300));
        let mut row = |state: &str, submit: i64, elapsed: i64, billing: i64| {
            let end = if state == "RUNNING" {
                "Unknown".to_owned()
            } else {
                (start + elapsed).to_string()
            };
            let billing = if billing == 0 { String::new() } else { format!("billing={billing},") };
            rows.push(format!("{job}|{user}|{project}|cpu|{state}|{submit}|{start}|{end}|{elapsed}|{billing}cpu=4\n"));
        };
        let billed_seconds = match random.random_range(0..20) {
            0 => {
                row("NODE_FAIL", start - 5, seconds, billing);
                0
            }
            1 => {
                let resized_at = seconds / 3;
                row("RESIZING", start - 5, resized_at, billing + 8);
                row("COMPLETED", start + resized_at, seconds, billing);
                (billing + 8) * resized_at + billing * (seconds - resized_at)
            }
            kind => {
                if kind == 2 {
                    row("RUNNING", start - 5, seconds / 2, billing);
                }
                row(
                    if number % 10 == 8 { "REQUEUED" } else { "COMPLETED" },
                    start - 5,
                    seconds,
                    billing,
                );
                billing * seconds
            }
        };
        *totals.entry(project).or_default().entry(user).or_default() += (billed_seconds + 59) / 60;
    }
    rows.shuffle(random);
    (rows, totals)
}

#[sqlx::test(migrations = false)]
async fn totals_are_exact_before_and_after_the_allocations_exist(db: PgPool) {
    let centre = Centre::new(db).await;
    let (rows, totals) = generate();
    let import_in_parts = async |parts: usize| {
        let mut changed = 0;
        for part in rows.chunks(rows.len().div_ceil(parts)) {
            let summary = centre.import(&format!("{HEADER}{}", part.concat())).await;
            changed += summary.new + summary.updated;
        }
        changed
    };

    let mut allocations = BTreeMap::new();
    for project in &PROJECTS[..2] {
        allocations.insert(*project, centre.allocate(project, 1000).await);
    }
    import_in_parts(3).await;
    assert_eq!(centre.count("runs").await, RUNS);
    for (project, expected) in &totals {
        assert_eq!(&centre.usage_by_user(project).await, expected, "{project}");
    }

    for project in &PROJECTS[2..] {
        allocations.insert(*project, centre.allocate(project, 1000).await);
    }
    let entries = centre.count("entries").await;
    assert_eq!((import_in_parts(2).await, centre.count("entries").await), (0, entries));
    for (project, id) in allocations {
        let allocation = centre.allocation(id).await;
        let usage = usage::by_user(
            &centre.portal,
            &centre.admin,
            Scope::Allocation(&allocation),
            Days::default(),
        );
        let booked: BTreeMap<_, _> =
            usage.await.unwrap().users.into_iter().map(|row| (row.user, row.debit.0)).collect();
        assert_eq!(booked, totals[project], "{project}");
        assert_eq!(allocation.debit.0, totals[project].values().sum::<i64>());
    }
    centre.finish().await;
}

/// Many new runs are written by `COPY`, and few by `insert`.
#[sqlx::test(migrations = false)]
async fn a_run_is_stored_alike_in_a_large_batch_and_in_a_small_one(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    let header = "JobID|JobIDRaw|User|Account|Partition|QOS|Reservation|State|ExitCode|Submit|Start|\
        End|ElapsedRaw|TimelimitRaw|AllocTRES|NodeList|JobName\n";
    let [submit, start, end] = [0, 5, 125].map(|offset| day(1).timestamp() + offset);
    let row = |job: i64| {
        format!(
            "1_3|{job}|ada|astro|cpu|long|beam|FAILED|2:0|{submit}|{start}|{end}|120|45|\
            billing=11,cpu=6,gres/gpu=4,mem=7G,node=3|n[1-3]|a\\b é\n"
        )
    };
    for jobs in [1..=500, 501..=501] {
        centre.import(&format!("{header}{}", jobs.map(row).collect::<String>())).await;
    }
    let kinds = "select count(*), min(name) from runs r group by to_jsonb(r) - 'id' - 'job_id'";
    let kinds: Vec<(i64, String)> = sqlx::query_as(kinds).fetch_all(&centre.db).await.unwrap();
    assert_eq!(kinds, [(501, "a\\b é".to_owned())]);
    centre.finish().await;
}
