//! The binary behind a real PgBouncer.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use nix::unistd::Uid;

use super::*;
use crate::client::Site;

const PROGRAM: &str = "/usr/sbin/pgbouncer";

/// Starts PgBouncer in front of the test's database, with its defaults but for `settings`.
fn behind_pgbouncer(db: &PgPool, settings: &str) -> Option<(Machine, Running)> {
    if !Path::new(PROGRAM).exists() && std::env::var_os("CI").is_none() {
        // Past the harness, which shows nothing of a test that passes.
        std::io::stderr()
            .write_all(b"skipped: install pgbouncer, or run ./dev test as root\n")
            .unwrap();
        return None;
    }
    let (mut machine, real) = (Machine::new(), db.connect_options());
    let host =
        real.get_socket().map_or(real.get_host().to_owned(), |path| path.display().to_string());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let file = format!(
        "[databases]\nportal = host={host} port={} user={} dbname={}\n[pgbouncer]\nauth_type = any\n\
        listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nlog_connections = 0\n\
        log_disconnections = 0\n{settings}\n",
        real.get_port(),
        real.get_username(),
        name_of(db)
    );
    let mut command = Command::new(PROGRAM);
    command.args(Uid::effective().is_root().then_some("--user=nobody"));
    command.arg(machine.write("pgbouncer.ini", &file)).arg("--quiet");
    let pgbouncer = Running(command.spawn().unwrap());
    crate::faults::wait_until("PgBouncer listens", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    machine.set("DATABASE_URL", format!("postgres://purser@127.0.0.1:{port}/portal"));
    Some((machine, pgbouncer))
}

#[sqlx::test(migrations = false)]
async fn all_works_with_session_pooling_as_it_comes(db: PgPool) {
    let Some((machine, pgbouncer)) = behind_pgbouncer(&db, "") else { return };
    let site = Site::today(db.clone()).await;
    let log = machine.write("log", "");
    let mut serve = machine.command("serve --listen 127.0.0.1:0");
    serve.stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap());
    let mut server = Running(serve.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| {
        Some(line.split_once("running at http://")?.1.split(',').next()?.to_owned())
    });
    let log = fs::read_to_string(&log).unwrap();
    assert!(log.contains("has 20 connections free, so this server keeps to 13"), "{log}");

    // Enough at once to fill the server's pools, which must leave room for a hold and for commands.
    let address = &address.unwrap();
    let call = |role, request, body| {
        let reply = ask(
            address,
            request,
            &format!("authorization: Bearer {}\r\n", site.tokens[role]),
            body,
        );
        assert!(reply.starts_with("HTTP/1.0 20"), "{reply}");
    };
    std::thread::scope(|scope| {
        for request in ["GET /api/v1/jobs", "GET /api/v1/allocations"].repeat(20) {
            scope.spawn(move || call("manager", request, ""));
        }
    });
    let hold = serde_json::json!({
        "cluster": "lab", "job": 8001, "started_at": site.portal.now(), "user": "member",
        "account": "climate", "partition": "cpu", "billing": 1, "time_limit_minutes": 10,
    });
    let hold = &hold.to_string();
    call("scheduler", "POST /api/v1/holds", hold);
    let rows = (1..=200).map(|job| {
        format!("{job}|ada|p{}|cpu|COMPLETED|1790000000|1790000600|600|billing=4\n", job % 9)
    });
    let header = "JobIDRaw|User|Account|Partition|State|Start|End|ElapsedRaw|AllocTRES\n";
    machine.write("sacct.txt", &(header.to_owned() + &rows.collect::<String>()));
    assert!(machine.prints("import sacct sacct.txt --cluster remote").contains("200 new"));
    machine.prints("audit");
    machine.prints("backup through.dump");
    assert_eq!(machine.prints("psql -- -XAtc select\tcount(*)\tfrom\tallocations"), "2\n");
    for flags in ["-Xc", "-X1c"] {
        machine.refuses(&format!("psql -- {flags} delete\tfrom\tpublic.sessions"), "read-only");
    }
    let typed = fs::File::open(machine.write("typed.sql", "show search_path;")).unwrap();
    let shown = machine.command("psql -- -XAt -Ffile").stdin(typed).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&shown.stdout), "reporting\n");

    drop(server);
    site.finish().await;
    execute(&db, "drop schema public, reporting cascade; create schema public").await;
    assert!(machine.prints("restore through.dump").contains("2 allocations"));
    drop(pgbouncer);
}

#[sqlx::test(migrations = false)]
async fn pooling_that_keeps_no_sessions_is_refused_before_anything_is_stored(db: PgPool) {
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let Some((machine, _pgbouncer)) = behind_pgbouncer(&db, settings) else { return };
        for command in
            ["serve --listen 127.0.0.1:0", "demo --listen 127.0.0.1:0", "audit", "backup no.dump"]
        {
            machine.refuses(command, "Set pool_mode = session");
        }
    }
    let mut db = db.acquire().await.unwrap();
    assert!(purser_service::schema::is_blank(&mut db).await.unwrap());
}

#[sqlx::test(migrations = false)]
async fn a_pool_that_is_too_small_for_a_server_is_refused(db: PgPool) {
    let Some((machine, _pgbouncer)) = behind_pgbouncer(&db, "default_pool_size = 10") else {
        return;
    };
    let cause = "has 10 connections free, and a server needs at least 13";
    machine.refuses("serve --listen 127.0.0.1:0", cause);
}

#[sqlx::test(migrations = false)]
async fn each_pool_has_its_settings_without_start_up_parameters(db: PgPool) {
    let site = Site::today(db).await;
    let settings = "select array[current_setting('jit'), current_setting('plan_cache_mode')]";
    let settings = sqlx::query_scalar::<_, Vec<String>>(settings).fetch_one(site.portal.pool());
    assert_eq!(settings.await.unwrap(), ["off", "force_generic_plan"]);
    site.finish().await;
}
