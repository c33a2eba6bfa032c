//! Posts the difference between what a project's readings cost and what is booked for them.

use std::ops::Range;

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::{AllocationId, EntryKind, Minutes, ProjectId, Resource, midnight};
use purser_platform::Result;
use purser_platform::bulk::column;
use purser_platform::portal::Tx;

use crate::ledger::books::{Books, Entry};

pub const BYTES_IN_A_GIB: i64 = 1 << 30;

/// The credit that keeps one GiB from the day of `asked_at` to the end of an allocation's period.
/// After that end, it is for the whole period.
pub fn one_gib(period: Range<DateTime<Utc>>, asked_at: DateTime<Utc>) -> Minutes {
    let from = midnight(asked_at.date_naive()).max(period.start);
    let from = if asked_at < period.end { from } else { period.start };
    Minutes((period.end - from).num_minutes().max(1))
}

/// A day of so many bytes, in GiB-minutes, rounded up.
fn charge(bytes: i64) -> Minutes {
    let unit = i128::from(BYTES_IN_A_GIB);
    Minutes(((i128::from(bytes) * 24 * 60 + unit - 1) / unit) as i64)
}

/// Rebooks the readings from `first` on. A day belongs to the allocation that covers its start.
pub async fn settle(
    tx: &mut Tx,
    books: &mut Books,
    project: ProjectId,
    first: NaiveDate,
) -> Result<()> {
    let readings = sqlx::query!(
        r#"select day, file_system, used_bytes, is_charged,
            allocation_id as "allocation: AllocationId", charged as "charged: Minutes"
        from storage_readings join file_systems on name = file_system
        where project_id = $1 and day >= $2 order by day, file_system"#,
        project.0,
        first
    );
    let mut changed = Vec::new();
    for mut reading in readings.fetch_all(&mut **tx).await? {
        let at = midnight(reading.day);
        let covering = books.allocations_of(project).find(|allocation| {
            allocation.resource == Resource::Storage
                && (allocation.starts_at..allocation.ends_at).contains(&at)
                && allocation.cutover_at.is_none_or(|cutover| cutover <= at)
        });
        let allocation = covering.map(|allocation| allocation.id);
        let due = if reading.is_charged && allocation.is_some() {
            charge(reading.used_bytes)
        } else {
            Minutes::ZERO
        };
        let changes = match reading.allocation == allocation {
            true if due == reading.charged => continue,
            true => vec![(allocation, due - reading.charged)],
            false => vec![(reading.allocation, -reading.charged), (allocation, due)],
        };
        for (allocation, amount) in
            changes.into_iter().filter_map(|(id, amount)| Some((id?, amount)))
        {
            let reason = format!("Storage on {}", reading.file_system);
            books.post(Entry {
                allocation,
                kind: EntryKind::Charge,
                amount,
                run: None,
                reason,
                happened_at: at,
            });
        }
        (reading.allocation, reading.charged) = (allocation, due);
        changed.push(reading);
    }
    let update = sqlx::query!(
        "update storage_readings r set allocation_id = n.allocation, charged = n.charged
        from unnest($2::date[], $3::text[], $4::int[], $5::bigint[]) n (day, file_system, allocation, charged)
        where project_id = $1 and r.day = n.day and r.file_system = n.file_system",
        project.0,
        &column(&changed, |reading| reading.day),
        &column(&changed, |reading| &*reading.file_system) as _,
        &column(&changed, |reading| reading.allocation) as _,
        &column(&changed, |reading| reading.charged.0)
    );
    update.execute(&mut **tx).await?;
    Ok(())
}
