//! Failures as clients see them: RFC 9457 problem documents.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError};
use protocol::Refusal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Outcome<T> = Result<T, Problem>;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub title: String,
    pub status: u16,
    /// Stable, for programs to branch on.
    pub code: String,
    pub detail: String,
}

impl Problem {
    pub fn new(status: u16, code: &str, detail: impl ToString) -> Self {
        let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or_default();
        Self { title: title.into(), status, code: code.into(), detail: detail.to_string() }
    }

    pub fn malformed(detail: impl ToString) -> Self {
        Self::new(400, "malformed", detail)
    }

    pub fn not_found(detail: impl ToString) -> Self {
        Self::new(404, "not_found", detail)
    }

    pub fn invalid(detail: impl ToString) -> Self {
        Self::new(422, "invalid", detail)
    }

    pub fn busy() -> Self {
        Self::new(429, "busy", "the node has too much work queued; try again shortly")
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(503, "unavailable", detail)
    }

    pub fn no_roads() -> Self {
        Self::new(409, "no_roads", "no roads are loaded; run `wayahead roads load FILE` with an OpenStreetMap extract")
    }

    pub fn check_limit(what: &str, amount: usize, limit: usize) -> Outcome<()> {
        let over = || Self::new(422, "over_limit", format!("{what} is {amount}, over the limit of {limit}"));
        (amount <= limit).then_some(()).ok_or_else(over)
    }

    /// Whether another node, or a later try, may succeed.
    pub fn is_passing(&self) -> bool {
        matches!(self.status, 429 | 503)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::OtherRing | Refusal::Unavailable(_) => Self::unavailable(refusal),
            Refusal::OtherSettings(_) => Self::new(409, "conflict", refusal),
            Refusal::Disk(_) => Self::new(507, "storage", refusal),
            Refusal::Invalid(_) => Self::invalid(refusal),
            Refusal::Busy => Self::busy(),
        }
    }
}

impl From<protocol::DecodeError> for Problem {
    fn from(error: protocol::DecodeError) -> Self {
        Self::malformed(error)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.is_passing() {
            response.insert_header(("Retry-After", "1"));
        } else if self.status == 401 {
            response.insert_header(("WWW-Authenticate", "Bearer"));
        }
        response.content_type("application/problem+json").json(self)
    }
}
