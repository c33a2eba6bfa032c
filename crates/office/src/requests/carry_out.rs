//! Books what a request asks for, through the ledger's own use cases. Submitting rehearses this
//! and approving commits it, so a form refuses exactly what the ledger would.

use chrono::{DateTime, Utc};
use purser_domain::amount::grouped;
use purser_domain::calendar::date;
use purser_domain::request::RequestKind;
use purser_domain::{AllocationId, FieldError, Minutes, ProjectId, Resource, UserId};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::amend::Amendment;
use purser_ledger::ledger::books::{Allocation, Books};
use purser_ledger::ledger::categories::Category;
use purser_ledger::ledger::credit::Movement;
use purser_ledger::ledger::{allocate, amend, credit};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Result, rules};

use super::terms::{Subject, Terms};

pub(super) struct Booking<'a> {
    pub kind: RequestKind,
    pub terms: &'a Terms,
    pub requester: UserId,
    pub manager: &'a Actor,
    pub now: DateTime<Utc>,
    /// The reason that the ledger's entries carry.
    pub reason: String,
}

pub(super) struct Booked {
    pub project: ProjectId,
    pub allocations: Vec<AllocationId>,
    /// Sentences about effects that the terms do not show.
    pub remarks: Vec<String>,
}

/// Unwraps a field of submitted terms, which have every field that their kind uses.
fn given<T>(field: Option<T>) -> Result<T> {
    field.ok_or_else(|| Error::internal("a submitted request lacks a field"))
}

impl Booking<'_> {
    pub async fn book(&self, tx: &mut Tx) -> Result<Booked> {
        if self.kind.is_award() {
            return self.award(tx).await;
        }
        let subject = Subject::read(tx, given(self.terms.allocation)?).await?;
        let mut booked =
            Booked { project: subject.project_id, allocations: vec![subject.id], remarks: vec![] };
        if self.kind != RequestKind::Extension && subject.ends_at <= self.now {
            let message = "This allocation has ended. Ask for an extension or a renewal instead";
            return Err(Error::conflict("allocation_ended", "allocation", message.to_owned()));
        }
        match self.kind {
            RequestKind::Extension => self.extend(tx, &subject, &mut booked).await?,
            RequestKind::ProgressReport => self.release(tx, &subject, &mut booked).await?,
            RequestKind::Transfer => {
                let (to, amount) = (self.taker(tx, &subject).await?, given(self.terms.amount)?);
                credit::transfer_in(
                    tx,
                    self.manager,
                    self.now,
                    (subject.id, to),
                    &self.movement(amount),
                )
                .await?;
                booked.allocations.push(to);
            }
            _ => self.grant(tx, subject.id, given(self.terms.amount)?).await?,
        }
        Ok(booked)
    }

    fn movement(&self, amount: Minutes) -> Movement {
        Movement { amount, reason: self.reason.clone(), retry_key: None }
    }

    async fn grant(&self, tx: &mut Tx, to: AllocationId, amount: Minutes) -> Result<()> {
        credit::adjust_grants(tx, self.manager, self.now, to, &self.movement(amount), amount).await
    }

    /// Locks the project and lists its allocations: storage last, as it must lie within the others.
    async fn allocations_of(&self, tx: &mut Tx, project: ProjectId) -> Result<Vec<Allocation>> {
        let books = Books::open(tx, self.manager.id, self.now, &[project]).await?;
        let mut all: Vec<_> = books
            .allocations_of(project)
            .filter(|own| own.owned_nodes_id.is_none())
            .cloned()
            .collect();
        all.sort_by_key(|allocation| allocation.resource);
        Ok(all)
    }

    async fn award(&self, tx: &mut Tx) -> Result<Booked> {
        let (terms, name) = (self.terms, given(self.terms.project.as_deref())?);
        let period = given(terms.period())?;
        let category = Category::named(tx, given(terms.category.as_deref())?).await?;
        if self.kind == RequestKind::Project {
            self.create_project(tx, name).await?;
        }
        let (project, funding) = self.record_funding(tx, name).await?;
        let mut ending = self.allocations_of(tx, project).await?;
        if let Some(old) = ending.iter().find(|own| Some(own.id) == terms.allocation)
            && ending.iter().any(|next| {
                (next.resource, &next.pool, next.rank, &next.qos, next.starts_at)
                    == (old.resource, &old.pool, old.rank, &old.qos, old.ends_at)
            })
        {
            let message =
                "This allocation has been renewed already. Ask for a supplement to the new one";
            return Err(Error::conflict("already_renewed", "allocation", message.to_owned()));
        }
        ending.retain(|old| self.kind == RequestKind::Renewal && old.ends_at == period.start);
        if terms.allocation.is_some_and(|id| ending.iter().all(|old| old.id != id)) {
            let message =
                "The old period's end has moved since. It has to be sent back and submitted again";
            return Err(Error::conflict("period_moved", "allocation", message.to_owned()));
        }
        ending.sort_by_key(|old| Some(old.id) != terms.allocation);

        let mut booked =
            Booked { project, allocations: Vec::new(), remarks: Vec::from_iter(funding) };
        let units = rules::current(tx).await?.units.clone();
        for (resource, amount) in terms.amounts() {
            let old = ending.iter().find(|old| old.resource == resource);
            // Files cannot wait for a report, and unused space is nothing to save up.
            let (first_percent, carried_percent) = match resource {
                Resource::Storage => (100, 0),
                _ => (category.first_percent, old.map_or(0, |_| category.carry_over_percent)),
            };
            let withheld = Minutes(amount.0 * i64::from(100 - first_percent) / 100);
            let new = NewAllocation {
                project: name.to_owned(),
                resource,
                category: category.name.clone(),
                starts_at: period.start,
                ends_at: period.end,
                partitions: old.and_then(|old| old.pool.clone()).unwrap_or_default(),
                fund: old.map(allocate::Fund::of).unwrap_or_default(),
                amount: amount - withheld,
                reason: self.reason.clone(),
                carry_over_percent: carried_percent,
                cutover: None,
                retry_key: None,
            };
            let id = allocate::create_withholding(tx, self.manager, self.now, &new, withheld).await;
            let id = id.map_err(|error| at_award_field(error, resource))?;
            booked.allocations.push(id);
            let (label, unit) = (units.label(resource), units.of(resource));
            booked.remarks.extend(
                (withheld > Minutes::ZERO).then(|| {
                    let (first, withheld) = (unit.exact(new.amount), unit.exact(withheld));
                    format!("Of the {label}, {first} can be spent from the start, and the other {withheld} after a progress report.")
                }),
            );
            booked.remarks.extend((carried_percent > 0).then(|| {
                format!(
                    "{carried_percent}% of the {label} that the old period leaves is carried over."
                )
            }));
        }
        Ok(booked)
    }

    /// Records the funder, but never replaces one: that would show the past to other auditors.
    async fn record_funding(&self, tx: &mut Tx, name: &str) -> Result<(ProjectId, Option<String>)> {
        let project =
            sqlx::query!("select id, funder from projects where name = $1 for no key update", name);
        let project = project.fetch_one(&mut **tx).await?;
        let remark = match (&project.funder, &self.terms.funder) {
            (Some(old), Some(new)) if old.to_lowercase() != new.to_lowercase() => {
                let remark = format!(
                    "The request names {new}, but the project's funder stays {old} until a manager changes its settings."
                );
                return Ok((project.id.into(), Some(remark)));
            }
            (None, Some(new)) => Some(format!(
                "{new} is recorded as its funder, whose auditors can read the project."
            )),
            _ => None,
        };
        let update = sqlx::query!(
            "update projects set funder = coalesce(funder, $2), grant_number = coalesce($3, grant_number) where id = $1",
            project.id,
            self.terms.funder,
            self.terms.grant_number
        );
        update.execute(&mut **tx).await?;
        Ok((project.id.into(), remark))
    }

    async fn create_project(&self, tx: &mut Tx, name: &str) -> Result<()> {
        // An account that only groups others is no project, but its name is taken all the same.
        let insert = sqlx::query!(
            "with founded as (
                insert into projects (name, title, managed) select $1, $2, true
                where $1 <> 'root' and not exists (
                    select from snapshots, jsonb_array_elements(content) it
                    where part = 'associations' and lower(it ->> 'account') = $1)
                on conflict do nothing returning id)
            insert into memberships (project_id, user_id, is_lead) select id, $3, true from founded",
            name,
            self.terms.title,
            self.requester.0
        );
        if insert.execute(&mut **tx).await?.rows_affected() == 0 {
            let message = format!("The name {name} is taken. Choose another");
            return Err(Error::conflict("project_exists", "project", message));
        }
        Ok(())
    }

    /// Extends the allocation, and the project's others that end at the same time.
    async fn extend(&self, tx: &mut Tx, subject: &Subject, booked: &mut Booked) -> Result<()> {
        let mut all = self.allocations_of(tx, subject.project_id).await?;
        let old_end = given(all.iter().find(|own| own.id == subject.id))?.ends_at;
        let ends_at = given(self.terms.ends_at)?;
        if ends_at <= old_end {
            let remedy = format!(
                "Enter a last day after {}",
                date(rules::current(tx).await?.calendar.last_day(old_end))
            );
            return Err(Error::invalid("ends_at", remedy));
        }
        all.retain(|other| other.ends_at == old_end);
        booked.allocations = all.iter().map(|other| other.id).collect();
        let change =
            Amendment { ends_at: Some(ends_at), category: None, reason: self.reason.clone() };
        for allocation in &all {
            let amended = amend::amend_in(tx, self.manager, self.now, allocation.id, &change).await;
            amended.map_err(|error| at_field(error, |_| "ends_at"))?;
            if allocation.resource == Resource::Storage {
                let gib =
                    allocation.granted.0 / (old_end - allocation.starts_at).num_minutes().max(1);
                let more = Minutes(gib.saturating_mul((ends_at - old_end).num_minutes()));
                let books =
                    Books::open(tx, self.manager.id, self.now, &[subject.project_id]).await?;
                let (_, room) = credit::room(tx, &books, allocation.id).await?;
                let granted = more.min(room.unwrap_or(more));
                if granted > Minutes::ZERO {
                    self.grant(tx, allocation.id, granted).await?;
                }
                booked.remarks.push(match granted == more {
                    true => format!("Storage stays at {} GiB for the added days.", grouped(gib)),
                    false => "Storage is raised only as far as the category allows.".to_owned(),
                });
            }
        }
        if all.len() > 1 {
            booked.remarks.insert(
                0,
                "The project's allocations that end with this one are extended too.".into(),
            );
        }
        Ok(())
    }

    async fn release(&self, tx: &mut Tx, subject: &Subject, booked: &mut Booked) -> Result<()> {
        let mut all = self.allocations_of(tx, subject.project_id).await?;
        all.retain(|other| other.ends_at == subject.ends_at && other.withheld > Minutes::ZERO);
        if all.is_empty() {
            let message = "Nothing of this award waits for a report. Ask for a supplement instead";
            return Err(Error::conflict("nothing_withheld", "allocation", message.to_owned()));
        }
        booked.allocations = all.iter().map(|other| other.id).collect();
        for allocation in all {
            credit::release_withheld(tx, self.manager, self.now, &allocation, &self.reason).await?;
            booked.remarks.push(format!(
                "It releases {}.",
                rules::current(tx).await?.units.amount_of(allocation.withheld, allocation.resource)
            ));
        }
        Ok(())
    }

    /// Finds the allocation that gets a transfer; of several, the one for the giver's partitions.
    async fn taker(&self, tx: &mut Tx, giver: &Subject) -> Result<AllocationId> {
        let name = given(self.terms.to_project.as_deref())?;
        let taker = sqlx::query_scalar!(
            "select a.id from allocations a join projects p on p.id = project_id, allocations giver
            where giver.id = $1 and p.name = $2 and p.id <> giver.project_id and not a.cancelled
                and a.resource = giver.resource and a.starts_at <= $3 and a.ends_at > $3
            and a.owned_nodes_id is null
            order by a.pool && giver.pool desc, a.is_billed = giver.is_billed desc, a.rank, a.id limit 1",
            giver.id.0,
            name,
            self.now
        );
        let remedy = format!(
            "Enter another project that has a current {} allocation",
            rules::current(tx).await?.units.label(giver.resource)
        );
        let taker = taker.fetch_optional(&mut **tx).await?;
        Ok(taker.ok_or_else(|| Error::invalid("to_project", remedy))?.into())
    }
}

fn at_field(error: Error, rename: impl Fn(&str) -> &'static str) -> Error {
    match error {
        Error::Conflict { code, field, message } => {
            Error::Conflict { code, field: field.map(&rename), message }
        }
        Error::Invalid(errors) => Error::Invalid(
            errors
                .iter()
                .map(|error| FieldError::new(rename(&error.field), &error.message))
                .collect(),
        ),
        error => error,
    }
}

/// Points a ledger error at the form's field: an award has an amount for each resource.
fn at_award_field(error: Error, resource: Resource) -> Error {
    let own = match resource {
        Resource::Cpu => "cpu",
        Resource::Gpu => "gpu",
        Resource::Own(_) => "units",
        Resource::Storage => "storage_gib",
    };
    at_field(error, |field| match field {
        "category" => "category",
        "starts_at" => "starts_at",
        "ends_at" => "ends_at",
        _ => own,
    })
}
