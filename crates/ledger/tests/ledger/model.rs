//! Random, repeated and reordered operations, against a model that shares no code with the ledger
//! and works every balance out from nothing each time.

use chrono::{DateTime, Utc};
use purser_domain::{AllocationId, Factor, JobState, Resource, RunId};
use purser_ledger::ledger::allocate::NewAllocation;
use purser_ledger::ledger::factors::{NewFactor, Subject};
use purser_ledger::ledger::report::RunReport;
use purser_ledger::ledger::{credit, factors, refund};
use purser_platform::tasks;
use purser_testing::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use sqlx::PgPool;

/// Each seed has two projects and a partition of its own.
const NAMES: [[&str; 3]; 6] = [
    ["a0", "b0", "p0"],
    ["a1", "b1", "p1"],
    ["a2", "b2", "p2"],
    ["a3", "b3", "p3"],
    ["a4", "b4", "p4"],
    ["a5", "b5", "p5"],
];
const RUNS: usize = 24;
const CARRY_PERCENT: i64 = 30;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Hold {
        run: usize,
        minutes: i64,
    },
    Running(usize),
    Resize(usize),
    End(usize),
    Deny(usize),
    Refund {
        run: usize,
        minutes: i64,
    },
    /// Slots 0 and 1 are the first project's two years, 2 and 3 the second's.
    Allocate(usize),
    Grant {
        slot: usize,
        minutes: i64,
    },
    Transfer {
        from: usize,
        to: usize,
        minutes: i64,
    },
    Confirm,
    Reprice(i64),
    EndFirstYear,
}

/// What really happened to a job, and how much of it the ledger has been told.
struct Run {
    job: Job,
    slot: usize,
    seconds: i64,
    /// The billing before a resize, and its moment.
    resize: Option<(i64, i64)>,
    /// As in newer Slurm, the row after its resize starts at that moment.
    has_two_starts: bool,
    is_node_failure: bool,
    id: Option<RunId>,
    hold_minutes: Option<i64>,
    told_resize: bool,
    told_end: bool,
    denied: bool,
    refunds: i64,
}

struct Model {
    runs: Vec<Run>,
    /// Grants ± transfers.
    funds: [Option<(AllocationId, i64)>; 4],
    own_partition: &'static str,
    is_confirmed: bool,
    thousandths: i64,
    first_year_ended: bool,
}

fn divide_up(amount: i64, by: i64) -> i64 {
    (amount + by - 1) / by
}

impl Run {
    fn first_billing(&self) -> i64 {
        self.resize.map_or(self.job.billing, |(billing, _)| billing)
    }
}

impl Model {
    fn factor(&self, run: &Run) -> i64 {
        if run.job.partition == self.own_partition { self.thousandths } else { 1000 }
    }

    fn is_known(&self, run: &Run) -> bool {
        self.is_confirmed || run.job.partition != self.own_partition
    }

    fn is_booked(&self, run: &Run) -> bool {
        self.is_known(run) && self.funds[run.slot].is_some()
    }

    fn charge(&self, run: &Run) -> i64 {
        let (billing, seconds) = run.resize.filter(|_| run.told_resize).unwrap_or((0, 0));
        let rest = if run.told_end { run.job.billing * (run.seconds - seconds) } else { 0 };
        let is_free = run.denied || (run.told_end && run.is_node_failure);
        if is_free { 0 } else { divide_up((billing * seconds + rest) * self.factor(run), 60_000) }
    }

    fn hold(&self, run: &Run, minutes: i64) -> i64 {
        divide_up(run.first_billing() * minutes * self.factor(run), 1000)
    }

    /// Credit before any expiry, held and debit.
    fn before_expiry(&self, slot: usize) -> [i64; 3] {
        let mut figures = [self.funds[slot].map_or(0, |funds| funds.1), 0, 0];
        for run in self.runs.iter().filter(|run| run.slot == slot && self.is_booked(run)) {
            let standing = run.hold_minutes.filter(|_| !run.told_end && !run.denied);
            let used = run.resize.filter(|_| run.told_resize).map_or(0, |resize| resize.1);
            let left = standing.map_or(0, |minutes| (minutes * 60 - used).max(0));
            figures[1] += divide_up(run.first_billing() * left * self.factor(run), 60_000);
            figures[2] += (self.charge(run) - run.refunds).max(0);
        }
        figures
    }

    fn has_ended(&self, slot: usize) -> bool {
        self.first_year_ended && slot.is_multiple_of(2)
    }

    fn left_at_the_end(&self, slot: usize) -> i64 {
        let [credit, held, debit] = self.before_expiry(slot);
        if self.first_year_ended { (credit - held - debit).max(0) } else { 0 }
    }

    fn figures(&self, slot: usize) -> [i64; 3] {
        let [credit, held, debit] = self.before_expiry(slot);
        match slot % 2 {
            0 => [credit - self.left_at_the_end(slot), held, debit],
            _ => [credit + self.left_at_the_end(slot - 1) * CARRY_PERCENT / 100, held, debit],
        }
    }

    fn balance(&self, slot: usize) -> i64 {
        let [credit, held, debit] = self.figures(slot);
        credit - held - debit
    }

    fn admits(&self, run: &Run, minutes: i64) -> bool {
        let is_first_asking = run.hold_minutes.is_none() && !run.told_end && !run.denied;
        // Credit that expired without a successor is still there for a job of its period.
        let is_last = run.slot.is_multiple_of(2) && self.funds[run.slot + 1].is_none();
        let expired = if is_last { self.left_at_the_end(run.slot) } else { 0 };
        let available =
            if self.funds[run.slot].is_some() { self.balance(run.slot) + expired } else { 0 };
        !is_first_asking || !self.is_known(run) || self.hold(run, minutes) <= available.max(0)
    }
}

fn year_of(slot: usize) -> (DateTime<Utc>, DateTime<Utc>) {
    let first = 365 * (slot % 2) as i64;
    (day(first), day(first + 365))
}

fn draw_run(random: &mut ChaCha8Rng, id: i64, names: [&'static str; 3]) -> Run {
    let slot = random.random_range(0..4);
    let seconds = random.random_range(0..4000);
    let job = Job {
        account: names[slot / 2],
        partition: if random.random_bool(0.4) { names[2] } else { "cpu" },
        user: ["ada", "bo"].choose(random).unwrap(),
        start: year_of(slot).0 + chrono::Duration::days(random.random_range(0..365)),
        ..job(id, random.random_range(0..6))
    };
    let resize =
        random.random_bool(0.25).then(|| (job.billing + 2, random.random_range(0..=seconds)));
    Run {
        has_two_starts: id % 2 == 0,
        job,
        slot,
        seconds,
        resize: resize.filter(|(_, moment)| *moment > 0),
        is_node_failure: random.random_bool(0.1),
        id: None,
        hold_minutes: None,
        told_resize: false,
        told_end: false,
        denied: false,
        refunds: 0,
    }
}

fn draw_operations(random: &mut ChaCha8Rng) -> Vec<Operation> {
    let mut operations = vec![Operation::Confirm, Operation::EndFirstYear];
    operations.extend([500, 1333].map(Operation::Reprice));
    for run in 0..RUNS {
        let holds = [0, 0].map(|_| Operation::Hold { run, minutes: random.random_range(1..120) });
        let refund = Operation::Refund { run, minutes: random.random_range(1..60) };
        operations.extend(holds.into_iter().chain([
            refund,
            Operation::Running(run),
            Operation::Resize(run),
        ]));
        operations.extend(random.random_bool(0.8).then_some(Operation::End(run)));
        operations.extend(random.random_bool(0.1).then_some(Operation::Deny(run)));
    }
    for slot in (0..4).cycle().take(12) {
        let (to, minutes) = ((slot + random.random_range(1..4)) % 4, random.random_range(1..300));
        operations.extend([
            Operation::Allocate(slot),
            Operation::Grant { slot, minutes: minutes / 3 + 1 },
        ]);
        operations.push(Operation::Transfer { from: slot, to, minutes });
    }
    let repeats: Vec<_> = operations.sample(random, 50).copied().collect();
    operations.extend(repeats);
    operations.shuffle(random);
    operations
}

async fn tell(centre: &Centre, run: &mut Run, report: RunReport) {
    run.id = Some(run_of(centre.tell(report).await));
}

/// Applies an operation to the ledger and the model, and checks that they accept and refuse alike.
async fn apply(centre: &Centre, model: &mut Model, names: [&str; 3], operation: Operation) {
    let (portal, admin) = (&centre.portal, &centre.admin);
    match operation {
        Operation::Hold { run, minutes } => {
            let admits = model.admits(&model.runs[run], minutes);
            let run = &mut model.runs[run];
            let outcome =
                centre.tell(Job { billing: run.first_billing(), ..run.job }.hold(minutes)).await;
            assert_eq!(is_accepted(&outcome), admits, "{operation:?}: {outcome:?}");
            run.hold_minutes = run.hold_minutes.max(admits.then_some(minutes));
        }
        Operation::Running(run) => {
            let run = &mut model.runs[run];
            tell(centre, run, run.job.running()).await;
        }
        Operation::Resize(run) => {
            let run = &mut model.runs[run];
            let Some((billing, moment)) = run.resize else { return };
            tell(centre, run, Job { billing, ..run.job }.row(JobState::Resizing, 0, moment)).await;
            run.told_resize = true;
        }
        Operation::End(run) => {
            let run = &mut model.runs[run];
            let state = if run.is_node_failure { JobState::NodeFail } else { JobState::Completed };
            let moment = run.resize.map_or(0, |resize| resize.1);
            // Until its resize is known such a row is a run of its own, which `resized.rs` tests.
            let row = match run.has_two_starts && run.told_resize {
                true => {
                    let start = run.job.start + chrono::Duration::seconds(moment);
                    Job { start, ..run.job }.row(state, 0, run.seconds - moment)
                }
                false => run.job.row(state, moment, run.seconds),
            };
            tell(centre, run, row).await;
            run.told_end = true;
        }
        Operation::Deny(run) => {
            let run = &mut model.runs[run];
            tell(centre, run, run.job.denied()).await;
            run.denied = true;
        }
        Operation::Refund { run: index, minutes } => {
            let run = &model.runs[index];
            let Some(id) = run.id else { return };
            let fits = model.is_booked(run) && run.refunds + minutes <= model.charge(run);
            assert_eq!(
                refund::refund(portal, admin, id, &movement(minutes)).await.is_ok(),
                fits,
                "{operation:?}"
            );
            model.runs[index].refunds += if fits { minutes } else { 0 };
        }
        Operation::Allocate(slot) => {
            let ((starts_at, ends_at), is_renewal) = (year_of(slot), slot % 2 == 1);
            let carry_over_percent = if is_renewal { CARRY_PERCENT as i32 } else { 0 };
            let new = NewAllocation {
                starts_at,
                ends_at,
                carry_over_percent,
                ..year(names[slot / 2], 500)
            };
            let fits =
                model.funds[slot].is_none() && (!is_renewal || model.funds[slot - 1].is_some());
            let created = centre.try_allocate(new).await.ok();
            assert_eq!(created.is_some(), fits, "{operation:?}");
            model.funds[slot] = model.funds[slot].or(created.map(|id| (id, 500)));
        }
        Operation::Grant { slot, minutes } => {
            let Some((id, funds)) = model.funds[slot] else { return };
            let fits = !model.has_ended(slot) || minutes <= -model.balance(slot);
            let done = credit::grant(portal, admin, id, &movement(minutes)).await;
            assert_eq!(done.is_ok(), fits, "{operation:?}");
            model.funds[slot] = Some((id, funds + if fits { minutes } else { 0 }));
        }
        Operation::Transfer { from, to, minutes } => {
            let (Some(giver), Some(taker)) = (model.funds[from], model.funds[to]) else { return };
            let fits = minutes <= model.balance(from) && !model.has_ended(to);
            let done =
                credit::transfer(portal, admin, (giver.0, taker.0), &movement(minutes)).await;
            assert_eq!(done.is_ok(), fits, "{operation:?}");
            if fits {
                model.funds[from] = Some((giver.0, giver.1 - minutes));
                model.funds[to] = Some((taker.0, taker.1 + minutes));
            }
        }
        Operation::Confirm => {
            centre.confirm(names[2], Resource::Cpu).await;
            model.is_confirmed = true;
        }
        Operation::Reprice(thousandths) => {
            let (cluster, name, factor) =
                (CLUSTER.to_owned(), names[2].to_owned(), Factor(thousandths as i32));
            let new = NewFactor {
                cluster,
                subject: Subject::Partition,
                name,
                factor,
                valid_from: Some(day(0)),
                valid_until: None,
            };
            factors::set(portal, admin, &new, true).await.unwrap();
            model.thousandths = thousandths;
        }
        Operation::EndFirstYear => {
            centre.set_clock(day(400));
            tasks::run_each(portal, purser_ledger::tasks()).await.unwrap();
            model.first_year_ended = true;
        }
    }
}

#[sqlx::test(migrations = false)]
async fn the_ledger_agrees_with_the_model_after_every_operation(db: PgPool) {
    for (seed, names) in NAMES.into_iter().enumerate() {
        let centre = Centre::new(db.clone()).await;
        centre.partition(names[2]).await;
        let random = &mut ChaCha8Rng::seed_from_u64(seed as u64);
        let mut model = Model {
            runs: (1..=RUNS)
                .map(|number| draw_run(random, (seed * RUNS + number) as i64, names))
                .collect(),
            funds: [None; 4],
            own_partition: names[2],
            is_confirmed: false,
            thousandths: 1000,
            first_year_ended: false,
        };
        for (step, operation) in draw_operations(random).into_iter().enumerate() {
            apply(&centre, &mut model, names, operation).await;
            let stored: Vec<(i32, i64, i64, i64)> =
                sqlx::query_as("select id, credit, held, debit from allocations")
                    .fetch_all(&db)
                    .await
                    .unwrap();
            for (slot, funds) in model.funds.iter().enumerate() {
                let stored = stored.iter().find(|row| funds.is_some_and(|(id, _)| id.0 == row.0));
                let expected = funds.map(|_| model.figures(slot));
                assert_eq!(
                    stored.map(|row| [row.1, row.2, row.3]),
                    expected,
                    "seed {seed}, step {step}, slot {slot}: {operation:?}"
                );
            }
        }
        assert!((0..4).any(|slot| model.figures(slot)[2] > 0), "seed {seed} booked nothing");
        centre.finish().await;
    }
}
