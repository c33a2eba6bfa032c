//! Who belongs to a project, how much each may spend, and what each may see.

mod sight;

use futures_util::future::join_all;
use purser_domain::snapshot::{Association, Snapshot};
use purser_domain::{Minutes, Role};
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::credit;
use purser_ledger::members::caps::Cap;
use purser_ledger::members::roster::Part;
use purser_ledger::members::{caps, class_list, invitations, roster, slurm};
use purser_ledger::projects;
use purser_platform::{Actor, settings, tasks};
use purser_testing::*;
use sqlx::PgPool;

/// Lea leads `astro`; Ada and Bo are its members.
async fn class(centre: &Centre) -> Actor {
    for name in ["lea", "ada", "bo"] {
        roster::add_member(&centre.portal, &centre.admin, "astro", name, name == "lea")
            .await
            .unwrap();
    }
    centre.person("lea", &[]).await
}

async fn names(centre: &Centre) -> String {
    let astro = projects::get(&centre.portal, &centre.admin, "astro").await.unwrap().id;
    let members = roster::list(&centre.portal, &centre.admin, astro).await.unwrap();
    members.iter().map(|member| &*member.name).collect::<Vec<_>>().join(" ")
}

#[sqlx::test(migrations = false)]
async fn a_delegate_manages_members_but_not_who_leads(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, lea) = (&centre.portal, &class(&centre).await);
    roster::set_part(portal, lea, "astro", "ada", Part::Delegate).await.unwrap();
    let ada = &centre.person("ada", &[]).await;
    assert_eq!(code(roster::remove(portal, ada, "astro", "lea").await), "forbidden");
    assert_eq!(
        code(roster::set_part(portal, ada, "astro", "bo", Part::Delegate).await),
        "forbidden"
    );
    assert_eq!(code(roster::set_part(portal, lea, "astro", "bo", Part::Lead).await), "forbidden");
    assert_eq!(code(roster::remove(portal, lea, "astro", "lea").await), "forbidden");
    assert_eq!(
        code(roster::set_part(portal, lea, "astro", "stranger", Part::Member).await),
        "invalid_field"
    );
    roster::remove(portal, ada, "astro", "bo").await.unwrap();
    assert_eq!(names(&centre).await, "lea ada");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_class_list_adds_the_known_and_invites_the_rest_once(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, lea) = (&centre.portal, &class(&centre).await);
    settings::set(portal, &centre.admin, "mail", "on").await.unwrap();
    centre.person("cy", &[]).await;
    let list = "ada\ncy\ncy\ndee, dee@example.org\nEve Egret <eve@example.org>\nfay";
    let fates = async |is_kept| {
        let enrolled = if is_kept {
            class_list::enrol(portal, lea, "astro", list).await
        } else {
            class_list::preview(portal, lea, "astro", list).await
        };
        enrolled.unwrap().iter().map(|person| person.fate.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(fates(false).await, "already_member added invited invited invited");
    assert_eq!((names(&centre).await.as_str(), centre.count("outbox").await), ("lea ada bo", 0));
    assert_eq!(fates(true).await, "already_member added invited invited invited");
    assert_eq!(
        fates(true).await,
        "already_member already_member already_invited already_invited already_invited"
    );
    let links = sqlx::query_scalar::<_, String>(
        "select l.link from outbox_links l join outbox on id = letter_id order by recipient",
    )
    .fetch_all(&centre.db)
    .await
    .unwrap();
    assert_eq!(links.len(), 2);

    let (egret, secret) =
        (centre.person("egret", &[]).await, links[1].trim_start_matches("/invitations/"));
    assert_eq!(invitations::accept(portal, &egret, secret).await.unwrap(), "astro");
    assert_eq!(code(invitations::accept(portal, lea, secret).await), "not_found");
    centre.person("dee", &[]).await;
    tasks::run_each(portal, purser_ledger::tasks()).await.unwrap();
    centre.set_clock(day(100 + invitations::VALID_DAYS));
    centre.person("fay", &[]).await;
    tasks::run_each(portal, purser_ledger::tasks()).await.unwrap();
    assert_eq!(
        (names(&centre).await.as_str(), centre.count("invitations").await),
        ("lea ada bo cy dee egret", 0)
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_unverified_address_takes_up_no_invitation(db: PgPool) {
    let centre = Centre::new(db).await;
    let lea = &class(&centre).await;
    centre.person("cy", &[]).await;
    let claim = |verified: bool| {
        sqlx::query(
            "update users set email = 'Dee@example.org', email_verified = $1 where name = 'cy'",
        )
        .bind(verified)
    };
    claim(false).execute(&centre.db).await.unwrap();
    class_list::enrol(&centre.portal, lea, "astro", "dee@example.org").await.unwrap();
    tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
    assert_eq!(names(&centre).await, "lea ada bo");
    claim(true).execute(&centre.db).await.unwrap();
    tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
    assert_eq!(names(&centre).await, "lea ada bo cy");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_share_is_enforced_under_concurrency_and_follows_the_credit(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, lea) = (centre.allocate("astro", 1000).await, &class(&centre).await);
    caps::set(&centre.portal, lea, astro, None, Cap { cap: None, share_basis_points: Some(1000) })
        .await
        .unwrap();
    let servers = centre.servers(4).await;
    join_all(
        (1..=20).zip(servers.iter().cycle()).map(|(id, server)| server.tell(job(id, 1).hold(30))),
    )
    .await;
    assert_eq!(centre.figures(astro).await, [1000, 90, 0]);

    let newcomer = Job { user: "cy", ..job(24, 1) };
    assert!(refusal_of(centre.tell(newcomer.hold(101)).await).ends_with("100 < 101"));

    credit::grant(&centre.portal, &centre.admin, astro, &movement(300)).await.unwrap();
    assert_eq!(
        refusal_of(centre.tell(job(21, 1).hold(41)).await),
        "Your share of the allocation has insufficient balance: 40 < 41"
    );
    assert!(is_accepted(&centre.tell(Job { user: "lea", ..job(22, 1) }.hold(500)).await));
    caps::set(&centre.portal, lea, astro, Some("ada"), Cap::of(Minutes(131))).await.unwrap();
    credit::take_back(&centre.portal, &centre.admin, astro, &movement(300)).await.unwrap();
    assert!(is_accepted(&centre.tell(job(23, 1).hold(41)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_member_is_told_of_each_change_to_their_cap(db: PgPool) {
    let centre = Centre::new(db).await;
    let (astro, lea) = (centre.allocate("astro", 6000).await, &class(&centre).await);
    centre.tell(job(1, 1).completed(3600)).await;
    let share = Cap { cap: None, share_basis_points: Some(1000) };
    let changes = [
        (None, share),
        (None, share),
        (Some("ada"), Cap::of(Minutes(30))),
        (Some("ada"), Cap::default()),
    ];
    for (user, cap) in changes {
        caps::set(&centre.portal, lea, astro, user, cap).await.unwrap();
    }
    assert_eq!(caps::with_own(&centre.portal, lea, astro).await.unwrap(), [""; 0]);
    let told =
        "select jsonb_build_array(name, subject, body) from notices n join users u on u.id = user_id
        where key like 'cap:%' order by name, n.id";
    let told = centre.messages(told).await;
    assert_eq!(
        told,
        [
            "ada, Your cap on astro's CPU is 10 hours, lea made this change. It leaves you 9 hours.",
            "ada, Your cap on astro's CPU is 30 minutes, lea made this change. You have reached it, \
            so jobs that would spend more are refused.",
            "ada, Your cap on astro's CPU is lifted, lea made this change.",
            "bo, Your cap on astro's CPU is 10 hours, lea made this change. It leaves you 10 hours.",
        ]
    );
    caps::set(&centre.portal, lea, astro, Some("bo"), Cap::of(Minutes(600))).await.unwrap();
    assert_eq!(caps::with_own(&centre.portal, lea, astro).await.unwrap(), ["bo"]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn where_the_portal_owns_the_membership_slurms_lag_changes_nothing(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin, lea) = (&centre.portal, &centre.admin, &class(&centre).await);
    let slurm_has = async |users: &[&str]| {
        let of = |user: &&str| Association {
            account: "astro".into(),
            user: Some(user.to_string()),
            ..Association::default()
        };
        let snapshot = Snapshot {
            taken_at: day(100),
            associations: Some(users.iter().map(of).collect()),
            ..Snapshot::default()
        };
        snapshots::record(portal, admin, CLUSTER, snapshot).await.unwrap();
    };
    let changes = async || {
        let differences = slurm::differences(portal, admin, None).await.unwrap();
        differences[0].changes.iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    slurm_has(&["lea", "ada", "bo"]).await;
    roster::remove(portal, lea, "astro", "ada").await.unwrap();
    assert_eq!(changes().await, [""; 0]);

    slurm::manage(portal, &centre.person("max", &[Role::Manager]).await, "astro", true)
        .await
        .unwrap();
    slurm::follow(portal, admin, CLUSTER, true).await.unwrap();
    slurm_has(&["lea", "ada"]).await;
    centre.tell(job(1, 0).hold(1)).await;
    assert_eq!(names(&centre).await, "lea bo");
    assert_eq!(changes().await, ["add bo to astro", "remove ada from astro"]);
    centre.finish().await;
}
