//! `purser cluster` sets a cluster up, from its first token to enforcing its balances.

use std::process::ExitCode;

use anyhow::{Result, bail};
use purser_domain::scheduler::{self, Mode};
use purser_service::clusters::{self, partitions};
use purser_service::{Actor, Error, Portal};

use crate::database::DataFolder;
use crate::terminal::{remark, say};

#[derive(clap::Args)]
pub struct Cluster {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    data: DataFolder,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token for a cluster's prolog and agent. The cluster is created if it is new
    Token { name: String },
    /// Give a cluster the name that Slurm has for it
    Rename { old: String, new: String },
    /// Agree with the resource that was guessed for each of its partitions
    Confirm {
        name: String,
        /// Also those that would spend GPU time although their billing does not count GPUs
        #[arg(long)]
        accept_gpu_cost: bool,
    },
    /// Refuse jobs that cannot be paid for
    Enforce(Scope),
    /// Let all jobs run, and record those that would be refused
    Observe(Scope),
}

#[derive(clap::Args)]
struct Scope {
    name: String,
    /// Only this project [default: all, also those that had a mode of their own]
    #[arg(long)]
    project: Option<String>,
}

impl Cluster {
    pub async fn run(self) -> Result<ExitCode> {
        let database = self.data.open_existing().await?;
        let (portal, system) = (&database.portal().await?, &Actor::system());
        match self.action {
            Action::Token { name } => say(clusters::new_token(portal, system, &name).await?),
            Action::Rename { old, new } => {
                clusters::rename(portal, system, known(portal, &old).await?.id, &new).await?;
                say(format!("The cluster {old} is now called {new}."));
            }
            Action::Confirm { name, accept_gpu_cost } => {
                confirm(portal, &name, accept_gpu_cost).await?
            }
            Action::Enforce(scope) => scope.set(portal, Mode::Enforce).await?,
            Action::Observe(scope) => scope.set(portal, Mode::Observe).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn confirm(portal: &Portal, cluster: &str, accept_gpu_cost: bool) -> Result<()> {
    let (system, cluster) = (&Actor::system(), known(portal, cluster).await?.id);
    let mut left_out = Vec::new();
    for partition in partitions::list(portal, system)
        .await?
        .iter()
        .filter(|partition| partition.cluster_id == cluster)
    {
        let objection =
            partitions::objection(portal, system, partition, partition.resource).await?;
        objection.iter().for_each(remark);
        if objection.is_some() && !accept_gpu_cost {
            left_out.push(partition.name.clone());
            continue;
        }
        partitions::confirm_at_any_cost(portal, system, partition.id, partition.resource).await?;
        say(format!("{} spends {}.", partition.name, partition.resource.label()));
    }
    if !left_out.is_empty() {
        bail!(
            "not confirmed: {}. To charge that cost, add --accept-gpu-cost. To spend CPU time instead, choose that under Partitions",
            left_out.join(", ")
        );
    }
    Ok(())
}

impl Scope {
    async fn set(self, portal: &Portal, mode: Mode) -> Result<()> {
        let (cluster, project) = (known(portal, &self.name).await?.name, self.project.as_deref());
        clusters::set_mode(portal, &Actor::system(), &cluster, project, mode).await?;
        say(format!(
            "On {cluster}, the mode of {} is now {mode}.",
            project.unwrap_or("all projects")
        ));
        Ok(())
    }
}

async fn known(portal: &Portal, name: &str) -> Result<scheduler::Cluster> {
    match clusters::get(portal, &Actor::system(), name).await {
        Err(Error::NotFound(_)) => {
            bail!("no cluster is called {name:?}. `purser cluster token` creates one")
        }
        cluster => Ok(cluster?),
    }
}
