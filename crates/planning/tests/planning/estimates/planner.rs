//! Tests the planner without history, so every job runs to its limit.

use purser_domain::Minutes;
use purser_domain::estimate::Verdict;
use purser_domain::plan::Funding;
use purser_domain::weights::{BillingRule, Weights};
use purser_planning::estimates::queued;
use purser_platform::paging::Paging;

use super::*;

#[sqlx::test(migrations = false)]
async fn an_estimate_has_its_cost_its_wait_and_what_would_be_sooner(db: PgPool) {
    let (centre, ada) = centre(db).await;
    send(&centre, queue(vec![running(1, 2, 60), waiting(2, 4, 120)])).await;

    let answer = ask(&centre, &ada, "-n 8 --time=90 --deadline=now+4hours").await;
    assert_eq!(
        (answer.cost, answer.funding),
        (Minutes(720), Some(Funding::Covered { available_after: Minutes(999_280) }))
    );
    assert_eq!(
        (answer.timing.wait_seconds.unwrap().p50, answer.timing.end.unwrap().p50),
        (3 * HOUR, after(4 * HOUR + 1800))
    );
    assert_eq!(
        (answer.deadline_chance_percent, answer.basis.learned_from, answer.basis.is_stale),
        (Some(0), 0, false)
    );
    assert_eq!(
        answer.gaps.iter().map(|gap| (gap.nodes, gap.minutes)).collect::<Vec<_>>(),
        [(2, Some(58))]
    );
    let offers: Vec<_> = answer
        .alternatives
        .iter()
        .map(|offer| (offer.directives.join(" "), offer.sooner_seconds))
        .collect();
    let wider = "#SBATCH --ntasks=16 #SBATCH --time=00:45:00".to_owned();
    assert_eq!(
        offers,
        [(wider, 3 * HOUR + 2700), ("#SBATCH --partition=big".to_owned(), 3 * HOUR)]
    );
    assert_eq!(answer.chart.time_limits_minutes, [22, 45, 90, 180, 360]);
    let waits = |row: usize| {
        answer.chart.sizes[row]
            .wait_seconds
            .iter()
            .map(|wait| wait.unwrap() / HOUR)
            .collect::<Vec<_>>()
    };
    assert_eq!((waits(2), waits(4)), (vec![0, 0, 3, 3, 3], vec![3; 5]));

    let script = Some(
        "#!/bin/bash\n#SBATCH -N 2 --ntasks-per-node=8\n#SBATCH --time=9:00:00\n./run".to_owned(),
    );
    let answer = estimate(
        &centre.portal,
        &ada,
        &Question { script, ..question("-t 50 --deadline=now+1hour") },
    )
    .await
    .unwrap();
    assert_eq!(
        (answer.cost, answer.timing.verdict, answer.deadline_chance_percent),
        (Minutes(800), Verdict::AtOnce, Some(99))
    );
    assert_eq!(
        ask(&centre, &ada, "-t 5 --begin=now+5hours").await.timing.start.unwrap().p10,
        after(5 * HOUR)
    );

    let choosy = ask(&centre, &ada, "-t 5 --nodelist=n0").await.timing;
    assert!(
        choosy.verdict == Verdict::MayWait && choosy.reasons.concat().contains("particular nodes")
    );

    centre.set_clock(after(600));
    let answer = ask(&centre, &ada, "-t 5").await;
    assert_eq!((answer.basis.is_stale, answer.timing.verdict), (true, Verdict::MayWait));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_job_that_cannot_run_is_told_why_and_a_bad_question_how(db: PgPool) {
    let (centre, ada) = centre(db).await;
    for (arguments, cause) in [("-N 5 -t 10", "nodes"), ("-t 2-0", "time")] {
        let timing = ask(&centre, &ada, arguments).await.timing;
        assert_eq!((timing.verdict, timing.wait_seconds), (Verdict::Never, None));
        assert!(timing.reasons.concat().contains(cause), "{timing:?}");
    }
    for (arguments, words) in [
        ("--tmie=5", "no option"),
        ("-p moon", "cpu, big"),
        ("--begin=soon", "--begin"),
        ("-t x", "--time"),
        ("-A bio", "no such project"),
        ("-M moon", "clusters, as with -M: lab"),
    ] {
        let error =
            estimate(&centre.portal, &ada, &question(arguments)).await.unwrap_err().to_string();
        assert!(error.contains(words), "{arguments}: {error}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn other_projects_jobs_are_only_load(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let own =
        QueuedJob { user: "ada".to_owned(), account: "astro".to_owned(), ..waiting(3, 4, 60) };
    send(
        &centre,
        queue(vec![
            running(777_001, 4, 60),
            QueuedJob { priority: Some(9), ..waiting(777_002, 4, 120) },
            own,
        ]),
    )
    .await;
    let (filter, paging) = (queued::Filter::default(), Paging::default());
    let seen = queued::waiting(&centre.portal, &ada, CLUSTER, &filter, &paging).await.unwrap();
    let [job] = &seen.jobs.items[..] else { panic!("{seen:?}") };
    assert_eq!((job.job, job.timing.start.unwrap().p50), (3, after(3 * HOUR)));
    let told = format!("{seen:?} {:?}", ask(&centre, &ada, "-t 10").await);
    assert!(
        told.contains("1 waiting job") && !told.contains("77700") && !told.contains("bio"),
        "{told}"
    );

    let after_job =
        async |id: i64| ask(&centre, &ada, &format!("-p big -t 10 -d afterok:{id}")).await.timing;
    assert_eq!(after_job(3).await.wait_seconds.unwrap().p50, 4 * HOUR);
    assert_eq!(after_job(777_002).await, after_job(999).await, "as if there were no such job");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_quote_has_the_exact_weights_and_is_a_range_where_the_nodes_decide(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let weighed = async |list: &str, hour| {
        centre.set_clock(after(hour * HOUR));
        let partition = PartitionState {
            name: "cpu".to_owned(),
            is_default: true,
            ..PartitionState::default()
        };
        let partitions = vec![partition.with_weights(Weights::parse(list, BillingRule::Sum).ok())];
        let node = |index| Node {
            name: format!("n{index}"),
            cpus: 128,
            ..queue(Vec::new()).nodes()[0].clone()
        };
        let nodes = Some((0..50).map(node).collect());
        send(&centre, Snapshot { partitions: Some(partitions), nodes, ..queue(Vec::new()) }).await;
    };
    weighed("CPU=0.0078125", 1).await;
    let answer = ask(&centre, &ada, "-n 6400 -t 600 --image=site/torch:1").await;
    assert_eq!((answer.cost, answer.range), (Minutes(30_000), None));

    weighed("Node=1", 2).await;
    assert_eq!(ask(&centre, &ada, "-N 3 -t 10").await.cost, Minutes(30));
    let spread = ask(&centre, &ada, "-n 4 -t 10").await;
    let range = spread.range.unwrap();
    assert_eq!([range.least_cost, spread.cost, range.most_cost].map(|cost| cost.0), [10, 10, 40]);
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn an_array_is_priced_and_judged_whole(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let answer = ask(&centre, &ada, "-n 8 -t 600 --array=0-999").await;
    assert_eq!((answer.job.tasks, answer.cost), (1000, Minutes(4_800_000)));
    assert!(
        matches!(answer.funding, Some(Funding::Short { longest_limit_minutes: Some(125), .. })),
        "{answer:?}"
    );
    let answer = ask(&centre, &ada, "-n 8 -t 125 --array=0-999").await;
    assert_eq!(answer.funding, Some(Funding::Covered { available_after: Minutes::ZERO }));

    let long = question(&format!("-t 5 --exclude={}", "n1,".repeat(30_000)));
    assert!(
        estimate(&centre.portal, &ada, &long).await.unwrap_err().to_string().contains("64 KiB")
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn partitions_of_other_accounts_do_not_crowd_out_one_that_is_open(db: PgPool) {
    let (centre, ada) = centre(db).await;
    let names = (0..14).map(|number| format!("condo{number:02}")).chain(["open".to_owned()]);
    let partition = |name: String| {
        let owner = name.starts_with("condo").then(|| ("AllowAccounts".into(), "bio".into()));
        PartitionState { name, properties: owner.into_iter().collect(), ..Default::default() }
    };
    let partitions = names.clone().chain(["cpu".to_owned()]).map(partition).collect();
    let mut snapshot = Snapshot { partitions: Some(partitions), ..queue(vec![running(1, 4, 60)]) };
    let idle = snapshot.nodes.iter_mut().flatten().skip(4);
    idle.for_each(|node| node.partitions = names.clone().collect());
    send(&centre, snapshot).await;

    let offers = ask(&centre, &ada, "-p cpu -t 30").await.alternatives;
    let offers: Vec<_> = offers.iter().map(|offer| &offer.job.partition).collect();
    assert_eq!(offers, ["open"]);
    centre.finish().await;
}
