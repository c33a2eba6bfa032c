use purser_domain::estimate::Question;
use purser_planning::estimates::planner;
use purser_planning::status;
use purser_planning::status::announcements::NewAnnouncement;
use purser_planning::status::maintenance::NewMaintenance;
use purser_planning::status::{announcements, maintenance};
use purser_planning::why::check::{NewCheck, check};

use super::*;

/// From 10:00 to 14:00 on that day.
fn outage(partition: Option<&str>, on: i64) -> NewMaintenance {
    NewMaintenance {
        cluster: CLUSTER.to_owned(),
        partition: partition.map(str::to_owned),
        starts_at: at(on, 10),
        ends_at: at(on, 14),
        title: "New switches".to_owned(),
        details: "Logins stay open.".to_owned(),
    }
}

#[sqlx::test(migrations = false)]
async fn estimates_know_of_maintenance_before_slurm_does_and_until_it_is_called_off(db: PgPool) {
    let scene = Scene::new(db).await;
    let wait = async |partition: &str, nodes, hours: i64| {
        let (account, partition) = (Some("astro".to_owned()), Some(partition.to_owned()));
        let question = Question {
            account,
            partition,
            nodes: Some(nodes),
            cpus: Some(10 * nodes),
            time_limit_minutes: Some(60 * hours),
            ..Question::default()
        };
        planner::estimate(&scene.portal, &scene.lead, &question)
            .await
            .unwrap()
            .timing
            .wait_seconds
            .unwrap()
            .p10
            / 3600
    };
    let id = maintenance::save(&scene.portal, &scene.manager, None, &outage(Some("big"), 100))
        .await
        .unwrap()
        .id
        .unwrap();
    // The agent's next snapshot does not have it yet.
    scene.hear(Snapshot { reservations: Some(Vec::new()), ..Snapshot::default() }).await;
    assert_eq!([wait("big", 1, 9).await, wait("big", 1, 11).await], [0, 14]);
    assert_eq!([wait("cpu", 6, 11).await, wait("cpu", 7, 11).await], [0, 14]);
    let script = "#!/bin/sh\n#SBATCH -A astro -p big -t 11:00:00\n./run\n".to_owned();
    let checked =
        check(&scene.portal, &scene.lead, NewCheck { script, cluster: None }).await.unwrap();
    let fixes: Vec<&str> =
        checked.explanation.findings.iter().map(|finding| &*finding.fix).collect();
    assert!(fixes.iter().any(|fix| fix.contains("--time=09:55:00")), "{fixes:?}");
    maintenance::end(&scene.portal, &scene.manager, id).await.unwrap();
    assert_eq!(wait("big", 1, 11).await, 0);
    assert_eq!(scene.told("ada").await, ["Scheduled", "Called off"]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn maintenance_keeps_new_reservations_out_and_is_not_charged_to_old_ones(db: PgPool) {
    let scene = Scene::new(db).await;
    let (old, waiting) =
        (scene.booked(&wish(2, 110)).await, scene.ask(&wish(1, 110)).await.unwrap());
    scene.grant(2, "").await;
    let hit = maintenance::reservations_hit(&scene.portal, &scene.manager, &outage(None, 110))
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(hit.iter().map(|hit| (hit.id, hit.is_booked))),
        [(old, true), (waiting, false)]
    );
    let id = maintenance::save(&scene.portal, &scene.manager, None, &outage(None, 110))
        .await
        .unwrap()
        .id;
    assert_eq!(
        maintenance::save(&scene.portal, &scene.manager, None, &outage(None, 110))
            .await
            .unwrap()
            .id,
        id
    );
    assert!(scene.read(old).await.blocks[0].meets_maintenance);
    assert_eq!(code(scene.approve(waiting).await), "nodes_taken");

    scene.pass_until(at(109, 11)).await;
    scene.pass_until(at(110, 11)).await;
    let postponed = NewMaintenance { starts_at: at(110, 13), ..outage(None, 110) };
    assert_eq!(
        code(maintenance::save(&scene.portal, &scene.manager, id, &postponed).await),
        "invalid_field"
    );
    maintenance::end(&scene.portal, &scene.manager, id.unwrap()).await.unwrap();
    scene.pass_until(at(110, 12)).await;
    assert_eq!(scene.spent().await, [0.0, 6.0]);
    assert!(scene.told("lead").await.contains(&"Loses time to maintenance".to_owned()));
    assert_eq!(scene.told("rival").await, ["Scheduled", "Starts soon", "Over"]);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn staff_hear_when_slurm_refuses_maintenance(db: PgPool) {
    let scene = Scene::new(db).await;
    maintenance::save(&scene.portal, &scene.manager, None, &outage(None, 110)).await.unwrap();
    let is_in_slurm = async || status::get(&scene.portal).await.unwrap().maintenance[0].is_in_slurm;
    scene.grant(0, "").await;
    assert_eq!(
        (scene.told("boss").await, is_in_slurm().await),
        (vec!["Not in Slurm".to_owned()], false)
    );
    scene.grant(8, "n[1-8]").await;
    assert!(is_in_slurm().await);
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_login_message_has_what_is_near_and_nothing_that_drives_a_terminal(db: PgPool) {
    let scene = Scene::new(db).await;
    let text = async || status::get(&scene.portal).await.unwrap().to_text(chrono_tz::Europe::Oslo);
    assert_eq!(text().await, "");
    let post = async |title: &str, from, until| {
        let new = NewAnnouncement {
            title: title.to_owned(),
            starts_at: Some(day(from)),
            ends_at: Some(day(until)),
            ..Default::default()
        };
        announcements::save(&scene.portal, &scene.manager, None, &new).await
    };
    assert_eq!(code(post("\x1b[2J", 100, 101).await), "invalid_field");
    post("Scratch is slow", 100, 101).await.unwrap();
    post("A course", 101, 102).await.unwrap();
    for on in [104, 140] {
        maintenance::save(&scene.portal, &scene.manager, None, &outage(Some("big"), on))
            .await
            .unwrap();
    }
    let outside = vec![
        in_slurm("repair", "n1", "MAINT", 102),
        in_slurm("power", "n[1-8]", "MAINT,ALL_NODES", 120),
    ];
    scene.hear(Snapshot { reservations: Some(outside), ..Snapshot::default() }).await;
    let expected = "NOTICE: Scratch is slow

MAINTENANCE of big on lab: New switches
  Mon 15 Apr 2030, 12:00 to 16:00 CEST.
  A job whose time limit reaches into it starts afterwards.
  Logins stay open.

MAINTENANCE of lab: Maintenance
  Wed 1 May 2030, 10:00 to 14:00 CEST.
  A job whose time limit reaches into it starts afterwards.
";
    assert_eq!(text().await, expected);
    scene.set_clock(day(101));
    let banner = status::headlines(&scene.portal).await.unwrap();
    assert_eq!(
        banner.iter().map(|headline| &*headline.title).collect::<Vec<_>>(),
        ["New switches", "A course"]
    );
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn other_work_at_the_same_time_is_another_maintenance(db: PgPool) {
    let scene = Scene::new(db).await;
    for title in ["Cooling", "Network"] {
        let new = NewMaintenance { title: title.to_owned(), ..outage(None, 110) };
        maintenance::save(&scene.portal, &scene.manager, None, &new).await.unwrap();
    }
    let planned = status::get(&scene.portal).await.unwrap().maintenance;
    assert_eq!(
        planned.iter().map(|outage| &*outage.title).collect::<Vec<_>>(),
        ["Cooling", "Network"]
    );
    scene.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_job_for_a_reservation_is_free_and_has_to_fit_it(db: PgPool) {
    let scene = Scene::new(db).await;
    scene.booked(&wish(2, 110)).await;
    let made = InSlurm { node_count: 2, ..in_slurm("purser-1", "n[1-2]", "", 110) };
    scene.hear(Snapshot { reservations: Some(vec![made]), ..Snapshot::default() }).await;
    let script = |options: &str| {
        format!("#!/bin/sh\n#SBATCH -A astro --reservation=purser-1 {options}\nsrun ./run\n")
    };
    let checked = async |options: &str| {
        let checked =
            check(&scene.portal, &scene.lead, NewCheck { script: script(options), cluster: None })
                .await
                .unwrap();
        assert_eq!(checked.costs[0].cost.0, 0);
        checked
            .explanation
            .findings
            .iter()
            .map(|finding| finding.message.clone())
            .collect::<String>()
    };
    assert_eq!(checked("-p cpu -N 2 -t 4:00:00").await, "");
    for (options, expected) in [
        ("-p cpu -N 3 -t 60", "needs 3 nodes, and `purser-1` has 2 nodes of `cpu`"),
        ("-p big -t 60", "`purser-1` has no node of `big`"),
        ("-p cpu -t 5:00:00", "`purser-1` ends on 21 Apr 2030, 12:00 UTC"),
    ] {
        let found = checked(options).await;
        assert!(found.contains(expected), "{found}");
    }

    let question = Question { script: Some(script("-p cpu -N 2 -t 60")), ..Question::default() };
    let estimate = async || {
        let estimate = planner::estimate(&scene.portal, &scene.lead, &question).await.unwrap();
        (estimate.cost.0, estimate.timing.start.unwrap().p50)
    };
    assert_eq!(estimate().await, (0, at(110, 8)));
    let early = NewMaintenance { starts_at: at(110, 6), ends_at: at(110, 9), ..outage(None, 110) };
    maintenance::save(&scene.portal, &scene.manager, None, &early).await.unwrap();
    assert_eq!(estimate().await, (0, at(110, 9)));
    assert!(checked("-p cpu -t 60").await.starts_with("Maintenance takes the nodes"));
    scene.finish().await;
}
