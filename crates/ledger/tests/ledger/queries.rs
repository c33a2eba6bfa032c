//! Statements and lists.

use purser_domain::{EntryKind, Minutes};
use purser_ledger::ledger::allocate::{Cutover, NewAllocation};
use purser_ledger::ledger::amend::{Amendment, amend};
use purser_ledger::ledger::credit;
use purser_ledger::queries::allocations::Order;
use purser_ledger::queries::{allocations, jobs, statement};
use purser_platform::days::Days;
use purser_platform::paging::Paging;
use purser_platform::tasks;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn a_statement_leads_from_its_opening_to_its_closing_balance(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1000).await;
    for (id, start) in [(1, 10), (2, 95), (3, 96), (4, 101)] {
        centre.tell(Job { start: day(start), ..job(id, 1) }.completed(600)).await;
    }
    credit::grant(&centre.portal, &centre.admin, astro, &movement(50)).await.unwrap();
    centre.set_clock(day(400));
    tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
    centre.tell(Job { start: day(364), ..job(5, 1) }.completed(600)).await;

    let allocation = centre.allocation(astro).await;
    let days = Days { from: Some(day(90).date_naive()), to: None };
    let statement = statement::statement(&centre.portal, &centre.admin, &allocation, days)
        .await
        .unwrap()
        .by_month();
    let lines: Vec<_> =
        statement.lines.iter().map(|line| (line.kind, line.amount.0, line.balance.0)).collect();
    use EntryKind::{Charge, Expiry, Grant};
    assert_eq!(
        lines,
        [
            (Charge, -20, 970),
            (Grant, 50, 1020),
            (Charge, -10, 1010),
            (Charge, -10, 1000),
            (Expiry, -1000, 0)
        ]
    );
    assert_eq!((statement.opening.0, statement.closing.0), (990, 0));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn pages_of_jobs_miss_and_repeat_nothing_and_hide_other_projects(db: PgPool) {
    let centre = Centre::new(db).await;
    for id in 1..=9 {
        let account = if id == 5 { "bio" } else { "astro" };
        let user = if id == 5 { "bo" } else { "ada" };
        let mut report = Job { account, user, start: day(id / 4), ..job(id, 1) }.completed(60);
        report.facts.details.label = (id > 6).then(|| format!("7_{id}"));
        centre.tell(report).await;
    }
    let ada = centre.person("ada", &[]).await;
    let all = async |filter: jobs::Filter| {
        let (mut ids, mut paging) = (Vec::new(), Paging::first(3));
        loop {
            let page = jobs::list(&centre.portal, &ada, &filter, &paging).await.unwrap();
            ids.extend(page.items.iter().map(|job| job.job));
            paging.cursor = page.next;
            if paging.cursor.is_none() {
                return ids;
            }
        }
    };
    let text = |text: &str| Some(text.to_owned());
    let second_day = Some(day(1).date_naive());
    assert_eq!(all(Default::default()).await, [9, 8, 7, 6, 4, 3, 2, 1]);
    assert_eq!(
        all(jobs::Filter { from: second_day, to: second_day, ..Default::default() }).await,
        [7, 6, 4]
    );
    assert_eq!(all(jobs::Filter { job: text("7"), ..Default::default() }).await, [9, 8, 7]);
    assert_eq!(all(jobs::Filter { job: text("7_8"), ..Default::default() }).await, [8]);
    assert_eq!(all(jobs::Filter { project: text("bio"), ..Default::default() }).await, [0; 0]);
    assert_eq!(all(jobs::Filter { user: text("nobody"), ..Default::default() }).await, [0; 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn allocations_sort_by_what_is_nearly_spent_expiring_or_idle(db: PgPool) {
    let centre = Centre::new(db).await;
    for (id, (account, ends, last_job, minutes)) in
        (1..).zip([("a", 300, 99, 10), ("b", 200, 50, 90), ("c", 101, 70, 50)])
    {
        centre
            .try_allocate(NewAllocation { ends_at: day(ends), ..year(account, 100) })
            .await
            .unwrap();
        centre
            .tell(Job { account, start: day(last_job), ..job(id, 1) }.completed(minutes * 60))
            .await;
    }
    for (order, expected) in [
        (Order::Project, "abc"),
        (Order::Spent, "bca"),
        (Order::Expiring, "cba"),
        (Order::Idle, "bca"),
    ] {
        let filter = allocations::Filter { sort: Some(order), ..Default::default() };
        let found = allocations::list(&centre.portal, &centre.admin, &filter, &Paging::default())
            .await
            .unwrap();
        assert_eq!(
            found.items.into_iter().map(|allocation| allocation.project).collect::<String>(),
            expected,
            "{order}"
        );
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn refused_runs_can_be_listed_alone(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 100).await;
    centre.tell(job(1, 1).completed(60)).await;
    for refused in [job(2, 1), Job { user: "bo", ..job(3, 1) }] {
        centre.tell(refused.hold(500)).await;
        centre.tell(refused.denied()).await;
    }
    let listed = async |user: Option<&str>| {
        let filter =
            jobs::Filter { denied: true, user: user.map(Into::into), ..Default::default() };
        let found = jobs::list(&centre.portal, &centre.admin, &filter, &Paging::default()).await;
        Vec::from_iter(found.unwrap().items.iter().map(|job| job.job))
    };
    assert_eq!((listed(None).await, listed(Some("ada")).await), (vec![3, 2], vec![2]));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_statement_has_earlier_usage_before_the_cutover_and_no_expiry_once_extended(db: PgPool) {
    let centre = Centre::new(db).await;
    let Centre { portal, admin, .. } = &centre;
    let cutover = Some(Cutover { at: day(50), spent: Minutes(300) });
    let id = centre.try_allocate(NewAllocation { cutover, ..year("astro", 1000) }).await.unwrap();
    let lines_after_ending_on = async |end| {
        let change = Amendment { ends_at: Some(day(end)), category: None, reason: "Why".into() };
        amend(portal, admin, id, &change).await.unwrap();
        let allocation = centre.allocation(id).await;
        let whole =
            statement::statement(portal, admin, &allocation, Days::default()).await.unwrap();
        let number = |date: chrono::NaiveDate| (date - day(0).date_naive()).num_days();
        Vec::from_iter(whole.lines.iter().map(|line| (number(line.to), line.kind, line.balance.0)))
    };
    use EntryKind::{Expiry, Grant, Opening};
    let before = [(0, Grant, 1000), (49, Opening, 700)];
    assert_eq!(lines_after_ending_on(80).await, [before[0], before[1], (79, Expiry, 0)]);
    assert_eq!(lines_after_ending_on(90).await, [before[0], before[1], (89, Expiry, 0)]);
    assert_eq!(lines_after_ending_on(200).await, before);
    centre.finish().await;
}
