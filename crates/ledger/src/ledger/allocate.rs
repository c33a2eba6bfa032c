//! Creates an allocation, with its first grant.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, EntryKind, Fraction, Minutes, PartitionId, ProjectId, Resource};
use purser_platform::checks::Checks;
use purser_platform::error::broken_constraint;
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::rules::{self, Rules};
use purser_platform::{Actor, Error, Portal, Power, Result, directory, own_case};
use schemars::JsonSchema;
use serde::Deserialize;

use super::books::{self, Books, Entry};
use super::credit::check_cap;
use super::rebook::{self, Affected};
use super::retry::Retry;
use super::storage_booking;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewAllocation {
    /// The Slurm account. A project is created if there is none of this name.
    pub project: String,
    pub resource: Resource,
    pub category: String,
    pub starts_at: DateTime<Utc>,
    /// The first moment that is not covered.
    pub ends_at: DateTime<Utc>,
    /// None stands for all partitions of the resource.
    #[serde(default)]
    pub partitions: Vec<PartitionId>,
    #[serde(flatten)]
    pub fund: Fund,
    pub amount: Minutes,
    pub reason: String,
    /// How much it takes over of what the allocation that ends at its start leaves.
    #[serde(default)]
    pub carry_over_percent: i32,
    pub cutover: Option<Cutover>,
    pub retry_key: Option<String>,
}

/// What sets an allocation apart from others that its project has at the same time.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fund {
    /// Such as the name of a grant.
    pub name: Option<String>,
    /// Of several that cover a job, the lowest that has room pays. From 0 to 99.
    pub rank: i32,
    /// It pays only for jobs under these. With none, it pays under any.
    pub qos: Vec<String>,
    /// If false, what is spent of it is on no bill.
    pub is_billed: bool,
}

impl Default for Fund {
    fn default() -> Self {
        Self { name: None, rank: 1, qos: Vec::new(), is_billed: true }
    }
}

impl Fund {
    pub fn of(allocation: &books::Allocation) -> Self {
        let books::Allocation { name, rank, qos, is_billed, .. } = allocation.clone();
        Self { name, rank, qos, is_billed }
    }

    /// As it is stored.
    pub fn sorted_qos(&self) -> Vec<String> {
        let names =
            std::collections::BTreeSet::from_iter(self.qos.iter().map(|name| name.to_lowercase()));
        names.into_iter().collect()
    }
}

const MAX_QOS: usize = 50;

/// What an earlier system had charged before a moment.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Cutover {
    pub at: DateTime<Utc>,
    pub spent: Minutes,
}

/// Creates an allocation, and books the usage that was waiting for it.
pub async fn create(portal: &Portal, actor: &Actor, new: &NewAllocation) -> Result<AllocationId> {
    let mut tx = portal.db.begin().await?;
    let id = create_in(&mut tx, actor, portal.now(), new).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await?;
    Ok(id)
}

/// The side effects that creating an allocation would have.
pub struct Rehearsal {
    pub is_new_project: bool,
    /// The members whose caps it takes over from the period before.
    pub caps: i64,
}

/// Fails as [`create`] would, and changes nothing.
pub async fn rehearse(portal: &Portal, actor: &Actor, new: &NewAllocation) -> Result<Rehearsal> {
    let mut tx = portal.db.begin().await?;
    let id = create_in(&mut tx, actor, portal.now(), new).await?;
    let caps = sqlx::query_scalar!(
        r#"select count(cap) as "caps!" from member_totals where allocation_id = $1"#,
        id.0
    );
    let caps = caps.fetch_one(&mut *tx).await?;
    tx.rollback().await?;
    let known = sqlx::query!("select from projects where name = $1", new.project.to_lowercase());
    Ok(Rehearsal { is_new_project: known.execute(&portal.db).await?.rows_affected() == 0, caps })
}

pub async fn create_in(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    new: &NewAllocation,
) -> Result<AllocationId> {
    let known = sqlx::query_scalar!(
        r#"select coalesce(merged_into, id) as "id!: ProjectId" from projects where name = $1"#,
        new.project.to_lowercase()
    );
    let known = known.fetch_all(&mut **tx).await?;
    own_case::require(tx, (actor, now), Power::MoveCredit, Case::of(&known)).await?;
    create_withholding(tx, actor, now, new, Minutes::ZERO).await
}

/// Creates an allocation with an extra `withheld` amount, granted after a progress report.
pub async fn create_withholding(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    new: &NewAllocation,
    withheld: Minutes,
) -> Result<AllocationId> {
    actor.require(Power::MoveCredit)?;
    new.check(now)?;
    let name = new.project.to_lowercase();
    let request =
        format!("allocate {} to {name} from {}: {}", new.resource, new.starts_at, new.amount.0);
    let retry = Retry::new(actor, new.retry_key.as_deref(), request)?;
    let project = directory::projects(tx, &[&name]).await?[&name];
    books::lock(tx, &[project]).await?;
    if let Some(id) = retry.earlier(tx).await? {
        return Ok(id);
    }

    let is_retired = sqlx::query_scalar!("select retired from projects where id = $1", project.0);
    if is_retired.fetch_one(&mut **tx).await? {
        let message = format!("{name} is retired. Bring it back in its settings first");
        return Err(Error::conflict("project_retired", "project", message));
    }
    super::parents::place_account(tx, &name).await?;
    let rules = rules::current(tx).await?;
    require_spendable(&rules, "resource", new.resource)?;
    new.check_category(tx, &rules, project).await?;
    let allocation = new.insert(tx, &rules, project).await?;
    let mut books = Books::open(tx, actor.id, now, &[project]).await?;
    check_cap(tx, &books, allocation, new.amount + withheld).await?;
    // An award that is taken over from an earlier system was prorated there.
    let award = books.allocation(allocation).award();
    let twelfths = rules
        .schedule_for(&award)
        .and_then(|schedule| schedule.twelfths(&award.period, rules.calendar));
    let twelfths = twelfths.filter(|_| new.cutover.is_none()).unwrap_or(12);
    let [amount, withheld] =
        [new.amount, withheld].map(|whole| Fraction::new(twelfths, 12).of(whole));
    if withheld > Minutes::ZERO {
        let update = sqlx::query!(
            "update allocations set withheld = $2 where id = $1",
            allocation.0,
            withheld.0
        );
        update.execute(&mut **tx).await?;
    }
    let granted = (EntryKind::Grant, new.amount, new.reason.trim(), new.starts_at);
    let spent = new.cutover.map(|cutover| {
        (EntryKind::Opening, cutover.spent, "Spent before the portal took over", cutover.at)
    });
    let prorated = (
        EntryKind::Grant,
        amount - new.amount,
        &*format!("Prorated to {twelfths} of 12 months"),
        new.starts_at,
    );
    for (kind, amount, reason, happened_at) in [granted, prorated].into_iter().chain(spent) {
        let reason = reason.to_owned();
        books.post(Entry { allocation, kind, amount, run: None, reason, happened_at });
    }
    storage_booking::settle_under(tx, &mut books, allocation).await?;
    books.close(tx).await?;
    inherit_caps(tx, allocation).await?;
    retry.remember(tx, allocation).await?;

    let (starts_at, ends_at) = (Some(new.starts_at), Some(new.ends_at));
    let runs = Affected { cluster: None, project: Some(project), starts_at, ends_at };
    rebook::schedule(tx, actor, runs, "An allocation now covers the job").await?;
    Ok(allocation)
}

impl NewAllocation {
    pub fn check(&self, now: DateTime<Utc>) -> Result<()> {
        let mut checks = Checks::default();
        checks
            .name("project", &self.project)
            .time("starts_at", self.starts_at)
            .time("ends_at", self.ends_at)
            .that(self.starts_at < self.ends_at, "ends_at", "Enter an end after the start")
            .amount("amount", self.amount)
            .text("reason", &self.reason)
            .within("carry_over_percent", self.carry_over_percent.into(), 0..=100);
        let Fund { name, rank, qos, .. } = &self.fund;
        checks
            .at_most("name", name.as_deref().unwrap_or_default(), 128)
            .within("rank", (*rank).into(), 0..=99)
            .that(qos.len() <= MAX_QOS, "qos", format!("Name at most {MAX_QOS}"))
            .that(
                self.resource != Resource::Storage || (*rank == 1 && qos.is_empty()),
                "rank",
                "Storage has one allocation at a time. Give it no order and no QOS",
            );
        qos.iter().take(MAX_QOS).for_each(|name| _ = checks.name("qos", name));
        if let Some(Cutover { at, spent }) = self.cutover {
            checks.time("cutover", at).within("spent", spent.0, 0..=Minutes::MAX.0).that(
                spent == Minutes::ZERO || at >= self.starts_at,
                "cutover",
                "Give a cut-over date on or after the start: nothing was spent before it",
            );
            let remedy = "Give a cut-over date within the period, or no job would ever be charged";
            checks.that(at <= self.ends_at || self.ends_at <= now, "cutover", remedy);
        }
        checks.finish()
    }

    /// Refuses a second category in one period, with a more helpful message than the constraint's.
    async fn check_category(&self, tx: &mut Tx, rules: &Rules, project: ProjectId) -> Result<()> {
        let other = sqlx::query!(
            "select category, ends_at from allocations
            where project_id = $1 and starts_at < $3 and ends_at > $2 and category <> $4
                and not cancelled and rank = $5 and qos = $6
                and exists (select from categories where name = $4)
            order by ends_at desc limit 1",
            project.0,
            self.starts_at,
            self.ends_at,
            self.category.trim().to_lowercase(),
            self.fund.rank,
            &self.fund.sorted_qos()
        );
        let Some(other) = other.fetch_optional(&mut **tx).await? else { return Ok(()) };
        let message = format!(
            "A project has one category at a time, and in this period {} has {}. Choose that \
            category, or start on {} or later",
            self.project,
            other.category,
            purser_domain::calendar::date(rules.calendar.day(other.ends_at))
        );
        Err(Error::conflict("second_category", "category", message))
    }

    async fn insert(&self, tx: &mut Tx, rules: &Rules, project: ProjectId) -> Result<AllocationId> {
        let chosen = sqlx::query!(
            r#"select t.id, t.name, c.name as cluster, resource as "resource: Resource"
    from partitions t join clusters c on c.id = cluster_id where t.id = any($1)"#,
            &self.partitions as _
        );
        let mut chosen = chosen.fetch_all(&mut **tx).await?;
        chosen
            .retain(|row| rules.can_spend(&row.cluster, (&row.name, row.resource), self.resource));
        if self.partitions.iter().any(|id| chosen.iter().all(|row| row.id != id.0)) {
            let remedy = match self.resource {
                Resource::Storage => "Choose no partition: storage has none".to_owned(),
                resource => {
                    format!("Choose only {} partitions, or none", rules.units.label(resource))
                }
            };
            return Err(Error::invalid("partitions", remedy));
        }
        let carries_from = match self.carry_over_percent {
            0 => None,
            _ => Some(self.predecessor(tx, project).await?),
        };
        let inserted = sqlx::query_scalar!(
            "insert into allocations (project_id, resource, category, starts_at, ends_at, pool,
                cutover_at, carries_from, carry_over_percent, review_at, name, rank, qos, is_billed)
            select $1, $2, $3, $4, $5, coalesce(range_agg(int4range(id, id, '[]')), '{(,)}'),
                $7, $8, $9, 'epoch', nullif(trim($10), ''), $11, $12, $13
            from unnest($6::int[]) id
            returning id",
            project.0,
            self.resource.as_str(),
            self.category.trim().to_lowercase(),
            self.starts_at,
            self.ends_at,
            &self.partitions as _,
            self.cutover.map(|cutover| cutover.at),
            carries_from,
            self.carry_over_percent,
            self.fund.name,
            self.fund.rank,
            &self.fund.sorted_qos(),
            self.fund.is_billed
        );
        Ok(inserted
            .fetch_one(&mut **tx)
            .await
            .map_err(|error| explain(error, &self.project, &rules.units.label(self.resource)))?
            .into())
    }

    async fn predecessor(&self, tx: &mut Tx, project: ProjectId) -> Result<i32> {
        let candidates = sqlx::query_scalar!(
            "select id from allocations a
            where project_id = $1 and resource = $2 and ends_at = $3 and not cancelled
                and rank = $5 and qos = $6
                and (cardinality($4::int[]) = 0 or pool @> any($4))
                and not exists (select from allocations where carries_from = a.id)",
            project.0,
            self.resource.as_str(),
            self.starts_at,
            &self.partitions as _,
            self.fund.rank,
            &self.fund.sorted_qos()
        );
        match candidates.fetch_all(&mut **tx).await?[..] {
            [id] => Ok(id),
            _ => Err(Error::invalid(
                "carry_over_percent",
                "Carry-over needs exactly one allocation of this project and resource that ends \
                when this one starts. Change the start, or carry nothing over",
            )),
        }
    }
}

/// Refuses a unit in which the rules charge nothing, since no job could spend the credit.
pub fn require_spendable(rules: &Rules, field: &str, unit: Resource) -> Result<()> {
    require_unit(rules, unit)?;
    let charged = rules.charged_units();
    let remedy = format!(
        "The centre's rules charge no job in {unit}. Use {}",
        Vec::from_iter(charged.iter().map(Resource::as_str)).join(" or ")
    );
    Checks::default()
        .that(unit == Resource::Storage || charged.contains(&unit), field, remedy)
        .finish()
}

pub fn require_unit(rules: &Rules, unit: Resource) -> Result<()> {
    let own = rules.units.0.keys().filter(|unit| matches!(unit, Resource::Own(_)));
    let known = Vec::from_iter(own.chain(&Resource::BUILT_IN).map(Resource::as_str)).join(", ");
    let remedy = format!("{unit} is not a unit of this centre. Choose one of: {known}");
    Checks::default().that(rules.units.has(unit), "resource", remedy).finish()
}

/// Turns a broken constraint of `allocations` into an error that users can act on.
pub(super) fn explain(error: sqlx::Error, project: &str, resource: &str) -> Error {
    match broken_constraint(&error) {
        Some("category_is_unknown") => Error::invalid("category", "Choose one of the categories"),
        Some("one_category_at_a_time") => Error::conflict(
            "second_category",
            "category",
            format!(
                "{project} has an allocation of another category in this period, and a project \
                    has one category at a time. Choose that category, or other dates"
            ),
        ),
        Some("one_allocation_for_a_partition") => Error::conflict(
            "overlapping_allocation",
            "starts_at",
            format!(
                "{project} already has a {resource} allocation for these partitions in this \
                    period. Add credit to that one, choose dates after its end, or add this one beside it from the project's page, with another place in the order of use"
            ),
        ),
        Some("storage_only_beside_compute") => Error::conflict(
            "storage_alone",
            "resource",
            format!(
                "Storage needs an allocation for jobs beside it. Give {project} one for the period first"
            ),
        ),
        _ => error.into(),
    }
}

/// Copies member caps from the period before. Of several predecessors, the tightest cap counts.
async fn inherit_caps(tx: &mut Tx, id: AllocationId) -> Result<()> {
    let insert = sqlx::query!(
        "with standing as (
            insert into standing_caps select later, cap, basis_points
            from successions join standing_caps on allocation_id = earlier join allocations a on a.id = later
            where later = $1 order by coalesce(cap, share_of(a, basis_points)) limit 1)
        insert into member_totals (allocation_id, user_id, cap, cap_basis_points, is_cap_self_imposed)
        select distinct on (user_id) later, user_id,
            case when cap_basis_points is null then cap else share_of(a, cap_basis_points) end,
            cap_basis_points, is_cap_self_imposed
        from successions join member_totals on allocation_id = earlier join allocations a on a.id = later
        where later = $1 and cap is not null order by user_id, 3",
        id.0
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}
