//! A manager adds a rebate or an extra charge to a bill that is not closed yet.

use purser_domain::{Money, Month, ProjectId};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::own_case::{self, Case};
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::payers::cost_centre_id;

/// It replaces an earlier one of the same month, payer, currency and reason.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Adjustment {
    pub payer: String,
    pub currency: String,
    /// Such as `-120.50` for a rebate. 0 removes it.
    pub amount: String,
    /// The payer reads it.
    pub reason: String,
}

pub async fn set(
    portal: &Portal,
    actor: &Actor,
    month: Month,
    adjustment: &Adjustment,
) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let remedy =
        "Enter an amount such as -120.50, with a point and no more decimals than the currency has";
    let money = Money::parse(&adjustment.amount, &adjustment.currency.trim().to_uppercase())
        .ok_or_else(|| Error::invalid("amount", remedy))?;
    let known = portal.rules().await?.currencies();
    Checks::default()
        .text("reason", &adjustment.reason)
        .that(
            known.contains(&money.currency),
            "currency",
            "Choose a currency of the centre's prices",
        )
        .finish()?;
    let (mut tx, now, reason) = (portal.db.begin().await?, portal.now(), adjustment.reason.trim());
    sqlx::raw_sql("lock table closed_months in share mode").execute(&mut *tx).await?;
    let payer = cost_centre_id(&mut tx, "payer", &adjustment.payer).await?;
    let projects = sqlx::query_scalar!(
        r#"select distinct project_id as "id: ProjectId" from project_payers where cost_centre_id = $1"#,
        payer
    );
    let projects = projects.fetch_all(&mut *tx).await?;
    own_case::require(&mut tx, (actor, now), Power::MoveCredit, Case::of(&projects)).await?;
    if sqlx::query!("select from closed_months where month = $1", month.first_day())
        .fetch_optional(&mut *tx)
        .await?
        .is_some()
    {
        let message = format!(
            "{} is closed, and never changes. Add this to a month that is open",
            month.name()
        );
        return Err(Error::Conflict { code: "month_closed", field: None, message });
    }
    let upsert = sqlx::query!(
        "insert into bill_adjustments as a values ($1, $2, $3, $4, $5)
        on conflict (month, cost_centre_id, currency, reason) do update set amount = $5 where a.amount <> $5",
        month.first_day(),
        payer,
        money.currency,
        reason,
        money.minor
    );
    if upsert.execute(&mut *tx).await?.rows_affected() > 0 {
        let action =
            acts::bill_adjusted(adjustment.payer.trim(), month.name(), money.to_string(), reason);
        journal::record(&mut tx, now, actor, &action).await?;
    }
    Ok(tx.commit().await?)
}
