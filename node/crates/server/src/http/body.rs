//! Request bodies, within a limit and a deadline for each and a budget for all.

use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::access::header;
use super::unknown::Ignored;
use crate::problem::{Outcome, Problem};

/// Limits in MiB: of JSON, and of a road map or a zone set.
const ORDINARY: usize = 16;
pub const FILE: usize = 512;
/// KiB that all bodies in hand may take together, charged as they arrive. A file takes at most half.
const BUDGET: usize = 64 << 10;
/// The first so many KiB of a body are free, so that a phone's fix gets in whatever else does.
const FREE: usize = 8;
/// How long a sender may stall. A whole body has as long, and one second more for so many bytes.
const STALL: Duration = Duration::from_secs(10);
const LEAST_BYTES_A_SECOND: usize = 16 << 10;

pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET).into())
    }
}

/// Keeps its part of the budget until it is dropped.
pub struct Body<const MIB: usize = ORDINARY> {
    pub bytes: Vec<u8>,
    charge: Option<OwnedSemaphorePermit>,
}

fn unreadable(cause: serde_json::Error) -> Problem {
    if cause.is_data() { Problem::invalid(cause) } else { Problem::malformed(cause) }
}

impl<const MIB: usize> Body<MIB> {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Outcome<T> {
        serde_json::from_slice(&self.bytes).map_err(unreadable)
    }

    /// For a query, which names the fields that it ignored, and those in its URL.
    pub fn query<'a, T: Deserialize<'a>>(&'a self, in_query: Ignored) -> Outcome<(T, Ignored)> {
        let (query, ignored) = Ignored::from_json(&self.bytes).map_err(unreadable)?;
        Ok((query, ignored.and(in_query)))
    }

    /// An empty body counts as an empty object.
    pub fn json_or_default<T: DeserializeOwned + Default>(&self) -> Outcome<T> {
        if self.bytes.is_empty() { Ok(T::default()) } else { self.json() }
    }

    fn too_large() -> Problem {
        Problem::new(413, "too_large", format!("the body is over the limit of {MIB} MiB"))
    }

    fn append(&mut self, chunk: &[u8], budget: &Arc<Semaphore>) -> Outcome<()> {
        let length = self.bytes.len() + chunk.len();
        if length > MIB << 20 {
            return Err(Self::too_large());
        }
        let paid = self.charge.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let owed = (length >> 10).saturating_sub(FREE).min(BUDGET / 2) - paid;
        if owed > 0 {
            let more = budget.clone().try_acquire_many_owned(owed as u32).map_err(|_| Problem::busy())?;
            match &mut self.charge {
                Some(charge) => charge.merge(more),
                None => self.charge = Some(more),
            }
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    async fn receive(mut payload: Payload, budget: Arc<Semaphore>) -> Outcome<Self> {
        let start = Instant::now();
        let mut body = Self { bytes: Vec::new(), charge: None };
        loop {
            let earned = Duration::from_secs((body.bytes.len() / LEAST_BYTES_A_SECOND) as u64);
            let deadline = (start + earned).min(Instant::now()) + STALL;
            match timeout_at(deadline, payload.next()).await {
                Ok(Some(chunk)) => body.append(&chunk.map_err(Problem::malformed)?, &budget)?,
                Ok(None) => return Ok(body),
                Err(_) => return Err(Problem::new(408, "timeout", "the body stopped arriving, or came too slowly")),
            }
        }
    }
}

impl<const MIB: usize> FromRequest for Body<MIB> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Outcome<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let stated = header(request, CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
        if stated.is_some_and(|length| length > MIB << 20) {
            return Box::pin(std::future::ready(Err(Self::too_large())));
        }
        let budget = request.app_data::<Data<Budget>>().expect("the server is given its budget");
        Box::pin(Self::receive(payload.take(), budget.0.clone()))
    }
}
