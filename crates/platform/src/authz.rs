//! Identifies who is asking and decides what they may do. No other module looks at roles.

use chrono_tz::Tz;
use purser_domain::snapshot::QueuedJob;
use purser_domain::{ClusterId, Denomination, Minutes, OrganisationId, ProjectId, Role, UserId};
use sqlx::PgExecutor;

use crate::{Error, Portal, Result};

/// A person or program whose identity has been checked.
#[derive(Clone, Debug)]
pub struct Actor {
    pub id: UserId,
    pub name: String,
    pub full_name: Option<String>,
    timezone: Option<String>,
    centre_timezone: String,
    /// Whether this is a program, which gets all times in UTC, also those within sentences.
    pub is_program: bool,
    roles: Vec<Role>,
    cluster: Option<ClusterId>,
    cluster_name: Option<String>,
    /// Who is really asking, in a run-as.
    pub run_by: Option<String>,
    /// The admin who made the caller's token. What the token creates ends when the token does.
    pub token_maker: Option<String>,
    projects: Vec<ProjectId>,
    leads: Vec<ProjectId>,
    /// The funder to whose projects an auditor is limited.
    funder: Option<String>,
    /// The organisations that they head, and all under those.
    organisations: Vec<OrganisationId>,
    pub centre_has_organisations: bool,
    /// Their own projects, their funder's and those of their organisations.
    readable: Vec<ProjectId>,
    under_them: Vec<ProjectId>,
    private: Vec<ProjectId>,
    pub unread_notices: i64,
    pub sign_in_epoch: i32,
    /// When their token or session runs out, for what outlasts one request.
    pub credentials_end: Option<chrono::DateTime<chrono::Utc>>,
}

/// What can be done across the whole centre.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    ReadAllProjects,
    MoveCredit,
    Decide,
    Refund,
    Advise,
    ConfigurePartitions,
    Audit,
    RunAs,
    Administer,
}

impl Power {
    /// Returns the stored names of the roles that have this power.
    pub fn roles(self) -> Vec<&'static str> {
        self.holders().0.iter().chain([&Role::Admin]).map(|role| role.as_str()).collect()
    }

    fn holders(self) -> (&'static [Role], &'static str) {
        use Role::{Auditor, Helpdesk, Manager};
        match self {
            Self::ReadAllProjects => (
                &[Manager, Helpdesk, Auditor],
                "Only the centre's staff can see this. Ask the help desk for what you need.",
            ),
            Self::MoveCredit => (&[Manager], "Only a manager can do this. Ask one of them."),
            Self::Decide => (&[Manager], "Only a manager can decide a request."),
            Self::Advise => (
                &[Manager, Helpdesk],
                "Only the help desk or a manager can change the centre's own messages and advice.",
            ),
            Self::Refund => (
                &[Manager, Helpdesk],
                "Only the help desk or a manager can refund a job. Ask one of them.",
            ),
            Self::ConfigurePartitions => {
                (&[Manager], "Only a manager or an admin can change partitions and prices.")
            }
            Self::Audit => (&[Auditor], "Only the centre's auditors and admins can do this."),
            Self::RunAs => (&[Auditor], "Only an auditor or an admin can do this."),
            Self::Administer => (&[], "Only an admin can do this. Ask one of them."),
        }
    }
}

/// Whose jobs someone may see, which is decided here alone. Only this module can make one, and a
/// query that names a job or its user demands it. In SQL, it is the arguments of `shows_job`.
#[derive(Clone, Copy)]
pub struct JobPermit<'a> {
    reader: &'a Actor,
    projects: Option<&'a [ProjectId]>,
    only_own_in: &'a [ProjectId],
}

impl<'a> JobPermit<'a> {
    pub fn reader(self) -> UserId {
        self.reader.id
    }

    /// Returns the projects that the reader may see, or `None` for all.
    pub fn projects(self) -> Option<&'a [ProjectId]> {
        self.projects
    }

    /// The projects that hide their members' jobs from this reader.
    pub fn only_own_in(self) -> &'a [ProjectId] {
        self.only_own_in
    }

    pub fn shows_everyone_in(self, project: ProjectId) -> bool {
        self.projects.is_none_or(|seen| seen.contains(&project))
            && !self.only_own_in.contains(&project)
    }

    /// Returns a test for queued jobs, which carry names and may belong to no project yet.
    pub async fn for_queue(self, portal: &Portal) -> Result<impl Fn(&QueuedJob) -> bool + use<'a>> {
        let open = sqlx::query_scalar!(
            "select name from projects where id = any($1) and id <> all($2)",
            self.projects.unwrap_or_default() as _,
            self.only_own_in as _
        );
        let open = open.fetch_all(&portal.lookups).await?;
        Ok(move |job: &QueuedJob| {
            self.projects.is_none() || job.user == self.reader.name || open.contains(&job.account)
        })
    }
}

/// The most units that the help desk may refund for one job without a manager.
const HELPDESK_REFUND_LIMIT: i64 = 1000;

impl Actor {
    /// Returns the admin used by commands and background work, which can open the database anyway.
    pub fn system() -> Self {
        Self {
            id: UserId(0),
            name: "(system)".to_owned(),
            full_name: None,
            timezone: None,
            centre_timezone: "UTC".to_owned(),
            is_program: false,
            roles: vec![Role::Admin],
            cluster: None,
            cluster_name: None,
            run_by: None,
            token_maker: None,
            projects: Vec::new(),
            leads: Vec::new(),
            funder: None,
            organisations: Vec::new(),
            centre_has_organisations: false,
            readable: Vec::new(),
            under_them: Vec::new(),
            private: Vec::new(),
            unread_notices: 0,
            sign_in_epoch: 0,
            credentials_end: None,
        }
    }

    /// Returns the actor for routes that ask for no credentials. No user has this id.
    pub fn stranger() -> Self {
        Self {
            id: UserId(i32::MIN),
            name: "(stranger)".to_owned(),
            roles: Vec::new(),
            ..Self::system()
        }
    }

    pub async fn load(db: impl PgExecutor<'_>, id: UserId) -> Result<Self> {
        let actor = sqlx::query_as!(
            Self,
            r#"select u.id, u.name, full_name, u.timezone, sign_in_epoch, null::text as run_by,
                null::timestamptz as credentials_end,
                null::text as token_maker,
                -- Not `centre_zone()`, which PostgreSQL plans anew for each statement.
                coalesce((select timezone from current_rules), 'UTC') as "centre_timezone!",
                false as "is_program!",
                array(select role from user_roles where user_id = u.id) as "roles!: Vec<Role>",
                c.id as "cluster?: ClusterId", c.name as "cluster_name?",
                array(select project_id from memberships where user_id = u.id)
                    as "projects!: Vec<ProjectId>",
                array(select project_id from memberships where user_id = u.id and is_lead)
                    as "leads!: Vec<ProjectId>",
                (select count(*) from notices where user_id = u.id and read_at is null) as "unread_notices!",
                a.funder as "funder?", headed as "organisations!: Vec<OrganisationId>",
                exists (select from organisations) as "centre_has_organisations!",
                under_them as "under_them!: Vec<ProjectId>",
                array(select project_id from memberships where user_id = u.id
                    union select unnest(under_them) union select id from projects
                    where a.funder is not null and lower(funder) = lower(a.funder))
                    as "readable!: Vec<ProjectId>",
                array(select p.id from memberships join projects p on p.id = project_id
                    where user_id = u.id and private_jobs and not is_lead and p.id <> all(under_them)
                        and (lower(p.funder) = lower(a.funder)) is not true)
                    as "private!: Vec<ProjectId>"
            from users u cross join organisations_under_head(u.id) headed
            cross join projects_directly_in(headed) under_them
            left join user_roles a on a.user_id = u.id and a.role = 'auditor'
            left join user_roles r on r.user_id = u.id and r.role = 'scheduler'
            left join clusters c on c.id = r.cluster_id and not c.retired
            where u.id = $1 and u.id <> 0 and not u.retired"#,
            id.0
        );
        actor.fetch_optional(db).await?.ok_or(Error::NotSignedIn)
    }

    /// Returns the time zone in which the actor reads and types times: their own, or the centre's.
    pub fn zone(&self) -> Tz {
        crate::local_time::zone_or_utc(Some(
            self.timezone.as_ref().unwrap_or(&self.centre_timezone),
        ))
    }

    pub fn zone_of_sentences(&self) -> Tz {
        if self.is_program { Tz::UTC } else { self.zone() }
    }

    pub fn has_chosen_zone(&self) -> bool {
        self.timezone.is_some()
    }

    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    /// Gives a node's root user only the roles that the site chose, since nodes get taken over.
    pub fn into_node_root(mut self, is_admin: bool) -> Self {
        self.roles = if is_admin { vec![Role::Admin] } else { Vec::new() };
        (self.cluster, self.cluster_name, self.funder) = (None, None, None);
        (self.organisations, self.under_them) = Default::default();
        self.readable.clone_from(&self.projects);
        self
    }

    /// Returns the actor for a run-as: `target`, limited to what this actor may do in their place.
    pub fn in_place_of(&self, mut target: Self, changes_something: bool) -> Result<Self> {
        if !self.can(Power::Administer) {
            if changes_something {
                return Err(Error::Forbidden("An auditor who runs as a user can only read."));
            }
            let is_within = target.roles.is_empty()
                && !target.projects.is_empty()
                && target.organisations.is_empty()
                && target.projects.iter().all(|project| self.readable.contains(project));
            if !self.can(Power::ReadAllProjects) && !is_within {
                // Their pages would show other funders' projects.
                return Err(Error::NotFound("user whose projects are all your funder's"));
            }
            // What only an admin can read is beyond an auditor's own scope.
            target
                .roles
                .iter_mut()
                .filter(|role| **role == Role::Admin)
                .for_each(|role| *role = Role::Auditor);
        }
        target.run_by = Some(self.name.clone());
        Ok(target)
    }

    /// Returns the named cluster if this actor is its scheduler.
    pub fn scheduled_cluster(&self, name: &str) -> Option<ClusterId> {
        self.cluster.filter(|_| {
            self.cluster_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
        })
    }

    pub fn has_projects(&self) -> bool {
        !self.projects.is_empty()
    }

    pub fn is_head(&self) -> bool {
        !self.organisations.is_empty()
    }

    /// Whether they head this organisation, or one above it.
    pub fn heads(&self, id: OrganisationId) -> bool {
        self.organisations.contains(&id)
    }

    pub fn sees_organisation(&self, id: OrganisationId) -> bool {
        self.can(Power::ReadAllProjects) || self.organisations.contains(&id)
    }

    pub fn is_system(&self) -> bool {
        self.id == UserId(0)
    }

    pub fn can(&self, power: Power) -> bool {
        let is_limited = self.funder.is_some() && power != Power::RunAs;
        let mut roles = self.roles.iter().filter(|role| !(is_limited && **role == Role::Auditor));
        roles.any(|role| *role == Role::Admin || power.holders().0.contains(role))
    }

    pub fn funder(&self) -> Option<&str> {
        self.funder.as_deref()
    }

    /// Whether the actor is the project's lead or a delegate.
    pub fn leads(&self, project: ProjectId) -> bool {
        self.leads.contains(&project)
    }

    pub fn leads_any(&self) -> bool {
        !self.leads.is_empty()
    }

    pub fn led_projects(&self) -> &[ProjectId] {
        &self.leads
    }

    /// Whether the actor may manage the project's members and request credit for it.
    pub fn manages(&self, project: ProjectId) -> bool {
        self.leads(project) || self.can(Power::MoveCredit)
    }

    /// The projects whose requests they may read, or `None` for all.
    pub fn overseen_projects(&self) -> Option<Vec<ProjectId>> {
        let oversees = |project: &ProjectId| {
            self.leads(*project)
                || self.under_them.contains(project)
                || !self.projects.contains(project)
        };
        Some(self.visible_projects(false)?.iter().copied().filter(oversees).collect())
    }

    pub fn oversees(&self, project: ProjectId) -> bool {
        self.overseen_projects().is_none_or(|overseen| overseen.contains(&project))
    }

    pub fn permit_to_see_jobs(&self) -> JobPermit<'_> {
        let only_own_in = if self.can(Power::ReadAllProjects) { &[][..] } else { &self.private };
        JobPermit { reader: self, projects: self.visible_projects(false), only_own_in }
    }

    /// The name of whoever is really asking, and of the user they run as.
    pub fn names(&self) -> Vec<String> {
        self.run_by.iter().chain([&self.name]).cloned().collect()
    }

    pub fn is_person(&self) -> bool {
        !self.roles.contains(&Role::Scheduler)
    }

    pub fn require(&self, power: Power) -> Result<()> {
        if self.can(power) { Ok(()) } else { Err(Error::Forbidden(power.holders().1)) }
    }

    /// The projects that a query may show, or `None` for all. `only_mine` narrows staff to theirs.
    pub fn visible_projects(&self, only_mine: bool) -> Option<&[ProjectId]> {
        match only_mine {
            true => Some(&self.projects),
            false => (!self.can(Power::ReadAllProjects)).then_some(&self.readable),
        }
    }

    /// Fails with "not found" if the actor may not see the project, to hide that it exists.
    pub fn require_sight(&self, project: ProjectId, what: &'static str) -> Result<()> {
        match self.visible_projects(false) {
            Some(projects) if !projects.contains(&project) => Err(Error::NotFound(what)),
            _ => Ok(()),
        }
    }

    pub fn require_lead(&self, project: ProjectId) -> Result<()> {
        match self.manages(project) {
            true => Ok(()),
            false => Err(Error::Forbidden("Only the project's lead or a manager can do this.")),
        }
    }

    /// Returns the power under which the actor would refund this total for one job.
    pub fn power_to_refund(&self, total: Minutes, unit: Denomination) -> Power {
        match total.0 > HELPDESK_REFUND_LIMIT * unit.one().0 && self.can(Power::MoveCredit) {
            true => Power::MoveCredit,
            false => Power::Refund,
        }
    }

    pub fn require_refund_of(&self, total: Minutes, unit: Denomination) -> Result<()> {
        let most = Minutes(HELPDESK_REFUND_LIMIT * unit.one().0);
        if total <= most || self.can(Power::MoveCredit) {
            return Ok(());
        }
        let limit = format!("The help desk can refund up to {} for one job", unit.exact(most));
        Err(Error::conflict("refund_limit", "amount", format!("{limit}. Ask a manager for more")))
    }

    /// `None` stands for a cluster that does not exist, which only an admin gets to know.
    pub(crate) fn require_scheduler_of(&self, cluster: Option<ClusterId>) -> Result<()> {
        match self.can(Power::Administer) || (cluster.is_some() && self.cluster == cluster) {
            true => Ok(()),
            false => Err(Error::Forbidden(
                "Only this cluster's own scheduler can report its jobs, and only until the cluster is retired.",
            )),
        }
    }
}
