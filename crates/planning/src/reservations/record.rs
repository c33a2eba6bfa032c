//! Reads and saves a reservation's row, records its history, and sends its notices.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use purser_domain::amount::counted;
use purser_domain::reservation::ReservationState;
use purser_domain::{ClusterId, PartitionId, ProjectId, ReservationId, UserId};
use purser_ledger::clusters::partitions;
use purser_platform::messages::{Message, acts, bookings};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Result, journal, notices, own_case};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::plan::Plan;
use super::schedule::{self, Repeat, Slot};

pub(super) struct Record {
    pub id: ReservationId,
    pub project_id: ProjectId,
    pub project: String,
    pub cluster_id: ClusterId,
    pub partition_id: PartitionId,
    pub partition: String,
    pub requested_at: DateTime<Utc>,
    pub state: ReservationState,
    pub revision: i32,
    pub slot: Slot,
    pub zone: Tz,
    pub repeat: Option<Repeat>,
    pub proposal: Option<Slot>,
    pub free_cancel_hours: i64,
    pub charges_whole_block: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    Managers,
    /// The project's leads and the requester.
    Leads,
    LeadsAndManagers,
    /// The leads, the requester and all who may use the reservation.
    Users,
}

impl Record {
    pub async fn read(db: &mut PgConnection, actor: &Actor, id: ReservationId) -> Result<Self> {
        let row = sqlx::query!(
            r#"select project_id, p.name as project, cluster_id, partition_id, t.name as partition,
                requested_at, state as "state: ReservationState", revision, nodes, starts_at, ends_at,
                timezone, repeat as "repeat: Json<Repeat>", proposal as "proposal: Json<Slot>",
                free_cancel_hours, charges_block
            from reservations r
            join projects p on p.id = project_id join partitions t on t.id = partition_id
            where r.id = $1"#,
            id.0
        );
        let row = row.fetch_optional(db).await?.ok_or(Error::NotFound("reservation"))?;
        actor.require_sight(row.project_id.into(), "reservation")?;
        Ok(Self {
            id,
            project_id: row.project_id.into(),
            project: row.project,
            cluster_id: row.cluster_id.into(),
            partition_id: row.partition_id.into(),
            partition: row.partition,
            requested_at: row.requested_at,
            state: row.state,
            revision: row.revision,
            slot: Slot { nodes: row.nodes, starts_at: row.starts_at, ends_at: row.ends_at },
            zone: schedule::zone(&row.timezone)?,
            repeat: row.repeat.map(|json| json.0),
            proposal: row.proposal.map(|json| json.0),
            free_cancel_hours: row.free_cancel_hours,
            charges_whole_block: row.charges_block,
        })
    }

    /// What its amounts are worded in.
    pub async fn unit(&self, db: &mut PgConnection) -> Result<purser_domain::Denomination> {
        let unit = sqlx::query_scalar!(
            r#"select coalesce((select max(unit) from reservation_blocks where reservation_id = $1), resource)
            as "unit!: purser_domain::Resource"
        from partitions where id = $2"#,
            self.id.0,
            self.partition_id.0
        );
        let unit = unit.fetch_one(&mut *db).await?;
        Ok(purser_platform::rules::current(db).await?.units.of(unit))
    }

    /// Reads a reservation, and locks it until the transaction ends.
    pub async fn lock(tx: &mut Tx, actor: &Actor, id: ReservationId) -> Result<Self> {
        let lock = sqlx::query!("select from reservations where id = $1 for no key update", id.0);
        lock.execute(&mut **tx).await?;
        Self::read(tx, actor, id).await
    }

    /// Plans the reservation for `slot`. It reads through the pool, so call it before any lock.
    pub async fn plan(&self, portal: &Portal, reader: &Actor, slot: Slot) -> Result<Plan> {
        let partition = partitions::get(portal, &Actor::system(), self.partition_id).await?;
        let mut plan =
            Plan::new(portal, self.project_id, partition, slot, (self.repeat, self.zone)).await?;
        plan.reader_zone = reader.zone();
        if !self.state.is_undecided() {
            plan.rules.free_cancel_hours = self.free_cancel_hours;
            plan.rules.charges_whole_block = self.charges_whole_block;
        }
        Ok(plan)
    }

    pub fn require_revision(&self, seen: Option<i32>) -> Result<()> {
        let message = "The reservation has changed meanwhile. Look at it again".to_owned();
        match seen.is_none_or(|revision| revision == self.revision) {
            true => Ok(()),
            false => Err(Error::Conflict { code: "changed_meanwhile", field: None, message }),
        }
    }

    /// `verb` completes "so it cannot be …".
    pub fn require(&self, is_possible: bool, verb: &str) -> Result<()> {
        let state = match self.state {
            _ if is_possible => return Ok(()),
            ReservationState::Requested => "waits for a decision".to_owned(),
            ReservationState::Proposed => "waits for the lead's answer to another time".to_owned(),
            ReservationState::Ended | ReservationState::Lapsed => format!("has {}", self.state),
            state => format!("is {state}"),
        };
        let message = format!("The reservation {state}, so it cannot be {verb}");
        Err(Error::Conflict { code: "wrong_state", field: None, message })
    }

    /// `4 nodes of gpu, Mon 4 Mar 2030, 09:00–17:00 CET, each day, 5 times`
    pub fn describe(&self, slot: &Slot) -> Message {
        let repeat = self.repeat.map(|repeat| bookings::repeated(repeat.every, repeat.times));
        let time = Message::span(&slot.span(), self.zone);
        bookings::slot(
            counted(slot.nodes, "node"),
            &self.partition,
            time,
            repeat.unwrap_or_default(),
        )
    }

    /// Saves the changed fields, and adds an event to the reservation's history.
    pub async fn save(
        &mut self,
        tx: &mut Tx,
        (actor, now): (&Actor, DateTime<Utc>),
        what: &Message,
        note: Option<&str>,
    ) -> Result<()> {
        self.revision += 1;
        let update = sqlx::query!(
            "with changed as (
                update reservations set (state, revision, nodes, starts_at, ends_at, proposal,
                    free_cancel_hours, charges_block, impact, impact_at)
                    = ($2, $3, $4, $5, $6, $7, $8, $13, null, null)
                where id = $1)
            insert into reservation_events values ($1, $3, $9, $10, $11, $12)",
            self.id.0,
            self.state.as_str(),
            self.revision,
            self.slot.nodes,
            self.slot.starts_at,
            self.slot.ends_at,
            self.proposal.map(Json) as _,
            self.free_cancel_hours,
            actor.id.0,
            now,
            what as _,
            note.map(str::trim).filter(|note| !note.is_empty()),
            self.charges_whole_block
        );
        update.execute(&mut **tx).await?;
        journal::record(
            tx,
            now,
            actor,
            &acts::reservation_changed(self.id, &self.project, what.clone()),
        )
        .await
    }

    /// Notifies the audience of the latest event, except the actor who caused it.
    pub async fn tell(
        &self,
        tx: &mut Tx,
        (actor, now): (&Actor, DateTime<Utc>),
        (audience, topic): (Audience, Topic),
        headline: &str,
        body: &Message,
    ) -> Result<()> {
        self.tell_once(
            tx,
            (actor, now),
            (audience, topic),
            &self.revision.to_string(),
            (headline, body),
        )
        .await
    }

    pub async fn tell_once(
        &self,
        tx: &mut Tx,
        (actor, now): (&Actor, DateTime<Utc>),
        (audience, topic): (Audience, Topic),
        occasion: &str,
        (headline, body): (&str, &Message),
    ) -> Result<()> {
        let mut people = match audience {
            Audience::Managers => own_case::whom_to_ask(tx, Case::of(&[self.project_id])).await?,
            _ => {
                let people = sqlx::query_scalar!(
                    r#"select user_id as "id!: UserId" from user_roles where role = 'manager' and $2
                    union
                    select user_id from memberships m join reservations r using (project_id)
                    where r.id = $1 and (is_lead or user_id = requester_id
                        or ($3 and (user_ids = '{}' or user_id = any(user_ids))))"#,
                    self.id.0,
                    audience == Audience::LeadsAndManagers,
                    audience == Audience::Users
                );
                people.fetch_all(&mut **tx).await?
            }
        };
        people.retain(|person| *person != actor.id);
        let notice = Notice {
            topic,
            key: &format!("reservation:{}:{occasion}", self.id),
            subject: &bookings::reservation_news(headline, self.id, &self.project),
            body,
            link: &format!("/reservations/{}", self.id),
        };
        notices::tell(tx, now, &people, notice).await
    }
}
