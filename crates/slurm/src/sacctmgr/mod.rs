//! Reads accounts and their users from `sacctmgr dump` or `sacctmgr show associations`.

mod dump;
pub mod limits;
mod listing;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::BufRead;

use serde::Serialize;

use crate::error::quote;
use crate::lines::{Line, Lines, presentable};
use crate::table::{self, Remark};
use crate::{BadLine, Cause, FileError, tres};

pub const EXPORT_COMMAND: &str = "sacctmgr -P show associations \
    format=Cluster,Account,User,Partition,ParentName,GrpTRESMins";

const MAX_FILE_BYTES: usize = 256 << 20;
const MAX_LINES: usize = 2_000_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Associations {
    pub clusters: Vec<String>,
    /// In file order, once each however many clusters have them.
    pub accounts: Vec<Account>,
    pub user_associations: Vec<UserAssociation>,
    pub bad_lines: Vec<BadLine>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Account {
    pub name: String,
    /// `None` for the root, and where the file does not say.
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grp_tres_mins: BTreeMap<String, i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct UserAssociation {
    pub user: String,
    pub account: String,
    pub partition: Option<String>,
    #[serde(skip)]
    pub cluster: Option<String>,
}

/// Reads a dump or a listing. One without a header needs `format`, the list after `format=`.
pub fn read(input: impl BufRead, format: Option<&str>) -> Result<Associations, FileError> {
    let mut found = Collector::default();
    let mut failure = None;
    let mut content = Vec::new();
    for line in all_lines(input)? {
        match table::remark(&line.text, "sacctmgr") {
            _ if line.overlong => found.report(&line, "It is longer than 1 MiB.".to_owned()),
            Some(Remark::Failure) => {
                let problem = format!("The export met the error {}.", quote(&line.text));
                failure.get_or_insert_with(|| refusal(Cause::ExportFailed, &problem));
                found.report(&line, format!("{problem} Associations may be missing."));
            }
            None if !table::is_blank(&line.text) => content.push(line),
            _ => {}
        }
    }
    let outcome = if content.is_empty() {
        Err(refusal(Cause::Empty, "The file is empty."))
    } else if content.iter().any(|line| dump::is_record(&line.text)) {
        dump::read(&content, &mut found);
        Ok(())
    } else {
        listing::read(&content, format, &mut found)
    };
    match failure {
        Some(failure) if found.all.accounts.is_empty() => Err(failure),
        _ => outcome.map(|()| {
            found.all.bad_lines.sort_by_key(|bad| bad.line);
            found.all
        }),
    }
}

fn all_lines(input: impl BufRead) -> Result<Vec<Line>, FileError> {
    let mut lines = Lines::new(input, EXPORT_COMMAND)?;
    let (mut all, mut bytes) = (Vec::new(), 0);
    while let Some(line) = lines.pop() {
        bytes += line.text.len();
        all.push(line);
        if bytes > MAX_FILE_BYTES || all.len() > MAX_LINES {
            let problem =
                "The file has over 256 MiB or two million lines. Take one cluster a file.";
            return Err(refusal(Cause::Unreadable, problem));
        }
    }
    lines.take_failure().map_or(Ok(all), Err)
}

fn refusal(cause: Cause, problem: &str) -> FileError {
    FileError::new(cause, problem, EXPORT_COMMAND)
}

fn optional(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| presentable(text))
}

fn tres_minutes(list: &str) -> Result<BTreeMap<String, i64>, String> {
    // -1 is how a limit is removed.
    let limits = tres::entries(list).filter(|entry| !matches!(entry, Some((_, "-1"))));
    let limits = limits.map(|entry| {
        let (name, value) = entry?;
        let minutes = if name == "mem" { tres::mebibytes(value) } else { tres::count(value) };
        Some((name.to_owned(), minutes?))
    });
    limits.collect::<Option<_>>().ok_or_else(|| {
        format!("GrpTRESMins is {}, but should be a list such as cpu=6000.", quote(list))
    })
}

/// Gathers what the lines say, without repeats.
#[derive(Default)]
struct Collector {
    all: Associations,
    account_positions: HashMap<String, usize>,
    users: HashSet<UserAssociation>,
    clusters: HashSet<String>,
}

impl Collector {
    fn report(&mut self, line: &Line, message: String) {
        self.all.bad_lines.push(BadLine { line: line.number, message });
    }

    fn add_cluster(&mut self, name: &str) {
        self.all
            .clusters
            .extend(optional(name).filter(|name| self.clusters.insert(name.to_lowercase())));
    }

    /// A repeat may add to what is known of an account, but not contradict it.
    fn add_account(&mut self, account: Account) -> Result<(), String> {
        let Some(&position) = self.account_positions.get(&account.name) else {
            self.account_positions.insert(account.name.clone(), self.all.accounts.len());
            self.all.accounts.push(account);
            return Ok(());
        };
        let known = &mut self.all.accounts[position];
        let other_parent = known.parent.as_ref().zip(account.parent.as_ref());
        let other_limit = |(name, minutes): (&String, &i64)| {
            known.grp_tres_mins.get(name).is_some_and(|known| known != minutes)
        };
        if other_parent.is_some_and(|(a, b)| a != b)
            || account.grp_tres_mins.iter().any(other_limit)
        {
            return Err(format!(
                "The account {} came earlier with another parent or limit, which was kept.",
                quote(&account.name)
            ));
        }
        known.parent = known.parent.take().or(account.parent);
        known.description = known.description.take().or(account.description);
        known.grp_tres_mins.extend(account.grp_tres_mins);
        Ok(())
    }

    fn add_user(&mut self, association: UserAssociation) -> Result<(), String> {
        self.add_account(Account { name: association.account.clone(), ..Account::default() })?;
        if self.users.insert(association.clone()) {
            self.all.user_associations.push(association);
        }
        Ok(())
    }
}
