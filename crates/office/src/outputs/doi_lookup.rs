//! Asks a service for the titles of papers that were listed by DOI alone, once an admin has named one.

use std::time::Duration;

use purser_platform::checks::{Checks, is_loopback};
use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal, paths, settings};
use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::citations::{Citation, tidied};

const SETTING: &str = "doi_service";
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: chrono::Duration = chrono::Duration::hours(6);
const MAX_REPLY_BYTES: u64 = 5 << 20;
const AT_A_TIME: i64 = 3;

pub async fn service(portal: &Portal, actor: &Actor) -> Result<Option<String>> {
    actor.require(Power::Administer)?;
    Ok(settings::get(portal, SETTING).await?.filter(|address| !address.is_empty()))
}

/// `None` turns looking up off.
pub async fn set_service(portal: &Portal, actor: &Actor, address: Option<&str>) -> Result<()> {
    actor.require(Power::Administer)?;
    let address = address.unwrap_or_default().trim().trim_end_matches('/');
    let is_fit = |url: Url| {
        (url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)))
            && url.password().is_none()
            && url.query().is_none()
    };
    Checks::default()
        .at_most("service", address, 500)
        .that(
            address.is_empty() || Url::parse(address).is_ok_and(is_fit),
            "service",
            "Enter an https address such as https://doi.org, or nothing",
        )
        .finish()?;
    let mut tx = portal.db.begin().await?;
    settings::write(&mut *tx, SETTING, address).await?;
    journal::record(
        &mut tx,
        portal.now(),
        actor,
        &acts::doi_service_set(if address.is_empty() { "none" } else { address }),
    )
    .await?;
    Ok(tx.commit().await?)
}

pub async fn look_up_some(portal: &Portal) -> Result<()> {
    let Some(service) = service(portal, &Actor::system()).await? else { return Ok(()) };
    let claim = sqlx::query!(
        r#"update publications set look_up_at = $2 where id in (
            select id from publications where look_up_at <= $1 order by look_up_at limit $3 for update skip locked)
        returning id, doi as "doi!""#,
        portal.now(),
        portal.now() + RETRY_DELAY,
        AT_A_TIME
    );
    for row in claim.fetch_all(&portal.db).await? {
        // Encoded whole, so that no DOI can lead to another path of the service.
        let address = format!("{service}/{}", paths::encoded(&row.doi));
        let found = match tokio::task::spawn_blocking(move || fetch(&address))
            .await
            .map_err(Error::internal)?
        {
            Ok(found) => found,
            Err(ureq::Error::StatusCode(404)) => Citation::default(),
            Err(error) => {
                tracing::warn!(
                    "{service} did not describe {}, and is asked again later: {error}",
                    row.doi
                );
                continue;
            }
        };
        let update = sqlx::query!(
            "update publications set look_up_at = null, title = coalesce(title, $2), authors = coalesce(authors, $3),
                venue = coalesce(venue, $4), year = coalesce(year, $5), month = case when year is null then $6 else month end
            where id = $1",
            row.id,
            found.title,
            found.authors,
            found.venue,
            found.year,
            found.month
        );
        update.execute(&portal.db).await?;
    }
    Ok(())
}

fn fetch(address: &str) -> Result<Citation, ureq::Error> {
    let is_local = Url::parse(address).is_ok_and(|url| is_loopback(&url));
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
        .https_only(!is_local)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    let request = ureq::Agent::from(config.build())
        .get(address)
        .header("accept", "application/vnd.citationstyles.csl+json");
    let body = request.call()?.into_body().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
    Ok(of_csl(&serde_json::from_slice(&body).map_err(std::io::Error::from)?))
}

/// Reads an item of the Citation Style Language.
fn of_csl(item: &Value) -> Citation {
    let text = |value: &Value| tidied(value.as_str().or(value[0].as_str())?);
    let names = item["author"].as_array().into_iter().flatten().map(|author| {
        Vec::from_iter(["family", "given", "literal"].iter().filter_map(|part| text(&author[part])))
            .join(", ")
    });
    let parts = item["issued"]["date-parts"][0].as_array().into_iter().flatten();
    let date =
        Vec::from_iter(parts.map(|part| text(part).unwrap_or_else(|| part.to_string()))).join("-");
    let (title, venue) = (text(&item["title"]), text(&item["container-title"]));
    Citation {
        title,
        venue,
        authors: tidied(&Vec::from_iter(names).join("; ")),
        ..Citation::default()
    }
    .dated(Some(&date))
}
