//! A PostgreSQL in the data folder, shared by all `purser` processes that use that folder.
//!
//! The first to come starts it and the last to leave stops it. File locks tell who is there, and
//! the kernel drops them when a process is killed; the next one adopts what it left running.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, chown, fchown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::unistd::{Uid, User};
use sqlx::postgres::PgConnectOptions;

use super::binaries;

const PORT: u16 = 5432;
const NOT_OURS: &str = "run this as the user that owns the folder, or as root";
const ROLE: &str = "purser";
const SETTINGS_HEADING: &str = "# Added by Purser. Change these as you like, but keep this line.";
/// In the file and not on the command line, so that a site can change them. Buffers take memory
/// only as the database grows into them.
const SETTINGS: &str = "shared_buffers = 512MB\nmax_wal_size = 4GB\nrandom_page_cost = 1.5\n";
/// After a kill, the old server's processes can take a moment to go.
const START_ATTEMPTS: u32 = 20;

pub struct PrivatePostgres {
    /// Holds the data, the socket and the log. Only its owner can enter it.
    home: PathBuf,
    home_handle: File,
    programs: PathBuf,
    /// Whom PostgreSQL runs as, when we are root: it refuses to run as root itself.
    owner: Option<(u32, u32)>,
    /// Held exclusively while starting or stopping.
    turn: File,
    /// Held shared by everyone who uses the server.
    presence: File,
}

impl PrivatePostgres {
    pub fn exists_in(folder: &Path) -> bool {
        // Where we may not look, joining says so.
        folder.join("postgres").try_exists().unwrap_or(true)
    }

    pub fn join(folder: &Path, programs: Option<&Path>) -> Result<Self> {
        let home = std::path::absolute(folder.join("postgres"))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&home).context(NOT_OURS)?;
        let owner = Uid::effective().is_root().then(|| adopt(&home)).transpose()?;
        let lock_file = |name| {
            let file = File::options().append(true).create(true).mode(0o600).open(home.join(name));
            let file = file.context(NOT_OURS)?;
            let (user, group) = owner.unzip();
            anyhow::Ok(fchown(&file, user, group).map(|()| file)?)
        };
        let (turn, presence) = (lock_file("turn.lock")?, lock_file("presence.lock")?);
        let version = fs::read_to_string(home.join("data/PG_VERSION")).ok();
        let programs =
            binaries::server(version.and_then(|text| text.trim().parse().ok()), programs)?;
        let postgres =
            Self { home_handle: File::open(&home)?, home, programs, owner, turn, presence };
        postgres.in_turn(|| {
            postgres.presence.lock_shared()?;
            postgres.start()
        })?;
        Ok(postgres)
    }

    pub fn options(&self) -> PgConnectOptions {
        let socket_folder = self.reach(&self.home_handle);
        PgConnectOptions::new_without_pgpass()
            .socket(socket_folder)
            .port(PORT)
            .username(ROLE)
            .database("postgres")
    }

    pub fn revive(&self) -> Result<()> {
        self.in_turn(|| self.start())
    }

    fn in_turn(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.turn.lock()?;
        let outcome = work();
        self.turn.unlock()?;
        outcome
    }

    /// The home folder by way of an open handle. That path is short enough for a socket however
    /// deep the folder lies, and works for an owner who may not enter the folders above it.
    fn reach(&self, handle: &impl AsRawFd) -> PathBuf {
        let path = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
        if path.exists() { path } else { self.home.clone() }
    }

    fn is_listening(&self) -> bool {
        UnixStream::connect(self.reach(&self.home_handle).join(format!(".s.PGSQL.{PORT}"))).is_ok()
    }

    fn start(&self) -> Result<()> {
        if !self.home.join("data").exists() {
            self.create()?;
        }
        self.tune()?;
        let mut attempts = 0;
        while !self.is_listening() {
            self.forget_dead_server()?;
            let started = self.run("pg_ctl", |command, home| {
                let settings = format!("-k '{}' -p {PORT} -c listen_addresses=", home.display());
                command.args(["start", "--wait", "--timeout=600", "-o", &settings]);
                command.arg("-D").arg(home.join("data")).arg("-l").arg(home.join("log"));
            });
            attempts += 1;
            match started {
                Ok(()) => break,
                Err(_) if attempts < START_ATTEMPTS => {
                    std::thread::sleep(Duration::from_millis(250))
                }
                Err(error) => {
                    let log = fs::read_to_string(self.home.join("log")).unwrap_or_default();
                    let last: Vec<&str> = log.lines().rev().take(3).collect();
                    bail!("{error:#}\nIts log ends, newest first:\n{}", last.join("\n"));
                }
            }
        }
        Ok(())
    }

    fn tune(&self) -> Result<()> {
        let path = self.home.join("data/postgresql.conf");
        if !fs::read_to_string(&path)?.contains(SETTINGS_HEADING) {
            write!(File::options().append(true).open(path)?, "\n{SETTINGS_HEADING}\n{SETTINGS}")?;
        }
        Ok(())
    }

    /// Builds the data under another name first, so that a kill leaves nothing half made.
    fn create(&self) -> Result<()> {
        let unfinished = self.home.join("data.new");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        let initdb = |locale: &str| {
            self.run("initdb", |command, home| {
                command.args([
                    "--auth=trust",
                    "--encoding=UTF8",
                    "--username",
                    ROLE,
                    "--locale",
                    locale,
                ]);
                command.arg("-D").arg(home.join("data.new"));
            })
        };
        initdb("C.UTF-8").or_else(|_| initdb("C"))?;
        Ok(fs::rename(unfinished, self.home.join("data"))?)
    }

    /// Removes stale lock files. PostgreSQL would take a zombie or a reused id for a live server.
    fn forget_dead_server(&self) -> Result<()> {
        for lock in ["data/postmaster.pid".to_owned(), format!(".s.PGSQL.{PORT}.lock")] {
            let path = self.home.join(lock);
            let Ok(text) = fs::read_to_string(&path) else { continue };
            let status =
                fs::read_to_string(format!("/proc/{}/stat", text.lines().next().unwrap_or("0")));
            if status.is_ok_and(|status| !status.contains("(postgres)") || status.contains(") Z "))
                || text.is_empty()
            {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Runs one of PostgreSQL's programs. `arguments` is given the path by which it finds home.
    fn run(&self, program: &str, arguments: impl FnOnce(&mut Command, &Path)) -> Result<()> {
        // Unlike the original, a duplicate stays open in the child.
        let inherited = nix::unistd::dup(&self.home_handle)?;
        let mut command = Command::new(self.programs.join(program));
        // A group of its own, so that Ctrl-C reaches only us and we stop it in good order.
        command.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        arguments(&mut command, &self.reach(&inherited));
        let output = command
            .output()
            .with_context(|| format!("cannot run {program} in {}", self.programs.display()))?;
        if !output.status.success() {
            bail!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(())
    }
}

/// Chooses the user and group to run PostgreSQL as when we are root, and gives them a new folder.
fn adopt(home: &Path) -> Result<(u32, u32)> {
    let folder = home.metadata()?;
    if folder.uid() != 0 {
        return Ok((folder.uid(), folder.gid()));
    }
    // The folder of a service belongs to its user, who has to get in later.
    let above = home.parent().unwrap_or(home).metadata()?;
    if above.uid() != 0 {
        chown(home, Some(above.uid()), Some(above.gid()))?;
        return Ok((above.uid(), above.gid()));
    }
    let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
    let user = user
        .context("PostgreSQL refuses root, and there is no user postgres or nobody to run it as")?;
    let (user, group) = (user.uid.as_raw(), user.gid.as_raw());
    chown(home, Some(user), Some(group))?;
    Ok((user, group))
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        let stopped = self.in_turn(|| {
            self.presence.unlock()?;
            if self.presence.try_lock().is_err() {
                return Ok(());
            }
            self.presence.unlock()?;
            if !self.is_listening() {
                return Ok(());
            }
            self.run("pg_ctl", |command, home| {
                command.args(["stop", "--wait", "--mode=fast", "-D"]).arg(home.join("data"));
            })
        });
        if let Err(error) = stopped {
            tracing::warn!("the private PostgreSQL did not stop: {error:#}");
        }
    }
}
