//! The tree of organisations: where it comes from, its dated moves, its heads and its reports.

use purser_domain::OrganisationId;
use purser_ledger::organisations::edit::{self, NewOrganisation, Placement};
use purser_ledger::organisations::{self, sources};
use purser_ledger::projects;
use purser_office::reporting::usage::{self, Grouping, Question};
use purser_platform::Actor;
use purser_testing::*;
use sqlx::PgPool;

async fn add(centre: &Centre, name: &str, parent: Option<&str>) -> OrganisationId {
    let new = NewOrganisation { name: name.to_owned(), parent: parent.map(str::to_owned) };
    edit::add(&centre.portal, &centre.admin, &new).await.unwrap()
}

fn under(parent: &str, since: Option<i64>) -> Placement {
    Placement {
        parent: Some(parent.to_owned()),
        since: since.map(|number| day(number).date_naive()),
    }
}

async fn used(centre: &Centre, who: &Actor, by: Grouping, within: Option<&str>) -> String {
    let question = Question { by, organisation: within.map(str::to_owned), ..Question::default() };
    let groups = usage::report(&centre.portal, who, &question).await.unwrap().groups.into_iter();
    Vec::from_iter(
        groups.map(|group| format!("{} {}", group.name.unwrap_or("-".to_owned()), group.amount.0)),
    )
    .join(", ")
}

/// Science has Physics, with `astro`, and Biology, with `bio`. `loose` is in none.
async fn campus(db: PgPool) -> (Centre, OrganisationId) {
    let centre = Centre::new(db).await;
    for (id, account, on, billing) in
        [(1, "astro", 40, 100), (2, "astro", 50, 20), (3, "bio", 45, 7), (4, "loose", 45, 1)]
    {
        centre.tell(Job { account, start: day(on), ..job(id, billing) }.completed(60)).await;
    }
    add(&centre, "Science", None).await;
    add(&centre, "Arts", None).await;
    add(&centre, "Biology", Some("Science")).await;
    let physics = add(&centre, "Physics", Some("Science")).await;
    for (project, parent) in [("astro", "physics"), ("bio", "Biology")] {
        edit::move_project(&centre.portal, &centre.admin, project, &under(parent, None))
            .await
            .unwrap();
    }
    (centre, physics)
}

#[sqlx::test(migrations = false)]
async fn a_move_counts_from_its_day_even_within_a_month(db: PgPool) {
    let (centre, physics) = campus(db).await;
    let (portal, admin, by) = (&centre.portal, &centre.admin, Grouping::Organisation);
    assert_eq!(used(&centre, admin, by, None).await, "Science 127, - 1");
    assert_eq!(used(&centre, admin, by, Some("science")).await, "Physics 120, Biology 7");

    edit::move_project(portal, admin, "astro", &under("Biology", None)).await.unwrap();
    assert_eq!(used(&centre, admin, by, Some("Science")).await, "Physics 120, Biology 7");
    edit::move_organisation(portal, admin, physics, &under("Arts", Some(50))).await.unwrap();
    assert_eq!(used(&centre, admin, by, None).await, "Science 107, Arts 20, - 1");
    assert_eq!(used(&centre, admin, Grouping::Project, Some("Science")).await, "astro 100, bio 7");
    assert_eq!(used(&centre, admin, Grouping::User, Some("Arts")).await, "ada 20");
    assert_eq!(used(&centre, admin, by, Some("Nowhere")).await, "");
    assert_eq!(used(&centre, admin, Grouping::Project, Some("(none)")).await, "loose 1");
    assert_eq!(code(edit::remove(portal, admin, physics).await), "organisation_in_use");
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn no_move_makes_a_circle_on_any_day(db: PgPool) {
    let (centre, physics) = campus(db).await;
    let (portal, admin, arts) = (&centre.portal, &centre.admin, add(&centre, "Arts", None).await);
    edit::move_organisation(portal, admin, physics, &under("Arts", Some(50))).await.unwrap();
    for to in [under("Arts", None), under("Physics", Some(10)), under("Science", Some(101))] {
        assert_eq!(code(edit::move_organisation(portal, admin, arts, &to).await), "invalid_field");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_head_sees_what_lies_under_them_and_nothing_else(db: PgPool) {
    let (centre, physics) = campus(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    centre.person("dean", &[]).await;
    edit::set_head(portal, admin, physics, "dean", true).await.unwrap();
    let dean = &centre.person("dean", &[]).await;
    assert!(projects::get(portal, dean, "astro").await.is_ok());
    assert_eq!(code(projects::get(portal, dean, "bio").await), "not_found");
    assert_eq!(organisations::list(portal, dean).await.unwrap().len(), 1);
    assert_eq!(used(&centre, dean, Grouping::Project, Some("Science")).await, "astro 120");
    assert_eq!(code(edit::rename(portal, dean, physics, "Mine").await), "forbidden");

    edit::move_project(portal, admin, "astro", &under("Arts", Some(50))).await.unwrap();
    let dean = &centre.person("dean", &[]).await;
    assert_eq!(code(projects::get(portal, dean, "astro").await), "not_found");
    assert_eq!(used(&centre, dean, Grouping::Project, Some("Physics")).await, "astro 100");
    edit::set_head(portal, admin, physics, "dean", false).await.unwrap();
    assert_eq!(
        used(&centre, &centre.person("dean", &[]).await, Grouping::Project, Some("Physics")).await,
        ""
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn slurms_tree_is_followed_when_it_changes_and_a_move_by_hand_lasts(db: PgPool) {
    let centre = Centre::new(db).await;
    let (portal, admin) = (&centre.portal, &centre.admin);
    for (id, account) in [(1, "lab1"), (2, "lab2"), (3, "dept")] {
        centre.tell(Job { account, start: day(40), ..job(id, id) }.completed(60)).await;
    }
    let places = async || {
        let all = organisations::list(portal, admin).await.unwrap().into_iter();
        Vec::from_iter(all.map(|one| {
            format!("{}: {}", [one.path, vec![one.name]].concat().join("/"), one.projects.join(" "))
        }))
    };
    sources::follow_slurm(portal, None, &[("lab1", "root")]).await.unwrap();
    assert_eq!(places().await, [""; 0]);
    let mut tree = [("faculty", "root"), ("dept", "faculty"), ("lab1", "dept"), ("lab2", "dept")];
    sources::follow_slurm(portal, None, &tree).await.unwrap();
    assert_eq!(places().await, ["faculty: ", "faculty/dept: dept lab1 lab2"]);

    edit::move_project(portal, admin, "lab1", &under("faculty", None)).await.unwrap();
    tree[3].1 = "root";
    sources::follow_slurm(portal, None, &tree).await.unwrap();
    assert_eq!(places().await, ["faculty: lab1", "faculty/dept: dept"]);
    assert_eq!(used(&centre, admin, Grouping::Organisation, Some("faculty")).await, "dept 6");
    centre.finish().await;
}
