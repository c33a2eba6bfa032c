use purser_desk::{articles, context, files, preview};
use purser_domain::ticket::{MAX_FILE_BYTES, TicketCategory, TicketPriority, TicketState};
use purser_domain::why::Cause;
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::credit;
use purser_platform::upload::Upload;

use super::*;

#[sqlx::test(migrations = false)]
async fn a_refusals_facts_stay_as_they_were_and_propose_the_triage(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, centre, ada, robin, .. } = &desk;
    let allocation = centre.allocate("astro", 390).await;
    run_of(centre.tell(job(1, 100).completed(60)).await);
    refusal_of(centre.tell(job(2, 6).hold(60)).await);
    let details = json!({ "jobs": "job 2", "production": true, "environment": "HF_TOKEN=abc" });
    let id = desk.ask(ada, json!({ "details": details })).await;
    credit::grant(portal, &centre.admin, allocation, &movement(6000)).await.unwrap();

    let ticket = desk.read(robin, id).await;
    let first = serde_json::to_string(&ticket.messages[0]).unwrap();
    assert!(first.contains("insufficient balance: 290 < 360") && !first.contains("abc"), "{first}");
    let balance = ticket.messages[0].facts.as_ref().unwrap().groups.last().unwrap();
    assert!(
        balance.facts.iter().any(|fact| fact.0 == "Balance" && fact.1.contains("(290")),
        "{balance:?}"
    );
    let triage = ticket.summary.triage.unwrap();
    assert_eq!(
        (triage.cause, triage.category, triage.priority),
        (Some(Cause::AllocationExhausted), TicketCategory::Credit, TicketPriority::High)
    );

    let beside = context::get(portal, robin, id).await.unwrap();
    assert_eq!((beside.allocations[0].balance.0, beside.failures[0].job), (6290, 2));
    let run = beside.jobs.iter().find(|job| job.job == 1).unwrap().id;
    let refund = credit::Movement { retry_key: Some("once".into()), ..movement(40) };
    for _ in 0..2 {
        context::refund(portal, robin, id, run, &refund).await.unwrap();
    }
    assert_eq!(centre.figures(allocation).await, [6390, 0, 60]);
    assert_eq!(desk.read(ada, id).await.events.len(), 1);
    let others = run_of(centre.tell(Job { user: "bob", ..job(3, 10) }.completed(60)).await);
    assert_eq!(
        code(context::refund(portal, robin, id, others, &movement(1)).await),
        "invalid_field"
    );

    let eve = &centre.person("eve", &[]).await;
    assert_eq!(code(desk.try_ask(eve, json!({ "refusal": 1 })).await), "not_found");
    let for_eve = json!({ "refusal": 1, "requester": "eve" });
    assert_eq!(code(desk.try_ask(robin, for_eve).await), "invalid_field");
    let new = serde_json::from_value(
        json!({ "subject": "", "body": "", "details": { "jobs": "2, 77" } }),
    )
    .unwrap();
    let helpful = preview::preview(portal, ada, &new).await.unwrap().still_helpful;
    assert_eq!(helpful[0], "Check the job id 77: nothing is attached for it");
    let typed = desk.ask(eve, json!({ "details": { "jobs": "1 2" } })).await;
    assert_eq!(desk.read(eve, typed).await.messages[0].facts, Some(Default::default()));
    desk.centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_preview_offers_a_diagnosis_maintenance_articles_and_only_ones_own_tickets(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    for text in [
        json!({ "title": "Asking for enough", "body": "Use --mem", "cause": "out-of-memory" }),
        json!({ "title": "Installing Gromacs", "body": "Load it" }),
        json!({ "title": "Job problems with Matlab", "body": "Please use a licence" }),
    ] {
        articles::save(portal, robin, None, &from_value(text).unwrap()).await.unwrap();
    }
    let own = desk.ask(ada, json!({ "subject": "Gromacs crashes" })).await;
    desk.ask(ada, json!({ "subject": "A new password" })).await;
    desk.ask(bob, json!({ "subject": "Gromacs crashes", "shared": true })).await;
    let reservation = |flags, from, to| json!({ "starts_at": day(from), "ends_at": day(to), "properties": { "Flags": flags } });
    let reservations = [
        reservation("MAINT,SPEC_NODES", 104, 105),
        reservation("MAINT", 90, 91),
        reservation("DAILY", 104, 105),
    ];
    let snapshot =
        from_value(json!({ "taken_at": day(104), "reservations": reservations })).unwrap();
    snapshots::record(portal, &desk.centre.admin, CLUSTER, snapshot).await.unwrap();

    let error = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.";
    let new =
        json!({ "subject": "Please help: my Gromacs job crashes", "details": { "error": error } });
    let found = preview::preview(portal, ada, &from_value(new).unwrap()).await.unwrap();
    assert_eq!(found.facts.findings[0].cause, Cause::OutOfMemory);
    assert_eq!(Vec::from_iter(found.articles.iter().map(|article| article.id)), [1, 2]);
    assert_eq!(Vec::from_iter(found.similar_tickets.iter().map(|ticket| ticket.id)), [own]);
    assert_eq!(Vec::from_iter(found.maintenance.iter().map(|window| window.ends_at)), [day(105)]);
    assert!(found.still_helpful.iter().all(|hint| !hint.contains("error")));
}

#[sqlx::test(migrations = false)]
async fn a_ticket_is_private_until_it_is_copied_or_shared(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    let id = desk.ask(ada, json!({ "retry_key": "a" })).await;
    assert_eq!(desk.ask(ada, json!({ "retry_key": "a" })).await, id);
    let file = |bytes| Upload { name: "../run\u{202e}.log".into(), content: vec![0; bytes] };
    assert_eq!(
        code(files::upload(portal, ada, None, &file(MAX_FILE_BYTES + 1)).await),
        "invalid_field"
    );
    let log = files::upload(portal, ada, None, &file(3)).await.unwrap();
    assert_eq!(log.name, "run_.log");
    let with_log = json!({ "body": "The log", "attachments": [log.id] });
    assert_eq!(code(desk.send(robin, id, with_log.clone()).await), "invalid_field");
    desk.send(ada, id, with_log).await.unwrap();

    for (change, is_read) in [
        (json!({}), false),
        (json!({ "copies": ["bob"] }), true),
        (json!({ "copies": [] }), false),
        (json!({ "shared": true }), true),
    ] {
        desk.change(ada, id, change).await.unwrap();
        assert_eq!(read::get(portal, bob, id).await.is_ok(), is_read);
        assert_eq!(files::download(portal, bob, log.id).await.is_ok(), is_read);
        assert_eq!(desk.find(bob, json!({ "q": "monday" })).await.len(), usize::from(is_read));
    }
    for change in [
        json!({ "shared": false }),
        json!({ "state": "resolved" }),
        json!({ "priority": "urgent" }),
    ] {
        assert_eq!(code(desk.change(bob, id, change).await), "forbidden");
    }
    desk.change(ada, id, json!({ "state": "resolved" })).await.unwrap();
    desk.say(bob, id, "It is back").await;
    assert_eq!(desk.read(ada, id).await.summary.state, TicketState::Open);
}
