//! Each project's recent use, beside its fair share in Slurm.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use purser_domain::{Minutes, Resource};
use purser_platform::{Actor, Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub const RECENT_DAYS: u64 = 30;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "FairShareStanding")]
pub struct Standing {
    pub project: String,
    /// In the last 30 days.
    pub jobs: i64,
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub used: BTreeMap<Resource, Minutes>,
    pub shares: Vec<Share>,
}

/// As `sshare` gives them, from 0 to 1.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "FairShare")]
pub struct Share {
    pub cluster: String,
    pub entitled: f64,
    pub recent_use: f64,
}

/// The projects that the actor may see, or only their own. The heaviest users come first.
pub async fn list(portal: &Portal, actor: &Actor, only_own: bool) -> Result<Vec<Standing>> {
    let usage = sqlx::query!(
        r#"select p.name as "name!", unit as "unit?: Resource", runs as "runs?", amount as "amount?: Minutes"
        from projects p left join (
            select project_id, coalesce(unit, resource) as unit, sum(runs)::bigint as runs,
                sum(charged - refunded)::bigint as amount
            from daily_usage join partitions t on t.id = partition_id
            where day > $2 and ($1::int[] is null or project_id = any($1)) group by 1, 2) d on project_id = p.id
        where not retired and ($1 is null or p.id = any($1))"#,
        actor.visible_projects(only_own) as _,
        portal.today().await? - chrono::Days::new(RECENT_DAYS)
    );
    let mut standings: BTreeMap<String, Standing> = BTreeMap::new();
    for row in usage.fetch_all(&portal.db).await? {
        let standing = standings
            .entry(row.name.clone())
            .or_insert(Standing { project: row.name, ..Standing::default() });
        standing.jobs += row.runs.unwrap_or(0);
        standing.used.extend(row.unit.zip(row.amount));
    }
    let shares = sqlx::query!(
        r#"select c.name as cluster, it ->> 'account' as "account!", (it ->> 'normalized_shares')::float8 as entitled,
            (it ->> 'effective_usage')::float8 as recent_use
        from snapshots join clusters c on c.id = cluster_id, jsonb_array_elements(content) it
        where part = 'shares' and not retired and it ->> 'user' is null and it ->> 'account' = any($1) order by 1"#,
        &Vec::from_iter(standings.keys().cloned())
    );
    for row in shares.fetch_all(&portal.db).await? {
        if let (Some(standing), Some(entitled), Some(recent_use)) =
            (standings.get_mut(&row.account), row.entitled, row.recent_use)
        {
            standing.shares.push(Share { cluster: row.cluster, entitled, recent_use });
        }
    }
    let mut standings = Vec::from_iter(standings.into_values());
    standings.sort_by_key(|standing| Reverse(standing.used.values().next().copied()));
    Ok(standings)
}
