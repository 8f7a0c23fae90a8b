//! Why a call was refused, in RabbitMQ's status codes and words.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use crossmq_core::Error;
use serde_json::json;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) error: &'static str,
    pub(crate) reason: String,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, error: &'static str, reason: impl Into<String>) -> Self {
        Self { status, error, reason: reason.into() }
    }

    pub(crate) fn bad(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    pub(crate) fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Object Not Found", "Not Found")
    }

    pub(crate) fn forbidden(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not_authorised", reason)
    }

    pub(crate) fn unavailable(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "service_unavailable", reason)
    }

    /// Names the part of the request that is to blame.
    pub(crate) fn within(self, part: impl std::fmt::Display) -> Self {
        Self::bad(format!("{part}: {}", self.reason))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let reason = error.to_string();
        match error {
            Error::NoVhost(_) | Error::NotFound(_) => Self::new(StatusCode::NOT_FOUND, "not_found", reason),
            Error::LoginRefused => Self::new(StatusCode::UNAUTHORIZED, "not_authorized", "Not_Authorized"),
            Error::AccessRefused(_) => Self::forbidden(reason),
            Error::Storage(_) | Error::Disconnected(_) => Self::unavailable(reason),
            _ => Self::bad(reason),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.error, "reason": self.reason}))).into_response()
    }
}
