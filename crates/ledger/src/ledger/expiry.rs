//! Expires or carries over what an allocation leaves, and corrects that after any later change.

use chrono::Duration;
use purser_domain::{AllocationId, EntryKind, Minutes, ProjectId};
use purser_platform::{Actor, Portal, Result};

use super::books::{Books, Entry};

/// Posts the difference between the expiry and carry-over that are due and those booked.
pub(super) fn settle(books: &mut Books) {
    let ended = books
        .allocations()
        .filter(|allocation| allocation.closed || allocation.ends_at <= books.now);
    let mut ended: Vec<_> = ended.map(|allocation| (allocation.ends_at, allocation.id)).collect();
    // Oldest first: what one carries over is part of what the next one leaves.
    ended.sort_unstable();
    for (_, id) in ended {
        settle_one(books, id);
    }
}

fn settle_one(books: &mut Books, id: AllocationId) {
    let ended = books.allocation(id);
    let left = match ended.reopened {
        true => Minutes::ZERO,
        false => (ended.balance() + ended.expired + ended.carried_out).max(Minutes::ZERO),
    };
    let successor = books.successor(ended);
    let percent = successor.map_or(0, |next| next.carry_over_percent);
    let carried = Minutes((i128::from(left.0) * i128::from(percent) / 100) as i64);
    let more_carried = carried - ended.carried_out;

    let last_moment = ended.ends_at - Duration::seconds(1);
    let mut due = vec![
        (id, EntryKind::Expiry, ended.expired - (left - carried), last_moment),
        (id, EntryKind::CarryOut, -more_carried, last_moment),
    ];
    due.extend(successor.map(|next| (next.id, EntryKind::CarryIn, more_carried, next.starts_at)));
    let reason = if ended.closed { "Corrected after a later change" } else { "The period ended" };
    for (allocation, kind, amount, happened_at) in due {
        books.post(Entry {
            allocation,
            kind,
            amount,
            run: None,
            reason: reason.into(),
            happened_at,
        });
    }
    books.mark_settled(id);
}

/// Books the expiry and the lapses that have fallen due on allocations that nothing has touched since.
pub(crate) async fn close_ended(portal: &Portal) -> Result<()> {
    loop {
        let now = portal.now();
        let mut tx = portal.db.begin().await?;
        let due = sqlx::query_scalar!(
            "select id from projects
            where id in (select project_id from allocations where not closed and ends_at <= $1
                union all select project_id from allocations where review_at <= $1 and not cancelled)
            limit 1",
            now
        );
        let Some(project) = due.fetch_optional(&mut *tx).await? else { return Ok(()) };
        let books = Books::open(&mut tx, Actor::system().id, now, &[ProjectId(project)]).await?;
        books.close(&mut tx).await?;
        tx.commit().await?;
    }
}
