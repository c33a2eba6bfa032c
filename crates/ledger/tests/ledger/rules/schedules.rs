//! Schedules and ladders, case by case.

use purser_domain::forecast::Forecast;
use purser_domain::{Minutes, Role};
use purser_ledger::ledger::lapses::{self, CutWaiver};
use purser_ledger::ledger::{credit, refund};
use purser_ledger::queries::{outlook, statement};
use purser_ledger::rules::{self, NewRules};
use purser_platform::tasks;
use purser_testing::*;
use sqlx::PgPool;

const QUARTERS: &str = "[[schedule]]\nevery = 'quarter'\n";

#[sqlx::test(migrations = false)]
async fn a_lapse_is_corrected_by_a_late_job_but_not_by_a_later_refund_and_can_be_waived(
    db: PgPool,
) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.apply(QUARTERS).await;
    let astro = centre.allocate("astro", 1200).await;
    assert_eq!(centre.figures(astro).await, [900, 0, 0]);
    let refusal = refusal_of(centre.tell(job(1, 1).hold(301)).await);
    assert!(refusal.ends_with("until its next checkpoint: 300 < 301"), "{refusal}");

    let late = run_of(centre.tell(Job { start: day(89), ..job(2, 1) }.completed(6000)).await);
    refund::refund(portal, admin, late, &movement(40)).await.unwrap();
    assert_eq!(centre.figures(astro).await, [1000, 0, 60]);
    let allocation = centre.allocation(astro).await;
    let lines =
        statement::statement(portal, admin, &allocation, Default::default()).await.unwrap().lines;
    assert!(
        lines.iter().any(|line| (line.to, line.amount) == (day(89).date_naive(), Minutes(-200))),
        "{lines:?}"
    );
    let next = outlook::of(portal, admin, &allocation).await.unwrap().checkpoints.remove(1);
    assert_eq!((next.shortfall.0, next.kept_for_later.0), (340, 600));

    let waiver = |on| CutWaiver {
        last_day: day(on).date_naive(),
        reason: "The machine was down".to_owned(),
    };
    let helper = centre.person("robin", &[Role::Helpdesk]).await;
    assert_eq!(code(lapses::waive(portal, &helper, astro, &waiver(89)).await), "forbidden");
    assert_eq!(code(lapses::waive(portal, admin, astro, &waiver(88)).await), "invalid_field");
    lapses::waive(portal, admin, astro, &waiver(89)).await.unwrap();
    assert_eq!(centre.figures(astro).await, [1200, 0, 60]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_schedule_takes_nothing_from_the_past_unasked_and_the_audit_recomputes_it(db: PgPool) {
    let centre = Centre::new(db).await;
    let astro = centre.allocate("astro", 1200).await;
    let new = NewRules { text: QUARTERS.to_owned(), ..NewRules::default() };
    assert_eq!(code(rules::apply(&centre.portal, &centre.admin, &new).await), "needs_repricing");
    rules::apply(&centre.portal, &centre.admin, &NewRules { reprice: true, ..new }).await.unwrap();
    assert_eq!((centre.figures(astro).await[0], centre.differences().await.len()), (900, 0));
    let forged = "insert into waived_cuts select id, '2030-03-31', 0, 'Forged' from allocations";
    sqlx::query(forged).execute(&centre.db).await.unwrap();
    assert_eq!(
        centre.differences().await,
        [format!("allocation {astro}: what lapsed on 2030-03-31 is off by -300")]
    );
    rules::apply(&centre.portal, &centre.admin, &NewRules { reprice: true, ..NewRules::default() })
        .await
        .unwrap();
    assert_eq!(centre.figures(astro).await[0], 1200);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_step_opens_one_qos_and_closes_another_until_credit_returns(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.apply("[[rate]]\nqos = ['overrun', 'serial']\nfactor = 0\n[[ladder]]\nstep = [{ at = 1, open = ['overrun'], close = ['serial'] }]").await;
    let astro = centre.allocate("astro", 10).await;
    let admitted = async |first| {
        let under = async |id, qos| {
            is_accepted(&centre.tell(Job { qos: Some(qos), ..job(id, 1) }.hold(1)).await)
        };
        [under(first, "overrun").await, under(first + 1, "serial").await]
    };
    assert_eq!(admitted(10).await, [false, true]);
    centre.tell(job(1, 1).completed(600)).await;
    assert_eq!(admitted(20).await, [true, false]);
    credit::grant(&centre.portal, &centre.admin, astro, &movement(1)).await.unwrap();
    assert_eq!(admitted(30).await, [false, true]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_surcharge_is_for_jobs_that_start_after_it_whenever_they_are_told(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.apply("[[ladder]]\nsurcharge = [{ qos = 'premium', at = '20%', factor = 2 }]").await;
    let astro = centre.allocate("astro", 1000).await;
    let premium = |id, on| Job { qos: Some("premium"), start: day(on), ..job(id, 1) };
    for (report, started) in
        [(job(1, 1).completed(18_000), 0), (premium(2, 99).completed(12_000), 1)]
    {
        centre.tell(report).await;
        tasks::run_each(&centre.portal, purser_ledger::tasks()).await.unwrap();
        assert_eq!(centre.count("surcharges").await, started);
    }
    centre.tell(premium(3, 101).completed(600)).await;
    centre.tell(premium(4, 98).completed(600)).await;
    assert_eq!(centre.figures(astro).await[2], 300 + 200 + 20 + 10);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_forecast_counts_what_would_lapse_unless_it_is_waived(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.apply(QUARTERS).await;
    let astro = centre.allocate("astro", 1_200_000).await;
    centre.set_clock(day(118));
    centre.tell(job(1, 1000).completed(28 * 60)).await;
    // At 1,000 a day, quarters of 91 and 92 days leave 209,000 and 208,000 of their 300,000.
    for (waived, left_over, lapses) in
        [(None, 208_000, 417_000), (Some(89), 508_000, 417_000), (Some(180), 717_000, 208_000)]
    {
        if let Some(last_day) = waived.map(|number| day(number).date_naive()) {
            let waiver = CutWaiver { last_day, reason: "The machine was down".to_owned() };
            lapses::waive(&centre.portal, &centre.admin, astro, &waiver).await.unwrap();
        }
        let (left_over, lapses) = (Minutes(left_over), Minutes(lapses));
        assert_eq!(
            centre.allocation(astro).await.forecast,
            Forecast::Lasts { left_over, lapses, reaches_ceiling_on: None }
        );
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_forecast_names_the_day_on_which_a_quarter_would_be_spent(db: PgPool) {
    let centre = Centre::new(db).await;
    centre.set_clock(day(60));
    centre.apply(&format!("{QUARTERS}unused = 'stays'")).await;
    let astro = centre.allocate("astro", 1_200_000).await;
    for (id, start, minutes) in [(1, 1, 262), (2, 40, 28)] {
        centre.tell(Job { start: day(start), ..job(id, 1000) }.completed(minutes * 60)).await;
    }
    let expected = Forecast::Lasts {
        left_over: Minutes(605_000),
        lapses: Minutes::ZERO,
        reaches_ceiling_on: Some(day(70).date_naive()),
    };
    assert_eq!(centre.allocation(astro).await.forecast, expected);
    centre.finish().await;
}
