//! Reads a live cluster's associations and QOS, with their limits. A listing is taken whole or
//! not at all, because whoever is missing from it loses their membership.

use std::collections::HashMap;

use purser_domain::snapshot::{Association, Named, Properties};

use crate::listing::{self, Unreadable};

/// For `sacctmgr --parsable2 show associations`.
pub const ASSOCIATION_FORMAT: &str = "format=Account,User,Partition,ParentName,Share,Priority,\
    GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxTRES,MaxTRESPerNode,\
    MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS";
/// For `sacctmgr --parsable2 show users`.
pub const USER_FORMAT: &str = "format=User,DefaultAccount";

/// Reads a listing in `ASSOCIATION_FORMAT`. `users`, in `USER_FORMAT`, gives the default accounts.
pub fn associations(text: &str, users: &str) -> Result<Vec<Association>, Unreadable> {
    let default_of = |mut user: Properties| Some((user.remove("User")?, user.remove("Def Acct")?));
    let defaults: HashMap<String, String> =
        listing::table("sacctmgr", users)?.into_iter().filter_map(default_of).collect();
    let association = |mut properties: Properties| {
        let (account, user) = (properties.remove("Account")?, properties.remove("User"));
        // The header abbreviates these two, and not alike in every release.
        let parent = properties.remove("Par Name").or(properties.remove("ParentName"));
        if let Some(qos) = properties.remove("Def QOS") {
            properties.insert("DefaultQOS".to_owned(), qos);
        }
        Some(Association {
            is_default: user.as_ref().and_then(|user| defaults.get(user)) == Some(&account),
            partition: properties.remove("Partition"),
            account,
            user,
            parent,
            properties,
        })
    };
    let all: Option<Vec<_>> =
        listing::table("sacctmgr", text)?.into_iter().map(association).collect();
    // Every cluster has the account `root`.
    all.filter(|all| all.iter().any(|row| row.account == "root"))
        .ok_or_else(|| Unreadable::new("sacctmgr", text))
}

/// The output of `sacctmgr --parsable2 show qos`.
pub fn qos(text: &str) -> Result<Vec<Named>, Unreadable> {
    let named =
        |mut properties: Properties| Some(Named { name: properties.remove("Name")?, properties });
    let all: Option<_> = listing::table("sacctmgr", text)?.into_iter().map(named).collect();
    all.ok_or_else(|| Unreadable::new("sacctmgr", text))
}

/// From `sacctmgr show configuration`: `MaxQueryTimeRange` in seconds, and whether there is a
/// `CommitDelay`. Slurm does not show how long that is.
pub fn database(text: &str) -> (Option<i64>, bool) {
    let settings = listing::properties(text.lines().filter_map(|line| line.split_once('=')));
    let longest =
        settings.get("MaxQueryTimeRange").and_then(|range| crate::sacct::value::seconds(range));
    let delay = settings.get("CommitDelay").map(|delay| delay.to_lowercase());
    (longest, delay.is_some_and(|delay| !["no", "0"].contains(&&*delay)))
}
