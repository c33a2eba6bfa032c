use futures_util::future::join_all;
use purser_domain::reservation::ReservationState;
use purser_domain::run::Details;
use purser_planning::reservations::decide::Proposal;
use purser_planning::reservations::impact::ImpactBasis;
use purser_planning::reservations::rules::Rules;
use purser_planning::reservations::schedule::{Every, Repeat};
use purser_planning::reservations::{capacity, feed, impact, quote, rules};

use super::*;

fn later(on: i64) -> Proposal {
    Proposal {
        starts_at: at(on, 14),
        ends_at: at(on, 16),
        nodes: None,
        reason: "Quieter".to_owned(),
        revision: None,
    }
}

#[sqlx::test(migrations = false)]
async fn short_notice_needs_a_reason_from_the_lead_and_one_from_the_manager(db: PgPool) {
    let scene = Scene::new(db).await;
    let refusal = scene.ask(&wish(2, 103)).await.unwrap_err().to_string();
    assert!(refusal.contains("Start on Thu 18 Apr 2030, 00:00 UTC or later"), "{refusal}");

    let urgent = NewReservation {
        short_notice_reason: Some("The beam came early".to_owned()),
        ..wish(2, 103)
    };
    let id = scene.ask(&urgent).await.unwrap();
    assert_eq!(scene.approve(id).await.unwrap_err().field_errors()[0].field, "reason");
    decide::approve(&scene.portal, &scene.manager, id, &because("Nobody's fault")).await.unwrap();
    let last = read::history(&scene.portal, &scene.admin, &scene.read(id).await)
        .await
        .unwrap()
        .pop()
        .unwrap();
    assert_eq!(
        (&*last.what, last.note.as_deref()),
        ("Approved, with the notice waived", Some("Nobody's fault"))
    );

    // A slow decision is not the lead's doing.
    let in_time = scene.ask(&wish(2, 108)).await.unwrap();
    scene.set_clock(day(107));
    scene.approve(in_time).await.unwrap();
    rules::set(&scene.portal, &scene.manager, Rules { notice_hours: 12, ..Rules::default() })
        .await
        .unwrap();
    scene.booked(&wish(2, 108)).await;
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn too_little_credit_stops_the_request_and_the_approval(db: PgPool) {
    let scene = Scene::new(db).await;
    let week = |nodes| NewReservation { ends_at: at(117, 8), ..wish(nodes, 110) };
    assert_eq!(code(scene.ask(&week(6)).await), "insufficient_credit");
    let id = scene.ask(&week(5)).await.unwrap();
    assert!(is_accepted(&scene.tell(job(1, 10).hold(161 * 60)).await));
    let refusal = scene.approve(id).await.unwrap_err();
    assert!(refusal.to_string().contains("(503400 < 504000 minutes)"), "{refusal}");
    assert_eq!(scene.read(id).await.state, ReservationState::Requested);
    assert_eq!(code(scene.ask(&wish(1, 370)).await), "no_allocation");
    scene.tell(job(1, 10).completed(160 * 3600)).await;
    scene.approve(id).await.unwrap();
    assert_eq!(scene.spent().await, [840.0, 160.0]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn simultaneous_approvals_never_promise_more_nodes_than_there_are(db: PgPool) {
    let scene = Scene::new(db).await;
    let (servers, rival) = (scene.servers(3).await, scene.person("rival", &[]).await);
    for on in 110..116 {
        // Any two fit, and all three would need nine nodes of eight.
        let first = scene.ask(&wish(4, on)).await.unwrap();
        let second = NewReservation { project: "bio".to_owned(), ..wish(3, on) };
        let shared = NewReservation {
            project: "bio".to_owned(),
            partition: "big".to_owned(),
            ..wish(2, on)
        };
        let mut ids = vec![(first, 4)];
        for new in [second, shared] {
            ids.push((ask::create(&scene.portal, &rival, &new).await.unwrap().0, new.nodes));
        }
        ids.rotate_left(on as usize % 3);
        let plain = Decision::default();
        let approvals = servers
            .iter()
            .zip(&ids)
            .map(|(server, (id, _))| decide::approve(&server.portal, &scene.manager, *id, &plain));
        let outcomes = join_all(approvals).await;
        let promised: i64 =
            outcomes.iter().zip(&ids).filter(|pair| pair.0.is_ok()).map(|pair| pair.1.1).sum();
        assert!((5..=7).contains(&promised), "{promised} nodes on day {on}");
        assert!(
            outcomes
                .iter()
                .flat_map(|outcome| outcome.as_ref().err())
                .all(|error| error.code() == "nodes_taken")
        );
    }
    join_all(servers.iter().map(|server| server.portal.close())).await;
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_shared_node_is_free_once_slurm_has_picked_others(db: PgPool) {
    let scene = Scene::new(db).await;
    let big = NewReservation { partition: "big".to_owned(), ..wish(2, 110) };
    scene.booked(&wish(6, 110)).await;
    assert_eq!(code(scene.ask(&big).await), "nodes_taken");
    scene.grant(6, "n[2-7]").await;
    assert!(scene.ask(&big).await.unwrap_err().to_string().starts_with("big has only 1 node free"));
    scene.grant(6, "n[1-6]").await;
    scene.booked(&big).await;
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_conflict_comes_with_the_nearest_free_slots_and_hides_who_has_the_nodes(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.booked(&wish(4, 110)).await;
    let outside =
        vec![in_slurm("vendor", "n[1-2]", "WEEKLY", 103), in_slurm("licences", "", "", 110)];
    scene.hear(Snapshot { reservations: Some(outside), ..Snapshot::default() }).await;

    let rival = scene.person("rival", &[]).await;
    let new = NewReservation { project: "bio".to_owned(), ..wish(3, 110) };
    let quote = quote::quote(&scene.portal, &rival, &new).await.unwrap();
    assert_eq!(
        (quote.cost.0, quote.funds[0].available_after.0),
        (12 * NODE_HOUR, CREDIT - 12 * NODE_HOUR)
    );
    assert_eq!((quote.blocks[0].free_nodes, quote.obstacles[0].code), (2, "nodes_taken"));
    let offers: Vec<_> =
        quote.alternatives.iter().map(|slot| (slot.nodes, slot.starts_at)).collect();
    assert_eq!(offers, [(3, at(110, 4)), (3, at(110, 12)), (3, at(111, 8)), (2, at(110, 8))]);
    assert_eq!(
        quote.conflicts.iter().map(|taken| (taken.nodes, taken.name.clone())).collect::<Vec<_>>(),
        [(4, None), (2, None)]
    );
    assert_eq!(quote.queue_wait_seconds.map(|wait| wait.p90), Some(0));

    let question = capacity::Question { partition: "cpu".to_owned(), ..Default::default() };
    let calendar = capacity::calendar(&scene.portal, &scene.manager, &question).await.unwrap();
    let free = |index: usize| {
        calendar.days[index].slots.iter().map(|slot| slot.free_nodes).collect::<Vec<_>>()
    };
    assert_eq!(
        [free(3), free(4), free(10)],
        [[8, 8, 6, 6, 8, 8, 8, 8], [8; 8], [8, 8, 2, 2, 8, 8, 8, 8]]
    );
    let names: Vec<_> = calendar.taken.iter().map(|taken| taken.name.as_deref().unwrap()).collect();
    assert_eq!(names, ["vendor", "astro", "vendor"]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_lead_answers_a_proposal_and_an_approved_one_moves_only_then(db: PgPool) {
    let scene = Scene::new(db).await;
    let (portal, plain) = (&scene.portal, Decision::default());
    let id = scene.ask(&wish(2, 110)).await.unwrap();
    decide::propose(portal, &scene.manager, id, &later(110)).await.unwrap();
    assert_eq!(code(decide::accept(portal, &scene.manager, id, &plain).await), "forbidden");
    decide::reject(portal, &scene.lead, id, &because("The beam is off by then")).await.unwrap();
    assert_eq!(code(decide::accept(portal, &scene.lead, id, &plain).await), "wrong_state");
    let stale = Decision { revision: Some(1), reason: None };
    assert_eq!(
        code(decide::approve(portal, &scene.manager, id, &stale).await),
        "changed_meanwhile"
    );
    scene.approve(id).await.unwrap();
    scene.grant(2, "n[1-2]").await;

    decide::propose(portal, &scene.manager, id, &later(111)).await.unwrap();
    assert_eq!(
        (scene.read(id).await.slot.starts_at, scene.spent().await),
        (at(110, 8), [8.0, 0.0])
    );
    decide::accept(portal, &scene.lead, id, &plain).await.unwrap();
    assert_eq!(scene.spent().await, [4.0, 0.0]);
    let orders = orders::list(portal, &scene.admin, CLUSTER).await.unwrap();
    assert_eq!(
        orders.iter().map(|order| (&*order.name, order.starts_at)).collect::<Vec<_>>(),
        [("purser-1", at(111, 14))]
    );
    assert_eq!(scene.read(id).await.blocks[0].granted_nodes, None);
    assert_eq!(
        scene.told("lead").await,
        ["Another time is proposed", "Approved", "Another time is proposed"]
    );
    assert_eq!(scene.told("boss").await, ["To decide", "Turned down", "Accepted"]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn what_nobody_decides_lapses_and_a_repeated_request_is_one(db: PgPool) {
    let scene = Scene::new(db).await;
    let new = NewReservation { retry_key: Some("once".to_owned()), ..wish(2, 110) };
    let id = scene.ask(&new).await.unwrap();
    assert_eq!(scene.ask(&new).await.unwrap(), id);
    assert_eq!(code(scene.ask(&NewReservation { nodes: 3, ..new }).await), "retry_key_reused");
    decide::propose(&scene.portal, &scene.manager, id, &later(112)).await.unwrap();
    scene.pass_until(day(111)).await;
    assert_eq!(scene.read(id).await.state, ReservationState::Proposed);
    scene.pass_until(day(113)).await;
    assert_eq!(
        (scene.read(id).await.state, scene.spent().await),
        (ReservationState::Lapsed, [0.0; 2])
    );
    assert_eq!(code(scene.approve(id).await), "wrong_state");
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn beyond_the_queue_the_effect_comes_from_comparable_weeks(db: PgPool) {
    let scene = Scene::new(db).await;
    let id = scene.ask(&wish(8, 110)).await.unwrap();
    assert_eq!(
        impact::get(&scene.portal, &scene.manager, id).await.unwrap().unwrap().basis,
        ImpactBasis::None
    );

    // Two weeks before it, bio ran on four nodes from 05:00 to 09:00.
    let mut run =
        Job { start: at(96, 5), account: "bio", user: "rival", ..job(1, 40) }.completed(4 * 3600);
    let size = Details {
        nodes: Some(4),
        cpus: Some(40),
        time_limit_minutes: Some(240),
        submitted_at: Some(at(96, 5)),
        ..Details::default()
    };
    run.facts.details = size;
    scene.tell(run).await;
    scene.set_clock(at(100, 2));
    let impact = impact::get(&scene.portal, &scene.manager, id).await.unwrap().unwrap();
    assert_eq!((impact.basis, impact.effects.len()), (ImpactBasis::History, 1));
    let effect = &impact.effects[0];
    let hours = [effect.idle_node_seconds, effect.projects["bio"].added_wait_seconds]
        .map(|seconds| (seconds + 1800) / 3600);
    assert_eq!((effect.day, effect.delay.delayed_jobs, hours), (day(96).date_naive(), 1, [12, 7]));
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn within_the_queue_the_effect_comes_from_the_jobs_that_wait(db: PgPool) {
    let scene = Scene::new(db).await;
    let whole = |job| purser_domain::snapshot::QueuedJob {
        job,
        user: "rival".to_owned(),
        account: "bio".to_owned(),
        partition: "cpu".to_owned(),
        nodes: 8,
        cpus: 80,
        time_limit_minutes: Some(300),
        submitted_at: day(100),
        ..Default::default()
    };
    scene.hear(Snapshot { queue: Some((1..=3).map(whole).collect()), ..Snapshot::default() }).await;
    let id = scene
        .ask(&NewReservation { short_notice_reason: Some("Now".to_owned()), ..wish(1, 100) })
        .await
        .unwrap();
    let impact = impact::get(&scene.portal, &scene.manager, id).await.unwrap().unwrap();
    let effect = &impact.effects[0];
    // The second job cannot start at 05:00, and waits until 12:00, and so does the third behind it.
    let hours = [effect.idle_node_seconds, effect.delay.added_wait_seconds]
        .map(|seconds| (seconds + 1800) / 3600);
    assert_eq!((impact.basis, effect.delay.delayed_jobs, hours), (ImpactBasis::Queue, 2, [24, 14]));
    assert_eq!(code(impact::get(&scene.portal, &scene.lead, id).await), "forbidden");
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_feed_has_ones_own_blocks_until_its_address_is_replaced(db: PgPool) {
    let scene = Scene::new(db).await;
    let nights = NewReservation {
        repeat: Some(Repeat { every: Every::Week, times: 2 }),
        reason: "One, two;\r\nEND:VEVENT".to_owned(),
        ..wish(1, 110)
    };
    scene.booked(&nights).await;
    let secret_of = async |who: &Actor| {
        let address = feed::new_address(&scene.portal, who).await.unwrap();
        address.rsplit('/').next().unwrap().trim_end_matches(".ics").to_owned()
    };
    let first = secret_of(&scene.lead).await;
    let text = feed::of_secret(&scene.portal, &first).await.unwrap().replace("\r\n ", "");
    let lines =
        |start: &str| text.split("\r\n").filter(|line| line.starts_with(start)).collect::<Vec<_>>();
    assert_eq!(lines("DTSTART"), ["DTSTART:20300421T080000Z", "DTSTART:20300428T080000Z"]);
    assert_eq!(
        lines("DESCRIPTION")[1],
        r"DESCRIPTION:sbatch --reservation=purser-1-2\n\nOne\, two\;\nEND:VEVENT"
    );
    assert_eq!(lines("END:VEVENT").len(), 2);
    let others = secret_of(&scene.person("rival", &[]).await).await;
    let empty = feed::of_secret(&scene.portal, &others).await.unwrap();
    let begun: Vec<_> =
        empty.split("\r\n").filter_map(|line| line.strip_prefix("BEGIN:")).collect();
    assert_eq!(begun, ["VCALENDAR", "VTIMEZONE", "STANDARD"], "it needs one component");
    assert!(empty.ends_with("\r\nEND:VTIMEZONE\r\nEND:VCALENDAR\r\n"), "{empty}");
    secret_of(&scene.lead).await;
    assert_eq!(code(feed::of_secret(&scene.portal, &first).await), "not_found");
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_manager_in_the_project_neither_approves_nor_frees_nor_refunds_its_reservation(
    db: PgPool,
) {
    use reservations::cancel::{self, Cancellation, Refund};
    let scene = Scene::new(db).await;
    let (portal, ada) = (&scene.portal, scene.person("ada", &[Role::Manager]).await);
    let id = scene.ask(&wish(2, 110)).await.unwrap();
    assert!(!read::get(portal, &ada, id).await.unwrap().is_decidable);
    assert_eq!(code(decide::approve(portal, &ada, id, &Decision::default()).await), "forbidden");
    scene.approve(id).await.unwrap();
    let for_free =
        Cancellation { reason: Some("Not needed".to_owned()), ..Cancellation::default() };
    assert_eq!(code(cancel::cancel(portal, &ada, id, &for_free).await), "forbidden");
    scene.grant(2, "n[1-2]").await;
    scene.pass_until(day(111)).await;
    let back = Refund { amount: 1.into(), reason: "Unused".to_owned(), revision: None };
    assert_eq!(code(cancel::refund(portal, &ada, id, &back).await), "forbidden");
    cancel::refund(portal, &scene.manager, id, &back).await.unwrap();
    scene.finish().await;
}
