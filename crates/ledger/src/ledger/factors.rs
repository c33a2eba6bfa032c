//! Sets dated charge factors, reprices runs after a backdated change, and marks reservations paid.

use chrono::{DateTime, SecondsFormat, Utc};
use purser_domain::{ClusterId, Factor, Minutes, ProjectId};
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::own_case::{Case, Deciders};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, directory, journal, own_case};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page_factors::DatedFactor;
pub use super::page_factors::Subject;
use super::rebook::{self, Affected};
use super::run_store::Stretch;
use super::tariff::{self, Tariff};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct NewFactor {
    pub cluster: String,
    pub subject: Subject,
    pub name: String,
    pub factor: Factor,
    /// From now on, if not given.
    pub valid_from: Option<DateTime<Utc>>,
    /// With this, the factor holds for the whole period up to then, whatever was set for it, and
    /// later prices stay as they are. Without, it holds until the next change.
    pub valid_until: Option<DateTime<Utc>>,
}

/// What a new factor would do to runs that have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Repricing {
    /// The units that are summed in `before` and `after`.
    pub units: Vec<purser_domain::Resource>,
    pub runs: i64,
    pub before: Minutes,
    pub after: Minutes,
}

impl NewFactor {
    async fn checked(&self, portal: &Portal, actor: &Actor) -> Result<(ClusterId, DatedFactor)> {
        actor.require(Power::ConfigurePartitions)?;
        let cluster = directory::cluster_id(&portal.db, &self.cluster).await?;
        let valid_from = self.valid_from.unwrap_or(portal.now());
        let is_in_range = (0..=Factor::MAX.0).contains(&self.factor.0);
        let is_in_order = self.valid_until.is_none_or(|until| until > valid_from);
        Checks::default()
            .name("name", &self.name)
            .time("valid_from", valid_from)
            .time("valid_until", self.valid_until.unwrap_or_default())
            .that(is_in_order, "valid_until", "Enter an end after the start")
            .that(is_in_range, "factor", format!("Enter a factor from 0 to {}", Factor::MAX))
            .finish()?;
        let name = match self.subject {
            Subject::Qos => self.name.to_lowercase(),
            Subject::Partition => {
                directory::partition_id(&portal.db, cluster, &self.name, "name").await?;
                self.name.clone()
            }
        };
        let subject = self.subject;
        Ok((cluster, DatedFactor { subject, name, valid_from, factor: self.factor }))
    }

    /// The factors to store, each of which replaces any of its date.
    fn steps(&self, first: DatedFactor, tariff: &Tariff) -> Vec<DatedFactor> {
        let Some(until) = self.valid_until else { return vec![first] };
        let step = |valid_from, factor| DatedFactor {
            subject: first.subject,
            name: first.name.clone(),
            valid_from,
            factor,
        };
        let known = tariff
            .factors()
            .iter()
            .filter(|dated| dated.is_beside(&first) && dated.valid_from <= until);
        let afterwards = known.clone().max_by_key(|dated| dated.valid_from);
        let within = known
            .map(|dated| dated.valid_from)
            .filter(|from| first.valid_from < *from && *from < until);
        let steps = within.chain([first.valid_from]).map(|from| step(from, first.factor));
        steps.chain([step(until, afterwards.map_or(Factor::ONE, |dated| dated.factor))]).collect()
    }
}

pub async fn preview(portal: &Portal, actor: &Actor, new: &NewFactor) -> Result<Repricing> {
    let (cluster_id, dated) = new.checked(portal, actor).await?;
    let mut tariff = Tariff::read_unlocked(&mut *portal.db.acquire().await?, cluster_id).await?;

    let starts_at = dated.valid_from;
    tariff.try_factors([tariff.factors(), &new.steps(dated, &tariff)].concat());
    let ends_at = new.valid_until;
    let mut stretch = Stretch { cluster_id, project_id: None, starts_at, after_run: 0, ends_at };
    let mut repricing = Repricing::default();
    loop {
        let runs = stretch.next(&mut *portal.db.acquire().await?).await?;
        if runs.is_empty() {
            return Ok(repricing);
        }
        for run in runs.iter().filter(|run| tariff.has_partition(run.party.partition)) {
            let Some(charge) = run.facts.charge(run.key.started_at, &run.rate(&tariff)) else {
                continue;
            };
            let before = run.booking.charged - run.booking.refunded;
            let after = charge - run.refund_granted.min(charge);
            if after != before {
                let unit = run.unit(&tariff);
                if !repricing.units.contains(&unit) {
                    repricing.units.push(unit);
                }
                repricing.runs += 1;
                repricing.before += before;
                repricing.after += after;
            }
        }
    }
}

/// Whether the snapshot, if any, lacks the factor's QOS. That is allowed: it may be created soon.
pub async fn names_unknown_qos(portal: &Portal, actor: &Actor, new: &NewFactor) -> Result<bool> {
    let (cluster, dated) = new.checked(portal, actor).await?;
    let is_unknown = sqlx::query_scalar!(
        r#"select exists (select from snapshots where cluster_id = $1 and part = 'qos'
            and not content @> jsonb_build_array(jsonb_build_object('name', $2::text))) as "is_unknown!""#,
        cluster.0,
        dated.name
    );
    let is_unknown = is_unknown.fetch_one(&portal.db).await?;
    Ok(new.subject == Subject::Qos && is_unknown)
}

/// Sets a factor. A past date needs `reprice`, which confirms that the [`preview`] was seen.
pub async fn set(portal: &Portal, actor: &Actor, new: &NewFactor, reprice: bool) -> Result<()> {
    let now = portal.now();
    let (cluster, dated) = new.checked(portal, actor).await?;
    if dated.valid_from < now && !reprice {
        let message = "A date in the past reprices jobs that have run. Look at the preview and \
            confirm the repricing, or give a later date";
        return Err(Error::conflict("needs_repricing", "valid_from", message.to_owned()));
    }
    let mut tx = portal.db.begin().await?;
    require_not_only_own(&mut tx, (actor, now), cluster, &dated, new.valid_until).await?;
    tariff::lock_for_change(&mut tx, cluster).await?;
    let (starts_at, ends_at) = (dated.valid_from, new.valid_until);
    let what = format!("factor {} for {} {}", dated.factor, dated.subject, dated.name);
    let tariff = Tariff::read(&mut tx, cluster).await?;
    // "From now" is a later moment each time, and a repeated request must add nothing.
    let earlier =
        tariff.factors().iter().filter(|old| old.is_beside(&dated) && old.valid_from <= starts_at);
    let is_repeat = new.valid_from.is_none()
        && earlier.max_by_key(|old| old.valid_from).is_some_and(|old| old.factor == dated.factor);
    let steps = new.steps(dated, &tariff).into_iter();
    for step in steps.filter(|step| !is_repeat || step.valid_from != starts_at) {
        let upsert = sqlx::query!(
            "insert into charge_factors values ($1, $2, $3, $4, $5, $6)
            on conflict (cluster_id, subject, name, valid_from)
            do update set thousandths = $5, actor_id = $6",
            cluster.0,
            step.subject.as_str(),
            step.name,
            step.valid_from,
            step.factor.0,
            actor.id.0
        );
        upsert.execute(&mut *tx).await?;
    }
    let runs =
        Affected { cluster: Some(cluster), project: None, starts_at: Some(starts_at), ends_at };
    rebook::schedule(&mut tx, actor, runs, &format!("Repriced: {what}")).await?;
    let act = if starts_at < now { acts::factor_backdated } else { acts::factor_set };
    let action = act(what, &new.cluster, in_words(starts_at, ends_at));
    journal::record(&mut tx, now, actor, &action).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}

/// Applies the own-case rule if all the jobs that a factor reprices are in the actor's projects.
async fn require_not_only_own(
    tx: &mut Tx,
    by: (&Actor, DateTime<Utc>),
    cluster: ClusterId,
    factor: &DatedFactor,
    until: Option<DateTime<Utc>>,
) -> Result<()> {
    let own = Deciders::read(tx, by.0, Power::ConfigurePartitions).await?.own_projects();
    if own.is_empty() {
        return Ok(());
    }
    let repriced = sqlx::query_scalar!(
        r#"with repriced as not materialized (
            select project_id from runs
            where cluster_id = $1 and started_at >= $4 and ($5::timestamptz is null or started_at < $5)
                and case $2 when 'qos' then lower(qos) = $3
                    else partition_id = (select id from partitions where cluster_id = $1 and name = $3) end)
        select distinct project_id as "id!: ProjectId" from repriced
        where project_id = any($6) and not exists (select from repriced where project_id <> all($6))"#,
        cluster.0,
        factor.subject.as_str(),
        factor.name,
        factor.valid_from,
        until,
        &own as _
    );
    let repriced = repriced.fetch_all(&mut **tx).await?;
    own_case::require(tx, by, Power::ConfigurePartitions, Case::of(&repriced)).await
}

fn in_words(from: DateTime<Utc>, until: Option<DateTime<Utc>>) -> String {
    let time = |moment: DateTime<Utc>| moment.to_rfc3339_opts(SecondsFormat::Secs, true);
    let end = until.map_or("on".to_owned(), |until| format!("until {}", time(until)));
    format!("from {} {end}", time(from))
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FactorRecord {
    pub cluster: String,
    pub subject: String,
    pub name: String,
    pub valid_from: DateTime<Utc>,
    pub factor: Factor,
    pub set_by: String,
}

pub async fn list(portal: &Portal, actor: &Actor) -> Result<Vec<FactorRecord>> {
    actor.require(Power::ReadAllProjects)?;
    let factors = sqlx::query_as!(
        FactorRecord,
        "select c.name as cluster, subject, f.name, valid_from, thousandths as factor,
            u.name as set_by
        from charge_factors f
        join clusters c on c.id = f.cluster_id join users u on u.id = f.actor_id
        order by 1, 2, 3, 4 desc"
    );
    Ok(factors.fetch_all(&portal.db).await?)
}

/// Jobs that start inside this Slurm reservation cost nothing: the block is paid for as a whole.
pub async fn mark_reservation_paid(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    name: &str,
    period: std::ops::Range<DateTime<Utc>>,
) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let action =
        acts::reservation_made_free(name, cluster, in_words(period.start, Some(period.end)));
    let cluster = directory::cluster_id(&portal.db, cluster).await?;
    Checks::default()
        .text("name", name)
        .time("starts_at", period.start)
        .time("ends_at", period.end)
        .that(!period.is_empty(), "ends_at", "Enter an end after the start")
        .finish()?;
    let mut tx = portal.db.begin().await?;
    // The case concerns those whose jobs have run in the reservation, and those whom Slurm admits.
    let parties = sqlx::query!(
        r#"with used as (
            select project_id, user_id from runs
            where cluster_id = $1 and started_at >= $3 and started_at < $4
                and $2 = any(string_to_array(reservation, ','))),
        listed as (
            select it -> 'properties' as it from snapshots, jsonb_array_elements(content) it
            where cluster_id = $1 and part = 'reservations' and it ->> 'name' = $2)
        select array(select project_id from used union select id from projects, listed
                where name = any(string_to_array(lower(it ->> 'Accounts'), ',')))
                as "projects!: Vec<ProjectId>",
            array(select name from users where id in (select user_id from used)
                union select unnest(string_to_array(it ->> 'Users', ',')) from listed) as "people!""#,
        cluster.0,
        name,
        period.start,
        period.end
    );
    let parties = parties.fetch_one(&mut *tx).await?;
    let case = Case { projects: &parties.projects, people: &parties.people };
    own_case::require(&mut tx, (actor, portal.now()), Power::MoveCredit, case).await?;
    tariff::lock_for_change(&mut tx, cluster).await?;
    let upsert = sqlx::query!(
        "insert into paid_reservations as r values ($1, $2, $3, $4)
        on conflict (cluster_id, name, starts_at) do update set ends_at = greatest(r.ends_at, $4)",
        cluster.0,
        name,
        period.start,
        period.end
    );
    upsert.execute(&mut *tx).await?;
    let (starts_at, ends_at) = (Some(period.start), Some(period.end));
    let runs = Affected { cluster: Some(cluster), project: None, starts_at, ends_at };
    rebook::schedule(&mut tx, actor, runs, &format!("Reservation {name} is paid for")).await?;
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    rebook::finish(portal, actor).await
}
