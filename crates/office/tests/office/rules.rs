//! A centre's own rules, in imports, reports, requests and notices.

use chrono::Duration;
use purser_domain::request::RequestKind;
use purser_domain::{Minutes, Resource, Role};
use purser_ledger::members::roster;
use purser_ledger::queries::allocations;
use purser_office::import;
use purser_office::import::sacct::Options;
use purser_office::reporting::usage::{self, Grouping, Measure, Question};
use purser_office::requests::{Terms, ask, decide};
use purser_sheet::allocations::KnownUnits;
use purser_testing::*;
use sqlx::PgPool;

use crate::import::Importing;

const ONE_POT: &str = "timezone = 'America/Los_Angeles'\n[units.su]\nlabel = 'SU'\nparts = 3600\n\
    [[rate]]\nunit = 'su'\nper_hour = { cpu = 1, 'gres/gpu' = 20 }\n";

fn su() -> Resource {
    "su".parse().unwrap()
}

#[sqlx::test(migrations = false)]
async fn the_last_day_of_an_allocation_and_of_a_month_ends_at_the_centres_midnight(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.set_clock(day(250));
    centre.apply(ONE_POT).await;
    let known =
        KnownUnits { units: portal.rules().await.unwrap().units.clone(), usual: Resource::Cpu };
    let sheet = b"project,resource,start,end,amount\nastro,su,2030-04-01,2030-06-30,1000\n";
    let rows = purser_sheet::allocations::read(sheet, Default::default(), &known).unwrap().rows;
    assert_eq!(import::allocations::import(portal, admin, &rows).await.unwrap().created, 1);
    let export = "JobIDRaw|User|Account|Partition|State|Start|Elapsed|AllocTRES\n\
        1|ada|astro|gpu|COMPLETED|2030-06-30T18:00:00|08:00:00|billing=1,cpu=10,gres/gpu=2,node=1\n";
    centre.import_with(export, Options::default()).await.unwrap();
    let allocation = allocations::list(portal, admin, &Default::default(), &Default::default())
        .await
        .unwrap()
        .items
        .remove(0);
    assert_eq!((allocation.budget(), allocation.debit), (Minutes(3_600_000), Minutes(400 * 3600)));

    for (measure, amount) in [
        (Measure::Usual, 400 * 3600),
        (Measure::Gpus, 16 * 60),
        (Measure::Charge(Resource::Gpu), 0),
    ] {
        for by in [Grouping::Month, Grouping::User] {
            purser_office::reporting::upkeep(portal).await.unwrap();
            let report =
                usage::report(portal, admin, &Question { by, measure, ..Question::default() })
                    .await
                    .unwrap();
            assert_eq!(report.amount.0, amount, "{measure:?} by {by}");
            assert!(
                report.groups.iter().all(|group| group.months[0].month.to_string() == "2030-06-01")
            );
        }
    }
    let load = "select busy_on::text, gpu_seconds / 3600 from partition_load order by 1";
    let load: Vec<(String, i64)> = sqlx::query_as(load).fetch_all(&centre.db).await.unwrap();
    assert_eq!(load, [("2030-06-30".to_owned(), 12), ("2030-07-01".to_owned(), 4)]);
    assert_eq!(centre.count("reporting.daily_usage join reporting.units on unit = resource where charged / parts = 400 and label = 'SU'").await, 1);
    assert_eq!(purser_office::audit::audit(portal, admin).await.unwrap().differences, [""; 0]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_award_is_asked_for_and_approved_in_the_centres_unit(db: PgPool) {
    let centre = Centre::new(db).await;
    let portal = &centre.portal;
    centre.apply(ONE_POT).await;
    let (lead, manager) =
        (centre.person("lead", &[]).await, centre.person("boss", &[Role::Manager]).await);
    let [project, title, category] =
        ["waves", "Waves", "research"].map(|text| Some(text.to_owned()));
    let terms = Terms {
        project,
        title,
        category,
        units: [(su(), Minutes(7200))].into(),
        justification: "Science".to_owned(),
        ..Terms::default()
    };
    let id = ask::create(
        portal,
        &lead,
        &ask::NewRequest { kind: RequestKind::Project, terms, draft: false, retry_key: None },
    )
    .await
    .unwrap();
    let part = |amount| decide::Approval {
        units: [(su(), Minutes(amount))].into(),
        reason: Some("Less".to_owned()),
        ..Default::default()
    };
    assert!(
        decide::approve(portal, &manager, id, &part(7201))
            .await
            .unwrap_err()
            .to_string()
            .ends_with("which is 2 SU")
    );
    decide::approve(portal, &manager, id, &part(5400)).await.unwrap();
    assert_eq!(centre.count("allocations where resource = 'su' and credit = 5400 and starts_at = '2030-04-10 07:00Z'").await, 1);
    assert!(
        centre
            .messages("select body from notices")
            .await
            .iter()
            .any(|body| body.contains("1.5 SU"))
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn leads_are_warned_of_a_cut_twice_and_members_are_told_of_a_step_once(db: PgPool) {
    let centre = Centre::new(db).await;
    let rules = "[[schedule]]\ncheckpoint = [{ by = '06-30', floor = 0.5, cut = 0.3 }]\n[[ladder]]\nstep = [{ at = 1, qos = 'low' }]";
    centre.apply(rules).await;
    centre.allocate("astro", 10_000 * 60).await;
    roster::add_member(&centre.portal, &centre.admin, "astro", "lead", true).await.unwrap();
    centre.tell(job(1, 1000).completed(3600)).await;
    let told = async |topic: &str| {
        purser_office::alerts::raise_and_post(&centre.portal).await.unwrap();
        centre.messages(&format!("select subject from notices where topic = '{topic}' and user_id = user_named('lead')")).await
    };
    for (days_before, count) in [(22, 0), (21, 1), (20, 1), (7, 2)] {
        centre.set_clock(day(181) - Duration::days(days_before));
        assert_eq!(
            told("expiry").await,
            vec!["astro: use 4,000 hours more by 30 June 2030, or 1,200 hours lapse"; count]
        );
    }
    centre.tell(job(2, 9000).completed(3600)).await;
    for _ in 0..2 {
        assert_eq!(
            told("spending").await,
            ["astro has used 100% of what its schedule allows so far, in CPU"]
        );
    }
    centre.finish().await;
}
