//! Nobody decides their own case while someone else could, whichever way the credit moves.

use chrono::Duration;
use purser_accounts::run_as::run_as;
use purser_domain::scheduler::Mode;
use purser_domain::{AllocationId, JobState, Minutes, Resource, Role, RunId};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::amend::Amendment;
use purser_ledger::ledger::outage::Outage;
use purser_ledger::ledger::{allocate, amend, credit, factors, outage, overdraft, refund};
use purser_ledger::members::caps::Cap;
use purser_ledger::members::{caps, roster};
use purser_ledger::storage::readings;
use purser_ledger::storage::readings::Reading;
use purser_ledger::{clusters, projects};
use purser_platform::{Actor, Result};
use purser_testing::*;
use serde_json::{from_value, json};
use sqlx::PgPool;

/// Ada's job in `astro` has failed, inside the reservation `beam`.
struct Scene {
    centre: Centre,
    astro: AllocationId,
    bio: AllocationId,
    run: RunId,
}

impl Scene {
    async fn new(db: PgPool) -> Self {
        let centre = Centre::new(db).await;
        let (astro, bio) =
            (centre.allocate("astro", 6000).await, centre.allocate("bio", 6000).await);
        let failed = Job { start: day(99), reservation: Some("beam"), ..job(1, 10) };
        let run = run_of(centre.tell(failed.row(JobState::Failed, 0, 3600)).await);
        Self { centre, astro, bio, run }
    }

    async fn joins(&self, name: &str, is_lead: bool, role: Role) -> Actor {
        let Centre { portal, admin, .. } = &self.centre;
        roster::add_member(portal, admin, "astro", name, is_lead).await.unwrap();
        self.centre.person(name, &[role]).await
    }

    /// Tries each direct way of favouring `astro`, and returns the outcome of each.
    async fn favours(&self, by: &Actor) -> Vec<(&'static str, &'static str)> {
        let (Self { astro, bio, run, .. }, portal, some) =
            (self, &self.centre.portal, &movement(1));
        let change = |ends_at, category: Option<&str>| Amendment {
            ends_at,
            category: category.map(str::to_owned),
            reason: "Because".to_owned(),
        };
        let gpu = NewAllocation {
            resource: Resource::Gpu,
            category: "startup".into(),
            ..year("astro", 1)
        };
        let cheaper = json!({"cluster": CLUSTER, "subject": "partition", "name": "cpu", "factor": 500, "valid_from": day(0)});
        let cheaper = from_value(cheaper).unwrap();
        let outcomes: [(_, Result<()>); 13] = [
            ("grant", credit::grant(portal, by, *astro, some).await),
            ("transfer in", credit::transfer(portal, by, (*bio, *astro), some).await),
            ("transfer out", credit::transfer(portal, by, (*astro, *bio), some).await),
            ("overdraft", overdraft::grant(portal, by, *astro, day(110), some).await),
            ("refund", refund::refund(portal, by, *run, some).await),
            ("later end", amend::amend(portal, by, *astro, &change(Some(day(400)), None)).await),
            ("category", amend::amend(portal, by, *astro, &change(None, Some("startup"))).await),
            ("allocation", allocate::create(portal, by, &gpu).await.map(drop)),
            ("exemption", projects::describe(portal, by, "astro", None, true).await),
            (
                "observing",
                clusters::set_mode(portal, by, CLUSTER, Some("astro"), Mode::Observe).await,
            ),
            ("repricing", factors::set(portal, by, &cheaper, true).await),
            (
                "free jobs",
                factors::mark_reservation_paid(portal, by, CLUSTER, "beam", day(98)..day(100))
                    .await,
            ),
            ("past end", amend::amend(portal, by, *astro, &change(Some(day(50)), None)).await),
        ];
        outcomes
            .map(|(way, result)| (way, result.map_or_else(|error| error.code(), |()| "done")))
            .into()
    }

    async fn expect(&self, by: &Actor, outcome: &str) {
        let mut others = self.favours(by).await;
        others.retain(|favour| favour.1 != outcome);
        assert_eq!(others, [], "{}", by.name);
    }
}

#[sqlx::test(migrations = false)]
async fn no_way_is_open_to_a_lead_a_member_or_whoever_runs_as_another(db: PgPool) {
    let scene = Scene::new(db).await;
    let (centre, portal) = (&scene.centre, &scene.centre.portal);
    let mia = centre.person("mia", &[Role::Manager]).await;
    let (max, boss) = (
        scene.joins("max", true, Role::Manager).await,
        scene.joins("boss", false, Role::Admin).await,
    );
    for actor in [&max, &boss, &run_as(portal, &boss, "mia", "test", true).await.unwrap()] {
        scene.expect(actor, "forbidden").await;
    }
    assert_eq!(centre.figures(scene.astro).await, [6000, 0, 600]);

    purser_ledger::members::roster::remove(portal, &max, "astro", "max").await.unwrap();
    scene.expect(&centre.person("max", &[Role::Manager]).await, "forbidden").await;

    credit::take_back(portal, &max, scene.astro, &movement(1)).await.unwrap();
    credit::grant(portal, &max, scene.bio, &movement(1)).await.unwrap();
    scene.expect(&mia, "done").await;
    assert_eq!(centre.count("journal where action ->> 'kind' = 'own_case_decided'").await, 0);
    scene.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn where_nobody_is_without_a_stake_the_one_with_the_least_decides_on_the_record(db: PgPool) {
    let scene = Scene::new(db).await;
    let (centre, portal) = (&scene.centre, &scene.centre.portal);
    let max = scene.joins("max", true, Role::Manager).await;
    centre.person("gone", &[Role::Manager]).await;
    sqlx::query("update users set retired = true where name = 'gone'")
        .execute(&centre.db)
        .await
        .unwrap();
    credit::grant(portal, &max, scene.astro, &movement(1)).await.unwrap();
    let noted = centre.messages("select action from journal order by id desc limit 1").await;
    assert_eq!(noted, ["Decided a case of their own, as nobody else could: astro"]);

    let mia = scene.joins("mia", false, Role::Manager).await;
    scene.expect(&max, "forbidden").await;
    scene.expect(&mia, "done").await;
    scene.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_colleague_refunds_ones_own_job_also_after_an_outage_or_leaving_the_project(db: PgPool) {
    let scene = Scene::new(db).await;
    let (centre, portal) = (&scene.centre, &scene.centre.portal);
    let other = Job { start: day(99), account: "bio", user: "bo", ..job(2, 1) };
    centre.tell(other.row(JobState::Failed, 0, 3600)).await;
    let mia = centre.person("mia", &[Role::Manager]).await;
    purser_ledger::members::roster::remove(portal, &mia, "astro", "ada").await.unwrap();
    let ada = centre.person("ada", &[Role::Helpdesk]).await;
    assert_eq!(code(refund::refund(portal, &ada, scene.run, &movement(1)).await), "forbidden");

    let cut = Outage {
        cluster: CLUSTER.to_owned(),
        partition: None,
        starts_at: day(99),
        ends_at: day(99) + Duration::hours(1),
        completed_too: false,
        reason: "Power cut".to_owned(),
    };
    let done =
        outage::refund(portal, &centre.person("ada", &[Role::Manager]).await, &cut).await.unwrap();
    assert_eq!([&done.projects[0].project, &done.left_to_others[0].project], ["bio", "astro"]);
    assert_eq!(
        [centre.figures(scene.astro).await[2], centre.figures(scene.bio).await[2]],
        [600, 0]
    );
    assert_eq!(
        outage::refund(portal, &mia, &cut).await.unwrap().total(&Default::default()),
        "10 hours of CPU"
    );
    scene.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_sends_their_projects_readings_but_lowers_none(db: PgPool) {
    let scene = Scene::new(db).await;
    let centre = &scene.centre;
    let storage = NewAllocation { resource: Resource::Storage, ..year("astro", 100_000) };
    let storage = centre.try_allocate(storage).await.unwrap();
    let (max, mia) = (
        scene.joins("max", true, Role::Manager).await,
        centre.person("mia", &[Role::Manager]).await,
    );
    for (actor, gib, rejected, charged) in [(&max, 2, 0, 2), (&max, 1, 1, 2), (&mia, 1, 0, 1)] {
        let reading = json!({"project": "astro", "file_system": "work", "day": day(99).date_naive(), "used_bytes": gib * purser_ledger::storage::BYTES_IN_A_GIB});
        let reading: Reading = from_value(reading).unwrap();
        let recorded = readings::record(&centre.portal, actor, vec![reading]).await.unwrap();
        assert_eq!(
            (recorded.rejected.len(), centre.figures(storage).await[2]),
            (rejected, charged * 1440)
        );
    }
    scene.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn only_a_cap_that_one_gave_oneself_is_ones_own_to_lift(db: PgPool) {
    let scene = Scene::new(db).await;
    let (centre, lea) = (&scene.centre, scene.joins("lea", true, Role::Auditor).await);
    let max = scene.joins("max", false, Role::Manager).await;
    let set = async |by, user, cap: Option<i64>| {
        let cap = Cap { cap: cap.map(Minutes), share_basis_points: None };
        caps::set(&centre.portal, by, scene.astro, user, cap).await.is_ok()
    };
    for (step, (by, user, cap, is_allowed)) in [
        (&lea, Some("lea"), Some(10), true),
        (&lea, Some("lea"), None, true),
        (&max, Some("lea"), Some(100), true),
        (&lea, Some("lea"), Some(50), true),
        (&lea, Some("lea"), Some(51), false),
        (&lea, Some("lea"), None, false),
        (&lea, None, Some(100), true),
        (&max, Some("max"), None, false),
        (&max, None, Some(200), false),
        (&lea, Some("max"), None, true),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(set(by, user, cap).await, is_allowed, "step {step}");
    }
    scene.centre.finish().await;
}
