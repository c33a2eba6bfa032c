//! Exports, pseudonyms and the retention of tickets.

mod export;
mod pseudonyms;
mod retention;

use purser_desk::{conversation, files, open};
use purser_domain::Role;
use purser_office::staff;
use purser_platform::upload::Upload;
use purser_platform::{Actor, Result};
use purser_testing::*;
use serde_json::{Value, from_value, json};
use sqlx::PgPool;

trait Describing {
    async fn describe(&self, name: &str, change: Value);
    async fn ticket_of(&self, who: &Actor, body: &str) -> i64;
    async fn answer(&self, who: &Actor, ticket: i64, message: Value);
    async fn texts(&self, query: &'static str) -> Vec<String>;
}

impl Describing for Centre {
    async fn describe(&self, name: &str, change: Value) {
        staff::change(&self.portal, &self.admin, name, &from_value(change).unwrap()).await.unwrap();
    }

    /// Opens a ticket with one attachment.
    async fn ticket_of(&self, who: &Actor, body: &str) -> i64 {
        let file = Upload { name: "job.log".to_owned(), content: b"killed".to_vec() };
        let file = files::upload(&self.portal, who, None, &file).await.unwrap();
        let new = json!({ "subject": "It fails", "body": body, "attachments": [file.id] });
        open::open(&self.portal, who, &from_value(new).unwrap()).await.unwrap()
    }

    async fn answer(&self, who: &Actor, ticket: i64, message: Value) {
        conversation::reply(&self.portal, who, ticket, &from_value(message).unwrap())
            .await
            .unwrap();
    }

    async fn texts(&self, query: &'static str) -> Vec<String> {
        sqlx::query_scalar(query).fetch_all(&self.db).await.unwrap()
    }
}
