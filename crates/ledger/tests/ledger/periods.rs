//! What passes from one period to the next, and what an allocation takes after its end.

use purser_domain::{AllocationId, Minutes, Resource};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::overdraft::Lowering;
use purser_ledger::ledger::{categories, credit, overdraft};
use purser_ledger::members::caps::Cap;
use purser_ledger::members::{caps, roster};
use purser_testing::*;
use sqlx::PgPool;

fn days(from: i64, until: i64, minutes: i64) -> NewAllocation {
    NewAllocation { starts_at: day(from), ends_at: day(until), ..year("astro", minutes) }
}

async fn caps_of(centre: &Centre, id: AllocationId) -> String {
    let totals = caps::totals(&centre.portal, &centre.admin, id).await.unwrap();
    let caps = totals.iter().filter_map(|total| Some(format!("{} {}", total.user, total.cap?.0)));
    caps.collect::<Vec<_>>().join(", ")
}

#[sqlx::test(migrations = false)]
async fn caps_follow_into_later_periods_unless_those_were_given_others(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let join = async |name| roster::add_member(portal, admin, "astro", name, false).await.unwrap();
    let set = async |id, user, cap| caps::set(portal, admin, id, user, cap).await.unwrap();
    let now = centre.allocate("astro", 1000).await;
    join("ada").await;
    join("bo").await;
    assert!(!set(now, None, Cap { cap: None, share_basis_points: Some(1000) }).await);
    set(now, Some("ada"), Cap::of(Minutes(30))).await;

    let next = centre.try_allocate(days(365, 730, 2000)).await.unwrap();
    let after_a_gap = centre.try_allocate(days(740, 800, 3000)).await.unwrap();
    let gpu = NewAllocation { resource: Resource::Gpu, ..days(365, 730, 1) };
    assert_eq!(caps_of(&centre, centre.try_allocate(gpu).await.unwrap()).await, "");
    assert_eq!(caps_of(&centre, next).await, "ada 30, bo 200");

    set(next, Some("bo"), Cap::of(Minutes(77))).await;
    assert!(set(now, Some("ada"), Cap::default()).await);
    assert!(!set(now, Some("bo"), Cap::of(Minutes(5))).await);
    assert_eq!(
        [caps_of(&centre, now).await, caps_of(&centre, after_a_gap).await],
        ["bo 5", "bo 77"]
    );

    set(now, None, Cap::of(Minutes(9))).await;
    join("cy").await;
    assert_eq!(caps_of(&centre, after_a_gap).await, "ada 9, bo 77, cy 9");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn after_its_end_an_allocation_takes_only_what_covers_its_debt(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let (ended, bio) =
        (centre.try_allocate(days(0, 50, 100)).await.unwrap(), centre.allocate("bio", 100).await);
    let grant = async |minutes| credit::grant(portal, admin, ended, &movement(minutes)).await;
    assert_eq!(code(grant(1).await), "allocation_ended");
    centre.tell(Job { start: day(10), ..job(1, 1) }.completed(130 * 60)).await;
    assert!(grant(31).await.unwrap_err().to_string().contains("its debt of 30 minutes"));
    assert_eq!(
        code(credit::transfer(portal, admin, (bio, ended), &movement(1)).await),
        "allocation_ended"
    );
    assert_eq!(
        code(overdraft::grant(portal, admin, ended, day(110), &movement(1)).await),
        "allocation_ended"
    );
    grant(30).await.unwrap();
    assert_eq!(
        [centre.figures(ended).await, centre.figures(bio).await],
        [[130, 0, 130], [100, 0, 0]]
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn each_overdraft_is_lowered_shortened_or_withdrawn_by_itself(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin, astro) =
        (&centre.portal, &centre.admin, centre.allocate("astro", 10).await);
    for (minutes, until) in [(10_000, 130), (100, 105)] {
        overdraft::grant(portal, admin, astro, day(until), &movement(minutes)).await.unwrap();
    }
    let lower = async |id, amount: Option<i64>, until: Option<i64>| {
        let to = Lowering {
            amount: amount.map(Minutes),
            until: until.map(day),
            reason: "Mistyped".into(),
        };
        overdraft::lower(portal, admin, id, &to).await
    };
    for (amount, until) in [(Some(10_001), None), (Some(-1), None), (None, Some(131))] {
        assert_eq!(code(lower(1, amount, until).await), "invalid_field");
    }
    lower(1, Some(50), Some(120)).await.unwrap();
    let left = centre.allocation(astro).await.overdrafts;
    assert_eq!(
        Vec::from_iter(left.iter().map(|overdraft| (overdraft.amount.0, overdraft.until))),
        [(100, day(105)), (50, day(120))]
    );
    lower(2, Some(0), None).await.unwrap();
    assert!(refusal_of(centre.tell(job(1, 1).hold(61)).await).ends_with("60 < 61"));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_cap_on_storage_is_the_same_size_for_a_period_of_any_length(db: PgPool) {
    let centre = Centre::new(db).await;
    let cap = Some(Minutes(500 * Minutes::YEAR.0));
    categories::cap(&centre.portal, &centre.admin, "research", Resource::Storage, cap)
        .await
        .unwrap();
    for (from, until) in [(0, 30), (30, 760)] {
        centre.try_allocate(days(from, until, 1)).await.unwrap();
        let kept = |gib| NewAllocation {
            resource: Resource::Storage,
            ..days(from, until, gib * (until - from) * 1440)
        };
        let refusal = centre.try_allocate(kept(501)).await.unwrap_err().to_string();
        assert!(refusal.contains("allows 500 GiB") && !refusal.contains("hours"), "{refusal}");
        centre.try_allocate(kept(500)).await.unwrap();
    }
    centre.finish().await;
}
