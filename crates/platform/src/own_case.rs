//! Guards every decision that gives credit: nobody decides their own case while someone else could.

use chrono::{DateTime, Utc};
use purser_domain::{ProjectId, UserId};
use sqlx::PgConnection;

use crate::messages::{Message, acts};
use crate::{Actor, Error, Portal, Power, Result, journal};

pub const REFUSAL: &str = "Nobody decides their own request, or for their own project or job, \
    while someone else can. Ask a colleague.";

/// Whom a decision is about.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub projects: &'a [ProjectId],
    /// Those who asked for it, or whose job it is.
    pub people: &'a [String],
}

impl<'a> Case<'a> {
    pub fn of(projects: &'a [ProjectId]) -> Self {
        Self { projects, people: &[] }
    }
}

/// A person's interest in a case. If all who could decide have one, those with the least decide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stake {
    None,
    /// Counts because a member could otherwise leave, decide, and come back.
    RecentMember,
    Member,
    Lead,
    Personal,
}

struct Person {
    id: UserId,
    name: String,
    is_manager: bool,
    /// Whether this is the actor. In a run-as, both people count.
    is_acting: bool,
    has_power: bool,
    projects: Vec<ProjectId>,
    leads: Vec<ProjectId>,
    recently_left: Vec<ProjectId>,
}

impl Person {
    fn stake(&self, case: Case) -> Stake {
        let is_among =
            |own: &[ProjectId]| case.projects.iter().any(|project| own.contains(project));
        match () {
            () if case.people.contains(&self.name) => Stake::Personal,
            () if is_among(&self.leads) => Stake::Lead,
            () if is_among(&self.projects) => Stake::Member,
            () if is_among(&self.recently_left) => Stake::RecentMember,
            () => Stake::None,
        }
    }
}

/// The actor, and everyone else who has a power.
pub struct Deciders(Vec<Person>);

impl Deciders {
    pub async fn read(db: &mut PgConnection, actor: &Actor, power: Power) -> Result<Self> {
        if actor.is_system() || !actor.can(power) {
            return Ok(Self(Vec::new()));
        }
        Self::with_acting(db, &actor.names(), power).await
    }

    async fn with_acting(db: &mut PgConnection, names: &[String], power: Power) -> Result<Self> {
        let people = sqlx::query_as!(
            Person,
            r#"with holders as (select user_id from user_roles where role = any($2))
            select id, name, name = any($1) as "is_acting!", id in (select * from holders) as "has_power!",
                exists (select from user_roles where user_id = id and role = 'manager') as "is_manager!",
                array(select project_id from memberships where user_id = users.id union
                    select a.project_id from memberships m join inherited_allocations i using (project_id)
                    join allocations a on a.id = allocation_id
                    where user_id = users.id and upper(during) > now()) as "projects!: Vec<ProjectId>",
                array(select project_id from memberships where user_id = id and is_lead)
                    as "leads!: Vec<ProjectId>",
                array(select project_id from former_members
                    where user_id = id and left_at > now() - interval '90 days')
                    as "recently_left!: Vec<ProjectId>"
            from users
            where id > 0 and not retired
                and id = any(array(select * from holders union select id from users where name = any($1)))"#,
            names,
            &power.roles() as _
        );
        Ok(Self(people.fetch_all(db).await?))
    }

    async fn admit(
        &self,
        db: &mut PgConnection,
        by: (&Actor, DateTime<Utc>),
        case: Case<'_>,
    ) -> Result<()> {
        if self.bars(case) {
            return Err(Error::Forbidden(REFUSAL));
        }
        if self.is_own(case) { note(db, by, case).await } else { Ok(()) }
    }

    fn own_stake(&self, case: Case) -> Stake {
        let stakes =
            self.0.iter().filter(|person| person.is_acting).map(|person| person.stake(case));
        stakes.max().unwrap_or(Stake::None)
    }

    /// Whether the actor must leave the case to someone with a smaller stake.
    pub fn bars(&self, case: Case) -> bool {
        let own = self.own_stake(case);
        self.0.iter().any(|person| person.has_power && person.stake(case) < own)
    }

    /// Returns the actor's current and recently left projects; in a run-as, those of both people.
    pub fn own_projects(&self) -> Vec<ProjectId> {
        self.0
            .iter()
            .filter(|person| person.is_acting)
            .flat_map(|person| person.projects.iter().chain(&person.recently_left))
            .copied()
            .collect()
    }

    pub fn is_own(&self, case: Case) -> bool {
        self.own_stake(case) != Stake::None
    }
}

/// Records in the audit log that the actor has decided a case of their own.
pub async fn note(
    db: &mut PgConnection,
    (actor, now): (&Actor, DateTime<Utc>),
    case: Case<'_>,
) -> Result<()> {
    let names = sqlx::query_scalar!(
        "select name from projects where id = any($1) order by name",
        case.projects as _
    );
    let names = [names.fetch_all(&mut *db).await?.as_slice(), case.people].concat();
    let action = acts::own_case_decided(Message::list(names));
    journal::record(db, now, actor, &action).await
}

/// Like [`Actor::require`], but also applies the own-case rule. Use the decision's transaction.
pub async fn require(
    db: &mut PgConnection,
    (actor, now): (&Actor, DateTime<Utc>),
    power: Power,
    case: Case<'_>,
) -> Result<()> {
    actor.require(power)?;
    Deciders::read(db, actor, power).await?.admit(db, (actor, now), case).await
}

/// Applies the own-case rule to a head, in whose place a manager could decide.
pub async fn require_of_head(
    db: &mut PgConnection,
    by: (&Actor, DateTime<Utc>),
    case: Case<'_>,
) -> Result<()> {
    Deciders::with_acting(db, &by.0.names(), Power::MoveCredit).await?.admit(db, by, case).await
}

/// Returns whom to notify of a waiting case: the managers who may decide it, or else such admins.
pub async fn whom_to_ask(db: &mut PgConnection, case: Case<'_>) -> Result<Vec<UserId>> {
    let Deciders(all) = Deciders::with_acting(db, &[], Power::Decide).await?;
    let rank = |person: &Person| (person.stake(case), !person.is_manager);
    let first = all.iter().map(rank).min();
    Ok(all.iter().filter(|person| Some(rank(person)) == first).map(|person| person.id).collect())
}

/// Whether the rule bars the actor, so that a page can hide the action. `user` owns the job.
pub async fn is_barred(
    portal: &Portal,
    actor: &Actor,
    power: Power,
    project: ProjectId,
    user: Option<&str>,
) -> Result<bool> {
    let deciders = Deciders::read(&mut *portal.lookups.acquire().await?, actor, power).await?;
    let people = Vec::from_iter(user.map(str::to_owned));
    Ok(deciders.bars(Case { projects: &[project], people: &people }))
}
