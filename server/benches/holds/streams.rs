//! Open event streams: their memory, and how soon they hear of a hold.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const STREAMS: usize = 2000;

async fn read_until(stream: &mut TcpStream, words: &str) -> Result<()> {
    let mut heard = Vec::new();
    while !String::from_utf8_lossy(&heard).contains(words) {
        let more = tokio::time::timeout(Duration::from_secs(10), stream.read_buf(&mut heard));
        ensure!(more.await?? > 0, "a stream ended: {}", String::from_utf8_lossy(&heard));
    }
    Ok(())
}

/// With an admin's token, so that every one of them hears of every hold.
pub async fn open(address: &str, token: &str) -> Result<Vec<TcpStream>> {
    let request = format!(
        "GET /api/v1/events HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\r\n"
    );
    let mut streams = Vec::new();
    for _ in 0..STREAMS {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(request.as_bytes()).await?;
        read_until(&mut stream, "retry:").await?;
        streams.push(stream);
    }
    Ok(streams)
}

/// How long it takes until all of them have heard of an allocation.
pub async fn all_hear(streams: &mut [TcpStream]) -> Result<Duration> {
    let began = Instant::now();
    for stream in streams {
        read_until(stream, "event: allocation").await?;
    }
    Ok(began.elapsed())
}

pub fn resident_mib(process: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    Ok(kib.context("no resident size")?.parse::<f64>()? / 1024.0)
}
