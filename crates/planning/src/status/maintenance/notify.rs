//! Sends notices about maintenance.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use purser_domain::UserId;
use purser_platform::messages::{Message, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::portal::Tx;
use purser_platform::{Portal, Result, notices};

use super::Maintenance;

/// How long before its start people are reminded.
pub(super) const REMINDER: chrono::Duration = chrono::Duration::hours(24);

/// Notifies the members of each project that has an allocation on the affected partitions.
pub(super) async fn tell_users(
    tx: &mut Tx,
    now: DateTime<Utc>,
    outage: &Maintenance,
    state: &str,
) -> Result<()> {
    let members = sqlx::query_scalar!(
        r#"select distinct user_id as "id: UserId"
        from maintenance m
        join partitions t on t.cluster_id = m.cluster_id and coalesce(m.partition_id, t.id) = t.id
        join allocations a on a.resource = t.resource and t.id <@ a.pool and not a.cancelled
            and a.starts_at < m.ends_at and a.ends_at > m.starts_at
        join memberships s on s.project_id = a.project_id or s.project_id in (
            select project_id from inherited_allocations where allocation_id = a.id and during && tstzrange(m.starts_at, m.ends_at))
        where m.id = $1"#,
        outage.id
    );
    let members = members.fetch_all(&mut **tx).await?;
    let body = news::maintenance_details(
        &outage.title,
        Message::span(&outage.span(), Tz::UTC),
        &outage.details,
    );
    tell(tx, now, (outage, state), &members, &body).await
}

/// Notifies the leads of each reservation that loses time to the maintenance.
pub(super) async fn tell_holders(
    tx: &mut Tx,
    now: DateTime<Utc>,
    outage: &Maintenance,
) -> Result<()> {
    let hit = sqlx::query!(
        r#"select r.id, array(select user_id from memberships where project_id = r.project_id and is_lead)
            as "leads!: Vec<UserId>"
        from maintenance m
        join partitions t on t.cluster_id = m.cluster_id and coalesce(m.partition_id, t.id) = t.id
        join reservations r on r.partition_id = t.id
        where m.id = $1 and exists (select from reservation_blocks b where reservation_id = r.id
            and stage = 'booked' and b.starts_at < m.ends_at and b.ends_at > m.starts_at)"#,
        outage.id
    );
    for reservation in hit.fetch_all(&mut **tx).await? {
        let notice = Notice {
            topic: Topic::Reservation,
            key: &format!(
                "reservation:{}:maintenance:{}:{}",
                reservation.id,
                outage.id.unwrap_or_default(),
                outage.revision
            ),
            subject: &news::reservation_loses_time(reservation.id),
            body: &news::place_is_down(outage.place(), Message::span(&outage.span(), Tz::UTC)),
            link: &format!("/reservations/{}", reservation.id),
        };
        notices::tell(tx, now, &reservation.leads, notice).await?;
    }
    Ok(())
}

pub(super) async fn tell_of_failure(
    tx: &mut Tx,
    now: DateTime<Utc>,
    outage: &Maintenance,
    problem: &str,
) -> Result<()> {
    let staff = sqlx::query_scalar!(
        r#"select distinct user_id as "id: UserId" from user_roles where role = any($1)"#,
        &super::POWER.roles() as _
    );
    let staff = staff.fetch_all(&mut **tx).await?;
    let body = news::maintenance_not_in_slurm(problem);
    tell(tx, now, (outage, "Not in Slurm"), &staff, &body).await
}

async fn tell(
    tx: &mut Tx,
    now: DateTime<Utc>,
    (outage, state): (&Maintenance, &str),
    people: &[UserId],
    body: &Message,
) -> Result<()> {
    let notice = Notice {
        topic: Topic::Maintenance,
        key: &format!("maintenance:{}:{}:{state}", outage.id.unwrap_or_default(), outage.revision),
        subject: &news::maintenance(state, outage.place()),
        body,
        link: "/status",
    };
    notices::tell(tx, now, people, notice).await
}

/// Reminds users of maintenance that starts within a day.
pub async fn upkeep(portal: &Portal) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let near = sqlx::query_scalar!(
        "update maintenance set is_reminded = true
        where not is_reminded and not is_cancelled and starts_at <= $2 and ends_at > $1 returning id",
        now,
        now + REMINDER
    );
    for id in near.fetch_all(&mut *tx).await? {
        for outage in super::select(&mut *tx, now, Some(id)).await? {
            tell_users(&mut tx, now, &outage, "Starts soon").await?;
        }
    }
    Ok(tx.commit().await?)
}
