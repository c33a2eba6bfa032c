//! Asks the portal, and lays out its answers as tables. Debits and holds are negative.

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use purser_cli::client::{CallError, Client};
use purser_domain::scheduler::OpenHold;
use purser_domain::{AllocationId, Minutes, ProjectId, Resource, Units};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::arguments::{AllocationQuery, Scope};
use crate::table::{Cell, Column, Table};

const ALLOCATION_ID: Column = ("Alloc id", "allocation_id");
const ALLOCATION: Column = ("Alloc descr", "allocation");
const AMOUNT: Column = ("Amount", "amount");
const JOB: Column = ("Job id", "job");

#[derive(Deserialize)]
struct Allocation {
    id: AllocationId,
    project_id: ProjectId,
    project: String,
    name: Option<String>,
    resource: Resource,
    category: String,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
    credit: Minutes,
    held: Minutes,
    debit: Minutes,
    balance: Minutes,
    #[serde(default)]
    kept_for_later: Minutes,
    #[serde(skip)]
    units: Units,
}

#[derive(Deserialize)]
struct Usage {
    users: Vec<UserUsage>,
}

#[derive(Deserialize)]
struct UserUsage {
    user: String,
    debit: Minutes,
    held: Minutes,
}

#[derive(Deserialize)]
struct Failure {
    job: i64,
    message: String,
    enforced: bool,
}

pub fn allocations(client: &Client, query: &AllocationQuery) -> Result<Table> {
    let current = query.current_only.then_some(("current", "true"));
    let mut allocations: Vec<Allocation> = list(
        client,
        "/allocations",
        &query.scope,
        [("inherited", "true")].into_iter().chain(current),
    )?;
    let units = crate::units::fetch(client)?;
    allocations.iter_mut().for_each(|allocation| allocation.units = units.clone());

    let mut columns = vec![
        ("Project id", "project_id"),
        ALLOCATION_ID,
        ALLOCATION,
        ("Category", "category"),
        ("RDR", "resource"),
    ];
    let mut rows = Vec::new();
    if query.by_user {
        columns.extend([("User", "user"), ("Transaction", "transaction"), AMOUNT]);
        for allocation in &allocations {
            rows.extend(transactions(
                allocation,
                &client.get(&format!("/allocations/{}/usage", allocation.id))?,
            ));
        }
    } else if query.detail {
        columns.extend([
            ("Credit", "credit"),
            ("Run+Cmplt", "held"),
            ("Debit", "debit"),
            ("Balance", "balance"),
        ]);
        let has_ceiling = allocations.iter().any(|each| each.kept_for_later > Minutes::ZERO);
        columns.extend(has_ceiling.then_some(("For later", "kept_for_later")));
        rows.extend(allocations.iter().map(|each| {
            let amounts = [each.credit, -each.held, -each.debit, each.balance]
                .into_iter()
                .chain(has_ceiling.then_some(each.kept_for_later));
            each.row(amounts.map(|amount| each.cell(amount)))
        }));
    } else {
        columns.extend([("Start date", "starts_at"), ("End date", "ends_at")]);
        rows.extend(allocations.iter().map(|allocation| {
            allocation.row([allocation.starts_at, allocation.ends_at].map(Cell::Time))
        }));
    }
    Ok(Table { columns, rows })
}

impl Allocation {
    fn cell(&self, amount: Minutes) -> Cell {
        Cell::Credit(amount, self.units.over(self.resource, self.starts_at..self.ends_at))
    }

    fn row(&self, rest: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
        let identity = [
            Cell::Id(self.project_id.0.into()),
            Cell::Id(self.id.0.into()),
            description(&self.project, self.resource, self.name.as_deref()),
            Cell::text(&self.category),
            Cell::text(self.resource),
        ];
        identity.into_iter().chain(rest).collect()
    }
}

/// Lists the credit and each user's debit and holds. The rows add up to the balance.
fn transactions(allocation: &Allocation, usage: &Usage) -> Vec<Vec<Cell>> {
    let row =
        |user, kind, amount| allocation.row([user, Cell::text(kind), allocation.cell(amount)]);
    let mut spent = Vec::new();
    for user in &usage.users {
        spent.push((Cell::text(&user.user), "debit", user.debit));
        spent.push((Cell::text(&user.user), "hold", user.held));
    }
    // What was spent before a cut-over, or by those whom the reader may not see, is nobody's.
    let itemized: Minutes = usage.users.iter().map(|user| user.debit).sum();
    spent.push((Cell::Empty, "debit", (allocation.debit - itemized).max(Minutes::ZERO)));
    let held: Minutes = usage.users.iter().map(|user| user.held).sum();
    spent.push((Cell::Empty, "hold", (allocation.held - held).max(Minutes::ZERO)));
    spent.retain(|(.., amount)| *amount != Minutes::ZERO);

    let mut rows = vec![row(Cell::Empty, "credit", allocation.credit)];
    rows.extend(spent.into_iter().map(|(user, kind, amount)| row(user, kind, -amount)));
    rows
}

pub fn jobs(client: &Client, scope: &Scope) -> Result<Table> {
    let columns = vec![
        ("Activity id", "activity_id"),
        ALLOCATION_ID,
        ALLOCATION,
        JOB,
        ("Owner", "owner"),
        ("Status", "status"),
        AMOUNT,
        ("Modification date", "modified_at"),
        ("Creation date", "created_at"),
    ];
    let units = crate::units::fetch(client)?;
    let row = |hold: OpenHold| {
        vec![
            Cell::Id(hold.id.0),
            hold.allocation.map_or(Cell::Empty, |id| Cell::Id(id.0.into())),
            description(
                hold.payer.as_ref().unwrap_or(&hold.project),
                hold.resource,
                hold.allocation_name.as_deref(),
            ),
            Cell::Id(hold.job),
            Cell::Text(hold.user),
            Cell::text(if hold.has_left_queue { "completed" } else { "executing" }),
            Cell::Credit(-hold.amount, units.of(hold.resource)),
            Cell::Time(hold.modified_at),
            Cell::Time(hold.created_at),
        ]
    };
    Ok(Table { columns, rows: list(client, "/holds", scope, None)?.into_iter().map(row).collect() })
}

pub fn failures(client: &Client, scope: &Scope, job: Option<u32>) -> Result<Table> {
    let job = job.map(|id| id.to_string());
    let failures = list(client, "/failures", scope, job.as_deref().map(|id| ("job", id)))?;
    let row = |failure: Failure| {
        let remark = if failure.enforced { "" } else { " (not enforced: the job ran)" };
        vec![Cell::Id(failure.job), Cell::Text(failure.message + remark)]
    };
    Ok(Table {
        columns: vec![JOB, ("Error message", "message")],
        rows: failures.into_iter().map(row).collect(),
    })
}

fn description(project: &str, resource: Resource, name: Option<&str>) -> Cell {
    Cell::Text(format!("{project}:{}:{resource}", name.unwrap_or_default()))
}

fn list<'a, T: DeserializeOwned>(
    client: &Client,
    path: &str,
    scope: &'a Scope,
    filter: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<Vec<T>> {
    let project = scope.project.as_deref();
    let query: Vec<_> = project.map(|name| ("project", name)).into_iter().chain(filter).collect();
    let items = client.list(path, &query)?;
    if let Some(project) = project.filter(|_| items.is_empty()) {
        require_project(client, project)?;
    }
    Ok(items)
}

/// An empty table for a mistyped name would pass for a project with nothing in it.
fn require_project(client: &Client, name: &str) -> Result<()> {
    let segment = utf8_percent_encode(name, NON_ALPHANUMERIC);
    match client.get::<IgnoredAny>(&format!("/projects/{segment}")) {
        Err(CallError::Refused(problem)) if problem.status == 404 => bail!(
            "There is no project {name}, or you are not a member of it. \
            `sproject allocations` lists yours"
        ),
        outcome => Ok(outcome.map(drop)?),
    }
}

#[cfg(test)]
mod tests {
    use purser_domain::Unit;
    use serde_json::{from_value, json};

    use super::*;
    use crate::table::Format;

    #[test]
    fn transactions_add_up_to_the_balance_also_after_a_cut_over() {
        let allocation = json!({
            "id": 7, "project_id": 2, "project": "climate", "resource": "cpu",
            "category": "research",
            "starts_at": "2026-01-01T00:00:00Z", "ends_at": "2027-01-01T00:00:00Z",
            "credit": 1000, "held": 40, "debit": 300, "balance": 660,
        });
        let usage = json!({"users": [
            {"user": "ada", "debit": 200, "held": 0},
            {"user": "ben", "debit": 0, "held": 40},
        ]});
        let rows = transactions(&from_value(allocation).unwrap(), &from_value(usage).unwrap());
        let table = Table { columns: vec![AMOUNT; 8], rows };
        let csv = table.render(Format::Csv, Unit::Minutes).unwrap();
        let expected = [",credit,1000", "ada,debit,-200", "ben,hold,-40", ",debit,-100"]
            .map(|rest| format!("2,7,climate::cpu,research,cpu,{rest}"));
        assert_eq!(csv.lines().skip(1).collect::<Vec<_>>(), expected);
    }
}
