//! An import guesses nothing about money, time or identity, and a dry run makes its checks.

use std::io::Cursor;

use purser_domain::Resource;
use purser_domain::plan::Hardware;
use purser_domain::weights::{BillingRule, Weights};
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Description;
use purser_ledger::members::roster;
use purser_ledger::members::roster::Part;
use purser_ledger::projects;
use purser_ledger::storage::readings;
use purser_office::import::sacct::{Options, Progress, Summary};
use purser_office::import::{allocations, associations, sacct};
use purser_platform::{Actor, Portal, Result};
use purser_testing::*;
use sqlx::PgPool;

use crate::import::{HEADER, Importing, file, in_utc, row};

async fn dry_run(
    portal: Option<&Portal>,
    text: &str,
    options: Options,
) -> Result<(Summary, Vec<String>)> {
    let (input, mut reported) = (Cursor::new(text.to_owned()), Vec::new());
    let summary = sacct::rehearse(portal, &Actor::system(), input, &options, |progress| {
        if let Progress::BadLine(bad) = progress {
            reported.push(bad.message);
        }
    })
    .await?;
    Ok((summary, reported))
}

trait Checking {
    async fn member_names(&self, project: &str) -> Vec<String>;
    async fn try_gpu(&self, name: &str) -> Result<()>;
}

impl Checking for Centre {
    async fn member_names(&self, project: &str) -> Vec<String> {
        let project = projects::get(&self.portal, &self.admin, project).await.unwrap();
        let members = roster::list(&self.portal, &self.admin, project.id).await.unwrap();
        members.into_iter().map(|member| member.name).collect()
    }

    async fn try_gpu(&self, name: &str) -> Result<()> {
        let id = self.partition(name).await;
        partitions::confirm(&self.portal, &self.admin, id, Resource::Gpu).await
    }
}

#[sqlx::test(migrations = false)]
async fn local_times_need_a_zone_that_is_the_clusters_own(db: PgPool) {
    let centre = Centre::new(db).await;
    let text = file(&[row(1, "COMPLETED", 8)]);
    let error = centre.import_with(&text, Options::default()).await.unwrap_err();
    assert!(error.to_string().contains("--timezone"), "{error}");
    assert_eq!(code(dry_run(Some(&centre.portal), &text, Options::default()).await), error.code());
    assert_eq!((error.code(), centre.count("runs").await), ("time_zone_needed", 0));

    centre.import(&text).await;
    let elsewhere = format!("Cluster|{HEADER}\nfar|{}", row(2, "COMPLETED", 8));
    assert_eq!(code(centre.import_with(&elsewhere, Options::default()).await), "time_zone_needed");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_dry_run_finds_a_shifted_run_and_stores_nothing(db: PgPool) {
    let centre = Centre::new(db).await;
    let start = "2030-02-01T06:00:00Z".parse().unwrap();
    centre.tell(Job { start, ..job(1, 2) }.completed(600)).await;
    let portal = Some(&centre.portal);
    let shifted = dry_run(portal, &file(&[row(1, "COMPLETED", 8)]), in_utc()).await;
    assert_eq!(code(shifted), "time_zone_mistake");
    let new = file(&[row(2, "COMPLETED", 8).replace("astro", "bio")]);
    assert_eq!(dry_run(portal, &new, in_utc()).await.unwrap().0.jobs, 1);
    assert_eq!((centre.count("runs").await, centre.count("projects").await), (1, 1));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_row_is_booked_or_reported_alike_in_a_dry_run(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let timed = |start: &str, end: &str, elapsed: i64| {
        format!("7|ada|astro|cpu|COMPLETED||{start}:00:00|{end}:00:00|{elapsed}|billing=1\n")
    };
    let good = || row(7, "COMPLETED", 8);
    let reported = [
        (good().replace("|cpu|", "||"), "Its Partition is empty"),
        (good().replace("astro", ""), "Its Account is empty"),
        (good().replace("astro", "astro,bio"), "no Account called"),
        (good().replace("astro", "#N/A"), "no Account called"),
        (good().replace("ada", "1.2E+07"), "no User called"),
        (good().replace("ada", "ad\u{200b}a"), "no User called"),
        (good().replacen('7', "7.0", 1), "no job id"),
        (good().replace("billing=2,cpu=2", ""), "cost is unknown"),
        (timed("2031-01-01T10", "2031-01-01T11", 3600), "in the future"),
        (timed("2030-01-01T10", "2034-01-01T11", 3600), "in the future"),
        (timed("2030-01-10T10", "2030-01-10T11", 47 * 3600), "more than from Start to End"),
        (timed("2029-07-10T10", "2029-07-10T11", 7200), "more than from Start to End"),
    ];
    for (line, words) in reported {
        let text = file(&[line]);
        let (_, messages) = dry_run(Some(&centre.portal), &text, in_utc()).await.unwrap();
        assert!(messages.concat().contains(words), "{text}: {messages:?}");
        let (summary, lines) = centre.import_with(&text, in_utc()).await.unwrap();
        assert_eq!((summary.new, lines), (0, vec![2]), "{text}");
    }
    // The clocks went back in the first, and the others were suspended or stopped at once.
    let ordinary = [
        timed("2029-10-28T01", "2029-10-28T04", 4 * 3600),
        timed("2030-01-10T10", "2030-01-10T11", 600),
        timed("2030-01-12T10", "2030-01-12T11", 0),
    ];
    assert_eq!(centre.import(&file(&ordinary)).await.new, 3);
    assert_eq!(centre.figures(astro).await[2], 10);
    centre.finish().await;
}

#[tokio::test]
async fn a_file_without_jobs_says_why_and_needs_no_database() {
    let past = |state| row(1, state, 8).replace("2030", "2020");
    for (rows, why) in [
        (String::new(), "sacct listed none"),
        (past("COMPLETED").replace("1|ada|astro|cpu", "1.batch||astro|"), "only steps"),
        (past("PENDING").replace("|600|", "|0|"), "has started"),
        (past("COMPLETED").replace("astro", ""), "was reported"),
    ] {
        let (summary, _) = dry_run(None, &file(&[rows]), Options::default()).await.unwrap();
        assert!(summary.warnings.concat().contains(why), "{summary:?}");
    }
}

#[sqlx::test(migrations = false)]
async fn no_file_and_no_job_brings_back_a_removed_member(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    let accounts = purser_slurm::sacctmgr::read(&b"Account|User\nastro|ada\n"[..], None).unwrap();
    let sheet = b"project,start,end,hours,lead\nastro,2030-01-01,2030-12-31,500,ada\n";
    let sheet =
        purser_sheet::allocations::read(sheet, Default::default(), &Default::default()).unwrap();
    let tell_all = async |id| {
        centre.import(&file(&[row(1, "COMPLETED", 8), row(id, "COMPLETED", 9)])).await;
        allocations::import(portal, admin, &sheet.rows).await.unwrap();
        centre.tell(job(100 + i64::from(id), 1).hold(1)).await;
        associations::import(portal, admin, &accounts, None).await.unwrap().stayed_out
    };
    assert_eq!((tell_all(2).await, centre.member_names("astro").await.len()), (0, 1));
    roster::remove(portal, admin, "astro", "ada").await.unwrap();
    assert_eq!((tell_all(3).await, centre.member_names("astro").await.len()), (1, 0));
    roster::set_part(portal, admin, "astro", "ada", Part::Member).await.unwrap();
    assert_eq!((tell_all(4).await, centre.member_names("astro").await.len()), (0, 1));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_partition_that_bills_cores_is_not_confirmed_as_gpu_time_unasked(db: PgPool) {
    let centre = Centre::new(db).await;
    let on = |id, name, tres| {
        row(id, "COMPLETED", 8).replace("|cpu|", name).replace("billing=2,cpu=2", tres)
    };
    let rows = [
        on(1, "|a100|", "billing=32,cpu=32,gres/gpu=1"),
        on(2, "|h100|", "billing=2,cpu=32,gres/gpu=2"),
        on(3, "|a100|", "billing=4,cpu=4"),
        on(4, "|a100|", "billing=1,cpu=1,gres/gpu=1"),
    ];
    let cost = "one hour of one GPU costs 32 GPU hours";
    let warnings = centre.import(&file(&rows)).await.warnings;
    assert!(warnings.len() == 1 && warnings[0].contains(cost), "{warnings:?}");
    let error = centre.try_gpu("a100").await.unwrap_err();
    assert!(error.code() == "gpus_not_billed" && error.to_string().contains(cost), "{error}");
    centre.try_gpu("h100").await.unwrap();
    let a100 = centre.partition("a100").await;
    partitions::confirm_at_any_cost(&centre.portal, &centre.admin, a100, Resource::Gpu)
        .await
        .unwrap();
    centre.try_gpu("a100").await.expect("it is asked only once");

    let size = Hardware {
        nodes: 2,
        cores_per_node: 64,
        gpus_per_node: 4,
        memory_gib_per_node: 256,
        max_time_minutes: None,
    };
    for (list, objection) in [("CPU=1", "costs 16 GPU hours"), ("CPU=1,GRES/gpu=16", "")] {
        let weights = Weights::parse(list, BillingRule::Sum).ok();
        let (id, description) =
            (centre.partition("new").await, Description { hardware: Some(size), weights });
        partitions::describe(&centre.portal, &centre.admin, id, description).await.unwrap();
        let said =
            centre.try_gpu("new").await.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(said.contains(objection) && said.is_empty() == objection.is_empty(), "{said}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn billing_is_guessed_from_cores_aloud_and_never_for_gpu_time(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let gpu = allocate_gpu(&centre).await;
    let header = "JobID|User|Account|Partition|Start|Elapsed|NCPUS";
    let line = |id, name| format!("{id}|ada|astro|{name}|2030-02-01T08:00:00|01:00:00|32");
    let text = format!("{header}\n{}\n{}\n{}\n", line(1, "cpu"), line(2, "gpu"), line(3, "gpu2"));
    let (summary, bad_lines) = centre.import_with(&text, in_utc()).await.unwrap();
    assert!(summary.warnings[0].contains("guessed from cores"), "{summary:?}");
    assert_eq!((bad_lines, centre.figures(astro).await[2]), (vec![3], 1920));
    assert_eq!(code(centre.try_gpu("gpu2").await), "gpus_not_billed");
    centre.import(&format!("{header}|AllocGRES\n{}|gpu:2\n", line(2, "gpu"))).await;
    assert_eq!(centre.figures(gpu).await[2], 120);
    centre.finish().await;
}

async fn allocate_gpu(centre: &Centre) -> purser_domain::AllocationId {
    let mut new = year("astro", 10_000);
    new.resource = Resource::Gpu;
    centre.try_allocate(new).await.unwrap()
}

#[sqlx::test(migrations = false)]
async fn a_dry_run_refuses_the_rows_of_a_sheet_that_an_import_does(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    centre.allocate("bio", 60).await;
    let text = "project,resource,category,start,end,hours\n\
        astro,cpu,research,2030-01-01,2030-12-31,1000\n\
        astro,cpu,research,2030-07-01,2031-06-30,500\n\
        astro,gpu,startup,2030-07-01,2031-06-30,500\n\
        astro,cpu,research,2031-01-01,2031-06-30,500\n\
        bio,cpu,research,2030-07-01,2031-06-30,500\n";
    let rows =
        purser_sheet::allocations::read(text.as_bytes(), Default::default(), &Default::default())
            .unwrap()
            .rows;
    let alone = allocations::rehearse(None, admin, &rows).await.unwrap();
    assert_eq!(Vec::from_iter(alone.refused.iter().map(|refusal| refusal.0)), [3, 4]);
    let tried = allocations::rehearse(Some(portal), admin, &rows).await.unwrap();
    assert_eq!((tried.refused.len(), centre.count("allocations").await), (3, 1));
    assert_eq!(tried, allocations::import(portal, admin, &rows).await.unwrap());

    let text = "project,file_system,day,used_gib\nastro,work,2020-01-31,5\nastro,work,2020-01-31,6\n\
        nobody,work,2020-01-31,5\n";
    let sheet = purser_sheet::storage::read(text.as_bytes(), Default::default()).unwrap();
    for (portal, rejected) in [(None, 1), (Some(portal), 2)] {
        let tried = readings::rehearse(portal, admin, sheet.clone()).await.unwrap();
        assert_eq!((tried.rejected.len(), centre.count("storage_readings").await), (rejected, 0));
    }
    centre.finish().await;
}

#[tokio::test]
async fn a_run_that_a_file_tells_in_two_ways_is_reported() {
    let first = row(1, "COMPLETED", 8);
    let [other_payer, other_price] =
        [("|astro|", "|bio|"), ("billing=2", "billing=99")].map(|(a, b)| first.replace(a, b));
    let text = file(&[first.clone(), first, other_payer, other_price]);
    let options = Options { cluster: Some(CLUSTER.to_owned()), ..in_utc() };
    let (summary, reported) = dry_run(None, &text.replace("2030", "2020"), options).await.unwrap();
    assert_eq!((summary.jobs, reported.len()), (2, 2), "{reported:?}");
    assert!(reported[0].contains("another Account") && reported[1].contains("another billing"));
}
