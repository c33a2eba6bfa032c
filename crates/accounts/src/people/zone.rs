//! The time zone in which a person reads and enters times.

use chrono_tz::{TZ_VARIANTS, Tz};
use purser_platform::{Actor, Error, Portal, Result};

/// Sets the actor's time zone. `name` is an IANA name, in any letter case.
pub async fn choose(portal: &Portal, actor: &Actor, name: &str) -> Result<Tz> {
    let zone = TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name.trim()));
    let remedy = "Name a time zone by its region and city, such as Europe/Oslo, or UTC";
    let zone = zone.ok_or_else(|| Error::invalid("timezone", remedy))?;
    let update =
        sqlx::query!("update users set timezone = $2 where id = $1", actor.id.0, zone.name());
    update.execute(&portal.db).await?;
    Ok(zone)
}
