use futures_util::future::join_all;
use purser_accounts::run_as::run_as;
use purser_domain::Resource;
use purser_domain::plan::Hardware;
use purser_domain::request::RequestKind::{Project, Renewal, Supplement};
use purser_domain::request::RequestState;
use purser_ledger::clusters::partitions;
use purser_ledger::clusters::partitions::Description;
use purser_ledger::ledger::categories;
use purser_ledger::members::roster;
use purser_office::requests::decide::{Decision, Decisions, Objection};
use purser_office::requests::evidence;

use super::*;

#[sqlx::test(migrations = false)]
async fn of_simultaneous_decisions_exactly_one_counts(db: PgPool) {
    let office = Office::new(db).await;
    let (id, other) =
        (office.supplement(600).await, office.centre.person("mia", &[Role::Manager]).await);
    let (servers, whole) = (office.centre.servers(3).await, Approval::default());
    let clicks = servers.iter().flat_map(|server| {
        [&office.max, &other].map(|manager| decide::approve(&server.portal, manager, id, &whole))
    });
    let mut outcomes: Vec<_> = join_all(clicks)
        .await
        .iter()
        .map(|outcome| outcome.as_ref().map_or_else(|error| error.code(), |()| ""))
        .collect();
    outcomes.sort();
    assert_eq!(
        outcomes,
        [
            "",
            "already_decided",
            "already_decided",
            "already_decided",
            "already_decided",
            "already_decided"
        ]
    );
    assert_eq!(office.centre.figures(office.astro).await, [6600, 0, 0]);
    let told = office.centre.messages("select subject from notices where topic = 'decision'").await;
    assert_eq!(told, ["Approved: Supplement for astro"]);
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn nobody_decides_their_own_request_under_any_name(db: PgPool) {
    let office = Office::new(db).await;
    let (portal, whole) = (&office.centre.portal, &Approval::default());
    let root = office.centre.person("boss", &[Role::Admin]).await;
    let own = office.ask_as(&office.max, Supplement, more(office.astro, 60)).await.unwrap();
    assert_eq!(code(office.approve(own).await), "forbidden");

    let as_user = async |name| run_as(portal, &root, name, "test", true).await.unwrap();
    let ghosted =
        office.ask_as(&as_user("ada").await, Supplement, more(office.astro, 60)).await.unwrap();
    assert_eq!(code(decide::approve(portal, &root, ghosted, whole).await), "forbidden");
    assert_eq!(
        code(decide::approve(portal, &as_user("max").await, ghosted, whole).await),
        "forbidden"
    );

    roster::add_member(portal, &root, "astro", "mia", true).await.unwrap();
    let co_lead = office.centre.person("mia", &[Role::Manager]).await;
    assert_eq!(code(decide::approve(portal, &co_lead, own, whole).await), "forbidden");
    office.centre.allocate("bio", 60).await;
    roster::add_member(portal, &root, "bio", "max", true).await.unwrap();
    let gift = office.ask(
        RequestKind::Transfer,
        Terms { to_project: Some("bio".into()), ..more(office.astro, 60) },
    );
    let taker = office.centre.person("max", &[Role::Manager]).await;
    assert_eq!(
        code(decide::approve(portal, &taker, gift.await.unwrap(), whole).await),
        "forbidden"
    );
    assert_eq!(office.centre.figures(office.astro).await, [6000, 0, 0]);
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_approves_no_more_than_was_asked_and_only_what_they_have_read(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre: Centre { portal, .. }, ada, max, astro } = &office;
    let id = office.supplement(600).await;
    let why = |reason: &str| Objection { reason: reason.to_owned(), revision: None };
    assert_eq!(code(decide::request_changes(portal, max, id, &why(" ")).await), "invalid_field");
    decide::request_changes(portal, max, id, &why("Why so little?")).await.unwrap();
    ask::revise(portal, ada, id, &ask::Revision { terms: more(*astro, 1200), draft: false })
        .await
        .unwrap();

    let part = |minutes, revision| Approval {
        amount: Some(Minutes(minutes)),
        revision: Some(revision),
        ..Approval::default()
    };
    assert_eq!(code(decide::approve(portal, max, id, &part(600, 1)).await), "request_changed");
    for minutes in [1201, 0, -1] {
        assert_eq!(
            code(decide::approve(portal, max, id, &part(minutes, 2)).await),
            "invalid_field"
        );
    }
    decide::approve(portal, max, id, &part(900, 2)).await.unwrap();
    let request = office.request(id).await;
    assert!(request.is_approved_in_part());
    assert_eq!(office.centre.figures(*astro).await, [6900, 0, 0]);
    let states: Vec<_> = read::history(portal, &request)
        .await
        .unwrap()
        .iter()
        .map(|event| event.state.as_str())
        .collect();
    assert_eq!(states, ["submitted", "changes_requested", "submitted", "approved"]);
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn of_several_those_that_no_longer_fit_stay_waiting(db: PgPool) {
    let office = Office::new(db).await;
    let portal = &office.centre.portal;
    categories::cap(portal, &office.max, "research", Resource::Cpu, Some(Minutes(7000)))
        .await
        .unwrap();
    let named = async |name| office.ask(Project, project(name, "startup", 1)).await.unwrap();
    let requests = vec![
        office.supplement(600).await,
        office.supplement(600).await,
        named("bio").await,
        named("chem").await,
    ];
    projects::add(portal, &office.max, "chem").await.unwrap();
    let all = Decisions {
        requests: requests.clone(),
        revisions: vec![],
        decision: Decision::Approve,
        reason: None,
    };
    let outcome = decide::several(portal, &office.max, &all).await.unwrap();
    assert_eq!(outcome.decided, [requests[0], requests[2]]);
    assert_eq!(
        outcome.refused.iter().map(|refusal| &*refusal.code).collect::<Vec<_>>(),
        ["over_category_cap", "project_exists"]
    );
    let left = office.request(requests[1]).await;
    assert_eq!(
        (left.state, left.headroom[0].amount),
        (RequestState::Submitted, Some(Minutes(-200)))
    );
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn beside_a_request_stand_past_use_and_the_machines_promises(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre, max, ada, astro } = &office;
    let hardware = Hardware {
        nodes: 2,
        cores_per_node: 8,
        gpus_per_node: 0,
        memory_gib_per_node: 16,
        max_time_minutes: None,
    };
    let description = Description { hardware: Some(hardware), weights: None };
    partitions::describe(&centre.portal, max, centre.partition("cpu").await, description)
        .await
        .unwrap();
    centre.tell(job(1, 25).completed(3600)).await;
    // Half of it falls into the year that is asked for.
    let other = purser_ledger::ledger::allocate::NewAllocation {
        starts_at: day(630),
        ends_at: day(830),
        ..year("bio", 1000)
    };
    centre.try_allocate(other).await.unwrap();
    centre.set_clock(day(370));

    let request = office.request(office.ask(Renewal, more(*astro, 60)).await.unwrap()).await;
    let seen = evidence::evidence(&centre.portal, max, &request).await.unwrap();
    assert_eq!(
        (seen.past_awards[0].used, seen.past_awards[0].awarded),
        (Minutes(1500), Minutes(6000))
    );
    assert_eq!(
        (seen.machine[0].promised, seen.machine[0].capacity),
        (Minutes(500), Some(Minutes(16 * 365 * 1440)))
    );
    assert!(evidence::evidence(&centre.portal, ada, &request).await.unwrap().machine.is_empty());
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_approved_supplement_adds_all_of_itself_to_what_is_promised(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre, max, astro, .. } = &office;
    let id = office.ask(Supplement, more(*astro, 600)).await.unwrap();
    let promised = async || {
        let request = office.request(id).await;
        evidence::evidence(&centre.portal, max, &request).await.unwrap().machine[0].promised
    };
    let before = promised().await;
    assert_eq!(before, Minutes(6000 * 265 / 365));
    office.approve(id).await.unwrap();
    assert_eq!(promised().await, before + Minutes(600));
    office.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_admin_is_asked_only_where_no_manager_may_decide(db: PgPool) {
    let office = Office::new(db).await;
    let Office { centre, max, .. } = &office;
    centre.person("boss", &[Role::Admin]).await;
    office.supplement(60).await;
    roster::add_member(&centre.portal, max, "astro", "max", false).await.unwrap();
    let id = office.supplement(60).await;
    assert!(!office.request(id).await.is_decidable);
    let asked = "select name from notices n join users u on u.id = user_id where topic = 'request' order by n.id";
    let asked: Vec<String> = sqlx::query_scalar(asked).fetch_all(&centre.db).await.unwrap();
    assert_eq!(asked, ["max", "boss"]);
    office.centre.finish().await;
}
