//! Measures holds per second on one allocation, over HTTP with durable commits, against a simple
//! global lock on the same PostgreSQL. Run it with `./dev cargo bench -p purser --bench holds`.

mod streams;

use std::io::{BufRead, BufReader as BlockingReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

const CLIENTS: usize = 64;
const SECONDS: u64 = 5;
const ROUNDS: usize = 3;

/// One advisory lock around "sum the open holds, then insert", and a commit for each.
const GLOBAL_LOCK: &str = "
    create schema baseline;
    create table baseline.allocation as select 1 as id, 1e15::bigint as credit;
    alter table baseline.allocation add primary key (id);
    create table baseline.hold (
        job bigserial primary key, allocation int references baseline.allocation, amount bigint);
    create index on baseline.hold (allocation);
    create function baseline.place(wanted bigint) returns void language plpgsql as $$
    begin
        perform pg_advisory_xact_lock(1);
        insert into baseline.hold (allocation, amount)
        select id, wanted from baseline.allocation
        where credit - (select coalesce(sum(amount), 0) from baseline.hold where allocation = 1)
            >= wanted;
    end $$";

fn purser(data: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.env_remove("DATABASE_URL").env("PURSER_DATA", data);
    command
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A minimal HTTP client, since the clients share two cores with what they measure.
struct Client {
    stream: BufReader<TcpStream>,
    token: String,
}

impl Client {
    async fn connect(address: &str, token: &str) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream: BufReader::new(stream), token: token.to_owned() })
    }

    async fn create(&mut self, path: &str, body: Value) -> Result<()> {
        let (token, body) = (&self.token, body.to_string());
        let request = format!(
            "POST /api/v1{path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\
            content-length: {}\r\n\r\n{body}",
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while self.stream.read_line(&mut head).await? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut reply = vec![0; length.context("a reply without a length")?.parse()?];
        self.stream.read_exact(&mut reply).await?;
        ensure!(head.starts_with("HTTP/1.1 201"), "{head}{}", String::from_utf8_lossy(&reply));
        Ok(())
    }
}

/// Returns the holds per second, and the median and 99th-percentile time of one.
async fn place_holds(
    address: &str,
    token: &str,
    (account, clients): (&'static str, usize),
    jobs: &Arc<AtomicU64>,
) -> Result<(f64, Duration, Duration)> {
    let began = Instant::now();
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..clients {
        let (mut client, jobs) = (Client::connect(address, token).await?, jobs.clone());
        tasks.spawn(async move {
            let mut times = Vec::new();
            while began.elapsed().as_secs() < SECONDS {
                let hold = json!({
                    "cluster": "bench", "job": jobs.fetch_add(1, Ordering::Relaxed),
                    "started_at": "2030-01-01T00:00:00Z", "user": "ada", "account": account, "tres": "cpu=6,mem=12G,node=1", "qos": "normal",
                    "partition": "cpu", "billing": 6, "time_limit_minutes": 60,
                });
                let sent = Instant::now();
                client.create("/holds", hold).await?;
                times.push(sent.elapsed());
            }
            anyhow::Ok(times)
        });
    }
    let mut times = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    times.sort_unstable();
    Ok((rate, times[times.len() / 2], times[times.len() * 99 / 100]))
}

fn global_lock(data: &Path) -> Result<f64> {
    let postgres = |program: &str| {
        let mut command = Command::new(program);
        command
            .env("PGHOST", data.join("postgres"))
            .env("PGUSER", "purser")
            .env("PGDATABASE", "postgres");
        command
    };
    output(postgres("psql").args(["-c", GLOBAL_LOCK]))?;
    let script = data.join("hold.sql");
    std::fs::write(&script, "select baseline.place(360)")?;
    let (clients, seconds) = (CLIENTS.to_string(), SECONDS.to_string());
    let report = output(
        postgres("pgbench")
            .args(["-n", "-M", "prepared", "-c", &clients, "-T", &seconds, "-f"])
            .arg(script),
    )?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next());
    Ok(rate.context("pgbench printed no rate")?.parse()?)
}

/// The last row prices the benchmark's jobs as Slurm's billing does, so no hold changes between turns.
fn rules() -> String {
    let rows = (2..50).map(|row| {
        format!("[[rate]]\npartition = ['cpu', 'p{row}']\nqos = ['q{row}']\nfactor = 0.{row}\n")
    });
    let own = "[[rate]]\nunit = 'cpu'\n[[rate]]\nper_hour = { cpu = 1, mem = '1/4', 'gres/gpu' = 24 }\ncombine = 'max'\n";
    format!("{}{own}[[schedule]]\naccount = 'ruled'\nevery = 'month'\n", String::from_iter(rows))
}

/// Takes turns with and without open streams. The memory is measured before any load has grown it.
async fn beside_streams(
    address: &str,
    [scheduler, admin]: [&str; 2],
    server: u32,
    jobs: &Arc<AtomicU64>,
) -> Result<()> {
    let before = streams::resident_mib(server)?;
    let mut open = streams::open(address, admin).await?;
    let hold = json!({
        "cluster": "bench", "job": jobs.fetch_add(1, Ordering::Relaxed), "started_at": "2030-01-01T00:00:00Z",
        "user": "ada", "account": "astro", "partition": "cpu", "billing": 6, "time_limit_minutes": 60,
    });
    Client::connect(address, scheduler).await?.create("/holds", hold).await?;
    let (heard, grown) =
        (streams::all_hear(&mut open).await?, streams::resident_mib(server)? - before);
    println!(
        "{} streams take {grown:.1} MiB, and all have heard of a hold after {heard:.1?}",
        streams::STREAMS
    );
    let mut rates = [0.0; 2];
    for is_open in [true, false, false, true].repeat(2) {
        open.clear();
        if is_open {
            open = streams::open(address, admin).await?;
        }
        rates[usize::from(is_open)] +=
            place_holds(address, scheduler, ("astro", CLIENTS), jobs).await?.0 / 4.0;
        streams::all_hear(&mut open).await?;
    }
    let [alone, beside] = rates;
    println!(
        "without streams {alone:.0} holds/s, with them {beside:.0} ({:.0}%)",
        100.0 * beside / alone
    );
    Ok(())
}

async fn measure(data: &Path, address: &str, server: u32) -> Result<()> {
    let scheduler = output(purser(data).args(["cluster", "token", "bench"]))?;
    let boss = output(purser(data).args(["token", "boss", "--admin"]))?;
    let mut admin = Client::connect(address, &boss).await?;
    admin.create("/partitions", json!({ "cluster": "bench", "name": "cpu" })).await?;
    let allocation = json!({
        "project": "astro", "resource": "cpu", "category": "research", "amount": 1_u64 << 48,
        "starts_at": "2020-01-01T00:00:00Z", "ends_at": "2120-01-01T00:00:00Z", "reason": "Bench",
    });
    admin.create("/allocations", allocation).await?;
    output(purser(data).args(["cluster", "confirm", "bench"]))?;
    output(purser(data).args(["cluster", "enforce", "bench"]))?;

    let baseline = global_lock(data)?;
    println!("global lock, {CLIENTS} clients, no HTTP: {baseline:.0} holds/s");
    let jobs = Arc::new(AtomicU64::new(1));
    beside_streams(address, [&scheduler, &boss], server, &jobs).await?;
    for clients in [1, CLIENTS] {
        let (rate, median, slow) =
            place_holds(address, &scheduler, ("astro", clients), &jobs).await?;
        let times = rate / baseline;
        println!(
            "purser, {clients} at once: {rate:.0} holds/s ({times:.1} times), median {median:.1?}, 99% {slow:.1?}"
        );
    }
    let allocation = json!({
        "project": "ruled", "resource": "cpu", "category": "research", "amount": 1_u64 << 48,
        "starts_at": "2029-07-01T00:00:00Z", "ends_at": "2030-07-01T00:00:00Z", "reason": "Bench",
    });
    admin.create("/allocations", allocation).await?;
    // In turns, since the tables grow and the machine's speed drifts.
    let (file, mut rates) = (data.join("rules.toml"), [0.0; 2]);
    for turn in 0..2 * ROUNDS {
        std::fs::write(&file, if turn % 2 == 0 { String::new() } else { rules() })?;
        output(purser(data).args(["rules", "apply"]).arg(&file).stdout(Stdio::null()))?;
        rates[turn % 2] +=
            place_holds(address, &scheduler, ("ruled", CLIENTS), &jobs).await?.0 / ROUNDS as f64;
    }
    let [plain, ruled] = rates;
    println!(
        "without rules {plain:.0} holds/s, with 50 rate rows and a schedule {ruled:.0} ({:.0}%)",
        100.0 * ruled / plain
    );
    println!("{}", output(purser(data).arg("audit"))?);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    let data = tempfile::tempdir()?;
    let mut server = purser(data.path())
        .args(["serve", "--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BlockingReader::new(server.stdout.take().context("no output")?).lines();
    let address = lines.find_map(|line| {
        Some(line.ok()?.split_once("running at http://")?.1.split(',').next()?.to_owned())
    });
    let measured =
        measure(data.path(), &address.context("the portal did not start")?, server.id()).await;
    kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM)?;
    server.wait()?;
    measured
}
