//! Prometheus metrics, served on an address of their own. Every label has few values, and none
//! names a person or a project.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus_client::encoding::prometheus_text::{CONTENT_TYPE, encode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use purser_service::operations::vitals::{self, ClusterVitals, Vitals};
use purser_service::{Actor, Portal, schema, tasks};

type Labels = Vec<(&'static str, String)>;

const SECONDS: [f64; 9] = [0.002, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0];
/// How long a scrape waits for the database: well within Prometheus's own ten seconds.
const TIMEOUT: Duration = Duration::from_secs(3);

/// What this server counts. What the database holds is read at each scrape.
pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let requests = Family::<Labels, Counter>::default();
        let durations =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let build = Family::<Labels, Gauge>::default();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        build
            .get_or_create(&vec![("version", version), ("schema", schema::version().to_string())])
            .set(1);

        let mut registry = Registry::with_prefix("purser");
        registry.register("build_info", "This program", build);
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Until the reply began",
            durations.clone(),
        );
        Self { registry, requests, durations }
    }
}

impl Metrics {
    pub(super) fn count_request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let mut labels = vec![("method", method.to_owned()), ("route", route.to_owned())];
        self.durations.get_or_create(&labels).observe(took.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.requests.get_or_create(&labels).inc();
    }
}

pub fn router(metrics: Arc<Metrics>, portal: &Portal, token: Option<String>) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state((metrics, portal.clone(), token))
}

/// Compares in constant time, so that timing does not reveal the token.
fn is_same(given: &[u8], wanted: &[u8]) -> bool {
    given.len() == wanted.len()
        && given.iter().zip(wanted).fold(0, |all, (a, b)| all | (a ^ b)) == 0
}

async fn scrape(
    State((metrics, portal, token)): State<(Arc<Metrics>, Portal, Option<String>)>,
    headers: HeaderMap,
) -> Response {
    let given = headers.get(header::AUTHORIZATION).map_or(&[][..], |header| header.as_bytes());
    if token.is_some_and(|token| !is_same(given, format!("Bearer {token}").as_bytes())) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return (StatusCode::UNAUTHORIZED, challenge, "Send metrics.token as a bearer token.\n")
            .into_response();
    }
    let read = tokio::time::timeout(TIMEOUT, vitals::read(&portal, &Actor::system())).await;
    let read = read.ok().and_then(Result::ok);

    let mut now = Registry::with_prefix("purser");
    let busy = portal.busy_connections() as i64;
    add(&mut now, "database_up", "Whether the database answered", Some(read.is_some().into()));
    add(&mut now, "database_busy_connections", "Of this server", Some(busy));
    add(&mut now, "resident_memory_bytes", "Of this server", resident_bytes());
    let tasks = tasks::list(&portal, &Actor::system()).unwrap_or_default();
    let oldest = tasks.iter().filter(|task| task.is_routine).map(|task| task.succeeded_at).min();
    let oldest = Some(oldest.flatten().map_or(0, |time| time.timestamp()));
    add(&mut now, "upkeep_timestamp_seconds", "When all routine tasks last succeeded", oldest);
    if let Some((centre, clusters)) = read {
        add_centre(&mut now, &centre);
        add_clusters(&mut now, &clusters);
    }
    let mut text = String::new();
    // Not OpenMetrics: `promtool check metrics` and some scrapers read only the older format.
    match encode(&mut text, &metrics.registry).and_then(|()| encode(&mut text, &now)) {
        Ok(()) => ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn add(registry: &mut Registry, name: &str, about: &str, value: Option<i64>) {
    if let Some(value) = value {
        registry.register(name, about, ConstGauge::new(value));
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<i64>().ok()? * 1024)
}

fn add_centre(registry: &mut Registry, vitals: &Vitals) {
    let backed_up_at = vitals.backed_up_at.map_or(0, |time| time.timestamp());
    for (name, about, value) in [
        ("database_size_bytes", "On disk", vitals.database_bytes),
        ("backup_timestamp_seconds", "When `purser backup` last succeeded", backed_up_at),
        ("mail_waiting", "Letters in the outbox", vitals.waiting_letters),
        ("mail_refused", "Letters that the mail server refused", vitals.refused_letters),
        ("rebookings_waiting", "Changes of terms that are still being booked", vitals.rebookings),
        (
            "runs_unbooked",
            "Runs that wait for a confirmed partition or an allocation",
            vitals.unbooked_runs,
        ),
        ("requests_undecided", "Requests that wait for a manager", vitals.undecided_requests),
        ("tickets_open", "Tickets that are not resolved", vitals.open_tickets),
        ("tickets_overdue", "Tickets past their response target", vitals.overdue_tickets),
    ] {
        add(registry, name, about, Some(value));
    }
}

fn add_clusters(registry: &mut Registry, clusters: &[ClusterVitals]) {
    let mut add = |name: &str, about: &str, value: fn(&ClusterVitals) -> Option<i64>| {
        let family = Family::<Labels, Gauge>::default();
        for (cluster, value) in
            clusters.iter().filter_map(|cluster| Some((cluster, value(cluster)?)))
        {
            family
                .get_or_create(&vec![("cluster", cluster.name.replace(['"', '\\'], "_"))])
                .set(value);
        }
        registry.register(format!("cluster_{name}"), about, family);
    };
    add("enforced", "Whether its balances stop jobs", |cluster| Some(cluster.is_enforced.into()));
    add("holds", "Running jobs that were admitted", |cluster| Some(cluster.holds));
    add("refusals_last_hour", "Jobs that were refused", |cluster| Some(cluster.refusals_last_hour));
    add("snapshot_timestamp_seconds", "When its agent last reported", |cluster| {
        Some(cluster.snapshot_at?.timestamp())
    });
    add("settled_timestamp_seconds", "Up to when its ended jobs are booked", |cluster| {
        Some(cluster.settled_until?.timestamp())
    });
}
