//! Runs a program within a time limit, and never through a shell.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// Does `work` on another thread. The channel closes without a result if it panics.
pub fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver
}

/// Runs the command and returns its standard output. Fails if it fails or outlasts `limit`.
pub fn output(mut command: Command, limit: Duration) -> Result<String> {
    let program = command.get_program().display().to_string();
    let deadline = Instant::now() + limit;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {program}. Check `slurm_bin` in the configuration"))?;
    let pipes = [drain(child.stdout.take()), drain(child.stderr.take())];
    let [Ok(printed), Ok(complaint)] =
        pipes.map(|pipe| pipe.recv_timeout(deadline.saturating_duration_since(Instant::now())))
    else {
        child.kill().and_then(|()| child.wait())?;
        bail!("{program} did not finish in {} s. Check Slurm's daemons", limit.as_secs());
    };
    let (status, printed, complaint) = (child.wait()?, printed?, complaint?);
    // `scontrol` follows the cause with general advice.
    let cause = complaint.lines().find(|line| line.starts_with("Error "));
    let words = cause.or(complaint.lines().last()).or(printed.lines().last()).unwrap_or_default();
    ensure!(status.success(), "{program} failed ({status}): {}", words.trim());
    Ok(printed)
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<std::io::Result<String>> {
    in_background(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    })
}
