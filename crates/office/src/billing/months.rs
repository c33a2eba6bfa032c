//! Reads a month's bills, closed or as a draft, as far as the reader may see them.

use chrono::{DateTime, Utc};
use purser_domain::{Money, Month, ProjectId};
use purser_ledger::projects;
use purser_platform::{Actor, Error, Portal, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Bill, draft, lines};

pub(super) const NOT_FOR_MEMBERS: &str =
    "Only a project's leads, the heads of its organisation and the centre's staff see its bills.";

/// How many open months are listed.
const OPEN_MONTHS: usize = 24;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct MonthOfBills {
    pub month: Month,
    /// `null` for a draft, which can still change.
    pub closed_at: Option<DateTime<Utc>>,
    pub closed_by: Option<String>,
    /// Whether only the lines of some projects are shown and summed.
    pub is_partial: bool,
    pub bills: Vec<Bill>,
    /// Usage that has a price and no payer, by currency.
    pub without_payer: Vec<Bill>,
    /// Projects with usage of this month that is not booked yet. It is billed once it is.
    pub waiting_projects: Vec<String>,
}

fn overseen(actor: &Actor) -> Result<Option<Vec<ProjectId>>> {
    match actor.overseen_projects() {
        Some(projects) if projects.is_empty() => Err(Error::Forbidden(NOT_FOR_MEMBERS)),
        projects => Ok(projects),
    }
}

/// With `project`, only its lines are read.
pub async fn read(
    portal: &Portal,
    actor: &Actor,
    month: Month,
    project: Option<&str>,
) -> Result<MonthOfBills> {
    let chosen = match project {
        Some(name) => Some(projects::get(portal, actor, name).await?.id),
        None => None,
    };
    let projects = match chosen {
        Some(id) if actor.oversees(id) => Some(vec![id]),
        Some(_) => return Err(Error::Forbidden(NOT_FOR_MEMBERS)),
        None => overseen(actor)?,
    };
    let _turn = turns::for_questions(portal, actor).await?;
    let (rules, projects) = (portal.rules().await?, projects.as_deref());
    let mut tx = portal.db.begin_with("begin isolation level repeatable read read only").await?;
    let closed = sqlx::query!(
        "select closed_at, name from closed_months join users u on u.id = actor_id where month = $1",
        month.first_day()
    );
    let (closed_at, closed_by) =
        closed.fetch_optional(&mut *tx).await?.map(|row| (row.closed_at, row.name)).unzip();
    let mut quantities = match closed_at {
        Some(_) => lines::stored(&mut tx, &[month], projects).await?,
        None => draft::of(&mut tx, (&rules, portal.now()), month, projects).await?,
    };
    // Usage that has found its payer is only taken off the list of that without one.
    quantities.retain(|item, quantity| item.cost_centre.is_some() || *quantity > 0);
    let waiting = sqlx::query_scalar!(
        "select name from projects where $3 and is_among(id, $2) and id in (
            select project_id from monthly_usage where day = $1
                and (standing = 'unpriced' or standing in ('unconfirmed', 'uncovered') and charged > 0))
        order by name",
        month.first_day(),
        projects as _,
        closed_at.is_none()
    );
    let waiting_projects = waiting.fetch_all(&mut *tx).await?;
    let (bills, without_payer) = lines::bills(&mut tx, &quantities)
        .await?
        .into_iter()
        .partition(|bill| bill.payer.is_some());
    Ok(MonthOfBills {
        month,
        closed_at,
        closed_by,
        is_partial: projects.is_some(),
        bills,
        without_payer,
        waiting_projects,
    })
}

/// The sum of these bills in each currency.
pub fn sums<'a>(bills: impl IntoIterator<Item = &'a Bill>) -> Vec<Money> {
    let mut sums = std::collections::BTreeMap::<&str, i64>::new();
    for bill in bills {
        let sum = sums.entry(&bill.currency).or_default();
        *sum = sum.saturating_add(bill.total.minor);
    }
    sums.into_iter()
        .map(|(currency, minor)| Money { currency: currency.to_owned(), minor })
        .collect()
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BillingMonth {
    pub month: Month,
    pub closed_at: Option<DateTime<Utc>>,
}

/// The closed months, and the latest open ones that may have something to bill. Newest first.
pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<BillingMonth>> {
    overseen(actor)?;
    let (rules, now) = (portal.rules().await?, Month::from(portal.today().await?));
    let first_used =
        sqlx::query_scalar!("select min(day) from daily_usage").fetch_one(&portal.db).await?;
    let first_priced =
        rules.prices.iter().map(|price| Some(draft::first_priced_day(&rules, price.since)));
    let first_priced = first_priced.chain(rules.fees.iter().map(|fee| fee.since)).min().flatten();
    let first = first_used.max(first_priced).map_or(now, Month::from).min(now);
    let open = std::iter::successors(Some(now), |month| Some(month.previous()))
        .take_while(|month| rules.has_bills() && *month >= first);
    let mut months =
        std::collections::BTreeMap::from_iter(open.take(OPEN_MONTHS).map(|month| (month, None)));
    let closed =
        sqlx::query!("select month, closed_at from closed_months").fetch_all(&portal.db).await?;
    months.extend(closed.into_iter().map(|row| (row.month.into(), Some(row.closed_at))));
    Ok(months
        .into_iter()
        .rev()
        .map(|(month, closed_at)| BillingMonth { month, closed_at })
        .collect())
}
