//! Help articles, which every signed-in user can read.

use chrono::{DateTime, Utc};
use purser_domain::ticket::{MAX_BODY_CHARS, MAX_SUBJECT_CHARS};
use purser_domain::why::Cause;
use purser_platform::checks::Checks;
use purser_platform::paging::{Page, Paging};
use purser_platform::{Actor, Error, Portal, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Reader;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ArticleText {
    pub title: String,
    /// Markdown.
    pub body: String,
    /// It is offered to whoever's problem has this cause.
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Article {
    pub id: i64,
    #[serde(flatten)]
    pub text: ArticleText,
    pub updated_at: DateTime<Utc>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ArticleSearch {
    pub q: Option<String>,
}

/// Lists articles with the best match first, or by title if there is no search.
pub async fn list(
    portal: &Portal,
    _: &Actor,
    search: &ArticleSearch,
    paging: &Paging,
) -> Result<Page<Article>> {
    paging.by_offset(select(portal, None, search.q.as_deref(), paging).await?)
}

pub async fn get(portal: &Portal, _: &Actor, id: i64) -> Result<Article> {
    select(portal, Some(id), None, &Paging::default())
        .await?
        .pop()
        .ok_or(Error::NotFound("article"))
}

async fn select(
    portal: &Portal,
    id: Option<i64>,
    q: Option<&str>,
    paging: &Paging,
) -> Result<Vec<Article>> {
    let rows = sqlx::query!(
        "select id, title, body, cause, updated_at
        from articles, websearch_to_tsquery('english', in_parts(left($2, 500))) query
        where coalesce(id = $1, true) and coalesce(words @@ query, true)
        order by ts_rank(words, query) desc, title, id limit $3 offset $4",
        id,
        q,
        paging.rows_to_fetch(),
        paging.offset()?
    );
    let articles = rows.fetch_all(&portal.db).await?.into_iter().map(|row| {
        let cause = row.cause.and_then(|cause| cause.parse().ok());
        let text = ArticleText { title: row.title, body: row.body, cause };
        Article { id: row.id, text, updated_at: row.updated_at }
    });
    Ok(articles.collect())
}

/// Drafts an article from a consultant's public answer and its ticket's subject.
pub async fn from_answer(portal: &Portal, actor: &Actor, message: i64) -> Result<ArticleText> {
    Reader::staff(portal, actor).await?;
    let found = sqlx::query!(
        "select subject, body, cause from ticket_messages m join tickets t on t.id = ticket_id
        where m.id = $1 and by_staff and not internal and not is_event",
        message
    );
    let answer = found.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("answer"))?;
    Ok(ArticleText {
        title: answer.subject,
        body: answer.body,
        cause: answer.cause.and_then(|cause| cause.parse().ok()),
    })
}

/// Saves an article and returns its id. Without an `id` it adds one, unless the same text exists.
pub async fn save(
    portal: &Portal,
    actor: &Actor,
    id: Option<i64>,
    text: &ArticleText,
) -> Result<i64> {
    Reader::staff(portal, actor).await?;
    let (title, cause) = (crate::one_line(&text.title), text.cause.map(Cause::as_str));
    Checks::default()
        .written("title", &title, "Enter a title", MAX_SUBJECT_CHARS)
        .written("body", &text.body, "Write the article", MAX_BODY_CHARS)
        .finish()?;
    let saved = sqlx::query_scalar!(
        r#"with changed as (
            update articles set title = $2, body = $3, cause = $4, updated_at = $5
            where coalesce(id = $1, title = $2 and body = $3)
            returning id),
        added as (
            insert into articles (title, body, cause, updated_at) select $2, $3, $4, $5
            where $1::bigint is null and not exists (select from changed) returning id)
        select id as "id!" from changed union all select id from added"#,
        id,
        title,
        text.body,
        cause,
        portal.now()
    );
    saved.fetch_optional(&portal.db).await?.ok_or(Error::NotFound("article"))
}

pub async fn delete(portal: &Portal, actor: &Actor, id: i64) -> Result<()> {
    Reader::staff(portal, actor).await?;
    let delete = sqlx::query!("delete from articles where id = $1 returning id", id);
    delete.fetch_optional(&portal.db).await?.map(drop).ok_or(Error::NotFound("article"))
}
