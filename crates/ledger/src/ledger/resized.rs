//! Makes one run of the rows of a resized job.
//!
//! Newer Slurm starts each row where the one before ended, so the rows have different keys. They
//! can be told in any order: a later row that was booked by itself is joined to its run as soon as
//! the row ahead of it is known.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purser_domain::run::RunFacts;
use purser_domain::{ClusterId, Minutes, RunId};
use purser_platform::bulk::column;
use purser_platform::{Actor, Portal, Result};
use sqlx::PgConnection;

use super::batch::{Batch, MAX_RUNS};
use super::books::Books;
use super::report::RunReport;
use super::run::{Party, Run, RunKey};
use super::run_store;
use super::tariff::Tariff;
use super::tellings::Tellings;

const JOINED: &str = "Joined the parts of a resized job";

/// From the key of a later row to that of an earlier row of its run.
#[derive(Default)]
pub(super) struct Resizes(HashMap<RunKey, RunKey>);

impl Resizes {
    /// Links the rows that follow this run's resizes to it, and returns their keys.
    fn note(&mut self, key: RunKey, facts: &RunFacts) -> Vec<RunKey> {
        let later = facts.resizes(key.started_at).filter(|start| *start > key.started_at);
        let later: Vec<RunKey> = later.map(|started_at| RunKey { started_at, ..key }).collect();
        self.0.extend(later.iter().map(|part| (*part, key)));
        later
    }

    pub fn of(reports: &[RunReport]) -> Self {
        let mut resizes = Self::default();
        reports.iter().for_each(|report| _ = resizes.note(report.key(), &report.facts));
        resizes
    }

    /// The key of the run that a row belongs to.
    pub fn run_of(&self, mut key: RunKey) -> RunKey {
        while let Some(earlier) = self.0.get(&key) {
            key = *earlier;
        }
        key
    }

    /// Loads the stored runs for these keys, with their earlier and later parts. Also returns at
    /// least as many new ids as there are unknown runs.
    pub async fn find_runs(
        &mut self,
        db: &mut PgConnection,
        cluster: ClusterId,
        mut keys: Vec<RunKey>,
    ) -> Result<(BTreeMap<RunKey, Box<Run>>, Vec<RunId>)> {
        let (mut runs, mut new_ids, mut sought) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        keys.extend(self.0.keys());
        loop {
            keys.retain(|key| sought.insert(*key));
            if keys.is_empty() {
                return Ok((runs, new_ids));
            }
            let (found, ids) = run_store::find(db, cluster, &keys).await?;
            keys = found.iter().flat_map(|run| self.note(run.key, &run.facts)).collect();
            runs.extend(found.into_iter().map(|run| (run.key, Box::new(run))));
            new_ids.extend(ids);
        }
    }
}

/// Moves all that is known of `part`, and so all that is booked for it, to `run`.
pub(super) fn join(
    run: &mut Run,
    mut part: Run,
    books: &mut Books,
    tariff: &Tariff,
    tellings: &mut Tellings,
) {
    for (source, mut told) in tellings.take(&part) {
        told.facts.count_from(part.key.started_at, &run.facts, run.key.started_at);
        tellings.note(run, source, || told);
    }
    let (mut facts, refund) = (part.facts.clone(), part.refund_granted);
    part.update(books, tariff, JOINED, |part| {
        (part.facts, part.refund_granted) = (RunFacts::default(), Minutes::ZERO);
    });
    facts.count_from(part.key.started_at, &run.facts, run.key.started_at);
    run.update(books, tariff, JOINED, |run| {
        if facts.has_last_row() {
            run.party = part.party;
        }
        run.facts.merge(facts);
        run.refund_granted += refund;
    });
}

/// Deletes the part of each (part, run) pair, and redirects links from the part to the run.
pub(super) async fn delete_joined(db: &mut PgConnection, pairs: &[(RunId, RunId)]) -> Result<()> {
    if !pairs.is_empty() {
        sqlx::query!(
            "with pairs as (select * from unnest($1::bigint[], $2::bigint[]) p (id, run_id)),
            led_on as (update joined_runs j set run_id = p.run_id from pairs p where j.run_id = p.id),
            noted as (insert into joined_runs table pairs)
            delete from runs where id = any($1)",
            &column(pairs, |pair| pair.0.0),
            &column(pairs, |pair| pair.1.0)
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

/// Books again the runs that a migration has listed, as if each were told with nothing new.
pub async fn mend_listed(portal: &Portal) -> Result<()> {
    loop {
        let listed = sqlx::query!(
            r#"select run_id, cluster_id as "cluster?: ClusterId"
            from runs_to_mend left join runs on id = run_id order by cluster_id, run_id limit $1"#,
            MAX_RUNS as i64
        );
        let mut listed = listed.fetch_all(&portal.db).await?;
        let Some(cluster) = listed.first().map(|row| row.cluster) else { return Ok(()) };
        listed.retain(|row| row.cluster == cluster);
        let ids = column(&listed, |row| row.run_id);
        if let Some(cluster) = cluster {
            let runs = run_store::load(&mut *portal.db.acquire().await?, &ids).await?;
            let parties: Vec<Party> = column(&runs, |run| run.party);
            let reports = column(&runs, |run| RunReport {
                job: run.key.job,
                started_at: run.key.started_at,
                ..RunReport::default()
            });
            let (actor, now) = (Actor::system().id, portal.now());
            Batch { portal, cluster, actor, now, reports: &reports }
                .write(&portal.db, &parties)
                .await?
                .commit(portal)
                .await?;
        }
        sqlx::query!("delete from runs_to_mend where run_id = any($1)", &ids)
            .execute(&portal.db)
            .await?;
    }
}
