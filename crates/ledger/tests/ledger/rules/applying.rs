//! Units and rates, and what applying a file does to the books.

use purser_domain::{Factor, JobState, Minutes, Resource, Role, Standing};
use purser_ledger::ledger::factors::{self, NewFactor, Subject};
use purser_ledger::ledger::report::Outcome;
use purser_ledger::members::roster;
use purser_ledger::queries::{job as job_record, jobs};
use purser_ledger::rules::{self, NewRules, costs};
use purser_testing::*;
use sqlx::PgPool;

use super::{NODE_HOURS, allocate_node_hours, nh, on_nodes};

#[sqlx::test(migrations = false)]
async fn one_pot_pays_for_every_partition_and_the_job_shows_its_arithmetic(db: PgPool) {
    let centre = Centre::new(db).await;
    centre
        .apply(&format!(
            "{NODE_HOURS}[[rate]]\nqos = ['preempt']\nfactor = 0.5\nminimum_minutes = 120"
        ))
        .await;
    let pot = allocate_node_hours(&centre, 10).await;
    let preempted = Job { qos: Some("preempt"), partition: "gpu", ..job(1, 999) };
    let run = run_of(centre.tell(on_nodes(3, preempted.hold(30))).await);
    assert_eq!(centre.figures(pot).await, [36_000, 10_800, 0]);
    centre.tell(on_nodes(3, preempted.completed(60))).await;
    let record = job_record::get(&centre.portal, &centre.admin, run).await.unwrap();
    assert_eq!(
        (record.job.resource, record.arithmetic),
        (nh(), vec!["3 nodes × 2\u{a0}h (the minimum) × 0.5".to_owned()])
    );

    // Nobody has confirmed this partition, and the rate says all that there is to say.
    let new = Job { partition: "new", ..job(2, 1) };
    assert!(
        refusal_of(centre.tell(on_nodes(8, new.hold(60))).await).ends_with("7 < 8 (node-hours)")
    );
    assert_eq!(centre.tell(new.hold(60)).await, Outcome::LacksTres);
    centre.tell(on_nodes(2, new.completed(1))).await;
    assert_eq!(centre.figures(pot).await, [36_000, 0, 10_802]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_part_of_a_resized_run_is_priced_at_its_own_size(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.apply(NODE_HOURS).await;
    let pot = allocate_node_hours(&centre, 100).await;
    centre.tell(on_nodes(4, job(1, 0).hold(60))).await;
    centre.tell(on_nodes(1, job(1, 0).row(JobState::Completed, 600, 1000))).await;
    centre.tell(on_nodes(4, job(1, 0).row(JobState::Resizing, 0, 600))).await;
    assert_eq!(centre.figures(pot).await[1..], [0, 4 * 600 + 400]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_file_that_changes_a_booked_charge_needs_a_date_or_a_confirmation(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    for id in [1, 2] {
        centre.tell(job(id, 10).hold(30)).await;
        centre.tell(job(id, 10).completed(1800)).await;
    }
    let (portal, admin, double) = (&centre.portal, &centre.admin, "[[rate]]\nfactor = 2\n");
    let preview = rules::preview(portal, admin, double).await.unwrap();
    let [project] = &preview.projects[..] else { panic!("{preview:?}") };
    assert_eq!(
        [project.before[&Resource::Cpu], project.after[&Resource::Cpu]],
        [Minutes(600), Minutes(1200)]
    );
    assert_eq!((preview.repriced_jobs, project.refused, project.refused_users.len()), (2, 1, 1));

    let new = NewRules { text: double.to_owned(), ..NewRules::default() };
    assert_eq!(code(rules::apply(portal, admin, &new).await), "needs_repricing");
    assert_eq!(centre.count("rules").await, 0);
    centre.apply(&format!("{double}since = 2030-04-12")).await;
    centre.tell(Job { start: day(101), ..job(3, 1) }.completed(60)).await;
    assert_eq!(centre.figures(astro).await[2], 602);

    let stale = NewRules { reprice: true, replaces: Some(0), ..new.clone() };
    assert_eq!(code(rules::apply(portal, admin, &stale).await), "rules_changed");
    for _ in 0..2 {
        rules::apply(portal, admin, &NewRules { reprice: true, ..new.clone() }).await.unwrap();
    }
    assert_eq!((centre.figures(astro).await[2], centre.count("rules").await), (1202, 2));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_run_that_lacks_what_a_rule_needs_keeps_its_charge_and_a_new_one_waits(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(job(1, 10).completed(600)).await;
    assert_eq!(centre.apply(NODE_HOURS).await.unpriced_jobs, 1);
    let pot = allocate_node_hours(&centre, 10).await;
    let told = centre.tell(job(2, 10).completed(600)).await;
    assert!(matches!(told, Outcome::Booked { standing: Standing::Unpriced, .. }), "{told:?}");
    assert_eq!([centre.figures(astro).await[2], centre.figures(pot).await[2]], [100, 0]);
    centre.tell(on_nodes(1, job(2, 10).completed(600))).await;
    assert_eq!([centre.figures(astro).await[2], centre.figures(pot).await[2]], [100, 600]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_unit_that_is_in_use_keeps_its_name_and_its_parts(db: PgPool) {
    let centre = Centre::new(db).await;
    let unknown =
        purser_ledger::ledger::allocate::NewAllocation { resource: nh(), ..year("astro", 1) };
    assert_eq!(code(centre.try_allocate(unknown).await), "invalid_field");
    centre.apply(NODE_HOURS).await;
    allocate_node_hours(&centre, 1).await;
    for text in [String::new(), NODE_HOURS.replace("3600", "60")] {
        let new = NewRules { text, reprice: true, replaces: None };
        assert_eq!(code(rules::apply(&centre.portal, &centre.admin, &new).await), "unit_in_use");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_factor_from_a_page_is_a_row_that_a_file_changes_only_by_naming_it(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin, astro) =
        (&centre.portal, &centre.admin, centre.allocate("astro", 1000).await);
    let (cluster, name) = (CLUSTER.to_owned(), "cpu".to_owned());
    let factor = NewFactor {
        cluster,
        subject: Subject::Partition,
        name,
        factor: Factor(3000),
        valid_from: None,
        valid_until: None,
    };
    factors::set(portal, admin, &factor, false).await.unwrap();
    centre.apply("[[rate]]\nfactor = 2\n").await;
    centre.tell(job(1, 1).completed(600)).await;
    let shown = rules::show(portal, admin).await.unwrap().text;
    centre.apply(&shown).await;
    assert_eq!((centre.figures(astro).await[2], centre.count("rules").await), (60, 1));

    let edited = NewRules {
        text: shown.replace("factor = 3", "factor = 0.5"),
        reprice: true,
        replaces: None,
    };
    rules::apply(portal, admin, &edited).await.unwrap();
    assert_eq!(factors::list(portal, admin).await.unwrap()[0].factor, Factor(500));
    assert_eq!(centre.figures(astro).await[2], 10);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_new_zone_moves_jobs_to_its_days_and_no_balance(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    centre.tell(job(1, 1).completed(600)).await;
    assert!(
        centre.apply("timezone = 'America/Los_Angeles'").await.notes[0]
            .contains("America/Los_Angeles")
    );
    let eve = Some(day(99).date_naive());
    let filter = jobs::Filter { from: eve, to: eve, ..Default::default() };
    assert_eq!(
        jobs::list(&centre.portal, &centre.admin, &filter, &Default::default())
            .await
            .unwrap()
            .items
            .len(),
        1
    );
    let allocation = centre.allocation(astro).await;
    assert_eq!(
        (allocation.last_used_on, allocation.debit.0, allocation.starts_at),
        (eve, 10, day(0))
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn without_balances_nothing_is_refused_and_nothing_waits(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.tell(job(1, 1).completed(600)).await;
    centre.apply("balances = false").await;
    assert!(is_accepted(&centre.tell(job(2, 100).hold(600)).await));
    assert_eq!(centre.count("runs where standing = 'exempt'").await, 2);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_rate_for_one_project_is_not_set_by_its_member_nor_shown_to_others(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, text) = (&centre.portal, "[[rate]]\naccount = ['astro']\nfactor = 0".to_owned());
    roster::add_member(portal, &centre.admin, "astro", "ada", true).await.unwrap();
    let (own, other) = (
        centre.person("ada", &[Role::Manager]).await,
        centre.person("boss", &[Role::Manager]).await,
    );
    let new = NewRules { text, ..NewRules::default() };
    assert!(rules::apply(portal, &own, &new).await.is_err());
    rules::apply(portal, &other, &new).await.unwrap();
    assert_eq!(costs::for_reader(portal, &own).await.unwrap().exceptions[0].text, "free");
    assert!(
        costs::for_reader(portal, &centre.person("fox", &[]).await)
            .await
            .unwrap()
            .exceptions
            .is_empty()
    );
    centre.tell(job(1, 5).completed(600)).await;
    assert_eq!(centre.count("runs where charged = 0").await, 1);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refusal_is_in_the_centres_unit_and_no_credit_is_given_in_one_that_nothing_spends(
    db: PgPool,
) {
    let centre = Centre::new(db).await;
    centre.apply(NODE_HOURS).await;
    allocate_node_hours(&centre, 2).await;
    let refusal = refusal_of(centre.tell(on_nodes(3, job(1, 1).hold(45))).await);
    assert_eq!(refusal, "Requested allocation has insufficient balance: 2 < 2.25 (node-hours)");
    let refused = centre.try_allocate(year("astro", 60)).await.unwrap_err();
    assert_eq!(refused.to_string(), "The centre's rules charge no job in cpu. Use nh");
    centre.finish().await;
}
