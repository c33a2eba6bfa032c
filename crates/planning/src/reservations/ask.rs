//! Lets a project's lead request a reservation, and say who may use it.

use chrono::{DateTime, Utc};
use purser_domain::reservation::ReservationState;
use purser_domain::{ProjectId, ReservationId, UserId};
use purser_ledger::ledger::books::Books;
use purser_ledger::ledger::tariff::Tariff;
use purser_ledger::projects;
use purser_platform::checks::Checks;
use purser_platform::messages::bookings;
use purser_platform::notices::Topic;
use purser_platform::{Actor, Error, Portal, Power, Result, local_time};
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::types::Json;

use super::plan::Plan;
use super::record::{Audience, Record};
use super::schedule::{self, Repeat, Slot};
use super::{booking, capacity};

const MOST_USERS: usize = 500;
const MOST_WAITING: i64 = 20;
const LONGEST_REASON: usize = 5000;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewReservation {
    /// Needed where several have a partition of that name.
    pub cluster: Option<String>,
    pub project: String,
    pub partition: String,
    pub nodes: i64,
    /// Of the first block.
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// The time zone that the repetitions follow. One's own by default.
    pub timezone: Option<String>,
    pub repeat: Option<Repeat>,
    /// The members who may use it. All by default.
    #[serde(default)]
    pub users: Vec<String>,
    /// Required, except for a quote.
    #[serde(default)]
    pub reason: String,
    /// Why it could not be asked for in time. Lets a request at short notice reach a manager.
    pub short_notice_reason: Option<String>,
    pub retry_key: Option<String>,
}

impl NewReservation {
    pub(super) async fn plan(&self, portal: &Portal, actor: &Actor) -> Result<Plan> {
        let project = projects::get(portal, actor, &self.project).await?;
        actor.require_lead(project.id)?;
        if project.retired {
            let message = format!("{} is retired. Choose another project", project.name);
            return Err(Error::conflict("project_retired", "project", message));
        }
        let zone = self.timezone.as_deref().map_or(Ok(actor.zone()), schedule::zone)?;
        let partition =
            capacity::partition(portal, self.cluster.as_deref(), &self.partition).await?;
        let slot = Slot { nodes: self.nodes, starts_at: self.starts_at, ends_at: self.ends_at };
        Plan::new(portal, project.id, partition, slot, (self.repeat, zone)).await
    }

    fn check(&self, plan: &Plan, actor: &Actor, now: DateTime<Utc>) -> Result<()> {
        let mut checks = Checks::default();
        checks.that(!self.reason.trim().is_empty(), "reason", "Say what the nodes are for").that(
            self.reason.chars().count() <= LONGEST_REASON,
            "reason",
            "Shorten the reason to 5,000 characters",
        );
        self.retry_key.iter().for_each(|key| _ = checks.name("retry_key", key));
        match &self.short_notice_reason {
            Some(reason) => checks.text("short_notice_reason", reason),
            // A manager gives the reason with the approval.
            None => checks.that(
                !plan.is_short_notice(now) || actor.can(Power::Decide),
                "starts_at",
                format!(
                    "A reservation needs {} of notice. Start on {} or later, or give a reason for \
                    the short notice, which a manager may waive",
                    super::rules::in_words(plan.rules.notice_hours),
                    local_time::with_weekday(now + plan.rules.notice(), plan.zone)
                ),
            ),
        };
        checks.finish()
    }
}

/// Requests a reservation, and tells whether it is new. Nothing is held until it is approved.
pub async fn create(
    portal: &Portal,
    actor: &Actor,
    new: &NewReservation,
) -> Result<(ReservationId, bool)> {
    let (plan, now) = (new.plan(portal, actor).await?, portal.now());
    new.check(&plan, actor, now)?;
    let users = members(portal, plan.project, &new.users).await?;

    let mut tx = portal.db.begin().await?;
    let tariff =
        Tariff::read_for(&mut tx, plan.nodes.partition.cluster_id, &[plan.project]).await?;
    let books = Books::open(&mut tx, actor.id, now, &[plan.project]).await?;
    // Under the project's lock, the second request of a double click sees the first.
    let known = sqlx::query!(
        r#"select r.id as "id?", (project_id, partition_id, reason) = ($3, $4, $5) as is_same,
            (select count(*) from reservations where project_id = $3 and state = 'requested') as "waiting!"
        from (select) one left join reservations r on requester_id = $1 and retry_key = $2"#,
        actor.id.0,
        new.retry_key,
        plan.project.0,
        plan.nodes.partition.id.0,
        new.reason.trim()
    );
    let known = known.fetch_one(&mut *tx).await?;
    if let Some(id) = known.id {
        let earlier = Record::read(&mut tx, actor, id.into()).await?;
        let is_same =
            known.is_same == Some(true) && (earlier.slot == plan.slot || earlier.revision > 1);
        let message = format!(
            "Reservation {id} was asked for under the same retry key. Send this one with a new key, or from a fresh form"
        );
        return if is_same {
            Ok((id.into(), false))
        } else {
            Err(Error::conflict("retry_key_reused", "", message))
        };
    }
    if known.waiting >= MOST_WAITING {
        let message = format!(
            "The project has {MOST_WAITING} reservations waiting. Withdraw one, or make one repeat"
        );
        return Err(Error::conflict("too_many_requests", "project", message));
    }
    let earliest = plan.slot.starts_at.min(now + plan.rules.notice());
    let conflict = plan.conflict(&plan.claims(&mut tx, None).await?, earliest);
    let bill = plan.bill(&mut tx, &books, &tariff).await?;
    if let Some(obstacle) = conflict.or(bill.obstacle.clone()) {
        return Err(obstacle);
    }
    let insert = sqlx::query_scalar!(
        "insert into reservations (project_id, partition_id, requester_id, requested_at, retry_key, state,
            nodes, starts_at, ends_at, timezone, repeat, user_ids, reason, free_cancel_hours)
        values ($1, $2, $3, $4, $5, 'requested', $6, $7, $8, $9, $10, $11, $12, $13) returning id",
        plan.project.0,
        plan.nodes.partition.id.0,
        actor.id.0,
        now,
        new.retry_key,
        plan.slot.nodes,
        plan.slot.starts_at,
        plan.slot.ends_at,
        plan.zone.name(),
        plan.repeat.map(Json) as _,
        &users as _,
        new.reason.trim(),
        plan.rules.free_cancel_hours
    );
    let id = insert.fetch_one(&mut *tx).await?.into();
    let mut record = Record::read(&mut tx, actor, id).await?;
    booking::write(&mut tx, &record, &bill.blocks).await?;
    let asked = record.describe(&plan.slot);
    let (what, excuse) = match plan.is_short_notice(now) {
        true => {
            (bookings::requested_at_short_notice(asked.clone()), new.short_notice_reason.as_deref())
        }
        false => (bookings::requested(asked.clone()), None),
    };
    record.save(&mut tx, (actor, now), &what, excuse).await?;
    let body =
        bookings::asks_for(&actor.name, asked, record.unit(&mut tx).await?.short(bill.cost()));
    record
        .tell(&mut tx, (actor, now), (Audience::Managers, Topic::Request), "To decide", &body)
        .await?;
    tx.commit().await?;
    Ok((id, true))
}

async fn members(portal: &Portal, project: ProjectId, names: &[String]) -> Result<Vec<UserId>> {
    let too_many = format!("Name at most {MOST_USERS} users, or none for the whole project");
    Checks::default().that(names.len() <= MOST_USERS, "users", too_many).finish()?;
    let found = sqlx::query!(
        "select id, name from users join memberships on user_id = id
        where project_id = $1 and name = any($2) order by name",
        project.0,
        names
    );
    let found = found.fetch_all(&portal.db).await?;
    let strangers = names.iter().filter(|name| found.iter().all(|member| member.name != **name));
    match strangers.cloned().collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => Ok(found.iter().map(|member| member.id.into()).collect()),
        names => Err(Error::invalid(
            "users",
            format!("Remove {names}: only members of the project can use it"),
        )),
    }
}

/// Sets who may use a reservation. An empty list opens it to the whole project.
pub async fn set_users(
    portal: &Portal,
    actor: &Actor,
    id: ReservationId,
    names: &[String],
) -> Result<()> {
    let project = Record::read(&mut *portal.db.acquire().await?, actor, id).await?.project_id;
    actor.require_lead(project)?;
    let users = members(portal, project, names).await?;
    let mut tx = portal.db.begin().await?;
    let mut record = Record::lock(&mut tx, actor, id).await?;
    record.require(record.state <= ReservationState::Approved, "changed")?;
    let update = sqlx::query!(
        "update reservations set user_ids = $2 where id = $1 and user_ids <> $2",
        id.0,
        &users as _
    );
    if update.execute(&mut *tx).await?.rows_affected() > 0 {
        let what = match users.len() {
            0 => bookings::opened_to_all(),
            count => bookings::limited(purser_domain::amount::counted(count as i64, "member")),
        };
        record.save(&mut tx, (actor, portal.now()), &what, None).await?;
    }
    Ok(tx.commit().await?)
}
