//! The figures that tell a monitoring system whether the centre's work is moving. None is about a
//! single person or project.

use chrono::{DateTime, Utc};
use purser_platform::{Actor, Portal, Power, Result};
use sqlx::PgConnection;

pub struct Vitals {
    pub database_bytes: i64,
    pub waiting_letters: i64,
    pub refused_letters: i64,
    pub rebookings: i64,
    pub unbooked_runs: i64,
    pub undecided_requests: i64,
    pub open_tickets: i64,
    pub overdue_tickets: i64,
    pub backed_up_at: Option<DateTime<Utc>>,
}

pub struct ClusterVitals {
    pub name: String,
    pub is_enforced: bool,
    pub snapshot_at: Option<DateTime<Utc>>,
    pub settled_until: Option<DateTime<Utc>>,
    pub holds: i64,
    pub refusals_last_hour: i64,
}

pub async fn read(portal: &Portal, actor: &Actor) -> Result<(Vitals, Vec<ClusterVitals>)> {
    actor.require(Power::Administer)?;
    let centre = sqlx::query_as!(
        Vitals,
        r#"select pg_database_size(current_database()) as "database_bytes!",
            (select count(*) from outbox where state = 'waiting') as "waiting_letters!",
            (select count(*) from outbox where state = 'refused') as "refused_letters!",
            (select count(*) from rebookings) as "rebookings!",
            (select coalesce(sum(runs), 0)::bigint from monthly_usage
                where standing in ('unconfirmed', 'unpriced', 'uncovered'))
                as "unbooked_runs!",
            (select count(*) from requests where state = 'submitted') as "undecided_requests!",
            (select count(*) from tickets where state <> 'resolved') as "open_tickets!",
            (select count(*) from tickets where state <> 'resolved' and due_at < $1)
                as "overdue_tickets!",
            (select value::timestamptz from settings where name = 'backed_up_at') as backed_up_at"#,
        portal.now()
    );
    let clusters = sqlx::query_as!(
        ClusterVitals,
        r#"select name, mode = 'enforce' as "is_enforced!", settled_until,
            (select max(taken_at) from snapshots where cluster_id = c.id) as snapshot_at,
            (select count(*) from runs
                where cluster_id = c.id and state = 'RUNNING' and hold_minutes is not null) as "holds!",
            (select count(*) from failures where cluster_id = c.id and enforced
                and started_at > $1::timestamptz - interval '1 hour') as "refusals_last_hour!"
        from clusters c where not retired order by name"#,
        portal.now()
    );
    Ok((centre.fetch_one(&portal.db).await?, clusters.fetch_all(&portal.db).await?))
}

/// Records a backup's time. It takes a bare connection, because a backup must not migrate.
pub async fn note_backup(db: &mut PgConnection) -> sqlx::Result<()> {
    let upsert = sqlx::query!(
        "insert into settings values ('backed_up_at', to_json(now()) #>> '{}')
        on conflict (name) do update set value = excluded.value"
    );
    upsert.execute(db).await.map(drop)
}
