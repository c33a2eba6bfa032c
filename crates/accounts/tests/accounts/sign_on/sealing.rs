//! Secrets in the database, under a key.

use purser_office::mail_delivery;
use purser_office::operations::reseal::{Lost, require_desk_key, reseal};
use purser_platform::mail::outbox;
use purser_platform::settings;
use purser_platform::vault::Vault;
use purser_testing::relay::Relay;
use sqlx::PgPool;

use super::*;

#[sqlx::test(migrations = false)]
async fn a_waiting_link_is_sealed_follows_the_key_and_goes_with_its_letter(db: PgPool) {
    let centre = Centre::empty(db).await;
    let keys = ["1", "2"].map(|digit| Vault::with_key(&digit.repeat(64)).unwrap());
    let ([first, second], admin) =
        (keys.clone().map(|key| centre.portal.clone().with_vault(key)), &centre.admin);
    let relay = Relay::start(&first).await;
    settings::set(&first, admin, "mail", "on").await.unwrap();
    reseal(&first, admin, &[], Lost::Refuse).await.unwrap();
    let path = links::invite(&first, admin, "ada", "ada@example.edu").await.unwrap().path;
    let in_the_clear =
        format!("outbox o, outbox_links l where concat(o, l) like '%{}%'", &path[9..]);
    assert_eq!((centre.count("outbox_links").await, centre.count(&in_the_clear).await), (1, 0));

    mail_delivery::deliver(&second, &relay.mailer).await.unwrap();
    assert_eq!((relay.take().len(), centre.count("outbox where state = 'waiting'").await), (0, 1));
    assert_eq!(code(require_desk_key(&second).await), "wrong_secret_key");
    assert_eq!(code(reseal(&second, admin, &[], Lost::Refuse).await), "wrong_secret_key");
    assert_eq!(reseal(&second, admin, &[], Lost::SetAside).await.unwrap(), 1);
    assert_eq!(reseal(&second, admin, &keys[..1], Lost::Refuse).await.unwrap(), 0);
    outbox::retry(&second, admin).await.unwrap();
    mail_delivery::deliver(&second, &relay.mailer).await.unwrap();
    assert!(relay.take().concat().replace("=\n", "").contains(&path));
    assert_eq!(centre.count("outbox_links").await, 0);

    // As after a restore.
    links::invite(&second, admin, "bo", "bo@example.edu").await.unwrap();
    sqlx::query("delete from outbox_links").execute(&centre.db).await.unwrap();
    mail_delivery::deliver(&second, &relay.mailer).await.unwrap();
    assert_eq!((relay.take().len(), centre.count("outbox where state = 'dropped'").await), (0, 1));
    centre.finish().await;
}
