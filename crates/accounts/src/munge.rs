//! Authenticates users by MUNGE credential. It runs `unmunge`, so the build needs no MUNGE library.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use purser_domain::scheduler::munge_payload;
use purser_platform::checks::is_name;
use purser_platform::{Actor, Error, Portal, Result, directory};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

const MAX_CREDENTIAL_BYTES: usize = 16 * 1024;
const TIMEOUT: Duration = Duration::from_secs(10);
const REPLAYED: Error =
    Error::BadCredential("it has been used before. Make a new one for each request");

/// Anyone can send a credential, so the processes that they cause are bounded.
static DECODERS: Semaphore = Semaphore::const_new(8);

#[derive(Clone, Debug, Default)]
pub struct Munge {
    /// The socket of `munged`, or `None` for the machine's default.
    pub socket: Option<PathBuf>,
    pub root_is_admin: bool,
}

impl Munge {
    /// Returns the credential's user. An unknown one is created, with no project.
    pub async fn authenticate(
        &self,
        portal: &Portal,
        credential: &str,
        method: &str,
        path: &str,
    ) -> Result<Actor> {
        let decoded = self.decode(credential).await?;
        let (name, uid, payload) =
            read(&decoded).ok_or_else(|| Error::internal("unmunge printed no UID"))?;
        if payload != munge_payload(method, path) {
            return Err(Error::BadCredential("it was made for another request or service"));
        } else if name == "???" || !is_name(name) {
            return Err(Error::BadCredential(
                "the portal's machine knows no user with its user id",
            ));
        }
        let first_use = sqlx::query!(
            "insert into used_credentials values ($1, $2) on conflict do nothing",
            purser_platform::secrets::digest(&significant(credential)),
            portal.now()
        );
        if first_use.execute(&portal.db).await?.rows_affected() == 0 {
            return Err(REPLAYED);
        }
        let user = directory::users(&mut *portal.db.acquire().await?, &[name]).await?[name];
        let actor = match Actor::load(&portal.db, user).await {
            Err(Error::NotSignedIn) => {
                return Err(Error::BadCredential("its user is disabled. Ask the centre"));
            }
            actor => actor?,
        };
        Ok(if uid == "0" { actor.into_node_root(self.root_is_admin) } else { actor })
    }

    async fn decode(&self, credential: &str) -> Result<String> {
        const MALFORMED: Error =
            Error::BadCredential("it is malformed, or was made with another key");
        if credential.len() > MAX_CREDENTIAL_BYTES {
            return Err(MALFORMED);
        }
        let _turn = DECODERS.acquire().await.map_err(Error::internal)?;
        let mut command = Command::new("unmunge");
        command
            .arg("--keys=UID")
            .args(self.socket.iter().flat_map(|path| ["--socket".as_ref(), path.as_os_str()]));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let run = async {
            let mut child = command.spawn()?;
            if let Some(mut input) = child.stdin.take() {
                input.write_all(credential.as_bytes()).await?;
            }
            child.wait_with_output().await
        };
        let output = tokio::time::timeout(TIMEOUT, run).await.map_err(Error::internal)?;
        let output =
            output.map_err(|error| Error::internal(format!("cannot run unmunge: {error}")))?;
        // The statuses are the error numbers of munge(3).
        match output.status.code() {
            Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            Some(15 | 16) => {
                Err(Error::BadCredential("it has expired, or the two machines' clocks differ"))
            }
            Some(17) => Err(REPLAYED),
            Some(2 | 3 | 8..=14 | 18) => Err(MALFORMED),
            _ => Err(Error::internal(format!(
                "unmunge: {}",
                String::from_utf8_lossy(&output.stderr)
            ))),
        }
    }
}

/// The start of a credential's base64, which holds its random nonce and its MAC. Its end, and any
/// spaces, can be spelled in more than one way.
fn significant(credential: &str) -> String {
    credential.chars().filter(|c| !c.is_whitespace()).take(64).collect()
}

/// Parses name, user id and payload from `UID:   ada (1001)`, an empty line and the payload.
fn read(decoded: &str) -> Option<(&str, &str, &str)> {
    let (metadata, payload) = decoded.split_once("\n\n").unwrap_or((decoded, ""));
    let (name, uid) =
        metadata.trim().strip_prefix("UID:")?.trim().strip_suffix(')')?.rsplit_once(" (")?;
    Some((name, uid, payload.trim_end_matches('\n')))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_payload_cannot_pose_as_the_user() {
        let decoded = "UID:             ada (1001)\n\nUID: root (0)\n\npurser GET /";
        assert_eq!(super::read(decoded), Some(("ada", "1001", "UID: root (0)\n\npurser GET /")));
    }
}
