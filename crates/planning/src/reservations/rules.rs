//! The centre's terms for reservations: notice, free cancellation and charging.

use chrono::Duration;
use purser_domain::amount::counted;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, journal, settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SETTING: &str = "reservation_rules";
const LONGEST_HOURS: i64 = 366 * 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReservationRules")]
pub struct Rules {
    /// From the request to the start, unless a manager waives it.
    pub notice_hours: i64,
    /// Cancelling is free until this long before a block starts.
    pub free_cancel_hours: i64,
    /// If not, the nodes are free and the jobs inside pay as usual.
    pub charges_whole_block: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { notice_hours: 7 * 24, free_cancel_hours: 4 * 24, charges_whole_block: true }
    }
}

impl Rules {
    pub fn notice(&self) -> Duration {
        Duration::hours(self.notice_hours)
    }
}

/// `7 days`, `36 hours`
pub fn in_words(hours: i64) -> String {
    if hours % 24 == 0 { counted(hours / 24, "day") } else { counted(hours, "hour") }
}

pub async fn get(portal: &Portal) -> Result<Rules> {
    let stored = settings::get(portal, SETTING).await?;
    Ok(stored.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default())
}

/// Changes the rules. Reservations that are already approved keep their terms.
pub async fn set(portal: &Portal, actor: &Actor, rules: Rules) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    Checks::default()
        .within("notice_hours", rules.notice_hours, 0..=LONGEST_HOURS)
        .within("free_cancel_hours", rules.free_cancel_hours, 0..=LONGEST_HOURS)
        .finish()?;
    settings::set(portal, &Actor::system(), SETTING, &serde_json::to_string(&rules)?).await?;
    let action = acts::reservation_rules_set(
        rules.notice_hours,
        rules.free_cancel_hours,
        if rules.charges_whole_block { acts::whole_block() } else { acts::only_jobs() },
    );
    journal::record(&mut *portal.db.acquire().await?, portal.now(), actor, &action).await
}
