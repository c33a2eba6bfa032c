//! Has the agent enter maintenance in Slurm as a reservation, and records the result.

use purser_domain::ClusterId;
use purser_domain::reservation::{Grant, Order};
use purser_ledger::clusters::maintenance::NAME_PREFIX;
use purser_platform::{Portal, Result};

pub(crate) async fn orders(portal: &Portal, cluster: ClusterId) -> Result<Vec<Order>> {
    let rows = sqlx::query!(
        r#"select m.id, revision, not is_cancelled and ends_at > $2 as "is_wanted!", starts_at, ends_at,
            t.name as "partition?"
        from maintenance m left join partitions t on t.id = partition_id
        where m.cluster_id = $1 and is_ordered order by m.id"#,
        cluster.0,
        portal.now()
    );
    let orders = rows.fetch_all(&portal.db).await?.into_iter().map(|row| Order {
        name: format!("{NAME_PREFIX}{}", row.id),
        revision: row.revision,
        is_wanted: row.is_wanted,
        starts_at: row.starts_at,
        ends_at: row.ends_at,
        partition: row.partition,
        holder: None,
    });
    Ok(orders.collect())
}

pub(crate) async fn note_grant(portal: &Portal, cluster: ClusterId, grant: &Grant) -> Result<()> {
    let Some(id) = grant.name.strip_prefix(NAME_PREFIX).and_then(|id| id.parse::<i32>().ok())
    else {
        return Ok(());
    };
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let update = sqlx::query_scalar!(
        r#"update maintenance set granted = $4, problem = $5, is_ordered = $6 or not (is_cancelled or ends_at <= $7)
        where id = $1 and cluster_id = $2 and revision = $3
            and ((granted, problem) is distinct from ($4, $5) or is_cancelled or ends_at <= $7)
        returning not is_cancelled and ends_at > $7 as "is_wanted!""#,
        id,
        cluster.0,
        grant.revision,
        grant.nodes,
        grant.problem,
        grant.exists,
        now
    );
    if let (Some(true), Some(problem)) = (update.fetch_optional(&mut *tx).await?, &grant.problem) {
        let maintenance = super::find(&mut *tx, now, id).await?;
        super::notify::tell_of_failure(&mut tx, now, &maintenance, problem).await?;
    }
    Ok(tx.commit().await?)
}
