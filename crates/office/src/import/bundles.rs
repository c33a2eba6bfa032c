//! Keeps a file's staged rows in a temporary table, thousands to a bundle: PostgreSQL's time goes
//! by the number of its rows, and hardly by their size.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use purser_ledger::ledger::report::RunReport;
use purser_platform::Result;
use sqlx::PgConnection;

use super::staged_row::{self, Source};

/// How many workers book in parallel. Each has its own projects, so none waits for another's locks.
pub(super) const LANES: usize = 3;
/// About 40,000 rows. An export is in order of submission, so these span a few days, and the
/// growing parts of the indexes stay in memory.
const BYTES_AT_A_TIME: usize = 6 << 20;

/// Rows of one cluster, for one lane.
#[derive(sqlx::FromRow)]
pub(super) struct Bundle {
    pub cluster: String,
    pub lane: i32,
    pub rows: Vec<u8>,
}

/// The bundles that are being filled.
#[derive(Default)]
pub(super) struct Open {
    by_cluster: BTreeMap<String, [Vec<u8>; LANES]>,
    bytes: usize,
}

impl Open {
    pub fn add(
        &mut self,
        cluster: String,
        report: RunReport,
        source: Source,
    ) -> postcard::Result<()> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&report.account);
        let rows = &mut self.by_cluster.entry(cluster).or_default()[hash as usize % LANES];
        let before = rows.len();
        staged_row::write(rows, report, source)?;
        self.bytes += rows.len() - before;
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= BYTES_AT_A_TIME
    }

    pub fn take(&mut self) -> Vec<Bundle> {
        let all = std::mem::take(self).by_cluster.into_iter().flat_map(|(cluster, lanes)| {
            (0..).zip(lanes).map(move |(lane, rows)| Bundle {
                cluster: cluster.clone(),
                lane,
                rows,
            })
        });
        all.filter(|bundle| !bundle.rows.is_empty()).collect()
    }
}

pub(super) async fn create_table(db: &mut PgConnection) -> Result<()> {
    let create = sqlx::raw_sql(
        "create temporary table staged_bundles (place serial primary key, cluster text, lane int, rows bytea);
        create index on staged_bundles (cluster, place);
        alter table staged_bundles alter rows set storage external",
    );
    create.execute(db).await?;
    Ok(())
}

pub(super) async fn store(db: &mut PgConnection, bundle: &Bundle) -> Result<()> {
    let insert =
        sqlx::query("insert into staged_bundles (cluster, lane, rows) values ($1, $2, $3)");
    insert.bind(&bundle.cluster).bind(bundle.lane).bind(&bundle.rows).execute(db).await?;
    Ok(())
}

/// The places of a cluster's bundles, or of all, in the file's order. They are read one by one,
/// because a cursor's snapshot would stop PostgreSQL from vacuuming what each hold leaves behind.
pub(super) async fn places(db: &mut PgConnection, cluster: Option<&str>) -> Result<Vec<i32>> {
    let select =
        "select place from staged_bundles where $1::text is null or cluster = $1 order by 1";
    Ok(sqlx::query_scalar(select).bind(cluster).fetch_all(db).await?)
}

pub(super) async fn read(db: &mut PgConnection, place: i32) -> Result<Bundle> {
    let select = sqlx::query_as("select cluster, lane, rows from staged_bundles where place = $1");
    Ok(select.bind(place).fetch_one(db).await?)
}

#[cfg(test)]
mod tests {
    use purser_domain::JobState;

    use super::*;

    #[test]
    fn each_row_comes_back_once_and_a_project_keeps_to_one_lane() {
        let (mut open, mut bundles, mut job) = (Open::default(), Vec::new(), 0);
        while bundles.len() <= 2 * LANES {
            job += 1;
            let (account, user) = (format!("project{}", job % 20), "u".repeat(1000));
            let report = RunReport { job, account, user, ..RunReport::default() };
            let source = Source { line: job as u64, state: JobState::Completed, elapsed: 1 };
            open.add(format!("cluster{}", job % 2), report, source).unwrap();
            if open.is_full() {
                bundles.extend(open.take());
            }
        }

        let (mut jobs, mut lanes) = (Vec::new(), BTreeMap::new());
        for bundle in &bundles {
            for row in staged_row::read_all(&bundle.rows).unwrap() {
                let report = row.report().unwrap();
                assert_eq!(row.source.line, report.job as u64);
                assert_eq!(bundle.cluster, format!("cluster{}", report.job % 2));
                assert_eq!(*lanes.entry(report.account).or_insert(bundle.lane), bundle.lane);
                jobs.push(report.job);
            }
        }
        jobs.sort_unstable();
        assert_eq!(jobs, Vec::from_iter(1..=job));
    }
}
