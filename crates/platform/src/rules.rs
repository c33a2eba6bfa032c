//! Reads the centre's rules. Each version is parsed once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use purser_rules::Rules;
use sqlx::PgConnection;

use crate::{Error, Portal, Result};

const MOST_KEPT: usize = 64;

static PARSED: LazyLock<Mutex<HashMap<String, Arc<Rules>>>> = LazyLock::new(Mutex::default);
static NONE: LazyLock<Arc<Rules>> = LazyLock::new(Arc::default);

tokio::task_local! {
    static READ_BEFORE: Arc<Rules>;
}

/// Runs work that changes no rules, and spares it from asking for them again and again.
pub async fn unchanged_during<T>(rules: Arc<Rules>, work: impl Future<Output = T>) -> T {
    READ_BEFORE.scope(rules, work).await
}

fn parsed(cache_key: Option<&str>) -> Option<Arc<Rules>> {
    match cache_key {
        Some(key) => PARSED.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned(),
        None => Some(NONE.clone()),
    }
}

pub async fn current(db: &mut PgConnection) -> Result<Arc<Rules>> {
    let key = sqlx::query_scalar!("select cache_key from current_rules");
    let key = key.fetch_optional(&mut *db).await?.flatten();
    with_key(db, key.as_deref()).await
}

/// For a statement that has read `current_rules.cache_key` on its way, which saves a round trip.
pub async fn with_key(db: &mut PgConnection, cache_key: Option<&str>) -> Result<Arc<Rules>> {
    if let Some(rules) = parsed(cache_key) {
        return Ok(rules);
    }
    let stored = sqlx::query!(
        r#"select cache_key, text, array(select distinct text from rules
            where id < r.id and text like '%wckey_accounts%') as "earlier_with_wckeys!"
        from rules r where cache_key = $1"#,
        cache_key
    );
    let stored = stored.fetch_one(db).await?;
    let unreadable =
        |problems: Vec<_>| Error::internal(format!("the stored rules are wrong: {problems:?}"));
    let mut rules = Rules::parse(&stored.text).map_err(unreadable)?;
    for text in &stored.earlier_with_wckeys {
        rules.earlier_wckey_accounts.extend(Rules::parse(text).map_err(unreadable)?.wckey_accounts);
    }
    let rules = Arc::new(rules);
    let mut all = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    if all.len() >= MOST_KEPT {
        all.clear();
    }
    all.insert(stored.cache_key, rules.clone());
    Ok(rules)
}

impl Portal {
    /// The rules in force. Within a transaction, use [`current`].
    pub async fn rules(&self) -> Result<Arc<Rules>> {
        if let Ok(rules) = READ_BEFORE.try_with(Arc::clone) {
            return Ok(rules);
        }
        let key = sqlx::query_scalar!("select cache_key from current_rules");
        let key = key.fetch_optional(&self.lookups).await?.flatten();
        match parsed(key.as_deref()) {
            Some(rules) => Ok(rules),
            None => with_key(&mut *self.pool().acquire().await?, key.as_deref()).await,
        }
    }

    pub async fn calendar(&self) -> Result<purser_domain::Calendar> {
        Ok(self.rules().await?.calendar)
    }

    /// The centre's own day.
    pub async fn today(&self) -> Result<chrono::NaiveDate> {
        Ok(self.calendar().await?.day(self.now()))
    }
}
