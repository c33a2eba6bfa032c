//! The one error that use cases return. Page, API and command show the same words.

use purser_domain::{FieldError, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const OF_A_PROJECT: [&str; 5] = ["allocation", "job", "project", "refusal", "reservation"];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Sign in, or send a valid API token.")]
    NotSignedIn,
    #[error("The API token expired on {0}. Make a new one.")]
    TokenExpired(chrono::NaiveDate),
    #[error("The MUNGE credential is refused: {0}.")]
    BadCredential(&'static str),
    /// The ledger does not let a job start.
    #[error("{}", refusal.message())]
    Refused { job: i64, refusal: Refusal },
    /// The actor lacks permission. The text says who has it.
    #[error("{0}")]
    Forbidden(&'static str),
    /// The thing does not exist, or the actor may not see it.
    #[error("There is no such {0}{hint}.", hint = if OF_A_PROJECT.contains(.0) { ", or it belongs to a project that you are not a member of" } else { "" })]
    NotFound(&'static str),
    #[error("{}", .0.iter().map(|error| error.message.as_str()).collect::<Vec<_>>().join("; "))]
    Invalid(Vec<FieldError>),
    /// The request is well formed, but the present state forbids it.
    #[error("{message}")]
    Conflict { code: &'static str, field: Option<&'static str>, message: String },
    #[error("Too many attempts to sign in. Try again in {minutes} minutes.")]
    TooManyAttempts { minutes: i64 },
    #[error("The database does not answer. Try again in a minute.")]
    Unavailable,
    #[error("Something went wrong on our side. Quote reference {reference} to the help desk.")]
    Internal { reference: String },
}

impl Error {
    pub fn invalid(field: &str, message: impl ToString) -> Self {
        Self::Invalid(vec![FieldError::new(field, message)])
    }

    pub fn conflict(code: &'static str, field: &'static str, message: String) -> Self {
        Self::Conflict { code, field: Some(field), message }
    }

    /// Logs the cause under a reference, which is all that the user sees.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        let reference = crate::request_id::current();
        tracing::error!(reference, "{cause}");
        Self::Internal { reference }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::NotSignedIn => "not_signed_in",
            Self::TokenExpired(_) => "token_expired",
            Self::BadCredential(_) => "bad_credential",
            Self::Refused { refusal, .. } => refusal.cause.as_str(),
            Self::Forbidden(_) => "forbidden",
            Self::NotFound(_) => "not_found",
            Self::Invalid(_) => "invalid_field",
            Self::Conflict { code, .. } => code,
            Self::TooManyAttempts { .. } => "too_many_attempts",
            Self::Unavailable => "unavailable",
            Self::Internal { .. } => "internal",
        }
    }

    pub fn http_status(&self) -> u16 {
        match self {
            Self::NotSignedIn | Self::TokenExpired(_) | Self::BadCredential(_) => 401,
            Self::Forbidden(_) => 403,
            Self::NotFound(_) => 404,
            Self::Conflict { .. } | Self::Refused { .. } => 409,
            Self::Invalid(_) => 422,
            Self::TooManyAttempts { .. } => 429,
            Self::Internal { .. } => 500,
            Self::Unavailable => 503,
        }
    }

    /// Returns the errors that a form shows, or none if retyping would not help.
    pub fn field_errors(&self) -> Vec<FieldError> {
        match self {
            Self::Invalid(errors) => errors.clone(),
            Self::Conflict { field, .. } => vec![FieldError::new(field.unwrap_or(""), self)],
            Self::TooManyAttempts { .. } => vec![FieldError::new("", self)],
            _ => Vec::new(),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|cause| cause.code()).unwrap_or_default();
        match &error {
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) => {}
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {}
            // The connection broke; the server is out of disk, memory or connections; or it stops,
            // starts or cancels the query.
            _ if ["08", "53", "57"].iter().any(|class| code.starts_with(class)) => {}
            // It is a standby, or waited longer for a lock than the site allows.
            _ if code == "25006" || code == "55P03" => {}
            // PostgreSQL's text cannot hold a NUL, wherever it was sent.
            _ if code == "22021" || code == "22P05" => {
                return Self::invalid("", "Remove the NUL character from the text");
            }
            _ if code == "22008" => return Self::invalid("", "Enter a date nearer to today"),
            _ => return Self::internal(error),
        }
        tracing::warn!("the database does not answer: {error}");
        Self::Unavailable
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

/// The name of the constraint that a statement broke.
pub fn broken_constraint(error: &sqlx::Error) -> Option<&str> {
    error.as_database_error()?.constraint()
}
