use purser_accounts::run_as::run_as;
use purser_domain::snapshot::QueuedJob;
use purser_ledger::clusters::queue;
use purser_ledger::ledger::credit::Movement;
use purser_ledger::ledger::refund;
use purser_ledger::queries::usage::Scope;
use purser_ledger::queries::{
    allocations, entries, holds, job as one_job, jobs, refusals, statement, usage,
};
use purser_platform::Power;
use purser_platform::paging::Paging;

use super::*;

#[sqlx::test(migrations = false)]
async fn a_class_hides_its_members_jobs_from_one_another_on_every_path(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, astro, lea) =
        (&centre.portal, centre.allocate("astro", 1000).await, class(&centre).await);
    let ended = run_of(centre.tell(job(1, 1).completed(600)).await);
    centre.tell(job(2, 1).hold(900)).await;
    centre.tell(job(3, 1).hold(900)).await;
    centre.tell(Job { user: "bo", ..job(4, 1) }.hold(900)).await;
    let waiting = QueuedJob { user: "ada".into(), account: "astro".into(), ..QueuedJob::default() };
    let snapshot =
        Snapshot { taken_at: day(100), queue: Some(vec![waiting].into()), ..Snapshot::default() };
    snapshots::record(portal, &centre.admin, CLUSTER, snapshot).await.unwrap();

    let paths_that_show_ada = async |name: &str| {
        let (actor, all) = (&centre.person(name, &[]).await, &Paging::default());
        let (allocation, days) = (centre.allocation(astro).await, Default::default());
        let refused = refusals::list(portal, actor, &Default::default(), all).await.unwrap().items;
        let shown = [
            format!("{:?}", jobs::list(portal, actor, &Default::default(), all).await),
            format!("{:?}", one_job::get(portal, actor, ended).await),
            format!("{:?}", holds::list(portal, actor, &Default::default(), all).await),
            format!("{refused:?}"),
            format!("{:?}", refusals::get(portal, actor, refused[0].id).await),
            format!(
                "{:?}",
                usage::by_user(portal, actor, Scope::Allocation(&allocation), days).await
            ),
            format!(
                "{:?}",
                usage::by_day(portal, actor, Scope::Allocation(&allocation), days).await
            ),
            format!("{:?}", statement::statement(portal, actor, &allocation, days).await),
            format!("{:?}", caps::totals(portal, actor, astro).await),
            format!("{:?}", queue::queue(portal, actor, CLUSTER, &Default::default(), all).await),
        ];
        shown.iter().filter(|text| text.contains("\"ada\"")).count()
    };
    let refund = Movement { amount: Minutes(1), reason: "ada".into(), retry_key: None };
    refund::refund(portal, &centre.admin, ended, &refund).await.unwrap();
    assert_eq!(paths_that_show_ada("bo").await, 10);
    roster::hide_jobs(portal, &lea, "astro", true).await.unwrap();
    assert_eq!(
        [
            paths_that_show_ada("bo").await,
            paths_that_show_ada("ada").await,
            paths_that_show_ada("lea").await
        ],
        [0, 10, 10]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_funders_auditor_reads_that_funders_projects_and_nothing_else(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin, all) = (&centre.portal, &centre.admin, &Paging::default());
    let (astro, bio) = (centre.allocate("astro", 1000).await, centre.allocate("bio", 1000).await);
    for (id, user, account) in [(1, "ada", "astro"), (2, "bo", "astro"), (3, "bo", "bio")] {
        centre.tell(Job { user, account, ..job(id, 1) }.completed(60)).await;
    }
    projects::set_funding(portal, admin, "astro", Some("Acorn Foundation"), None).await.unwrap();
    centre.person("owl", &[Role::Auditor]).await;
    sqlx::query("update user_roles set funder = 'acorn foundation'")
        .execute(&centre.db)
        .await
        .unwrap();
    let owl = &run_as(portal, admin, "owl", "test", false).await.unwrap();

    assert!(allocations::get(portal, owl, astro).await.is_ok());
    assert_eq!(code(allocations::get(portal, owl, bio).await), "not_found");
    assert_eq!(jobs::list(portal, owl, &Default::default(), all).await.unwrap().items.len(), 2);
    let entries = entries::list(portal, owl, all).await.unwrap().items;
    assert_eq!(entries.iter().map(|entry| entry.allocation).collect::<Vec<_>>(), [astro; 3]);
    assert!(!owl.can(Power::ReadAllProjects) && !owl.can(Power::Audit));
    assert!(run_as(portal, owl, "ada", "test", false).await.is_ok());
    assert_eq!(code(run_as(portal, owl, "bo", "test", false).await), "not_found");
    centre.finish().await;
}
