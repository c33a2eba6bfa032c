//! Test support: a small centre with a clock that tests move, and builders for jobs and credit.

pub mod relay;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, Duration, Utc};
use purser_accounts::people::PersonChange;
use purser_accounts::{people, sign_in};
use purser_domain::run::{Details, Hold, RunFacts, Segment};
use purser_domain::scheduler::Mode;
use purser_domain::{AllocationId, JobState, Minutes, PartitionId, Resource, Role, RunId};
use purser_ledger::clusters::partitions;
use purser_ledger::ledger::allocate::{Fund, NewAllocation};
use purser_ledger::ledger::audit::of_ledger;
use purser_ledger::ledger::credit::Movement;
use purser_ledger::ledger::report::{Outcome, RunReport, report_runs};
use purser_ledger::ledger::{allocate, rebook, resized};
use purser_ledger::members::roster;
use purser_ledger::organisations::sources;
use purser_ledger::queries::allocations;
use purser_ledger::queries::allocations::Allocation;
use purser_ledger::queries::usage::{self, Scope};
use purser_ledger::{clusters, projects};
use purser_platform::days::Days;
use purser_platform::messages::Message;
use purser_platform::{Actor, Clock, Portal, Result};
use sqlx::PgPool;

pub const CLUSTER: &str = "lab";

/// Returns midnight of the day with this number. Day 0 is 1 January 2030.
pub fn day(number: i64) -> DateTime<Utc> {
    "2030-01-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + Duration::days(number)
}

pub struct Centre {
    pub portal: Portal,
    pub admin: Actor,
    pub db: PgPool,
    now: Arc<AtomicI64>,
}

impl Centre {
    /// Starts a centre without clusters, with its clock at day 100.
    pub async fn empty(db: PgPool) -> Self {
        let now = Arc::new(AtomicI64::new(day(100).timestamp()));
        let seconds = now.clone();
        let clock = Clock::new(move || {
            DateTime::from_timestamp(seconds.load(Ordering::SeqCst), 0).unwrap()
        });
        let portal = Portal::connect((*db.connect_options()).clone(), clock).await.unwrap();
        resized::mend_listed(&portal).await.unwrap();
        Self { portal, admin: Actor::system(), db, now }
    }

    /// Starts a centre with one enforced cluster and its confirmed partitions `cpu`, `big`, `gpu`.
    pub async fn new(db: PgPool) -> Self {
        let centre = Self::empty(db).await;
        clusters::get_or_create(&centre.portal, &centre.admin, CLUSTER).await.unwrap();
        centre.set_mode(None, Mode::Enforce).await;
        for (name, resource) in
            [("cpu", Resource::Cpu), ("big", Resource::Cpu), ("gpu", Resource::Gpu)]
        {
            centre.confirm(name, resource).await;
        }
        centre
    }

    /// Starts more portals on the same database, each with a connection open.
    pub async fn servers(&self, count: usize) -> Vec<Self> {
        let mut servers = Vec::new();
        for _ in 0..count {
            let server = Self::empty(self.db.clone()).await;
            report_runs(&server.portal, &server.admin, CLUSTER, Vec::new()).await.unwrap();
            servers.push(server);
        }
        servers
    }

    pub async fn set_mode(&self, project: Option<&str>, mode: Mode) {
        clusters::set_mode(&self.portal, &self.admin, CLUSTER, project, mode).await.unwrap();
    }

    pub async fn apply(&self, text: &str) -> purser_ledger::rules::Preview {
        let new = purser_ledger::rules::NewRules { text: text.to_owned(), ..Default::default() };
        purser_ledger::rules::apply(&self.portal, &self.admin, &new).await.unwrap()
    }

    pub fn set_clock(&self, now: DateTime<Utc>) {
        self.now.store(now.timestamp(), Ordering::SeqCst);
    }

    pub async fn partition(&self, name: &str) -> PartitionId {
        partitions::get_or_create(&self.portal, &self.admin, CLUSTER, name).await.unwrap()
    }

    pub async fn confirm(&self, name: &str, resource: Resource) {
        partitions::confirm(&self.portal, &self.admin, self.partition(name).await, resource)
            .await
            .unwrap();
    }

    pub async fn person(&self, name: &str, roles: &[Role]) -> Actor {
        people::add(&self.portal, &self.admin, name).await.unwrap();
        let change = PersonChange { roles: Some(roles.to_vec()), ..PersonChange::default() };
        let mut tx = self.portal.db.begin().await.unwrap();
        people::store_change(&mut tx, &self.portal, &self.admin, name, &change).await.unwrap();
        tx.commit().await.unwrap();
        let signed_in = sign_in::without_password(&self.portal, &self.admin, name).await.unwrap();
        signed_in.actor(&self.portal).await.unwrap()
    }

    pub async fn try_allocate(&self, new: NewAllocation) -> Result<AllocationId> {
        allocate::create(&self.portal, &self.admin, &new).await
    }

    pub async fn allocate(&self, project: &str, minutes: i64) -> AllocationId {
        self.try_allocate(year(project, minutes)).await.unwrap()
    }

    /// Adds an allocation for the year that has this place in the order of use.
    pub async fn allocate_ranked(
        &self,
        project: &str,
        minutes: i64,
        rank: i32,
        qos: &[&str],
    ) -> AllocationId {
        let fund = Fund {
            name: Some(format!("fund {rank}")),
            rank,
            qos: qos.iter().map(|name| name.to_string()).collect(),
            is_billed: true,
        };
        self.try_allocate(NewAllocation { fund, ..year(project, minutes) }).await.unwrap()
    }

    /// Takes Slurm's tree, as pairs of an account and its parent. Each becomes a project.
    pub async fn nest(&self, parents: &[(&str, &str)]) {
        for (account, _) in parents {
            projects::add(&self.portal, &self.admin, account).await.unwrap();
        }
        sources::follow_slurm(&self.portal, None, parents).await.unwrap();
        rebook::finish(&self.portal, &self.admin).await.unwrap();
    }

    /// Makes someone a lead or a member, and returns them as they then are.
    pub async fn member(&self, project: &str, name: &str, is_lead: bool) -> Actor {
        roster::add_member(&self.portal, &self.admin, project, name, is_lead).await.unwrap();
        self.person(name, &[]).await
    }

    pub async fn tell(&self, report: RunReport) -> Outcome {
        report_runs(&self.portal, &self.admin, CLUSTER, vec![report]).await.unwrap()[0]
    }

    pub async fn allocation(&self, id: AllocationId) -> Allocation {
        allocations::get(&self.portal, &self.admin, id).await.unwrap()
    }

    /// Returns an allocation's credit, held and debit.
    pub async fn figures(&self, id: AllocationId) -> [i64; 3] {
        let allocation = self.allocation(id).await;
        assert_eq!(allocation.balance, allocation.credit - allocation.held - allocation.debit);
        [allocation.credit.0, allocation.held.0, allocation.debit.0]
    }

    /// Returns a project's CPU usage by user, whether it is booked or not.
    pub async fn usage_by_user(&self, project: &str) -> BTreeMap<String, i64> {
        let project = projects::get(&self.portal, &self.admin, project).await.unwrap();
        let scope = Scope::Project(&project, Resource::Cpu);
        let usage =
            usage::by_user(&self.portal, &self.admin, scope, Days::default()).await.unwrap();
        usage.users.into_iter().map(|row| (row.user, row.debit.0)).collect()
    }

    /// The stored messages that a query selects, as they read in UTC.
    pub async fn messages(&self, select: &str) -> Vec<String> {
        let stored = sqlx::query_scalar::<_, Message>(sqlx::AssertSqlSafe(select.to_owned()));
        stored.fetch_all(&self.db).await.unwrap().into_iter().map(String::from).collect()
    }

    pub async fn count(&self, table: &str) -> i64 {
        let sql = sqlx::AssertSqlSafe(format!("select count(*) from {table}"));
        sqlx::query_scalar(sql).fetch_one(&self.db).await.unwrap()
    }

    /// Closes the portal and asserts a clean audit. Every test ends with this.
    pub async fn finish(self) {
        let differences = self.differences().await;
        self.portal.close().await;
        assert_eq!(differences, Vec::<String>::new());
    }

    pub async fn differences(&self) -> Vec<String> {
        of_ledger(&self.portal, &self.admin).await.unwrap().0.differences
    }
}

/// Describes a CPU allocation for days 0 to 365.
pub fn year(project: &str, minutes: i64) -> NewAllocation {
    NewAllocation {
        project: project.to_owned(),
        resource: Resource::Cpu,
        category: "research".to_owned(),
        starts_at: day(0),
        ends_at: day(365),
        partitions: Vec::new(),
        fund: Default::default(),
        amount: Minutes(minutes),
        reason: "Award".to_owned(),
        carry_over_percent: 0,
        cutover: None,
        retry_key: None,
    }
}

pub fn movement(minutes: i64) -> Movement {
    Movement { amount: Minutes(minutes), reason: "Because".to_owned(), retry_key: None }
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub id: i64,
    pub start: DateTime<Utc>,
    pub user: &'static str,
    pub account: &'static str,
    pub partition: &'static str,
    pub qos: Option<&'static str>,
    pub reservation: Option<&'static str>,
    pub billing: i64,
}

/// Describes a job of Ada's, in `astro` on `cpu`, started on day 100.
pub fn job(id: i64, billing: i64) -> Job {
    Job {
        id,
        start: day(100),
        user: "ada",
        account: "astro",
        partition: "cpu",
        qos: None,
        reservation: None,
        billing,
    }
}

impl Job {
    fn report(self, facts: RunFacts) -> RunReport {
        let (qos, reservation) = (self.qos.map(str::to_owned), self.reservation.map(str::to_owned));
        RunReport {
            job: self.id,
            started_at: self.start,
            user: self.user.to_owned(),
            account: self.account.to_owned(),
            partition: self.partition.to_owned(),
            wckey: None,
            already_runs: false,
            facts: RunFacts {
                details: Details { qos, reservation, ..Details::default() },
                ..facts
            },
        }
    }

    pub fn hold(self, minutes: i64) -> RunReport {
        self.report(RunFacts {
            hold: Some(Hold { billing: self.billing, minutes }),
            ..RunFacts::default()
        })
    }

    pub fn running(self) -> RunReport {
        self.report(RunFacts::default())
    }

    pub fn denied(self) -> RunReport {
        self.report(RunFacts { denied: true, ..RunFacts::default() })
    }

    pub fn completed(self, seconds: i64) -> RunReport {
        self.row(JobState::Completed, 0, seconds)
    }

    /// A finished `sacct` row, submitted and ended so many seconds after the start.
    pub fn row(self, state: JobState, submit: i64, elapsed: i64) -> RunReport {
        let after = |seconds| Some(self.start + Duration::seconds(seconds));
        let (submit, end) = (after(submit), after(elapsed));
        let segment = Segment {
            state,
            elapsed,
            billing: self.billing,
            tres: None,
            computed_from: None,
            submit,
            end,
        };
        self.report(RunFacts { segments: vec![segment], ..RunFacts::default() })
    }
}

pub fn is_accepted(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Booked { .. })
}

pub fn run_of(outcome: Outcome) -> RunId {
    match outcome {
        Outcome::Booked { run, .. } => run,
        other => panic!("not booked: {other:?}"),
    }
}

/// The allocation that pays for a run.
pub fn payer_of(outcome: Outcome) -> Option<AllocationId> {
    match outcome {
        Outcome::Booked { allocation, .. } => allocation,
        other => panic!("not booked: {other:?}"),
    }
}

pub fn refusal_of(outcome: Outcome) -> String {
    match outcome {
        Outcome::Refused(refusal) => refusal.message(),
        booked => panic!("not refused: {booked:?}"),
    }
}

pub fn code<T: std::fmt::Debug>(result: Result<T>) -> &'static str {
    result.unwrap_err().code()
}
