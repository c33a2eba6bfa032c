//! Two faculties with their departments, and two paying projects with closed bills.

use anyhow::Result;
use purser_domain::Month;
use purser_service::Portal;
use purser_service::billing::closing;
use purser_service::billing::payers::{self, CostCentre, PayerShare, Split};
use purser_service::organisations::edit::{self, NewOrganisation, Placement};

use super::cast::MANAGER;

/// Each department's faculty, its name and its projects.
#[rustfmt::skip]
const DEPARTMENTS: [(&str, &str, &[&str]); 5] = [
    ("Faculty of Science", "Earth Sciences", &["climate", "glacier", "oceans", "seismic", "volcanoes", "rivers"]),
    ("Faculty of Science", "Physics", &["galaxies", "quarks", "plasma", "pulsars", "comets", "qubits"]),
    ("Faculty of Science", "Life Sciences", &["proteins", "genomes", "brains", "microbes", "epidemics"]),
    ("Faculty of Engineering", "Energy and Flow", &["turbulence", "wind", "combustion", "traffic"]),
    ("Faculty of Engineering", "Materials", &["catalysis", "batteries", "alloys", "photonics"]),
];
const HEAD: &str = "walrus";
const COST_CENTRES: [(&str, &str); 2] =
    [("4711", "Made-up Turbines Ltd"), ("4712", "Imaginary Energy Fund")];

/// Safe to repeat.
pub async fn seed(portal: &Portal) -> Result<()> {
    let manager = &super::actor(portal, MANAGER).await?;
    for (faculty, department, projects) in DEPARTMENTS {
        let id =
            edit::add(portal, manager, &NewOrganisation { name: faculty.to_owned(), parent: None })
                .await?;
        edit::set_head(portal, manager, id, HEAD, faculty.ends_with("Engineering")).await?;
        edit::add(
            portal,
            manager,
            &NewOrganisation { name: department.to_owned(), parent: Some(faculty.to_owned()) },
        )
        .await?;
        for project in projects {
            edit::move_project(
                portal,
                manager,
                project,
                &Placement { parent: Some(department.to_owned()), since: None },
            )
            .await?;
        }
    }
    for (name, title) in COST_CENTRES {
        payers::save_cost_centre(
            portal,
            manager,
            &CostCentre { name: name.to_owned(), title: Some(title.to_owned()), email: None },
        )
        .await?;
    }
    let share = |index: usize, basis_points| PayerShare {
        cost_centre: COST_CENTRES[index].0.to_owned(),
        basis_points,
    };
    for (project, shares) in
        [("wind", vec![share(0, 6000), share(1, 4000)]), ("batteries", vec![share(1, 10_000)])]
    {
        payers::set(portal, manager, project, &Split { since: None, shares }).await?;
    }
    // Last month is left for the visitor to close.
    let first = first_month(portal).await?;
    for month in [first, first.next()] {
        closing::close(portal, manager, month).await?;
    }
    Ok(())
}

/// The month from which CPU time has a price.
pub async fn first_month(portal: &Portal) -> Result<Month> {
    Ok(Month::from(portal.today().await?).previous().previous().previous())
}
