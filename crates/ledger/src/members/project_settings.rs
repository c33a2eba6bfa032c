//! Changes several of a project's settings at once.

use purser_platform::checks::Checks;
use purser_platform::{Actor, Error, Portal, Power, Result, own_case};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{roster, slurm};
use crate::projects;

/// What is left out stays as it is.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ProjectChange {
    /// An empty one removes it.
    pub title: Option<String>,
    pub exempt: Option<bool>,
    pub retired: Option<bool>,
    /// An empty one removes it.
    pub funder: Option<String>,
    /// An empty one removes it.
    pub grant_number: Option<String>,
    /// The one field that a lead can change.
    pub private_jobs: Option<bool>,
    pub managed: Option<bool>,
}

/// Whatever would be refused is found before anything is saved.
pub async fn change(
    portal: &Portal,
    actor: &Actor,
    name: &str,
    change: ProjectChange,
) -> Result<()> {
    let project = roster::managed(portal, actor, name).await?;
    let ProjectChange { title, exempt, retired, funder, grant_number, private_jobs, managed } =
        change;
    let is_described = title.is_some() || exempt.is_some();
    let is_funded = funder.is_some() || grant_number.is_some();
    if is_described || is_funded || retired.is_some() || managed.is_some() {
        actor.require(Power::MoveCredit)?;
    }
    let text = |new: Option<String>, old| new.or(old).filter(|text| !text.is_empty());
    let title = text(title, project.title);
    let (funder, number) = (text(funder, project.funder), text(grant_number, project.grant_number));
    let mut checks = Checks::default();
    for (field, text) in [("title", &title), ("funder", &funder), ("grant_number", &number)] {
        if let Some(text) = text {
            checks.text(field, text);
        }
    }
    checks.finish()?;
    let exempt = exempt.unwrap_or(project.exempt);
    if exempt
        && !project.exempt
        && own_case::is_barred(portal, actor, Power::MoveCredit, project.id, None).await?
    {
        return Err(Error::Forbidden(own_case::REFUSAL));
    }

    // First, because it alone can still be refused.
    if let Some(retired) = retired {
        projects::retire(portal, actor, name, retired).await?;
    }
    if is_described {
        projects::describe(portal, actor, name, title.as_deref(), exempt).await?;
    }
    if is_funded {
        projects::set_funding(portal, actor, name, funder.as_deref(), number.as_deref()).await?;
    }
    if let Some(managed) = managed {
        slurm::manage(portal, actor, name, managed).await?;
    }
    if let Some(are_hidden) = private_jobs {
        roster::hide_jobs(portal, actor, name, are_hidden).await?;
    }
    Ok(())
}
