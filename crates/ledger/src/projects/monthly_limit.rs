//! The most that a project may cost in a month, and what a job would cost it in money.

use chrono::{DateTime, Utc};
use purser_domain::{Minutes, Money, ProjectId, Resource};
use purser_platform::messages::acts;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::ledger::left_under_limit::Limits;
use crate::projects;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct MonthlyLimit {
    /// All three are `null` if the project has no limit.
    pub currency: Option<String>,
    #[schemars(with = "Option<String>")]
    pub amount: Option<Money>,
    /// What this month's usage costs, with the running jobs at their time limits.
    #[schemars(with = "Option<String>")]
    pub used: Option<Money>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewLimit {
    /// Such as `250.00`. `null` lifts the limit.
    pub amount: Option<String>,
    /// Needed only where the centre has prices in several.
    pub currency: Option<String>,
}

pub async fn get(portal: &Portal, actor: &Actor, project: &str) -> Result<MonthlyLimit> {
    let project = projects::get(portal, actor, project).await?;
    if !actor.oversees(project.id) {
        actor.require_lead(project.id)?;
    }
    let (rules, now) = (portal.rules().await?, portal.now());
    let mut limits =
        Limits::read(&mut *portal.db.acquire().await?, &rules, &[project.id], now).await?;
    let Some(amount) = limits.limits.remove(&project.id) else {
        return Ok(MonthlyLimit::default());
    };
    let used = limits.used(project.id, rules.calendar.day(now)).rounded(&amount.currency);
    Ok(MonthlyLimit { currency: Some(amount.currency.clone()), amount: Some(amount), used })
}

pub async fn set(portal: &Portal, actor: &Actor, project: &str, new: &NewLimit) -> Result<()> {
    let project = projects::get(portal, actor, project).await?;
    actor.require_lead(project.id)?;
    let rules = portal.rules().await?;
    let limit = new
        .amount
        .as_deref()
        .map(|amount| read(&rules, amount, new.currency.as_deref()))
        .transpose()?;
    let mut tx = portal.db.begin().await?;
    let update = sqlx::query!(
        "update projects set limit_currency = $2, monthly_limit = $3
        where id = $1 and (limit_currency, monthly_limit) is distinct from ($2, $3)",
        project.id.0,
        limit.as_ref().map(|limit| &*limit.currency),
        limit.as_ref().map(|limit| limit.minor)
    );
    if update.execute(&mut *tx).await?.rows_affected() > 0 {
        let action = match limit {
            Some(limit) => acts::monthly_limit_set(&project.name, limit.to_string()),
            None => acts::monthly_limit_lifted(&project.name),
        };
        journal::record(&mut tx, portal.now(), actor, &action).await?;
    }
    Ok(tx.commit().await?)
}

fn read(rules: &Rules, amount: &str, currency: Option<&str>) -> Result<Money> {
    let mut priced = Vec::from_iter(rules.prices.iter().map(|price| &*price.currency));
    priced.sort_unstable();
    priced.dedup();
    let currency = match (currency, &priced[..]) {
        (_, []) => {
            return Err(Error::invalid(
                "amount",
                "No job costs money at this centre, so a limit would do nothing",
            ));
        }
        (None, [only]) => only,
        (Some(named), _) if priced.contains(&named) => named,
        _ => {
            return Err(Error::invalid(
                "currency",
                format!("Give the currency: {}", priced.join(" or ")),
            ));
        }
    };
    let limit = Money::parse(amount, currency).filter(|limit| limit.minor >= 0);
    limit.ok_or_else(|| {
        Error::invalid(
            "amount",
            format!("Enter an amount in {currency}, such as 250, without separators of thousands"),
        )
    })
}

/// What a job's cost is in money, if someone is billed for the project.
pub async fn quote(
    db: &mut PgConnection,
    rules: &Rules,
    project: ProjectId,
    (unit, cost): (Resource, Minutes),
    now: DateTime<Utc>,
) -> Result<Option<String>> {
    let today = rules.calendar.day(now);
    let Some((currency, cost)) = rules.in_money(unit, cost, today) else { return Ok(None) };
    let has_payer = sqlx::query_scalar!(
        "select cost_centre_id is not null from project_payers where project_id = $1 and since <= $2 order by since desc limit 1",
        project.0,
        today
    );
    let has_payer = has_payer.fetch_optional(db).await?.flatten() == Some(true);
    Ok(cost.rounded(currency).filter(|_| has_payer).map(|money| money.to_string()))
}

/// The refusal that these reserved blocks would meet, each with its unit, price and start.
pub async fn refuse_blocks(
    db: &mut PgConnection,
    rules: &Rules,
    project: ProjectId,
    blocks: &[(Resource, Minutes, DateTime<Utc>)],
    now: DateTime<Utc>,
) -> Result<Option<Error>> {
    let mut limits = Limits::read(db, rules, &[project], now).await?;
    for &(unit, price, at) in blocks {
        let day = rules.calendar.day(at);
        if let Some(left) =
            limits.left(rules, project, unit, at).filter(|left| price > (*left).max(Minutes::ZERO))
        {
            let [price, left] =
                [price, left.max(Minutes::ZERO)].map(|amount| rules.units.of(unit).short(amount));
            let message = format!(
                "It costs {price}, and the project's cost limit leaves {left} for {}. Choose fewer nodes or a shorter time, or raise the limit first",
                purser_domain::Month::from(day).name()
            );
            return Ok(Some(Error::conflict("monthly_limit", "nodes", message)));
        }
        limits.add(rules, project, unit, price, day);
    }
    Ok(None)
}
