//! Alerts people to refused jobs, in one notice a day per project and cause that counts them.

use chrono::{DateTime, Duration, Utc};
use purser_domain::amount::grouped;
use purser_domain::{FailureId, Minutes, ProjectId, RefusalCause, UserId};
use purser_platform::Result;
use purser_platform::messages::{Message, news};
use purser_platform::notices::{Notice, Topic, tell};
use purser_platform::portal::Tx;

use super::amount;

const SPELL: Duration = Duration::hours(24);
const REFUSALS_AT_A_TIME: i64 = 20_000;

/// A day's refusals for one reader: of their own jobs, and for a lead, of the whole project's.
struct Spell {
    reader: UserId,
    project_id: ProjectId,
    project: String,
    cause: RefusalCause,
    began_at: DateTime<Utc>,
    jobs: i64,
    /// This field and those below describe the latest refusal.
    failure: FailureId,
    job: String,
    user: String,
    partition: String,
    unit: purser_domain::Resource,
    needed: Minutes,
    available: Minutes,
    /// The account above the project, if the allocation was its.
    parent: Option<String>,
}

pub(super) async fn raise(tx: &mut Tx, now: DateTime<Utc>) -> Result<()> {
    let spells = sqlx::query_as!(
        Spell,
        r#"with taken as (
            update failures set told = true where id = any(array(
                select id from failures where enforced and not told
                order by id limit $3 for update skip locked))
            returning id, user_id, project_id, cause
        ), news as (
            select reader, project_id, cause, count(*) as jobs, max(id) as latest
            from taken t, lateral (
                select t.user_id union
                select user_id from memberships where project_id = t.project_id and is_lead) r (reader)
            group by 1, 2, 3
        ), counted as (
            insert into refusal_spells as s select reader, project_id, cause, $1, jobs from news
            on conflict (user_id, project_id, cause) do update set
                jobs = excluded.jobs + case when s.began_at > $2 then s.jobs else 0 end,
                began_at = case when s.began_at > $2 then s.began_at else $1 end
            returning *)
        select reader as "reader!", f.project_id, p.name as project, f.cause as "cause: _",
            c.began_at as "began_at!", c.jobs as "jobs!", f.id as failure,
            coalesce(f.label, job_id::text) as "job!",
            u.name as user, t.name as partition, needed, available,
            coalesce(f.unit, t.resource) as "unit!: _",
            (select o.name from allocations a join projects o on o.id = a.project_id
                where a.id = f.allocation_id and o.id <> f.project_id) as parent
        from news n join counted c on (c.user_id, c.project_id, c.cause) = (reader, n.project_id, n.cause)
        join failures f on f.id = latest join projects p on p.id = f.project_id
        join users u on u.id = f.user_id join partitions t on t.id = f.partition_id
        order by latest, reader"#,
        now,
        now - SPELL,
        REFUSALS_AT_A_TIME
    );
    for spell in spells.fetch_all(&mut **tx).await? {
        let key =
            &format!("refused:{}:{}:{}", spell.project_id, spell.cause, spell.began_at.timestamp());
        let (subject, body) =
            &spell.messages(purser_platform::rules::current(tx).await?.units.of(spell.unit));
        let link = &format!("/refusals/{}", spell.failure);
        let recount = sqlx::query!(
            "update notices set subject = $3, body = $4, link = $5 where user_id = $1 and key = $2",
            spell.reader.0,
            key,
            subject as _,
            body as _,
            link
        );
        if recount.execute(&mut **tx).await?.rows_affected() == 0 {
            let notice = Notice { topic: Topic::Refusal, key, subject, body, link };
            tell(tx, now, &[spell.reader], notice).await?;
        }
    }
    Ok(())
}

impl Spell {
    fn messages(&self, unit: purser_domain::Denomination) -> (Message, Message) {
        let Self { project, job, user, partition, .. } = self;
        let (subject, which) = match self.jobs {
            1 => (news::job_refused(job, project), news::only_job(job, user)),
            jobs => (news::jobs_refused(grouped(jobs), project), news::latest_job(job, user)),
        };
        let available = self.available.max(Minutes::ZERO);
        // Rounded, a near miss would read as enough.
        let (needed, available) = match unit.whole(self.needed) == unit.whole(available) {
            true => (unit.exact(self.needed), unit.exact(available)),
            false => (amount(unit, self.needed), amount(unit, available)),
        };
        let why = match self.cause {
            RefusalCause::InsufficientCredit => match &self.parent {
                Some(parent) => news::lacked_shared_credit(needed, parent, available),
                None => news::lacked_credit(needed, available),
            },
            RefusalCause::ProjectClosed => news::project_was_closed(),
            RefusalCause::Ceiling => news::met_ceiling(needed, available),
            RefusalCause::MonthlyLimit => news::met_monthly_limit(needed, available),
            RefusalCause::QosClosed => news::qos_was_closed(),
            RefusalCause::MemberCap => news::met_cap(needed, user, available),
            RefusalCause::NoAllocation => news::lacked_allocation(partition),
        };

        (subject, news::refusal(which, why))
    }
}
