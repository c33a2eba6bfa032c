//! Nodes that a project has bought. Its jobs there are free, or draw on a grant for each month.

use chrono::{DateTime, Duration, NaiveDate, Utc};
use purser_domain::calendar::date;
use purser_domain::{Calendar, ClusterId, EntryKind, Minutes, Month, ProjectId, Resource};
use purser_platform::checks::Checks;
use purser_platform::error::broken_constraint;
use purser_platform::messages::acts;
use purser_platform::own_case::{self, Case};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, directory, journal, rules};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ledger::amend::{self, Amendment};
use crate::ledger::books::{Books, Entry};
use crate::ledger::rebook::{self, Affected};
use crate::ledger::tariff::{self, Tariff};
use crate::projects;

const CATEGORY: &str = "bought-in";
const MAX_COUNT: i64 = 10_000_000;
const MAX_YEARS: i64 = 20;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewOwnedNodes {
    /// Such as `Four GPU nodes of 2030`.
    pub name: String,
    pub cluster: String,
    /// The owner's jobs count if they have this partition and this QOS. Give at least one.
    pub partition: Option<String>,
    pub qos: Option<String>,
    /// Of all the nodes together.
    pub cores: i64,
    #[serde(default)]
    pub gpus: i64,
    pub first_day: NaiveDate,
    pub last_day: NaiveDate,
    /// Without it, the owner's jobs are free.
    pub monthly_grant: Option<MonthlyGrant>,
    /// Goes ahead although the project has been billed for a month since the first day.
    #[serde(default)]
    pub reprice: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct MonthlyGrant {
    /// By default that of the partition's jobs.
    pub unit: Option<Resource>,
    /// By default the cores, or for GPU time the GPUs, times the partition's factors. Needed for a unit of the centre's own.
    pub units_an_hour: Option<i64>,
}

fn check_days(checks: &mut Checks, first_day: NaiveDate, last_day: NaiveDate) {
    checks
        .time("first_day", Calendar::UTC.midnight(first_day))
        .time("last_day", Calendar::UTC.midnight(last_day))
        .that(first_day <= last_day, "last_day", "Enter a last day on or after the first")
        .that(
            (last_day - first_day).num_days() <= MAX_YEARS * 366,
            "last_day",
            format!("Enter a last day within {MAX_YEARS} years of the first"),
        );
}

impl NewOwnedNodes {
    fn check(&self) -> Result<()> {
        let mut checks = Checks::default();
        check_days(&mut checks, self.first_day, self.last_day);
        self.qos.iter().for_each(|qos| _ = checks.name("qos", qos));
        checks
            .written("name", &self.name, "Enter a name, such as Four GPU nodes", 100)
            .that(
                self.partition.is_some() || self.qos.is_some(),
                "partition",
                "Give the owner's partition, their QOS, or both",
            )
            .within("cores", self.cores, 1..=MAX_COUNT)
            .within("gpus", self.gpus, 0..=MAX_COUNT)
            .finish()
    }

    /// `factor` is that of the owner's jobs there, so that the grant pays for all hours of the nodes.
    fn grant(
        &self,
        grant: &MonthlyGrant,
        (usual, factor): (Resource, f64),
    ) -> Result<(Resource, i64)> {
        let unit = grant.unit.unwrap_or(usual);
        let hardware = [(Resource::Cpu, self.cores), (Resource::Gpu, self.gpus)]
            .into_iter()
            .find(|pair| pair.0 == unit);
        let count = grant
            .units_an_hour
            .or(hardware
                .map(|pair| (pair.1 as f64 * factor).round().max(1.0) as i64 * pair.1.signum()))
            .unwrap_or(0);
        Checks::default()
            .that(unit != Resource::Storage, "unit", "Choose a unit that jobs spend")
            .that(
                (1..=MAX_COUNT).contains(&count),
                "units_an_hour",
                format!("Enter what the nodes would cost in {unit} for one full hour"),
            )
            .finish()?;
        Ok((unit, count))
    }
}

/// Records nodes, and books the owner's jobs since their first day anew.
pub async fn add(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    new: &NewOwnedNodes,
) -> Result<i32> {
    let mut tx = portal.db.begin().await?;
    let id = add_in(&mut tx, portal, actor, project, new).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await?;
    Ok(id)
}

/// Fails as [`add`] would, and changes nothing.
pub async fn rehearse(
    portal: &Portal,
    actor: &Actor,
    project: &str,
    new: &NewOwnedNodes,
) -> Result<()> {
    add_in(&mut portal.db.begin().await?, portal, actor, project, new).await.map(drop)
}

async fn add_in(
    tx: &mut Tx,
    portal: &Portal,
    actor: &Actor,
    project: &str,
    new: &NewOwnedNodes,
) -> Result<i32> {
    let (project, now) = (projects::get(portal, actor, project).await?, portal.now());
    own_case::require(tx, (actor, now), Power::MoveCredit, Case::of(&[project.id])).await?;
    new.check()?;
    if !new.reprice && is_billed_since(tx, project.id, new.first_day).await? {
        let message = format!(
            "{} has a closed bill since that day, and its next would return what these jobs cost. Give a later first day, or reprice: true",
            project.name
        );
        return Err(Error::conflict("changes_closed_month", "first_day", message));
    }
    let cluster = directory::cluster_id(&portal.lookups, &new.cluster).await?;
    let partition = match &new.partition {
        Some(name) => {
            Some(directory::partition_id(&portal.lookups, cluster, name, "partition").await?)
        }
        None => None,
    };
    tariff::lock_for_change(tx, cluster).await?;
    let tariff = Tariff::read_unlocked(tx, cluster).await?;
    let details = purser_domain::run::Details {
        qos: new.qos.as_deref().map(str::to_lowercase),
        ..Default::default()
    };
    let usual = partition.map(|id| tariff.rate(&project.name, id, &details, now));
    let usual = usual.map_or((tariff.rules.default_unit(), 1.0), |rate| {
        (rate.resource, if rate.is_free() { 1.0 } else { rate.factor() })
    });
    let grant = new.monthly_grant.as_ref().map(|grant| new.grant(grant, usual)).transpose()?;
    if let Some((unit, _)) = grant {
        crate::ledger::allocate::require_spendable(&tariff.rules, "unit", unit)?;
    }
    let insert = sqlx::query_scalar!(
        "insert into owned_nodes (project_id, name, cluster_id, partition_id, qos, cores, gpus, first_day, last_day, unit, units_an_hour)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) returning id",
        project.id.0,
        new.name.trim(),
        cluster.0,
        partition as _,
        details.qos,
        new.cores,
        new.gpus,
        new.first_day,
        new.last_day,
        grant.map(|grant| grant.0.to_string()),
        grant.map(|grant| grant.1)
    );
    let id =
        insert.fetch_one(&mut **tx).await.map_err(|error| match broken_constraint(&error) {
            Some("owned_nodes_are_named") => Error::conflict(
                "name_is_taken",
                "name",
                format!("{} has nodes of this name already. Choose another name", project.name),
            ),
            _ => error.into(),
        })?;
    grant_due(tx, actor, now, Some(id)).await?;
    rebook_from(tx, actor, (cluster, project.id), new.first_day).await?;
    journal::record(
        tx,
        now,
        actor,
        &acts::owned_nodes_added(
            new.name.trim(),
            &project.name,
            date(new.first_day),
            date(new.last_day),
        ),
    )
    .await?;
    Ok(id)
}

async fn is_billed_since(tx: &mut Tx, project: ProjectId, day: NaiveDate) -> Result<bool> {
    let is_billed = sqlx::query_scalar!(
        r#"select exists (select from bill_lines where (project_id = $1 or project_id in (select project_id from parent_accounts where parent_id = $1))
            and cost_centre_id is not null and used_in >= $2) as "it!""#,
        project.0,
        Month::from(day).first_day()
    );
    Ok(is_billed.fetch_one(&mut **tx).await?)
}

async fn rebook_from(
    tx: &mut Tx,
    actor: &Actor,
    (cluster, project): (ClusterId, ProjectId),
    day: NaiveDate,
) -> Result<()> {
    let starts_at = Some(rules::current(tx).await?.calendar.midnight(day));
    let runs =
        Affected { cluster: Some(cluster), project: Some(project), starts_at, ends_at: None };
    rebook::schedule(tx, actor, runs, "The terms of bought-in nodes changed").await
}

/// Moves the last day. `None` removes a record of free nodes that was a mistake, and their jobs are charged.
pub async fn retire(
    portal: &Portal,
    actor: &Actor,
    id: i32,
    last_day: Option<NaiveDate>,
) -> Result<()> {
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    let nodes = sqlx::query!(
        r#"select o.name, project_id as "project_id: ProjectId", p.name as project, cluster_id, first_day, last_day
        from owned_nodes o join projects p on p.id = project_id where o.id = $1"#,
        id
    );
    let nodes = nodes.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("record of nodes"))?;
    actor.require_sight(nodes.project_id, "record of nodes")?;
    own_case::require(&mut tx, (actor, now), Power::MoveCredit, Case::of(&[nodes.project_id]))
        .await?;
    let mut checks = Checks::default();
    check_days(&mut checks, nodes.first_day, last_day.unwrap_or(nodes.last_day));
    checks.finish()?;
    tariff::lock_for_change(&mut tx, nodes.cluster_id.into()).await?;
    let books = Books::open(&mut tx, actor.id, now, &[nodes.project_id]).await?;
    let months =
        books.allocations_of(nodes.project_id).filter(|month| month.owned_nodes_id == Some(id));
    let (calendar, latest) = (books.rules.calendar, months.max_by_key(|month| month.starts_at));
    if let Some(latest) = latest {
        let Some(ends_at) =
            last_day.map(|day| calendar.end_of(day)).filter(|end| *end > latest.starts_at)
        else {
            let message = format!(
                "They have their grant from {}. Give that or a later day as their last",
                date(calendar.day(latest.starts_at))
            );
            return Err(Error::conflict("has_grants", "last_day", message));
        };
        if ends_at < latest.ends_at {
            let change = Amendment {
                ends_at: Some(ends_at),
                category: None,
                reason: "The nodes retire".to_owned(),
            };
            amend::amend_in(&mut tx, actor, now, latest.id, &change).await?;
        }
    }
    let (store, action) = match last_day {
        Some(day) => (
            sqlx::query!("update owned_nodes set last_day = $2 where id = $1", id, day),
            acts::owned_nodes_retire(&nodes.name, &nodes.project, date(day)),
        ),
        None => (
            sqlx::query!(
                "with freed as (update allocations set owned_nodes_id = null where owned_nodes_id = $1) delete from owned_nodes where id = $1",
                id
            ),
            acts::owned_nodes_removed(&nodes.name, &nodes.project),
        ),
    };
    store.execute(&mut *tx).await?;
    grant_due(&mut tx, actor, now, Some(id)).await?;
    let since = last_day.map_or(nodes.first_day, |day| day.min(nodes.last_day));
    rebook_from(&mut tx, actor, (nodes.cluster_id.into(), nodes.project_id), since).await?;
    journal::record(&mut tx, now, actor, &action).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

pub(crate) async fn grant_months(portal: &Portal) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    grant_due(&mut tx, &Actor::system(), portal.now(), None).await?;
    Ok(tx.commit().await?)
}

struct Due {
    id: i32,
    project_id: ProjectId,
    unit: Resource,
    units_an_hour: i64,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
}

/// Each with the time that has no grant yet. A month is granted a day ahead, for its first jobs.
async fn due(tx: &mut Tx, now: DateTime<Utc>, only: Option<i32>) -> Result<Vec<Due>> {
    let due = sqlx::query_as!(
        Due,
        r#"select o.id, project_id, unit as "unit!: _", units_an_hour as "units_an_hour!",
            starts_at as "starts_at!", upper(life) as "ends_at!"
        from owned_nodes o, moments_of(daterange(first_day, last_day, '[]')) life,
            greatest(lower(life), (select max(coalesce(ended_early_from, ends_at)) from allocations
                where project_id = o.project_id and owned_nodes_id = o.id and not cancelled)) starts_at
        where unit is not null and ($2::int is null or o.id = $2) and starts_at < least(upper(life), $1)
            and project_id in (select id from projects where not retired)"#,
        now + Duration::days(1),
        only
    );
    Ok(due.fetch_all(&mut **tx).await?)
}

async fn grant_due(
    tx: &mut Tx,
    actor: &Actor,
    now: DateTime<Utc>,
    only: Option<i32>,
) -> Result<()> {
    let owners = Vec::from_iter(due(tx, now, only).await?.iter().map(|due| due.project_id));
    if owners.is_empty() {
        return Ok(());
    }
    crate::ledger::books::lock(tx, &owners).await?;
    sqlx::query!("insert into categories values ($1) on conflict do nothing", CATEGORY)
        .execute(&mut **tx)
        .await?;
    let (rules, mut grants) = (rules::current(tx).await?, Vec::new());
    // Read again, since another server may have held the lock.
    for due in due(tx, now, only).await?.into_iter().filter(|due| owners.contains(&due.project_id))
    {
        let mut starts_at = due.starts_at;
        while starts_at < due.ends_at.min(now + Duration::days(1)) {
            let month = Month::from(rules.calendar.day(starts_at));
            let ends_at = rules.calendar.end_of(month.last_day()).min(due.ends_at);
            let insert = sqlx::query_scalar!(
                "insert into allocations (project_id, resource, category, starts_at, ends_at, pool, review_at, name, rank, qos, is_billed, owned_nodes_id)
                select project_id, unit, $2, $3, $4,
                    coalesce((select range_agg(int4range(t.id, t.id, '[]')) from partitions t
                        where cluster_id = o.cluster_id and t.id = coalesce(partition_id, t.id)), '{(,)}'),
                    'epoch', name, 0, array_remove(array[qos], null), false, id
                from owned_nodes o where id = $1 returning id",
                due.id,
                CATEGORY,
                starts_at,
                ends_at
            );
            let parts = i128::from(due.units_an_hour) * i128::from(rules.units.parts(due.unit));
            let amount = (parts * i128::from((ends_at - starts_at).num_minutes()) / 60)
                .min(Minutes::MAX.0.into());
            grants.push(Entry {
                allocation: insert.fetch_one(&mut **tx).await?.into(),
                kind: EntryKind::Grant,
                amount: Minutes(amount as i64),
                run: None,
                reason: format!(
                    "Bought-in nodes: {} for each hour of {}",
                    due.units_an_hour,
                    month.name()
                ),
                happened_at: starts_at,
            });
            starts_at = ends_at;
        }
        let runs = Affected {
            project: Some(due.project_id),
            starts_at: Some(due.starts_at),
            ..Affected::default()
        };
        rebook::schedule(tx, actor, runs, "An allocation now covers the job").await?;
    }
    let mut books = Books::open(tx, actor.id, now, &owners).await?;
    grants.into_iter().for_each(|grant| books.post(grant));
    books.close(tx).await
}
