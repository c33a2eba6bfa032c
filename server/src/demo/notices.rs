//! Addresses for the demo's people, and the warnings and refusals that its last days have brought.

use anyhow::Result;
use purser_service::accounts::people::PersonChange;
use purser_service::{Actor, Portal, alerts, staff};

use super::cast::PEOPLE;

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    for person in PEOPLE {
        let email = Some(format!("{}@example.org", person.user));
        let change = PersonChange { email, ..PersonChange::default() };
        staff::change(portal, &Actor::system(), person.user, &change).await?;
    }
    Ok(alerts::raise_and_post(portal).await?)
}
