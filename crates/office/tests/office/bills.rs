//! Monthly bills. Day 0 is 1 January 2030, and the clock starts in April.

use purser_domain::Month;
use purser_ledger::ledger::allocate::{Fund, NewAllocation};
use purser_ledger::ledger::refund;
use purser_ledger::members::roster;
use purser_office::billing::adjustments::{self, Adjustment};
use purser_office::billing::closing;
use purser_office::billing::months::{self, MonthOfBills};
use purser_office::billing::payers::{self, CostCentre, PayerShare, Split};
use purser_platform::mail::switch::{self, MailSwitch};
use purser_testing::*;
use sqlx::PgPool;

fn month(number: u32) -> Month {
    format!("2030-{number:02}").parse().unwrap()
}

fn price(currency: &str, per_unit: &str) -> String {
    format!("[[price]]\nunit = 'cpu'\ncurrency = '{currency}'\nper_unit = '{per_unit}'\n")
}

async fn pays(centre: &Centre, project: &str, since: Option<i64>, shares: &[(&str, i32)]) {
    for (name, _) in shares {
        let saved = CostCentre { name: name.to_string(), ..CostCentre::default() };
        payers::save_cost_centre(&centre.portal, &centre.admin, &saved).await.unwrap();
    }
    let shares = shares
        .iter()
        .map(|&(name, basis_points)| PayerShare { cost_centre: name.to_owned(), basis_points })
        .collect();
    let split = Split { since: since.map(|number| day(number).date_naive()), shares };
    payers::set(&centre.portal, &centre.admin, project, &split).await.unwrap();
}

async fn spend(
    centre: &Centre,
    (id, on): (i64, i64),
    account: &'static str,
    hours: i64,
) -> purser_domain::RunId {
    run_of(centre.tell(Job { account, start: day(on), ..job(id, hours) }.completed(3600)).await)
}

async fn priced(db: PgPool, rules: &str) -> Centre {
    let centre = Centre::new(db).await;
    centre.apply(rules).await;
    for project in ["astro", "bio"] {
        centre.allocate(project, 60_000_000).await;
    }
    centre
}

fn totals(month: &MonthOfBills) -> Vec<String> {
    let bills = month.bills.iter().chain(&month.without_payer);
    bills
        .map(|bill| format!("{} {}", bill.payer.as_deref().unwrap_or("-"), bill.total.plain()))
        .collect()
}

async fn close(centre: &Centre, number: u32) -> MonthOfBills {
    closing::close(&centre.portal, &centre.admin, month(number)).await.unwrap()
}

async fn differences(centre: &Centre) -> Vec<String> {
    purser_office::audit::audit(&centre.portal, &centre.admin).await.unwrap().differences
}

async fn finish(centre: Centre) {
    assert_eq!(differences(&centre).await, [""; 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_bill_is_rounded_once_and_follows_dated_prices_and_splits(db: PgPool) {
    let centre = priced(
        db,
        &format!("{}{}since = 2030-02-20\n", price("USD", "0.0049"), price("USD", "0.01")),
    )
    .await;
    spend(&centre, (1, 5), "astro", 750).await;
    spend(&centre, (2, 6), "bio", 1500).await;
    for (id, on) in [(3, 35), (4, 45), (5, 55)] {
        spend(&centre, (id, on), "astro", 1000).await;
    }
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    pays(&centre, "bio", None, &[("a", 10_000)]).await;
    pays(&centre, "astro", Some(40), &[("a", 2500), ("b", 7500)]).await;
    assert_eq!(totals(&close(&centre, 1).await), ["a 11.03"]);
    assert_eq!(totals(&close(&centre, 2).await), ["a 8.63", "b 11.18"]);
    assert_eq!(
        code(closing::close(&centre.portal, &centre.admin, month(4)).await),
        "month_not_over"
    );
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn what_comes_late_is_a_line_of_the_next_month_and_a_closed_one_never_changes(db: PgPool) {
    let centre = priced(db, &price("JPY", "1")).await;
    let run = spend(&centre, (1, 5), "astro", 100).await;
    spend(&centre, (2, 5), "bio", 7).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    let january = close(&centre, 1).await;
    assert_eq!(totals(&january), ["a 100", "- 7"]);

    spend(&centre, (3, 20), "astro", 50).await;
    spend(&centre, (4, 35), "astro", 1000).await;
    refund::refund(&centre.portal, &centre.admin, run, &movement(30 * 60)).await.unwrap();
    pays(&centre, "bio", None, &[("b", 10_000)]).await;
    assert_eq!(differences(&centre).await, [""; 0]);
    let february = close(&centre, 2).await;
    assert_eq!(totals(&february), ["a 1020", "b 7"]);
    let lines =
        Vec::from_iter(february.bills[0].lines.iter().map(|line| (line.month, line.amount.minor)));
    assert_eq!(lines, [(month(2), 1000), (month(1), 20)]);
    assert_eq!(close(&centre, 1).await, january);
    assert_eq!(totals(&close(&centre, 3).await), [""; 0]);
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn months_that_are_closed_out_of_order_bill_everything_once(db: PgPool) {
    let centre = priced(db, &price("JPY", "1")).await;
    spend(&centre, (1, 5), "astro", 1).await;
    spend(&centre, (2, 35), "astro", 10).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    assert_eq!(totals(&close(&centre, 2).await), ["a 10"]);
    spend(&centre, (3, 36), "astro", 100).await;
    assert_eq!(totals(&close(&centre, 1).await), ["a 1"]);
    assert_eq!(differences(&centre).await, [""; 0]);
    assert_eq!(totals(&close(&centre, 3).await), ["a 100"]);
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn servers_that_close_at_once_make_one_set_of_bills(db: PgPool) {
    let centre = priced(db, &price("EUR", "1")).await;
    spend(&centre, (1, 5), "astro", 3).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    let servers = centre.servers(3).await;
    let closed =
        futures_util::future::join_all(servers.iter().map(|server| close(server, 1))).await;
    assert!(closed.iter().all(|month| totals(month) == ["a 3.00"]));
    assert_eq!([centre.count("bills").await, centre.count("bill_lines").await], [1, 1]);
    for server in servers {
        server.portal.close().await;
    }
    finish(centre).await;
}

/// From the published rules of the University of Bern, NeSI and Berkeley Lab.
#[sqlx::test(migrations = false)]
async fn real_centres_examples_give_their_figures(db: PgPool) {
    let bern = format!("{}[[free_tier]]\ncurrency = 'CHF'\namount = 1000\n", price("CHF", "1"));
    let nesi = format!("{}since = 2030-03-01\n", price("NZD", "0.08"));
    let berkeley = format!(
        "{}since = 2030-04-01\n[[rate]]\nsince = 2030-04-01\nfactor = 0.5\n",
        price("USD", "0.01")
    );
    let centre = priced(db, &[bern, nesi, berkeley].concat()).await;
    spend(&centre, (1, 5), "astro", 800).await;
    spend(&centre, (2, 35), "astro", 700).await;
    spend(&centre, (3, 65), "astro", 10_000).await;
    centre.tell(Job { start: day(95), ..job(4, 24) }.completed(24 * 3600)).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    centre.set_clock(day(125));
    for (number, total, returned) in [
        (1, "a 0.00", Some("-800.00")),
        (2, "a 500.00", Some("-200.00")),
        (3, "a 800.00", None),
        (4, "a 2.88", None),
    ] {
        let closed = close(&centre, number).await;
        assert_eq!(totals(&closed), [total]);
        assert_eq!(
            closed.bills[0].lines.get(1).map(|line| line.amount.plain()).as_deref(),
            returned
        );
    }
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn fees_and_rebates_are_lines_and_a_lead_sees_only_their_projects(db: PgPool) {
    let centre = priced(
        db,
        &format!("{}[[fee]]\nper = 'user'\ncurrency = 'USD'\namount = 25\n", price("USD", "1")),
    )
    .await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    spend(&centre, (1, 5), "astro", 1).await;
    centre.tell(Job { user: "bob", start: day(6), ..job(2, 1) }.completed(3600)).await;
    spend(&centre, (3, 5), "bio", 100).await;
    for project in ["astro", "bio"] {
        pays(&centre, project, None, &[("a", 10_000)]).await;
    }
    let rebate = |amount: &str| Adjustment {
        payer: "a".into(),
        currency: "usd".into(),
        amount: amount.into(),
        reason: "Outage".into(),
    };
    for amount in ["-99", "-10.50"] {
        adjustments::set(portal, admin, month(1), &rebate(amount)).await.unwrap();
    }
    for amount in ["1,5", "0.001", "50%"] {
        assert_eq!(
            code(adjustments::set(portal, admin, month(1), &rebate(amount)).await),
            "invalid_field"
        );
    }
    assert_eq!(totals(&close(&centre, 1).await), ["a 166.50"]);
    assert_eq!(code(adjustments::set(portal, admin, month(1), &rebate("1")).await), "month_closed");

    roster::add_member(portal, admin, "astro", "lea", true).await.unwrap();
    let (lea, ada) = (centre.person("lea", &[]).await, centre.person("ada", &[]).await);
    assert_eq!(totals(&months::read(portal, &lea, month(1), None).await.unwrap()), ["a 52.00"]);
    assert_eq!(code(months::read(portal, &lea, month(1), Some("bio")).await), "not_found");
    assert_eq!(code(months::read(portal, &ada, month(1), None).await), "forbidden");
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn the_audit_finds_a_bill_that_the_ledger_does_not_bear_out(db: PgPool) {
    let centre = priced(db, &price("EUR", "1")).await;
    spend(&centre, (1, 5), "astro", 3).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    close(&centre, 1).await;
    let run = async |sql: &'static str| sqlx::raw_sql(sql).execute(&centre.db).await;
    assert!(run("update bill_lines set quantity = 60").await.is_err());
    run("alter table bill_lines disable trigger only_grows; update bill_lines set quantity = 60")
        .await
        .unwrap();
    let found = differences(&centre).await;
    assert!(
        found.len() == 2
            && found[0].contains("sum of its lines")
            && found[1].contains("60 of cpu is billed, but its entries gave 180"),
        "{found:?}"
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_correction_counts_against_the_free_tier_of_its_own_year(db: PgPool) {
    let centre =
        priced(db, &format!("{}[[free_tier]]\ncurrency = 'JPY'\namount = 10\n", price("JPY", "1")))
            .await;
    let run = spend(&centre, (1, 5), "astro", 13).await;
    pays(&centre, "astro", None, &[("a", 10_000)]).await;
    assert_eq!(totals(&close(&centre, 1).await), ["a 3"]);
    refund::refund(&centre.portal, &centre.admin, run, &movement(8 * 60)).await.unwrap();
    let running = months::read(&centre.portal, &centre.admin, month(4), None).await.unwrap();
    assert_eq!(totals(&running), [""; 0]);
    centre.set_clock(day(400));
    let next_year =
        closing::close(&centre.portal, &centre.admin, "2031-01".parse().unwrap()).await.unwrap();
    assert_eq!(totals(&next_year), ["a -3"]);
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn neither_a_new_price_nor_the_end_of_an_exemption_rebills_a_closed_month_unasked(
    db: PgPool,
) {
    let (centre, old) = (priced(db, &price("JPY", "1")).await, price("JPY", "1"));
    let (portal, admin) = (&centre.portal, &centre.admin);
    spend(&centre, (1, 5), "guest", 5).await;
    pays(&centre, "guest", None, &[("a", 10_000)]).await;
    for (is_exempt, number, expected) in [(true, 1, &["a 5"][..]), (false, 2, &[])] {
        purser_ledger::projects::describe(portal, admin, "guest", None, is_exempt).await.unwrap();
        assert_eq!(totals(&close(&centre, number).await), expected);
    }
    let dated = format!("{old}{}since = 2030-03-01", price("JPY", "2"));
    for (text, is_refused) in [
        (price("JPY", "2"), true),
        (String::new(), true),
        (format!("timezone = 'Europe/Oslo'\n{old}"), true),
        (dated, false),
    ] {
        assert_eq!(
            purser_ledger::rules::preview(portal, admin, &text).await.unwrap().needs_repricing,
            is_refused,
            "{text}"
        );
    }
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn a_payer_with_an_address_is_mailed_its_statement_once(db: PgPool) {
    let centre = priced(db, &price("EUR", "0.5")).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    let relay = relay::Relay::start(portal).await;
    let seen = Some(switch::preview(portal, admin).await.unwrap().fingerprint);
    switch::set(portal, admin, &MailSwitch { on: true, seen, drop_waiting: true }).await.unwrap();
    let payer =
        CostCentre { name: "a".into(), title: None, email: Some("finance@example.org".into()) };
    payers::save_cost_centre(portal, admin, &payer).await.unwrap();
    spend(&centre, (1, 5), "astro", 30).await;
    pays(&centre, "astro", None, &[("a", 6667), ("b", 3333)]).await;
    for _ in 0..2 {
        close(&centre, 1).await;
    }
    purser_office::mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let sent = relay.take();
    assert_eq!(sent.len(), 1);
    let parts = ["To: finance@example.org", "astro: 30 CPU hours at 0.5, of which 66.67%"];
    assert!(parts.iter().all(|part| sent[0].contains(part)), "{sent:?}");
    finish(centre).await;
}

#[sqlx::test(migrations = false)]
async fn a_project_is_billed_for_what_it_took_from_a_shared_pot_but_not_for_unbilled_credit(
    db: PgPool,
) {
    let centre = priced(db, &price("EUR", "1")).await;
    centre.nest(&[("lab", "astro")]).await;
    let fund = Fund { rank: 0, is_billed: false, ..Fund::default() };
    centre.try_allocate(NewAllocation { fund, ..year("bio", 5 * 60) }).await.unwrap();
    for project in ["astro", "lab", "bio"] {
        pays(&centre, project, None, &[(project, 10_000)]).await;
    }
    for (id, account, hours) in [(1, "astro", 2), (2, "lab", 7), (3, "bio", 5), (4, "bio", 3)] {
        spend(&centre, (id, 40), account, hours).await;
    }
    assert_eq!(totals(&close(&centre, 2).await), ["astro 2.00", "bio 3.00", "lab 7.00"]);
    finish(centre).await;
}
