//! Times holds on the largest project, alone and beside the portal's heaviest work.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use chrono::{DateTime, Days, Utc};
use purser_domain::scheduler::{MAX_ROWS, NewHold, RunRow, Settlement};
use serde_json::json;

use crate::centre::{CLUSTER, Centre, DAY, project_name, user_name};
use crate::portal::Portal;
use crate::{fill, now, percentile, snapshot};

const SECONDS: u64 = 10;
const IMPORTED_AT_A_TIME: i64 = 200_000;
const FIRST_HELD: i64 = 3_000_000_000;

struct Holds<'a> {
    portal: &'a Portal,
    /// Long ago, so that these runs do not crowd the first page of jobs in a later run.
    started_at: DateTime<Utc>,
    next_job: AtomicI64,
}

fn join<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().map_err(|_| anyhow!("a client panicked"))?
}

pub fn measure(portal: &Portal, centre: &Centre) -> Result<()> {
    let holds = Holds { portal, started_at: now() - Days::new(200), next_job: FIRST_HELD.into() };
    // Each import spends more of the project's credit.
    let own = format!("GET /allocations?project={}&resource=cpu&current=true", project_name(0));
    let allocation = &portal.call(&portal.admin, &own, &())?["items"][0]["id"];
    let plenty = json!({ "amount": 1_000_000_000_000_i64, "reason": "For the holds" });
    portal.call(&portal.admin, &format!("POST /allocations/{allocation}/grants"), &plenty)?;
    holds.place("alone")?;
    let is_over = &AtomicBool::new(false);
    let until_over = |name: &str, work: &(dyn Fn() -> Result<()> + Sync)| {
        let mut times = Vec::new();
        while !is_over.load(Ordering::Relaxed) {
            let began = Instant::now();
            work()?;
            times.push(began.elapsed());
        }
        let median = percentile(&mut times, 50);
        println!("{name} meanwhile: {}, with a median of {median:.1?}", times.len());
        Ok(())
    };
    thread::scope(|scope| {
        let others = [
            scope.spawn(|| until_over("Imports", &|| import(portal, centre))),
            scope.spawn(|| until_over("Reports", &|| report(portal))),
            scope.spawn(|| until_over("Simulations", &|| simulate(portal, is_over))),
        ];
        thread::sleep(Duration::from_secs(3));
        let placed = holds.place("beside an import, a report and a simulation");
        is_over.store(true, Ordering::Relaxed);
        others.into_iter().try_for_each(join).and(placed)
    })?;
    holds.release()
}

fn import(portal: &Portal, centre: &Centre) -> Result<()> {
    let last =
        format!("select max(job_id) from runs where job_id < {}", snapshot::FIRST_QUEUED / 2);
    let (last, end): (i64, _) = (portal.sql(&last)?.parse()?, now().timestamp() - 40 * DAY);
    let ids = last + 1..last + 1 + IMPORTED_AT_A_TIME;
    fill::import(portal, centre, last as u64, ids, end - 7 * DAY..end).map(drop)
}

fn report(portal: &Portal) -> Result<()> {
    portal.call(&portal.admin, "GET /reports/usage?by=category", &()).map(drop)
}

fn simulate(portal: &Portal, is_over: &AtomicBool) -> Result<()> {
    let [from, to] = [14, 7].map(|days| (now() - Days::new(days)).date_naive());
    let question = json!({ "cluster": CLUSTER, "from": from, "to": to, "policy": "easy" });
    let id = &portal.call(&portal.admin, "POST /experiments", &question)?["id"];
    while !is_over.load(Ordering::Relaxed) {
        let experiment = portal.call(&portal.admin, &format!("GET /experiments/{id}"), &())?;
        ensure!(experiment["state"] != "failed", "the simulation failed: {experiment}");
        if experiment["state"] == "done" {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(200));
    }
    portal.call(&portal.admin, &format!("POST /experiments/{id}/cancel"), &json!({})).map(drop)
}

impl Holds<'_> {
    fn place(&self, circumstances: &str) -> Result<()> {
        for clients in [1, 64] {
            let (began, times) = (Instant::now(), Mutex::new(Vec::new()));
            let client = || {
                while began.elapsed().as_secs() < SECONDS {
                    let time = self.place_one()?;
                    times.lock().map_err(|_| anyhow!("a client panicked"))?.push(time);
                }
                Ok(())
            };
            thread::scope(|scope| {
                let clients: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
                clients.into_iter().try_for_each(join)
            })?;
            let mut times = times.into_inner()?;
            let rate = times.len() as f64 / began.elapsed().as_secs_f64();
            let [median, slow, slowest] =
                [50, 99, 100].map(|percent| percentile(&mut times, percent));
            println!(
                "Holds {circumstances}, {clients} at once: {rate:.0} a second, median {median:.1?}, 99% {slow:.1?}, slowest {slowest:.0?}"
            );
        }
        Ok(())
    }

    fn place_one(&self) -> Result<Duration> {
        let hold = NewHold {
            cluster: CLUSTER.to_owned(),
            job: self.next_job.fetch_add(1, Ordering::Relaxed),
            started_at: self.started_at,
            user: user_name(1),
            account: project_name(0),
            partition: "standard".to_owned(),
            billing: 1,
            time_limit_minutes: 1,
            ..NewHold::default()
        };
        let sent = Instant::now();
        self.portal.call(&self.portal.scheduler, "POST /holds", &hold).map(|_| sent.elapsed())
    }

    fn release(self) -> Result<()> {
        let row = |job| RunRow {
            job,
            started_at: self.started_at,
            user: user_name(1),
            account: project_name(0),
            partition: "standard".to_owned(),
            never_ran: true,
            ..RunRow::default()
        };
        let rows: Vec<_> = (FIRST_HELD..self.next_job.load(Ordering::Relaxed)).map(row).collect();
        let route = format!("POST /clusters/{CLUSTER}/runs");
        rows.chunks(MAX_ROWS).try_for_each(|rows| {
            let settlement = Settlement { runs: rows.to_vec(), settled_until: None };
            self.portal.call(&self.portal.scheduler, &route, &settlement).map(drop)
        })
    }
}
