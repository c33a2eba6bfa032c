//! What becomes of a consultant's tickets when they lose their role or their account.

use purser_domain::UserId;
use purser_domain::ticket::TicketState;
use purser_platform::messages::history;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Portal, Power, Result};

use crate::access::Reader;
use crate::work::Work;

/// How many unresolved tickets are assigned to the user of this name.
pub async fn assigned(portal: &Portal, actor: &Actor, name: &str) -> Result<i64> {
    Reader::staff(portal, actor).await?;
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from tickets
        where state <> 'resolved' and assignee_id = (select id from users where name = $1)"#,
        name
    );
    Ok(count.fetch_one(&portal.db).await?)
}

/// Unassigns a user's tickets if they are no longer a consultant, in that change's transaction.
pub async fn hand_back(
    portal: &Portal,
    tx: Tx,
    by: &Actor,
    (user, name): (UserId, &str),
) -> Result<Tx> {
    let mut work = Work::within(portal, tx).await?;
    let freed = sqlx::query!(
        "update tickets set assignee_id = null where id = any(array(
            select id from tickets where assignee_id = $1 and not exists (
                select from users u join user_roles on user_id = u.id
                where u.id = $1 and not retired and role = any($2))
            order by id for no key update))
        returning id, state",
        user.0,
        &Power::Advise.roles() as _
    );
    let mut freed = freed.fetch_all(&mut *work.tx).await?;
    freed.retain(|row| row.state != TicketState::Resolved.as_str());
    let line = history::assignee_left(name);

    for row in freed {
        let mut ticket = work.lock(row.id).await?;
        let event = work.log(&mut ticket, by.id, &line).await?;
        work.warn(&ticket, event, history::is_nobodys(name)).await?;
    }
    work.withdraw_from(&[user]).await?;
    Ok(work.tx)
}
