//! A `purser serve` on a site's database, and requests to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

/// Less than the 20 s for which a pool waits.
const TIMEOUT: Duration = Duration::from_secs(18);

pub fn purser(database_url: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_purser"));
    let log = std::env::var("PURSER_LOG").unwrap_or("off,purser_service::error=error".to_owned());
    command.args(arguments).env("DATABASE_URL", database_url).env("PURSER_LOG", log);
    command.env("PURSER_SECRET_KEY", "1".repeat(64));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

pub struct Server {
    database_url: String,
    process: Mutex<Option<(Child, SocketAddr)>>,
}

impl Server {
    pub fn new(database_url: &str) -> Self {
        let server = Self { database_url: database_url.to_owned(), process: Mutex::default() };
        server.start();
        server
    }

    pub fn start(&self) {
        let mut command = purser(&self.database_url, &["serve", "--listen", "127.0.0.2:0"]);
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| {
            line.split_once("running at http://")?.1.split(',').next()?.parse().ok()
        });
        *self.process.lock().unwrap() = Some((child, address.expect("it prints its address")));
    }

    pub fn signal(&self, signal: Signal) {
        if let Some((child, _)) = &*self.process.lock().unwrap() {
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        }
    }

    pub fn wait(&self) -> Option<ExitStatus> {
        let (mut child, _) = self.process.lock().unwrap().take()?;
        child.wait().ok()
    }

    pub fn connect(&self) -> io::Result<TcpStream> {
        let address = self.process.lock().unwrap().as_ref().map(|process| process.1);
        TcpStream::connect(address.ok_or(io::ErrorKind::NotConnected)?)
    }

    /// `call` is a method and a path, and `header` says who is calling.
    pub fn send(&self, call: &str, header: &str, body: &str) -> io::Result<Answer> {
        let mut stream = self.connect()?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        let length = body.len();
        let request =
            format!("{call} HTTP/1.0\r\n{header}\r\ncontent-length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes())?;
        let mut text = String::new();
        stream.read_to_string(&mut text)?;
        let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        if length > Some(body.len()) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.wait();
    }
}
