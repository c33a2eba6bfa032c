//! Keeps a pseudonymised name from coming back with Slurm's history.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use purser_domain::snapshot::QueuedJob;
use purser_platform::Result;
use sqlx::PgPool;

use crate::ledger::report::RunReport;

/// For each name, its pseudonyms and until when they had it, oldest first.
struct FormerNames(HashMap<String, Vec<(DateTime<Utc>, String)>>);

impl FormerNames {
    async fn among(db: &PgPool, names: HashSet<&str>) -> Result<Self> {
        let found = sqlx::query!(
            r#"select told as "name!", until, u.name as pseudonym from unnest($1::text[]) told
            join former_names on hash = sha256(convert_to(told, 'UTF8'))
                or hash = sha256(convert_to(lower(told), 'UTF8'))
                    and not exists (select from users where name = told and is_second_spelling)
            join users u on u.id = user_id order by until"#,
            &Vec::from_iter(names) as _
        );
        let mut all = HashMap::<_, Vec<_>>::new();
        for row in found.fetch_all(db).await? {
            all.entry(row.name).or_default().push((row.until, row.pseudonym));
        }
        Ok(Self(all))
    }

    fn pseudonym(&self, name: &str, time: DateTime<Utc>) -> Option<String> {
        Some(self.0.get(name)?.iter().find(|(until, _)| time < *until)?.1.clone())
    }
}

pub async fn disguise_runs(db: &PgPool, reports: &mut [RunReport]) -> Result<()> {
    let names = HashSet::<&str>::from_iter(reports.iter().map(|report| &*report.user));
    let former = FormerNames::among(db, names).await?;
    for report in reports {
        if let Some(pseudonym) = former.pseudonym(&report.user, report.started_at) {
            (report.user, report.facts.details.name) = (pseudonym, None);
        }
    }
    Ok(())
}

pub async fn disguise_queue(db: &PgPool, jobs: &[QueuedJob]) -> Result<Vec<QueuedJob>> {
    let former = FormerNames::among(db, jobs.iter().map(|job| &*job.user).collect()).await?;
    let disguised = jobs.iter().map(|job| match former.pseudonym(&job.user, job.submitted_at) {
        Some(user) => QueuedJob { user, name: None, ..job.clone() },
        None => job.clone(),
    });
    Ok(disguised.collect())
}
