//! Books many reports of one cluster in one transaction. Holds, ends and imports all come here.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use purser_domain::price::PricedJob;
use purser_domain::run::RunFacts;
use purser_domain::{ClusterId, Minutes, ProjectId, UserId};
use purser_platform::bulk::column;
use purser_platform::changes::{self, Change, Kind};
use purser_platform::directory::Evidence;
use purser_platform::error::broken_constraint;
use purser_platform::portal::Tx;
use purser_platform::{Portal, Result, directory};
use sqlx::{PgConnection, PgPool};

use super::admission::{Applicant, Gate};
use super::books::Books;
use super::failures::{self, Failure};
use super::funds::Choice;
use super::report::{Outcome, RunReport};
use super::resized::{self, Resizes};
use super::run::{Booking, Party, Run, RunKey};
use super::run_store;
use super::tariff::Tariff;
use super::tellings::{Source, Tellings, Told};

/// Few enough that a hold waits only briefly behind a batch of its project.
pub const MAX_RUNS: usize = 2000;
/// For fewer runs, a `COPY` costs more in round trips than it saves.
const WORTH_A_COPY: usize = 4;

/// Slurm shows a job as running while its prolog still asks for admission. Until this much time has
/// passed, a hold from the agent could bypass that check.
const PROLOG_TIME: chrono::Duration = chrono::Duration::minutes(2);

pub struct Batch<'a> {
    pub portal: &'a Portal,
    pub cluster: ClusterId,
    pub actor: UserId,
    pub now: DateTime<Utc>,
    pub reports: &'a [RunReport],
}

/// A batch that is written, but counts only once it is committed.
pub(super) struct Written {
    tx: Tx,
    outcomes: Vec<Outcome>,
    news: Vec<Change>,
}

impl Written {
    pub async fn commit(self, portal: &Portal) -> Result<Vec<Outcome>> {
        self.tx.commit().await?;
        changes::announce(portal, self.news);
        Ok(self.outcomes)
    }
}

impl Batch<'_> {
    /// Books the reports and returns an outcome for each, as if they had come one by one.
    pub async fn book(&self, pool: &PgPool) -> Result<Vec<Outcome>> {
        self.write(pool, &self.parties(pool).await?).await?.commit(self.portal).await
    }

    /// A quicker `book` for runs that are all new. If any is known, it books nothing.
    pub async fn book_if_all_new(&self, pool: &PgPool) -> Result<Option<Vec<Outcome>>> {
        let parties = self.parties(pool).await?;
        let mut projects = parties.iter().map(|party| party.project).collect();
        match self.attempt(pool, &parties, &mut projects, true).await? {
            Ok(written) => written.commit(self.portal).await.map(Some),
            Err(_) => Ok(None),
        }
    }

    pub(super) async fn write(&self, pool: &PgPool, parties: &[Party]) -> Result<Written> {
        let mut projects: BTreeSet<ProjectId> = parties.iter().map(|party| party.project).collect();
        let mut parties = Cow::Borrowed(parties);
        loop {
            match self.attempt(pool, &parties, &mut projects, false).await? {
                Ok(written) => return Ok(written),
                Err(Retry::AsItIs) => {}
                Err(Retry::WithFreshParties) => {
                    parties = self.parties(pool).await?.into();
                    projects.extend(parties.iter().map(|party| party.project));
                }
            }
        }
    }

    pub(super) async fn parties(&self, pool: &PgPool) -> Result<Vec<Party>> {
        if self.portal.import.is_none() {
            let db = &mut *pool.acquire().await?;
            return match self.known_party(db).await? {
                Some(party) => Ok(vec![party]),
                None => self.parties_through(db).await,
            };
        }
        let mut tx = self.portal.begin_on(pool).await?;
        let parties = self.parties_through(&mut tx).await?;
        tx.commit().await?;
        Ok(parties)
    }

    /// One statement instead of four for the usual case of a lone hold, in which nothing is new.
    async fn known_party(&self, db: &mut PgConnection) -> Result<Option<Party>> {
        let [report] = self.reports else { return Ok(None) };
        let party = sqlx::query_as!(
            Party,
            r#"select user_id as "user", project_id as project, t.id as partition
            from memberships, partitions t
            where user_id = (select coalesce(merged_into, id) from users where name = $1)
                and project_id = (select coalesce(merged_into, id) from projects where name = $2)
                and t.cluster_id = $3 and t.name = $4"#,
            report.user,
            report.account,
            self.cluster.0,
            report.partition
        );
        Ok(party.fetch_optional(db).await?)
    }

    async fn parties_through(&self, db: &mut PgConnection) -> Result<Vec<Party>> {
        let users =
            directory::users(db, &column(self.reports, |report| report.user.as_str())).await?;
        let accounts = column(self.reports, |report| report.account.as_str());
        let projects = directory::projects(db, &accounts).await?;
        let partitions = (self.reports.iter())
            .map(|report| (report.partition.as_str(), report.facts.details.gpus > Some(0)))
            .collect();
        let partitions = directory::partitions(db, self.cluster, &partitions).await?;
        let parties = column(self.reports, |report| Party {
            user: users[&report.user],
            project: projects[&report.account],
            partition: partitions[&report.partition],
        });
        let evidence = match self.reports.iter().all(RunReport::asks_to_start) {
            true => Evidence::Claim,
            false => Evidence::History(self.cluster),
        };
        directory::memberships(
            db,
            &column(&parties, |party| (party.project, party.user)),
            evidence,
        )
        .await?;
        Ok(parties)
    }

    /// Tries to book the batch. It adds the projects that the next attempt has to lock too.
    async fn attempt(
        &self,
        pool: &PgPool,
        parties: &[Party],
        projects: &mut BTreeSet<ProjectId>,
        takes_all_for_new: bool,
    ) -> Result<Result<Written, Retry>> {
        let mut tx = self.portal.begin_on(pool).await?;
        let locked: Vec<ProjectId> = projects.iter().copied().collect();
        let mut tariff = Tariff::read_for_runs(&mut tx, self.cluster, &locked, parties).await?;
        let books = Books::open(&mut tx, self.actor, self.now, &locked).await?;
        let is_present = |party: &Party| {
            books.has_project(party.project) && !books.terms(party.project).is_merged
        };
        if !tariff.knows_all(parties) || !parties.iter().all(is_present) {
            return Ok(Err(Retry::WithFreshParties));
        }

        let mut resizes = Resizes::of(self.reports);
        let keys = column(self.reports, RunReport::key);
        let (mut runs, new_ids) = match takes_all_for_new {
            true => (BTreeMap::new(), run_store::new_ids(&mut tx, keys.len()).await?),
            false => resizes.find_runs(&mut tx, self.cluster, keys).await?,
        };
        if runs.values().any(|run| !books.has_project(run.party.project)) {
            projects.extend(runs.values().map(|run| run.party.project));
            return Ok(Err(Retry::AsItIs));
        }
        let (source, tellings) =
            (self.portal.import, Tellings::of(&mut tx, runs.values().map(Box::as_ref)).await?);
        let facts = self
            .reports
            .iter()
            .map(|report| &report.facts)
            .chain(runs.values().map(|run| &run.facts));
        let named: Vec<&str> = facts.flat_map(|facts| facts.details.reservations()).collect();
        tariff.add_reservations(&mut tx, self.cluster, &named).await?;
        let gate = match self.reports.iter().any(RunReport::asks_to_start) {
            true => Gate::read(&mut tx, &books, &column(parties, |party| party.user)).await?,
            false => Gate::default(),
        };
        let (mut new_ids, are_all_new) = (new_ids.into_iter(), runs.is_empty());
        let parts: Vec<Run> = runs
            .extract_if(.., |key, _| resizes.run_of(*key) != *key)
            .map(|entry| *entry.1)
            .collect();

        let mut booker = Booker {
            books,
            tariff,
            gate,
            source,
            tellings,
            changed: BTreeSet::new(),
            failures: BTreeMap::new(),
        };
        let mut new_run = |key, party| {
            Box::new(Run {
                id: new_ids.next().expect("an id for each unknown run"),
                key,
                party,
                facts: RunFacts::default(),
                refund_granted: Minutes::ZERO,
                booking: Booking::NOTHING,
                passed_over: Vec::new(),
                import: source,
            })
        };
        let mut joined = Vec::new();
        for part in parts {
            let key = resizes.run_of(part.key);
            let run = runs.entry(key).or_insert_with(|| new_run(key, part.party));
            joined.push((part.id, run.id));
            resized::join(run, part, &mut booker.books, &booker.tariff, &mut booker.tellings);
            booker.changed.insert(key);
        }
        let mut outcomes = Vec::with_capacity(self.reports.len());
        for (report, &party) in self.reports.iter().zip(parties) {
            let key = resizes.run_of(report.key());
            let run = runs.entry(key).or_insert_with(|| new_run(key, party));
            outcomes.push(booker.take(run, report, party));
        }
        resized::delete_joined(&mut tx, &joined).await?;
        for run in runs.values_mut() {
            booker.changed.extend(booker.tellings.mark(run).then_some(run.key));
        }
        booker.tellings.save(&mut tx, runs.values().map(Box::as_ref)).await?;

        // In key order, so that two batches that race for the same new runs cannot deadlock.
        let changed: Vec<&Run> = booker.changed.iter().map(|key| &*runs[key]).collect();
        let saved = match are_all_new && changed.len() >= WORTH_A_COPY {
            true => run_store::copy_new(&mut tx, self.cluster, &changed).await,
            false => run_store::save(&mut tx, self.cluster, &changed).await,
        };
        match saved {
            Err(error) if broken_constraint(&error) == Some("run_key") => {
                return Ok(Err(Retry::AsItIs));
            }
            saved => saved?,
        }
        failures::record(&mut tx, self.cluster, &booker.failures.iter().collect::<Vec<_>>())
            .await?;
        let has_news = !(changed.is_empty() && booker.failures.is_empty());
        let jobs = locked.iter().filter(|_| has_news).map(|id| Change::new(Kind::Jobs, id.0));
        let balances = booker.books.allocations().filter(|allocation| allocation.changed);
        let news =
            Vec::from_iter(jobs.chain(balances.map(|one| Change::new(Kind::Allocation, one.id.0))));
        booker.books.close(&mut tx).await?;
        Ok(Ok(Written { tx, outcomes, news }))
    }
}

enum Retry {
    /// A run that was taken for new is known, or belongs to a project that was not locked.
    AsItIs,
    /// An undo or a merge has taken away a user, a project or a partition since it was looked up.
    WithFreshParties,
}

/// Applies reports to the books one by one, in memory.
struct Booker {
    books: Books,
    tariff: Tariff,
    gate: Gate,
    source: Source,
    tellings: Tellings,
    changed: BTreeSet<RunKey>,
    failures: BTreeMap<RunKey, Failure>,
}

impl Booker {
    fn take(&mut self, run: &mut Run, report: &RunReport, party: Party) -> Outcome {
        let is_new = run.facts == RunFacts::default();
        // A report says less of the project if it lacks the wckey, or the rules no longer read it.
        let is_shared = |party: Party| self.tariff.was_ever_wckey_account(party.project);
        let (party, gets_project) = match (is_shared(run.party), is_shared(party)) {
            (false, true) => (Party { project: run.party.project, ..party }, false),
            (was_shared, is_shared) => (party, was_shared && !is_shared),
        };
        let mut told = report.facts.clone();
        told.count_from(report.started_at, &run.facts, run.key.started_at);
        let is_unheld = run.facts.hold.is_none() && !run.facts.has_ended();
        let is_young = self.books.now - run.key.started_at < PROLOG_TIME;
        if is_unheld && report.already_runs && is_young {
            told.hold = None;
        }
        let asks_to_start = is_unheld && told.hold.is_some();
        let (mut would_refuse, mut choice) = (None, None);
        let asking = self.price_of_start(report, party).filter(|_| is_unheld);
        if asking.as_ref().is_some_and(|job| !job.is_known()) {
            return Outcome::LacksTres;
        }
        let failure = asking.and_then(|job| self.refuse(report, party, job, &mut choice));
        if let Some(failure) = failure {
            let (refusal, is_enforced) = (failure.refusal, failure.is_enforced);
            self.failures.insert(run.key, failure);
            if is_enforced {
                return Outcome::Refused(refusal);
            }
            would_refuse = Some(refusal);
        }

        told.compute_billing(self.tariff.partition(party.partition).weights(), &run.facts.segments);
        let limits = run.facts.hold.zip(told.hold).map(|(old, new)| (old.minutes, new.minutes));
        // Only the agent, which looks at the running job, can tell of a limit that was lowered.
        let present_limit = told.hold.filter(|_| report.already_runs).map(|hold| hold.minutes);
        let reason = match &told {
            _ if asks_to_start => "Job started",
            _ if told.launched && (told.denied || run.facts.denied) => {
                "Job ran despite its refusal"
            }
            RunFacts { denied: true, .. } => "Job was denied",
            _ if limits.is_some_and(|(old, new)| new > old) => "Time limit raised",
            _ if limits.is_some_and(|(old, new)| new < old) => "Time limit lowered",
            _ if run.facts.has_ended() => "Corrected by a later report",
            _ if told.has_last_row() => "Job ended",
            _ => "Job resized",
        };
        self.tellings.note(run, self.source, || Told { party, facts: told.clone() });
        let is_changed =
            run.update_as_admitted(&mut self.books, &self.tariff, reason, choice, |run| {
                run.party = match (run.facts.has_last_row(), told.has_last_row()) {
                    _ if gets_project => party,
                    (true, true) => run.party.max(party),
                    (false, true) => party,
                    _ if asks_to_start => party,
                    _ => run.party,
                };
                if asks_to_start {
                    // The hold is priced as it was admitted.
                    run.facts.details.qos.clone_from(&told.details.qos);
                    run.facts.details.reservation.clone_from(&told.details.reservation);
                } else if run.facts.hold.is_some() && !told.has_last_row() {
                    told.details.qos = None;
                    // If the job asked for several reservations, Slurm's record names the one in use.
                    let in_use = told.details.reservation.take();
                    if run.facts.details.reservations().any(|name| Some(name) == in_use.as_deref())
                    {
                        run.facts.details.reservation = in_use;
                    }
                }
                run.facts.merge(told);

                if let Some(minutes) = present_limit {
                    run.facts.follow_time_limit(minutes);
                }
            });
        if asks_to_start && self.books.terms(run.party.project).has_limit {
            self.gate.count_towards_limit(&self.books, run, &self.tariff);
        }
        if is_changed || is_new {
            self.changed.insert(run.key);
        }
        Outcome::Booked {
            run: run.id,
            allocation: run.booking.allocation,
            standing: run.booking.standing,
            held: run.booking.held,
            charged: run.booking.charged,
            is_new: is_new || asks_to_start,
            is_changed,
            would_refuse,
        }
    }

    fn price_of_start(&self, report: &RunReport, party: Party) -> Option<PricedJob> {
        let allotment = report.facts.first_allotment().filter(|_| report.asks_to_start())?;
        let rate = self.tariff.rate(
            self.tariff.account(party.project),
            party.partition,
            &report.facts.details,
            report.started_at,
        );
        Some(PricedJob { rate, allotment })
    }

    /// Also gives the allocation that admits the job, if one does.
    fn refuse(
        &self,
        report: &RunReport,
        party: Party,
        job: PricedJob,
        choice: &mut Option<Choice>,
    ) -> Option<Failure> {
        let (hold, qos) = (report.facts.hold?, report.facts.details.qos.clone());
        let applicant = Applicant { party, rate: &job.rate, qos: qos.as_deref() };
        let needed = job.hold(hold.minutes);
        let rooms = self.gate.rooms(&self.books, &self.tariff, applicant, report.started_at);
        let room = rooms.for_job(needed)?;
        let Some(refusal) = room.refuses(needed) else {
            *choice = rooms.choice(room);
            return None;
        };
        let is_enforced = self.tariff.enforces(party.project);
        let label = report.facts.details.label.clone();
        Some(Failure {
            party,
            label,
            allocation: room.allocation,
            hold,
            qos,
            job,
            refusal,
            is_enforced,
        })
    }
}
