//! The time zone of the current request's user. Every time that is shown or typed is in it.

use chrono_tz::Tz;

tokio::task_local! {
    static ZONE: Tz;
}

pub fn scope<F: Future>(zone: Tz, answer: F) -> impl Future<Output = F::Output> {
    ZONE.scope(zone, answer)
}

pub fn within<T>(zone: Tz, render: impl FnOnce() -> T) -> T {
    ZONE.sync_scope(zone, render)
}

pub fn current() -> Tz {
    ZONE.try_with(|zone| *zone).unwrap_or(Tz::UTC)
}
