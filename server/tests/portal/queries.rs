//! A page's number of queries does not grow with the rows that it shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::Duration;
use purser_service::members::roster;
use serde_json::json;
use sqlx::PgPool;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};

use crate::client::Site;

const PAGES: [(&str, &str); 8] = [
    ("lead", "/"),
    ("lead", "/projects/climate"),
    ("lead", "/allocations/1"),
    ("lead", "/jobs"),
    ("manager", "/"),
    ("manager", "/allocations"),
    ("manager", "/projects"),
    ("manager", "/requests"),
];

/// Passes a connection on to PostgreSQL, and counts the statements that it executes.
async fn relay(
    client: TcpStream,
    server: impl AsyncRead + AsyncWrite,
    count: &AtomicUsize,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let ((mut questions, mut to_client), (mut answers, mut to_server)) =
        (client.into_split(), tokio::io::split(server));
    let ask = async {
        // Only the first message has no letter for its kind.
        let mut message = Vec::new();
        loop {
            let length = questions.read_u32().await?;
            message.extend(length.to_be_bytes());
            (&mut questions).take(u64::from(length) - 4).read_to_end(&mut message).await?;
            to_server.write_all(&message).await?;
            message = vec![questions.read_u8().await?];
            count.fetch_add(usize::from(b"EQ".contains(&message[0])), Ordering::Relaxed);
        }
    };
    tokio::select! {
        ended = ask => ended,
        ended = tokio::io::copy(&mut answers, &mut to_client) => ended.map(drop),
    }
}

/// Connects to the same database through a relay that counts statements.
async fn counted(db: &PgPool, count: Arc<AtomicUsize>) -> PgPool {
    let (real, listener) = (db.connect_options(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let relayed = PgConnectOptions::new_without_pgpass()
        .host("127.0.0.1")
        .port(listener.local_addr().unwrap().port())
        .ssl_mode(PgSslMode::Disable)
        .username(real.get_username())
        .database(real.get_database().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (real, count) = (real.clone(), count.clone());
            let socket = real
                .get_socket()
                .map(|folder| folder.join(format!(".s.PGSQL.{}", real.get_port())));
            tokio::spawn(async move {
                match socket {
                    Some(path) => relay(client, UnixStream::connect(path).await?, &count).await,
                    None => {
                        let server = TcpStream::connect((real.get_host(), real.get_port())).await?;
                        server.set_nodelay(true)?;
                        relay(client, server, &count).await
                    }
                }
            });
        }
    });
    PgPool::connect_lazy_with(relayed)
}

/// Another project of the lead's with its allocation and a request, and another member of
/// `climate` with a job.
async fn grow(site: &Site, number: i64) {
    let (project, user, now) =
        (format!("extra{number}"), format!("user{number}"), site.portal.now());
    let post = async |role, path: &str, body: serde_json::Value| {
        let reply = site.call(role, "POST", &format!("/api/v1{path}"), &body.to_string()).await;
        assert!(reply.status < 300, "{path}: {}", reply.body);
        reply.json()
    };
    let system = &purser_service::Actor::system();
    roster::add_member(&site.portal, system, &project, "lead", true).await.unwrap();
    let allocation = json!({
        "project": project, "resource": "cpu", "category": "research", "amount": 6000, "reason": "Test",
        "starts_at": now - Duration::days(30), "ends_at": now + Duration::days(300),
    });
    let allocation = &post("manager", "/allocations", allocation).await["id"];
    let request = json!({"kind": "supplement", "allocation": allocation, "amount": 60, "justification": "More"});
    post("lead", "/requests", request).await;
    let runs = [(100, &*user, "climate"), (200, "lead", &*project)].map(|(first, user, account)| {
        json!({
            "job": first + number, "started_at": now - Duration::days(number), "user": user,
            "account": account, "partition": "cpu", "state": "COMPLETED", "elapsed_seconds": 60, "billing": 1,
        })
    });
    assert_eq!(
        post("scheduler", "/clusters/lab/runs", json!({ "runs": runs })).await["changed"],
        2
    );
}

#[sqlx::test(migrations = false)]
async fn a_page_of_many_rows_takes_no_more_queries_than_one_of_few(db: PgPool) {
    let count = Arc::new(AtomicUsize::new(0));
    let site = Site::new(counted(&db, count.clone()).await).await;
    let view_all = async || {
        let mut views = Vec::new();
        for (role, path) in PAGES {
            let (cookie, mut fewest, mut rows) = (site.sign_in(role).await, usize::MAX, 0);
            // The first view also fills caches.
            for _ in 0..3 {
                count.store(0, Ordering::Relaxed);
                let page = site.browse(&cookie, "GET", path, "").await.body;
                rows = page.matches("<tr").count() + page.matches("<li").count();
                fewest = fewest.min(count.load(Ordering::Relaxed));
            }
            views.push((fewest, rows));
        }
        views
    };
    grow(&site, 1).await;
    let few = view_all().await;
    for number in 2..=8 {
        grow(&site, number).await;
    }
    for ((page, few), many) in PAGES.iter().zip(few).zip(view_all().await) {
        assert!(few.0 > 0 && many.1 > few.1, "{page:?} has not grown: {few:?}, {many:?}");
        assert_eq!(many.0, few.0, "{page:?}");
    }
    site.finish().await;
}
