//! Works out what a rules file would change, without changing anything.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::amount::counted;
use purser_domain::calendar::moment;
use purser_domain::price::RateRow;
use purser_domain::{ClusterId, Minutes, ProjectId, Resource, Standing, Units};
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Power, Result, turns};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use super::replay::Replay;
use crate::ledger::books::{self, Allocation};
use crate::ledger::lapses::Lapses;
use crate::ledger::page_factors;
use crate::ledger::run_store::Stretch;
use crate::ledger::tariff::Tariff;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "RulesPreview")]
pub struct Preview {
    /// The units of the new rules, in which the amounts of `after` are counted.
    pub units: Units,
    /// The first day of the jobs in `projects`: that of last month, or of the last month with jobs.
    pub from: Option<NaiveDate>,
    pub projects: Vec<ProjectChange>,
    /// Booked jobs whose charge or unit would change.
    pub repriced_jobs: i64,
    /// Jobs that lack a fact which the rules need. Those that are booked keep their charge.
    pub unpriced_jobs: i64,
    pub repriced_storage_readings: i64,
    /// Allocations of which more or less would have lapsed by now.
    pub changed_lapses: i64,
    /// Whether any of these change what is booked, so that applying needs `reprice`.
    pub needs_repricing: bool,
    /// All of this, and whatever else deserves a look, in sentences.
    pub notes: Vec<String>,
}

/// A project's recent jobs, priced as if all of the new rules had been in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ProjectChange {
    pub project: String,
    pub jobs: i64,
    /// By unit.
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub before: BTreeMap<Resource, Minutes>,
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub after: BTreeMap<Resource, Minutes>,
    /// How many would have been refused, taken one after the other, and whose they were.
    pub refused: i64,
    pub refused_users: BTreeSet<String>,
}

/// A file, beside what is in force.
pub(super) struct Change {
    pub old: Arc<Rules>,
    pub new: Arc<Rules>,
    /// The file's rows that are marked `from_page`, which `new` lacks.
    pub page_rows: Vec<RateRow>,
    /// The earliest start of a run that may be booked differently.
    pub first_difference: Option<DateTime<Utc>>,
    /// The projects whose books it changes.
    pub repriced: BTreeSet<ProjectId>,
    pub preview: Preview,
}

pub async fn preview(portal: &Portal, actor: &Actor, text: &str) -> Result<Preview> {
    Ok(Change::of(portal, actor, text).await?.preview)
}

impl Change {
    pub async fn of(portal: &Portal, actor: &Actor, text: &str) -> Result<Self> {
        actor.require(Power::ConfigurePartitions)?;
        let (turn, text) = (turns::for_questions(portal, actor).await?, text.to_owned());
        let mut new = turn.run(move || super::parse(&text)).await??;
        let page_rows = new.rates.extract_if(.., |row| row.from_page).collect();
        let (old, new, now) = (portal.rules().await?, Arc::new(new), portal.now());
        let mut change = Self {
            first_difference: old.first_difference(&new),
            preview: Preview { units: new.units.clone(), ..Preview::default() },
            repriced: BTreeSet::new(),
            old,
            new,
            page_rows,
        };
        let db = &mut *portal.db.acquire().await?;
        change.check_units(db).await?;
        let projects = sqlx::query!("select id, name from projects").fetch_all(&mut *db).await?;
        let names =
            HashMap::from_iter(projects.iter().map(|row| (ProjectId(row.id), row.name.clone())));
        let tariffs = change.tariffs(db, &names).await?;
        let mut allocations =
            books::allocations_of(db, &Vec::from_iter(names.keys().copied())).await?;
        change.compare_runs(db, &tariffs).await?;
        change.compare_storage(db, &allocations).await?;
        change.compare_lapses(db, &mut allocations, now).await?;
        let terms = crate::ledger::funds::ProjectTerms::read_all(db).await?;
        (change.preview.from, change.preview.projects) =
            Replay::new(&change.new, now, allocations, terms).run(db, &tariffs, &names).await?;
        change.write_notes(db, now).await?;
        Ok(change)
    }

    /// Refuses to drop a unit, or to change its parts, while amounts are stored in it.
    pub async fn check_units(&self, db: &mut PgConnection) -> Result<()> {
        let used = sqlx::query_scalar!(
            r#"select resource as "unit!: Resource" from allocations union select resource from category_caps
            union select unit from reservation_blocks where unit is not null
            union select jsonb_object_keys(terms -> 'units') from requests
                where state in ('draft', 'submitted', 'changes_requested')
            union select unnest(array['cpu', 'gpu']) from requests
                where state in ('draft', 'submitted', 'changes_requested')
                    and coalesce(terms ->> 'cpu', terms ->> 'gpu') is not null"#
        );
        for unit in used.fetch_all(db).await? {
            let parts = self.old.units.parts(unit);
            let message = if !self.new.units.has(unit) {
                format!(
                    "The unit {unit} has allocations, caps or requests, so it has to stay. Put [units.{unit}] back, with parts = {parts}"
                )
            } else if self.new.units.parts(unit) != parts {
                format!(
                    "Amounts are stored in {unit}, so its parts are fixed. Write parts = {parts} under [units.{unit}], or define a new unit"
                )
            } else {
                continue;
            };
            return Err(Error::conflict("unit_in_use", "text", message));
        }
        Ok(())
    }

    /// Each cluster's tariff under the new rules.
    async fn tariffs(
        &mut self,
        db: &mut PgConnection,
        names: &HashMap<ProjectId, String>,
    ) -> Result<Vec<(ClusterId, Tariff)>> {
        let mut tariffs = Vec::new();
        for cluster in sqlx::query_scalar!("select id from clusters").fetch_all(&mut *db).await? {
            let mut tariff = Tariff::read_unlocked(db, cluster.into()).await?;
            let as_rules =
                |tariff: &Tariff| Rules { rates: tariff.page_rows().to_vec(), ..Rules::default() };
            let before = as_rules(&tariff);
            tariff.try_factors(page_factors::replaced(
                &tariff.cluster,
                tariff.factors(),
                &self.page_rows,
            ));
            self.first_difference = self
                .first_difference
                .into_iter()
                .chain(before.first_difference(&as_rules(&tariff)))
                .min();
            tariff.try_rules(self.new.clone(), names.clone());
            tariffs.push((cluster.into(), tariff));
        }
        let mut named = self.page_rows.iter().filter_map(|row| row.cluster.as_ref());
        match named.find(|name| tariffs.iter().all(|known| known.1.cluster != **name)) {
            Some(name) => Err(Error::invalid(
                "text",
                format!(
                    "A rate with from_page names the cluster {name}, which the portal does not have. Remove from_page from it, or connect the cluster first"
                ),
            )),
            None => Ok(tariffs),
        }
    }

    async fn compare_runs(
        &mut self,
        db: &mut PgConnection,
        tariffs: &[(ClusterId, Tariff)],
    ) -> Result<()> {
        let Some(starts_at) = self.first_difference else { return Ok(()) };
        for (cluster_id, tariff) in tariffs {
            let mut stretch = Stretch {
                cluster_id: *cluster_id,
                project_id: None,
                starts_at,
                after_run: 0,
                ends_at: None,
            };
            while let runs @ [_, ..] = &stretch.next(db).await?[..] {
                for run in runs.iter().filter(|run| tariff.has_partition(run.party.partition)) {
                    let (rate, booked) = (run.rate(tariff), run.booking);
                    let Some(charge) = run.facts.charge(run.key.started_at, &rate) else {
                        self.preview.unpriced_jobs += 1;
                        continue;
                    };
                    let is_moved = rate.resource != run.unit(tariff) && charge > Minutes::ZERO;
                    if booked.standing == Standing::Booked && (charge != booked.charged || is_moved)
                    {
                        self.preview.repriced_jobs += 1;
                        self.repriced.insert(run.party.project);
                    }
                }
            }
        }
        Ok(())
    }

    pub fn changes_storage(&self) -> bool {
        let [old, new] = [&self.old, &self.new].map(|rules| (&rules.storage_rates, rules.calendar));
        old != new
    }

    async fn compare_storage(
        &mut self,
        db: &mut PgConnection,
        allocations: &[Allocation],
    ) -> Result<()> {
        if !self.changes_storage() {
            return Ok(());
        }
        for own in allocations.chunk_by(|a, b| a.project_id == b.project_id) {
            let project = own[0].project_id;
            for reading in
                crate::ledger::storage_booking::readings(db, project, NaiveDate::default()).await?
            {
                let (allocation, charge) = reading.due(&self.new, own.iter());
                if reading.allocation.is_some()
                    && (charge != reading.charged
                        || (allocation != reading.allocation && charge > Minutes::ZERO))
                {
                    self.preview.repriced_storage_readings += 1;
                    self.repriced.insert(project);
                }
            }
        }
        Ok(())
    }

    /// Leaves the allocations with the lapses that the new rules would give them.
    async fn compare_lapses(
        &mut self,
        db: &mut PgConnection,
        allocations: &mut [Allocation],
        now: DateTime<Utc>,
    ) -> Result<()> {
        for allocation in allocations {
            let award = allocation.award();
            if self.old.schedule_for(&award) == self.new.schedule_for(&award)
                && self.old.calendar == self.new.calendar
            {
                continue;
            }
            let differences = Lapses::read(db, &self.new, allocation)
                .await?
                .differences(self.new.calendar.day(now));
            let more: Minutes = differences.values().copied().sum();
            if !differences.is_empty() {
                self.preview.changed_lapses += 1;
                self.repriced.insert(allocation.project_id);
                (allocation.lapsed, allocation.credit) =
                    (allocation.lapsed + more, allocation.credit - more);
            }
        }
        Ok(())
    }

    /// Whether the agent would do something that no admin has seen yet.
    pub fn asks_more_of_slurm(&self) -> bool {
        let [old, new] = [&self.old, &self.new].map(|rules| {
            let steps = rules.ladders.iter().flat_map(|ladder| &ladder.steps);
            BTreeSet::from_iter(steps.flat_map(|step| step.qos.iter().chain(&step.open)))
        });
        !new.is_subset(&old)
            || (self.new.fair_share.is_some() && self.new.fair_share != self.old.fair_share)
    }

    async fn write_notes(&mut self, db: &mut PgConnection, now: DateTime<Utc>) -> Result<()> {
        let Preview {
            repriced_jobs, unpriced_jobs, repriced_storage_readings, changed_lapses, ..
        } = self.preview;
        let mut notes = Vec::new();
        let mut note = |applies: bool, note: String| notes.extend(applies.then_some(note));
        note(
            repriced_jobs > 0,
            format!("The charge of {} would change.", counted(repriced_jobs, "booked job")),
        );
        note(
            repriced_storage_readings > 0,
            format!(
                "The charge of {} would change.",
                counted(repriced_storage_readings, "storage reading")
            ),
        );
        note(
            changed_lapses > 0,
            format!("What has lapsed would change for {}.", counted(changed_lapses, "allocation")),
        );
        note(
            unpriced_jobs > 0,
            format!(
                "{} cannot be priced by these rules, for lack of AllocTRES. Booked ones keep their charge until they are imported again with that column.",
                counted(unpriced_jobs, "stored job")
            ),
        );
        note(
            self.old.calendar != self.new.calendar,
            format!(
                "Days change from {} to {}, and daily sums and reports are rebuilt in the background. Stored periods keep their instants: one that ends tonight will read as ending on {}.",
                self.old.calendar.0,
                self.new.calendar.0,
                moment(self.old.calendar.end_of(self.old.calendar.day(now)), self.new.calendar.0)
            ),
        );
        note(
            self.new.is_without_balances && !self.old.is_without_balances,
            "No job will be refused for its balance any more.".to_owned(),
        );
        note(self.asks_more_of_slurm(), "The agent sets no share or QOS until an admin has seen the difference under Rules and agreed.".to_owned());
        let rebilled = self.rebilled_months(db).await?;
        notes.extend((!rebilled.is_empty()).then(|| format!("The prices, fees or days of closed bills would change, for {}. The difference would go on the next bills.", rebilled.join(", "))));
        notes.extend(self.unknown_names(db).await?);
        notes.extend(self.unseen_resources(db).await?);
        self.preview.needs_repricing = !(self.repriced.is_empty() && rebilled.is_empty());
        self.preview.notes = notes;
        Ok(())
    }

    async fn rebilled_months(&self, db: &mut PgConnection) -> Result<Vec<String>> {
        let closed = sqlx::query_scalar!("select month from closed_months order by month")
            .fetch_all(db)
            .await?;
        let changed = closed
            .into_iter()
            .map(purser_domain::Month::from)
            .filter(|month| !self.old.bills_alike(&self.new, *month));
        Ok(changed.map(|month| month.name()).collect())
    }

    /// A misspelt resource would weigh nothing.
    async fn unseen_resources(&self, db: &mut PgConnection) -> Result<Vec<String>> {
        let weighed = self
            .new
            .rates
            .iter()
            .flat_map(|row| row.per_hour.iter().flat_map(|weights| weights.keys()));
        let named = BTreeSet::from_iter(
            weighed.filter(|name| name.contains('/') && *name != "gres/gpu").cloned(),
        );
        let unseen = sqlx::query_scalar!(
            r#"with recent as (select lower(segments::text) as listed from runs where cardinality($1::text[]) > 0 order by id desc limit 50000)
            select name as "name!" from unnest($1) name
            where exists (select from recent) and not exists (select from recent where strpos(listed, name || '=') > 0)"#,
            &Vec::from_iter(named)
        );
        let unseen = unseen.fetch_all(db).await?.into_iter();
        Ok(unseen.map(|name| format!("No recent job had {name} in its AllocTRES. Check its spelling, and AccountingStorageTRES.")).collect())
    }

    /// A name may be one that is yet to come, so it is only pointed out.
    async fn unknown_names(&self, db: &mut PgConnection) -> Result<Vec<String>> {
        let rules = &self.new;
        let scopes = || {
            rules
                .schedules
                .iter()
                .map(|one| &one.scope)
                .chain(rules.ladders.iter().map(|one| &one.scope))
        };
        let steps = rules.ladders.iter().flat_map(|ladder| &ladder.steps);
        let rates = || rules.rates.iter();
        let named: [(&str, Vec<&String>); 6] = [
            ("cluster", rates().flat_map(|row| &row.cluster).collect()),
            ("partition", rates().flat_map(|row| &row.partition).collect()),
            (
                "QOS",
                rates()
                    .flat_map(|row| &row.qos)
                    .chain(
                        steps.flat_map(|step| step.qos.iter().chain(&step.open).chain(&step.close)),
                    )
                    .collect(),
            ),
            (
                "project",
                rates()
                    .flat_map(|row| &row.account)
                    .chain(scopes().flat_map(|scope| &scope.account))
                    .collect(),
            ),
            ("category", scopes().flat_map(|scope| &scope.category).collect()),
            ("file system", rules.storage_rates.iter().flat_map(|row| &row.file_system).collect()),
        ];
        let (kinds, names): (Vec<&str>, Vec<&str>) = named
            .iter()
            .flat_map(|(kind, names)| names.iter().map(|name| (*kind, name.as_str())))
            .unzip();
        let unknown = sqlx::query!(
            r#"with known (kind, name) as (
                select 'cluster', name from clusters union all select 'partition', name from partitions
                union all select 'project', name from projects union all select 'category', name from categories
                union all select 'file system', name from file_systems
                union all select 'QOS', it ->> 'name' from snapshots, jsonb_array_elements(content) it where part = 'qos')
            select kind as "kind!", name as "name!" from (
                select * from unnest($1::text[], $2::text[]) n (kind, name) where kind in (select kind from known)
                except select * from known) unknown order by 1, 2"#,
            &kinds as _,
            &names as _
        );
        let unknown = unknown.fetch_all(db).await?.into_iter();
        Ok(unknown
            .map(|row| {
                format!("The portal knows no {} {}. Check its spelling.", row.kind, row.name)
            })
            .collect())
    }
}
