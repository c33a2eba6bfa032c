//! The centre's own messages and advice.

use purser_domain::why::SiteRule;
use purser_platform::checks::Checks;
use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::Serialize;

const MOST_RULES: usize = 500;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Rule {
    pub id: i32,
    #[serde(flatten)]
    pub rule: SiteRule,
}

/// Lists the centre's rules to any user, since their advice is shown to everyone.
pub async fn list(portal: &Portal, _: &Actor) -> Result<Vec<Rule>> {
    let rows = sqlx::query!("select id, cause, phrase, message, fix from site_rules order by id");
    let rules = rows.fetch_all(&portal.db).await?.into_iter().filter_map(|row| {
        let rule = SiteRule {
            cause: row.cause.parse().ok()?,
            phrase: row.phrase,
            message: row.message,
            fix: row.fix,
        };
        Some(Rule { id: row.id, rule })
    });
    Ok(rules.collect())
}

pub(super) async fn all(portal: &Portal) -> Result<Vec<SiteRule>> {
    Ok(list(portal, &Actor::system()).await?.into_iter().map(|stored| stored.rule).collect())
}

/// Adds a rule. Adding the same one again only updates its message.
pub async fn add(portal: &Portal, actor: &Actor, rule: SiteRule) -> Result<Rule> {
    actor.require(Power::Advise)?;
    let mut checks = Checks::default();
    match (&rule.phrase, &rule.message) {
        (Some(phrase), message) => checks
            .text("phrase", phrase)
            .that(
                purser_explain::is_searchable(phrase),
                "phrase",
                "Enter a phrase of at least four letters or digits",
            )
            .text("message", message.as_deref().unwrap_or_default()),
        (None, message) => checks.that(
            message.is_none(),
            "phrase",
            "Enter the phrase that this message explains, or remove the message",
        ),
    };
    let too_many = format!("There can be {MOST_RULES} rules. Remove one first");
    checks
        .text("fix", &rule.fix)
        .that(all(portal).await?.len() < MOST_RULES, "", too_many)
        .finish()?;

    let mut tx = portal.db.begin().await?;
    let insert = sqlx::query_scalar!(
        "insert into site_rules (cause, phrase, message, fix) values ($1, $2, $3, $4)
        on conflict on constraint site_rule_is_known do update set message = $3 returning id",
        rule.cause.as_str(),
        rule.phrase,
        rule.message,
        rule.fix
    );
    let id = insert.fetch_one(&mut *tx).await?;
    journal::record(&mut tx, portal.now(), actor, &acts::advice_added(rule.cause, &rule.fix))
        .await?;
    tx.commit().await?;
    Ok(Rule { id, rule })
}

pub async fn remove(portal: &Portal, actor: &Actor, id: i32) -> Result<()> {
    actor.require(Power::Advise)?;
    let mut tx = portal.db.begin().await?;
    let removed = sqlx::query!("delete from site_rules where id = $1 returning cause, fix", id);
    let removed = removed.fetch_optional(&mut *tx).await?.ok_or(Error::NotFound("rule"))?;
    journal::record(
        &mut tx,
        portal.now(),
        actor,
        &acts::advice_removed(&removed.cause, &removed.fix),
    )
    .await?;
    Ok(tx.commit().await?)
}
