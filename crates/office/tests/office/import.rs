//! Importing `sacct` output, associations and spreadsheets.

use std::io::{BufReader, Cursor, Read};

use chrono_tz::Europe::Berlin;
use purser_domain::weights::{BillingRule, Weights};
use purser_domain::{Minutes, Resource};
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Description;
use purser_ledger::queries::allocations;
use purser_ledger::{clusters, projects};
use purser_office::import;
use purser_office::import::sacct::{Options, Progress, Summary};
use purser_platform::Result;
use purser_testing::*;
use sqlx::PgPool;

pub const HEADER: &str =
    "JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES";

pub fn in_utc() -> Options {
    Options { timezone: Some(chrono_tz::UTC), ..Options::default() }
}

pub trait Importing {
    async fn import_with(&self, text: &str, options: Options) -> Result<(Summary, Vec<u64>)>;
    async fn import(&self, text: &str) -> Summary;
}

impl Importing for Centre {
    async fn import_with(&self, text: &str, options: Options) -> Result<(Summary, Vec<u64>)> {
        let mut bad_lines = Vec::new();
        let input = Cursor::new(text.as_bytes().to_vec());
        let summary =
            import::sacct::import(&self.portal, &self.admin, input, &options, |progress| {
                if let Progress::BadLine(bad) = progress {
                    bad_lines.push(bad.line);
                }
            });
        Ok((summary.await?, bad_lines))
    }

    async fn import(&self, text: &str) -> Summary {
        let (summary, bad_lines) = self.import_with(text, in_utc()).await.unwrap();
        assert_eq!(bad_lines, [0; 0]);
        summary
    }
}

/// Ten minutes of billing 2, from `hour` o'clock local time.
pub fn row(id: u32, state: &str, hour: u32) -> String {
    let at = |minute| format!("2030-02-01T{hour:02}:{minute:02}:00");
    format!("{id}|ada|astro|cpu|{state}|{}|{}|{}|600|billing=2,cpu=2\n", at(0), at(0), at(10))
}

pub fn file(rows: &[String]) -> String {
    format!("{HEADER}\n{}", rows.concat())
}

#[sqlx::test(migrations = false)]
async fn the_first_import_makes_a_cluster_and_shows_usage_before_any_setup(db: PgPool) {
    let centre = Centre::empty(db).await;
    let summary = centre.import(&file(&[row(1, "COMPLETED", 8), row(2, "NODE_FAIL", 9)])).await;
    assert_eq!((summary.new, summary.unconfirmed, &*summary.clusters[0]), (2, 2, "cluster"));
    assert_eq!(centre.usage_by_user("astro").await["ada"], 20);
    let ada = centre.person("ada", &[]).await;
    projects::get(&centre.portal, &ada, "astro")
        .await
        .expect("running under an account makes a member");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_bad_line_is_reported_by_number_and_the_rest_are_kept(db: PgPool) {
    let centre = Centre::new(db).await;
    let rows = [
        row(1, "COMPLETED", 8),
        row(2, "COMPLETED", 8).replace("|600|", "|soon|"),
        row(3, "COMPLETED", 8).replace("ada", ""),
        row(4, "FAILED", 8),
    ];
    let (summary, bad_lines) = centre.import_with(&file(&rows), in_utc()).await.unwrap();
    assert_eq!((summary.new, bad_lines), (2, vec![3, 4]));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_file_without_the_columns_for_booking_is_refused_with_the_command(db: PgPool) {
    let centre = Centre::empty(db).await;
    let error = centre
        .import_with("JobID|JobName|State\n1|a|COMPLETED\n", Options::default())
        .await
        .unwrap_err();
    assert_eq!(error.code(), "missing-columns");
    assert!(error.to_string().contains("sacct -aDXP"), "{error}");
    assert_eq!(centre.count("clusters").await, 0);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_fewest_columns_are_enough_and_a_later_export_adds_the_rest(db: PgPool) {
    let centre = Centre::new(db).await;
    for (seconds, minutes) in [(300, 10), (600, 20)] {
        let text = format!(
            "JobID|User|Account|Partition|Start|ElapsedRaw|AllocTRES\n1|ada|astro|cpu|2030-02-01T08:00:00|{seconds}|billing=2\n"
        );
        centre.import(&text).await;
        assert_eq!(centre.usage_by_user("astro").await["ada"], minutes);
    }
    centre.import(&file(&[row(1, "COMPLETED", 8)])).await;
    assert_eq!(centre.usage_by_user("astro").await["ada"], 20);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn known_runs_shifted_by_a_zone_are_refused_whole(db: PgPool) {
    let centre = Centre::new(db).await;
    let berlin = || Options { timezone: Some(Berlin), ..Options::default() };
    centre.import(&file(&[row(1, "COMPLETED", 8)])).await;
    let overlapping = file(&[row(1, "COMPLETED", 8), row(2, "COMPLETED", 9)]);
    let error = centre.import_with(&overlapping, berlin()).await.unwrap_err();
    assert_eq!(error.code(), "time_zone_mistake");
    assert!(error.to_string().contains("1\u{a0}h earlier"), "{error}");
    assert_eq!(centre.count("runs").await, 1);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_held_run_shifted_by_a_zone_is_refused_too(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    centre.tell(Job { start: "2030-02-01T07:00:00Z".parse().unwrap(), ..job(1, 2) }.hold(60)).await;
    let text = file(&[row(1, "COMPLETED", 8)]);
    assert_eq!(code(centre.import_with(&text, in_utc()).await), "time_zone_mistake");
    centre
        .import_with(&text, Options { timezone: Some(Berlin), ..Options::default() })
        .await
        .unwrap();
    let (again, _) = centre.import_with(&text, Options::default()).await.unwrap();
    assert_eq!(again.unchanged, 1, "the cluster's zone is remembered");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_requeue_exactly_an_hour_later_is_no_zone_mistake(db: PgPool) {
    let centre = Centre::new(db).await;
    centre
        .import(&file(&[row(1, "REQUEUED", 8), row(2, "REQUEUED", 8), row(3, "COMPLETED", 8)]))
        .await;
    centre
        .import(&file(&[row(1, "COMPLETED", 9), row(2, "REQUEUED", 9), row(3, "COMPLETED", 8)]))
        .await;
    assert_eq!(centre.usage_by_user("astro").await["ada"], 100);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_cluster_that_gets_its_name_later_is_not_booked_twice(db: PgPool) {
    let centre = Centre::empty(db).await;
    let text = file(&[row(1, "COMPLETED", 8)]);
    centre.import(&text).await;
    let named = || Options { cluster: Some("Lab".to_owned()), ..in_utc() };
    assert_eq!(code(centre.import_with(&text, named()).await), "cluster_renamed");
    let cluster = clusters::list(&centre.portal, &centre.admin).await.unwrap()[0].id;
    clusters::rename(&centre.portal, &centre.admin, cluster, "lab").await.unwrap();
    assert_eq!(centre.import_with(&text, named()).await.unwrap().0.unchanged, 1);

    clusters::get_or_create(&centre.portal, &centre.admin, "other").await.unwrap();
    let error = centre.import_with(&text, Options::default()).await.unwrap_err();
    assert!(error.to_string().ends_with("--cluster: lab, other"), "{error}");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn admin_comment_shows_a_denial_but_a_job_name_cannot(db: PgPool) {
    let centre = Centre::new(db).await;
    let denial = "Requested allocation has insufficient balance: 290 < 360";
    let line = |id, state, rest: String| format!("{}|{rest}\n", row(id, state, 8).trim_end());
    let rows = [
        line(1, "CANCELLED by 0", format!("{denial}|denied")),
        line(2, "CANCELLED", format!("|x|{denial}")),
        line(3, "COMPLETED", format!("{denial}|ran later")),
    ];
    centre.import(&format!("{HEADER}|AdminComment|JobName\n{}", rows.concat())).await;
    assert_eq!(centre.usage_by_user("astro").await["ada"], 40);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_export_without_tres_is_billed_by_the_weights_at_confirmation(db: PgPool) {
    let centre = Centre::new(db).await;
    let text = "JobID|User|Account|Partition|Start|Elapsed|AllocCPUS|NNodes|ReqMem\n\
        1|ada|astro|old|2030-02-01T08:00:00|00:10:00|4|1|64Gn\n";
    centre.import(text).await;
    assert_eq!(centre.usage_by_user("astro").await["ada"], 40);
    for list in ["CPU=1,Mem=0.25G", "CPU=1,Mem=0.999G"] {
        let weights = Weights::parse(list, BillingRule::MaxTres).ok();
        let old = centre.partition("old").await;
        partitions::describe(
            &centre.portal,
            &centre.admin,
            old,
            Description { hardware: None, weights },
        )
        .await
        .unwrap();
        centre.confirm("old", Resource::Cpu).await;
        centre.import(text).await;
        assert_eq!(centre.usage_by_user("astro").await["ada"], 160);
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn associations_make_projects_of_accounts_that_do_not_only_group(db: PgPool) {
    let centre = Centre::empty(db).await;
    let dump = include_bytes!("../../../slurm/tests/fixtures/cases/sc-14-sacctmgr-dump-nested.txt");
    let dump = purser_slurm::sacctmgr::read(&dump[..], None).unwrap();
    let import = async || {
        import::associations::import(&centre.portal, &centre.admin, &dump, None).await.unwrap()
    };
    let first = import().await;
    assert_eq!((first.projects, first.users, first.new_memberships, first.groupings), (2, 2, 3, 2));
    assert_eq!(import().await.new_memberships, 0);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_spreadsheet_imports_once_and_names_the_rows_that_the_ledger_refuses(db: PgPool) {
    let centre = Centre::new(db).await;
    let import = async |hours: &str| {
        let text = format!(
            "project,resource,start,end,hours,spent,cutover,lead\n\
            astro,storage,2030-01-01,2030-12-31,500,,,\n\
            astro,cpu,2030-01-01,2030-12-31,{hours},40,2030-03-01,ada\n\
            astro,cpu,2030-06-01,2031-05-31,100,,,\n"
        );
        let sheet = purser_sheet::allocations::read(
            text.as_bytes(),
            Default::default(),
            &Default::default(),
        )
        .unwrap();
        let summary =
            import::allocations::import(&centre.portal, &centre.admin, &sheet.rows).await.unwrap();
        (
            summary.created,
            summary.unchanged,
            summary.refused.iter().map(|refusal| refusal.0).collect::<Vec<_>>(),
        )
    };
    assert_eq!(import("100").await, (2, 0, vec![4]));
    assert_eq!(import("100").await, (0, 2, vec![4]));
    assert_eq!(import("200").await, (0, 1, vec![3, 4]));

    let filter = allocations::Filter {
        q: Some("ADA".to_owned()),
        resource: Some(Resource::Cpu),
        ..Default::default()
    };
    let found = allocations::list(&centre.portal, &centre.admin, &filter, &Default::default())
        .await
        .unwrap();
    assert_eq!(
        (found.items[0].balance, found.items[0].ends_at),
        (Minutes::from_hours(60), day(365))
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_export_that_is_cut_to_its_window_is_refused_in_either_order(db: PgPool) {
    let centre = Centre::new(db).await;
    let line = |id, start, seconds| {
        file(&[format!(
            "{id}|ada|astro|cpu|COMPLETED|2030-01-31T07:00:00|{start}|2030-02-01T10:00:00|{seconds}|billing=1\n"
        )])
    };
    let (whole, cut) = (
        |id| line(id, "2030-01-31T07:59:59", 93_601),
        |id| line(id, "2030-02-01T00:00:00", 36_000),
    );
    for (first, second) in [(whole(1), cut(1)), (cut(2), whole(2))] {
        centre.import(&first).await;
        assert_eq!(code(centre.import_with(&second, in_utc()).await), "clipped_starts");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_clusters_own_zone_is_never_passed_over_in_silence(db: PgPool) {
    let centre = Centre::new(db).await;
    let text = |id| format!("Cluster|{HEADER}\nfar|{}", row(id, "COMPLETED", 8));
    centre
        .import_with(&text(1), Options { timezone: Some(Berlin), ..Options::default() })
        .await
        .unwrap();
    let error = centre.import_with(&text(2), Options::default()).await.unwrap_err();
    assert!(error.to_string().ends_with("--timezone Europe/Berlin"), "{error}");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn what_is_odd_but_possible_is_booked_with_a_warning(db: PgPool) {
    let centre = Centre::new(db).await;
    let rows = [
        row(1, "COMPLETED", 8).replace("billing=2,", ""),
        row(3, "CANCELLED", 8).replace("|600|", "|0|").replace("|cpu|", "|cpu,gpu|"),
    ];
    let summary = centre.import(&file(&rows)).await;
    assert_eq!(
        (summary.new, summary.not_started, summary.warnings.len()),
        (1, 1, 1),
        "{summary:?}"
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_file_that_breaks_off_is_refused_with_its_cause_and_books_nothing(db: PgPool) {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the disk is gone"))
        }
    }
    let centre = Centre::new(db).await;
    let start = day(1).timestamp();
    let row = |job| format!("{job}|ada|astro|cpu|COMPLETED|{start}|{start}|{start}|0|billing=1\n");
    let text = format!("{HEADER}\n{}", (1..500).map(row).collect::<String>());
    let input = BufReader::new(Cursor::new(text).chain(Broken));
    let options = &Options::default();
    let error = import::sacct::import(&centre.portal, &centre.admin, input, options, drop).await;
    let error = error.unwrap_err().to_string();
    assert!(error.contains("the disk is gone"), "{error}");
    assert_eq!(centre.count("runs").await, 0);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_resized_job_is_one_run_whether_imported_whole_or_row_by_row(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 10_000).await;
    let line = |id: i64, index: usize| {
        let (start, state) =
            (day(90).timestamp() + 61 * index as i64, ["RESIZING", "RESIZING", "COMPLETED"][index]);
        format!(
            "{id}|ada|astro|cpu|{state}|{start}|{start}|{}|61|billing={}\n",
            start + 61,
            30 - 10 * index
        )
    };
    let import = async |lines: &[String]| {
        let header = "JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES";
        centre.import(&format!("{header}\n{}", lines.concat())).await
    };
    for (id, order) in (1..).zip([[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]])
    {
        import(&order.map(|index| line(id, index))).await;
        for index in order {
            import(&[line(100 + id, index)]).await;
        }
        assert_eq!(
            (centre.figures(astro).await[2], centre.count("runs").await),
            (122 * id, 2 * id),
            "{order:?}"
        );
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_wckey_names_the_project_of_an_imported_job_under_a_shared_account(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.apply("wckey_accounts = ['paygo']").await;
    centre.allocate("bio", 100).await;
    centre.allocate("chem", 100).await;
    centre.member("bio", "ada", false).await;
    let rows = [
        (1, "paygo", "*Bio"),
        (2, "paygo", ""),
        (3, "astro", "bio"),
        (4, "paygo", "chem"),
        (5, "paygo", "boi"),
    ]
    .map(|(id, account, wckey)| {
        row(id, "COMPLETED", id).replace("astro", account).replace('\n', &format!("|{wckey}\n"))
    });
    let text = format!("{HEADER}|WCKey\n{}", rows.concat());
    assert_eq!(centre.import_with(&text, in_utc()).await.unwrap().1, [5, 6]);
    assert_eq!(centre.count("projects where name = 'boi'").await, 0);
    assert!(centre.usage_by_user("chem").await.is_empty());
    for project in ["bio", "paygo", "astro"] {
        assert_eq!(centre.usage_by_user(project).await["ada"], 20, "{project}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_manuals_spreadsheet_of_ranked_allocations_is_imported_once(db: PgPool) {
    let centre = Centre::new(db).await;
    let manual = include_str!("../../../../docs/reference/funds.md");
    let text = manual
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("csv\n")
        .unwrap()
        .replace(",2\n", ",2.0\n");
    let sheet =
        purser_sheet::allocations::read(text.as_bytes(), Default::default(), &Default::default())
            .unwrap();
    for expected in [(3, 0), (0, 3)] {
        let summary =
            import::allocations::import(&centre.portal, &centre.admin, &sheet.rows).await.unwrap();
        assert_eq!((summary.created, summary.unchanged), expected);
    }
    assert_eq!(centre.count("allocations where (name, rank) = ('Free allowance', 2)").await, 1);
    centre.finish().await;
}
