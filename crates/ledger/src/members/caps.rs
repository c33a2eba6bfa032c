//! Caps what a member holds plus what they have spent. Holds check this under the project's lock.

use chrono::{DateTime, Utc};
use purser_domain::amount::format_thousandths;
use purser_domain::{AllocationId, Minutes, ProjectId, Resource, UserId};
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, acts, news};
use purser_platform::notices::{Notice, Topic};
use purser_platform::own_case::Case;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, notices, own_case};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::books::Books;
use crate::ledger::credit::project_of;

/// A member's cap, as an amount or a share. With neither, the cap is lifted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct Cap {
    pub cap: Option<Minutes>,
    /// A share of the allocation's credit, in hundredths of a percent. It follows the credit.
    pub share_basis_points: Option<i32>,
}

impl Cap {
    pub fn of(amount: Minutes) -> Self {
        Self { cap: Some(amount), share_basis_points: None }
    }
}

impl Cap {
    pub fn in_words(&self, unit: purser_domain::Denomination) -> String {
        match (self.share_basis_points, self.cap) {
            (Some(share), _) => format!("a cap of {}%", format_thousandths(i64::from(share) * 10)),
            (_, Some(cap)) => format!("a cap of {}", unit.exact(cap)),
            _ => "no cap".to_owned(),
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct MemberTotal {
    pub user: String,
    pub held: Minutes,
    pub debit: Minutes,
    /// The cap as an amount, even if it was set as a share.
    pub cap: Option<Minutes>,
    pub share_basis_points: Option<i32>,
}

/// Lists the totals of everyone who has used the allocation or has a cap on it.
pub async fn totals(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
) -> Result<Vec<MemberTotal>> {
    let mut tx = portal.db.begin().await?;
    let (project, _) = project_of(&mut tx, actor, allocation).await?;
    let totals = sqlx::query_as!(
        MemberTotal,
        r#"select name as user, held, debit, cap as "cap: Minutes", cap_basis_points as share_basis_points
        from member_totals join users u on u.id = user_id
        where allocation_id = $1 and (not $2 or user_id = $3) and (
            not exists (select from parent_accounts where parent_id = $4)
            or user_id in (select user_id from memberships where is_among(project_id, $5)))
        order by name"#,
        allocation.0,
        !actor.permit_to_see_jobs().shows_everyone_in(project),
        actor.id.0,
        project.0,
        actor.visible_projects(false) as _
    );
    Ok(totals.fetch_all(&mut *tx).await?)
}

/// Lists the members with an individual cap, which a cap for all members would replace.
pub async fn with_own(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
) -> Result<Vec<String>> {
    let mut tx = portal.db.begin().await?;
    let (project, _) = project_of(&mut tx, actor, allocation).await?;
    actor.require_lead(project)?;
    let names = sqlx::query_scalar!(
        "select name from member_totals t join users u on u.id = t.user_id
        join memberships m on (m.project_id, m.user_id) = ($2, t.user_id)
        where allocation_id = $1 and cap is not null and not is_lead and not exists (
            select from standing_caps s where s.allocation_id = $1
                and (s.basis_points = cap_basis_points or (cap_basis_points is null and s.cap = t.cap)))
        order by name",
        allocation.0,
        project.0
    );
    Ok(names.fetch_all(&mut *tx).await?)
}

/// Sets a cap. Without a `user`, it applies to all present and future members who do not lead.
/// Later periods get it too unless they were given another; returns whether any did.
pub async fn set(
    portal: &Portal,
    actor: &Actor,
    allocation: AllocationId,
    user: Option<&str>,
    cap: Cap,
) -> Result<bool> {
    let mut tx = portal.db.begin().await?;
    let (project, name) = project_of(&mut tx, actor, allocation).await?;
    actor.require_lead(project)?;
    let books = Books::open(&mut tx, actor.id, portal.now(), &[project]).await?;
    let share = cap.share_basis_points;
    let (resource, units) = (books.find(allocation)?.resource, books.rules.units.clone());
    Checks::default()
        .within("cap", cap.cap.unwrap_or_default().0, 0..=Minutes::MAX.0)
        .that(
            (0..=10_000).contains(&share.unwrap_or(0)),
            "share_basis_points",
            "Enter a share from 0% to 100%",
        )
        .that(cap.cap.and(share).is_none(), "cap", "Enter an amount or a share, not both")
        .that(
            resource != Resource::Storage,
            "cap",
            "Choose a CPU or GPU allocation: storage is not counted by member",
        )
        .finish()?;
    let periods = sqlx::query_scalar!(
        r#"with recursive periods (id) as (
            select $1::int
            union
            select later from periods join successions on earlier = id)
        select id as "id!" from periods join allocations using (id) where id = $1 or starts_at > $2"#,
        allocation.0,
        portal.now()
    );
    let periods = periods.fetch_all(&mut *tx).await?;
    // `old` reads the table as it was before the statement.
    let upsert = sqlx::query!(
        r#"with old as (
            select *, case when cap_basis_points is null then cap end as amount
            from member_totals where allocation_id = any($7)),
        stored as (
            insert into member_totals (allocation_id, user_id, cap, cap_basis_points, is_cap_self_imposed)
            select a.id, u.id, case when $4::int is null then $3 else share_of(a, $4) end, $4,
                u.id = $6 and num_nulls($3, $4) = 1 and (there.cap is null or there.is_cap_self_imposed)
            from allocations a join memberships m using (project_id) join users u on u.id = m.user_id
            left join old here on (here.allocation_id, here.user_id) = ($1, u.id)
            left join old there on (there.allocation_id, there.user_id) = (a.id, u.id)
            where a.id = any($7) and (u.id = (select user_named($2)) or $2 is null)
                and (not is_lead or ($2 is not null and ($5 or u.id = $6)))
                and (there.user_id is null or (there.amount, there.cap_basis_points)
                    is not distinct from (here.amount, here.cap_basis_points))
            on conflict (allocation_id, user_id) do update
            set (cap, cap_basis_points, is_cap_self_imposed) =
                (excluded.cap, excluded.cap_basis_points, excluded.is_cap_self_imposed)
            returning *)
        select allocation_id = $1 as "is_here!", user_id as "user!: UserId", u.name, s.cap as "cap: Minutes",
            s.held + s.debit as "used!: Minutes", s.cap is distinct from old.cap as "is_new!",
            coalesce(not old.is_cap_self_imposed and old.cap < coalesce(s.cap, old.cap + 1), false)
                as "is_loosened!"
        from stored s left join old using (allocation_id, user_id) join users u on u.id = user_id"#,
        allocation.0,
        user,
        cap.cap as _,
        share,
        actor.can(Power::MoveCredit),
        actor.id.0,
        &periods
    );
    let mut capped = upsert.fetch_all(&mut *tx).await?;
    if let Some(own) =
        capped.iter().find(|row| row.is_loosened && actor.names().contains(&row.name))
    {
        require_nobody_else(&mut tx, (actor, portal.now()), project, own.user, &own.name).await?;
    }
    let has_followed = capped.iter().any(|row| !row.is_here);
    capped.retain(|row| row.is_here);
    if capped.is_empty() && user.is_some() {
        return Err(Error::invalid("user", "Choose a member who does not lead the project"));
    }
    for member in
        capped.iter().filter(|row| row.is_new && row.user != actor.id && !actor.is_system())
    {
        let (subject, body) = new_cap(actor, (&name, resource, &units), member.cap, member.used);
        let notice = Notice {
            topic: Topic::Membership,
            key: &format!(
                "cap:{allocation}:{:?}:{}",
                member.cap.map(|cap| cap.0),
                portal.now().timestamp()
            ),
            subject: &subject,
            body: &body,
            link: &format!("/allocations/{allocation}"),
        };
        notices::tell(&mut tx, portal.now(), &[member.user], notice).await?;
    }
    if user.is_none() {
        let store = sqlx::query!(
            "with following as (
                select id from unnest($4::int[]) id
                left join standing_caps here on here.allocation_id = $1
                left join standing_caps there on there.allocation_id = id
                where (there.cap, there.basis_points) is not distinct from (here.cap, here.basis_points)),
            lifted as (
                delete from standing_caps
                where allocation_id in (select id from following) and num_nulls($2::bigint, $3::int) = 2)
            insert into standing_caps select id, $2, $3 from following where num_nulls($2, $3) = 1
            on conflict (allocation_id) do update set (cap, basis_points) = ($2, $3)",
            allocation.0,
            cap.cap as _,
            share,
            &periods
        );
        store.execute(&mut *tx).await?;
    }
    let action = match user {
        Some(user) => acts::member_capped(user, cap.in_words(units.of(resource)), allocation, name),
        None => acts::members_capped(cap.in_words(units.of(resource)), allocation, name),
    };
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    tx.commit().await?;
    Ok(has_followed)
}

/// Refuses to let someone loosen a cap that they were given, if another person could do it: a
/// manager for anyone, or a lead for those who do not lead.
async fn require_nobody_else(
    tx: &mut Tx,
    by: (&Actor, DateTime<Utc>),
    project: ProjectId,
    user: UserId,
    name: &str,
) -> Result<()> {
    let is_for_another = sqlx::query_scalar!(
        r#"select exists (
            select from users u where id > 0 and id <> $2 and not retired and id in (
                select user_id from user_roles where role = any($3)
                union all
                select l.user_id from memberships l join memberships own using (project_id)
                where project_id = $1 and l.is_lead and own.user_id = $2 and not own.is_lead)) as "it!""#,
        project.0,
        user.0,
        &Power::MoveCredit.roles() as _
    );
    if is_for_another.fetch_one(&mut **tx).await? {
        return Err(Error::Forbidden(
            "Nobody raises or lifts a cap that they were given. Ask a manager, or the project's lead.",
        ));
    }
    own_case::note(tx, by, Case { projects: &[project], people: &[name.to_owned()] }).await
}

/// The subject and body that tell a member of their new cap.
fn new_cap(
    actor: &Actor,
    (project, resource, units): (&str, Resource, &purser_domain::Units),
    cap: Option<Minutes>,
    used: Minutes,
) -> (Message, Message) {
    let (unit, resource) = (units.of(resource), units.label(resource));
    let Some(cap) = cap else {
        return (news::cap_lifted(project, resource), news::changed_by(&actor.name));
    };
    let effect = match cap > used {
        true => news::cap_leaves(&actor.name, unit.exact(cap - used)),
        false => news::cap_reached(&actor.name),
    };
    (news::cap_set(project, resource, unit.exact(cap)), effect)
}
