//! The research grants that fund a project's work. They are money from a funder, and no credit.

use chrono::NaiveDate;
use purser_domain::{Calendar, Money, ProjectId};
use purser_ledger::members::roster;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

const MAX_OF_A_PROJECT: i64 = 200;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ResearchGrant {
    pub id: i32,
    pub projects: Vec<String>,
    pub funder: String,
    pub number: String,
    pub starts_on: NaiveDate,
    /// Its last day.
    pub ends_on: NaiveDate,
    pub currency: Option<String>,
    #[schemars(with = "Option<String>")]
    pub amount: Option<Money>,
}

/// It replaces the project's grant of the same funder and number.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewResearchGrant {
    pub funder: String,
    pub number: String,
    pub starts_on: NaiveDate,
    pub ends_on: NaiveDate,
    /// Such as `EUR`. It is needed with an amount.
    pub currency: Option<String>,
    /// Such as `250000.00`.
    pub amount: Option<String>,
}

/// Newest first. `None` reads those of all projects, each grant once, with the amount that was listed first.
pub(crate) async fn read(
    db: &mut PgConnection,
    project: Option<ProjectId>,
) -> Result<Vec<ResearchGrant>> {
    let rows = sqlx::query!(
        r#"select min(g.id) as "id!", array_agg(name order by name) as "projects!", min(g.funder) as "funder!",
            min(number) as "number!", min(starts_on) as "starts_on!", max(ends_on) as "ends_on!",
            (array_agg(currency order by amount is null, g.id))[1] as currency,
            (array_agg(amount order by amount is null, g.id))[1] as amount
        from research_grants g join projects p on p.id = project_id where $1::int is null or p.id = $1
        group by lower(g.funder), lower(number) order by 5 desc, 1"#,
        project as _
    );
    let grants = rows.fetch_all(db).await?.into_iter().map(|row| ResearchGrant {
        amount: row
            .currency
            .clone()
            .zip(row.amount)
            .map(|(currency, minor)| Money { currency, minor }),
        id: row.id,
        projects: row.projects,
        funder: row.funder,
        number: row.number,
        starts_on: row.starts_on,
        ends_on: row.ends_on,
        currency: row.currency,
    });
    Ok(grants.collect())
}

pub async fn save(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    new: &NewResearchGrant,
) -> Result<()> {
    let project = roster::managed(portal, actor, project).await?;
    let currency = new.currency.as_deref().unwrap_or_default().trim().to_uppercase();
    let amount = new
        .amount
        .as_deref()
        .map(|text| Money::parse(text, &currency).filter(|money| money.minor >= 0));
    Checks::default()
        .text("funder", &new.funder)
        .text("number", &new.number)
        .time("starts_on", Calendar::UTC.midnight(new.starts_on))
        .time("ends_on", Calendar::UTC.midnight(new.ends_on))
        .that(new.starts_on <= new.ends_on, "ends_on", "Enter a last day on or after the first")
        .that(
            amount != Some(None),
            "amount",
            "Enter an amount such as 250000, with a point for any decimals and no commas",
        )
        .that(
            amount.is_none() || purser_domain::money::is_currency(&currency),
            "currency",
            "Enter a code of three letters, such as EUR",
        )
        .finish()?;
    let (amount, mut tx) = (amount.flatten(), portal.db.begin().await?);
    let upsert = sqlx::query_scalar!(
        r#"insert into research_grants (project_id, funder, number, starts_on, ends_on, currency, amount)
        values ($1, $2, $3, $4, $5, $6, $7) on conflict (project_id, lower(funder), lower(number))
        do update set (funder, number, starts_on, ends_on, currency, amount) = ($2, $3, $4, $5, $6, $7)
        returning (select count(*) from research_grants g where g.project_id = $1 and g.id <> research_grants.id) as "others!""#,
        project.id.0,
        new.funder.trim(),
        new.number.trim(),
        new.starts_on,
        new.ends_on,
        amount.as_ref().map(|money| &*money.currency),
        amount.as_ref().map(|money| money.minor)
    );
    let has_room = upsert.fetch_one(&mut *tx).await? < MAX_OF_A_PROJECT;
    Checks::default()
        .that(
            has_room,
            "number",
            format!("A project lists at most {MAX_OF_A_PROJECT} grants. Remove one first"),
        )
        .finish()?;
    Ok(tx.commit().await?)
}

/// Returns the name of its project.
pub async fn remove(portal: &Portal, actor: &Actor, id: i32) -> Result<String> {
    let mut tx = portal.db.begin().await?;
    let deleted = sqlx::query!(
        r#"delete from research_grants g using projects p where g.id = $1 and p.id = project_id
        returning project_id, name, g.funder || ' ' || number as "what!""#,
        id
    );
    let deleted = deleted.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("grant"))?;
    actor.require_sight(deleted.project_id.into(), "grant")?;
    actor.require_lead(deleted.project_id.into())?;
    journal::record(
        &mut tx,
        portal.now(),
        actor,
        &acts::output_removed(deleted.what, &deleted.name),
    )
    .await?;
    tx.commit().await?;
    Ok(deleted.name)
}
