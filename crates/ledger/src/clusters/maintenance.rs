//! Planned maintenance, as the reservations of a snapshot.

use chrono::{DateTime, Utc};
use purser_domain::ClusterId;
use purser_domain::snapshot::Reservation;
use purser_platform::Result;
use purser_platform::portal::Tx;
use sqlx::types::Json;

pub const NAME_PREFIX: &str = "purser-maintenance-";

/// Estimates and explanations read the snapshot. With this they know of maintenance from the moment
/// that it is scheduled, whenever the agent makes it.
pub async fn add_to_snapshot(tx: &mut Tx, cluster: ClusterId, now: DateTime<Utc>) -> Result<()> {
    let stored = sqlx::query_scalar!(
        r#"select content as "content: Json<Vec<Reservation>>" from snapshots
        where cluster_id = $1 and part = 'reservations' for update"#,
        cluster.0
    );
    let before = stored.fetch_optional(&mut **tx).await?.map(|it| it.0).unwrap_or_default();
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
    let planned = planned.fetch_all(&mut **tx).await?.into_iter().map(|it| Reservation {
        name: format!("{NAME_PREFIX}{}", it.id),
        starts_at: it.starts_at,
        ends_at: it.ends_at,
        node_count: it.count,
        properties: [("Nodes", &*it.nodes), ("Flags", "MAINT,IGNORE_JOBS"), ("Users", "root")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into(),
    });
    let others = before.iter().filter(|it| !it.name.starts_with(NAME_PREFIX)).cloned();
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
