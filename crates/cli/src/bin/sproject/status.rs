//! `sproject status`: maintenance and announcements, fit for the message at login.

use std::time::Duration;

use anyhow::{Result, bail};
use purser_cli::client::Credentials;

use crate::table::Format;
use crate::{settings, terminal};

/// A login must not hang on the portal.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Query {
    /// Print nothing when there is no news, or no answer
    #[arg(long, short)]
    quiet: bool,
}

/// Prints the status. Only the JSON format needs credentials.
pub fn show(portal: Option<&str>, query: &Query, format: Format) -> Result<()> {
    match format {
        Format::Csv => bail!("The status is no table. Leave --csv out, or give --json"),
        Format::Json => {
            let status: serde_json::Value = settings::connect(portal)?.get("/status")?;
            return terminal::print(&terminal::document(&serde_json::to_string_pretty(&status)?));
        }
        Format::Text => {}
    }
    let client = settings::connect_with(portal, Credentials::Anonymous)?;
    let zone = serde_urlencoded::to_string([("timezone", local_zone())])?;
    match client.public_text(&format!("/status.txt?{zone}"), TIMEOUT) {
        Ok(text) if !text.is_empty() => terminal::print(&terminal::document(&text)),
        _ if query.quiet => Ok(()),
        Ok(_) => terminal::print("No maintenance is near, and there are no announcements.\n"),
        Err(error) => Err(error.into()),
    }
}

/// The name of this machine's time zone. The portal uses UTC if it does not know the name.
fn local_zone() -> String {
    let link = || Some(std::fs::read_link("/etc/localtime").ok()?.to_str()?.to_owned());
    let name = std::env::var("TZ").ok().or_else(link).unwrap_or_default();
    name.rsplit("zoneinfo/").next().unwrap_or_default().trim_start_matches(':').to_owned()
}
