//! Checks that the Slurm user can reach the hooks' files, and that the hooks work.

use std::ffi::CString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use nix::unistd::{Gid, Uid, User, getgrouplist};
use purser_domain::hooks;
use purser_domain::snapshot::Properties;

use super::{Level, Report, examples};
use crate::config::{self, Config};
use crate::job_submit::shelf_life_seconds;
use crate::slurm::slurm_user;
use crate::state_dir::StateDir;

const READ: u32 = 4;
const WRITE: u32 = 2;
const EXECUTE: u32 = 1;

pub fn check(report: &mut Report, config: &Config, config_file: &Path, settings: &Properties) {
    let (name, id) = slurm_user(settings).unwrap_or(("root", 0));
    let user = Identity::of(id);
    let needs = [
        ("read", READ, config_file),
        ("read", READ, &config.token_file),
        ("write in", WRITE | EXECUTE, &config.state_dir),
    ];
    let programs =
        hooks::scripts(settings, hooks::PROLOG).map(|path| ("run", EXECUTE, Path::new(path)));
    let barred =
        needs.into_iter().chain(programs).filter(|(_, access, path)| !user.may(*access, path));
    let barred = examples(barred.map(|(verb, _, path)| format!("{verb} {}", path.display())));
    report.check(
        Level::Problem,
        format!("The user {name} can reach the hook, its configuration, token and state"),
        barred.map(|action| {
            format!("The user {name} cannot {action}. Create it, or use chown and chmod")
        }),
    );

    let is_open = |path: &Path, bits| fs::metadata(path).is_ok_and(|file| file.mode() & bits != 0);
    let exposed = [(&config.token_file, READ | WRITE), (&config.state_dir, WRITE)];
    let exposed = exposed.into_iter().filter(|(path, bits)| is_open(path, *bits));
    report.check(
        Level::Problem,
        "Other users can neither read the token nor change the state",
        examples(exposed.map(|(path, _)| path.display())).map(|paths| {
            format!("Any user can get at {paths}, and so undo charges. Use chmod o-rw")
        }),
    );

    let own = config::default_path();
    if fs::canonicalize(&own).ok() != fs::canonicalize(config_file).ok() {
        let own = own.display();
        report
            .add(Level::Warning, format!("As a hook this program reads {own}. Check that one too"));
    }
    check_state(report, config);
}

fn check_state(report: &mut Report, config: &Config) {
    let state_dir = StateDir(&config.state_dir);
    let age = fs::metadata(state_dir.balances()).map(|file| Utc::now().timestamp() - file.mtime());
    report.check(
        Level::Problem,
        "The balances for job_submit.lua are fresh",
        (!age.is_ok_and(|age| age <= shelf_life_seconds(config))).then_some(
            "balances.lua is missing or stale. Start `purser-slurm agent`, or read its log",
        ),
    );

    let log = fs::read_to_string(state_dir.log_file()).unwrap_or_default();
    let is_recent = |line: &&str| {
        let time = line.split(' ').next().and_then(|word| word.parse::<DateTime<Utc>>().ok());
        time.is_some_and(|time| time > Utc::now() - TimeDelta::hours(1))
    };
    let path = state_dir.log_file();
    report.check(
        Level::Warning,
        "The prolog has met no error in the last hour",
        log.lines().last().filter(is_recent).map(|line| format!("Read {}: {line}", path.display())),
    );
}

struct Identity {
    id: u32,
    groups: Vec<u32>,
}

impl Identity {
    fn of(id: u32) -> Self {
        let groups = |user: User| getgrouplist(&CString::new(user.name).ok()?, user.gid).ok();
        let groups = User::from_uid(Uid::from_raw(id)).ok().flatten().and_then(groups);
        Self { id, groups: groups.into_iter().flatten().map(Gid::as_raw).collect() }
    }

    /// Whether this user has `access` to the path, judging by its mode and those of its folders.
    fn may(&self, access: u32, path: &Path) -> bool {
        let allows = |path: &Path, access: u32| {
            fs::metadata(path).is_ok_and(|file| {
                let shift = match (file.uid() == self.id, self.groups.contains(&file.gid())) {
                    (true, _) => 6,
                    (false, true) => 3,
                    (false, false) => 0,
                };
                self.id == 0 || (file.mode() >> shift) & access == access
            })
        };
        fs::canonicalize(path).is_ok_and(|path| {
            allows(&path, access) && path.ancestors().skip(1).all(|folder| allows(folder, EXECUTE))
        })
    }
}
