//! The projects' funders, a delegate, and a class with its caps and invitations.

use anyhow::Result;
use purser_domain::{Minutes, Resource, Role};
use purser_service::accounts::people::PersonChange;
use purser_service::members::caps::{self, Cap};
use purser_service::members::roster::{self, Part};
use purser_service::members::{class_list, slurm};
use purser_service::{Actor, Portal, projects, staff};

use super::cast::{self, PROJECTS, Story};
use super::{actor, current};

const FUNDERS: [(&str, &str); 3] =
    [("Acorn Foundation", "AF"), ("Driftwood Trust", "DT"), ("Burrow Research Council", "BRC")];

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let (system, lead) = (&Actor::system(), &actor(portal, cast::LEAD).await?);
    for (index, project) in PROJECTS.iter().enumerate() {
        if !matches!(project.story, Story::Class | Story::Unfunded | Story::Exempt) {
            let (funder, prefix) = FUNDERS[index % FUNDERS.len()];
            let number = format!("{prefix}-{}", 4100 + 37 * index);
            projects::set_funding(portal, system, project.name, Some(funder), Some(&number))
                .await?;
        }
    }
    let (roles, funder) = (Some(vec![Role::Auditor]), Some(FUNDERS[0].0.to_owned()));
    staff::change(
        portal,
        system,
        cast::OFFICER,
        &PersonChange { roles, funder, ..Default::default() },
    )
    .await?;

    roster::set_part(portal, lead, "climate", "alpaca", Part::Delegate).await?;
    roster::hide_jobs(portal, lead, "hpc101", true).await?;
    slurm::manage(portal, system, "hpc101", true).await?;
    let class = current(portal, "hpc101", Resource::Cpu).await?.id;
    caps::set(portal, lead, class, None, Cap { cap: None, share_basis_points: Some(500) }).await?;
    caps::set(portal, lead, class, Some("duckling002"), Cap::of(Minutes::from_hours(400))).await?;
    let latecomers = "gosling1, gosling1@example.org\ngosling2, gosling2@example.org";
    class_list::enrol(portal, lead, "hpc101", latecomers).await?;
    Ok(())
}
