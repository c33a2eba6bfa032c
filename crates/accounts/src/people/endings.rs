//! What ends with a password, an identity, a role or a whole account.

use purser_domain::UserId;
use purser_platform::portal::Tx;
use purser_platform::{Power, Result, notices};

/// Whoever has been in the account may have made these, also for other people, to come back with.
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

/// Once someone is disabled or has fewer roles. An admin has seen the tokens and links that they
/// made for other people.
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

/// Withdraws those that someone has sent to projects whose members they no longer manage.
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
