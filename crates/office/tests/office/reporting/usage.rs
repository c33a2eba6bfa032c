//! Usage in each grouping, and what each reader gets to see of it.

use purser_domain::{Minutes, Role};
use purser_ledger::ledger::allocate::{Cutover, NewAllocation};
use purser_ledger::ledger::refund;
use purser_ledger::queries::statement::statement;
use purser_office::reporting;
use purser_office::reporting::usage::Grouping;
use purser_office::reporting::{benchmarks, usage, utilization, waits};
use purser_platform::Actor;
use serde_json::json;
use sqlx::PgPool;

use super::*;

/// astro (NSF, research): Ada 600 less 100 refunded in January, Bob 240 in April, and 30 on `gpu`.
/// bio (DFG, startup): Ada 60 before its cut-over, Cy 120 on `big`. dust has no allocation.
async fn centre_with_usage(db: PgPool) -> Centre {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 10_000).await;
    let cutover = Some(Cutover { at: day(50), spent: Minutes(60) });
    let bio = NewAllocation { category: "startup".to_owned(), cutover, ..year("bio", 10_000) };
    centre.try_allocate(bio).await.unwrap();
    let refunded = run_of(centre.tell(ran(Job { start: day(30), ..job(1, 10) }, 0, 3600)).await);
    refund::refund(&centre.portal, &centre.admin, refunded, &movement(100)).await.unwrap();
    for job in [
        Job { user: "bob", ..job(2, 4) },
        Job { account: "bio", start: day(31), ..job(3, 1) },
        Job { account: "bio", user: "cy", partition: "big", ..job(4, 2) },
    ] {
        centre.tell(ran(job, 0, 3600)).await;
    }
    centre.tell(ran(Job { partition: "gpu", ..job(5, 1) }, 0, 1800)).await;
    centre.tell(ran(Job { account: "dust", user: "di", ..job(6, 1) }, 0, 300)).await;
    let funders =
        "update projects set funder = case name when 'astro' then 'NSF' when 'bio' then 'DFG' end";
    sqlx::query(funders).execute(&centre.db).await.unwrap();
    centre
}

async fn shares(centre: &Centre, reader: &Actor, question: Value) -> String {
    let report = usage::report(&centre.portal, reader, &asking(question)).await.unwrap();
    let groups = report.groups.iter();
    let shares =
        groups.map(|group| format!("{} {}", group.name.as_deref().unwrap_or("-"), group.amount.0));
    shares.collect::<Vec<_>>().join(", ")
}

#[sqlx::test(migrations = false)]
async fn every_grouping_adds_up_to_the_same_net_charge(db: PgPool) {
    let centre = centre_with_usage(db).await;
    for (question, expected) in [
        (json!({}), "astro 740, bio 180, dust 5"),
        (json!({"by": "user"}), "ada 560, bob 240, cy 120, di 5"),
        (json!({"by": "category"}), "research 740, startup 180, - 5"),
        (json!({"by": "funder"}), "NSF 740, DFG 180, - 5"),
        (json!({"by": "partition"}), "cpu 805, big 120"),
        (json!({"by": "month"}), "2030-01 500, 2030-02 60, 2030-04 365"),
        (json!({"measure": "gpu"}), "astro 30"),
        (json!({"from": "2030-02-01", "to": "2030-02-01"}), "bio 60"),
        (json!({"from": "2030-01-31", "to": "2030-04-10"}), "astro 500, bio 60"),
        (json!({"from": "2030-01-01", "to": "2030-01-30"}), ""),
        (json!({"from": "2030-01-01", "to": "2030-01-31"}), "astro 500"),
        (json!({"from": "2030-02-02", "to": "2030-04-11"}), "astro 240, bio 120, dust 5"),
        (json!({"from": "2030-04-12", "to": "2030-04-20"}), ""),
        (json!({"funder": "dfg", "by": "user"}), "cy 120, ada 60"),
        (json!({"category": "startup", "user": "ada"}), "bio 60"),
        (json!({"cluster": "lab", "partition": "big"}), "bio 120"),
        (json!({"project": "nothing"}), ""),
    ] {
        assert_eq!(shares(&centre, &centre.admin, question.clone()).await, expected, "{question}");
    }
    let report =
        async |question| usage::report(&centre.portal, &centre.admin, &asking(question)).await;
    for by in Grouping::ALL {
        let report = report(json!({"by": by})).await.unwrap();
        assert_eq!((report.jobs, report.amount), (5, Minutes(925)), "{by}");
    }
    assert_eq!(
        code(report(json!({"from": "2030-02-01", "to": "2030-01-31"})).await),
        "invalid_field"
    );
    assert_eq!(code(report(json!({"from": "1990-01-01"})).await), "invalid_field");

    centre.set_clock(day(2000));
    assert_eq!(report(json!({})).await.unwrap().jobs, 5, "old history opens on its own last year");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_score_turns_core_time_into_normalized_core_time(db: PgPool) {
    let centre = centre_with_usage(db).await;
    let Centre { portal, admin, .. } = &centre;
    assert_eq!(
        shares(&centre, admin, json!({"measure": "cores"})).await,
        "astro 870, bio 180, dust 5"
    );
    for (partition, score) in [("cpu", 12_500), ("big", 20_000)] {
        benchmarks::set(portal, admin, centre.partition(partition).await, Some(score))
            .await
            .unwrap();
    }
    let normalized = json!({"measure": "normalized"});
    assert_eq!(shares(&centre, admin, normalized.clone()).await, "astro 1050, bio 315, dust 6");
    assert_eq!(usage::report(portal, admin, &asking(normalized)).await.unwrap().unscored, ["gpu"]);
    let zero = benchmarks::set(portal, admin, centre.partition("gpu").await, Some(0));
    assert_eq!(code(zero.await), "invalid_field");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn readers_see_their_own_projects_and_a_funder_s_auditor_that_funder_s(db: PgPool) {
    let centre = centre_with_usage(db).await;
    let portal = &centre.portal;
    centre.person("owl", &[Role::Auditor]).await;
    let limits = "update user_roles set funder = 'DFG' where role = 'auditor';
        update projects set private_jobs = true where name = 'astro'";
    sqlx::raw_sql(limits).execute(&centre.db).await.unwrap();
    let (owl, bob) =
        (&centre.person("owl", &[Role::Auditor]).await, &centre.person("bob", &[]).await);

    assert_eq!(shares(&centre, owl, json!({"by": "funder"})).await, "DFG 180");
    assert_eq!(
        shares(&centre, owl, json!({"by": "user", "measure": "cores"})).await,
        "cy 120, ada 60"
    );
    assert_eq!(shares(&centre, owl, json!({"project": "astro"})).await, "");
    assert_eq!(reporting::funders(portal, owl).await.unwrap(), ["DFG"]);
    assert_eq!(waits::report(portal, owl, &Default::default()).await.unwrap().all.unwrap().jobs, 2);
    assert_eq!(code(utilization::report(portal, owl, &Default::default()).await), "forbidden");

    assert_eq!(shares(&centre, bob, json!({})).await, "astro 740");
    assert_eq!(shares(&centre, bob, json!({"by": "user"})).await, "- 500, bob 240");
    assert_eq!(shares(&centre, bob, json!({"user": "ada"})).await, "");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn months_that_are_over_read_the_same_from_their_digests_and_follow_a_late_job(db: PgPool) {
    let centre = centre_with_usage(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.tell(ran(Job { start: day(32), ..job(7, 100) }, 200_000, 60)).await;
    let reports = async || {
        let mut reports = Vec::new();
        for question in [
            json!({"by": "user"}),
            json!({"by": "user", "measure": "gpu"}),
            json!({"by": "user", "measure": "cores", "partition": "cpu"}),
            json!({"by": "user", "partition": "big"}),
            json!({"by": "user", "from": "2030-01-31", "to": "2030-04-10"}),
        ] {
            let usage = usage::report(portal, admin, &asking(question.clone())).await.unwrap();
            reports.push(json!([
                usage,
                waits::report(portal, admin, &asking(question)).await.unwrap()
            ]));
        }
        reports
    };
    centre.set_clock(day(140));
    let from_days = reports().await;
    reporting::upkeep(portal).await.unwrap();
    assert_eq!(centre.count("month_digests").await, 4);
    assert_eq!(reports().await, from_days);

    centre.tell(ran(Job { user: "bob", start: day(33), ..job(8, 500) }, 9, 60)).await;
    for is_digested_again in [false, true] {
        if is_digested_again {
            reporting::upkeep(portal).await.unwrap();
        }
        let by_user = shares(&centre, admin, json!({"by": "user"})).await;
        assert_eq!(by_user, "bob 740, ada 660, cy 120, di 5");
        let all = waits::report(portal, admin, &asking(json!({}))).await.unwrap().all.unwrap();
        assert_eq!((all.jobs, all.longest_seconds), (8, 200_000));
    }

    let spoil = "update month_digests set charges = '\\x00' where month = '2030-02-01'";
    sqlx::query(spoil).execute(&centre.db).await.unwrap();
    assert_eq!(
        shares(&centre, admin, json!({"by": "user"})).await,
        "ada 500, bob 240, cy 120, di 5"
    );
    let found = purser_office::audit::audit(portal, admin).await.unwrap().differences;
    assert_eq!(found, ["the month of 2030-02-01: the reports' digest is not that of its days"]);
}

#[sqlx::test(migrations = false)]
async fn refunds_shown_apart_tie_each_month_to_its_statement(db: PgPool) {
    let centre = centre_with_usage(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let astro = centre.allocation(purser_domain::AllocationId(1)).await;
    let report = async |question| usage::report(portal, admin, &asking(question)).await.unwrap();
    for (from, to, apart) in [
        ("2030-01-01", "2030-01-31", [100, 0]),
        ("2030-04-01", "2030-04-30", [0, 100]),
        ("2030-01-01", "2030-04-30", [0, 0]),
    ] {
        let question = json!({"project": "astro", "from": from, "to": to});
        let answer = report(question.clone()).await;
        let (later, earlier) =
            (answer.refunds.later_refunds, answer.refunds.refunds_of_earlier_jobs);
        assert_eq!(
            ([later.0, earlier.0], answer.groups[0].refunds),
            (apart, answer.refunds),
            "{question}"
        );
        let lines = statement(portal, admin, &astro, asking(question)).await.unwrap().lines;
        let debit = lines.iter().filter(|line| line.kind.is_debit()).map(|line| -line.amount).sum();
        assert_eq!(answer.amount + later - earlier, debit);
    }
    for by in Grouping::ALL {
        let answer = report(json!({"by": by, "to": if *by == Grouping::Month { "2030-04-30" } else { "2030-02-28" }})).await;
        assert_eq!(answer.groups[0].refunds.later_refunds, Minutes(100), "{by}");
    }
    centre.finish().await;
}
