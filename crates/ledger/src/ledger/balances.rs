//! What every account could spend on a cluster now, for the warning at the `sbatch` prompt.

use std::collections::BTreeMap;

use purser_domain::Minutes;
use purser_domain::scheduler::{AccountBalances, AllocationBalance, Balances};
use purser_platform::{Actor, Error, Portal, Power, Result, directory};
use sqlx::types::Json;

use super::tariff::Tariff;

/// Reads the balances without locking projects: they are only advice, and the hold decides.
pub async fn balances(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Balances> {
    let cluster = match actor.can(Power::ReadAllProjects) {
        true => {
            directory::find_cluster(&portal.db, cluster).await?.ok_or(Error::NotFound("cluster"))?
        }
        false => directory::scheduled_cluster(&portal.db, actor, cluster).await?,
    };
    let now = portal.now();
    let mut tx = portal.db.begin().await?;
    let tariff = Tariff::read(&mut tx, cluster).await?;
    tx.commit().await?;

    let rows = sqlx::query!(
        r#"select p.id as "project_id!", p.name as "name!", exempt as "exempt!", a.id as "allocation?",
            array(select name from partitions t
                where cluster_id = $1 and t.resource = a.resource and t.id <@ a.pool order by 1)
                as "partitions!",
            (credit - held - debit + (select coalesce(sum(amount), 0) from overdrafts
                where allocation_id = a.id and valid_until > $2))::bigint as available,
            (select coalesce(jsonb_object_agg(u.name, cap - m.held - m.debit), '{}')
                from member_totals m join users u on u.id = user_id
                where allocation_id = a.id and cap is not null)
                as "left_under_cap!: Json<BTreeMap<String, Minutes>>"
        from projects p
        left join allocations a on a.project_id = p.id and a.resource <> 'storage' and not cancelled
            and starts_at <= $2 and ends_at > $2"#,
        cluster.0,
        now
    );
    let mut balances = tariff.terms(now);
    for row in rows.fetch_all(&portal.db).await? {
        let is_enforced = !row.exempt && tariff.enforces(row.project_id.into());
        let account = balances
            .accounts
            .entry(row.name)
            .or_insert(AccountBalances { is_enforced, allocations: Vec::new() });
        account.allocations.extend(row.allocation.zip(row.available).map(|(id, available)| {
            AllocationBalance {
                id: id.into(),
                partitions: row.partitions,
                available: available.into(),
                left_under_cap: row.left_under_cap.0,
            }
        }));
    }
    Ok(balances)
}
