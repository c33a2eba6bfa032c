//! Warns 30 and 7 days before allocations end, in one notice for a project's that end together.

use chrono::{DateTime, Utc};
use purser_domain::amount::counted;
use purser_domain::{AllocationId, Minutes, ProjectId, Resource};
use purser_platform::Result;
use purser_platform::messages::{Message, news};
use purser_platform::notices::{Notice, Topic, tell};
use purser_platform::portal::Tx;

use super::{AT_A_TIME, Audience, last_day, people};

const FIRST_WARNING_DAYS: i32 = 30;
const LAST_WARNING_DAYS: i32 = 7;

struct Ending {
    id: AllocationId,
    project_id: ProjectId,
    project: String,
    resource: Resource,
    starts_at: DateTime<Utc>,
    ends_at: DateTime<Utc>,
    unspent: Minutes,
    /// Which of the warnings is due.
    days: i32,
    is_renewed: bool,
}

pub(super) async fn raise(tx: &mut Tx, now: DateTime<Utc>) -> Result<()> {
    // A warning that fell due before the allocation's start or cut-over is not sent.
    let ending = sqlx::query_as!(
        Ending,
        r#"with due as (
            insert into expiry_warnings
            select distinct project_id, ends_at, days
            from allocations a, lateral (select
                case when ends_at <= $1::timestamptz + make_interval(days => $3) then $3 else $2::int end
                as days) stage
            where not closed and owned_nodes_id is null and ends_at > $1 and ends_at <= $1 + make_interval(days => $2)
                and greatest(starts_at, cutover_at) < ends_at - make_interval(days => days)
                and not exists (select from expiry_warnings w
                    where (w.project_id, w.ends_at, w.days) = (a.project_id, a.ends_at, stage.days))
                -- Not a join, which would start from every project in each round.
                and (select true from enforced_projects where project_id = a.project_id limit 1)
            limit $4 returning *)
        select a.id, a.project_id, p.name as project, resource as "resource: _", a.starts_at, a.ends_at,
            greatest(credit - debit, 0) as "unspent!", days as "days!",
            exists (select from allocations next
                where next.project_id = a.project_id and next.resource = a.resource
                    and next.starts_at = a.ends_at) as "is_renewed!"
        from due join allocations a using (project_id, ends_at) join projects p on p.id = a.project_id
        where owned_nodes_id is null
        order by a.project_id, a.ends_at, resource, a.id"#,
        now,
        FIRST_WARNING_DAYS,
        LAST_WARNING_DAYS,
        AT_A_TIME
    );
    let ending = ending.fetch_all(&mut **tx).await?;
    for together in ending.chunk_by(|a, b| (a.project_id, a.ends_at) == (b.project_id, b.ends_at)) {
        let Ending { id, project_id, ends_at, days, .. } = together[0];
        let is_renewed = together.iter().all(|ending| ending.is_renewed);
        let stops_work = days == LAST_WARNING_DAYS && !is_renewed;
        let audience = if stops_work { Audience::Members } else { Audience::Leads };
        let people = people(tx, now, (project_id, &[id]), audience).await?;
        let (subject, body) =
            messages(&*purser_platform::rules::current(tx).await?, together, is_renewed, now);
        let key = &format!("expiry:{project_id}:{}:{days}", ends_at.timestamp());
        let link = &format!("/allocations/{id}");
        let notice = Notice { topic: Topic::Expiry, key, subject: &subject, body: &body, link };
        tell(tx, now, &people, notice).await?;
    }
    Ok(())
}

fn messages(
    rules: &purser_rules::Rules,
    together: &[Ending],
    is_renewed: bool,
    now: DateTime<Utc>,
) -> (Message, Message) {
    let Ending { project, ends_at, .. } = &together[0];
    let days = counted(((*ends_at - now).num_seconds() + 86_399) / 86_400, "day");
    let subject = match together {
        [only] => news::allocation_ends(super::noun(rules, only.resource), project, days),
        _ => news::allocations_end(project, days),
    };
    let unspent = together.iter().map(|ending| {
        match rules.units.over(ending.resource, ending.starts_at..ending.ends_at) {
            unit @ purser_domain::Denomination::Named { .. } => {
                super::amount(unit, ending.unspent).into()
            }
            unit => news::amount_of(
                super::amount(unit, ending.unspent),
                super::noun(rules, ending.resource),
            ),
        }
    });
    let next = if is_renewed { news::is_renewed() } else { news::is_not_renewed() };
    (subject, news::period_ends(last_day(rules, *ends_at), Message::list(unspent), next))
}
