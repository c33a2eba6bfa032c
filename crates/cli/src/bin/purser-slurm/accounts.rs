//! Brings the Slurm accounts that the portal manages into line with its members.

use anyhow::{Result, ensure};
use purser_domain::membership::{AccountChange, ManagedAccounts};
use purser_domain::snapshot::Association;

use crate::portal::Portal;
use crate::slurm::Slurm;

pub struct Difference {
    pub is_followed: bool,
    pub changes: Vec<AccountChange>,
    associations: Vec<Association>,
}

impl Difference {
    pub fn read(slurm: &Slurm, portal: &Portal, wanted: &ManagedAccounts) -> Result<Self> {
        let associations = slurm.associations(&portal.cluster)?;
        // An empty listing would make every account look missing.
        ensure!(!associations.is_empty(), "sacctmgr lists no associations on {}", portal.cluster);
        let changes = wanted.difference(&associations);
        Ok(Self { is_followed: wanted.is_followed, changes, associations })
    }

    /// Tries every change, even if Slurm refuses one, as it does while a leaving user's jobs run.
    pub fn make(mut self, slurm: &Slurm, cluster: &str) -> Result<()> {
        let mut refused = Vec::new();
        for change in std::mem::take(&mut self.changes) {
            match self.make_one(slurm, cluster, &change) {
                Ok(()) => eprintln!("INFO did {change}"),
                Err(error) => refused.push(format!("{change}: {error:#}")),
            }
        }
        ensure!(refused.is_empty(), "{}", refused.join("; "));
        Ok(())
    }

    fn make_one(&mut self, slurm: &Slurm, cluster: &str, change: &AccountChange) -> Result<()> {
        let (on_cluster, in_account) =
            (&format!("Cluster={cluster}"), &format!("Account={}", change.account()));
        match change {
            AccountChange::AddAccount { account, parent } => {
                let parent = &format!("Parent={}", parent.as_deref().unwrap_or("root"));
                slurm.change_accounts(&[
                    "add",
                    "account",
                    &format!("Name={account}"),
                    on_cluster,
                    parent,
                ])
            }
            AccountChange::SetParent { account, parent } => slurm.change_accounts(&[
                "modify",
                "account",
                "where",
                &format!("Name={account}"),
                on_cluster,
                "set",
                &format!("Parent={parent}"),
            ]),
            AccountChange::AddUser { account, user } => {
                slurm.change_accounts(&[
                    "add",
                    "user",
                    &format!("Name={user}"),
                    in_account,
                    on_cluster,
                ])?;
                let (account, user) = (account.clone(), Some(user.to_lowercase()));
                self.associations.push(Association { account, user, ..Association::default() });
                Ok(())
            }
            AccountChange::RemoveUser { account, user } => {
                let name = &format!("Name={user}");
                let is_theirs = |association: &Association| {
                    association.user.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(user))
                };
                let (leaving, mut staying): (Vec<_>, Vec<_>) = self
                    .associations
                    .iter_mut()
                    .filter(|association| is_theirs(association))
                    .partition(|association| association.account == *account);
                // Slurm keeps a user's default account for as long as they have another.
                if let Some(other) = staying
                    .first_mut()
                    .filter(|_| leaving.iter().any(|association| association.is_default))
                {
                    let default = &format!("DefaultAccount={}", other.account);
                    slurm.change_accounts(&[
                        "modify", "user", "where", name, on_cluster, "set", default,
                    ])?;
                    other.is_default = true;
                }
                slurm
                    .change_accounts(&["delete", "user", "where", name, in_account, on_cluster])?;
                self.associations.retain(|association| {
                    !(is_theirs(association) && association.account == *account)
                });
                Ok(())
            }
        }
    }
}

/// Prints what the agent would change, and changes nothing.
pub fn show(config: &crate::config::Config) -> Result<()> {
    let slurm = Slurm::new(config, crate::agent::SLURM_TIME_LIMIT);
    let settings = slurm.settings()?;
    crate::agent::ensure_full_view(&settings)?;
    let portal = Portal::new(config, &settings["ClusterName"], crate::agent::PORTAL_TIME_LIMIT)?;
    let difference = Difference::read(&slurm, &portal, &portal.managed_accounts()?)?;
    difference.changes.iter().for_each(|change| println!("{change}"));
    eprintln!(
        "{}",
        match (difference.changes.is_empty(), config.manage_accounts, difference.is_followed) {
            (true, ..) => "The managed accounts have the portal's members.",
            (_, false, _) =>
                "The agent makes none of these changes without manage_accounts = true.",
            (_, _, false) =>
                "The agent makes these changes once an admin agrees, at /membership in the portal.",
            _ => "The agent makes these changes at its next poll.",
        }
    );
    Ok(())
}
