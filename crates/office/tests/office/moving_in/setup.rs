use purser_domain::snapshot::{Share, Snapshot};
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::refund;
use purser_office::setup::{self, SetupStep, comparison};
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn each_step_checks_itself_or_is_dismissed(db: PgPool) {
    let centre = Centre::empty(db.clone()).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let settled = async || {
        let steps = setup::steps(portal, admin).await.unwrap().into_iter();
        Vec::from_iter(
            steps
                .filter(|status| status.is_done || status.is_dismissed)
                .map(|status| status.step.as_str()),
        )
    };
    assert_eq!(settled().await, [""; 0]);
    let working = Centre::new(db).await;
    working.allocate("astro", 100).await;
    working.tell(job(1, 1).completed(60)).await;
    setup::dismiss(portal, admin, SetupStep::Mail, true).await.unwrap();
    assert_eq!(
        settled().await,
        ["jobs", "allocations", "partitions", "mail", "observing", "enforcing"]
    );
    working.finish().await;
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn differences_from_slurm_add_up_and_missing_jobs_stand_out(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.allocate("astro", 50_000).await;
    let week_old = |id, account| {
        Job { start: day(93) - chrono::Duration::minutes(30), account, ..job(id, 100) }
            .completed(3600)
    };
    refund::refund(portal, admin, run_of(centre.tell(week_old(1, "astro")).await), &movement(500))
        .await
        .unwrap();
    centre.tell(week_old(2, "bio")).await;
    let share = |account: &str, minutes: i64| Share {
        account: account.to_owned(),
        raw_usage: minutes * 60,
        ..Share::default()
    };
    let shares = Some(vec![share("astro", 3000), share("bio", 9000)].into());
    snapshots::record(
        portal,
        admin,
        CLUSTER,
        Snapshot { taken_at: day(100), shares, ..Snapshot::default() },
    )
    .await
    .unwrap();

    let found = comparison::compare(portal, admin, CLUSTER).await.unwrap();
    let figures = found.accounts.iter().map(|one| {
        (
            &*one.account,
            one.purser.0,
            Vec::from_iter(one.differences.iter().map(|line| line.amount.0)),
            one.unexplained.0,
            one.agrees,
        )
    });
    assert_eq!(
        Vec::from_iter(figures),
        [("bio", 0, vec![6000, -3000], 6000, false), ("astro", 5500, vec![500, -3000], 0, true)]
    );
    let refused =
        found.refused_tomorrow.iter().map(|one| (&*one.project, one.users.join(","), one.reason));
    assert_eq!(
        Vec::from_iter(refused),
        [("bio", "ada".to_owned(), "No allocation covers its jobs tomorrow")]
    );
    centre.finish().await;
}
