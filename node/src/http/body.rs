//! Request bodies, within a limit for each and a budget for all.

use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::access::header;
use crate::problem::{Outcome, Problem};

/// Limits in MiB: of JSON, and of a road map or a zone set.
const ORDINARY: usize = 16;
pub const FILE: usize = 512;
/// KiB that all bodies in hand may take together. A file takes at most half.
const BUDGET: usize = 64 << 10;
/// How long a sender may stall.
const STALL: Duration = Duration::from_secs(10);

pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET).into())
    }
}

/// Keeps its part of the budget until it is dropped.
pub struct Body<const MIB: usize = ORDINARY> {
    pub bytes: Vec<u8>,
    _room: OwnedSemaphorePermit,
}

impl<const MIB: usize> Body<MIB> {
    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Outcome<T> {
        serde_json::from_slice(&self.bytes)
            .map_err(|cause| if cause.is_data() { Problem::invalid(cause) } else { Problem::malformed(cause) })
    }

    /// An empty body counts as an empty object.
    pub fn json_or_default<T: DeserializeOwned + Default>(&self) -> Outcome<T> {
        if self.bytes.is_empty() { Ok(T::default()) } else { self.json() }
    }
}

impl<const MIB: usize> FromRequest for Body<MIB> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Outcome<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (mut payload, limit) = (payload.take(), MIB << 20);
        let unstated = if request.headers().contains_key(TRANSFER_ENCODING) { limit } else { 0 };
        let length = header(request, CONTENT_LENGTH).and_then(|length| length.parse().ok()).unwrap_or(unstated);
        let budget = request.app_data::<Data<Budget>>().expect("the server is given its budget").0.clone();
        Box::pin(async move {
            let too_large = || Problem::new(413, "too_large", format!("the body is over the limit of {MIB} MiB"));
            if length > limit {
                return Err(too_large());
            }
            let _room =
                budget.try_acquire_many_owned((length >> 10).min(BUDGET / 2) as u32).map_err(|_| Problem::busy())?;
            let mut bytes = Vec::new();
            let stalled = |_| Problem::new(408, "timeout", "the body stopped arriving");
            while let Some(chunk) = tokio::time::timeout(STALL, payload.next()).await.map_err(stalled)? {
                bytes.extend_from_slice(&chunk.map_err(Problem::malformed)?);
                if bytes.len() > limit {
                    return Err(too_large());
                }
            }
            Ok(Self { bytes, _room })
        })
    }
}
