//! Users choose when each topic is mailed. The portal lists every notice regardless.

use std::collections::BTreeMap;

use purser_domain::text_enum;
use schemars::JsonSchema;
use serde::Serialize;

use super::Topic;
use crate::{Actor, Portal, Result, mail};

text_enum! {
    pub enum Delivery {
        AtOnce = "at_once",
        Daily = "daily",
        Never = "never",
    }
}

purser_domain::text_schema!(Delivery);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preferences {
    /// Where mail goes. Without a verified address there is none.
    pub address: Option<String>,
    /// Whether the portal sends mail at all.
    pub mail_is_on: bool,
    pub topics: BTreeMap<Topic, Delivery>,
}

pub async fn get(portal: &Portal, actor: &Actor) -> Result<Preferences> {
    let own = sqlx::query!(
        r#"select case when email_verified then email end as address,
            (select coalesce(jsonb_object_agg(topic, delivery), '{}') from notice_preferences
                where user_id = u.id) as "chosen!"
        from users u where id = $1"#,
        actor.id.0
    );
    let own = own.fetch_one(&portal.db).await?;
    let mut topics: BTreeMap<_, _> =
        Topic::ALL.iter().map(|&topic| (topic, Delivery::AtOnce)).collect();
    topics.append(&mut serde_json::from_value(own.chosen)?);
    topics.remove(&Topic::Account);
    Ok(Preferences { address: own.address, mail_is_on: mail::is_on(portal).await?, topics })
}

/// Topics that are left out stay as they are.
pub async fn set(portal: &Portal, actor: &Actor, topics: &BTreeMap<Topic, Delivery>) -> Result<()> {
    if topics.contains_key(&Topic::Account) {
        return Err(crate::Error::invalid(
            "topics",
            "Leave out account, which is always mailed at once",
        ));
    }
    let upsert = sqlx::query!(
        "insert into notice_preferences select $1, key, value from jsonb_each_text($2)
        on conflict (user_id, topic) do update set delivery = excluded.delivery",
        actor.id.0,
        serde_json::to_value(topics)?
    );
    upsert.execute(&portal.db).await?;
    Ok(())
}
