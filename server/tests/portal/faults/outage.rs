//! A database that is away or busy, and a server that is told to stop.

use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use super::server::Server;
use super::{Centre, wait_until};

const GRANTS: &str = "POST /api/v1/allocations/1/grants";

#[test]
fn pages_and_routes_say_that_the_database_is_away_and_recover() {
    let mut centre = Centre::new();
    let server = Server::new(&centre.postgres.url());
    let hold = json!({
        "cluster": "lab", "job": 1, "started_at": centre.began, "user": "member",
        "account": "climate", "partition": "cpu", "billing": 1, "time_limit_minutes": 60,
    });
    let form = "_form=request&kind=supplement&allocation=1&amount=1&justification=A&_retry_key=k";
    let browser = format!("{}\r\nsec-fetch-site: same-origin", centre.cookie);
    let (page, problem) = ("<h1>The portal is not available", r#""code":"unavailable""#);
    let calls = [
        ("GET /allocations/1", browser.clone(), String::new(), page),
        ("POST /requests", browser, form.to_owned(), page),
        ("GET /api/v1/allocations", centre.bearers["member"].clone(), String::new(), problem),
        ("POST /api/v1/holds", centre.bearers["scheduler"].clone(), hold.to_string(), problem),
    ];
    let all_work =
        || calls.iter().all(|call| server.send(call.0, &call.1, &call.2).unwrap().status < 400);
    let all_say_so = || {
        thread::scope(|scope| {
            for (call, header, body, words) in &calls {
                let server = &server;
                scope.spawn(move || {
                    let answer = server.send(call, header, body).expect("an answer in time");
                    assert!(answer.status == 503 && answer.body.contains(words), "{answer:?}");
                    assert!(answer.head.contains("retry-after"), "{answer:?}");
                });
            }
        });
    };
    assert!(all_work());

    centre.postgres.stop(Signal::SIGINT);
    all_say_so();
    centre.postgres.start();
    wait_until("all works after a stop", all_work);

    centre.postgres.signal_all(Signal::SIGSTOP);
    all_say_so();
    centre.postgres.signal_all(Signal::SIGCONT);
    wait_until("all works after a freeze", all_work);

    let booked = centre.figures(
        "select 'held', held from allocations where id = 1
        union all select 'requests', count(*) from requests",
    );
    assert_eq!(booked, [("held".to_owned(), 60), ("requests".to_owned(), 1)]);
}

#[test]
fn a_slow_request_is_no_outage_and_is_finished_at_shutdown() {
    let centre = Centre::new();
    let server = Server::new(&centre.postgres.url());
    let mut blocker = centre.connect();
    let mut run = |sql| centre.runtime.block_on(sqlx::raw_sql(sql).execute(&mut blocker)).unwrap();
    run("begin; lock table entries in exclusive mode");
    thread::scope(|scope| {
        let body = r#"{"amount":7,"reason":"Slow"}"#;
        let grant = scope.spawn(|| server.send(GRANTS, &centre.bearers["manager"], body));
        let waiting = "select 'waiting', count(*) from pg_locks where not granted";
        wait_until("the grant waits", || centre.figures(waiting)[0].1 > 0);
        // Longer than a database may be silent.
        thread::sleep(Duration::from_secs(4));
        server.signal(Signal::SIGTERM);
        wait_until("new connections are refused", || server.connect().is_err());
        run("commit");
        let answer = grant.join().unwrap().unwrap();
        assert_eq!((answer.status, &answer.json()["credit"]), (201, &json!(60_007)));
    });
    assert!(server.wait().unwrap().success());
}
