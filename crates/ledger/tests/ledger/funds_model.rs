//! Random holds, ends and credit in a tree with shared and ranked allocations, against a model that
//! shares no code with the ledger.

use purser_domain::AllocationId;
use purser_ledger::ledger::credit;
use purser_testing::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sqlx::PgPool;

/// For each seed a faculty, a department, two labs in that, and a lab directly in the faculty.
const ACCOUNTS: [[&str; 5]; 4] = [
    ["f0", "d0", "a0", "b0", "c0"],
    ["f1", "d1", "a1", "b1", "c1"],
    ["f2", "d2", "a2", "b2", "c2"],
    ["f3", "d3", "a3", "b3", "c3"],
];
const PARENTS: [Option<usize>; 5] = [None, Some(0), Some(1), Some(1), Some(0)];

struct Pot {
    id: AllocationId,
    owner: usize,
    rank: i32,
    only_urgent: bool,
    credit: i64,
}

struct Run {
    job: Job,
    pot: AllocationId,
    held: i64,
    charged: i64,
}

#[derive(Default)]
struct Model {
    pots: Vec<Pot>,
    runs: Vec<Run>,
}

impl Model {
    fn figures(&self, pot: &Pot) -> [i64; 3] {
        let own = || self.runs.iter().filter(|run| run.pot == pot.id);
        [pot.credit, own().map(|run| run.held).sum(), own().map(|run| run.charged).sum()]
    }

    fn payer(&self, account: usize, is_urgent: bool, needed: i64) -> Option<AllocationId> {
        let mut pots = Vec::from_iter(
            self.pots.iter().filter(|pot| pot.owner == account && (is_urgent || !pot.only_urgent)),
        );
        if pots.is_empty() {
            return self.payer(PARENTS[account]?, is_urgent, needed);
        }
        pots.sort_by_key(|pot| (pot.rank, !pot.only_urgent));
        let fits = |pot: &&&Pot| {
            let [credit, held, debit] = self.figures(pot);
            needed <= credit - held - debit
        };
        pots.iter().find(fits).map(|pot| pot.id)
    }
}

#[sqlx::test(migrations = false)]
async fn each_job_is_paid_by_the_allocation_that_the_model_names(db: PgPool) {
    let centre = Centre::new(db).await;
    for (seed, accounts) in (0..).zip(ACCOUNTS) {
        let (random, mut model) = (&mut ChaCha8Rng::seed_from_u64(seed), Model::default());
        centre
            .nest(&Vec::from_iter(
                (1..5).map(|index| (accounts[index], accounts[PARENTS[index].unwrap()])),
            ))
            .await;
        let mut refused = 0;
        for step in 1..=150 {
            let (owner, is_urgent) = (random.random_range(0..5), random.random_bool(0.3));
            match random.random_range(0..20) {
                0..2 => {
                    let (owner, rank) =
                        (owner.min(random.random_range(0..5)), random.random_range(0..3));
                    if model.pots.iter().all(|pot| {
                        (pot.owner, pot.rank, pot.only_urgent) != (owner, rank, is_urgent)
                    }) {
                        let id = centre
                            .allocate_ranked(
                                accounts[owner],
                                150,
                                rank,
                                if is_urgent { &["urgent"] } else { &[] },
                            )
                            .await;
                        model.pots.push(Pot {
                            id,
                            owner,
                            rank,
                            only_urgent: is_urgent,
                            credit: 150,
                        });
                    }
                }
                2 if !model.pots.is_empty() => {
                    let index = random.random_range(0..model.pots.len());
                    credit::grant(
                        &centre.portal,
                        &centre.admin,
                        model.pots[index].id,
                        &movement(70),
                    )
                    .await
                    .unwrap();
                    model.pots[index].credit += 70;
                }
                3..8 if !model.runs.is_empty() => {
                    let index = random.random_range(0..model.runs.len());
                    let run = &mut model.runs[index];
                    // An end is told again with the same figures, and may lie past the hold.
                    run.charged = if run.held == 0 {
                        run.charged
                    } else {
                        random.random_range(1..=run.held + 10)
                    };
                    run.held = 0;
                    assert_eq!(
                        payer_of(centre.tell(run.job.completed(run.charged * 60)).await),
                        Some(run.pot)
                    );
                }
                _ => {
                    let needed = *[10, 40, 90].choose(random).unwrap();
                    let job = Job {
                        account: accounts[owner],
                        qos: is_urgent.then_some("urgent"),
                        ..job(seed as i64 * 1000 + step, 1)
                    };
                    let (expected, outcome) = (
                        model.payer(owner, is_urgent, needed),
                        centre.tell(job.hold(needed)).await,
                    );
                    assert_eq!(
                        is_accepted(&outcome).then(|| payer_of(outcome).unwrap()),
                        expected,
                        "seed {seed}, step {step}"
                    );
                    refused += i32::from(expected.is_none());
                    model.runs.extend(expected.map(|pot| Run {
                        job,
                        pot,
                        held: needed,
                        charged: 0,
                    }));
                }
            }
            let stored: Vec<(i32, i64, i64, i64)> =
                sqlx::query_as("select id, credit, held, debit from allocations")
                    .fetch_all(&centre.db)
                    .await
                    .unwrap();
            for pot in &model.pots {
                let row = stored.iter().find(|row| row.0 == pot.id.0).unwrap();
                assert_eq!([row.1, row.2, row.3], model.figures(pot), "seed {seed}, step {step}");
            }
        }
        let is_inherited = |run: &&Run| {
            model.pots.iter().any(|pot| pot.id == run.pot && accounts[pot.owner] != run.job.account)
        };
        assert!(
            refused > 0 && model.runs.iter().filter(is_inherited).count() > 2,
            "seed {seed} tests too little"
        );
    }
    centre.finish().await;
}
