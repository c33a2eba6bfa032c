//! Changes a person's account, and hands back the work that depended on their roles.

use purser_accounts::people::PersonChange;
use purser_accounts::{people, tokens};
use purser_desk::leaving;
use purser_domain::Role;
use purser_platform::{Actor, Portal, Result};

pub async fn change(portal: &Portal, actor: &Actor, name: &str, new: &PersonChange) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    let before = people::store_change(&mut tx, portal, actor, name, new).await?;
    if !before.roles.is_empty() {
        tx = leaving::hand_back(portal, tx, actor, (before.id, name)).await?;
    }
    tx.commit().await?;
    tokens::forget_schedulers(portal);
    Ok(())
}

/// Sets the full name and the staff roles.
pub async fn describe(
    portal: &Portal,
    actor: &Actor,
    name: &str,
    full_name: Option<&str>,
    roles: &[Role],
) -> Result<()> {
    let (full_name, roles) = (Some(full_name.unwrap_or_default().to_owned()), Some(roles.to_vec()));
    change(portal, actor, name, &PersonChange { full_name, roles, ..PersonChange::default() }).await
}

pub async fn retire(portal: &Portal, actor: &Actor, name: &str, retired: bool) -> Result<()> {
    let new = PersonChange { retired: Some(retired), ..PersonChange::default() };
    change(portal, actor, name, &new).await
}
