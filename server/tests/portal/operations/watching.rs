use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixDatagram;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use super::*;
use crate::client::Site;

const TOKEN: &str = "sixteen-letters-or-more";

fn request_id(reply: &str) -> &str {
    reply.lines().find_map(|line| line.strip_prefix("x-request-id: ")).unwrap()
}

#[sqlx::test(migrations = false)]
async fn a_request_can_be_followed_from_the_proxy_to_the_log_and_the_metrics(db: PgPool) {
    let (site, mut machine) = (Site::today(db.clone()).await, Machine::on(&db));
    let token = machine.prints("token admin");
    let file = format!(
        "listen = '127.0.0.1:0'\ntrusted_proxies = ['127.0.0.0/8']\n[log]\nlevel = 'info'\n\
        format = 'json'\n[metrics]\nlisten = '127.0.0.1:0'\ntoken = '{TOKEN}'\n"
    );
    machine.write("purser.toml", &file);
    let (notify, log) = (machine.folder.path().join("notify"), machine.write("log", ""));
    let supervisor = UnixDatagram::bind(&notify).unwrap();
    machine.set("NOTIFY_SOCKET", notify.display());
    let mut serve = machine.command("serve");
    serve.stdout(Stdio::piped()).stderr(fs::File::create(&log).unwrap());
    let mut server = Running(serve.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut address = || {
        let address = lines.find_map(|line| {
            Some(line.split_once(" at http://")?.1.split([',', '/']).next()?.to_owned())
        });
        address.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap()))
    };
    let (metrics, portal) = (&address(), &address());
    let mut told = [0; 7];
    supervisor.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    supervisor.recv(&mut told).unwrap();
    assert_eq!(&told, b"READY=1");

    let forwarded = "x-forwarded-for: 203.0.113.9, 192.0.2.7\r\norigin: http://portal.test\r\n";
    ask(portal, "POST /sign-in", forwarded, "_form=sign-in&name=admin&password=wrong");
    let counted =
        sqlx::query_scalar("select subject from sign_in_attempts where subject like 'address%'");
    let counted: String = counted.fetch_one(&db).await.unwrap();
    assert_eq!(counted, "address 192.0.2.7");

    ask(portal, "GET /welcome/one-time-secret", "", "");
    let page = ask(portal, "GET /no-such-page", "x-request-id: from-the-proxy\r\n", "");
    assert_eq!((request_id(&page), page.matches("from-the-proxy").count()), ("from-the-proxy", 2));
    execute(&db, "alter table journal rename to lost").await;
    let bearer = format!("authorization: Bearer {}\r\nx-request-id: <odd one>\r\n", token.trim());
    let problem = ask(portal, "GET /api/v1/journal", &bearer, "");
    let id = request_id(&problem);
    assert!(id.len() == 12 && problem.contains(&format!("Quote reference {id}")), "{problem}");
    let log = fs::read_to_string(&log).unwrap();
    let lines = log
        .lines()
        .filter(|line| line.contains(id))
        .map(|line| serde_json::from_str(line).unwrap());
    let [cause, answer]: [Value; 2] = Vec::from_iter(lines).try_into().unwrap();
    assert!(cause["message"].as_str().unwrap().contains("\"journal\" does not exist"), "{cause}");
    assert_eq!(
        (&answer["status"], &answer["span"]["route"]),
        (&500.into(), &"/api/v1/journal".into())
    );
    assert!(
        log.contains("192.0.2.7")
            && !log.contains("one-time-secret")
            && !log.contains(token.trim())
    );

    assert!(!ask(portal, "GET /metrics", "", "").contains("purser_database_up"));
    ask(portal, "BREW /made-up", "", "");
    assert!(ask(metrics, "GET /metrics", "authorization: Bearer wrong\r\n", "").contains(" 401 "));
    let scraped = ask(metrics, "GET /metrics", &format!("authorization: Bearer {TOKEN}\r\n"), "");
    for line in [
        r#"purser_http_requests_total{method="GET",route="/welcome/{secret}",status="404"} 1"#,
        r#"purser_http_requests_total{method="other",route="other",status="403"} 1"#,
        r#"purser_cluster_refusals_last_hour{cluster="lab"} 1"#,
        "purser_database_up 1",
        "# TYPE purser_http_requests_total counter",
    ] {
        assert!(scraped.lines().any(|found| found == line), "{line} in {scraped}");
    }
    let manual = include_str!("../../../../docs/operations/monitoring.md");
    for name in
        scraped.lines().filter_map(|line| line.strip_prefix("# TYPE purser_")?.split(' ').next())
    {
        assert!(manual.contains(&format!("`{name}")), "docs/operations/monitoring.md lacks {name}");
    }
    drop(server);
    site.finish().await;
}
