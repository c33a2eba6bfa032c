//! Loads what an experiment needs, and runs its simulations.

use std::sync::atomic::Ordering;

use chrono::Days;
use purser_domain::ClusterId;
use purser_domain::lab::{Comparison, Question};
use purser_platform::{Error, Portal, Result};
use purser_sim::Settings;
use purser_sim::machine::Cluster;
use purser_sim::site::Site;

use super::trial::{Conditions, Progress, Trial};
use super::workload::Workload;
use super::{change, compare, setup};

/// Today's queue has no outcome yet, so the simulation is checked on the days before it.
const DAYS_CHECKED: u64 = 7;
/// Limits backfill, because one pass over a whole long queue could not be stopped for minutes.
pub(super) const DEEPEST_BACKFILL: u32 = 5000;
const STRANDED_SHOWN: usize = 5;

pub(super) struct Bench {
    site: Site,
    workload: Workload,
    changed: (Cluster, Settings),
    limit_percent: Option<i64>,
    warnings: Vec<String>,
    /// What the simulation is checked on, if not on `workload`.
    recent: Option<(Site, Workload)>,
}

impl Bench {
    pub async fn load(portal: &Portal, cluster: ClusterId, question: &Question) -> Result<Self> {
        let days = question.from.zip(question.to);
        let mut site = setup::site(portal, cluster, days.is_some()).await?;
        let mut workload = match days {
            Some(days) => Workload::of_history(portal, cluster, &mut site, days).await?,
            None => Workload::of_queue(portal, cluster, &mut site).await?,
        };
        let mut recent = None;
        if days.is_none() {
            let (today, mut site) =
                (portal.today().await?, setup::site(portal, cluster, true).await?);
            let days = (today - Days::new(DAYS_CHECKED), today - Days::new(1));
            recent = match Workload::of_history(portal, cluster, &mut site, days).await {
                Err(Error::Conflict { .. } | Error::Invalid(_)) => None,
                workload => Some((site, workload?)),
            };
        }

        let (cluster, mut settings) = change::apply(question, &site)?;
        if let Some(group) = settings.fair_share.groups.get_mut("production")
            && group.users.is_empty()
            && group.accounts.is_empty()
        {
            group.accounts = production_projects(portal).await?;
            let note = "Production projects are those with an allocation in any category but startup and education.";
            workload.notes.push(note.to_owned());
        }
        for side in [&mut settings, &mut site.settings] {
            if !(1..=DEEPEST_BACKFILL).contains(&side.backfill.depth) {
                side.backfill.depth = DEEPEST_BACKFILL;
            }
        }
        let warnings = change::warnings(question, &settings, &site.names, &workload);
        Ok(Self {
            warnings,
            site,
            workload,
            changed: (cluster, settings),
            limit_percent: question.limit_percent,
            recent,
        })
    }

    /// Simulates the workload with and without the change. `None` if it was told to stop.
    pub fn run(mut self, progress: &Progress) -> Option<Comparison> {
        self.workload.sort();
        self.recent.iter_mut().for_each(|(_, workload)| workload.sort());
        let Self { site, workload, changed: (cluster, settings), limit_percent, recent, warnings } =
            &self;
        let checked = recent.as_ref().map_or(0, |(_, past)| past.jobs.len());
        progress.jobs.store(2 * workload.jobs.len() + checked, Ordering::Relaxed);

        let before = Trial::simulated(workload, &unchanged(site), progress)?;
        let changed =
            Conditions { cluster, settings, names: &site.names, limit_percent: *limit_percent };
        let after = Trial::simulated(workload, &changed, progress)?;
        let is_history = !workload.period.is_empty();
        let recorded = is_history.then(|| Trial::recorded(workload, &site.cluster));
        let fit = match recent {
            None => recorded.as_ref().map(|recorded| compare::fit(workload, recorded, &before)),
            Some((site, workload)) => {
                let simulated = Trial::simulated(workload, &unchanged(site), progress)?;
                Some(compare::fit(workload, &Trial::recorded(workload, &site.cluster), &simulated))
            }
        };
        let mut notes = workload.notes.clone();
        for (side, trial) in [("Before", &before), ("After", &after)] {
            notes.extend(
                trial.stranded(workload).take(STRANDED_SHOWN).map(|why| format!("{side}: {why}")),
            );
        }
        Some(Comparison {
            fit,
            warnings: warnings.clone(),
            notes,
            ignored: site.ignored.iter().cloned().collect(),
            ..compare::comparison(workload, &site.names, [&before, &after], recorded.as_ref())
        })
    }
}

fn unchanged(site: &Site) -> Conditions<'_> {
    Conditions {
        cluster: &site.cluster,
        settings: &site.settings,
        names: &site.names,
        limit_percent: None,
    }
}

async fn production_projects(portal: &Portal) -> Result<Vec<String>> {
    let names = sqlx::query_scalar!(
        "select distinct p.name from projects p join allocations a on a.project_id = p.id
        where category not in ('startup', 'education') order by 1"
    );
    Ok(names.fetch_all(&portal.db).await?)
}
