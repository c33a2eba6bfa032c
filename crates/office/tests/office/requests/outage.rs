use chrono::Duration;
use purser_domain::JobState;
use purser_ledger::ledger::outage::Outage;
use purser_ledger::ledger::{factors, outage};

use super::*;

#[sqlx::test(migrations = false)]
async fn an_outage_refunds_once_what_ran_during_it_and_did_not_complete(db: PgPool) {
    let Office { centre, astro, max, .. } = Office::new(db).await;
    let at = |minutes| day(100) + Duration::minutes(minutes);
    for (id, start, minutes, state, partition) in [
        (1, 0, 59, JobState::Failed, "cpu"),
        (2, 0, 70, JobState::Failed, "cpu"),
        (3, 90, 200, JobState::Timeout, "cpu"),
        (4, 0, 100, JobState::Completed, "cpu"),
        (5, 120, 10, JobState::Failed, "cpu"),
        (6, 0, 80, JobState::Failed, "big"),
    ] {
        centre
            .tell(Job { start: at(start), partition, ..job(id, 1) }.row(state, 0, minutes * 60))
            .await;
    }
    centre.tell(job(7, 1).hold(500)).await;
    let (cluster, partition, reason) =
        (CLUSTER.to_owned(), Some("cpu".to_owned()), "Power cut".to_owned());
    let mut outage = Outage {
        cluster,
        partition,
        starts_at: at(60),
        ends_at: at(120),
        completed_too: false,
        reason,
    };

    let preview = outage::preview(&centre.portal, &max, &outage).await.unwrap();
    assert_eq!(
        (preview.jobs(), preview.projects[0].amount, preview.still_running),
        (2, Minutes(270), 1)
    );
    assert_eq!(centre.figures(astro).await, [6000, 500, 519]);
    let (first, second) = tokio::join!(
        outage::refund(&centre.portal, &max, &outage),
        outage::refund(&centre.portal, &max, &outage)
    );
    assert_eq!(first.unwrap().jobs() + second.unwrap().jobs(), 2);
    assert_eq!(centre.figures(astro).await, [6000, 500, 249]);

    (outage.partition, outage.completed_too) = (None, true);
    assert_eq!(
        outage::refund(&centre.portal, &max, &outage).await.unwrap().total(&Default::default()),
        "3 hours of CPU"
    );

    let told = centre.messages("select subject from notices where key like 'outage:%'").await;
    assert!(told.contains(&"Refunded 3 hours of CPU to astro".to_owned()), "{told:?}");

    // A later repricing charges none of it again, and its preview says so.
    let dearer = serde_json::json!({"cluster": CLUSTER, "subject": "partition", "name": "cpu", "factor": 2000, "valid_from": day(99)});
    let dearer = serde_json::from_value(dearer).unwrap();
    let preview = factors::preview(&centre.portal, &max, &dearer).await.unwrap();
    factors::set(&centre.portal, &centre.admin, &dearer, true).await.unwrap();
    assert_eq!(
        (preview.runs, preview.after, centre.figures(astro).await[2]),
        (2, Minutes(138), 138)
    );
    centre.finish().await;
}
