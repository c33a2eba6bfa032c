//! Tokens, secrets and waiting mail from before they had scopes and seals.

use purser_accounts::tokens;
use purser_office::mail_delivery;
use purser_office::operations::reseal::{Lost, reseal};
use purser_platform::vault::{Purpose, Vault};
use purser_testing::relay::Relay;
use purser_testing::*;
use sqlx::PgPool;

#[sqlx::test(migrations = false)]
async fn tokens_keep_working_and_secrets_are_sealed_as_they_were(db: PgPool) {
    sqlx::migrate!("../../migrations").run_to(20, &db).await.unwrap();
    sqlx::raw_sql(include_str!("secrets.sql")).execute(&db).await.unwrap();
    let (centre, vault) = (Centre::empty(db).await, Vault::of([1; 32]));
    let portal = &centre.portal.clone().with_vault(vault.clone());
    reseal(portal, &centre.admin, &[], Lost::Refuse).await.unwrap();
    for table in ["settings", "desk_secrets", "outbox", "outbox_links"] {
        assert_eq!(
            centre.count(&format!("{table} t where t::text like '%hunter%'")).await,
            0,
            "{table}"
        );
    }
    let secret =
        sqlx::query_scalar::<_, String>("select secret from desk_secrets").fetch_one(&centre.db);
    assert_eq!(vault.try_open(Purpose::DeskSecret, &secret.await.unwrap()).unwrap(), "hunter2");

    let relay = Relay::start(portal).await;
    mail_delivery::deliver(portal, &relay.mailer).await.unwrap();
    let sent = relay.take().concat();
    for part in ["/welcome/hunter3", "<hunter4@", "help+hunter5@hpc.test", "/tickets/1"] {
        assert!(sent.contains(part), "{part}: {sent}");
    }
    assert_eq!(centre.count("sessions").await, 1);
    centre.set_clock(day(5000));
    assert_eq!(tokens::authenticate(portal, "purser_old").await.unwrap().name, "ada");
    centre.finish().await;
}
