//! Made-up fields, grants and papers. The DOI prefix 10.5555 is kept for examples.

use anyhow::Result;
use chrono::{Datelike, Months};
use purser_service::Portal;
use purser_service::outputs::grants::{self, NewResearchGrant};
use purser_service::outputs::{self, publications};

use super::cast::MANAGER;

#[rustfmt::skip]
const FIELDS: [(&str, &[&str]); 4] = [
    ("Climate and Earth", &["climate", "glacier", "oceans", "seismic", "volcanoes", "rivers", "wind"]),
    ("Physics", &["galaxies", "quarks", "plasma", "pulsars", "comets", "qubits", "photonics", "turbulence"]),
    ("Chemistry", &["catalysis", "batteries", "alloys", "combustion", "proteins"]),
    ("Biology", &["genomes", "brains", "microbes", "epidemics"]),
];

/// Each paper's projects, authors and title.
const PAPERS: [(&[&str], &str, &str); 3] = [
    (&["climate", "glacier"], "Heron and Otter", "Imaginary summers over an invented ice sheet"),
    (&["climate"], "Otter", "Rain that never fell, at two kilometres' resolution"),
    (&["galaxies"], "Lynx and Magpie", "A thousand galaxies that do not exist"),
];

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let (manager, today) = (&super::actor(portal, MANAGER).await?, portal.today().await?);
    for (field, projects) in FIELDS {
        for project in projects {
            outputs::set_field(portal, manager, project, Some(field)).await?;
        }
    }
    for ((projects, authors, title), number) in PAPERS.into_iter().zip(1..) {
        let day = today - Months::new(2 * number);
        let entry = format!(
            "@article{{paper, author = {{{authors}}}, title = {{{title}}}, journal = {{Journal of Made-up Results}}, year = {}, month = {}, doi = {{10.5555/made-up.{number}}}}}",
            day.year(),
            day.month()
        );
        for project in projects {
            publications::add(portal, manager, project, &entry).await?;
        }
    }
    let starts_on = (today - Months::new(18)).with_day(1).unwrap_or(today);
    let grant = NewResearchGrant {
        funder: "Acorn Foundation".to_owned(),
        number: "AF-0001".to_owned(),
        starts_on,
        ends_on: starts_on + Months::new(36) - chrono::Days::new(1),
        currency: Some("EUR".to_owned()),
        amount: Some("480000".to_owned()),
    };
    Ok(grants::save(portal, manager, "climate", &grant).await?)
}
