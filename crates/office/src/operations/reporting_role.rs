//! Sets up a PostgreSQL role that reads the views of the schema `reporting`, and nothing else.

use purser_platform::messages::acts;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use sqlx::AssertSqlSafe;

pub const USUAL_NAME: &str = "purser_reporting";
const NOT_PERMITTED: &str = "42501";

/// Creates the role, without a login, if it is missing. Safe to repeat.
pub async fn grant(portal: &Portal, actor: &Actor, role: &str) -> Result<()> {
    actor.require(Power::Administer)?;
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let is_reserved = ["public", "none"].contains(&role) || role.starts_with("pg_");
    if !(1..=63).contains(&role.len()) || !role.chars().all(is_plain) || is_reserved {
        let remedy = "Name a role of your own, in up to 63 small letters, digits and underscores";
        return Err(Error::invalid("role", remedy));
    }
    let mut tx = portal.db.begin().await?;
    let known = sqlx::query!("select from pg_roles where rolname::text = $1", role);
    if known.execute(&mut *tx).await?.rows_affected() == 0 {
        let create = format!(r#"create role "{role}" nologin"#);
        match sqlx::raw_sql(AssertSqlSafe(create.clone())).execute(&mut *tx).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(NOT_PERMITTED) => {
                let remedy = format!(
                    "The portal may not create roles. Have the database's administrator run \
                    `{create};`, and try again"
                );
                return Err(Error::conflict("role_is_missing", "role", remedy));
            }
            created => _ = created?,
        }
    }
    let within_reach = sqlx::query_scalar!(
        r#"select relname::text as "table!" from pg_class
        where relnamespace = 'public'::regnamespace and relkind in ('r', 'p', 'v')
            and (has_any_column_privilege($1::text::name, oid, 'select, insert, update')
                or has_table_privilege($1::text::name, oid, 'delete, truncate'))
        order by 1 limit 1"#,
        role
    );
    if let Some(table) = within_reach.fetch_optional(&mut *tx).await? {
        let remedy = format!(
            "{role} has rights on the portal's own table {table}, so it is no role for reports. \
            Name another, or revoke them"
        );
        return Err(Error::conflict("role_reads_too_much", "role", remedy));
    }
    let grants = format!(
        r#"grant usage on schema reporting to "{role}";
        grant select on all tables in schema reporting to "{role}";
        alter default privileges in schema reporting grant select on tables to "{role}""#
    );
    sqlx::raw_sql(AssertSqlSafe(grants)).execute(&mut *tx).await?;
    let action = acts::views_opened(role);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}
