//! What a cluster's scheduler tells the ledger: that a job wants to start, and how it ended.

use chrono::{DateTime, SubsecRound, Utc};
use purser_domain::price::{MAX_BILLING, MAX_TIME_LIMIT_MINUTES};
use purser_domain::run::{Details, RunFacts};
use purser_domain::{AllocationId, Minutes, Refusal, RunId, Standing};
use purser_platform::checks::Checks;
use purser_platform::{Actor, Portal, Result, directory};

use super::batch::{self, Batch};
use super::group_commit;
use super::run::RunKey;

/// Longer job names and node lists are cut: they are only shown.
const MAX_SHOWN_CHARS: usize = 1000;
/// A longer label would not fit its index and would fail the batch, so the job id replaces it.
const MAX_LABEL_BYTES: usize = 2000;
/// Exit codes are indexed too. Slurm's longest is `255:255`.
const MAX_EXIT_CODE_BYTES: usize = 32;

/// Anything that is known of a run. With `facts.hold`, it asks to start.
#[derive(Clone, Debug, Default)]
pub struct RunReport {
    /// The raw job id.
    pub job: i64,
    pub started_at: DateTime<Utc>,
    pub user: String,
    pub account: String,
    pub wckey: Option<String>,
    pub partition: String,
    pub facts: RunFacts,
    /// The job is already running, so its hold cannot be refused.
    pub already_runs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Booked {
        run: RunId,
        allocation: Option<AllocationId>,
        standing: Standing,
        held: Minutes,
        charged: Minutes,
        /// The run, or its hold, was not known before.
        is_new: bool,
        is_changed: bool,
        /// The refusal that it would have met, had its project been enforced.
        would_refuse: Option<Refusal>,
    },
    Refused(Refusal),
    /// It asks to start, but the centre's rates need more of its size than `billing`.
    LacksTres,
}

impl RunReport {
    pub(super) fn key(&self) -> RunKey {
        RunKey { job: self.job, started_at: self.started_at }
    }

    pub(super) fn asks_to_start(&self) -> bool {
        self.facts.hold.is_some() && !self.already_runs
    }

    /// Normalises the report to match Slurm's own records, and checks it.
    pub fn tidy(&mut self) -> Result<()> {
        self.started_at = self.started_at.trunc_subsecs(0);
        self.account = self.account.to_lowercase();
        let details = &mut self.facts.details;
        let sizes =
            self.facts.segments.iter().map(|segment| &segment.tres).chain([&self.facts.hold_tres]);
        details.nodes = details.nodes.or_else(|| sizes.flatten().find_map(|tres| tres.get("node")));
        details.qos =
            details.qos.take().filter(|qos| !qos.is_empty()).map(|qos| qos.to_lowercase());
        details.reservation.take_if(|name| name.is_empty());
        details
            .label
            .take_if(|label| label.parse() == Ok(self.job) || label.len() > MAX_LABEL_BYTES);
        details.exit_code.take_if(|code| code.len() > MAX_EXIT_CODE_BYTES);
        let Details { reservation, label, name, node_list, exit_code, .. } = details;
        for text in [reservation, label, name, node_list, exit_code].into_iter().flatten() {
            if let Some((end, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
                text.truncate(end);
            }
            // PostgreSQL would refuse the whole batch.
            text.retain(|c| c != '\0');
        }

        let mut checks = Checks::default();
        checks
            .within("job", self.job, 1..=u32::MAX.into())
            .time("started_at", self.started_at)
            .name("user", &self.user)
            .name("account", &self.account)
            .name("partition", &self.partition);
        if let Some(qos) = &details.qos {
            checks.name("qos", qos);
        }
        for (field, time) in [
            ("submitted_at", details.submitted_at),
            ("ended_at", self.facts.segments.first().and_then(|segment| segment.end)),
        ] {
            checks.time(field, time.unwrap_or(self.started_at));
        }
        details.time_limit_minutes.take_if(|limit| !(0..=MAX_TIME_LIMIT_MINUTES).contains(limit));
        if let Some(hold) = self.facts.hold {
            checks.within("billing", hold.billing, 0..=MAX_BILLING);
            checks.within("time_limit_minutes", hold.minutes, 0..=MAX_TIME_LIMIT_MINUTES);
        }
        for segment in &self.facts.segments {
            checks.within("billing", segment.billing, 0..=MAX_BILLING);
            checks.within("elapsed_seconds", segment.elapsed, 0..=MAX_TIME_LIMIT_MINUTES * 60);
            checks.that(segment.state.is_closed(), "state", "Give the state in which it ended");
        }
        checks.finish()
    }
}

/// Books reports in the order given, and answers once they are durable.
pub async fn report_runs(
    portal: &Portal,
    actor: &Actor,
    cluster: &str,
    mut reports: Vec<RunReport>,
) -> Result<Vec<Outcome>> {
    let cluster = directory::scheduled_cluster(&portal.holds, actor, cluster).await?;
    reports.iter_mut().try_for_each(RunReport::tidy)?;
    if !reports.iter().all(RunReport::asks_to_start) {
        super::numeric_users::name_known(&portal.holds, cluster, &mut reports).await?;
        crate::ledger::former_names::disguise_runs(&portal.holds, &mut reports).await?;
    }
    super::wckeys::name_projects(portal, &mut reports).await?;
    if reports.len() == 1
        && let Some(report) = reports.pop()
    {
        return Ok(vec![group_commit::book(portal, cluster, actor.id, report).await?]);
    }
    let mut outcomes = Vec::with_capacity(reports.len());
    for reports in reports.chunks(batch::MAX_RUNS) {
        let batch = Batch { portal, cluster, actor: actor.id, now: portal.now(), reports };
        // Boxed, or every hold would carry its kilobytes of state through each layer.
        outcomes.extend(Box::pin(batch.book(&portal.holds)).await?);
    }
    Ok(outcomes)
}
