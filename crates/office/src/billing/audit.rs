//! Ties each bill to its lines, and the lines to the ledger's entries.

use std::collections::BTreeSet;

use purser_domain::{Money, Month};
use purser_platform::Result;
use sqlx::PgConnection;

use super::lines;

const MAX_SHOWN: i64 = 50;

pub(crate) async fn differences(db: &mut PgConnection) -> Result<Vec<String>> {
    let months = sqlx::query_scalar!("select month from closed_months order by month")
        .fetch_all(&mut *db)
        .await?;
    let mut differences = Vec::new();
    for month in months.iter().copied().map(Month::from) {
        let stored = sqlx::query!(
            "select cost_centre_id, currency, total from bills where month = $1",
            month.first_day()
        );
        let stored = stored.fetch_all(&mut *db).await?.into_iter();
        let stored =
            BTreeSet::from_iter(stored.map(|row| {
                (row.cost_centre_id, Money { currency: row.currency, minor: row.total })
            }));
        let summed = lines::totals(&lines::stored(db, &[month], None).await?)?.into_iter();
        let summed = BTreeSet::from_iter(summed.filter_map(|(payer, total)| Some((payer?, total))));
        let payers = BTreeSet::from_iter(stored.symmetric_difference(&summed).map(|bill| bill.0));
        differences.extend(payers.into_iter().map(|payer| {
            format!("the bill of cost centre {payer} for {month} is not the sum of its lines")
        }));
    }
    if !months.is_empty() {
        differences.extend(
            sqlx::query_file_scalar!("src/billing/audit.sql", MAX_SHOWN).fetch_all(db).await?,
        );
    }
    Ok(differences)
}
