//! Reads and changes the desk's settings.

use purser_platform::messages::acts;
use purser_platform::{Actor, Portal, Power, Result, journal};

use crate::access::Reader;
use crate::hours::{DeskSettings, SETTING};
use crate::ticket::Ticket;
use crate::work::Work;

pub async fn get(portal: &Portal, actor: &Actor) -> Result<DeskSettings> {
    Reader::staff(portal, actor).await?;
    DeskSettings::read(&mut *portal.db.acquire().await?).await
}

/// Saves the settings, and recomputes the due times of open tickets.
pub async fn set(portal: &Portal, actor: &Actor, settings: &DeskSettings) -> Result<()> {
    actor.require(Power::Administer)?;
    settings.check()?;
    let mut work = Work::begin(portal).await?;
    purser_platform::settings::write(&mut *work.tx, SETTING, &serde_json::to_string(settings)?)
        .await?;
    let open = sqlx::query_scalar!(
        "select id from tickets where state = 'open' order by id for no key update"
    );
    for id in open.fetch_all(&mut *work.tx).await? {
        Ticket::load(&mut work.tx, id).await?.save(&mut work.tx, settings).await?;
    }
    journal::record(&mut work.tx, work.now, actor, &acts::desk_settings_changed()).await?;
    work.commit().await
}
