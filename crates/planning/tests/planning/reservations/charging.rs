use purser_desk::preview::preview;
use purser_domain::reservation::ReservationState;
use purser_domain::ticket::NewTicket;
use purser_domain::weights::{BillingRule, Weights};
use purser_domain::{EntryKind, Minutes};
use purser_ledger::clusters::partitions;
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::amend::{Amendment, amend};
use purser_ledger::projects::monthly_limit::{self, NewLimit};
use purser_ledger::queries::usage::Scope;
use purser_ledger::queries::{refusals, statement, usage};
use purser_planning::reservations::cancel::{Cancellation, Refund};
use purser_planning::reservations::rules::Rules;
use purser_planning::reservations::schedule::{Every, Repeat};
use purser_planning::reservations::{cancel, rules};
use purser_platform::days::Days;
use purser_platform::paging::Paging;

use super::*;

fn inside(id: i64, start: DateTime<Utc>) -> Job {
    Job { start, reservation: Some("purser-1"), ..job(id, 10) }
}

fn daily(times: i64, new: NewReservation) -> NewReservation {
    NewReservation { repeat: Some(Repeat { every: Every::Day, times }), ..new }
}

impl Scene {
    /// Cancels after a dry run, and returns the charge in node-hours.
    async fn cancel(&self, who: &Actor, id: ReservationId, block: Option<i32>) -> i64 {
        let request =
            Cancellation { block, reason: Some("Plans changed".to_owned()), dry_run: false };
        let foretold = cancel::cancel(
            &self.portal,
            who,
            id,
            &Cancellation { dry_run: true, ..request.clone() },
        )
        .await
        .unwrap();
        assert_eq!(cancel::cancel(&self.portal, who, id, &request).await.unwrap(), foretold);
        foretold.charged.0 / NODE_HOUR
    }
}

#[sqlx::test(migrations = false)]
async fn the_block_is_held_then_charged_once_and_its_jobs_are_free(db: PgPool) {
    let scene = Scene::new(db).await;
    let cap = "insert into member_totals (allocation_id, user_id, cap) select $1, id, 1 from users where name in ('lead', 'ada')";
    sqlx::query(cap).bind(scene.allocation.0).execute(&scene.db).await.unwrap();
    let id =
        scene.ask(&NewReservation { users: vec!["ada".to_owned()], ..wish(2, 110) }).await.unwrap();
    assert_eq!(scene.spent().await, [0.0, 0.0]);
    scene.approve(id).await.unwrap();
    assert_eq!(scene.spent().await, [8.0, 0.0]);
    scene.grant(2, "n[1-2]").await;

    scene.pass_until(at(110, 9)).await;
    assert!(is_accepted(&scene.tell(inside(1, at(110, 9)).hold(180)).await));
    scene.pass_until(at(110, 12)).await;
    scene.tell(inside(1, at(110, 9)).completed(2 * 3600)).await;
    scene.pass_until(at(110, 13)).await;
    assert_eq!(scene.spent().await, [0.0, 8.0]);
    let reservation = scene.read(id).await;
    assert_eq!(
        (reservation.state, reservation.blocks[0].jobs, reservation.blocks[0].used_percent()),
        (ReservationState::Ended, 1, Some(25))
    );
    assert_eq!(scene.told("ada").await, ["Approved", "Starts soon"]);
    assert_eq!(scene.told("ben").await, [""; 0]);

    let refund = |hours| Refund {
        amount: Minutes(hours * NODE_HOUR),
        reason: "The network was down".to_owned(),
        revision: None,
    };
    assert_eq!(
        code(cancel::refund(&scene.portal, &scene.manager, id, &refund(9)).await),
        "exceeds_charge"
    );
    cancel::refund(&scene.portal, &scene.manager, id, &refund(3)).await.unwrap();
    let allocation = scene.allocation(scene.allocation).await;
    let statement = statement::statement(&scene.portal, &scene.lead, &allocation, Days::default())
        .await
        .unwrap()
        .by_month();
    let own = statement
        .lines
        .iter()
        .filter(|line| line.reservation == Some(id))
        .map(|line| (line.kind, line.amount.0 / NODE_HOUR));
    assert_eq!(own.collect::<Vec<_>>(), [(EntryKind::Charge, -8), (EntryKind::Refund, 3)]);
    assert_eq!(statement.closing, allocation.balance);
    let users =
        usage::by_user(&scene.portal, &scene.lead, Scope::Allocation(&allocation), Days::default())
            .await
            .unwrap()
            .users;
    assert_eq!((&*users[0].user, users[0].debit), ("(reservations)", allocation.debit));
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn nobody_pays_for_nodes_that_slurm_did_not_grant(db: PgPool) {
    let scene = Scene::new(db).await;
    let id = scene.booked(&wish(3, 110)).await;
    scene.grant(0, "").await;
    scene.grant(0, "").await;
    scene.grant(2, "n[1-2]").await;
    scene.pass_until(at(110, 9)).await;
    scene.grant(3, "n[1-3]").await;
    scene.pass_until(at(110, 11)).await;
    scene.grant(1, "n[1-3]").await;
    scene.pass_until(at(110, 12)).await;
    assert_eq!(scene.spent().await, [0.0, 2.0 + 6.0 + 1.0]);
    assert_eq!(scene.read(id).await.debit, Minutes(9 * NODE_HOUR));
    let troubles = ["Not granted", "Granted in part", "Granted in full", "Granted in part"];
    assert_eq!(scene.told("boss").await[1..], troubles);
    assert_eq!(
        scene.told("lead").await.iter().filter(|subject| troubles.contains(&&***subject)).count(),
        4
    );
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn without_an_agent_people_are_told_and_nothing_is_charged(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.booked(&wish(3, 110)).await;
    for time in [at(100, 1), at(100, 2), day(111)] {
        scene.pass_until(time).await;
    }
    assert_eq!(scene.told("lead").await, ["Approved", "Not confirmed"]);
    assert_eq!(scene.spent().await, [0.0, 0.0]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn cancelling_is_free_until_four_days_before_each_block(db: PgPool) {
    let scene = Scene::new(db).await;
    let (single, series) =
        (scene.booked(&wish(2, 110)).await, scene.booked(&daily(4, wish(2, 110))).await);
    scene.grant(2, "").await;
    scene.set_clock(at(106, 8));
    assert_eq!(scene.cancel(&scene.lead, single, None).await, 0);
    assert_eq!(scene.cancel(&scene.lead, series, Some(4)).await, 0);
    assert_eq!(
        (scene.read(series).await.state, scene.spent().await),
        (ReservationState::Approved, [24.0, 0.0])
    );

    scene.set_clock(at(107, 8) + Duration::seconds(1));
    assert_eq!(scene.cancel(&scene.lead, series, None).await, 16);
    assert_eq!(
        (scene.read(series).await.state, scene.spent().await),
        (ReservationState::Cancelled, [0.0, 16.0])
    );
    let orders = orders::list(&scene.portal, &scene.admin, CLUSTER).await.unwrap();
    assert_eq!(orders.iter().map(|order| order.is_wanted).collect::<Vec<_>>(), [false; 5]);
    scene.grant(2, "").await;
    assert_eq!(orders::list(&scene.portal, &scene.admin, CLUSTER).await.unwrap(), []);

    // The name of one that was cancelled for free pays for nothing.
    scene.pass_until(at(110, 10)).await;
    scene.tell(inside(1, at(110, 9)).completed(3600)).await;
    assert_eq!(scene.spent().await, [0.0, 17.0]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_late_cancellation_is_free_if_the_centre_cancels_or_falls_short(db: PgPool) {
    let scene = Scene::new(db).await;
    let (by_centre, by_lead, short) = (
        scene.booked(&wish(2, 110)).await,
        scene.booked(&wish(2, 110)).await,
        scene.booked(&wish(3, 110)).await,
    );
    scene.grant(2, "").await;
    scene.set_clock(at(110, 9));
    assert_eq!(scene.cancel(&scene.manager, by_centre, None).await, 2);
    assert_eq!(scene.cancel(&scene.lead, by_lead, None).await, 8);
    assert_eq!(scene.cancel(&scene.lead, short, None).await, 2);
    scene.pass_until(day(111)).await;
    assert_eq!(scene.spent().await, [0.0, 12.0]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_night_falls_to_its_own_allocation_and_costs_its_own_length(db: PgPool) {
    let scene = Scene::new(db).await;
    let next = scene
        .try_allocate(NewAllocation {
            starts_at: day(365),
            ends_at: day(730),
            ..year("astro", CREDIT)
        })
        .await
        .unwrap();
    scene.booked(&daily(2, wish(1, 364))).await;
    assert_eq!(
        [scene.figures(scene.allocation).await[1], scene.figures(next).await[1]],
        [4 * NODE_HOUR; 2]
    );

    // Berlin's clocks go back in the second night.
    let (starts_at, ends_at) = (
        "2030-10-25T22:00:00+02:00".parse().unwrap(),
        "2030-10-26T06:00:00+02:00".parse().unwrap(),
    );
    let nights = NewReservation {
        starts_at,
        ends_at,
        timezone: Some("europe/berlin".to_owned()),
        ..daily(3, wish(1, 0))
    };
    let blocks = scene.read(scene.booked(&nights).await).await.blocks;
    assert_eq!(blocks.iter().map(|block| block.held.0 / NODE_HOUR).collect::<Vec<_>>(), [8, 9, 8]);

    scene.grant(1, "").await;
    scene.pass_until(day(366)).await;
    assert_eq!(scene.figures(scene.allocation).await, [29 * NODE_HOUR, 0, 29 * NODE_HOUR]);
    assert_eq!(scene.figures(next).await, [CREDIT, 0, 4 * NODE_HOUR]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_site_can_charge_the_jobs_instead_of_the_block(db: PgPool) {
    let scene = Scene::new(db).await;
    rules::set(
        &scene.portal,
        &scene.manager,
        Rules { charges_whole_block: false, ..Rules::default() },
    )
    .await
    .unwrap();
    scene.booked(&wish(2, 110)).await;
    scene.grant(2, "").await;
    scene.pass_until(day(111)).await;
    scene.tell(inside(1, at(110, 9)).completed(3600)).await;
    assert_eq!(scene.spent().await, [0.0, 1.0]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_audit_finds_a_block_that_differs_from_its_entries_or_its_facts(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.booked(&wish(2, 110)).await;
    sqlx::raw_sql("update reservation_blocks set held = held - 1")
        .execute(&scene.db)
        .await
        .unwrap();
    let differences = scene.differences().await;
    assert_eq!(differences.len(), 2, "{differences:?}");
    scene.portal.close().await;
}

#[sqlx::test(migrations = false)]
async fn what_slurm_has_not_confirmed_is_free_to_cancel(db: PgPool) {
    let scene = Scene::new(db).await;
    let id = scene.booked(&wish(2, 110)).await;
    scene.set_clock(day(109));
    assert_eq!(scene.cancel(&scene.lead, id, None).await, 0);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_approved_reservation_keeps_its_terms_its_allocation_and_its_partition(db: PgPool) {
    let scene = Scene::new(db).await;
    let (portal, manager) = (&scene.portal, &scene.manager);
    let id = scene.booked(&wish(2, 110)).await;
    let stricter =
        Rules { free_cancel_hours: 2000, charges_whole_block: false, ..Rules::default() };
    rules::set(portal, manager, stricter).await.unwrap();
    let later = decide::Proposal {
        starts_at: at(111, 8),
        ends_at: at(111, 12),
        nodes: None,
        reason: "Quieter".to_owned(),
        revision: None,
    };
    decide::propose(portal, manager, id, &later).await.unwrap();
    decide::accept(portal, &scene.lead, id, &Decision::default()).await.unwrap();
    assert_eq!((scene.read(id).await.free_cancel_hours, scene.spent().await), (96, [8.0, 0.0]));

    let until = |ends_at| Amendment {
        ends_at: Some(ends_at),
        category: None,
        reason: "Shorter".to_owned(),
    };
    assert_eq!(
        code(amend(portal, manager, scene.allocation, &until(at(111, 8))).await),
        "has_reservation"
    );
    amend(portal, manager, scene.allocation, &until(at(111, 9))).await.unwrap();
    assert_eq!(
        code(partitions::retire(portal, manager, scene.partition("cpu").await, true).await),
        "has_reservation"
    );
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_ticket_about_a_short_grant_carries_its_facts_for_members_only(db: PgPool) {
    let scene = Scene::new(db).await;
    let new =
        NewTicket { reservation: Some(scene.booked(&wish(3, 110)).await), ..NewTicket::default() };
    scene.grant(2, "n[1-2]").await;
    let seen = preview(&scene.portal, &scene.lead, &new).await.unwrap();
    assert_eq!(seen.subject.as_deref(), Some("Reservation 1 of astro"));
    let titles: Vec<&str> = seen.facts.groups.iter().map(|group| &*group.title).collect();
    assert_eq!(titles, ["Reservation 1", "Allocation of astro for CPU"]);
    assert!(seen.facts.groups[0].facts.contains(&("Granted".to_owned(), "2".to_owned())));
    assert_eq!(
        code(preview(&scene.portal, &scene.person("rival", &[]).await, &new).await),
        "not_found"
    );
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refusal_tells_what_reservations_held_apart_from_jobs(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.booked(&wish(2, 110)).await;
    let now = |id| Job { start: day(100), ..job(id, 10) };
    assert!(is_accepted(&scene.tell(now(1).hold(60)).await));
    refusal_of(scene.tell(now(2).hold(CREDIT / 10)).await);
    let all = refusals::Filter::default();
    let refused = refusals::list(&scene.portal, &scene.lead, &all, &Paging::default()).await;
    let refusal = refused.unwrap().items.remove(0);
    assert_eq!([refusal.held.0, refusal.reserved.0], [NODE_HOUR, 8 * NODE_HOUR]);
    assert_eq!(refusal.available + refusal.held + refusal.reserved, Minutes(CREDIT));
}

#[sqlx::test(migrations = false)]
async fn the_forecast_counts_an_approved_reservation_as_spent(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.tell(job(1, 1).completed(60)).await;
    let left_over = async || match scene.allocation(scene.allocation).await.forecast {
        purser_domain::forecast::Forecast::Lasts { left_over, .. } => left_over,
        other => panic!("{other:?}"),
    };
    let before = left_over().await;
    scene.booked(&wish(2, 110)).await;
    let held = scene.allocation(scene.allocation).await.held;
    assert!(held > Minutes::ZERO);
    assert_eq!(left_over().await, before - held);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_block_costs_what_slurm_would_bill_its_nodes_together(db: PgPool) {
    let scene = Scene::new(db).await;
    let mut held = 0;
    // Four nodes of ten cores, for four hours.
    for (on, (list, billing)) in
        (110..).zip([("Node=1", 4), ("CPU=0.0500001", 2), ("CPU=1,Node=2.5", 50)])
    {
        let partition = PartitionState { name: "cpu".to_owned(), ..PartitionState::default() };
        let weights = Weights::parse(list, BillingRule::Sum).unwrap();
        scene.set_clock(at(100, on - 109));
        let partitions = Some(vec![partition.with_weights(Some(weights))]);
        scene.hear(Snapshot { partitions, ..Snapshot::default() }).await;
        scene.booked(&wish(4, on)).await;
        held += billing * 240;
        assert_eq!(scene.figures(scene.allocation).await[1], held, "{list}");
    }
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_block_of_a_later_quarter_must_fit_under_the_ceiling_of_today(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.apply("[[schedule]]\nevery = 'quarter'\nunused = 'stays'").await;
    scene.tell(job(1, CREDIT / 2 - 4 * NODE_HOUR).completed(60)).await;
    assert_eq!(code(scene.ask(&wish(2, 200)).await), "insufficient_credit");
    scene.booked(&wish(1, 200)).await;
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_reservation_has_to_fit_the_monthly_limit_and_then_counts_towards_it(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.apply("[[price]]\nunit = 'cpu'\ncurrency = 'EUR'\nper_unit = 1").await;
    let limit = NewLimit { amount: Some("100".to_owned()), currency: None };
    monthly_limit::set(&scene.portal, &scene.lead, "astro", &limit).await.unwrap();
    scene.booked(&wish(2, 110)).await;
    assert_eq!(code(scene.ask(&wish(1, 111)).await), "monthly_limit");
    assert!(refusal_of(scene.tell(job(1, 21).hold(60)).await).contains("monthly cost limit"));
    scene.booked(&wish(2, 125)).await;
    scene.finish().await;
}
