//! What an administrator does on the portal's own machine. All of it works while the portal runs.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use purser_domain::amount::{counted, grouped};
use purser_service::accounts::{links, people, sign_in, tokens};
use purser_service::ledger::audit;
use purser_service::{Actor, Error, clusters, settings};

use super::serve::PUBLIC_URL;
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
        let audit = audit::audit(&database.portal().await?, &Actor::system()).await?;
        audit.differences.iter().for_each(say);
        let (allocations, runs) =
            (counted(audit.allocations, "allocation"), counted(audit.runs, "run"));
        let checked =
            format!("{allocations} and {runs} against {} entries", grouped(audit.entries));
        if !audit.differences.is_empty() {
            bail!(
                "checked {checked}: the figures above differ. Trust the entries, and keep a backup before repairing"
            );
        }
        say(format!("Checked {checked}: everything agrees."));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct Link {
    /// Their name on the cluster
    user: String,
    #[command(flatten)]
    data: DataFolder,
}

impl Link {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let portal = database.portal().await?;
        let secret = match links::for_user(&portal, &Actor::system(), &self.user).await {
            Err(Error::NotFound(_)) => {
                bail!("nobody is called {:?}. Import them, or add them under People", self.user)
            }
            secret => secret?,
        };
        let url = settings::get(&portal, PUBLIC_URL).await?;
        say(format!("{}/welcome/{secret}", url.as_deref().unwrap_or("http://127.0.0.1:8080")));
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Subcommand)]
pub enum Cluster {
    /// Give a cluster the name that Slurm has for it
    Rename {
        old: String,
        new: String,
        #[command(flatten)]
        data: DataFolder,
    },
    /// Print a new API token with which a cluster's scheduler reports its jobs
    Token {
        /// The cluster, which is created if it is new
        name: String,
        #[command(flatten)]
        data: DataFolder,
    },
}

impl Cluster {
    pub async fn run(self) -> Result<ExitCode> {
        let (Self::Rename { data, .. } | Self::Token { data, .. }) = &self;
        let database = data.open_existing().await?;
        let (portal, system) = (&database.portal().await?, &Actor::system());
        match &self {
            Self::Rename { old, new, .. } => {
                let known = clusters::list(portal, system).await?;
                let cluster = known.iter().find(|it| it.name.eq_ignore_ascii_case(old));
                let cluster = cluster.with_context(|| format!("no cluster is called {old:?}"))?;
                clusters::rename(portal, system, cluster.id, new).await?;
                remark(format!("The cluster {old} is now called {new}."));
            }
            Self::Token { name, .. } => {
                clusters::meet(portal, system, name).await?;
                let user = people::make_scheduler(portal, system, name).await?;
                let scheduler =
                    sign_in::without_password(portal, system, &user).await?.actor(portal).await?;
                say(tokens::create(portal, &scheduler, "Scheduler").await?);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
