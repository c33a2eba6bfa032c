//! Imports the allocations of a manager's spreadsheet. Each row stands or falls by itself.

use purser_domain::{Minutes, PartitionId, Resource, midnight};
use purser_sheet::allocations::Row;
use serde::Serialize;

use crate::checks::is_name;
use crate::clusters::partitions::{self, Partition};
use crate::ledger::allocate::{self, Cutover, NewAllocation};
use crate::ledger::rebook;
use crate::portal::Tx;
use crate::{Actor, Error, Portal, Power, Result, directory};

const DEFAULT_CATEGORY: &str = "research";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub created: u64,
    pub unchanged: u64,
    /// Rows that the ledger refused, each with its number and the reason.
    pub refused: Vec<(u64, String)>,
    pub notes: Vec<String>,
}

pub async fn import(portal: &Portal, actor: &Actor, rows: &[Row]) -> Result<Summary> {
    actor.require(Power::MoveCredit)?;
    let partitions = partitions::list(portal, actor).await?;
    let mut summary = Summary::default();
    let mut rows: Vec<&Row> = rows.iter().collect();
    // Storage needs its CPU or GPU allocation to be there already.
    rows.sort_by_key(|row| row.resource == Resource::Storage);
    for row in rows {
        let mut tx = portal.db.begin().await?;
        let mut notes = Vec::new();
        match import_row(&mut tx, portal, actor, &partitions, row, &mut notes).await {
            Ok(is_new) => {
                tx.commit().await?;
                *if is_new { &mut summary.created } else { &mut summary.unchanged } += 1;
                summary.notes.extend(notes);
            }
            Err(error @ (Error::Invalid(_) | Error::Conflict { .. })) => {
                summary.refused.push((row.row, error.to_string()));
            }
            Err(error) => return Err(error),
        }
    }
    summary.refused.sort();
    rebook::finish(portal, actor).await?;
    Ok(summary)
}

/// Returns whether the allocation is new.
async fn import_row(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    partitions: &[Partition],
    row: &Row,
    notes: &mut Vec<String>,
) -> Result<bool> {
    let new = NewAllocation {
        project: row.project.clone(),
        resource: row.resource,
        category: row.category.as_deref().unwrap_or(DEFAULT_CATEGORY).to_owned(),
        starts_at: midnight(row.starts_on),
        ends_at: midnight(row.ends_before),
        partitions: pool(row, partitions)?,
        amount: Minutes(row.minutes),
        reason: "Imported from a spreadsheet".to_owned(),
        carry_over_percent: 0,
        cutover: row
            .spent
            .as_ref()
            .map(|it| Cutover { at: midnight(it.before), spent: Minutes(it.minutes) }),
        retry_key: None,
    };
    let is_new = !is_known(tx, &new).await?;
    if is_new {
        let category =
            sqlx::query!("insert into categories values ($1) on conflict do nothing", new.category);
        if category.execute(&mut **tx).await?.rows_affected() == 1 {
            notes.push(format!(
                "Row {}: the category {:?} is new, and has no cap.",
                row.row, new.category
            ));
        }
        let is_known = sqlx::query_scalar!("select id from projects where name = $1", new.project);
        if is_known.fetch_optional(&mut **tx).await?.is_none() {
            notes.push(format!(
                "Row {}: the project {:?} is new. Is that its Slurm account?",
                row.row, new.project
            ));
        }
        allocate::create_in(tx, actor, portal.now(), &new).await?;
    }

    let project = directory::projects(tx, &[&row.project]).await?[&row.project];
    if let Some(title) = &row.title {
        super::fill_in_title(tx, project, title).await?;
    }
    match &row.lead {
        Some(lead) if is_name(lead) => {
            // The sheet's names are in lower case, and Slurm's user names need not be.
            let known = sqlx::query_scalar!(
                "select name from users where lower(name) = $1 order by name <> $1",
                lead
            );
            let known = known.fetch_optional(&mut **tx).await?;
            if known.is_none() {
                notes.push(format!(
                    "Row {}: the lead {lead:?} is new. Is that their user name?",
                    row.row
                ));
            }
            let lead = known.as_ref().unwrap_or(lead);
            let promote = sqlx::query!(
                "insert into memberships values ($1, $2, true)
                on conflict (project_id, user_id) do update set is_lead = true",
                project.0,
                directory::users(tx, &[lead]).await?[lead].0
            );
            promote.execute(&mut **tx).await?;
        }
        Some(lead) => {
            notes.push(format!("Row {}: {lead:?} is no user name, so no lead was set.", row.row))
        }
        None => {}
    }
    Ok(is_new)
}

fn pool(row: &Row, known: &[Partition]) -> Result<Vec<PartitionId>> {
    let on_cluster = |it: &&Partition| {
        row.cluster.as_ref().is_none_or(|name| it.cluster.eq_ignore_ascii_case(name))
    };
    let candidates: Vec<&Partition> = known.iter().filter(on_cluster).collect();
    if row.partitions.is_empty() {
        // Where there are other clusters, naming one narrows the pool to its partitions.
        let of_resource = candidates.iter().filter(|it| it.resource == row.resource);
        let pool: Vec<_> = of_resource.map(|it| it.id).collect();
        let has_others = known.iter().any(|it| it.cluster_id != known[0].cluster_id);
        return match &row.cluster {
            Some(cluster) if has_others && row.resource != Resource::Storage => {
                match pool.is_empty() {
                    true => Err(unknown(&format!(
                        "{} partition of the cluster {cluster:?}",
                        row.resource.label()
                    ))),
                    false => Ok(pool),
                }
            }
            _ => Ok(Vec::new()),
        };
    }
    let mut pool = Vec::new();
    for name in &row.partitions {
        match candidates.iter().filter(|it| it.name.eq_ignore_ascii_case(name)).collect::<Vec<_>>()
            [..]
        {
            [partition] => pool.push(partition.id),
            [] => return Err(unknown(&format!("partition {name:?}"))),
            _ => {
                let remedy =
                    format!("Several clusters have a partition {name:?}. Add a cluster column");
                return Err(Error::invalid("partitions", remedy));
            }
        }
    }
    Ok(pool)
}

fn unknown(what: &str) -> Error {
    let remedy = "Check the spelling, or import sacct output first";
    Error::invalid("partitions", format!("The portal knows no {what}. {remedy}"))
}

/// Whether an earlier import made this very allocation. One with other figures is an error.
async fn is_known(tx: &mut Tx, new: &NewAllocation) -> Result<bool> {
    let known = sqlx::query!(
        r#"select category, cutover_at,
            (select amount from entries where allocation_id = a.id and kind = 'grant'
                order by id limit 1) as "first_grant!",
            granted,
            coalesce((select amount from entries where allocation_id = a.id and kind = 'opening'), 0)
                as "spent!"
        from allocations a join projects p on p.id = project_id
        where p.name = $1 and resource = $2 and starts_at = $3 and ends_at = $4
            and pool = (select coalesce(range_agg(int4range(id, id, '[]')), '{(,)}')
                from unnest($5::int[]) id)"#,
        new.project,
        new.resource.as_str(),
        new.starts_at,
        new.ends_at,
        &new.partitions as _
    );
    let Some(known) = known.fetch_optional(&mut **tx).await? else { return Ok(false) };
    let (cutover_at, spent) = new.cutover.map(|it| (it.at, it.spent.0)).unzip();
    let difference = if ![known.first_grant, known.granted].contains(&new.amount.0) {
        format!("{} granted. Grant or take back the difference on its page", Minutes(known.granted))
    } else if (known.cutover_at, known.spent) != (cutover_at, spent.unwrap_or(0)) {
        format!("another cut-over ({} spent), which cannot be changed", Minutes(known.spent))
    } else if known.category != new.category {
        format!("the category {}, which cannot be changed", known.category)
    } else {
        return Ok(true);
    };
    let message = format!("This allocation is already in the portal, with {difference}");
    Err(Error::conflict("allocation_differs", "amount", message))
}
