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
        Refusal::Busy.into()
    }

    pub fn unavailable(detail: impl ToString) -> Self {
        Self::new(503, "unavailable", detail)
    }

    pub fn check_limit(what: &str, amount: usize, limit: usize) -> Outcome<()> {
        if amount <= limit { Ok(()) } else { Err(Refusal::OverLimit { what: what.into(), amount, limit }.into()) }
    }

    /// Whether another node, or a later try, may succeed.
    pub fn is_passing(&self) -> bool {
        matches!(self.status, 429 | 503)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Busy => Self::new(429, "busy", refusal),
            Refusal::OtherSettings { .. } | Refusal::OtherCluster { .. } | Refusal::Conflict(_) => {
                Self::new(409, "conflict", refusal)
            }
            Refusal::CursorTooOld => Self::new(410, "cursor_too_old", refusal),
            Refusal::NoRoads => Self::new(409, "no_roads", refusal),
            Refusal::NoSuchZones { .. } => Self::not_found(refusal),
            Refusal::OverLimit { .. } => Self::new(422, "over_limit", refusal),
            Refusal::TookTooLong { .. } => Self::new(422, "over_limit", refusal),
            Refusal::OffMap { .. } => Self::new(422, "off_map", refusal),
            Refusal::NoRoute { .. } => Self::new(422, "no_route", refusal),
            Refusal::Invalid(_) => Self::invalid(refusal),
            Refusal::Disk(_) | Refusal::NoRoomToScrub { .. } => Self::new(507, "storage", refusal),
            Refusal::Internal => Self::new(500, "internal", refusal),
            passing => Self::unavailable(passing),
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
