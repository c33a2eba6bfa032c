//! `sproject login` and `sproject logout` manage a token, for machines without MUNGE.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::unistd::{Uid, User, gethostname};
use purser_cli::client::{CallError, Client, Credentials};
use purser_domain::device_login::{DeviceCodes, DeviceToken, MAX_NAME_CHARS, STILL_WAITING};
use serde_json::json;

use crate::{saved_logins, settings, terminal};

pub fn login(portal: Option<&str>, read_only: bool) -> Result<()> {
    let client = settings::connect_with(portal, Credentials::Anonymous)?;
    let earlier = saved_logins::find(client.url())?;
    let question = json!({ "name": name()?, "read_only": read_only });
    let codes: DeviceCodes = client.call("POST", "/device-logins", &question)?;
    terminal::print(&terminal::document(&format!(
        "In a browser on any machine, open  {}\nand enter the code                 {}\n\n\
        Waiting for your approval, for up to {} minutes.",
        codes.verification_uri,
        codes.user_code,
        codes.expires_in / 60
    )))?;
    let login = wait_for_token(&client, &codes)?;
    if let Err(error) = saved_logins::store(client.url(), Some(login.clone())) {
        revoke_or_warn(client.url(), &login);
        return Err(error);
    }
    if let Some(earlier) = earlier {
        revoke_or_warn(client.url(), &earlier);
    }
    if settings::token_of_environment().is_some() {
        terminal::complain("PURSER_TOKEN is used in place of this login until you unset it");
    }
    let path = saved_logins::path()?;
    let outcome = format!("Logged in as {}. The token is in {}.", login.user, path.display());
    terminal::print(&terminal::document(&outcome))
}

/// Names the token so that its owner recognizes it, such as `sproject for ada@login1`.
fn name() -> Result<String> {
    let uid = Uid::effective();
    let user = User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name);
    let name = format!("sproject for {user}@{}", gethostname()?.to_string_lossy());
    let plain = name
        .chars()
        .map(|letter| if letter == ' ' || letter.is_ascii_graphic() { letter } else { '?' });
    Ok(plain.take(MAX_NAME_CHARS).collect())
}

/// Polls until the login is approved or the code expires. It outlasts a restart of the portal.
fn wait_for_token(client: &Client, codes: &DeviceCodes) -> Result<DeviceToken> {
    let deadline = Instant::now() + Duration::from_secs(codes.expires_in.into());
    let question = json!({ "device_code": codes.device_code });
    loop {
        sleep(Duration::from_secs(codes.interval.max(1).into()));
        let has_time = Instant::now() < deadline;
        match client.call("POST", "/device-logins/token", &question) {
            Err(CallError::Refused(problem)) if problem.code == STILL_WAITING => {}
            Err(CallError::Refused(problem)) if problem.status == 503 && has_time => {}
            Err(CallError::NoAnswer(_)) if has_time => {}
            outcome => return Ok(outcome?),
        }
    }
}

pub fn logout(portal: Option<&str>) -> Result<()> {
    let client = settings::connect_with(portal, Credentials::Anonymous)?;
    let url = client.url();
    let Some(login) = saved_logins::find(url)? else {
        return terminal::print(&terminal::document(&format!("You are not logged in to {url}.")));
    };
    revoke(url, &login).context("The token still works, so it is kept. Try again")?;
    saved_logins::store(url, None)?;
    terminal::print("Logged out. The token is revoked.\n")
}

/// Revokes a token. One that the portal no longer accepts counts as revoked.
fn revoke(portal: &str, login: &DeviceToken) -> Result<()> {
    let client = settings::connect_with(Some(portal), Credentials::Token(login.token.clone()))?;
    match client.call("DELETE", &format!("/tokens/{}", login.id), &json!({})) {
        Err(CallError::Refused(problem)) if problem.status == 401 => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn revoke_or_warn(portal: &str, login: &DeviceToken) {
    if let Err(error) = revoke(portal, login) {
        let remedy = "A token that is no longer saved still works. Revoke it on your account page";
        terminal::complain(&format!("{remedy}: {error:#}"));
    }
}
