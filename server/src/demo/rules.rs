//! Puts one project on quarters, with a checkpoint that is near, and one on a ladder, and prices CPU time.

use anyhow::Result;
use chrono::Days;
use purser_service::Portal;
use purser_service::rules::{self, NewRules};

use super::{actor, cast};

pub async fn seed(portal: &Portal) -> Result<()> {
    let checkpoint = portal.today().await? + Days::new(20);
    let priced_since = super::bills::first_month(portal).await?.first_day();
    let text = format!(
        r#"outputs = true

# All other projects may spend their award at any time, and stop at zero.

[[schedule]]
name = "Quarters"
account = ["volcanoes"]
every = "quarter"
unused = "stays"

[[schedule.checkpoint]]
by = {checkpoint}
floor = "60%"
cut = "50%"

[[ladder]]
name = "Run on at low priority"
account = ["combustion"]

[[ladder.step]]
at = "75%"
qos = "{}"

[[ladder.step]]
at = "125%"
jobs = "refuse"

[[price]]
unit = "cpu"
currency = "EUR"
per_unit = "0.012"
since = {priced_since}
"#,
        cast::SCAVENGER.0
    );
    rules::apply(
        portal,
        &actor(portal, cast::MANAGER).await?,
        &NewRules { text, ..NewRules::default() },
    )
    .await?;
    Ok(())
}
