//! Why a submission failed, a job waits or a job died.

use purser_domain::plan::Funding;
use purser_domain::snapshot::{Association, PartitionState, QueuedJob, Snapshot};
use purser_domain::why::{Answer, Cause, HabitKind, Severity, SiteRule};
use purser_domain::{AllocationId, JobState, Minutes, Role};
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::credit;
use purser_ledger::members::caps;
use purser_ledger::members::caps::Cap;
use purser_ledger::queries::refusals;
use purser_planning::why;
use purser_planning::why::check::{NewCheck, check};
use purser_planning::why::{Question, habits, overview, rules};
use purser_platform::paging::Paging;
use purser_platform::{Actor, Result};
use purser_testing::*;
use sqlx::PgPool;

/// Ada and Ben are in `astro`, which has 1,000 minutes. Ben's job 9 can never start.
async fn centre(db: PgPool) -> (Centre, Actor) {
    let centre = Centre::new(db).await;
    centre.allocate("astro", 1000).await;
    let member = |user: &str| Association {
        account: "astro".to_owned(),
        user: Some(user.to_owned()),
        is_default: true,
        ..Association::default()
    };
    let stuck = QueuedJob {
        job: 9,
        user: "ben".to_owned(),
        account: "astro".to_owned(),
        partition: "cpu".to_owned(),
        time_limit_minutes: Some(900),
        reason: Some("PartitionTimeLimit".to_owned()),
        ..QueuedJob::default()
    };
    let cpu = PartitionState {
        name: "cpu".to_owned(),
        is_default: true,
        max_time_minutes: Some(600),
        ..PartitionState::default()
    };
    let snapshot = Snapshot {
        taken_at: centre.portal.now(),
        associations: Some(vec![member("ada"), member("ben")].into()),
        partitions: Some(vec![cpu]),
        queue: Some(vec![stuck].into()),
        ..Snapshot::default()
    };
    snapshots::record(&centre.portal, &centre.admin, CLUSTER, snapshot).await.unwrap();
    let ada = centre.person("ada", &[]).await;
    (centre, ada)
}

async fn ask(centre: &Centre, actor: &Actor, text: &str) -> Result<Answer> {
    why::ask(&centre.portal, actor, Question { text: text.to_owned(), ..Question::default() }).await
}

#[sqlx::test(migrations = false)]
async fn a_job_is_found_wherever_it_is_by_those_who_may_see_it(db: PgPool) {
    let (centre, ada) = centre(db).await;
    centre.tell(job(1, 1).row(JobState::Timeout, 0, 60)).await;
    centre.tell(job(2, 10).hold(500)).await;
    centre.tell(job(3, 1).hold(10)).await;
    let first =
        async |id| ask(&centre, &ada, id).await.unwrap().explanation.findings.into_iter().next();

    assert_eq!(first("1").await.unwrap().cause, Cause::Timeout);
    assert!(first("job 2").await.unwrap().fix.starts_with("`--time=01:38:00` would fit now"));
    for text in [
        "slurm-1.out",
        "Submitted batch job 1",
        "$ sbatch a.sh\nSubmitted batch job 1 on cluster lab\n",
    ] {
        assert_eq!(first(text).await.unwrap().cause, Cause::Timeout, "{text}");
    }
    centre.tell(job(4, 1000).hold(500)).await;
    assert_eq!(
        first("4").await.unwrap().fix,
        "No time limit would have fitted. The project's lead can request more credit."
    );
    assert_eq!(first("3").await, None);
    let waiting = first("9").await.unwrap();
    assert_eq!(
        (&*waiting.message, waiting.never_starts),
        ("The job asks for 15 h; `cpu` allows 10 h.", true)
    );

    let stranger = centre.person("eve", &[]).await;
    for id in ["1", "2", "3", "9", "404"] {
        assert_eq!(code(ask(&centre, &stranger, id).await), "not_found");
    }
    let row = "9 cpu x ben PD 0:00 1 (PartitionTimeLimit)";
    assert!(!format!("{:?}", ask(&centre, &stranger, row).await.unwrap()).contains("15 h"));
    sqlx::query("update projects set private_jobs = true").execute(&centre.db).await.unwrap();
    assert_eq!(code(ask(&centre, &centre.person("ada", &[]).await, "9").await), "not_found");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_script_is_priced_against_the_balance(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let checked = async |options: &str| {
        let script = format!("#!/bin/sh\n#SBATCH {options}\n./run\n");
        check(&centre.portal, &ada, NewCheck { script, cluster: None }).await.unwrap()
    };
    let covered = checked("-n 4 -t 60").await;
    assert_eq!(covered.explanation.findings, []);
    assert_eq!(covered.costs[0].funding, Some(Funding::Covered { available_after: Minutes(760) }));

    for (options, severity, fitting) in [
        ("-n 40 -t 60", Severity::Error, "00:25:00"),
        ("-n 4 -t 60 -a 1-5", Severity::Warning, "00:50:00"),
    ] {
        let finding = checked(options).await.explanation.findings.remove(0);
        assert_eq!((finding.cause, finding.severity), (Cause::AllocationExhausted, severity));
        assert!(finding.fix.contains(fitting), "{}", finding.fix);
    }
    let both = checked("-n 10 -t 60\n#SBATCH hetjob\n#SBATCH -n 10 -t 60").await.costs;
    assert!(
        matches!(both[1].funding, Some(Funding::Short { available: Minutes(400), .. })),
        "{both:?}"
    );
    assert_eq!(checked("-t 2h").await.costs, []);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn repeated_failures_reach_their_owner_and_the_staff(db: PgPool) {
    let (centre, ada) = centre(db).await;
    for id in 1..=3 {
        centre.tell(job(id, 2).row(JobState::OutOfMemory, 0, 600)).await;
    }
    let own = habits::own(&centre.portal, &ada).await.unwrap();
    assert_eq!((own[0].kind, own[0].at_stake), (HabitKind::RepeatedFailure, Minutes(60)));
    assert_eq!(ask(&centre, &ada, "3").await.unwrap().habits, own);
    assert_eq!(habits::own(&centre.portal, &centre.person("ben", &[]).await).await.unwrap(), []);

    let all = overview::get(&centre.portal, &centre.admin).await.unwrap();
    assert_eq!(
        (all.causes[0].cause, all.causes[0].jobs, all.causes[0].cpu),
        (Cause::OutOfMemory, 3, Minutes(60))
    );
    assert_eq!((&*all.people[0].user, all.stuck[0].job), ("ada", 9));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_rule_of_the_centre_applies_until_it_is_removed(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let (portal, helper) = (&centre.portal, &centre.person("robin", &[Role::Helpdesk]).await);
    let rule = |phrase: &str| SiteRule {
        cause: Cause::DiskQuota,
        phrase: Some(phrase.to_owned()),
        message: Some("Scratch is full.".to_owned()),
        fix: "Tidy up.".to_owned(),
    };
    assert_eq!(code(rules::add(portal, helper, rule("* !")).await), "invalid_field");
    let id = rules::add(portal, helper, rule("fsguard: * blocked")).await.unwrap().id;

    let findings = async || {
        ask(&centre, &ada, "FSGUARD: user ada blocked").await.unwrap().explanation.findings
    };
    assert_eq!(findings().await[0].fix, "Tidy up.");
    rules::remove(portal, helper, id).await.unwrap();
    assert_eq!(findings().await, []);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn the_fix_for_a_refusal_is_what_its_hold_would_need_now(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let (portal, admin, astro) = (&centre.portal, &centre.admin, AllocationId(1));
    centre.tell(job(2, 10).hold(500)).await;
    let fix = async || ask(&centre, &ada, "2").await.unwrap().explanation.findings.remove(0).fix;
    assert!(fix().await.starts_with("`--time=01:40:00` would have fitted"));
    credit::grant(portal, admin, astro, &movement(4000)).await.unwrap();
    assert_eq!(fix().await, "There is enough for it now. Submit it again.");
    caps::set(portal, admin, astro, Some("ada"), Cap::of(Minutes(600))).await.unwrap();
    assert_eq!(
        fix().await,
        "`--time=01:00:00` would fit now. The project's lead can raise the cap."
    );
    assert!(is_accepted(&centre.tell(job(3, 10).hold(60)).await));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_refused_task_is_found_as_slurm_prints_it(db: PgPool) {
    let (centre, ada) = centre(db).await;
    for (mut report, label) in
        [(job(124, 1).completed(60), "123_1"), (job(127, 10).hold(500), "123_4")]
    {
        report.facts.details.label = Some(label.to_owned());
        centre.tell(report).await;
    }
    for id in ["123_4", "123", "127"] {
        let filter = refusals::Filter { job: Some(id.to_owned()), ..Default::default() };
        let found =
            refusals::list(&centre.portal, &ada, &filter, &Paging::default()).await.unwrap();
        assert_eq!(found.items[0].label, "123_4");
        let answer = ask(&centre, &ada, id).await.unwrap();
        assert_eq!(
            (answer.job.as_deref(), answer.explanation.findings[0].cause),
            (Some("123_4"), Cause::AllocationExhausted)
        );
    }
    assert_eq!(code(ask(&centre, &ada, "12").await), "not_found");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_script_is_priced_for_the_project_that_its_wckey_names(db: PgPool) {
    let (centre, _) = centre(db).await;
    centre.apply("wckey_accounts = ['astro']").await;
    centre.allocate("bio", 5).await;
    centre.allocate("chem", 5).await;
    centre.member("astro", "ada", false).await;
    let ada = centre.member("bio", "ada", false).await;
    for (wckey, payer, is_short) in [("Bio", "bio", true), ("chem", "astro", false)] {
        let script = format!("#!/bin/sh\n#SBATCH --time=10 --wckey={wckey}\nsrun ./model\n");
        let checked =
            check(&centre.portal, &ada, NewCheck { script, cluster: None }).await.unwrap();
        let cost = &checked.costs[0];
        assert_eq!(
            (cost.project.as_deref(), cost.funding.as_ref().unwrap().is_lacking()),
            (Some(payer), is_short)
        );
    }
}

#[sqlx::test(migrations = false)]
async fn a_jobs_output_names_the_cause_that_its_record_cannot(db: PgPool) {
    let (centre, ada) = centre(db).await;
    centre.tell(job(1, 1).row(JobState::Timeout, 0, 60)).await;
    centre.tell(job(2, 1).completed(60)).await;
    let with = async |id: &str, output: &str| {
        let question = Question { text: id.into(), output: Some(output.into()), cluster: None };
        why::ask(&centre.portal, &ada, question).await.unwrap().explanation
    };
    assert_eq!(
        with("1", "[rank3]: CUDA out of memory.").await.findings[0].cause,
        Cause::GpuOutOfMemory
    );
    assert_eq!(with("1", "step 1\nstep 2").await.findings[0].cause, Cause::Timeout);
    assert!(with("2", "step 1\nstep 2").await.summary.unwrap().starts_with("Nothing is wrong"));
    let hidden = with("2", "step 1\nValueError: the mesh is not convex").await;
    assert!(hidden.summary.unwrap().contains("unknown") && hidden.key_line.is_some());
}

#[sqlx::test(migrations = false)]
async fn out_of_gpu_memory_is_told_the_larger_gpus_and_their_price(db: PgPool) {
    use purser_domain::snapshot::Node;
    use purser_domain::weights::{BillingRule, Weights};

    let (centre, ada) = centre(db).await;
    let kinds = [("small", "v100", 1), ("large", "a100_80gb", 4)];
    let partitions = kinds.map(|(name, _, weight)| {
        let weights = Weights::parse(&format!("GRES/gpu={weight}"), BillingRule::Sum).unwrap();
        PartitionState { name: name.to_owned(), ..PartitionState::default() }
            .with_weights(Some(weights))
    });
    let nodes = kinds.map(|(name, model, _)| Node {
        name: name.to_owned(),
        partitions: vec![name.to_owned()],
        is_up: true,
        cpus: 32,
        gpus: 4,
        memory_mib: 256 * 1024,
        gres: [(format!("gpu:{model}"), 4)].into(),
        ..Node::default()
    });
    let snapshot = Snapshot {
        taken_at: centre.portal.now(),
        partitions: Some(partitions.into()),
        nodes: Some(nodes.to_vec().into()),
        ..Snapshot::default()
    };
    snapshots::record(&centre.portal, &centre.admin, CLUSTER, snapshot).await.unwrap();
    let facts = async |gib: &str| {
        let text = format!("CUDA out of memory. GPU 0 has a total capacity of {gib} GiB");
        ask(&centre, &ada, &text).await.unwrap().explanation.findings.remove(0).facts
    };
    assert_eq!(
        facts("15.77").await,
        [
            "`--partition=large --gres=gpu:a100_80gb:1` asks for a GPU with 80 GB, where each hour costs 4 GPU hours."
        ]
    );
    assert_eq!(
        facts("79.15").await,
        ["No GPU that you can ask for on lab is known to have more memory."]
    );
}
