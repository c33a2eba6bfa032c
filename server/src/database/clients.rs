//! Runs PostgreSQL's own client programs on the portal's database.

use anyhow::Result;
use percent_encoding::percent_decode_str;
use tokio::process::Command;

use super::{Database, binaries};

/// What a URL may say beyond host, port, user and database, and libpq's variable for it.
const PARAMETERS: [(&[&str], &str); 6] = [
    (&["password"], "PGPASSWORD"),
    (&["hostaddr"], "PGHOSTADDR"),
    (&["sslmode", "ssl-mode"], "PGSSLMODE"),
    (&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT"),
    (&["sslcert", "ssl-cert"], "PGSSLCERT"),
    (&["sslkey", "ssl-key"], "PGSSLKEY"),
];

impl Database {
    /// Prepares a client. Settings go in its environment, as other users can read a command line.
    pub async fn client(&self, program: &str) -> Result<Command> {
        let version = self.connect().await?.server_version_num().unwrap_or_default() / 10_000;
        let mut command =
            Command::new(binaries::client(program, version, self.programs.as_deref())?);
        let options = &self.options;
        let host = match options.get_socket() {
            // The private server is reached through a handle of this process.
            Some(folder) => {
                let ours = format!("/proc/{}/", std::process::id());
                folder.to_string_lossy().replacen("/proc/self/", &ours, 1)
            }
            None => options.get_host().trim_matches(['[', ']']).to_owned(),
        };
        command
            .env_remove("PGSERVICE")
            .env("PGHOST", host)
            .env("PGPORT", options.get_port().to_string())
            .env("PGUSER", options.get_username())
            .env("PGDATABASE", options.get_database().unwrap_or(options.get_username()))
            .kill_on_drop(true);
        let Some(url) = &self.url else {
            command.env_remove("PGHOSTADDR");
            return Ok(command);
        };
        if let Some(password) = url.password() {
            command.env("PGPASSWORD", &*percent_decode_str(password).decode_utf8_lossy());
        }
        for (name, value) in url.query_pairs() {
            let known = PARAMETERS.iter().filter(|parameter| parameter.0.contains(&&*name));
            command.envs(known.map(|parameter| (parameter.1, &*value)));
        }
        Ok(command)
    }
}
