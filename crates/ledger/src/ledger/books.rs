//! `Books` locks some projects for one transaction, and is the only writer of entries and sums.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::{
    AllocationId, EntryKind, Minutes, PartitionId, ProjectId, Resource, RunId, Standing, UserId,
};
use purser_platform::bulk::column;
use purser_platform::portal::Tx;
use purser_platform::rules::{self, Rules};
use purser_platform::{Error, Result};

pub use super::allocation::{Allocation, allocations_of, current_allocations};
use super::funds::ProjectTerms;
use super::{expiry, lapses};

pub struct Entry {
    pub allocation: AllocationId,
    pub kind: EntryKind,
    pub amount: Minutes,
    /// The run that it is for, and that run's user.
    pub run: Option<(RunId, UserId)>,
    pub reason: String,
    pub happened_at: DateTime<Utc>,
}

/// An entry, with the user whose sums it counts in.
struct Posted {
    entry: Entry,
    user: Option<UserId>,
    block: Option<i32>,
    lapsed_on: Option<NaiveDate>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UsageKey {
    pub project: ProjectId,
    pub day: NaiveDate,
    pub user: UserId,
    pub partition: PartitionId,
    pub standing: Standing,
    pub allocation: Option<AllocationId>,
    /// `None` is the partition's resource.
    pub unit: Option<Resource>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub runs: i64,
    pub charged: Minutes,
    pub refunded: Minutes,
}

#[derive(Clone, Copy, Default)]
struct MemberChange {
    held: Minutes,
    debit: Minutes,
}

struct Project {
    terms: ProjectTerms,
    /// False if it is only locked for a project under it. Its own parents may then be unlocked.
    is_asked_for: bool,
    allocations: Vec<AllocationId>,
}

pub struct Books {
    pub rules: Arc<Rules>,
    pub now: DateTime<Utc>,
    actor: UserId,
    projects: HashMap<ProjectId, Project>,
    allocations: BTreeMap<AllocationId, Allocation>,
    entries: Vec<Posted>,
    members: BTreeMap<(AllocationId, UserId), MemberChange>,
    usage: BTreeMap<UsageKey, Usage>,
    /// For each allocation, the earliest moment from which a posted change counts.
    changed_since: BTreeMap<AllocationId, DateTime<Utc>>,
}

/// Locks projects, and the accounts that pay for them, until the transaction ends.
pub async fn lock(tx: &mut Tx, projects: &[ProjectId]) -> Result<Vec<ProjectTerms>> {
    // Everyone locks in id order. Otherwise two opposite transfers would wait for each other.
    let locked = sqlx::query_as!(
        ProjectTerms,
        r#"select id, exempt, closed_at, monthly_limit is not null as "has_limit!", merged_into is not null as "is_merged!",
            (select json_agg(json_build_object('id', parent_id, 'since', lower(span), 'until', upper(span)) order by depth)
                from parent_accounts, unnest(days) span where project_id = p.id) as "parents: _"
        from projects p
        where id = any($1 || array(select parent_id from parent_accounts where project_id = any($1)))
        order by id for no key update"#,
        projects as _
    );
    Ok(locked.fetch_all(&mut **tx).await?)
}

impl Books {
    pub async fn open(
        tx: &mut Tx,
        actor: UserId,
        now: DateTime<Utc>,
        projects: &[ProjectId],
    ) -> Result<Self> {
        let locked = lock(tx, projects).await?;
        // A statement of its own, so that it sees what the lock's last holder committed.
        let allocations = allocations_of(tx, &column(&locked, |project| project.id)).await?;
        let asked = HashSet::<&ProjectId>::from_iter(projects);
        let rules = match allocations.first() {
            Some(allocation) => rules::with_key(tx, allocation.rules_key.as_deref()).await?,
            None => rules::current(tx).await?,
        };
        let mut projects: HashMap<_, _> = locked
            .into_iter()
            .map(|terms| {
                (
                    terms.id,
                    Project {
                        is_asked_for: asked.contains(&terms.id),
                        terms,
                        allocations: Vec::new(),
                    },
                )
            })
            .collect();
        for allocation in &allocations {
            let project = projects.entry(allocation.project_id);
            project.and_modify(|project| project.allocations.push(allocation.id));
        }
        let mut books = Self {
            rules,
            changed_since: BTreeMap::new(),
            now,
            actor,
            projects,
            allocations: allocations
                .into_iter()
                .map(|allocation| (allocation.id, allocation))
                .collect(),
            entries: Vec::new(),
            members: BTreeMap::new(),
            usage: BTreeMap::new(),
        };
        let due = books
            .allocations()
            .filter(|allocation| allocation.review_at.is_some_and(|at| at <= now));
        for id in Vec::from_iter(due.map(|allocation| allocation.id)) {
            lapses::settle(tx, &mut books, id).await?;
        }
        expiry::settle(&mut books);
        Ok(books)
    }

    pub fn has_project(&self, project: ProjectId) -> bool {
        self.projects.get(&project).is_some_and(|project| project.is_asked_for)
    }

    pub fn terms(&self, project: ProjectId) -> &ProjectTerms {
        &self.projects[&project].terms
    }

    pub fn projects(&self) -> impl Iterator<Item = &ProjectTerms> {
        self.projects.values().map(|project| &project.terms)
    }

    pub fn is_exempt(&self, project: ProjectId) -> bool {
        self.terms(project).exempt || self.rules.is_without_balances
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values()
    }

    pub fn allocations_of(&self, project: ProjectId) -> impl Iterator<Item = &Allocation> {
        self.projects[&project].allocations.iter().map(|id| &self.allocations[id])
    }

    pub fn allocation(&self, id: AllocationId) -> &Allocation {
        &self.allocations[&id]
    }

    /// Looks up an id that was read before the lock, and whose allocation may since be cancelled.
    pub fn find(&self, id: AllocationId) -> Result<&Allocation> {
        self.allocations.get(&id).ok_or(Error::NotFound("allocation"))
    }

    /// The allocation that takes over part of what this one leaves.
    pub fn successor(&self, of: &Allocation) -> Option<&Allocation> {
        self.allocations_of(of.project_id).find(|next| next.carries_from == Some(of.id))
    }

    pub fn mark_settled(&mut self, id: AllocationId) {
        self.allocations.entry(id).and_modify(|allocation| {
            allocation.changed |= allocation.closed == allocation.reopened;
            allocation.closed = !allocation.reopened;
        });
    }

    /// Takes back the expiry of an allocation whose end now lies ahead.
    pub fn reopen(&mut self, id: AllocationId) {
        self.allocations.entry(id).and_modify(|allocation| allocation.reopened = true);
    }

    pub(super) fn withdraw(&mut self, id: AllocationId, is_withdrawn: bool) {
        self.allocations.entry(id).and_modify(|allocation| allocation.is_withdrawn = is_withdrawn);
    }

    /// What this transaction has added so far to a member's held plus debit.
    pub fn spent_here(&self, allocation: AllocationId, user: UserId) -> Minutes {
        self.members
            .get(&(allocation, user))
            .map_or(Minutes::ZERO, |change| change.held + change.debit)
    }

    pub fn post(&mut self, entry: Entry) {
        if entry.amount != Minutes::ZERO
            && !matches!(entry.kind, EntryKind::Expiry | EntryKind::CarryOut)
        {
            self.note_change(entry.allocation, entry.happened_at - chrono::Duration::seconds(1));
        }
        self.enter(Posted {
            user: entry.run.map(|(_, user)| user),
            block: None,
            lapsed_on: None,
            entry,
        });
    }

    /// Notes that what an allocation had used by `since`, or by any later moment, may have changed.
    pub(super) fn note_change(&mut self, id: AllocationId, since: DateTime<Utc>) {
        let known = self.changed_since.entry(id).or_insert(since);
        *known = since.min(*known);
    }

    pub(super) fn post_lapse(
        &mut self,
        allocation: AllocationId,
        (last_day, happened_at): (NaiveDate, DateTime<Utc>),
        amount: Minutes,
        reason: String,
    ) {
        let entry = Entry {
            allocation,
            kind: EntryKind::Expiry,
            amount: -amount,
            run: None,
            reason,
            happened_at,
        };
        self.enter(Posted { entry, user: None, block: None, lapsed_on: Some(last_day) });
    }

    pub(super) fn review_next_at(&mut self, id: AllocationId, at: Option<DateTime<Utc>>) {
        self.allocations.entry(id).and_modify(|allocation| {
            allocation.changed |= allocation.review_at != at;
            allocation.review_at = at;
        });
    }

    /// Posts an entry for a reservation block, which counts towards no member's cap.
    pub fn post_for_block(&mut self, block: i32, entry: Entry) {
        self.note_change(entry.allocation, DateTime::UNIX_EPOCH);
        self.enter(Posted {
            user: Some(UserId::RESERVATIONS),
            block: Some(block),
            lapsed_on: None,
            entry,
        });
    }

    fn enter(&mut self, posted: Posted) {
        let entry = &posted.entry;
        if entry.amount == Minutes::ZERO {
            return;
        }
        let allocation = self.allocations.get_mut(&entry.allocation);
        allocation.expect("an entry's project is locked").add(
            entry.kind,
            entry.amount,
            posted.lapsed_on.is_some(),
        );
        if let Some(user) = posted.user {
            let member = self.members.entry((entry.allocation, user)).or_default();
            match entry.kind {
                EntryKind::Hold => member.held += entry.amount,
                _ => member.debit += entry.amount,
            }
        }
        self.entries.push(posted);
    }

    pub fn usage(&mut self, key: UsageKey) -> &mut Usage {
        self.usage.entry(key).or_default()
    }

    /// Writes all that was posted, in a number of statements that does not grow with it. A change
    /// from before a checkpoint then corrects the lapses, which can change a successor's award too.
    pub async fn close(mut self, tx: &mut Tx) -> Result<()> {
        loop {
            expiry::settle(&mut self);
            self.write(tx).await?;
            let mut changed = std::mem::take(&mut self.changed_since);
            changed.retain(|id, since| lapses::is_affected(&self, *id, *since));
            if changed.is_empty() {
                return Ok(());
            }
            for id in changed.into_keys() {
                lapses::settle(tx, &mut self, id).await?;
            }
        }
    }

    async fn write(&mut self, tx: &mut Tx) -> Result<()> {
        self.usage.retain(|_, usage| *usage != Usage::default());
        if !self.entries.is_empty() || self.allocations().any(|allocation| allocation.changed) {
            self.write_entries(tx).await?;
        }
        if !self.usage.is_empty() {
            self.write_usage(tx).await?;
        }
        (self.entries, self.members, self.usage) = Default::default();
        self.allocations.values_mut().for_each(|allocation| allocation.changed = false);
        Ok(())
    }

    async fn write_entries(&self, tx: &mut Tx) -> Result<()> {
        let entries = &column(&self.entries, |posted| &posted.entry);
        let changed: Vec<_> = self.allocations().filter(|allocation| allocation.changed).collect();
        let members: Vec<_> = self.members.iter().collect();
        sqlx::query!(
            "with entered as (
                insert into entries (actor_id, booked_at,
                    allocation_id, kind, amount, run_id, user_id, reason, happened_at, block_id, lapsed_on)
                select $1, $2, unnest($3::int[]), unnest($4::text[]), unnest($5::bigint[]), unnest($6::bigint[]),
                    unnest($7::int[]), unnest($8::text[]), unnest($9::timestamptz[]), unnest($22::int[]),
                    unnest($23::date[])
            ), totalled as (
                update allocations a
                set (credit, held, debit, granted, expired, carried_out, closed, lapsed, review_at) =
                    (n.credit, n.held, n.debit, n.granted, n.expired, n.carried_out, n.closed, n.lapsed, n.review_at)
                from unnest($10::int[], $11::bigint[], $12::bigint[], $13::bigint[],
                    $14::bigint[], $15::bigint[], $16::bigint[], $17::bool[], $24::bigint[], $25::timestamptz[])
                    n (id, credit, held, debit, granted, expired, carried_out, closed, lapsed, review_at)
                where a.id = n.id
            )
            insert into member_totals as m (allocation_id, user_id, held, debit)
            select * from unnest($18::int[], $19::int[], $20::bigint[], $21::bigint[])
            on conflict (allocation_id, user_id) do update
            set held = m.held + excluded.held, debit = m.debit + excluded.debit",
            self.actor.0,
            self.now,
            &column(entries, |entry| entry.allocation.0),
            &column(entries, |entry| entry.kind.as_str()) as _,
            &column(entries, |entry| entry.amount.0),
            &column(entries, |entry| entry.run.map(|(run, _)| run)) as _,
            &column(&self.entries, |posted| posted.user) as _,
            &column(entries, |entry| &*entry.reason) as _,
            &column(entries, |entry| entry.happened_at),
            &column(&changed, |allocation| allocation.id.0),
            &column(&changed, |allocation| allocation.credit.0),
            &column(&changed, |allocation| allocation.held.0),
            &column(&changed, |allocation| allocation.debit.0),
            &column(&changed, |allocation| allocation.granted.0),
            &column(&changed, |allocation| allocation.expired.0),
            &column(&changed, |allocation| allocation.carried_out.0),
            &column(&changed, |allocation| allocation.closed),
            &column(&members, |((allocation, _), _)| allocation.0),
            &column(&members, |((_, user), _)| user.0),
            &column(&members, |(_, change)| change.held.0),
            &column(&members, |(_, change)| change.debit.0),
            &column(&self.entries, |posted| posted.block) as _,
            &column(&self.entries, |posted| posted.lapsed_on) as _,
            &column(&changed, |allocation| allocation.lapsed.0),
            &column(&changed, |allocation| allocation.review_at) as _,
        )
        .execute(&mut **tx)
        .await?;
        Ok(())
    }

    async fn write_usage(&self, tx: &mut Tx) -> Result<()> {
        let usage: Vec<_> = self.usage.iter().collect();
        sqlx::query!(
            "insert into daily_usage as d (project_id, day, user_id, partition_id, standing,
                allocation_id, runs, charged, refunded, unit)
            select * from unnest($1::int[], $2::date[], $3::int[], $4::int[], $5::text[],
                $6::int[], $7::bigint[], $8::bigint[], $9::bigint[], $10::text[])
            on conflict on constraint daily_usage_key do update
            set runs = d.runs + excluded.runs, charged = d.charged + excluded.charged,
                refunded = d.refunded + excluded.refunded",
            &column(&usage, |(key, _)| key.project.0),
            &column(&usage, |(key, _)| key.day),
            &column(&usage, |(key, _)| key.user.0),
            &column(&usage, |(key, _)| key.partition.0),
            &column(&usage, |(key, _)| key.standing.as_str()) as _,
            &column(&usage, |(key, _)| key.allocation) as _,
            &column(&usage, |(_, change)| change.runs),
            &column(&usage, |(_, change)| change.charged.0),
            &column(&usage, |(_, change)| change.refunded.0),
            &column(&usage, |(key, _)| key.unit.map(String::from)) as _,
        )
        .execute(&mut **tx)
        .await?;

        let left: Vec<_> = usage
            .into_iter()
            .filter(|(_, change)| change.runs < 0 || change.charged < Minutes::ZERO)
            .collect();
        if !left.is_empty() {
            let emptied = sqlx::query!(
                "delete from daily_usage where runs = 0 and charged = 0
                and (project_id, day) in (select * from unnest($1::int[], $2::date[]))",
                &column(&left, |(key, _)| key.project.0),
                &column(&left, |(key, _)| key.day),
            );
            emptied.execute(&mut **tx).await?;
        }
        Ok(())
    }
}
