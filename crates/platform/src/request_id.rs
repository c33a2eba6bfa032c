//! The id of the request that is being served. The log has it, and errors show it.

tokio::task_local! {
    static REQUEST: String;
}

pub fn fresh() -> String {
    format!("{:012x}", getrandom::u64().unwrap_or_default() >> 16)
}

pub async fn during<T>(request: String, work: impl Future<Output = T>) -> T {
    REQUEST.scope(request, work).await
}

/// Returns the current request's id, or `None` in commands and background work.
pub fn of_request() -> Option<String> {
    REQUEST.try_with(String::clone).ok()
}

pub fn current() -> String {
    of_request().unwrap_or_else(fresh)
}
