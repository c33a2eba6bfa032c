//! Requests for credit, and deciding them.

mod asking;
mod deciding;
mod kinds;
mod outage;

use purser_domain::request::RequestKind;
use purser_domain::{AllocationId, Minutes, RequestId, Role};
use purser_ledger::members::roster;
use purser_ledger::projects;
use purser_office::requests::ask::NewRequest;
use purser_office::requests::decide::Approval;
use purser_office::requests::{Terms, ask, decide, read};
use purser_platform::{Actor, Result};
use purser_testing::*;
use sqlx::PgPool;

/// Ada leads `astro`, which has 6,000 minutes of research for days 0 to 365. Max is a manager.
struct Office {
    centre: Centre,
    astro: AllocationId,
    ada: Actor,
    max: Actor,
}

impl Office {
    async fn new(db: PgPool) -> Self {
        let centre = Centre::new(db).await;
        let astro = centre.allocate("astro", 6000).await;
        roster::add_member(&centre.portal, &centre.admin, "astro", "ada", true).await.unwrap();
        let (ada, max) =
            (centre.person("ada", &[]).await, centre.person("max", &[Role::Manager]).await);
        Self { centre, astro, ada, max }
    }

    async fn ask_as(&self, actor: &Actor, kind: RequestKind, terms: Terms) -> Result<RequestId> {
        ask::create(
            &self.centre.portal,
            actor,
            &NewRequest { kind, terms, draft: false, retry_key: None },
        )
        .await
    }

    async fn ask(&self, kind: RequestKind, terms: Terms) -> Result<RequestId> {
        self.ask_as(&self.ada, kind, terms).await
    }

    async fn approve(&self, id: RequestId) -> Result<Vec<AllocationId>> {
        decide::approve(&self.centre.portal, &self.max, id, &Approval::default()).await?;
        Ok(self.request(id).await.allocations)
    }

    async fn granted(&self, kind: RequestKind, terms: Terms) -> Vec<AllocationId> {
        self.approve(self.ask(kind, terms).await.unwrap()).await.unwrap()
    }

    async fn request(&self, id: RequestId) -> read::Request {
        read::get(&self.centre.portal, &self.max, id).await.unwrap()
    }

    async fn supplement(&self, minutes: i64) -> RequestId {
        self.ask(RequestKind::Supplement, more(self.astro, minutes)).await.unwrap()
    }
}

fn about(allocation: AllocationId) -> Terms {
    Terms { allocation: Some(allocation), justification: "Science".to_owned(), ..Terms::default() }
}

fn more(allocation: AllocationId, minutes: i64) -> Terms {
    Terms { amount: Some(Minutes(minutes)), ..about(allocation) }
}

/// For days 100 to 465, with the default storage.
fn project(name: &str, category: &str, cpu_hours: i64) -> Terms {
    Terms {
        project: Some(name.to_owned()),
        title: Some("A title".to_owned()),
        category: Some(category.to_owned()),
        cpu: Some(Minutes::from_hours(cpu_hours)),
        justification: "Science".to_owned(),
        ..Terms::default()
    }
}
