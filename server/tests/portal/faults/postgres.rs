//! A site's own PostgreSQL, reached by TCP, that a test may stop, kill and freeze.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use tempfile::TempDir;

use super::wait_until;

/// Not 127.0.0.1, where another program could take the port while PostgreSQL is down.
const HOST: &str = "127.0.0.3";

pub struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    /// PostgreSQL refuses root.
    owner: Option<User>,
    port: String,
    postmaster: Option<Child>,
}

impl Postgres {
    pub fn create() -> Self {
        let mut postgres = Self {
            folder: tempfile::tempdir_in("/tmp").unwrap(),
            programs: purser::database::binaries::server(None, None).unwrap(),
            owner: User::from_name("nobody").unwrap().filter(|_| Uid::effective().is_root()),
            port: TcpListener::bind((HOST, 0)).unwrap().local_addr().unwrap().port().to_string(),
            postmaster: None,
        };
        chown(&postgres.folder, postgres.owner.as_ref().map(|user| user.uid.as_raw()), None)
            .unwrap();
        let settings = ["-Ddata", "-Upurser", "-Atrust", "-EUTF8", "--locale=C", "--no-sync"];
        assert!(postgres.command("initdb").args(settings).status().unwrap().success());
        postgres.start();
        postgres
    }

    pub fn url(&self) -> String {
        format!("postgres://purser@{HOST}:{}/postgres", self.port)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).stdout(Stdio::null());
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }

    /// Starts without `fsync`, which is safe here: tests kill processes, and never the machine.
    pub fn start(&mut self) {
        wait_until("PostgreSQL starts", || {
            // It refuses to start until the last process of a killed one has gone.
            if self.postmaster.as_mut().is_none_or(|child| child.try_wait().unwrap().is_some()) {
                let mut command = self.command("postgres");
                command.args(["-Ddata", "-F", "-k", "", "-h", HOST, "-p", &self.port]);
                command.stderr(File::create(self.folder.path().join("log")).unwrap());
                self.postmaster = Some(command.spawn().unwrap());
            }
            let own = format!("{}\n", self.postmaster.as_ref().unwrap().id());
            let status = fs::read_to_string(self.folder.path().join("data/postmaster.pid"));
            status.is_ok_and(|text| text.starts_with(&own) && text.contains("\nready"))
        });
    }

    /// SIGINT is a clean stop, SIGQUIT a crash, and SIGKILL reaches all of its processes at once.
    pub fn stop(&mut self, signal: Signal) {
        if signal == Signal::SIGKILL {
            self.signal_all(Signal::SIGSTOP);
            self.signal_all(signal);
        }
        if let Some(mut postmaster) = self.postmaster.take() {
            kill(Pid::from_raw(postmaster.id() as i32), signal).unwrap();
            postmaster.wait().unwrap();
        }
    }

    /// The postmaster first, so that it starts no further process.
    pub fn signal_all(&self, signal: Signal) {
        let Some(parent) = self.postmaster.as_ref().map(Child::id) else { return };
        let children = || {
            let ids = fs::read_dir("/proc").unwrap();
            let ids = ids.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<i32>().ok());
            ids.filter(|id| {
                let status = fs::read_to_string(format!("/proc/{id}/status"));
                status.is_ok_and(|text| text.contains(&format!("\nPPid:\t{parent}\n")))
            })
        };
        // A dead one has no children to find.
        if signal != Signal::SIGKILL {
            kill(Pid::from_raw(parent as i32), signal).unwrap();
        }
        children().for_each(|id| _ = kill(Pid::from_raw(id), signal));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.signal_all(Signal::SIGCONT);
        self.stop(Signal::SIGQUIT);
    }
}
