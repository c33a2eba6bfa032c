//! Calls the portal's API on behalf of one cluster.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use purser_cli::client::{CallError, Client, Credentials, Page};
use purser_domain::membership::ManagedAccounts;
use purser_domain::reservation::{Grants, Order};
use purser_domain::scheduler::{
    Balances, Cluster, MAX_ROWS, NewHold, OpenHold, PlacedHold, RunRow, Settled, Settlement,
};
use purser_domain::snapshot::Snapshot;

use crate::config::Config;

pub struct Portal {
    client: Client,
    pub cluster: String,
}

impl Portal {
    /// `time_limit` is for each call.
    pub fn new(config: &Config, cluster: &str, time_limit: Duration) -> Result<Self> {
        let file = config.token_file.display();
        let remedy = format!("Put there what `purser cluster token {cluster}` prints");
        let token = std::fs::read_to_string(&config.token_file)
            .with_context(|| format!("cannot read {file}. {remedy}, for the Slurm user to read"))?;
        ensure!(token.split_whitespace().count() == 1, "{file} holds no token. {remedy}");
        let credentials = Credentials::Token(token.trim().to_owned());
        let client = Client::new(&config.portal, credentials, time_limit);
        Ok(Self { client, cluster: cluster.to_owned() })
    }

    fn path(&self, rest: &str) -> String {
        format!("/clusters/{}{rest}", self.cluster)
    }

    pub fn place_hold(&self, hold: &NewHold) -> Result<PlacedHold, CallError> {
        self.client.call("POST", "/holds", hold)
    }

    /// Reports runs, and returns the rejected ones. `settled_until` goes with the last batch, so
    /// that a failure on the way loses nothing.
    pub fn settle(
        &self,
        runs: &[RunRow],
        settled_until: Option<DateTime<Utc>>,
    ) -> Result<Vec<(i64, String)>> {
        let mut batches: Vec<&[RunRow]> = runs.chunks(MAX_ROWS).collect();
        if batches.is_empty() && settled_until.is_some() {
            batches.push(&[]);
        }
        let mut rejected = Vec::new();
        for (index, batch) in batches.iter().enumerate() {
            let settled_until = settled_until.filter(|_| index + 1 == batches.len());
            let settlement = Settlement { runs: batch.to_vec(), settled_until };
            let settled: Settled = self.client.call("POST", &self.path("/runs"), &settlement)?;
            rejected.extend(settled.rejected);
        }
        Ok(rejected)
    }

    pub fn record(&self) -> Result<Cluster, CallError> {
        self.client.get(&self.path(""))
    }

    pub fn open_holds(&self) -> Result<Vec<OpenHold>, CallError> {
        self.client.list("/holds", &[("cluster", &self.cluster)])
    }

    pub fn balances(&self) -> Result<Balances, CallError> {
        self.client.get(&self.path("/balances"))
    }

    pub fn managed_accounts(&self) -> Result<ManagedAccounts, CallError> {
        self.client.get(&self.path("/accounts"))
    }

    pub fn priorities(&self) -> Result<purser_domain::priority::Priorities, CallError> {
        self.client.get(&self.path("/priorities"))
    }

    pub fn reservation_orders(&self) -> Result<Vec<Order>, CallError> {
        Ok(self.client.get::<Page<Order>>(&self.path("/reservation-orders"))?.items)
    }

    pub fn send_grants(&self, grants: &Grants) -> Result<(), CallError> {
        self.client.call("PUT", &self.path("/reservation-grants"), grants)
    }

    pub fn send_snapshot(&self, snapshot: &Snapshot) -> Result<(), CallError> {
        self.client.call("PUT", &self.path("/snapshot"), snapshot)
    }
}
