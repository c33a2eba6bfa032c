//! A small centre behind the real router, and a client that calls it as one of its people.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use chrono::{DateTime, Duration, Utc};
use futures_util::StreamExt;
use purser_domain::run::{Details, RunFacts, Segment};
use purser_domain::scheduler::{Mode, NewHold};
use purser_domain::snapshot::{QueuedJob, Snapshot};
use purser_domain::{JobState, Minutes, Resource, Role};
use purser_service::accounts::{people, tokens};
use purser_service::clusters::{self, partitions, snapshots};
use purser_service::ledger::allocate::{self, NewAllocation};
use purser_service::ledger::report::{self, RunReport};
use purser_service::ledger::scheduler;
use purser_service::members::roster;
use purser_service::tasks::Supervisor;
use purser_service::{Actor, Clock, Portal, lab, staff};
use serde_json::Value;
use sqlx::PgPool;
use tower::ServiceExt;

/// Each user is named after their role.
pub const USERS: [&str; 8] =
    ["outsider", "member", "lead", "helpdesk", "auditor", "manager", "admin", "scheduler"];
const NOW: &str = "2026-03-18T10:30:00Z";
pub const HOSTILE_NAME: &str = "=1+1<script>alert(\"x\")</script>";

pub struct Site {
    pub portal: Portal,
    pub router: Router,
    pub tokens: HashMap<&'static str, String>,
    /// How far the portal's clock has been moved on. It does not move by itself.
    pub skipped_seconds: Arc<AtomicI64>,
    /// Works off the experiments of the policy lab.
    pub lab: Option<Supervisor>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().to_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.body))
    }
}

fn user_name(role: &'static str) -> &'static str {
    if role == "scheduler" { "scheduler@lab" } else { role }
}

impl Site {
    /// Cluster, partition, run and refusal 1 exist, all of `climate`, whose allocation is 1 and
    /// has 60,000 minutes less the run's 100. Allocation 2 is another project's.
    pub async fn new(db: PgPool) -> Self {
        Self::at(db, NOW.parse().unwrap()).await
    }

    /// For a test in which the binary or PostgreSQL reads the machine's own clock.
    pub async fn today(db: PgPool) -> Self {
        Self::at(db, std::time::SystemTime::now().into()).await
    }

    async fn at(db: PgPool, start: DateTime<Utc>) -> Self {
        let skipped_seconds = Arc::new(AtomicI64::new(0));
        let skipped = skipped_seconds.clone();
        let clock = Clock::new(move || start + Duration::seconds(skipped.load(Ordering::Relaxed)));
        let portal = Portal::connect((*db.connect_options()).clone(), clock).await.unwrap();
        let system = &Actor::system();
        clusters::get_or_create(&portal, system, "lab").await.unwrap();
        clusters::get_or_create(&portal, system, "remote").await.unwrap();
        clusters::set_mode(&portal, system, "lab", None, Mode::Enforce).await.unwrap();
        people::make_scheduler(&portal, system, "lab").await.unwrap();
        let partition = partitions::get_or_create(&portal, system, "lab", "cpu").await.unwrap();
        partitions::confirm(&portal, system, partition, Resource::Cpu).await.unwrap();
        for (project, user) in [("climate", "member"), ("climate", "lead"), ("other", "outsider")] {
            roster::add_member(&portal, system, project, user, user == "lead").await.unwrap();
        }
        for role in [Role::Helpdesk, Role::Auditor, Role::Manager, Role::Admin] {
            people::add(&portal, system, role.as_str()).await.unwrap();
            staff::describe(&portal, system, role.as_str(), None, &[role]).await.unwrap();
        }
        spend(&portal).await;

        let mut tokens = HashMap::new();
        let terms = tokens::TokenTerms { never_expires: true, ..tokens::TokenTerms::named("test") };
        for role in USERS {
            let token =
                tokens::create_with(&portal, system, user_name(role), &terms).await.unwrap();
            tokens.insert(role, token.token);
        }
        Self { tokens, skipped_seconds, ..Self::around(portal) }
    }

    /// With whatever its database holds.
    pub fn around(portal: Portal) -> Self {
        let people =
            USERS.map(|role| purser_app::DemoPerson { role, user: user_name(role), about: "" });
        Self {
            router: purser::http::router(&portal, people.into(), None),
            lab: Some(Supervisor::start(&portal, vec![lab::task()])),
            portal,
            tokens: HashMap::new(),
            skipped_seconds: Arc::default(),
        }
    }

    pub async fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Reply {
        let request = Request::builder().method(method).uri(path).header("host", "portal.test");
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response =
            self.router.clone().oneshot(request.body(Body::from(body.to_owned())).unwrap());
        let (parts, body) = response.await.unwrap().into_parts();
        let body =
            match parts.headers.get("content-type").is_some_and(|kind| kind == "text/event-stream")
            {
                true => body.into_data_stream().next().await.unwrap().unwrap(),
                false => to_bytes(body, usize::MAX).await.unwrap(),
            };
        let body = String::from_utf8_lossy(&body).into_owned();
        Reply { status: parts.status.as_u16(), headers: parts.headers, body }
    }

    /// As a browser on the portal's own pages would.
    pub async fn browse(&self, cookie: &str, method: &str, path: &str, body: &str) -> Reply {
        let kind = if body.starts_with('{') {
            "application/json"
        } else {
            "application/x-www-form-urlencoded"
        };
        let headers =
            [("cookie", cookie), ("origin", "http://portal.test"), ("content-type", kind)];
        self.send(method, path, &headers, body).await
    }

    /// The cookie of a new session.
    pub async fn sign_in(&self, role: &'static str) -> String {
        self.browse("", "POST", "/demo/sign-in", &format!("user={}", user_name(role)))
            .await
            .cookie()
    }

    /// With the role's token, or with none for a stranger.
    pub async fn call(&self, role: &str, method: &str, path: &str, body: &str) -> Reply {
        let bearer = self.tokens.get(role).map(|token| format!("Bearer {token}"));
        self.send(method, path, &[("authorization", bearer.as_deref().unwrap_or(""))], body).await
    }

    pub async fn call_as(
        &self,
        (role, user): (&str, &str),
        method: &str,
        path: &str,
        body: &str,
    ) -> Reply {
        let bearer = format!("Bearer {}", self.tokens[role]);
        self.send(method, path, &[("authorization", &bearer), ("purser-run-as", user)], body).await
    }

    pub async fn finish(self) {
        let audit = purser_service::audit::audit(&self.portal, &Actor::system()).await.unwrap();
        self.portal.close().await;
        assert_eq!(audit.differences, Vec::<String>::new());
    }
}

async fn spend(portal: &Portal) {
    let (system, now) = (&Actor::system(), portal.now());
    for project in ["climate", "other"] {
        let new = NewAllocation {
            project: project.to_owned(),
            resource: Resource::Cpu,
            category: "research".to_owned(),
            starts_at: now - Duration::days(30),
            ends_at: now + Duration::days(300),
            partitions: Vec::new(),
            amount: Minutes(60_000),
            reason: HOSTILE_NAME.to_owned(),
            carry_over_percent: 0,
            fund: Default::default(),
            cutover: None,
            retry_key: None,
        };
        allocate::create(portal, system, &new).await.unwrap();
    }
    let [cluster, user, account, partition] =
        ["lab", "member", "climate", "cpu"].map(str::to_owned);
    let segment = Segment {
        state: JobState::Completed,
        elapsed: 600,
        billing: 10,
        tres: None,
        computed_from: None,
        submit: None,
        end: None,
    };
    let details = Details { name: Some(HOSTILE_NAME.to_owned()), ..Details::default() };
    let facts = RunFacts { details, segments: vec![segment], ..RunFacts::default() };
    let ended = RunReport {
        wckey: None,
        job: 7001,
        started_at: now,
        user: user.clone(),
        account: account.clone(),
        partition: partition.clone(),
        facts,
        already_runs: false,
    };
    report::report_runs(portal, system, "lab", vec![ended]).await.unwrap();
    let too_large = NewHold {
        cluster,
        job: 7002,
        started_at: now,
        user,
        account,
        partition,
        billing: 1000,
        time_limit_minutes: 1000,
        ..NewHold::default()
    };
    let NewHold { user, account, partition, .. } = too_large.clone();
    scheduler::place_hold(portal, system, too_large).await.unwrap_err();
    let waiting = QueuedJob {
        job: 7003,
        name: Some("Spin-up".to_owned()),
        user,
        account,
        partition,
        submitted_at: now,
        ..QueuedJob::default()
    };
    let snapshot =
        Snapshot { taken_at: now, queue: Some(vec![waiting].into()), ..Snapshot::default() };
    snapshots::record(portal, system, "lab", snapshot).await.unwrap();
}

pub fn name_of(db: &PgPool) -> String {
    db.connect_options().get_database().unwrap().to_owned()
}

pub fn url_of(db: &PgPool) -> url::Url {
    let mut url: url::Url = std::env::var("DATABASE_URL").unwrap().parse().unwrap();
    url.set_path(&name_of(db));
    url
}
