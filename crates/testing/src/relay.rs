//! Just enough of an SMTP server, on loopback, to give the answers that a real one gives rarely.
//! The browser tests send to a real one.

use std::sync::{Arc, Mutex};

use purser_platform::Portal;
use purser_platform::mail::{Mailer, switch};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// Use this as an objection's recipient to refuse the connection itself.
pub const GREETING: &str = "greeting";
/// Use this as an objection's recipient to refuse any message with an attachment.
pub const ATTACHMENTS: &str = "Content-Disposition: attachment";

#[derive(Default)]
struct State {
    /// The answer to a recipient that contains this text.
    objection: Option<(&'static str, &'static str)>,
    messages: Vec<String>,
}

pub struct Relay {
    pub mailer: Mailer,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub async fn start(portal: &Portal) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("smtp://{}", listener.local_addr().unwrap());
        let relay = Self {
            mailer: Mailer::new(&url, "hpc@example.org", None).unwrap(),
            state: Arc::default(),
        };
        let state = relay.state.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, state.clone()));
            }
        });
        switch::announce(portal, &relay.mailer).await.unwrap();
        relay
    }

    pub fn object(&self, objection: Option<(&'static str, &'static str)>) {
        self.state.lock().unwrap().objection = objection;
    }

    /// Takes the messages received since the last call, with quoted-printable's line breaks undone.
    pub fn take(&self) -> Vec<String> {
        self.state
            .lock()
            .unwrap()
            .messages
            .drain(..)
            .map(|message| message.replace("=\n", ""))
            .collect()
    }
}

async fn converse(stream: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let objection = state.lock().unwrap().objection.filter(|(to, _)| *to == GREETING);
    writer
        .write_all(
            format!("{}\r\n", objection.map_or("220 ready", |objection| objection.1)).as_bytes(),
        )
        .await?;
    while let Some(line) = lines.next_line().await? {
        if line == "DATA" {
            writer.write_all(b"354 go on\r\n").await?;
            let mut message = String::new();
            while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                message += &format!("{line}\n");
            }
            let objection = state.lock().unwrap().objection;
            if let Some((_, answer)) = objection
                .filter(|objection| objection.0 == ATTACHMENTS && message.contains(objection.0))
            {
                writer.write_all(format!("{answer}\r\n").as_bytes()).await?;
                continue;
            }
            state.lock().unwrap().messages.push(message);
        }
        let objection = state.lock().unwrap().objection;
        let objection = objection.filter(|(to, _)| line.starts_with("RCPT") && line.contains(to));
        writer
            .write_all(
                format!("{}\r\n", objection.map_or("250 ok", |objection| objection.1)).as_bytes(),
            )
            .await?;
    }
    Ok(())
}
