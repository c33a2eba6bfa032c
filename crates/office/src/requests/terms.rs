//! The terms of a request: what it asks for, with their checks and defaults.

use std::collections::BTreeMap;

use chrono::{DateTime, Months, Utc};
use purser_domain::amount::grouped;
use purser_domain::calendar::date;
use purser_domain::membership::is_plain_name;
use purser_domain::request::RequestKind;
use purser_domain::{AllocationId, Denomination, Minutes, ProjectId, Resource};
use purser_ledger::ledger::allocate::require_spendable;
use purser_ledger::ledger::categories::{MAX_STORAGE_GIB, SiteRules};
use purser_platform::checks::Checks;
use purser_platform::rules::{self, Rules};
use purser_platform::{Actor, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

const MAX_JUSTIFICATION_CHARS: usize = 20_000;
const MAX_YEARS: u32 = 10;
const MAX_PROJECT_NAME_CHARS: usize = 64;

/// What a request asks for. Each kind uses some of these fields, and a draft may lack any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    /// The Slurm account: a new one for `project`, and an existing one for `allocation`.
    pub project: Option<String>,
    /// Of a new project.
    pub title: Option<String>,
    /// Who funds the work. An award records it with the project.
    pub funder: Option<String>,
    pub grant_number: Option<String>,
    /// The one that is supplemented, extended, renewed, reported on or transferred from.
    pub allocation: Option<AllocationId>,
    /// Of a supplement or a transfer, in the allocation's resource.
    pub amount: Option<Minutes>,
    /// The project whose current allocation gets a transfer.
    pub to_project: Option<String>,
    /// A renewal keeps the old one by default.
    pub category: Option<String>,
    /// Today by default. A renewal starts when the old period ends.
    pub starts_at: Option<DateTime<Utc>>,
    /// The first moment that is not covered: a year after the start by default.
    pub ends_at: Option<DateTime<Utc>>,
    pub cpu: Option<Minutes>,
    pub gpu: Option<Minutes>,
    /// The amounts in the centre's own units, by the unit's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub units: BTreeMap<Resource, Minutes>,
    /// GiB for the whole period: the site's default, or 0 for none.
    pub storage_gib: Option<i64>,
    /// In a progress report, the report.
    pub justification: String,
}

/// The allocation that a request is about.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    pub id: AllocationId,
    pub project_id: ProjectId,
    pub project: String,
    pub resource: Resource,
    pub category: String,
    pub ends_at: DateTime<Utc>,
    pub is_for_owned_nodes: bool,
}

impl Subject {
    pub async fn read(db: &mut PgConnection, id: AllocationId) -> Result<Self> {
        let subject = sqlx::query_as!(
            Self,
            r#"select a.id, project_id, p.name as project, resource as "resource: _", category, ends_at,
                owned_nodes_id is not null as "is_for_owned_nodes!"
            from allocations a join projects p on p.id = project_id where a.id = $1 and not cancelled"#,
            id.0
        );
        subject.fetch_optional(db).await?.ok_or(Error::NotFound("allocation"))
    }
}

impl Terms {
    pub fn period(&self) -> Option<std::ops::Range<DateTime<Utc>>> {
        Some(self.starts_at?..self.ends_at?)
    }

    /// What an award asks for of each resource, storage last.
    pub fn amounts(&self) -> Vec<(Resource, Minutes)> {
        let minutes = self.period().map_or(0, |period| (period.end - period.start).num_minutes());
        let storage = self.storage_gib.map(|gib| Minutes(gib.saturating_mul(minutes)));
        let own = self.units.iter().map(|(unit, amount)| (*unit, Some(*amount)));
        let amounts = [(Resource::Cpu, self.cpu), (Resource::Gpu, self.gpu)]
            .into_iter()
            .chain(own)
            .chain([(Resource::Storage, storage)]);
        amounts
            .filter_map(|(resource, amount)| {
                Some((resource, amount.filter(|amount| amount.0 > 0)?))
            })
            .collect()
    }

    /// `1,000 hours of CPU, 500 GiB`. `resource` is that of the allocation that it names, and
    /// where that is storage, `one_gib` is what a GiB stands for.
    pub fn summary(
        &self,
        rules: &Rules,
        kind: RequestKind,
        resource: Option<Resource>,
        one_gib: Option<Minutes>,
    ) -> String {
        let of = |amount: Option<Minutes>, resource: Resource| {
            amount
                .filter(|amount| amount.0 > 0)
                .map(|amount| rules.units.amount_of(amount, resource))
        };
        let parts = [
            match one_gib {
                Some(one) => self.amount.map(|amount| Denomination::Gib(one).short(amount)),
                None => of(self.amount, resource.unwrap_or(Resource::Cpu)),
            },
            of(self.cpu, Resource::Cpu),
            of(self.gpu, Resource::Gpu),
            self.units
                .iter()
                .filter_map(|(unit, amount)| of(Some(*amount), *unit))
                .reduce(|all, one| format!("{all}, {one}")),
            self.storage_gib.filter(|gib| *gib > 0).map(|gib| format!("{} GiB", grouped(gib))),
            (self.ends_at.filter(|_| kind == RequestKind::Extension))
                .map(|end| format!("until {}", date(rules.calendar.last_day(end)))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Refuses what even a draft cannot hold, and finds the project, which the actor must lead.
    pub(super) async fn admit(
        &mut self,
        db: &mut PgConnection,
        actor: &Actor,
        kind: RequestKind,
    ) -> Result<Option<ProjectId>> {
        self.tidy();
        let project = match kind {
            RequestKind::Project if actor.is_person() => None,
            RequestKind::Project => {
                return Err(Error::Forbidden("Only a person can ask for this."));
            }
            RequestKind::Allocation => {
                let name = self.project.as_ref();
                let name = name.ok_or_else(|| Error::invalid("project", "Choose a project"))?;
                let id = sqlx::query_scalar!("select id from projects where name = $1", name);
                let id =
                    id.fetch_optional(&mut *db).await?.ok_or(Error::NotFound("project"))?.into();
                actor.require_sight(id, "project")?;
                Some(id)
            }
            _ => {
                let missing = || Error::invalid("allocation", "Choose an allocation");
                let subject = Subject::read(&mut *db, self.allocation.ok_or_else(missing)?).await?;
                actor.require_sight(subject.project_id, "allocation")?;
                if subject.is_for_owned_nodes {
                    actor.require_lead(subject.project_id)?;
                    return Err(Error::invalid(
                        "allocation",
                        purser_ledger::ledger::credit::TIED_TO_NODES,
                    ));
                }
                if kind == RequestKind::Renewal {
                    self.give_amount_to(subject.resource);
                }
                self.project = Some(subject.project);
                Some(subject.project_id)
            }
        };
        project.map_or(Ok(()), |project| actor.require_lead(project))?;
        self.check_bounds(kind)?;
        let rules = rules::current(db).await?;
        for (unit, amount) in [(Resource::Cpu, self.cpu), (Resource::Gpu, self.gpu)] {
            if amount.is_some() {
                require_spendable(&rules, unit.as_str(), unit)?;
            }
        }
        for unit in self.units.keys() {
            let remedy =
                format!("{unit} is not one of the centre's own units. Remove it from units");
            Checks::default()
                .that(matches!(unit, Resource::Own(_)) && rules.units.has(*unit), "units", remedy)
                .finish()?;
        }
        Ok(project)
    }

    /// In a renewal, `amount` is that of the renewed allocation's resource.
    fn give_amount_to(&mut self, resource: Resource) {
        match resource {
            Resource::Cpu if self.cpu.is_none() => self.cpu = self.amount.take(),
            Resource::Gpu if self.gpu.is_none() => self.gpu = self.amount.take(),
            Resource::Own(_) if !self.units.contains_key(&resource) => {
                self.units.extend(self.amount.take().map(|amount| (resource, amount)))
            }
            _ => {}
        }
    }

    fn tidy(&mut self) {
        for name in [&mut self.project, &mut self.to_project, &mut self.category] {
            *name =
                name.take().map(|text| text.trim().to_lowercase()).filter(|text| !text.is_empty());
        }
        for text in [&mut self.title, &mut self.funder, &mut self.grant_number] {
            *text = text.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        }
        self.justification = self.justification.trim().replace("\r\n", "\n");
    }

    fn check_bounds(&self, kind: RequestKind) -> Result<()> {
        let mut checks = Checks::default();
        let is_award = kind.is_award();
        let moves_amount = matches!(kind, RequestKind::Supplement | RequestKind::Transfer);
        for (field, is_given, is_used) in [
            ("title", self.title.is_some(), kind == RequestKind::Project),
            ("funder", self.funder.is_some(), is_award),
            ("grant_number", self.grant_number.is_some(), is_award),
            ("allocation", self.allocation.is_some(), kind.names_allocation()),
            ("amount", self.amount.is_some(), moves_amount || kind == RequestKind::ProgressReport),
            ("to_project", self.to_project.is_some(), kind == RequestKind::Transfer),
            ("category", self.category.is_some(), is_award),
            ("starts_at", self.starts_at.is_some(), is_award),
            ("ends_at", self.ends_at.is_some(), is_award || kind == RequestKind::Extension),
            ("cpu", self.cpu.is_some(), is_award),
            ("gpu", self.gpu.is_some(), is_award),
            ("units", !self.units.is_empty(), is_award),
            ("storage_gib", self.storage_gib.is_some(), is_award),
        ] {
            let remedy =
                format!("Remove {field}, which a request of the kind {kind} does not have");
            checks.that(is_used || !is_given, field, remedy);
        }
        for (field, text) in [
            ("project", &self.project),
            ("title", &self.title),
            ("funder", &self.funder),
            ("grant_number", &self.grant_number),
            ("to_project", &self.to_project),
            ("category", &self.category),
        ] {
            text.iter().for_each(|text| _ = checks.text(field, text));
        }
        for (field, time) in [("starts_at", self.starts_at), ("ends_at", self.ends_at)] {
            time.into_iter().for_each(|time| _ = checks.time(field, time));
        }
        for (field, amount) in [("amount", self.amount), ("cpu", self.cpu), ("gpu", self.gpu)] {
            amount.into_iter().for_each(|amount| _ = checks.amount(field, amount));
        }
        self.units
            .iter()
            .for_each(|(unit, amount)| _ = checks.amount(&format!("units.{unit}"), *amount));
        let too_long =
            format!("Shorten the text to {} characters", grouped(MAX_JUSTIFICATION_CHARS as i64));
        checks
            .within("storage_gib", self.storage_gib.unwrap_or(0), 0..=MAX_STORAGE_GIB)
            .that(
                self.justification.chars().count() <= MAX_JUSTIFICATION_CHARS,
                "justification",
                too_long,
            )
            .finish()
    }

    /// Fills in the defaults before submission, and refuses terms that still lack something.
    pub(super) async fn complete(
        &mut self,
        db: &mut PgConnection,
        kind: RequestKind,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let mut checks = Checks::default();
        match kind {
            RequestKind::Project => {
                let is_fit = self.project.as_deref().is_some_and(|name| {
                    is_plain_name(name)
                        && !name.contains('@')
                        && name.len() <= MAX_PROJECT_NAME_CHARS
                });
                let remedy = format!(
                    "Enter a short name of up to {MAX_PROJECT_NAME_CHARS} letters, digits and \
                    hyphens, such as ocean-waves"
                );
                checks.that(is_fit, "project", remedy);
                checks.that(self.title.is_some(), "title", "Enter a title");
            }
            RequestKind::Supplement | RequestKind::Transfer => {
                checks.that(self.amount.is_some(), "amount", "Enter an amount");
                let has_taker = kind == RequestKind::Supplement || self.to_project.is_some();
                checks.that(has_taker, "to_project", "Enter the project that gets the credit");
            }
            RequestKind::Extension => {
                checks.that(self.ends_at.is_some(), "ends_at", "Enter the new last day");
            }
            RequestKind::Renewal | RequestKind::Allocation | RequestKind::ProgressReport => {}
        }
        if kind.is_award() {
            self.complete_award(db, kind, now, &mut checks).await?;
        }
        if let Some(ends_at) = self.ends_at {
            let latest = self.starts_at.unwrap_or(now) + Months::new(12 * MAX_YEARS);
            checks.that(ends_at > now, "ends_at", "Enter a last day that has not passed");
            checks.that(ends_at <= latest, "ends_at", format!("Ask for {MAX_YEARS} years at most"));
        }
        let remedy = match kind {
            RequestKind::ProgressReport => "Say what has been done so far",
            _ => "Say what it is needed for",
        };
        checks.that(!self.justification.is_empty(), "justification", remedy).finish()
    }

    async fn complete_award(
        &mut self,
        db: &mut PgConnection,
        kind: RequestKind,
        now: DateTime<Utc>,
        checks: &mut Checks,
    ) -> Result<()> {
        if let Some(id) = self.allocation {
            let old = Subject::read(db, id).await?;
            self.starts_at = Some(old.ends_at);
            self.category.get_or_insert(old.category);
        }
        let rules = rules::current(db).await?;
        let starts_at =
            *self.starts_at.get_or_insert(rules.calendar.midnight(rules.calendar.day(now)));
        let ends_at = *self.ends_at.get_or_insert(rules.calendar.months_later(starts_at, 12));
        let has_compute = self.cpu.or(self.gpu).is_some() || !self.units.is_empty();
        if self.storage_gib.is_none() {
            let has_storage = sqlx::query_scalar!(
                r#"select exists (
                    select from allocations join projects p on p.id = project_id
                    where p.name = $1 and resource = 'storage' and starts_at < $3 and ends_at > $2
                        and not cancelled)
                    as "it!""#,
                self.project,
                starts_at,
                ends_at
            );
            let is_due = has_compute && !has_storage.fetch_one(&mut *db).await?;
            self.storage_gib =
                Some(if is_due { SiteRules::read(db).await?.storage_gib } else { 0 });
        }
        let adds_storage = kind == RequestKind::Allocation && self.storage_gib > Some(0);
        let (field, remedy) = match rules.charged_units().first() {
            Some(unit @ Resource::Own(_)) => (
                format!("units.{unit}"),
                "Enter an amount for jobs. Storage is only granted beside one",
            ),
            _ => ("cpu".to_owned(), "Enter CPU or GPU hours. Storage is only granted beside them"),
        };
        checks
            .that(has_compute || adds_storage, &field, remedy)
            .that(self.category.is_some(), "category", "Choose a category")
            .that(starts_at < ends_at, "ends_at", "Enter an end after the start");
        Ok(())
    }
}
