//! Asks the portal what its amounts are counted in.

use anyhow::Result;
use purser_cli::client::Client;
use purser_domain::units::NamedUnit;
use purser_domain::{Resource, Units};
use serde::Deserialize;

#[derive(Deserialize)]
struct Record {
    name: Resource,
    is_named: bool,
    #[serde(flatten)]
    unit: NamedUnit,
}

#[derive(Deserialize)]
struct Records {
    items: Vec<Record>,
}

pub fn fetch(client: &Client) -> Result<Units> {
    let named = client.get::<Records>("/units")?.items.into_iter().filter(|record| record.is_named);
    Ok(Units(named.map(|record| (record.name, record.unit)).collect()))
}
