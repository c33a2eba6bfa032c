//! Prices last month's jobs under new rules, and finds those that would have been refused.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, Utc};
use purser_domain::ladder::Admitted;
use purser_domain::run::Hold;
use purser_domain::{ClusterId, Minutes, ProjectId, Rate, Standing, UserId};
use purser_platform::Result;
use purser_platform::rules::Rules;
use sqlx::PgConnection;

use super::ProjectChange;
use crate::ledger::books::Allocation;
use crate::ledger::funds::{self, ProjectTerms, Spending};
use crate::ledger::run::Run;
use crate::ledger::run_store::Stretch;
use crate::ledger::tariff::Tariff;

pub(super) struct Replay<'a> {
    rules: &'a Rules,
    now: DateTime<Utc>,
    allocations: HashMap<ProjectId, Vec<Allocation>>,
    terms: HashMap<ProjectId, ProjectTerms>,
    projects: BTreeMap<ProjectId, (ProjectChange, BTreeSet<UserId>)>,
}

impl<'a> Replay<'a> {
    pub fn new(
        rules: &'a Rules,
        now: DateTime<Utc>,
        all: Vec<Allocation>,
        terms: Vec<ProjectTerms>,
    ) -> Self {
        let mut allocations: HashMap<_, Vec<_>> = HashMap::new();
        for allocation in all {
            let credit = allocation.credit + allocation.expired + allocation.carried_out;
            allocations.entry(allocation.project_id).or_default().push(Allocation {
                credit,
                held: Minutes::ZERO,
                ..allocation
            });
        }
        Self {
            rules,
            now,
            allocations,
            terms: terms.into_iter().map(|terms| (terms.id, terms)).collect(),
            projects: BTreeMap::new(),
        }
    }

    /// Returns the first day that was looked at, and the projects by name.
    pub async fn run(
        mut self,
        db: &mut PgConnection,
        tariffs: &[(ClusterId, Tariff)],
        names: &HashMap<ProjectId, String>,
    ) -> Result<(Option<NaiveDate>, Vec<ProjectChange>)> {
        let calendar = self.rules.calendar;
        let latest =
            sqlx::query_scalar!("select max(started_at) from runs").fetch_one(&mut *db).await?;
        let Some(latest) = latest else { return Ok((None, Vec::new())) };
        let day = calendar.day(latest).min(calendar.day(self.now) - Months::new(1));
        let from = day - Days::new(day.day0().into());
        let starts_at = calendar.midnight(from);
        self.wind_back(db, starts_at).await?;
        let priced_at =
            self.rules.rates.iter().filter_map(|row| row.since).fold(self.now, Ord::max);
        for (cluster_id, tariff) in tariffs {
            let mut stretch = Stretch {
                cluster_id: *cluster_id,
                project_id: None,
                starts_at,
                after_run: 0,
                ends_at: None,
            };
            while let runs @ [_, ..] = &stretch.next(db).await?[..] {
                let has_run = |run: &&Run| {
                    run.facts.has_last_row()
                        && !run.facts.was_kept_from_running()
                        && tariff.has_partition(run.party.partition)
                };
                for run in runs.iter().filter(has_run) {
                    let rate = tariff.rate(
                        tariff.account(run.party.project),
                        run.party.partition,
                        &run.facts.details,
                        priced_at,
                    );
                    // It stays free if it ran inside a paid reservation.
                    let is_free = run.booking.rate == purser_domain::Factors::FREE;
                    self.take(
                        run,
                        tariff,
                        &Rate { page: if is_free { run.booking.rate } else { rate.page }, ..rate },
                    );
                }
            }
        }
        let users =
            Vec::from_iter(self.projects.values().flat_map(|project| project.1.iter().copied()));
        let users = sqlx::query!("select id, name from users where id = any($1)", &users as _)
            .fetch_all(db)
            .await?;
        let users: HashMap<UserId, String> =
            users.into_iter().map(|user| (user.id.into(), user.name)).collect();
        let mut projects =
            Vec::from_iter(self.projects.into_iter().map(|(id, (change, refused))| {
                ProjectChange {
                    project: names.get(&id).cloned().unwrap_or_default(),
                    refused_users: refused
                        .iter()
                        .filter_map(|user| users.get(user).cloned())
                        .collect(),
                    ..change
                }
            }));
        projects.sort_by(|a, b| a.project.cmp(&b.project));
        Ok((Some(from), projects))
    }

    /// Takes the jobs that are replayed off each allocation's debit.
    async fn wind_back(&mut self, db: &mut PgConnection, to: DateTime<Utc>) -> Result<()> {
        let since = sqlx::query!(
            r#"select allocation_id as "id!", sum(charged - refunded)::bigint as "debit!: Minutes"
            from runs where started_at >= $1 and allocation_id is not null group by 1"#,
            to
        );
        let since: HashMap<i32, Minutes> =
            since.fetch_all(db).await?.into_iter().map(|row| (row.id, row.debit)).collect();
        for allocation in self.allocations.values_mut().flatten() {
            allocation.debit += -since.get(&allocation.id.0).copied().unwrap_or_default();
        }
        Ok(())
    }

    fn take(&mut self, run: &Run, tariff: &Tariff, rate: &Rate) {
        let (started_at, before) = (run.key.started_at, run.booking.charged);
        let priced = run.facts.charge(started_at, rate).map(|charge| (rate.resource, charge));
        let (unit, charge) = priced.unwrap_or((run.unit(tariff), before));
        let is_refused = priced.is_some() && !self.admit(run, rate, charge);
        let (change, refused_users) = self.projects.entry(run.party.project).or_default();
        change.jobs += 1;
        *change.before.entry(run.unit(tariff)).or_default() += before;
        *change.after.entry(unit).or_default() += charge;
        if is_refused {
            change.refused += 1;
            refused_users.insert(run.party.user);
        }
    }

    fn admit(&mut self, run: &Run, rate: &Rate, charge: Minutes) -> bool {
        let (party, started_at) = (run.party, run.key.started_at);
        let Some(terms) = self.terms.get(&party.project) else { return true };
        if self.rules.is_without_balances
            || terms.exempt
            || run.booking.standing == Standing::BeforeCutover
        {
            return true;
        }
        let parts = run.facts.billed_parts(started_at);
        let limit = run
            .facts
            .hold
            .map(|Hold { minutes, .. }| minutes)
            .or(run.facts.details.time_limit_minutes);
        let hold = parts.first().zip(limit).and_then(|(part, minutes)| {
            rate.units([(&run.facts.allotment(part), rate.charged_seconds(minutes * 60))])
        });
        let needed = hold.map_or(charge, |units| rate.amount(units));
        let job = Spending {
            party,
            unit: rate.resource,
            qos: run.facts.details.qos.as_deref(),
            at: started_at,
        };
        let reachable = terms
            .accounts_on(self.rules.calendar.day(started_at))
            .filter_map(|id| self.allocations.get(&id))
            .flatten();
        let candidates = funds::nearest(reachable.filter(|allocation| allocation.covers(job)));
        let admitting = candidates.iter().find(|allocation| {
            let limits = allocation.limits(self.rules, Minutes::ZERO, started_at);
            needed <= limits.available.max(Minutes::ZERO)
                && limits.rung.jobs != Admitted::Nothing
                && !limits.rung.is_closed(job.qos)
        });
        let Some((account, id)) =
            admitting.map(|allocation| (allocation.project_id, allocation.id))
        else {
            return candidates.is_empty() && needed == Minutes::ZERO;
        };
        for allocation in
            self.allocations.get_mut(&account).into_iter().flatten().filter(|one| one.id == id)
        {
            allocation.debit += charge - run.refund_granted.min(charge);
        }
        true
    }
}
