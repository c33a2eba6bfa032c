//! Packs the centre's usage by user and its waits into a digest: one row for each past month. A
//! year of either is otherwise a million daily rows.

use std::ops::Range;

use chrono::{Months, NaiveDate};
use futures_util::TryStreamExt;
use purser_platform::{Error, Portal, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::tally::Tally;
use super::{Selection, month_of, sums};

/// Jobs count on the day of their start, so a month goes on changing while its last ones run.
const SETTLED_AFTER: chrono::Days = chrono::Days::new(3);
const YEARS_KEPT: u32 = 10;

#[derive(Serialize, Deserialize)]
pub(super) struct UserSum {
    pub user: i32,
    pub partition: i32,
    /// `None` is the partition's resource.
    pub unit: Option<purser_domain::Resource>,
    pub jobs: i64,
    pub seconds: i64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WaitCounts {
    pub partition: i32,
    pub size_class: i32,
    /// For each wait, shortest first: the seconds beyond the one before, and its count of jobs.
    pub steps: Vec<(u32, u32)>,
}

/// A column of a digest. The first two hold `UserSum`s, and the last `WaitCounts`.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Charges = 1,
    Cores,
    Waits,
}

/// Consecutive months, with the digest of each.
pub(super) struct Digested {
    pub months: Range<NaiveDate>,
    packed: Vec<(NaiveDate, Vec<u8>)>,
}

impl Digested {
    pub fn nothing(selection: &Selection) -> Self {
        Self { months: selection.period.from..selection.period.from, packed: Vec::new() }
    }

    /// Reads the digests of the selection's whole months. They hold all partitions, unfiltered.
    pub async fn read(portal: &Portal, selection: &Selection, part: Part) -> Result<Self> {
        if selection.projects.is_some() {
            return Ok(Self::nothing(selection));
        }
        let rows = sqlx::query!(
            r#"select month, case $3::int when 1 then charges when 2 then cores else waits end as "packed!"
            from month_digests where month >= $1 and month < $2
                and month not in (select distinct date_trunc('month', day)::date from stale_days)
            order by month"#,
            selection.whole_months.start,
            selection.whole_months.end,
            part as i32
        );
        let mut digested = Self::nothing(selection);
        for row in rows.fetch_all(&portal.db).await? {
            if digested.packed.is_empty() {
                digested.months.start = row.month;
            } else if row.month != digested.months.end {
                break;
            }
            digested.months.end = row.month + Months::new(1);
            digested.packed.push((row.month, row.packed));
        }
        Ok(digested)
    }

    pub fn unpack<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<(NaiveDate, Vec<T>)>> {
        let unpack = |(month, packed): (_, Vec<u8>)| {
            Ok((month, postcard::from_bytes(&packed).map_err(Error::internal)?))
        };
        self.packed.into_iter().map(unpack)
    }
}

/// Makes the newest digest that is missing, and returns whether there was one.
pub(super) async fn make_one(portal: &Portal) -> Result<bool> {
    let last = month_of(portal.now().date_naive() - SETTLED_AFTER) - Months::new(1);
    let mut tx = portal.db.begin().await?;
    sums::take_turn(&mut tx).await?;
    let missing = sqlx::query_scalar!(
        "select max(wanted)::date from generate_series($1::date, $2::date, '1 month') wanted
        where wanted >= (select date_trunc('month', min(day)) from daily_usage)
            and wanted::date not in (select month from month_digests)
            and wanted not in (select distinct date_trunc('month', day) from stale_days)",
        last - Months::new(12 * YEARS_KEPT),
        last
    );
    let Some(month) = missing.fetch_one(&mut *tx).await? else { return Ok(false) };
    let [charges, cores, waits] = digest(&mut tx, month).await?;
    sqlx::query!("insert into month_digests values ($1, $2, $3, $4)", month, charges, cores, waits)
        .execute(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(true)
}

async fn digest(db: &mut PgConnection, month: NaiveDate) -> Result<[Vec<u8>; 3]> {
    let days = month..month + Months::new(1);
    Ok([
        pack(&user_sums(db, &days, Part::Charges).await?)?,
        pack(&user_sums(db, &days, Part::Cores).await?)?,
        pack(&wait_counts(db, &days).await?)?,
    ])
}

fn pack<T: Serialize>(items: &[T]) -> Result<Vec<u8>> {
    postcard::to_allocvec(items).map_err(Error::internal)
}

async fn user_sums(
    db: &mut PgConnection,
    days: &Range<NaiveDate>,
    part: Part,
) -> Result<Vec<UserSum>> {
    let sums = sqlx::query_as!(
        UserSum,
        r#"select user_id as "user!", partition_id as "partition!", sum(runs)::bigint as "jobs!",
            sum(seconds)::bigint as "seconds!", unit as "unit: _"
        from (
            select day, user_id, partition_id, runs, (charged - refunded) * 60 as seconds, unit
            from daily_usage where $3::int = 1
            union all
            select day, user_id, partition_id, runs, core_seconds, null from daily_cores where $3 = 2) d
        where day >= $1 and day < $2 group by 1, 2, unit order by 1, 2, unit"#,
        days.start,
        days.end,
        part as i32
    );
    Ok(sums.fetch_all(db).await?)
}

async fn wait_counts(db: &mut PgConnection, days: &Range<NaiveDate>) -> Result<Vec<WaitCounts>> {
    let rows = sqlx::query!(
        r#"select partition_id, size_class, string_agg(seconds, '') as "seconds!" from daily_waits
        where day >= $1 and day < $2 group by 2, 1 order by 2, 1"#,
        days.start,
        days.end
    );
    let counts = rows.fetch(db).map_ok(|row| WaitCounts {
        partition: row.partition_id,
        size_class: row.size_class,
        steps: Tally::of(&row.seconds).steps(),
    });
    Ok(counts.try_collect().await?)
}

/// Lists the stored digests that differ from their days' sums, for the audit.
pub(crate) async fn differences(db: &mut PgConnection) -> Result<Vec<String>> {
    let stored = sqlx::query!(
        "select * from month_digests
        where month not in (select distinct date_trunc('month', day)::date from stale_days)
        order by month"
    );
    let mut differences = Vec::new();
    for row in stored.fetch_all(&mut *db).await? {
        if digest(db, row.month).await? != [row.charges, row.cores, row.waits] {
            differences.push(format!(
                "the month of {}: the reports' digest is not that of its days",
                row.month
            ));
        }
    }
    Ok(differences)
}
