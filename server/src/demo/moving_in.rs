//! The demo centre's own name, what its Slurm says of usage, and a small import that can be undone.

use anyhow::Result;
use chrono::Duration;
use purser_domain::snapshot::{Share, Snapshot};
use purser_service::branding::{self, Branding, CentreLink};
use purser_service::clusters::{self, snapshots};
use purser_service::import::allocations;
use purser_service::import::records::{self, ImportKind, Origin, Recording};
use purser_service::paging::Paging;
use purser_service::setup::comparison;
use purser_service::{Actor, Portal};

pub async fn seed(portal: &Portal) -> Result<()> {
    let system = &Actor::system();
    let links = vec![CentreLink {
        label: "User guide".to_owned(),
        url: "https://hpc.example.org/guide".to_owned(),
    }];
    let (name, contact) = (Some("Example HPC".to_owned()), Some("help@hpc.example.org".to_owned()));
    branding::set(portal, system, Branding { name, contact, links, ..Branding::default() }).await?;
    report_usage(portal).await?;
    if !records::list(portal, system, &Paging::first(1)).await?.items.is_empty() {
        return Ok(());
    }
    let [start, end] = [60, 120].map(|days| (portal.now() + Duration::days(days)).date_naive());
    let text = format!(
        "project,title,start,last day,hours\nsummer-school,Summer school,{start},{end},5000\n"
    );
    let sheet =
        purser_sheet::allocations::read(text.as_bytes(), Default::default(), &Default::default())?;
    let origin =
        Origin { kind: ImportKind::Allocations, file_name: "summer-school.csv", operator: None };
    let recording = Recording::begin(portal, system, origin).await?;
    let imported = allocations::import(&recording.portal, system, &sheet.rows).await;
    Ok(recording.finish(imported).await.map(drop)?)
}

/// The made-up Slurm remembers the same jobs as the portal, and for one account a few more.
async fn report_usage(portal: &Portal) -> Result<()> {
    let system = &Actor::system();
    let cluster = clusters::get(portal, system, super::cast::CLUSTER).await?;
    let of_users = snapshots::whole(portal, cluster.id).await?.shares.unwrap_or_default();
    let accounts =
        comparison::compare(portal, system, &cluster.name).await?.accounts.into_iter().map(|one| {
            let seconds =
                (one.slurm - one.unexplained).0 * if one.account == "plasma" { 66 } else { 60 };
            Share { account: one.account, raw_usage: seconds, ..Share::default() }
        });
    let shares = Vec::from_iter(
        of_users.iter().filter(|share| share.user.is_some()).cloned().chain(accounts),
    );
    let snapshot =
        Snapshot { taken_at: portal.now(), shares: Some(shares.into()), ..Snapshot::default() };
    Ok(snapshots::record(portal, system, &cluster.name, snapshot).await?)
}
