//! `purser audit`, `migrate`, `link` and `token`, which an administrator runs beside the portal.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail};
use chrono::Duration;
use purser_domain::Role;
use purser_domain::amount::{counted, grouped};
use purser_service::accounts::people::PersonChange;
use purser_service::accounts::sign_in::{links, totp};
use purser_service::accounts::tokens::{TokenScope, TokenTerms};
use purser_service::accounts::{people, tokens};
use purser_service::{Actor, Error, Portal, audit, schema, settings, staff};

use crate::database::DataFolder;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    data: DataFolder,
}

impl Audit {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        check_ledger(&database.portal().await?).await
    }
}

pub(super) async fn check_ledger(portal: &Portal) -> Result<ExitCode> {
    let audit = audit::audit(portal, &Actor::system()).await?;
    audit.differences.iter().for_each(say);
    let (allocations, runs) =
        (counted(audit.allocations, "allocation"), counted(audit.runs, "run"));
    let checked = format!("{allocations} and {runs} against {} entries", grouped(audit.entries));
    if !audit.differences.is_empty() {
        bail!(
            "checked {checked}: the figures above differ. Trust the entries, and keep a backup before repairing"
        );
    }
    say(format!("Checked {checked}: everything agrees."));
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub struct Migrate {
    #[command(flatten)]
    data: DataFolder,
}

impl Migrate {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        database.migrated_portal().await?;
        say(format!(
            "The schema of {} is up to date, with migration {}.",
            database.place,
            schema::version()
        ));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Link {
    /// Their name on the cluster
    user: String,
    /// Also remove their authenticator app, if they have lost it and their recovery codes
    #[arg(long)]
    remove_totp: bool,
    #[command(flatten)]
    data: DataFolder,
}

impl Link {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let (portal, system, user) = (&database.portal().await?, &Actor::system(), &self.user);
        let secret = or_unknown(links::for_user(portal, system, user).await, user)?;
        if self.remove_totp && people::get(portal, system, user).await?.has_totp {
            totp::reset(portal, system, user).await?;
        }
        say(format!("{}/welcome/{secret}", settings::public_url(portal).await?));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Token {
    /// Their name on the cluster
    user: String,
    /// Make them an admin first, and create them if need be
    #[arg(long)]
    admin: bool,
    /// full, read, or mail for delivering the help desk's mail
    #[arg(long, default_value = "full")]
    scope: TokenScope,
    /// How long it lasts [default: 90, and for ever for a scheduler]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    days: Option<u16>,
    /// It lasts until it is revoked
    #[arg(long, conflicts_with = "days")]
    never_expires: bool,
    #[command(flatten)]
    data: DataFolder,
}

impl Token {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let (portal, system, user) = (&database.portal().await?, &Actor::system(), &self.user);
        if self.admin {
            people::add(portal, system, user).await?;
            let mut roles = people::get(portal, system, user).await?.roles;
            roles.retain(|role| *role != Role::Scheduler);
            roles.push(Role::Admin);
            let (roles, funder) = (Some(roles), Some(String::new()));
            let promotion = PersonChange { roles, funder, ..PersonChange::default() };
            staff::change(portal, system, user, &promotion).await?;
        }
        let terms = TokenTerms {
            name: "Command line".to_owned(),
            scope: self.scope,
            expires_at: self.days.map(|days| portal.now() + Duration::days(days.into())),
            never_expires: self.never_expires,
        };
        let new = or_unknown(tokens::create_with(portal, system, user, &terms).await, user)?;
        say(new.token);
        if let Some(end) = new.expires_at.filter(|_| std::io::stderr().is_terminal()) {
            remark(format!("It expires on {}.", end.date_naive()));
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn or_unknown<T>(outcome: purser_service::Result<T>, user: &str) -> Result<T> {
    match outcome {
        Err(Error::NotFound(_)) => {
            bail!("nobody is called {user:?}. Import them, or add them under People")
        }
        outcome => Ok(outcome?),
    }
}
