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
    /// For each account that lies in an organisation, the accounts above it, the nearest first.
    #[serde(default)]
    pub parents: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum AccountChange {
    AddAccount { account: String, parent: Option<String> },
    SetParent { account: String, parent: String },
    AddUser { account: String, user: String },
    RemoveUser { account: String, user: String },
}

impl AccountChange {
    pub fn account(&self) -> &str {
        match self {
            Self::AddAccount { account, .. }
            | Self::SetParent { account, .. }
            | Self::AddUser { account, .. }
            | Self::RemoveUser { account, .. } => account,
        }
    }
}

impl fmt::Display for AccountChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddAccount { account, parent: None } => write!(f, "create the account {account}"),
            Self::AddAccount { account, parent: Some(parent) } => {
                write!(f, "create the account {account} under {parent}")
            }
            Self::SetParent { account, parent } => write!(f, "move {account} under {parent}"),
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
        let parents = associations.iter().filter(|row| row.user.is_none());
        let parents = BTreeMap::from_iter(parents.filter_map(|row| {
            Some((row.account.to_lowercase(), row.parent.as_ref()?.to_lowercase()))
        }));
        let mut changes = Vec::new();
        let touchable =
            self.accounts.iter().filter(|entry| is_plain_name(entry.0) && entry.0 != "root");
        for (account, wanted) in touchable {
            let above = self
                .parents
                .get(account)
                .into_iter()
                .flatten()
                .take_while(|name| is_plain_name(name));
            let chain = Vec::from_iter([account].into_iter().chain(above));
            for (index, name) in chain.iter().enumerate().rev() {
                let (account, parent) =
                    ((*name).clone(), chain.get(index + 1).map(|parent| (*parent).clone()));
                if !present.contains_key(&account) {
                    present.insert(account.clone(), BTreeSet::new());
                    changes.push(AccountChange::AddAccount { account, parent });
                } else if let Some(parent) = parent.filter(|parent| {
                    index == 0 && parents.get(&account).is_some_and(|now| now != parent)
                }) {
                    changes.push(AccountChange::SetParent { account, parent });
                }
            }
            let has = present.get(account).cloned().unwrap_or_default();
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
        let managed = ManagedAccounts {
            is_followed: true,
            accounts: accounts.collect(),
            parents: BTreeMap::new(),
        };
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
    fn a_managed_account_gets_its_parent_which_is_created_if_need_be_and_never_moved() {
        let pair = |(account, above): (&str, &[&str])| {
            (account.to_owned(), Vec::from_iter(above.iter().map(|name| name.to_string())))
        };
        let managed = ManagedAccounts {
            is_followed: true,
            accounts: [("astro", &[][..]), ("bio", &[]), ("chem", &[])].map(pair).into(),
            parents: [("astro", &["physics", "science"][..]), ("bio", &["life", "science"])]
                .map(pair)
                .into(),
        };
        let present =
            [("astro", "root"), ("chem", "other"), ("life", "root")].map(|(account, parent)| {
                Association {
                    account: account.to_owned(),
                    parent: Some(parent.to_owned()),
                    ..Association::default()
                }
            });
        assert_eq!(
            Vec::from_iter(managed.difference(&present).iter().map(ToString::to_string)),
            [
                "create the account science",
                "create the account physics under science",
                "move astro under physics",
                "create the account bio under life"
            ]
        );
    }

    #[test]
    fn names_that_sacctmgr_would_misread_and_the_root_account_are_left_alone() {
        let wanted = [("astro", &["a,b", "-i", "QOS=high"][..]), ("root", &[]), ("a,root", &[])];
        assert_eq!(difference(&wanted, &[("astro", "x,y"), ("root", "root")]), [""; 0]);
    }
}
