//! A running `purser serve`, with its commands, its HTTP and its private PostgreSQL.

use std::fs;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::Serialize;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::centre::CLUSTER;
use crate::usage;

pub const ADMIN: &str = "boss";
const PASSWORD: &str = "only+for+the+benchmark";

pub struct Portal {
    binary: PathBuf,
    pub data: PathBuf,
    pub server: Child,
    url: String,
    agent: Agent,
    pub admin: String,
    pub admin_cookie: String,
    pub scheduler: String,
}

fn purser(binary: &Path, data: &Path) -> Command {
    let mut command = Command::new(binary);
    command.env_remove("DATABASE_URL").env("PURSER_DATA", data);
    command
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let [said, remarks] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "{command:?} failed: {said}{remarks}");
    Ok(said.trim().to_owned())
}

impl Portal {
    pub fn start(binary: PathBuf, data: PathBuf) -> Result<Self> {
        let mut serve = purser(&binary, &data);
        let mut server =
            serve.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn()?;
        let url =
            BufReader::new(server.stdout.take().context("its output")?).lines().find_map(|line| {
                Some(line.ok()?.split_once("running at ")?.1.split(',').next()?.to_owned())
            });
        let url = url.context("the portal did not start")?;
        let agent = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(100)
            .max_idle_connections_per_host(100)
            .proxy(None);
        let (agent, [admin, admin_cookie, scheduler]) = (agent.build().into(), Default::default());
        let mut portal = Self { binary, data, server, url, agent, admin, admin_cookie, scheduler };
        // The first token makes the user. A new password revokes it, so the one to keep comes after.
        portal.run(&["token", ADMIN, "--admin"])?;
        portal.admin_cookie = portal.sign_in(ADMIN)?;
        portal.admin = portal.run(&["token", ADMIN, "--admin"])?;
        portal.scheduler = portal.run(&["cluster", "token", CLUSTER])?;
        Ok(portal)
    }

    pub fn command(&self) -> Command {
        purser(&self.binary, &self.data)
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        output(self.command().args(arguments))
    }

    /// The status and body of any answer.
    pub fn try_call(
        &self,
        token: &str,
        route: &str,
        body: &impl Serialize,
    ) -> Result<(u16, Value)> {
        let (method, path) = route.split_once(' ').context("a method and a path")?;
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}/api/v1{path}", self.url))
            .header("authorization", format!("Bearer {token}"));
        let mut reply = match method {
            "GET" => self.agent.run(request.body(())?)?,
            _ => self.agent.run(request.body(serde_json::to_vec(body)?)?)?,
        };
        let answer = serde_json::from_slice(&reply.body_mut().read_to_vec()?).unwrap_or_default();
        Ok((reply.status().as_u16(), answer))
    }

    pub fn call(&self, token: &str, route: &str, body: &impl Serialize) -> Result<Value> {
        let (status, answer) = self.try_call(token, route, body)?;
        ensure!(status < 300, "{route}: {answer}");
        Ok(answer)
    }

    /// The cookie of a session that began with a password.
    pub fn sign_in(&self, user: &str) -> Result<String> {
        let reply = (self.agent.post(self.run(&["link", user])?))
            .header("sec-fetch-site", "same-origin")
            .send(format!("password={PASSWORD}&repeated_password={PASSWORD}"))?;
        let cookie = reply.headers().get("set-cookie").context("no session began")?.to_str()?;
        Ok(cookie.split(';').next().unwrap_or_default().to_owned())
    }

    pub fn open(&self, cookie: &str, path: &str, encoding: &str) -> Result<Response<Body>> {
        self.open_url(cookie, &format!("{}{path}", self.url), encoding)
    }

    fn open_url(&self, cookie: &str, url: &str, encoding: &str) -> Result<Response<Body>> {
        let request = self.agent.get(url).header("cookie", cookie);
        let reply = request.header("accept-encoding", encoding).call()?;
        ensure!(reply.status() == 200, "{url}: {}", reply.status());
        Ok(reply)
    }

    /// Fetches a page as a browser does, and returns how many bytes came.
    pub fn view(&self, cookie: &str, path: &str) -> Result<u64> {
        self.view_url(cookie, &format!("{}{path}", self.url))
    }

    pub fn view_url(&self, cookie: &str, url: &str) -> Result<u64> {
        let mut body = self.open_url(cookie, url, "gzip")?.into_body().into_reader();
        Ok(std::io::copy(&mut body, &mut std::io::sink())?)
    }

    pub fn sql(&self, statement: &str) -> Result<String> {
        let mut psql = Command::new("psql");
        psql.args(["-XAt", "-p", "5432", "-U", "purser", "-d", "postgres", "-c", statement, "-h"]);
        output(psql.arg(self.data.join("postgres")))
    }

    pub fn postgres_cpu_time(&self) -> Result<Duration> {
        let lock = fs::read_to_string(self.data.join("postgres/data/postmaster.pid"))?;
        Ok(usage::cpu_time(lock.lines().next().unwrap_or_default().parse()?))
    }

    pub fn own_cpu_time(&self) -> Duration {
        usage::cpu_time(self.server.id())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(self.own_cpu_time() + self.postgres_cpu_time()?)
    }

    /// Counts a view's queries in PostgreSQL's log. The fewest of five leaves background work out.
    pub fn queries(&self, view: impl Fn() -> Result<()>) -> Result<usize> {
        let log_statements = |which: &str| {
            self.sql(&format!("alter system set log_statement = '{which}'"))?;
            self.sql("select pg_reload_conf(), pg_sleep(0.2)")
        };
        log_statements("all")?;
        let mut log = fs::File::open(self.data.join("postgres/log"))?;
        let counts = (0..5).map(|_| {
            let mut text = String::new();
            log.seek(SeekFrom::End(0))?;
            view()?;
            log.read_to_string(&mut text)?;
            Ok(text.matches("LOG:  execute ").count() + text.matches("LOG:  statement: ").count())
        });
        let counts: Result<Vec<usize>> = counts.collect();
        log_statements("none")?;
        Ok(counts?.into_iter().min().unwrap_or(0))
    }
}

impl Drop for Portal {
    fn drop(&mut self) {
        if kill(Pid::from_raw(self.server.id() as i32), Signal::SIGTERM).is_ok() {
            drop(self.server.wait());
        }
    }
}
