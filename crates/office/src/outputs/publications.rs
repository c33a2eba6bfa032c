//! The papers that projects list.

use std::collections::{BTreeMap, HashMap};

use chrono::{Datelike, NaiveDate};
use purser_domain::ProjectId;
use purser_ledger::projects;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Result, journal, turns};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use super::citations::{self, Citation};

const MAX_PASTED_CHARS: usize = 500_000;
const MAX_OF_A_PROJECT: usize = 2000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Publication {
    pub id: i32,
    pub projects: Vec<String>,
    #[serde(flatten)]
    pub citation: Citation,
    pub listed_on: NaiveDate,
}

impl Publication {
    /// The day on which reports count it. Without a month, that is the day it was listed, or the
    /// middle of its year if it was listed in another.
    pub fn counts_on(&self) -> NaiveDate {
        let Citation { year, month, .. } = self.citation;
        let month = month.or((year != Some(self.listed_on.year())).then_some(7));
        year.zip(month)
            .and_then(|(year, month)| NaiveDate::from_ymd_opt(year, month as u32, 1))
            .unwrap_or(self.listed_on)
    }
}

/// Finds a paper among those seen: by its DOI, or by its title unless the two have different DOIs or
/// lie years apart. One year is allowed, for a paper that is online before it is printed.
#[derive(Default)]
struct Index {
    by_doi: HashMap<String, usize>,
    by_title: HashMap<String, BTreeMap<Option<i32>, (usize, bool)>>,
}

impl Index {
    fn find(&self, citation: &Citation) -> Option<usize> {
        let by_title = || {
            let is_near = |year: Option<i32>| {
                year.zip(citation.year).is_none_or(|(one, other)| one.abs_diff(other) <= 1)
            };
            let mut namesakes = self.by_title.get(&citation.title_key()?)?.iter().rev();
            namesakes
                .find(|(year, (_, has_doi))| {
                    is_near(**year) && !(*has_doi && citation.doi.is_some())
                })
                .map(|found| found.1.0)
        };
        citation.doi.as_ref().and_then(|doi| self.by_doi.get(doi).copied()).or_else(by_title)
    }

    fn add(&mut self, citation: &Citation, place: usize) {
        self.by_doi.extend(citation.doi.clone().map(|doi| (doi, place)));
        if let Some(key) = citation.title_key() {
            let namesakes = self.by_title.entry(key).or_default();
            namesakes.retain(|_, known| known.0 != place);
            namesakes.insert(citation.year, (place, citation.doi.is_some()));
        }
    }
}

/// Newest first. `None` reads those of all projects.
pub(crate) async fn read(
    db: &mut PgConnection,
    project: Option<ProjectId>,
) -> Result<Vec<Publication>> {
    let rows = sqlx::query!(
        "select b.id, name, doi, b.title, authors, venue, year, month, listed_on
        from publications b join projects p on p.id = project_id where $1::int is null or p.id = $1 order by b.id",
        project as _
    );
    let mut all = Vec::from_iter(rows.fetch_all(db).await?.into_iter().map(|row| Publication {
        id: row.id,
        projects: vec![row.name],
        listed_on: row.listed_on,
        citation: Citation {
            doi: row.doi,
            title: row.title,
            authors: row.authors,
            venue: row.venue,
            year: row.year,
            month: row.month,
        },
    }));
    all.sort_by_key(|paper| std::cmp::Reverse(paper.counts_on()));
    Ok(all)
}

/// Joins the listings of each paper, so that it counts once.
pub(crate) fn distinct(mut all: Vec<Publication>) -> Vec<Publication> {
    // Those with both a DOI and a title first, since they link the listings that have only one.
    all.sort_by_key(|paper| {
        (paper.citation.doi.is_none(), paper.citation.title.is_none(), paper.id)
    });
    let (mut index, mut papers) = (Index::default(), Vec::<Publication>::new());
    for paper in all {
        let place = index.find(&paper.citation).unwrap_or(papers.len());
        index.add(
            &Citation {
                doi: paper.citation.doi.clone().or_else(|| papers.get(place)?.citation.doi.clone()),
                year: papers
                    .get(place)
                    .and_then(|known| known.citation.year)
                    .or(paper.citation.year),
                ..paper.citation.clone()
            },
            place,
        );
        match papers.get_mut(place) {
            Some(known) => {
                known.citation.fill_from(&paper.citation);
                known.listed_on = known.listed_on.min(paper.listed_on);
                known.projects.extend(paper.projects);
                known.projects.sort();
                known.projects.dedup();
            }
            None => papers.push(paper),
        }
    }
    papers.sort_by_key(|paper| std::cmp::Reverse(paper.counts_on()));
    papers
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "PublicationsListed")]
pub struct Listed {
    pub added: i64,
    /// Those that the project had already. They gain what they lacked.
    pub known: i64,
}

/// Any member can list papers. A paste with a mistake is refused whole.
pub async fn add(portal: &Portal, actor: &Actor, project: &str, pasted: &str) -> Result<Listed> {
    let project = projects::get(portal, actor, project).await?;
    if !(actor.manages(project.id)
        || actor.visible_projects(true).is_some_and(|own| own.contains(&project.id)))
    {
        return Err(Error::Forbidden(
            "Only the project's members or a manager can list its publications.",
        ));
    }
    Checks::default().at_most("text", pasted, MAX_PASTED_CHARS).finish()?;
    let (turn, text) = (turns::for_questions(portal, actor).await?, pasted.to_owned());
    let pasted = turn
        .run(move || citations::parse(&text))
        .await?
        .map_err(|remedy| Error::invalid("text", remedy))?;
    let (today, mut tx) = (portal.today().await?, portal.db.begin().await?);
    sqlx::query!("select from pg_advisory_xact_lock(hashtext('publications'), $1)", project.id.0)
        .execute(&mut *tx)
        .await?;
    let mut papers = Vec::from_iter(
        read(&mut tx, Some(project.id))
            .await?
            .into_iter()
            .map(|paper| (Some(paper.id), paper.citation, false)),
    );
    let (mut index, mut listed) = (Index::default(), Listed::default());
    papers.iter().enumerate().for_each(|(place, paper)| index.add(&paper.1, place));
    for citation in pasted {
        let place = index.find(&citation).unwrap_or(papers.len());
        *if place == papers.len() { &mut listed.added } else { &mut listed.known } += 1;
        papers.extend((place == papers.len()).then(|| (None, Citation::default(), true)));
        papers[place].1.fill_from(&citation);
        papers[place].2 = true;
        index.add(&papers[place].1, place);
    }
    Checks::default()
        .that(
            papers.len() <= MAX_OF_A_PROJECT,
            "text",
            format!("A project lists at most {MAX_OF_A_PROJECT} publications. Paste fewer"),
        )
        .finish()?;
    for (id, Citation { doi, title, authors, venue, year, month }, _) in
        papers.into_iter().filter(|paper| paper.2)
    {
        let look_up_at = title.is_none().then(|| portal.now());
        let store = sqlx::query!(
            "with known as (
                update publications set (doi, title, authors, venue, year, month, look_up_at) = ($3, $4, $5, $6, $7, $8, $10)
                where id = $1)
            insert into publications (project_id, doi, title, authors, venue, year, month, listed_on, look_up_at)
            select $2, $3, $4, $5, $6, $7, $8, $9, $10 where $1 is null",
            id,
            project.id.0,
            doi,
            title,
            authors,
            venue,
            year,
            month,
            today,
            look_up_at
        );
        store.execute(&mut *tx).await?;
    }
    tx.commit().await?;
    Ok(listed)
}

pub async fn remove(portal: &Portal, actor: &Actor, id: i32) -> Result<String> {
    let mut tx = portal.db.begin().await?;
    let deleted = sqlx::query!(
        r#"delete from publications b using projects p where b.id = $1 and p.id = project_id
        returning project_id, name, coalesce(b.title, doi) as "what!""#,
        id
    );
    let deleted = deleted.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("publication"))?;
    actor.require_sight(deleted.project_id.into(), "publication")?;
    actor.require_lead(deleted.project_id.into())?;
    journal::record(
        &mut tx,
        portal.now(),
        actor,
        &acts::output_removed(deleted.what, &deleted.name),
    )
    .await?;
    tx.commit().await?;
    Ok(deleted.name)
}
