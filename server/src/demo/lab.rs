//! The demo's part of the policy lab: three experiments, which the background work then runs.

use anyhow::Result;
use chrono::{Days, Duration};
use purser_domain::lab::{Closure, NodeChange, Question};
use purser_service::paging::Paging;
use purser_service::{Portal, lab};

use super::cast::{CLUSTER, MANAGER, PARTITIONS, STANDARD};

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let manager = &super::actor(portal, MANAGER).await?;
    if !lab::list(portal, manager, &Paging::first(1)).await?.items.is_empty() {
        return Ok(());
    }
    let today = portal.now().date_naive();
    let last_two_weeks = |title: &str| Question {
        cluster: CLUSTER.to_owned(),
        title: Some(title.to_owned()),
        from: Some(today - Days::new(14)),
        to: Some(today - Days::new(1)),
        ..Question::default()
    };
    let starts_at =
        purser_domain::Calendar::UTC.midnight(today) - Duration::days(8) + Duration::hours(8);
    let maintenance = Closure {
        partition: None,
        nodes: None,
        starts_at,
        ends_at: starts_at + Duration::hours(10),
    };
    let rack = NodeChange { partition: PARTITIONS[STANDARD].name.to_owned(), change: 8 };
    for question in [
        Question { nodes: vec![rack], ..last_two_weeks("Eight more nodes") },
        Question { maintenance: vec![maintenance], ..last_two_weeks("A day of maintenance") },
        Question { policy: Some("fair-share".to_owned()), ..last_two_weeks("Fair share first") },
    ] {
        lab::create(portal, manager, &question).await?;
    }
    Ok(())
}
