//! Who reads what after a merge, its undoing, or a split.

use purser_desk::merges::TicketMerge;
use purser_desk::splits::TicketSplit;
use purser_desk::{merges, splits};
use purser_domain::ticket::TicketState;
use purser_ledger::members::roster;

use super::*;

impl Desk {
    pub(super) async fn merge(&self, id: i64, into: i64) -> Result<()> {
        merges::merge(&self.portal, &self.robin, id, &TicketMerge { into, join_readers: true })
            .await
    }

    pub(super) async fn split(&self, id: i64, messages: Vec<i64>, to: Option<&str>) -> Result<i64> {
        let split =
            TicketSplit { subject: "Apart".into(), messages, requester: to.map(Into::into) };
        splits::split(&self.portal, &self.robin, id, &split).await
    }

    /// The requester, all who asked, those in copy, and the project that it is shared with.
    async fn readers(&self, id: i64) -> String {
        let ticket = self.read(&self.robin, id).await;
        let project = ticket.summary.project.filter(|_| ticket.shared).unwrap_or_default();
        [ticket.summary.requester, ticket.askers.join(" "), ticket.copies.join(" "), project]
            .join("/")
    }
}

#[sqlx::test(migrations = false)]
async fn a_merge_keeps_every_reader_and_the_user_as_the_requester(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    let guests = desk.mail("kim@far.test", "\nHi").await.1;
    let shared = desk.ask(ada, json!({ "shared": true })).await;
    let review = merges::readers_after(portal, robin, shared, guests).await.unwrap();
    assert_eq!(review, ["ada", "kim@far.test", "the members of astro"]);
    desk.merge(shared, guests).await.unwrap();
    assert_eq!(desk.readers(guests).await, "ada/ada kim@far.test//astro");
    assert_eq!(desk.read(bob, shared).await.summary.id, guests);
    desk.merge(desk.ask(bob, json!({})).await, guests).await.unwrap();
    for name in ["ada", "bob", "kim@far.test"] {
        assert_eq!(desk.find(robin, json!({ "requester": name })).await, [guests]);
    }
    desk.change(robin, guests, json!({ "requester": "bob" })).await.unwrap();
    assert_eq!(desk.readers(guests).await, "bob/ada bob kim@far.test//astro");

    roster::add_member(portal, &desk.centre.admin, "bio", "cy", false).await.unwrap();
    let others = desk.ask(&desk.centre.person("cy", &[]).await, json!({ "shared": true })).await;
    assert_eq!(code(desk.merge(others, guests).await), "different_projects");
}

#[sqlx::test(migrations = false)]
async fn merges_are_undone_last_first_and_each_ticket_is_as_it_was(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, bob, robin, .. } = &desk;
    let kept = desk.ask(bob, json!({ "body": "pears" })).await;
    let new = json!({ "subject": "Orchard", "body": "apples", "shared": true, "copies": ["wren"] });
    let old = desk.ask(ada, new).await;
    let guests = desk.mail("kim@far.test", "\nfigs").await.1;
    desk.change(robin, old, json!({ "priority": "urgent", "add_tag": "fruit" })).await.unwrap();
    let triage = async |id| json!(desk.read(robin, id).await.summary.triage);
    let before = [triage(old).await, triage(kept).await];
    desk.merge(guests, old).await.unwrap();
    desk.merge(old, kept).await.unwrap();
    desk.say(ada, kept, "plums").await;
    desk.say(bob, kept, "limes").await;

    let undo = async |id| merges::undo(portal, robin, id).await;
    assert_eq!(code(merges::undo(portal, ada, old).await), "forbidden");
    assert_eq!([code(undo(guests).await), code(undo(kept).await)], ["cannot_unmerge"; 2]);
    assert_eq!(desk.read(robin, kept).await.last_merged, Some(old));
    undo(old).await.unwrap();
    assert_eq!(desk.bodies(ada, guests).await, ["apples", "figs", "plums"]);
    undo(guests).await.unwrap();
    assert_eq!(desk.readers(kept).await, "bob/bob//");
    assert_eq!(desk.readers(old).await, "ada/ada/wren/astro");
    assert_eq!(desk.readers(guests).await, "kim@far.test/kim@far.test//");
    assert_eq!(desk.bodies(bob, kept).await, ["pears", "limes"]);
    assert_eq!([triage(old).await, triage(kept).await], before);
    assert_eq!(desk.read(ada, old).await.summary.state, TicketState::Open);
    assert_eq!(desk.find(robin, json!({ "q": "apples" })).await, [old]);
    assert_eq!((desk.find(ada, json!({})).await, desk.unread(ada).await), (vec![old], vec![]));
    assert!(!json!(desk.read(bob, kept).await).to_string().contains("Orchard"));
}

#[sqlx::test(migrations = false)]
async fn a_split_belongs_to_its_writers_and_a_reader_can_be_removed(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { ada, bob, robin, .. } = &desk;
    let kept = desk.ask(bob, json!({ "shared": true, "copies": ["wren"] })).await;
    let part = desk.split(kept, vec![desk.say(bob, kept, "Also").await], None).await.unwrap();
    assert_eq!(desk.readers(part).await, "bob/bob/wren/astro");

    let old = desk.ask(ada, json!({})).await;
    let adas = desk.read(ada, old).await.seen;
    desk.merge(old, kept).await.unwrap();
    assert_eq!(desk.readers(desk.split(kept, vec![adas], None).await.unwrap()).await, "ada/ada//");
    let answer = desk.say(robin, kept, "For Ada").await;
    let chosen = desk.split(kept, vec![answer], Some("ada")).await.unwrap();
    assert_eq!(desk.readers(chosen).await, "ada/ada//");
    assert_eq!(code(merges::undo(&desk.portal, robin, old).await), "cannot_unmerge");

    let remove = async |by, name| desk.change(by, kept, json!({ "remove_reader": name })).await;
    assert_eq!(code(remove(ada, "bob").await), "forbidden");
    remove(robin, "bob").await.unwrap();
    assert_eq!(desk.readers(kept).await, "ada/ada/wren/astro");
    for name in ["ada", "bob"] {
        assert_eq!(code(remove(robin, name).await), "invalid_field");
    }
}
