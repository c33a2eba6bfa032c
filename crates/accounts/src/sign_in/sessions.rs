//! Bounds the sessions of those who are not signed in: anyone can make any number of them.

use chrono::Duration;
use purser_platform::{Portal, Result};

/// How long an anonymous session lasts after its last form, or after leaving for the provider.
pub const STRANGERS_LIFE: Duration = Duration::minutes(15);
const MOST_SMALL: i64 = 1000;
/// Sessions that hold a long text are counted apart, so that they push out no pending sign-on.
const MOST_LARGE: i64 = 100;
const LARGE_BYTES: i32 = 8192;

/// Deletes the oldest sessions beyond the bounds, among those that end by this Unix time.
pub async fn trim(portal: &Portal, ending_by: i64) -> Result<()> {
    let delete = sqlx::query!(
        "with ranked as (
            select id, is_large, row_number() over (partition by is_large order by expiry_date desc) as place
            from sessions, lateral (select octet_length(data) > $2 as is_large) size
            where expiry_date <= to_timestamp($1::bigint))
        delete from sessions where id in (
            select id from sessions where id = any(array(
                select id from ranked where place > case when is_large then $3::bigint else $4 end))
            for update skip locked)",
        ending_by,
        LARGE_BYTES,
        MOST_LARGE,
        MOST_SMALL
    );
    delete.execute(&portal.db).await?;
    Ok(())
}
