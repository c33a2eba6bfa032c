//! The reservations that a cluster's agent must make in Slurm, and the grants that it reports.

use chrono::{DateTime, Utc};
use purser_domain::ReservationId;
use purser_domain::amount::counted;
use purser_domain::reservation::{Grant, Holder, Order};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, bookings};
use purser_platform::notices::Topic;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Portal, Result, directory};

use super::record::{Audience, Record};
use crate::status::maintenance;

const MOST_GRANTS: usize = 20_000;
const LONGEST_PROBLEM: usize = 500;

/// Lists the agent's orders in sequence: removals make room, and earlier requests pick nodes first.
/// Maintenance comes last, since Slurm lets it overlap a reservation but not the reverse.
pub async fn list(portal: &Portal, actor: &Actor, cluster: &str) -> Result<Vec<Order>> {
    let cluster = directory::scheduled_cluster(&portal.db, actor, cluster).await?;
    let blocks = sqlx::query!(
        r#"select b.name, revision, stage = 'booked' and b.ends_at > $2 as "is_wanted!", b.starts_at,
            b.ends_at, t.name as partition, p.name as account, nodes,
            array(select name from users join memberships m on user_id = id
                where id = any(user_ids) and m.project_id = p.id order by name) as "users!"
        from reservation_blocks b join reservations r on r.id = reservation_id
        join partitions t on t.id = partition_id join projects p on p.id = project_id
        where is_ordered and t.cluster_id = $1 order by granted is null, b.id"#,
        cluster.0,
        portal.now()
    );
    let blocks = blocks.fetch_all(&portal.db).await?.into_iter().map(|row| Order {
        name: row.name,
        revision: row.revision,
        is_wanted: row.is_wanted,
        starts_at: row.starts_at,
        ends_at: row.ends_at,
        partition: Some(row.partition),
        holder: Some(Holder { account: row.account, users: row.users, nodes: row.nodes }),
    });
    let mut orders: Vec<Order> =
        blocks.chain(maintenance::orders(portal, cluster).await?).collect();
    orders.sort_by_key(|order| order.is_wanted);
    Ok(orders)
}

/// Records what Slurm granted. A grant for an unknown or since changed order is dropped.
pub async fn report(portal: &Portal, actor: &Actor, cluster: &str, grants: &[Grant]) -> Result<()> {
    let cluster = directory::scheduled_cluster(&portal.db, actor, cluster).await?;
    Checks::default()
        .that(
            grants.len() <= MOST_GRANTS,
            "grants",
            format!("Send at most {}", counted(MOST_GRANTS as i64, "grant")),
        )
        .that(grants.iter().all(|grant| grant.nodes >= 0), "grants", "Give no fewer than 0 nodes")
        .finish()?;
    let known = sqlx::query!(
        r#"select b.name, reservation_id, granted, node_list, problem, stage = 'booked' and b.ends_at > $2 as "is_wanted!"
        from reservation_blocks b join reservations r on r.id = reservation_id
        join partitions t on t.id = partition_id where is_ordered and t.cluster_id = $1"#,
        cluster.0,
        portal.now()
    );
    let known = known.fetch_all(&portal.db).await?;
    for grant in grants {
        let problem =
            grant.problem.as_ref().map(|text| text.chars().take(LONGEST_PROBLEM).collect());
        let grant = &Grant { problem, ..grant.clone() };
        let Some(block) = known.iter().find(|block| block.name == grant.name) else {
            maintenance::note_grant(portal, cluster, grant).await?;
            continue;
        };
        let is_news = match block.is_wanted {
            true => {
                (block.granted, &block.node_list, &block.problem)
                    != (Some(grant.nodes), &grant.node_list, &grant.problem)
            }
            false => !grant.exists,
        };
        if is_news {
            let mut tx = portal.db.begin().await?;
            note(&mut tx, portal.now(), block.reservation_id.into(), grant).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}

async fn note(tx: &mut Tx, now: DateTime<Utc>, id: ReservationId, grant: &Grant) -> Result<()> {
    let system = &Actor::system();
    let record = Record::lock(tx, system, id).await?;
    if record.revision != grant.revision {
        return Ok(());
    }
    let block = sqlx::query!(
        r#"select id, starts_at, ends_at, stage = 'booked' and ends_at > $2 as "is_wanted!",
            coalesce(granted < $3 or problem is not null, false) as "was_troubled!"
        from reservation_blocks where name = $1"#,
        grant.name,
        now,
        record.slot.nodes
    );
    let block = block.fetch_one(&mut **tx).await?;
    if !block.is_wanted {
        let gone = sqlx::query!(
            "update reservation_blocks set is_ordered = $2 where id = $1",
            block.id,
            grant.exists
        );
        gone.execute(&mut **tx).await?;
        return Ok(());
    }
    let update = sqlx::query!(
        "with noted as (
            insert into block_grants values ($1, $2, $3) on conflict (block_id, since) do update set nodes = $3)
        update reservation_blocks set (granted, node_list, problem) = ($3, $4, $5) where id = $1",
        block.id,
        now,
        grant.nodes,
        grant.node_list,
        grant.problem
    );
    update.execute(&mut **tx).await?;

    let (asked, when) = (
        counted(record.slot.nodes, "node"),
        Message::span(&(block.starts_at..block.ends_at), record.zone),
    );
    let problem = grant.problem.as_ref().map(bookings::slurm_says).unwrap_or_default();
    let terms = bookings::keeps_trying();
    let (headline, body) = match grant.nodes {
        0 => ("Not granted", bookings::not_granted(asked, when, terms, problem)),
        nodes if nodes < record.slot.nodes => {
            ("Granted in part", bookings::granted_in_part(nodes, asked, when, terms, problem))
        }
        _ if grant.problem.is_some() => {
            ("Not changed", bookings::not_changed(asked, when, problem))
        }
        _ if block.was_troubled => ("Granted in full", bookings::granted_in_full(asked, when)),
        _ => return Ok(()),
    };
    // Once a day at most, however many blocks or flapping nodes there are.
    let occasion = format!("{}:{}:{headline}", record.revision, now.date_naive());
    let audience = (Audience::LeadsAndManagers, Topic::Reservation);
    record.tell_once(tx, (system, now), audience, &occasion, (headline, &body)).await
}
