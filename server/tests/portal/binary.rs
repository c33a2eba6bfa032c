//! Runs the `purser` binary as a person would, without the tests' `DATABASE_URL`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/slurm/tests/fixtures");

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub out: String,
    pub err: String,
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    command.args(arguments).env_remove("DATABASE_URL").stdin(Stdio::piped()).stdout(Stdio::piped());
    // A dry run would otherwise find the portal of whoever runs the tests.
    command.env("XDG_DATA_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn purser(arguments: &[&str], input: &[u8]) -> Finished {
    let mut child = command(arguments).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { status: output.status.code().unwrap(), out, err }
}

pub struct Server {
    child: Child,
    address: String,
}

impl Server {
    pub fn start(data: &Path) -> Self {
        let mut child =
            command(&["serve", "--listen", "127.0.0.1:0", "--data", data.to_str().unwrap()])
                .spawn()
                .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| {
            Some(line.split_once("running at http://")?.1.split(',').next()?.to_owned())
        });
        Self { child, address: address.expect("it prints its address") }
    }

    pub fn is_healthy(&self) -> bool {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply.contains(" 200 ")
    }

    pub fn stop(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
            self.child.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}
