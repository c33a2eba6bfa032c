//! Works out the changes that give Slurm's accounts the shares and the QOS that the rules call for.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::amount::grouped;
use crate::membership::is_plain_name;
use crate::snapshot::Association;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Priorities {
    /// Until an admin has seen the difference and agreed, it is only shown.
    pub is_followed: bool,
    /// No other account is touched.
    pub accounts: BTreeMap<String, AccountPriority>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AccountPriority {
    /// Its fair share, if the rules set that from its award.
    pub shares: Option<i64>,
    /// The QOS to which its ladder has moved it, or that its ladder has opened.
    pub needs_qos: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum PriorityChange {
    SetShares {
        account: String,
        from: i64,
        to: i64,
    },
    /// Without a user it is for the account, whose users inherit it.
    AllowQos {
        account: String,
        user: Option<String>,
        qos: String,
        /// The only QOS so far, which must be made the default to stay the default.
        keep_default: Option<String>,
    },
}

impl fmt::Display for PriorityChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetShares { account, from, to } => {
                write!(
                    f,
                    "change the fair share of {account} from {} to {}",
                    grouped(*from),
                    grouped(*to)
                )
            }
            Self::AllowQos { account, user: None, qos, .. } => {
                write!(f, "let {account} use the QOS {qos}")
            }
            Self::AllowQos { account, user: Some(user), qos, .. } => {
                write!(f, "let {user} use the QOS {qos} in {account}")
            }
        }
    }
}

impl Association {
    pub fn may_use(&self, qos: &str) -> bool {
        self.properties.get("QOS").is_some_and(|list| list.split(',').any(|allowed| allowed == qos))
    }
}

impl Priorities {
    /// An account that takes its parent's share keeps that.
    pub fn difference(&self, associations: &[Association]) -> Vec<PriorityChange> {
        let mut by_account: BTreeMap<&str, Vec<&Association>> = BTreeMap::new();
        associations.iter().for_each(|row| by_account.entry(&row.account).or_default().push(row));
        let mut changes = Vec::new();
        for (account, wanted) in
            self.accounts.iter().filter(|entry| is_plain_name(entry.0) && entry.0 != "root")
        {
            let rows = by_account.remove(account.as_str()).unwrap_or_default();
            let own = rows.iter().find(|row| row.user.is_none());
            let shares = own.and_then(|own| own.properties.get("Share")?.parse().ok());
            if let Some((from, to)) = shares.zip(wanted.shares).filter(|(from, to)| from != to) {
                changes.push(PriorityChange::SetShares { account: account.clone(), from, to });
            }
            for qos in &wanted.needs_qos {
                let mut lacking = Vec::from_iter(rows.iter().filter(|row| !row.may_use(qos)));
                if lacking.iter().any(|row| row.user.is_none()) {
                    lacking.retain(|row| row.user.is_none());
                }
                lacking.retain(|row| row.user.as_deref().is_none_or(is_plain_name));
                changes.extend(lacking.into_iter().map(|row| {
                    PriorityChange::AllowQos {
                        account: account.clone(),
                        user: row.user.clone(),
                        qos: qos.clone(),
                        keep_default: (row.properties.get("QOS").cloned())
                            .filter(|only| only != "normal" && is_plain_name(only))
                            .filter(|_| !row.properties.contains_key("DefaultQOS")),
                    }
                }));
            }
        }
        changes.dedup();
        changes
    }
}
