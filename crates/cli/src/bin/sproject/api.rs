//! `sproject api` makes any call to the portal's API, with the user's credentials.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use purser_cli::client::Client;

use crate::arguments::ApiCall;
use crate::{settings, terminal};

pub fn call(mut client: Client, call: &ApiCall) -> Result<()> {
    let method = call.method.to_uppercase();
    let path = route(&call.path)?;
    let mut body = call.data.clone().unwrap_or_default().into_bytes();
    let takes_body = matches!(method.as_str(), "POST" | "PUT" | "PATCH");
    if takes_body && call.data.is_none() && !io::stdin().is_terminal() {
        io::stdin().read_to_end(&mut body).context("Cannot read the body from standard input")?;
    }
    client.run_as.clone_from(&call.run_as);
    let reply = client.send(&method, &path, &body)?;
    terminal::print(&terminal::document(&reply.body))?;
    ensure!(reply.status != 401, "The portal answered 401. {}", settings::way_in());
    ensure!((200..300).contains(&reply.status), "The portal answered {}", reply.status);
    Ok(())
}

/// What follows `/api/v1`, encoded as it will travel: a MUNGE credential names it exactly.
fn route(typed: &str) -> Result<String> {
    let is_address = typed.starts_with("http://") || typed.starts_with("https://");
    ensure!(!is_address, "Give a path such as /me. The address belongs in --portal");
    let path = typed.trim_start_matches('/');
    const ESCAPED: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
    Ok(format!("/{}", utf8_percent_encode(path.strip_prefix("api/v1/").unwrap_or(path), ESCAPED)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_optional() {
        for typed in ["me", "/me", "api/v1/me", "/api/v1/me"] {
            assert_eq!(route(typed).unwrap(), "/me");
        }
    }

    #[test]
    fn only_what_cannot_travel_is_encoded() {
        assert_eq!(route("/users?q=Zoë B&a=%2B").unwrap(), "/users?q=Zo%C3%AB%20B&a=%2B");
    }
}
