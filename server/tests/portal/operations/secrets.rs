use std::io::{BufRead, BufReader};
use std::process::Stdio;

use purser_service::accounts::sign_in::links;
use purser_service::{Actor, settings};

use super::*;
use crate::client::Site;

/// What a server prints until it runs.
fn greeting(machine: &Machine) -> String {
    let mut serve = machine.command("serve --listen 127.0.0.1:0");
    let mut server = Running(serve.stdout(Stdio::piped()).spawn().unwrap());
    let mut printed = String::new();
    let mut lines = BufReader::new(server.0.stdout.take().unwrap());
    while !printed.contains("is running") {
        assert_ne!(lines.read_line(&mut printed).unwrap(), 0, "{printed}");
    }
    printed
}

#[sqlx::test(migrations = false)]
async fn a_portal_makes_its_key_and_a_backup_holds_no_secret(db: PgPool) {
    let (site, mut machine) = (Site::today(db.clone()).await, Machine::on(&db));
    let system = &Actor::system();
    settings::set(&site.portal, system, "mail", "on").await.unwrap();
    links::invite(&site.portal, system, "ada", "ada@example.org").await.unwrap();
    assert!(greeting(&machine).contains("keep a copy"));
    assert!(!greeting(&machine).contains("keep a copy"));
    let key = machine.folder.path().join("purser/portal/secret.key");
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o077, 0);

    machine.prints("backup all.dump");
    let mut restore = Command::new("pg_restore");
    let dump = restore.args(["--file=-", "all.dump"]).current_dir(&machine.folder).output();
    let dump = String::from_utf8(dump.unwrap().stdout).unwrap();
    assert!(dump.contains("Your Purser account") && !dump.contains("/welcome/"));
    assert_eq!(dump.matches("sealed:1:").count(), 1, "only the desk's secret");

    let mut elsewhere = Machine::on(&db);
    let refused = elsewhere.run("desk receive");
    assert!(refused.status == 75 && refused.err.contains("secrets.key_file"), "{refused:?}");
    for host in [&mut machine, &mut elsewhere] {
        host.set("PURSER_SECRET_KEY", "1".repeat(64));
    }
    elsewhere.refuses("serve --listen 127.0.0.1:0", "a key that is not given");
    greeting(&machine);
    greeting(&elsewhere);
    site.finish().await;
}
