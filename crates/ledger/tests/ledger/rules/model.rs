//! Random operations on an allocation with quarters and a ladder, against a model that shares no
//! code with the ledger. The model keeps an account of each quarter, and not running totals.

use purser_domain::RunId;
use purser_ledger::ledger::lapses::{self, CutWaiver};
use purser_ledger::ledger::{credit, refund};
use purser_platform::tasks;
use purser_testing::*;
use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use sqlx::PgPool;

const ACCOUNTS: [&str; 8] = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"];
/// The first day of each quarter of 2030.
const QUARTERS: [i64; 4] = [0, 90, 181, 273];

struct Run {
    job: Job,
    quarter: usize,
    minutes: i64,
    held: i64,
    id: Option<RunId>,
    has_ended: bool,
    refunded: i64,
}

#[derive(Default)]
struct Model {
    carries_once: bool,
    borrows: bool,
    has_ladder: bool,
    today: i64,
    runs: Vec<Run>,
    /// By the quarter in which they were given.
    grants: [i64; 4],
    refunds: [i64; 4],
    waived: [bool; 3],
}

fn quarter_of(day: i64) -> usize {
    QUARTERS.iter().rposition(|first| *first <= day).unwrap()
}

impl Model {
    fn rules(&self, account: &str) -> String {
        let unused = if self.carries_once { "carries_once" } else { "lapses" };
        let schedule = format!(
            "[[schedule]]\naccount = '{account}'\nevery = 'quarter'\nunused = '{unused}'\nborrow = {}\n",
            u8::from(self.borrows)
        );
        let ladder = format!(
            "[[ladder]]\naccount = '{account}'\nstep = [{{ at = 1, qos = 'low' }}, {{ at = 1.5, jobs = 'refuse' }}]\n"
        );
        if self.has_ladder { schedule + &ladder } else { schedule }
    }

    fn used_in(&self, quarter: usize) -> i64 {
        let own = self.runs.iter().filter(|run| run.quarter == quarter);
        own.map(|run| if run.has_ended { run.minutes } else { run.held }).sum::<i64>()
            - self.refunds[quarter]
    }

    fn lapsed(&self) -> i64 {
        // What is due to be spent and is not: above zero it lapses, below it is owed by the next quarter.
        let (mut unspent, mut due_before, mut lapsed) = (0, 0, 0);
        for quarter in 0..quarter_of(self.today) {
            let award: i64 = self.grants[..=quarter].iter().sum();
            let due = award * (quarter as i64 + 1 - i64::from(self.carries_once)) / 4;
            unspent += due - due_before - self.used_in(quarter);
            lapsed += if self.waived[quarter] { 0 } else { unspent.max(0) };
            (unspent, due_before) = (unspent.min(0), due);
        }
        lapsed
    }

    fn figures(&self) -> [i64; 3] {
        let held = self.runs.iter().filter(|run| !run.has_ended).map(|run| run.held).sum();
        let used: i64 = (0..4).map(|quarter| self.used_in(quarter)).sum();
        [self.grants.iter().sum::<i64>() - self.lapsed(), held, used - held]
    }

    /// What may be spent by today, and the quarter's part of the award.
    fn released(&self) -> (i64, i64) {
        let award: i64 = self.grants.iter().sum();
        let quarters = (quarter_of(self.today) as i64 + 1 + i64::from(self.borrows)).min(4);
        (award / 4 * quarters - self.lapsed(), award / 4)
    }

    fn available(&self) -> i64 {
        let ((released, quarter), [_, held, debit]) = (self.released(), self.figures());
        released + if self.has_ladder { quarter / 2 } else { 0 } - held - debit
    }
}

#[sqlx::test(migrations = false)]
async fn lapses_ceilings_and_steps_agree_with_the_model_after_every_operation(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let model_of = |seed: usize| Model {
        carries_once: seed & 1 > 0,
        borrows: seed & 2 > 0,
        has_ladder: seed & 4 > 0,
        grants: [4000, 0, 0, 0],
        ..Model::default()
    };
    centre
        .apply(&String::from_iter(
            ACCOUNTS.iter().enumerate().map(|(seed, account)| model_of(seed).rules(account)),
        ))
        .await;
    let mut seen = [0; 4];
    for (seed, account) in ACCOUNTS.into_iter().enumerate() {
        let (random, mut model) = (&mut ChaCha8Rng::seed_from_u64(seed as u64), model_of(seed));
        centre.set_clock(day(0));
        let id = centre.allocate(account, 4000).await;
        for step in 0..90 {
            let (quarter, number) = (quarter_of(model.today), (seed * 100 + step + 1) as i64);
            let run = |on, minutes| Run {
                job: Job { account, start: day(on), ..job(number, 1) },
                quarter: quarter_of(on),
                minutes,
                held: 0,
                id: None,
                has_ended: false,
                refunded: 0,
            };
            let chosen = random.random_range(0..model.runs.len().max(1));
            match random.random_range(0..20) {
                0..4 => {
                    model.today = (model.today + random.random_range(1..45)).min(364);
                    centre.set_clock(day(model.today));
                    tasks::run_each(portal, purser_ledger::tasks()).await.unwrap();
                }
                4..9 => {
                    let (new, limit) = (
                        run(model.today, random.random_range(1..700)),
                        random.random_range(1..700),
                    );
                    let admits = limit <= model.available();
                    assert_eq!(
                        is_accepted(&centre.tell(new.job.hold(limit)).await),
                        admits,
                        "seed {seed}, step {step}"
                    );
                    model.runs.extend(admits.then_some(Run { held: limit, ..new }));
                    seen[usize::from(admits)] += 1;
                }
                9..11 => model
                    .runs
                    .push(run(random.random_range(0..=model.today), random.random_range(1..200))),
                11..16 if !model.runs.is_empty() => {
                    let run = &mut model.runs[chosen];
                    run.id = Some(run_of(centre.tell(run.job.completed(run.minutes * 60)).await));
                    run.has_ended = true;
                }
                16..18
                    if model
                        .runs
                        .get(chosen)
                        .is_some_and(|run| run.has_ended && run.minutes - run.refunded >= 20) =>
                {
                    refund::refund(portal, admin, model.runs[chosen].id.unwrap(), &movement(20))
                        .await
                        .unwrap();
                    model.runs[chosen].refunded += 20;
                    model.refunds[quarter] += 20;
                }
                18 => {
                    credit::grant(portal, admin, id, &movement(400)).await.unwrap();
                    model.grants[quarter] += 400;
                }
                19 if random.random_bool(0.3) => {
                    let which = random.random_range(0..3);
                    let waiver = CutWaiver {
                        last_day: day(QUARTERS[which + 1] - 1).date_naive(),
                        reason: "Because".to_owned(),
                    };
                    lapses::waive(portal, admin, id, &waiver).await.unwrap();
                    model.waived[which] = true;
                }
                _ => {}
            }
            assert_eq!(centre.figures(id).await, model.figures(), "seed {seed}, step {step}");
            let is_low = model.has_ladder && model.figures()[2] >= model.released().0;
            assert_eq!(
                centre.allocation(id).await.rung.qos.is_some(),
                is_low,
                "seed {seed}, step {step}"
            );
            (seen[2], seen[3]) = (seen[2] + i64::from(is_low), seen[3] + model.lapsed());
        }
    }
    assert!(seen.iter().all(|count| *count > 0), "refused, admitted, lowered, lapsed: {seen:?}");
    centre.finish().await;
}
