//! Puts a rules file in force.

use chrono::{DateTime, Duration, NaiveDate, Utc};
use purser_domain::{ProjectId, Standing, UserId};
use purser_platform::bulk::column;
use purser_platform::messages::acts;
use purser_platform::own_case::{self, Case, Deciders};
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, rules};
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::types::Json;

use super::Preview;
use super::preview::Change;
use crate::ledger::books::{self, Books, UsageKey};
use crate::ledger::rebook::{self, Affected};
use crate::ledger::tariff::{self, Tariff};
use crate::ledger::{page_factors, storage_booking};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct NewRules {
    /// The file, in TOML.
    pub text: String,
    /// Goes ahead even if that changes what is booked.
    #[serde(default)]
    pub reprice: bool,
    /// The version that was edited. If another is in force by now, the file is refused.
    pub replaces: Option<i32>,
}

/// Applies a file, and returns what that changed. Applying the same file again changes nothing.
pub async fn apply(portal: &Portal, actor: &Actor, new: &NewRules) -> Result<Preview> {
    let change = Change::of(portal, actor, &new.text).await?;
    if change.preview.needs_repricing && !new.reprice {
        return Err(Error::conflict(
            "needs_repricing",
            "text",
            change.preview.refusal(portal.today().await?),
        ));
    }
    let (mut tx, now) = (portal.db.begin().await?, portal.now());
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('rules'))").execute(&mut *tx).await?;
    change.require_impartial(&mut tx, actor, now).await?;
    // With every project locked, no booking sees half of the change.
    tariff::lock_all_for_change(&mut tx).await?;
    let projects = sqlx::query_scalar!(r#"select id as "id: ProjectId" from projects"#);
    let projects = projects.fetch_all(&mut *tx).await?;
    books::lock(&mut tx, &projects).await?;

    let text = purser_rules::page_factors::removed_from(&new.text);
    let stored = sqlx::query!("select id, text from rules order by id desc limit 1")
        .fetch_optional(&mut *tx)
        .await?;
    let (version, stored) = stored.map(|row| (row.id, row.text)).unwrap_or_default();
    let is_new = stored.trim() != text.trim();
    if is_new
        && (new.replaces.is_some_and(|seen| seen != version)
            || rules::current(&mut tx).await? != change.old)
    {
        let message = "Somebody has changed the rules in the meantime. Look at theirs, and make your change again";
        return Err(Error::conflict("rules_changed", "text", message.to_owned()));
    }
    let has_new_factors = change.store_factors(&mut tx, actor).await?;
    if is_new {
        change.check_units(&mut tx).await?;
        change.store(&mut tx, (actor, now), &text).await?;
    }
    if let Some(starts_at) = change.first_difference {
        let runs = Affected { starts_at: Some(starts_at), ..Affected::default() };
        rebook::schedule(&mut tx, actor, runs, "The centre's rules were changed").await?;
    }
    if is_new || has_new_factors {
        let act = if change.preview.needs_repricing {
            acts::rules_applied_to_the_past
        } else {
            acts::rules_applied
        };
        journal::record(&mut tx, now, actor, &act()).await?;
    }
    tx.commit().await?;
    rebook::finish(portal, actor).await?;
    Ok(change.preview)
}

impl Preview {
    /// Why a file that changes what is booked is refused, and what to do.
    pub fn refusal(&self, today: NaiveDate) -> String {
        format!(
            "These rules would change what is already booked, so they were not applied. To leave the past as it is, keep the \
             old rows and add since = {} to the new ones. To change it, confirm the repricing (--reprice)",
            today + Duration::days(1)
        )
    }
}

impl Change {
    /// Applies the own-case rule where the change is for the actor's own projects in particular.
    async fn require_impartial(
        &self,
        tx: &mut Tx,
        actor: &Actor,
        now: DateTime<Utc>,
    ) -> Result<()> {
        let own = Deciders::read(tx, actor, Power::ConfigurePartitions).await?.own_projects();
        let named = sqlx::query!("select id, name from projects where id = any($1)", &own as _);
        let named = named.fetch_all(&mut **tx).await?.into_iter();
        let mut concerned = Vec::from_iter(
            named
                .filter(|row| !self.old.agree_on(&self.new, &row.name))
                .map(|row| ProjectId(row.id)),
        );
        if self.repriced.iter().all(|project| own.contains(project)) {
            concerned.extend(&self.repriced);
        }
        own_case::require(tx, (actor, now), Power::ConfigurePartitions, Case::of(&concerned)).await
    }

    /// Stores the rows that are marked `from_page`, and returns whether any was new.
    async fn store_factors(&self, tx: &mut Tx, actor: &Actor) -> Result<bool> {
        let mut has_changed = false;
        for cluster in sqlx::query_scalar!("select id from clusters").fetch_all(&mut **tx).await? {
            let tariff = Tariff::read_unlocked(tx, cluster.into()).await?;
            let wanted = page_factors::replaced(&tariff.cluster, tariff.factors(), &self.page_rows);
            if page_factors::rows(&tariff.cluster, &wanted) == tariff.page_rows() {
                continue;
            }
            let store = sqlx::query!(
                "with wanted as (
                    select * from unnest($3::text[], $4::text[], $5::timestamptz[], $6::int[])
                        w (subject, name, valid_from, thousandths)
                ), dropped as (
                    delete from charge_factors where cluster_id = $1
                        and (subject, name, valid_from) not in (select subject, name, valid_from from wanted))
                insert into charge_factors as f select $1, *, $2 from wanted
                on conflict (cluster_id, subject, name, valid_from)
                do update set thousandths = excluded.thousandths, actor_id = $2
                where f.thousandths <> excluded.thousandths",
                cluster,
                actor.id.0,
                &column(&wanted, |dated| dated.subject.as_str()) as _,
                &column(&wanted, |dated| dated.name.as_str()) as _,
                &column(&wanted, |dated| dated.valid_from),
                &column(&wanted, |dated| dated.factor.0)
            );
            store.execute(&mut **tx).await?;
            has_changed = true;
        }
        Ok(has_changed)
    }

    async fn store(
        &self,
        tx: &mut Tx,
        (actor, now): (&Actor, DateTime<Utc>),
        text: &str,
    ) -> Result<()> {
        let has_other_days = self.old.calendar != self.new.calendar;
        // Runs that a wckey once took from an account must not fall back to it.
        let once_shared = self.old.wckey_accounts.iter().chain(&self.old.earlier_wckey_accounts);
        let mut accounts = self.new.accounts_with_rates();
        accounts.extend(once_shared.map(String::as_str));
        let insert = sqlx::query!(
            "with unagreed as (delete from clusters_with_priorities where $8),
                due as (update allocations set review_at = 'epoch' where $9 and not cancelled),
                stale as (insert into stale_days (project_id, day)
                    select distinct project_id, day from daily_usage where $10)
            insert into rules (text, actor_id, applied_at, timezone, has_balances, units, accounts_with_rates)
            values ($1, $2, $3, $4, $5, $6, $7)",
            text,
            actor.id.0,
            now,
            self.new.calendar.0.name(),
            !self.new.is_without_balances,
            Json(&self.new.units) as _,
            &Vec::from_iter(accounts) as _,
            self.asks_more_of_slurm(),
            has_other_days || self.old.schedules != self.new.schedules,
            has_other_days
        );
        insert.execute(&mut **tx).await?;

        let concerned = sqlx::query!(
            r#"select id as "id: ProjectId", $1 and exists (select from storage_readings where project_id = p.id) as "has_storage!"
            from projects p
            where exists (select from allocations where project_id = p.id and (review_at = 'epoch' or $1))"#,
            self.changes_storage()
        );
        let concerned = concerned.fetch_all(&mut **tx).await?;
        let mut books = Books::open(tx, actor.id, now, &column(&concerned, |row| row.id)).await?;
        for project in concerned.iter().filter(|row| row.has_storage) {
            storage_booking::settle(tx, &mut books, project.id, NaiveDate::default()).await?;
        }
        if has_other_days {
            move_reserved_days(tx, &mut books).await?;
        }
        books.close(tx).await
    }
}

/// Moves the charges for reservations to their days in the new zone. Rebooking moves those for jobs.
async fn move_reserved_days(tx: &mut Tx, books: &mut Books) -> Result<()> {
    let blocks = sqlx::query!(
        r#"select b.id, project_id, partition_id, b.allocation_id, unit as "unit: purser_domain::Resource",
            charged_on as "charged_on!", charged, refunded, e.happened_at
        from reservation_blocks b join reservations r on r.id = reservation_id
        join entries e on e.allocation_id = b.allocation_id and e.block_id = b.id and e.kind = 'charge'
        where charged > 0"#
    );
    for block in blocks.fetch_all(&mut **tx).await? {
        let new_day = books.rules.calendar.day(block.happened_at);
        for (day, sign) in [(block.charged_on, -1), (new_day, 1)] {
            let usage = books.usage(UsageKey {
                project: block.project_id.into(),
                day,
                user: UserId::RESERVATIONS,
                partition: block.partition_id.into(),
                standing: Standing::Booked,
                allocation: block.allocation_id.map(Into::into),
                unit: block.unit,
            });
            usage.charged += (sign * block.charged).into();
            usage.refunded += (sign * block.refunded).into();
        }
        let update = sqlx::query!(
            "update reservation_blocks set charged_on = $2 where id = $1",
            block.id,
            new_day
        );
        update.execute(&mut **tx).await?;
    }
    Ok(())
}
