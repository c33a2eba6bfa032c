//! Times an estimate with its alternatives and chart, over HTTP, on the demo with a long queue in
//! its cluster. Run it with `./dev cargo bench -p purser --bench estimates`. `PURSER` may name
//! another binary to measure.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

const SNAPSHOTS: i64 = 20;
const QUESTIONS: i64 = 10;

struct Demo {
    address: String,
    tokens: Value,
    server: u32,
    postgres: u32,
}

/// Wall time, and CPU time of the server and PostgreSQL, which a busy machine does not stretch.
type Took = [Duration; 2];

/// The CPU time of a process and its children, which the kernel counts in ticks of 10 ms.
fn cpu_time(process: u32) -> Duration {
    let read = |name: String| {
        std::fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default()
    };
    let stat = read("stat".to_owned());
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let ticks: u64 = fields.skip(11).take(4).filter_map(|field| field.parse::<u64>().ok()).sum();
    let children = read(format!("task/{process}/children"));
    let children = children.split(' ').filter_map(|id| id.parse().ok());
    Duration::from_millis(10 * ticks) + children.map(cpu_time).sum()
}

fn summary(times: &[Took]) -> String {
    let [wall, cpu] = [0, 1].map(|kind| {
        let mut times: Vec<Duration> = times.iter().map(|took| took[kind]).collect();
        times.sort();
        let (median, p95) = (times[times.len() / 2], times[times.len() * 95 / 100 - 1]);
        format!("median {median:.0?}, 95th percentile {p95:.0?}")
    });
    format!("{wall} (CPU: {cpu})")
}

impl Demo {
    fn call(&self, role: &str, route: &str, body: &Value) -> Result<Took> {
        let used = || cpu_time(self.server) + cpu_time(self.postgres);
        let (token, body) =
            (self.tokens[role]["token"].as_str().context("a token")?, body.to_string());
        let (used_before, began, mut stream, mut reply) =
            (used(), Instant::now(), TcpStream::connect(&self.address)?, String::new());
        let head = format!(
            "{route} HTTP/1.0\r\nauthorization: Bearer {token}\r\ncontent-length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut reply)?;
        ensure!(
            reply.starts_with("HTTP/1.0 20") && !reply.contains(r#""verdict":"never""#),
            "{route}: {reply}"
        );
        Ok([began.elapsed(), used().saturating_sub(used_before)])
    }

    /// Sixty jobs fill `standard`, and the others wait for it.
    fn send_queue(&self, waiting: i64, round: i64) -> Result<()> {
        let now = DateTime::<Utc>::from(SystemTime::now());
        let job = |index: i64| {
            let (is_running, mixed) = (index < 60, (index + round) * 7919);
            let cpus: i64 = if is_running { 64 } else { 1 << (mixed % 10) };
            json!({
                "job": 9_000_000 + index, "user": format!("user{}", mixed % 301), "account": "climate", "partition": "standard",
                "cpus": cpus, "nodes": (cpus + 63) / 64, "time_limit_minutes": 10 + mixed % 479, "priority": mixed % 1009 + 1,
                "submitted_at": now - Duration::from_secs(3600 + index as u64), "started_at": is_running.then_some(now),
            })
        };
        let snapshot =
            json!({ "taken_at": now, "queue": (0..60 + waiting).map(job).collect::<Vec<_>>() });
        self.call("scheduler", "PUT /api/v1/clusters/demo/snapshot", &snapshot).map(drop)
    }

    fn measure(&self) -> Result<()> {
        let campaign = json!({ "account": "climate", "partition": "standard", "tasks": 1_000_000, "cpus": 1, "task_seconds": 300 });
        let [wall, cpu] = self.call("member", "POST /api/v1/estimates/campaigns", &campaign)?;
        println!("A campaign of a million tasks: {wall:.1?} (CPU: {cpu:.1?})");
        for waiting in [5_000, 50_000] {
            let (mut first, mut all) = (Vec::new(), Vec::new());
            for round in 0..SNAPSHOTS {
                self.send_queue(waiting, round)?;
                for number in 0..QUESTIONS {
                    let job = json!({ "account": "climate", "partition": "standard", "cpus": 2 << number, "time_limit_minutes": 60 + 30 * round });
                    all.push(self.call("member", "POST /api/v1/estimates", &job)?);
                }
                first.push(all[all.len() - QUESTIONS as usize]);
            }
            println!("{waiting} waiting: {}", summary(&all));
            println!("  the first after each snapshot: {}", summary(&first));
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let data = tempfile::tempdir()?;
    let program = std::env::var_os("PURSER").unwrap_or(env!("CARGO_BIN_EXE_purser").into());
    let mut server = Command::new(program);
    server.args(["demo", "--paused", "--listen", "127.0.0.1:0", "--data"]).arg(data.path());
    let mut server = server.env_remove("DATABASE_URL").stdout(Stdio::piped()).spawn()?;
    let mut lines =
        BufReader::new(server.stdout.take().context("its output")?).lines().map_while(Result::ok);
    let address = lines
        .find_map(|line| Some(line.split_once("http://")?.1.split([',', ' ']).next()?.to_owned()));
    let result = address.context("the demo did not start").and_then(|address| {
        let lock = std::fs::read_to_string(data.path().join("postgres/data/postmaster.pid"))?;
        Demo {
            address,
            server: server.id(),
            postgres: lock.lines().next().unwrap_or_default().parse()?,
            tokens: serde_json::from_slice(&std::fs::read(data.path().join("tokens.json"))?)?,
        }
        .measure()
    });
    kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM)?;
    server.wait()?;
    result
}
