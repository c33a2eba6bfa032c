//! Runs ColdFront 1.1.10 on the portal's PostgreSQL, with the same people, projects and allocations.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::portal::{Portal, output};
use crate::usage;

pub struct ColdFront<'a> {
    portal: &'a Portal,
    /// The `bin` folder of a Python environment.
    programs: PathBuf,
    static_files: TempDir,
    server: Option<Child>,
    url: String,
}

impl<'a> ColdFront<'a> {
    pub fn start(portal: &'a Portal, environment: &Path) -> Result<Self> {
        let mut this = Self {
            portal,
            programs: std::path::absolute(environment.join("bin"))?,
            static_files: tempfile::tempdir()?,
            server: None,
            url: String::new(),
        };
        portal.sql("drop schema if exists coldfront cascade; create schema coldfront")?;
        output(this.command("coldfront").args(["initial_setup", "--force_overwrite"]))?;
        output(this.command("coldfront").args(["collectstatic", "--noinput"]))?;
        portal.sql(include_str!("coldfront.sql"))?;

        let mut gunicorn = this.command("gunicorn");
        gunicorn.args(["--bind", "127.0.0.1:0", "--no-control-socket", "coldfront.config.wsgi"]);
        let server = this.server.insert(gunicorn.stderr(Stdio::piped()).spawn()?);
        let mut log = BufReader::new(server.stderr.take().context("its log")?).lines();
        let url = log.find_map(|line| {
            Some(line.ok()?.split_once("Listening at: ")?.1.split(' ').next()?.to_owned())
        });
        std::thread::spawn(|| log.count());
        this.url = url.context("gunicorn did not start")?;
        Ok(this)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .env("DB_URL", "postgres:///postgres?conn_max_age=600")
            .env("PGHOST", self.portal.data.join("postgres"))
            .env("PGUSER", "purser")
            .env("PGOPTIONS", "-c search_path=coldfront")
            .env("SECRET_KEY", "only for the benchmark")
            .env("STATIC_ROOT", self.static_files.path());
        command
    }

    /// The cookie of a new session.
    pub fn sign_in(&self, user: &str) -> Result<String> {
        let script = format!(
            "from django.test import Client; from django.contrib.auth.models import User\n\
            client = Client(); client.force_login(User.objects.get(username='{user}'))\n\
            print('sessionid=' + client.cookies['sessionid'].value)"
        );
        output(self.command("coldfront").args(["shell", "-v", "0", "-c", &script]))
    }

    pub fn view(&self, cookie: &str, path: &str) -> Result<()> {
        self.portal.view_url(cookie, &format!("{}{path}", self.url)).map(drop)
    }

    pub fn own_cpu_time(&self) -> Duration {
        self.server.iter().map(|server| usage::cpu_time(server.id())).sum()
    }
}

impl Drop for ColdFront<'_> {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server
            && kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM).is_ok()
        {
            drop(server.wait());
        }
        drop(self.portal.sql("drop schema if exists coldfront cascade"));
    }
}
