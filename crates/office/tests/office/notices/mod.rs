//! Alerts, preferences and the outbox.

mod alerts;
mod post;
mod sending;

use purser_ledger::members::roster;
use purser_platform::Actor;
use purser_platform::notices::inbox::{Filter, Received};
use purser_platform::notices::{Topic, inbox};
use purser_platform::paging::Paging;
use purser_testing::*;
use sqlx::PgPool;

/// `astro`, led by Grace, with Ada and Bob. Each has a verified address.
struct Team {
    centre: Centre,
    grace: Actor,
    ada: Actor,
    bob: Actor,
}

impl Team {
    async fn new(db: PgPool) -> Self {
        let centre = Centre::new(db).await;
        let member = async |name| {
            let Centre { portal, admin, .. } = &centre;
            roster::add_member(portal, admin, "astro", name, name == "grace").await.unwrap();
            centre.person(name, &[]).await
        };
        let (grace, ada, bob) = (member("grace").await, member("ada").await, member("bob").await);
        let team = Self { centre, grace, ada, bob };
        team.sql("update users set email = name || '@example.org', email_verified = true").await;
        team
    }

    async fn sql(&self, statement: &'static str) {
        sqlx::query(statement).execute(&self.centre.db).await.unwrap();
    }

    async fn upkeep(&self) {
        purser_office::alerts::raise_and_post(&self.centre.portal).await.unwrap();
    }

    /// A job that the hook admits, and that costs this much.
    async fn spend(&self, id: i64, minutes: i64) {
        let job = Job { start: self.centre.portal.now(), ..job(id, minutes) };
        run_of(self.centre.tell(job.hold(1)).await);
        self.centre.tell(job.completed(60)).await;
        self.upkeep().await;
    }

    /// A job of a project that has no allocation for it.
    async fn be_refused(&self, id: i64, user: &'static str, account: &'static str) {
        refusal_of(self.centre.tell(Job { user, account, ..job(id, 1) }.hold(60)).await);
        self.upkeep().await;
    }

    /// Oldest first.
    async fn notices(&self, reader: &Actor, topic: Topic) -> Vec<Received> {
        let (filter, paging) = (Filter { topic: Some(topic), unread: false }, Paging::default());
        let page = inbox::list(&self.centre.portal, reader, &filter, &paging).await.unwrap();
        page.items.into_iter().rev().collect()
    }

    async fn told(&self, reader: &Actor, topic: Topic) -> Vec<String> {
        self.notices(reader, topic).await.into_iter().map(|notice| notice.subject).collect()
    }
}
