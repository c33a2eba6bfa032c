//! What every account could spend on a cluster now, for the warning at the `sbatch` prompt.

use std::collections::{BTreeMap, HashMap};

use purser_domain::scheduler::{AccountBalances, AllocationBalance, Balances};
use purser_domain::{AllocationId, Minutes, Resource};
use purser_platform::{Actor, Error, Portal, Power, Result, directory};
use sqlx::types::Json;

use super::tariff::Tariff;
use super::{books, overdraft};

/// Reads the balances without locking projects: they are only advice, and the hold decides.
pub async fn balances(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Balances> {
    let cluster = match actor.can(Power::ReadAllProjects) {
        true => {
            directory::find_cluster(&portal.db, cluster).await?.ok_or(Error::NotFound("cluster"))?
        }
        false => directory::scheduled_cluster(&portal.db, actor, cluster).await?,
    };
    let (now, db) = (portal.now(), &mut *portal.db.acquire().await?);
    let tariff = Tariff::read_unlocked(db, cluster).await?;
    let mut balances = tariff.terms(now);
    for project in sqlx::query!("select id, name, exempt from projects").fetch_all(&mut *db).await?
    {
        let is_enforced = !(project.exempt || tariff.rules.is_without_balances)
            && tariff.enforces(project.id.into());
        balances
            .accounts
            .insert(project.name, AccountBalances { is_enforced, allocations: Vec::new() });
    }
    let caps = sqlx::query!(
        r#"select allocation_id as "id: AllocationId",
            jsonb_object_agg(u.name, cap - m.held - m.debit) as "left!: Json<BTreeMap<String, Minutes>>"
        from member_totals m join users u on u.id = user_id join allocations a on a.id = allocation_id
        where cap is not null and starts_at <= $1 and ends_at > $1 group by 1"#,
        now
    );
    let caps = caps.fetch_all(&mut *db).await?.into_iter();
    let mut caps: HashMap<_, _> = caps.map(|row| (row.id, row.left.0)).collect();
    let overdrafts = overdraft::in_force(db, now).await?;
    for allocation in books::current_allocations(db, now).await? {
        let (id, resource) = (allocation.id, allocation.resource);
        let Some(account) = balances
            .accounts
            .get_mut(&allocation.account)
            .filter(|_| resource != Resource::Storage)
        else {
            continue;
        };
        let limits =
            allocation.limits(&tariff.rules, overdrafts.get(&id).copied().unwrap_or_default(), now);
        account.allocations.push(AllocationBalance {
            id,
            resource,
            partitions: tariff.partitions_for(resource, allocation.pool.as_deref()),
            available: limits.available,
            rung: limits.rung,
            surcharges: tariff.surcharges_on(id, now),
            left_under_cap: caps.remove(&id).unwrap_or_default(),
        });
    }
    Ok(balances)
}
