//! Adds planned maintenance to a cluster's snapshot, as reservations.

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::snapshot::Reservation;
use purser_platform::Result;
use purser_platform::portal::Tx;
use sqlx::types::Json;

pub const NAME_PREFIX: &str = "purser-maintenance-";

/// Writes planned maintenance into the snapshot, so that estimates and explanations know of it at
/// once, even before the agent has created it in Slurm.
pub async fn add_to_snapshot(tx: &mut Tx, cluster: ClusterId, now: DateTime<Utc>) -> Result<()> {
    let stored = sqlx::query_scalar!(
        r#"select content as "content: Json<Vec<Reservation>>" from snapshots
        where cluster_id = $1 and part = 'reservations' for update"#,
        cluster.0
    );
    let before = stored.fetch_optional(&mut **tx).await?.map(|json| json.0).unwrap_or_default();
    // Without an agent, a partition's nodes are named as the estimator makes them up.
    let planned = sqlx::query!(
        r#"select m.id, starts_at, ends_at, coalesce(listed.count, (t.hardware -> 'nodes')::bigint, 0) as "count!",
            case when t.id is null then 'ALL' else coalesce(listed.names,
                format('%s-[0-%s]', t.name, (t.hardware -> 'nodes')::bigint - 1)) end as "nodes!"
        from maintenance m left join partitions t on t.id = partition_id, lateral (
            select string_agg(it ->> 'name', ',') as names, nullif(count(*), 0) as count
            from snapshots, jsonb_array_elements(content) it
            where cluster_id = $1 and part = 'nodes' and (t.id is null or it -> 'partitions' ? t.name)) listed
        where m.cluster_id = $1 and not is_cancelled and ends_at > $2 order by m.id"#,
        cluster.0,
        now
    );
    let planned = planned.fetch_all(&mut **tx).await?.into_iter().map(|row| Reservation {
        name: format!("{NAME_PREFIX}{}", row.id),
        starts_at: row.starts_at,
        ends_at: row.ends_at,
        node_count: row.count,
        properties: [("Nodes", &*row.nodes), ("Flags", "MAINT,IGNORE_JOBS"), ("Users", "root")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into(),
    });
    let others = before.iter().filter(|other| !other.name.starts_with(NAME_PREFIX)).cloned();
    let after: Vec<Reservation> = others.chain(planned).collect();
    if after != before {
        let upsert = sqlx::query!(
            "insert into snapshots values ($1, 'reservations', 'epoch', $2)
            on conflict (cluster_id, part) do update set content = $2",
            cluster.0,
            Json(after) as _
        );
        upsert.execute(&mut **tx).await?;
    }
    Ok(())
}
