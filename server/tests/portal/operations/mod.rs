//! What an administrator does with the binary: configuring, watching, backing up and reporting.

mod backup;
mod configuration;
mod pgbouncer;
mod secrets;
mod sql;
mod watching;

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;

use crate::binary::Finished;
use crate::client::{name_of, url_of};

/// A folder to run `purser` in, with its variables.
struct Machine {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    fn new() -> Self {
        let mut machine = Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() };
        let file = machine.write("purser.toml", "");
        machine.set("PURSER_CONFIG", file.display());
        machine
    }

    /// With the test's own database, as the user that runs the tests.
    fn on(db: &PgPool) -> Self {
        let mut machine = Self::new();
        machine.set("DATABASE_URL", url_of(db));
        machine
    }

    fn set(&mut self, variable: &'static str, value: impl ToString) {
        self.variables.push((variable, value.to_string()));
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
        command.args(line.split(' ')).current_dir(&self.folder).env_remove("DATABASE_URL");
        command.env("XDG_DATA_HOME", self.folder.path()).envs(self.variables.clone());
        command
    }

    fn run(&self, line: &str) -> Finished {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Finished { status: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn prints(&self, line: &str) -> String {
        let finished = self.run(line);
        assert_eq!(finished.status, 0, "{finished:?}");
        finished.out
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &str) -> String {
        let finished = self.run(line);
        assert!(finished.status == 1 && finished.err.contains(words), "{finished:?}");
        finished.err
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and(self.0.wait());
    }
}

/// The whole reply, with its head.
fn ask(address: &str, request: &str, headers: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let length = body.len();
    write!(
        stream,
        "{request} HTTP/1.0\r\nhost: portal.test\r\n{headers}content-length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

async fn execute(db: &PgPool, sql: impl ToString) {
    sqlx::raw_sql(AssertSqlSafe(sql.to_string())).execute(db).await.unwrap();
}

/// Roles belong to the whole server, and outlive a test's database.
fn new_role() -> String {
    format!("test_{}", purser_service::request_id::fresh())
}
