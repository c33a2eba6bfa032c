//! Two servers on one database, under load and one fault after another.
//!
//! `FAULTS_SEED` picks the requests and the faults, though not how they fall together in time.
//! `FAULTS_SECONDS` is the least that it lasts.

use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, SIGCONT, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM};
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::load::{Client, Load, TREE};
use super::postgres::Postgres;
use super::server::{Server, purser};
use super::{Centre, books, wait_until};

const CLIENTS: i64 = 6;
/// A run in which one of these never happened has not tested it.
const MUST_HAPPEN: [&str; 13] = [
    "holds",
    "holds on a shared pot",
    "refused holds",
    "ends",
    "grants",
    "transfers",
    "refunds",
    "approvals",
    "tickets",
    "imports",
    "sent twice",
    "no answer",
    "503",
];

#[derive(Clone, Copy)]
enum Fault {
    StopServers(&'static [usize], Signal),
    StopPostgres(Signal),
    FreezePostgres,
}

const ROUND: [Fault; 8] = [
    Fault::StopServers(&[0], SIGKILL),
    Fault::StopServers(&[1], SIGKILL),
    Fault::StopServers(&[0, 1], SIGKILL),
    Fault::StopServers(&[0], SIGTERM),
    Fault::StopPostgres(SIGINT),
    Fault::StopPostgres(SIGQUIT),
    Fault::StopPostgres(SIGKILL),
    Fault::FreezePostgres,
];

impl Fault {
    fn strike(self, load: &Load, postgres: &mut Postgres, chance: &mut ChaCha8Rng) {
        match self {
            Self::StopServers(which, signal) => {
                which.iter().for_each(|&index| load.servers[index].signal(signal));
                for server in which.iter().map(|&index| &load.servers[index]) {
                    assert_eq!(server.wait().unwrap().success(), signal == SIGTERM);
                    server.start();
                }
                load.count("server stops");
            }
            Self::StopPostgres(signal) => {
                postgres.stop(signal);
                thread::sleep(Duration::from_millis(chance.random_range(0..600)));
                postgres.start();
                load.count("database stops");
            }
            Self::FreezePostgres => {
                postgres.signal_all(SIGSTOP);
                thread::sleep(Duration::from_millis(chance.random_range(2000..4500)));
                postgres.signal_all(SIGCONT);
                load.count("database freezes");
            }
        }
    }
}

/// Tells the clients to stop, also when the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn no_acknowledged_write_is_lost_or_booked_twice_and_nothing_overdraws() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().expect(name));
    let (seed, seconds): (u64, u64) = (setting("FAULTS_SEED", 1), setting("FAULTS_SECONDS", 0));
    let mut chance = ChaCha8Rng::seed_from_u64(seed);
    let mut centre = Centre::new();
    let database_url = centre.postgres.url();
    let mut tree = purser(&database_url, &["import", "sacctmgr", "-"]).spawn().unwrap();
    tree.stdin.take().unwrap().write_all(TREE.as_bytes()).unwrap();
    assert!(tree.wait().unwrap().success());
    let load = &Load {
        servers: [Server::new(&database_url), Server::new(&database_url)],
        database_url,
        bearers: centre.bearers.clone(),
        jobs_start_at: centre.began - chrono::Duration::hours(2),
        acknowledged: Mutex::new(books::stored(&centre)),
        tally: Mutex::default(),
    };

    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = StopOnDrop(is_over);
        for number in 1..=CLIENTS + 1 {
            let mut client = Client::new(load, number, ChaCha8Rng::seed_from_u64(chance.random()));
            scope.spawn(move || {
                let _stop = StopOnDrop(is_over);
                while !is_over.load(Ordering::Relaxed) {
                    if number <= CLIENTS { client.act() } else { client.import() }
                }
            });
        }
        let (deadline, mut round) = (Instant::now() + Duration::from_secs(seconds), ROUND);
        while !is_over.load(Ordering::Relaxed) {
            round.shuffle(&mut chance);
            for fault in round {
                // By progress and not by time, so that a slow machine tests as much.
                let due = load.counted("acts") + chance.random_range(20..60);
                wait_until("the load goes on", || {
                    load.counted("acts") >= due || is_over.load(Ordering::Relaxed)
                });
                fault.strike(load, &mut centre.postgres, &mut chance);
            }
            is_over.fetch_or(Instant::now() >= deadline, Ordering::Relaxed);
        }
    });

    println!("Seed {seed}: {:?}", load.tally.lock().unwrap());
    let differences =
        books::differences(&load.acknowledged.lock().unwrap(), &books::stored(&centre));
    assert_eq!(differences, [""; 0]);
    assert_eq!(books::overdrawn(&centre), []);
    let audit = purser(&load.database_url, &["audit"]).output().unwrap();
    assert!(audit.status.success(), "{audit:?}");
    for what in MUST_HAPPEN {
        assert!(load.counted(what) > 0, "no {what}");
    }
}
