//! Starts a ladder's surcharge once a QOS has used its share of an award, and ends it with its rule.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use chrono::Duration;
use purser_domain::{AllocationId, Minutes, ProjectId};
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Result, journal};
use purser_rules::ladder::Surcharge;

use super::books::{self, Allocation};
use super::rebook::{self, Affected};
use super::tariff;

/// For each allocation, QOS and threshold, the debit below which the threshold is out of reach.
#[derive(Default)]
struct OutOfReach(Mutex<HashMap<(AllocationId, String, i64), Minutes>>);

pub async fn follow_ladders(portal: &Portal) -> Result<()> {
    let (rules, now) = (portal.rules().await?, portal.now());
    let started = sqlx::query!(
        r#"select allocation_id as "allocation: AllocationId", surcharges.qos, factor
        from surcharges join allocations a on a.id = allocation_id where until is null and ends_at > $1"#,
        now
    );
    let started = started.fetch_all(&portal.db).await?;
    if started.is_empty() && rules.ladders.iter().all(|ladder| ladder.surcharges.is_empty()) {
        return Ok(());
    }
    let current = books::current_allocations(&mut *portal.db.acquire().await?, now).await?;
    for allocation in current {
        let due =
            rules.ladder_for(&allocation.award()).map_or(&[][..], |ladder| &ladder.surcharges);
        let own = Vec::from_iter(started.iter().filter(|row| row.allocation == allocation.id));
        for row in &own {
            if !due.iter().any(|rule| rule.qos == row.qos && rule.factor.to_string() == row.factor)
            {
                change(portal, &allocation, &row.qos, None).await?;
            }
        }
        for rule in due.iter().filter(|rule| own.iter().all(|row| row.qos != rule.qos)) {
            if is_reached(portal, &allocation, rule).await? {
                change(portal, &allocation, &rule.qos, Some(rule.factor.to_string())).await?;
            }
        }
    }
    Ok(())
}

async fn is_reached(portal: &Portal, allocation: &Allocation, rule: &Surcharge) -> Result<bool> {
    let threshold = rule.at.of(allocation.credit + allocation.lapsed);
    let (known, key) =
        (portal.shared::<OutOfReach>(), (allocation.id, rule.qos.clone(), threshold.0));
    let known = || known.0.lock().unwrap_or_else(PoisonError::into_inner);
    if allocation.debit < known().get(&key).copied().unwrap_or(threshold) {
        return Ok(false);
    }
    let used = sqlx::query_scalar!(
        r#"select coalesce(sum(charged - refunded), 0)::bigint as "used!: Minutes" from runs
        where project_id = any($1::int || array(select project_id from parent_accounts where parent_id = $1))
            and started_at >= $2 and allocation_id = $3 and qos = $4"#,
        allocation.project_id.0,
        allocation.starts_at,
        allocation.id.0,
        rule.qos
    );
    let used = used.fetch_one(&portal.db).await?;
    // A refund under another QOS lowers the debit too, so look again halfway.
    known().insert(key, allocation.debit + Minutes(((threshold - used).0 + 1) / 2));
    Ok(used >= threshold)
}

/// Starts a surcharge, or without a factor ends it. Jobs that have started keep their price.
async fn change(
    portal: &Portal,
    allocation: &Allocation,
    qos: &str,
    factor: Option<String>,
) -> Result<()> {
    let (mut tx, system) = (portal.db.begin().await?, Actor::system());
    tariff::lock_all_for_change(&mut tx).await?;
    let from = portal.now() + Duration::seconds(1);
    let changed = sqlx::query_scalar!(
        r#"with ended as (
            update surcharges set until = $4
            where allocation_id = $1 and qos = $2 and until is null and $3::text is null returning 1
        ), started as (
            insert into surcharges select $1, $2, $3, $4 where $3 is not null and not exists (
                select from surcharges where allocation_id = $1 and qos = $2 and until is null)
            on conflict do nothing returning 1)
        select exists (table ended union all table started) as "changed!""#,
        allocation.id.0,
        qos,
        factor,
        from
    );
    if changed.fetch_one(&mut *tx).await? {
        let project: ProjectId = allocation.project_id;
        let runs =
            Affected { project: Some(project), starts_at: Some(from), ..Affected::default() };
        rebook::schedule(&mut tx, &system, runs, "Repriced: the ladder's surcharge").await?;
        let action =
            acts::surcharge_set(qos, &allocation.account, factor.as_deref().unwrap_or("1"));
        journal::record(&mut tx, portal.now(), &system, &action).await?;
    }
    Ok(tx.commit().await?)
}
