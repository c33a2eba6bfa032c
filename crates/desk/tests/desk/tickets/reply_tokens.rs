//! The secret that signs reply addresses.

use purser_desk::reply_tokens;
use purser_office::mail_delivery;
use purser_platform::settings;
use purser_platform::vault::Vault;
use purser_testing::relay::Relay;

use super::*;

#[sqlx::test(migrations = false)]
async fn passes_are_sealed_while_they_wait_and_end_with_their_secret(db: PgPool) {
    let mut desk = Desk::new(db).await;
    desk.portal = desk.portal.clone().with_vault(Vault::of([1; 32]));
    let (portal, admin) = (&desk.portal, &desk.centre.admin);
    let relay = Relay::start(portal).await;
    settings::set(portal, admin, "mail", "on").await.unwrap();
    let id = desk.ask(&desk.ada, json!({})).await;
    desk.say(&desk.robin, id, "Which job?").await;
    let clear = "outbox where conversation::text ~ 't1u[0-9]+k'";
    assert_eq!(
        (
            desk.centre.count(clear).await,
            desk.centre.count("desk_secrets where secret like 'sealed:%'").await
        ),
        (0, 1)
    );

    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let sent = relay.take().pop().unwrap();
    let address = sent.lines().find_map(|line| line.strip_prefix("Reply-To: ")).unwrap();
    let is_trusted = async |words| {
        let (_, ticket) = desk.mail("ada@example.org", format!("To: {address}\n\n{words}")).await;
        desk.read(&desk.robin, ticket).await.messages.pop().unwrap().confirmed
    };
    assert!(is_trusted("Job 7").await);
    reply_tokens::replace_secret(portal, admin).await.unwrap();
    assert!(!is_trusted("Job 8").await);
    desk.centre.finish().await;
}
