//! Finds set-up problems in the Slurm settings that a cluster has sent.

use purser_domain::hooks;
use purser_domain::snapshot::Properties;
use purser_platform::{Actor, Portal, Power, Result};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SetupProblem {
    pub cluster: String,
    /// What goes wrong, and the remedy.
    pub message: String,
}

/// Lists the problems of all active clusters whose agents have sent their settings.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<SetupProblem>> {
    actor.require(Power::ReadAllProjects)?;
    let clusters = sqlx::query!(
        r#"select name, content as "settings: Json<Properties>"
        from clusters join snapshots on cluster_id = id and part = 'settings'
        where not retired order by name"#
    );
    let problems = clusters.fetch_all(&portal.db).await?.into_iter().filter_map(|row| {
        Some(SetupProblem {
            cluster: row.name,
            message: hooks::prolog_problem(&row.settings)? + ".",
        })
    });
    Ok(problems.collect())
}
