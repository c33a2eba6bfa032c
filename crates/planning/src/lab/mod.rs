//! The policy lab: what a change to the scheduler or the machine would do.
//!
//! An experiment is a row. `worker` claims it, and `bench` loads its `setup` and `workload`,
//! applies its `change`, runs a `trial` with and without, and has `compare` sum them up.

mod bench;
mod change;
mod compare;
pub(crate) mod reservation_impact;
mod setup;
mod trial;
mod worker;
mod workload;

use std::time::Duration;

use chrono::{DateTime, Utc};
use purser_domain::lab::{Comparison, ExperimentState, Question};
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Error, Portal, Power, Result, directory};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::types::Json;

pub use self::setup::{Setup, setup};
pub use self::worker::{task, work_off};

const POWER: Power = Power::MoveCredit;
const MOST_UNFINISHED: i64 = 5;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Experiment {
    pub id: i32,
    pub asked_by: String,
    pub created_at: DateTime<Utc>,
    pub question: Question,
    pub state: ExperimentState,
    pub percent: i32,
    /// Why it failed.
    pub failure: Option<String>,
    /// Once it is done. Lists leave it out.
    pub comparison: Option<Comparison>,
}

fn require_power(actor: &Actor) -> Result<()> {
    let refusal = Error::Forbidden("Only a manager can use the policy lab. Ask one of them.");
    actor.require(POWER).map_err(|_| refusal)
}

/// Queues an experiment. Asking again what is still being worked out gives the same one.
pub async fn create(portal: &Portal, actor: &Actor, question: &Question) -> Result<i32> {
    require_power(actor)?;
    change::check(question, portal.now(), portal.calendar().await?)?;
    let cluster = directory::cluster_id(&portal.db, &question.cluster).await?;
    change::apply(question, &setup::site(portal, cluster, question.from.is_some()).await?)?;

    let mut tx = portal.db.begin().await?;
    sqlx::query!("select from users where id = $1 for no key update", actor.id.0)
        .execute(&mut *tx)
        .await?;
    let unfinished = sqlx::query!(
        r#"select count(*) as "count!", min(id) filter (where question = $2) as same
        from experiments where actor_id = $1 and state in ('queued', 'running')"#,
        actor.id.0,
        Json(question) as _
    );
    let unfinished = unfinished.fetch_one(&mut *tx).await?;
    if let Some(id) = unfinished.same {
        return Ok(id);
    }
    if unfinished.count >= MOST_UNFINISHED {
        let message = format!(
            "You have {MOST_UNFINISHED} experiments under way. Wait for one, or cancel one"
        );
        return Err(Error::Conflict { code: "too_many_experiments", field: None, message });
    }
    let insert = sqlx::query_scalar!(
        "insert into experiments (actor_id, cluster_id, question, created_at)
        values ($1, $2, $3, $4) returning id",
        actor.id.0,
        cluster.0,
        Json(question) as _,
        portal.now()
    );
    let id = insert.fetch_one(&mut *tx).await?;
    tx.commit().await?;
    purser_platform::tasks::wake(portal, worker::TASK);
    Ok(id)
}

async fn select(portal: &Portal, id: Option<i32>, paging: &Paging) -> Result<Vec<Experiment>> {
    let rows = sqlx::query!(
        r#"select e.id, u.name as asked_by, c.name as cluster, created_at, state, percent, failure,
            question as "question: Json<Question>",
            case when e.id = $1 then comparison end as "comparison: Json<Comparison>"
        from experiments e join users u on u.id = actor_id join clusters c on c.id = e.cluster_id
        where $1 is null or e.id = $1 order by e.id desc offset $2 limit $3"#,
        id,
        paging.offset()?,
        paging.rows_to_fetch()
    );
    let experiments = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        Ok(Experiment {
            id: row.id,
            asked_by: row.asked_by,
            created_at: row.created_at,
            question: Question { cluster: row.cluster, ..row.question.0 },
            state: row.state.parse().map_err(Error::internal)?,
            percent: row.percent,
            failure: row.failure,
            comparison: row.comparison.map(|json| json.0),
        })
    });
    experiments.collect()
}

/// Lists the experiments of all managers, newest first.
pub async fn list(portal: &Portal, actor: &Actor, paging: &Paging) -> Result<Page<Experiment>> {
    require_power(actor)?;
    paging.by_offset(select(portal, None, paging).await?)
}

pub async fn get(portal: &Portal, actor: &Actor, id: i32) -> Result<Experiment> {
    require_power(actor)?;
    select(portal, Some(id), &Paging::default()).await?.pop().ok_or(Error::NotFound("experiment"))
}

/// Returns the experiment once it is over, or as it stands when `patience` runs out.
pub async fn wait(
    portal: &Portal,
    actor: &Actor,
    id: i32,
    patience: Duration,
) -> Result<Experiment> {
    let deadline = tokio::time::Instant::now() + patience;
    loop {
        let experiment = get(portal, actor, id).await?;
        if experiment.state.is_over() || tokio::time::Instant::now() >= deadline {
            return Ok(experiment);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Cancels an experiment, unless it is over. A running one stops within a second.
pub async fn cancel(portal: &Portal, actor: &Actor, id: i32) -> Result<Experiment> {
    require_power(actor)?;
    let update = sqlx::query!(
        "update experiments set state = 'cancelled' where id = $1 and state in ('queued', 'running')",
        id
    );
    update.execute(&portal.db).await?;
    get(portal, actor, id).await
}
