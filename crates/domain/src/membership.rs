//! Works out the changes that give Slurm's accounts the members that the portal has.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::snapshot::Association;

/// The accounts that the portal manages. No other is ever touched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ManagedAccounts {
    /// Until an admin has seen the difference and agreed, it is only shown.
    pub is_followed: bool,
    /// The users of each account.
    pub accounts: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum AccountChange {
    AddAccount { account: String },
    AddUser { account: String, user: String },
    RemoveUser { account: String, user: String },
}

impl AccountChange {
    pub fn account(&self) -> &str {
        match self {
            Self::AddAccount { account }
            | Self::AddUser { account, .. }
            | Self::RemoveUser { account, .. } => account,
        }
    }
}

impl fmt::Display for AccountChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddAccount { account } => write!(f, "create the account {account}"),
            Self::AddUser { account, user } => write!(f, "add {user} to {account}"),
            Self::RemoveUser { account, user } => write!(f, "remove {user} from {account}"),
        }
    }
}

/// Whether `sacctmgr` reads it as one name: to it, `a,b` is two and `a=b` is an option.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
}

impl ManagedAccounts {
    /// Lists the changes in an order in which they can be made. Slurm keeps names in lower case.
    pub fn difference(&self, associations: &[Association]) -> Vec<AccountChange> {
        let mut present: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for association in associations {
            let users = present.entry(association.account.to_lowercase()).or_default();
            users.extend(association.user.as_deref().map(str::to_lowercase));
        }
        let mut changes = Vec::new();
        let touchable =
            self.accounts.iter().filter(|entry| is_plain_name(entry.0) && entry.0 != "root");
        for (account, wanted) in touchable {
            let has = present.remove(account).unwrap_or_else(|| {
                changes.push(AccountChange::AddAccount { account: account.clone() });
                BTreeSet::new()
            });
            let missing = wanted
                .iter()
                .filter(|user| is_plain_name(user) && !has.contains(&user.to_lowercase()));
            changes.extend(missing.map(|user| AccountChange::AddUser {
                account: account.clone(),
                user: user.clone(),
            }));
            let wanted: BTreeSet<String> = wanted.iter().map(|user| user.to_lowercase()).collect();
            let extra = has.difference(&wanted).filter(|user| is_plain_name(user));
            changes.extend(extra.map(|user| AccountChange::RemoveUser {
                account: account.clone(),
                user: user.clone(),
            }));
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(wanted: &[(&str, &[&str])], present: &[(&str, &str)]) -> Vec<String> {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        let accounts = wanted.iter().map(|(name, users)| (name.to_string(), owned(users)));
        let present = present.iter().map(|(account, user)| Association {
            account: account.to_string(),
            user: Some(user.to_string()),
            ..Association::default()
        });
        let managed = ManagedAccounts { is_followed: true, accounts: accounts.collect() };
        let changes = managed.difference(&present.collect::<Vec<_>>());
        changes.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn only_managed_accounts_change() {
        let wanted = [("astro", &["Ada", "ben"][..]), ("bio", &["ada"])];
        assert_eq!(
            difference(&wanted, &[("astro", "ada"), ("astro", "cy"), ("other", "dee")]),
            [
                "add ben to astro",
                "remove cy from astro",
                "create the account bio",
                "add ada to bio"
            ]
        );
    }

    #[test]
    fn names_that_sacctmgr_would_misread_and_the_root_account_are_left_alone() {
        let wanted = [("astro", &["a,b", "-i", "QOS=high"][..]), ("root", &[]), ("a,root", &[])];
        assert_eq!(difference(&wanted, &[("astro", "x,y"), ("root", "root")]), [""; 0]);
    }
}
