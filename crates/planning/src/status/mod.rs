//! What the centre tells everyone, signed in or not: maintenance and announcements.

pub mod announcements;
pub mod maintenance;
mod text;

use chrono::{DateTime, Duration, Utc};
use purser_platform::checks::Checks;
use purser_platform::{Portal, Result};
use schemars::JsonSchema;
use serde::Serialize;

use self::announcements::Announcement;
use self::maintenance::Maintenance;
pub use self::maintenance::upkeep;

/// How long before it starts maintenance is on every page.
const BANNER_NOTICE: Duration = Duration::days(7);
const LONGEST_TITLE: usize = 120;
const LONGEST_DETAILS: usize = 4000;
/// An agent reports every minute or so.
const SILENCE: Duration = Duration::minutes(10);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Status {
    pub now: DateTime<Utc>,
    pub clusters: Vec<ClusterStatus>,
    /// Going on or to come, the soonest first.
    pub maintenance: Vec<Maintenance>,
    pub announcements: Vec<Announcement>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClusterStatus {
    pub name: String,
    /// `null` without an agent.
    pub heard_at: Option<DateTime<Utc>>,
    /// Whether the agent has stopped reporting, so that the counts are old.
    pub is_silent: bool,
    pub nodes: i64,
    pub nodes_in_service: i64,
}

pub async fn clusters(portal: &Portal) -> Result<Vec<ClusterStatus>> {
    let clusters = sqlx::query_as!(
        ClusterStatus,
        r#"select name, taken_at as "heard_at?", coalesce(taken_at < $1, false) as "is_silent!",
            coalesce(jsonb_array_length(content), 0)::bigint as "nodes!",
            (select count(*) from jsonb_path_query(content, '$[*].is_up ? (@ == true)')) as "nodes_in_service!"
        from clusters c left join snapshots on cluster_id = c.id and part = 'nodes'
        where not retired order by name"#,
        portal.now() - SILENCE
    );
    Ok(clusters.fetch_all(&portal.db).await?)
}

pub async fn get(portal: &Portal) -> Result<Status> {
    let now = portal.now();
    Ok(Status {
        now,
        clusters: clusters(portal).await?,
        maintenance: maintenance::ending_after(portal, now).await?,
        announcements: announcements::current(portal).await?,
    })
}

/// One line of the banner.
#[derive(Clone, Debug)]
pub struct Headline {
    pub title: String,
    pub is_urgent: bool,
    /// For maintenance, its place and time.
    pub outage: Option<(String, std::ops::Range<DateTime<Utc>>)>,
}

/// Loads the banner's lines, most pressing first, in one query because every page needs them.
pub async fn headlines(portal: &Portal) -> Result<Vec<Headline>> {
    let rows = sqlx::query!(
        r#"select title as "title!", starts_at <= $1 as "is_urgent!", cluster as "cluster?", partition,
            starts_at as "starts_at!", ends_at
        from known_maintenance where ends_at > $1 and starts_at < $2
        union all
        select title, is_urgent, null, null, starts_at, ends_at from announcements
        where starts_at <= $1 and (ends_at is null or ends_at > $1)
        order by 2 desc, 3, 5"#,
        portal.now(),
        portal.now() + BANNER_NOTICE
    );
    let headlines = rows.fetch_all(&portal.lookups).await?.into_iter().map(|row| Headline {
        outage: row.cluster.zip(row.ends_at).map(|(cluster, end)| {
            (maintenance::place(&cluster, row.partition.as_deref()), row.starts_at..end)
        }),
        title: row.title,
        is_urgent: row.is_urgent,
    });
    Ok(headlines.collect())
}

/// Checks a title and details, which are printed on the terminal of everyone who logs in.
fn check_words<'a>(checks: &'a mut Checks, title: &str, details: &str) -> &'a mut Checks {
    let reorders =
        |character: char| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_plain = |text: &str, allowed: &[char]| {
        !text.contains(|character: char| {
            (character.is_control() || reorders(character)) && !allowed.contains(&character)
        })
    };
    checks
        .that(!title.trim().is_empty(), "title", "Enter a title")
        .that(
            title.chars().count() <= LONGEST_TITLE,
            "title",
            format!("Shorten the title to {LONGEST_TITLE} characters"),
        )
        .that(is_plain(title.trim(), &[]), "title", "Enter the title as one line of plain text")
        .that(
            details.chars().count() <= LONGEST_DETAILS,
            "details",
            "Shorten the details to 4,000 characters",
        )
        .that(
            is_plain(details, &['\n', '\r', '\t']),
            "details",
            "Remove the control characters from the details",
        )
}
