//! Revokes tokens, links and invitations when a password, identity, role or account ends.

use purser_domain::UserId;
use purser_platform::portal::Tx;
use purser_platform::{Power, Result, notices};

/// Deletes the tokens, feeds and links that a user has or made: an intruder could return with them.
pub async fn revoke_credentials(tx: &mut Tx, user: UserId) -> Result<()> {
    let delete = sqlx::query!(
        "with tokens as (delete from api_tokens where $1 in (user_id, made_by)),
        feeds as (delete from calendar_feeds where user_id = $1)
        delete from sign_in_links where $1 in (user_id, made_by)",
        user.0
    );
    delete.execute(&mut **tx).await?;
    Ok(())
}

/// Revokes what depended on rights that the user has lost. That includes the tokens and links
/// that they made for others as an admin, because they have seen those secrets.
pub async fn end_what_rights_gave(tx: &mut Tx, user: UserId) -> Result<()> {
    let delete = sqlx::query!(
        "with former as (select id from users where id = $1
            and (retired or not exists (select from user_roles where user_id = $1 and role = any($2)))),
        tokens as (delete from api_tokens where made_by in (table former))
        delete from sign_in_links where made_by in (table former)",
        user.0,
        &Power::Administer.roles() as _
    );
    delete.execute(&mut **tx).await?;
    withdraw_invitations(tx, user).await?;
    notices::withhold_unreadable(tx, user).await
}

/// Withdraws the invitations that someone has sent for projects they no longer manage.
pub async fn withdraw_invitations(tx: &mut Tx, sender: UserId) -> Result<()> {
    let delete = sqlx::query!(
        "delete from invitations i using users u where u.id = $1 and actor_id = u.id and (retired
            or not exists (select from user_roles where user_id = u.id and role = any($2))
            and not exists (select from memberships
                where user_id = u.id and project_id = i.project_id and is_lead))",
        sender.0,
        &Power::MoveCredit.roles() as _
    );
    delete.execute(&mut **tx).await?;
    Ok(())
}
