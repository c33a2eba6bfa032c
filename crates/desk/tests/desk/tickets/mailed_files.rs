//! A mailed file belongs to its sender, just as an uploaded one does.

use futures_util::TryStreamExt;
use purser_office::privacy::export::export;
use purser_office::privacy::pseudonyms::pseudonymise;

use super::*;

fn with_file(headers: &str, name: &str) -> String {
    format!(
        "{headers}Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee {name}\n\
        --b\nContent-Disposition: attachment; filename={name}\n\nA log\n--b--\n"
    )
}

#[sqlx::test(migrations = false)]
async fn they_are_exported_and_deleted_with_their_sender(db: PgPool) {
    let desk = Desk::new(db).await;
    let Desk { portal, ada, robin, .. } = &desk;
    let id = desk.ask(ada, json!({ "copies": ["bob"] })).await;
    let [address, _] = desk.last_headers().await;
    desk.mail("bob@example.org", with_file(&format!("To: {address}\n"), "reply")).await;
    desk.mail("bob@example.org", with_file("", "first")).await;
    let private =
        desk.mail("bob@home.test", with_file("Message-ID: <1@home.test>\n", "filed")).await.1;
    desk.change(robin, private, json!({ "requester": "bob" })).await.unwrap();
    desk.mail("bob@home.test", with_file("References: <1@home.test>\n", "later")).await;
    desk.mail("ada@example.org", with_file("", "adas")).await;

    let admin = &desk.centre.admin;
    let text: String = export(portal, admin, "bob").await.unwrap().try_collect().await.unwrap();
    let all: Value = serde_json::from_str(&text).unwrap();
    let files = all["attachments"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(files.map(|file| file["name"].as_str().unwrap()));
    names.sort_unstable();
    assert_eq!(names, ["filed", "first", "later", "reply"]);

    desk.edit("bob", json!({ "retired": true })).await;
    let request = from_value(json!({ "confirm": "bob" })).unwrap();
    pseudonymise(portal, admin, "bob", &request).await.unwrap();
    assert!(desk.read(ada, id).await.messages[1].attachments.is_empty());
    assert_eq!(desk.centre.count("ticket_files").await, 1);
}
