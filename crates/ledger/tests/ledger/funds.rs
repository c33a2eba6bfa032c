//! Whose credit a job draws on: several allocations at once, those of parent accounts, and wckeys.

use futures_util::future::join_all;
use purser_domain::{Minutes, Role};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::pass_down::{self, Share};
use purser_ledger::ledger::report::RunReport;
use purser_ledger::ledger::{amend, balances, credit, refund};
use purser_ledger::members::{caps, roster};
use purser_ledger::organisations::edit::{self, Placement};
use purser_ledger::queries::usage::{self, Scope};
use purser_ledger::queries::{allocations, job as job_record, jobs, refusals, statement};
use purser_ledger::{organisations, projects};
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

const TREE: [(&str, &str); 5] = [
    ("astro", "physics"),
    ("bio", "physics"),
    ("physics", "science"),
    ("chem", "science"),
    ("science", "root"),
];

fn of(account: &'static str, id: i64, billing: i64) -> Job {
    Job { account, ..job(id, billing) }
}

#[sqlx::test(migrations = false)]
async fn a_parent_pays_in_whatever_order_the_tree_the_credit_and_the_job_arrive(db: PgPool) {
    let centre = Centre::new(db).await;
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for ((id, order), lab) in (1..).zip(orders).zip(["a", "b", "c", "d", "e", "f"]) {
        let (department, mut pot) = (format!("dept-{lab}"), None);
        for step in order {
            match step {
                0 => centre.nest(&[(lab, &department)]).await,
                1 => pot = Some(centre.allocate(&department, 60_000).await),
                _ => _ = centre.tell(of(lab, id, 10).completed(3600)).await,
            }
        }
        assert_eq!(centre.figures(pot.unwrap()).await, [60_000, 0, 600], "{order:?}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn only_the_nearest_account_with_an_allocation_pays_and_none_for_an_exempt_project(
    db: PgPool,
) {
    let centre = Centre::new(db).await;
    centre.nest(&TREE).await;
    let [science, physics, bio] = [
        centre.allocate("science", 1000).await,
        centre.allocate("physics", 100).await,
        centre.allocate("bio", 10).await,
    ];
    for (id, account, payer) in [(1, "chem", science), (2, "astro", physics), (3, "bio", bio)] {
        assert_eq!(payer_of(centre.tell(of(account, id, 1).hold(10)).await), Some(payer));
    }
    assert!(refusal_of(centre.tell(of("bio", 4, 1).hold(1)).await).ends_with("0 < 1"));
    assert!(refusal_of(centre.tell(of("astro", 5, 1).hold(91)).await).ends_with("90 < 91"));
    let told = balances::balances(&centre.portal, &centre.admin, CLUSTER).await.unwrap();
    assert_eq!(
        Vec::from_iter(told.accounts["bio"].allocations.iter().map(|one| one.id)),
        [bio, physics, science]
    );

    projects::describe(&centre.portal, &centre.admin, "chem", None, true).await.unwrap();
    assert_eq!(payer_of(centre.tell(of("chem", 6, 1).hold(5000)).await), None);
    assert_eq!(centre.figures(science).await, [1000, 0, 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_move_takes_only_the_jobs_since_its_day_to_the_new_parent(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.nest(&[("astro", "physics"), ("paint", "arts")]).await;
    let [physics, arts] =
        [centre.allocate("physics", 1000).await, centre.allocate("arts", 1000).await];
    let early = run_of(centre.tell(Job { start: day(49), ..job(1, 7) }.completed(60)).await);
    centre.tell(Job { start: day(50), ..job(2, 20) }.hold(10)).await;
    let to = Placement { parent: Some("arts".to_owned()), since: Some(day(50).date_naive()) };
    edit::move_project(&centre.portal, &centre.admin, "astro", &to).await.unwrap();
    assert_eq!(
        [centre.figures(physics).await, centre.figures(arts).await],
        [[1000, 0, 7], [1000, 200, 0]]
    );

    refund::refund(&centre.portal, &centre.admin, early, &movement(2)).await.unwrap();
    assert_eq!(centre.figures(physics).await, [1000, 0, 5]);
    let nowhere = Placement { parent: None, since: Some(organisations::BEGINNING) };
    edit::move_project(&centre.portal, &centre.admin, "astro", &nowhere).await.unwrap();
    assert_eq!(centre.figures(physics).await, [1000, 0, 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn simultaneous_holds_of_siblings_never_overdraw_their_pot(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.nest(&TREE).await;
    let pot = centre.allocate("science", 100).await;
    let servers = centre.servers(4).await;
    let accounts = ["astro", "bio", "chem", "physics", "science"].into_iter().cycle();
    let holds = (1..=60)
        .zip(accounts)
        .zip(servers.iter().cycle())
        .map(|((id, account), server)| server.tell(of(account, id, 1).hold(7)));
    assert_eq!(join_all(holds).await.iter().filter(|outcome| is_accepted(outcome)).count(), 14);
    assert_eq!(centre.figures(pot).await, [100, 98, 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_job_takes_the_first_that_fits_stays_there_and_says_why(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let allowance = centre.allocate_ranked("astro", 500, 2, &[]).await;
    let grant = centre.allocate_ranked("astro", 100, 1, &[]).await;
    let urgent = centre.allocate_ranked("astro", 50, 1, &["Urgent"]).await;
    assert_eq!(code(centre.try_allocate(year("astro", 1)).await), "overlapping_allocation");

    assert_eq!(payer_of(centre.tell(job(1, 1).hold(80)).await), Some(grant));
    let second = centre.tell(job(2, 1).hold(80)).await;
    assert_eq!(payer_of(second), Some(allowance));
    assert_eq!(
        payer_of(centre.tell(Job { qos: Some("urgent"), ..job(3, 1) }.hold(20)).await),
        Some(urgent)
    );
    assert!(refusal_of(centre.tell(job(4, 1).hold(430)).await).ends_with("420 < 430"));

    credit::grant(portal, admin, grant, &movement(1000)).await.unwrap();
    centre.allocate_ranked("astro", 1000, 0, &[]).await;
    assert_eq!(payer_of(centre.tell(job(2, 1).completed(600)).await), Some(allowance));
    assert_eq!(payer_of(centre.tell(job(1, 1).completed(600_000)).await), Some(grant));
    let order = |rank| amend::OrderOfUse { rank, name: Some("fund 1".to_owned()) };
    assert_eq!(
        code(amend::reorder(portal, admin, grant, &order(2)).await),
        "overlapping_allocation"
    );
    amend::reorder(portal, admin, grant, &order(3)).await.unwrap();
    assert_eq!(centre.figures(grant).await[2], 10_000);
    let paid_by = job_record::get(portal, admin, run_of(second)).await.unwrap().paid_by.unwrap();
    assert_eq!(paid_by.passed_over, [grant]);
    assert!(paid_by.why.unwrap().contains("too little left in fund 1"));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_ladder_lets_a_job_past_an_award_only_once_the_others_are_spent(db: PgPool) {
    let centre = Centre::new(db).await;
    centre
        .apply("[[ladder]]\nname = 'Overrun'\n[[ladder.step]]\nat = '200%'\njobs = 'refuse'")
        .await;
    let [first, second] = [
        centre.allocate_ranked("astro", 100, 1, &[]).await,
        centre.allocate_ranked("astro", 100, 2, &[]).await,
    ];
    for (id, payer) in [(1, first), (2, second), (3, first), (4, second)] {
        assert_eq!(payer_of(centre.tell(job(id, 1).hold(90)).await), Some(payer));
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn imported_jobs_choose_by_rank_and_start_even_after_the_period(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.set_clock(day(400));
    let allowance = centre.allocate_ranked("astro", 100, 2, &[]).await;
    for (id, billing) in [(3, 50), (1, 60), (2, 60), (4, 40)] {
        centre.tell(Job { start: day(id), ..job(id, billing) }.completed(60)).await;
    }
    let grant = centre.allocate_ranked("astro", 100, 1, &[]).await;
    assert_eq!([centre.figures(grant).await[2], centre.figures(allowance).await[2]], [100, 110]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_member_sees_the_shared_balance_but_nothing_of_a_sibling(db: PgPool) {
    let centre = Centre::new(db).await;
    let portal = &centre.portal;
    centre.nest(&TREE).await;
    let pot = centre.allocate("physics", 100).await;
    let theirs = Job { user: "bo", ..of("bio", 1, 1) };
    centre.tell(theirs.hold(60)).await;
    centre.tell(Job { id: 2, ..theirs }.completed(600)).await;
    centre.tell(job(3, 1).completed(300)).await;
    centre.tell(job(4, 1).hold(50)).await;
    let (ada, outsider) =
        (&centre.person("ada", &[]).await, &centre.member("chem", "cy", false).await);

    let filter = allocations::Filter { inherited: true, mine: true, ..Default::default() };
    let shared =
        allocations::list(portal, ada, &filter, &Paging::default()).await.unwrap().items.remove(0);
    assert_eq!(allocations::get(portal, ada, pot).await.unwrap().balance, Minutes(25));
    assert_eq!(code(allocations::get(portal, outsider, pot).await), "not_found");
    assert_eq!(
        code(statement::statement(portal, ada, &shared, Default::default()).await),
        "not_found"
    );
    assert_eq!(code(caps::totals(portal, ada, pot).await), "not_found");
    let parts = usage::by_project(portal, ada, &shared).await.unwrap();
    assert_eq!(
        Vec::from_iter(parts.iter().map(|part| (
            part.project.as_deref(),
            part.debit.0,
            part.held.0
        ))),
        [(None, 10, 60), (Some("astro"), 5, 0)]
    );
    let users = async |who| {
        Vec::from_iter(
            usage::by_user(portal, who, Scope::Allocation(&shared), Default::default())
                .await
                .unwrap()
                .users
                .into_iter()
                .map(|row| row.user),
        )
    };
    assert_eq!([users(ada).await, users(&centre.admin).await], [vec!["ada"], vec!["bo", "ada"]]);
    let paid = jobs::Filter { allocation: Some(pot), ..Default::default() };
    for (who, count) in [(ada, 1), (&centre.admin, 3), (outsider, 0)] {
        assert_eq!(
            jobs::list(portal, who, &paid, &Paging::default()).await.unwrap().items.len(),
            count
        );
    }
    centre.tell(Job { user: "al", ..job(5, 1) }.hold(3)).await;
    let seen = usage::by_user(portal, ada, Scope::Allocation(&shared), Default::default())
        .await
        .unwrap()
        .users;
    assert_eq!(
        Vec::from_iter(seen.iter().map(|row| (&*row.user, row.held.0))),
        [("ada", 0), ("al", 3)]
    );
    let (refusal, holders) = refusals::get(portal, ada, 1.into()).await.unwrap();
    assert_eq!((refusal.held, holders.len()), (Minutes(60), 0));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_head_passes_credit_down_once_and_not_to_their_own_project(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.nest(&TREE).await;
    centre.person("boss", &[Role::Manager]).await;
    let [science, physics] =
        [centre.allocate("science", 100).await, centre.allocate("physics", 100).await];
    centre.tell(Job { start: day(99), ..job(1, 10) }.completed(60)).await;
    centre.member("bio", "hedy", false).await;
    let department = organisations::list(portal, admin)
        .await
        .unwrap()
        .into_iter()
        .find(|one| one.name == "physics")
        .unwrap();
    edit::set_head(portal, admin, department.id, "hedy", true).await.unwrap();
    let (hedy, clerk) =
        (&centre.person("hedy", &[]).await, &centre.member("physics", "clerk", true).await);
    let share = |project: &str, minutes, key: &str| Share {
        project: project.to_owned(),
        movement: credit::Movement { retry_key: Some(key.to_owned()), ..movement(minutes) },
    };

    for (who, from, project, minutes, refusal) in [
        (hedy, physics, "bio", 1, "forbidden"),
        (hedy, physics, "chem", 1, "invalid_field"),
        (hedy, physics, "astro", 91, "insufficient_credit"),
        (hedy, science, "astro", 1, "not_found"),
        (clerk, physics, "astro", 1, "forbidden"),
    ] {
        assert_eq!(
            code(pass_down::pass_down(portal, who, from, &share(project, minutes, "no")).await),
            refusal
        );
    }
    let own = pass_down::pass_down(portal, hedy, physics, &share("astro", 30, "a")).await.unwrap();
    for key in ["a", "b"] {
        assert_eq!(
            pass_down::pass_down(portal, hedy, physics, &share("astro", 30, key)).await.unwrap(),
            own
        );
    }
    assert_eq!(
        [centre.figures(physics).await, centre.figures(own).await],
        [[40, 0, 10], [60, 0, 0]]
    );
    assert!(refusal_of(centre.tell(job(2, 1).hold(61)).await).ends_with("60 < 61"));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_gives_nothing_to_a_pot_that_their_own_project_draws_on(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.nest(&TREE).await;
    let pot = centre
        .try_allocate(NewAllocation {
            starts_at: day(-9000),
            ends_at: day(9000),
            ..year("physics", 100)
        })
        .await
        .unwrap();
    centre.person("other", &[Role::Manager]).await;
    centre.member("astro", "boss", false).await;
    centre.member("loose", "boss", false).await;
    let boss = &centre.person("boss", &[Role::Manager]).await;
    assert_eq!(code(credit::grant(&centre.portal, boss, pot, &movement(1)).await), "forbidden");
    let under = Placement { parent: Some("physics".to_owned()), since: None };
    assert_eq!(code(edit::move_project(&centre.portal, boss, "loose", &under).await), "forbidden");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn runs_stay_with_their_wckeys_project_after_the_rule_is_removed(db: PgPool) {
    let centre = Centre::new(db).await;
    let [astro, paygo] = [centre.allocate("astro", 100).await, centre.allocate("paygo", 100).await];
    centre.apply("wckey_accounts = ['paygo']").await;
    centre.member("astro", "ada", false).await;
    let tell = async |report| {
        payer_of(centre.tell(RunReport { wckey: Some("astro".to_owned()), ..report }).await)
    };
    assert_eq!(tell(of("paygo", 1, 1).completed(60)).await, Some(astro));
    assert_eq!(tell(of("paygo", 2, 1).hold(10)).await, Some(astro));

    centre.apply("").await;
    centre.apply("outputs = true").await;
    for (id, payer) in [(1, astro), (2, astro), (3, paygo)] {
        assert_eq!(tell(of("paygo", id, 1).completed(60)).await, Some(payer), "job {id}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_wckey_names_the_project_only_under_a_shared_account_and_for_its_members(db: PgPool) {
    let centre = Centre::new(db).await;
    let [astro, bio] = [centre.allocate("astro", 100).await, centre.allocate("bio", 100).await];
    centre.apply("wckey_accounts = ['paygo']").await;
    centre.member("astro", "ada", false).await;
    let with = async |wckey: &str, report| {
        centre.tell(RunReport { wckey: Some(wckey.to_owned()), ..report }).await
    };

    assert_eq!(payer_of(with("*Astro", of("paygo", 1, 1).hold(10)).await), Some(astro));
    for (id, wckey) in [(2, "bio"), (3, "no such\0project"), (4, "")] {
        assert!(
            refusal_of(with(wckey, of("paygo", id, 1).hold(10)).await)
                .starts_with("No current allocation")
        );
    }
    assert_eq!(payer_of(with("astro", of("bio", 5, 1).hold(10)).await), Some(bio));
    // The end may lack the wckey, or be the first to bring it, or come after its user has left.
    assert_eq!(payer_of(centre.tell(of("paygo", 1, 1).completed(60)).await), Some(astro));
    assert_eq!(payer_of(centre.tell(of("paygo", 6, 1).completed(60)).await), None);
    assert_eq!(payer_of(with("astro", of("paygo", 6, 1).completed(60)).await), Some(astro));
    roster::remove(&centre.portal, &centre.admin, "astro", "ada").await.unwrap();
    let began = Job { start: day(-9000), ..of("paygo", 7, 1) };
    with("astro", began.completed(60)).await;
    assert_eq!(centre.usage_by_user("astro").await["ada"], 3);
    centre.finish().await;
}
