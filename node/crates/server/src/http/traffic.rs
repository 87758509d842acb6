//! How requests have fared since the node's start.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use actix_web::dev::ServiceResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::problem::Problem;

/// Each kind of request, by how its path begins. The first that fits counts.
const KINDS: [(&str, &[&str]); 6] = [
    ("predict", &["/v1/predict"]),
    ("write", &["/v1/fixes", "/v1/osmand", "/v1/owntracks", "/v1/trips"]),
    ("fleet", &["/v1/vehicle", "/v1/fleet"]),
    ("osrm", &["/route", "/table", "/nearest", "/match"]),
    ("bulk", &["/v1/ingest", "/v1/settle", "/v1/export", "/v1/counts", "/v1/forget", "/v1/cluster"]),
    ("other", &[""]),
];
const BUCKET_SECONDS: [f64; 11] = [0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];
/// These are shown from the start, so that an alert sees the first of them as a rise.
const WATCHED_CODES: [&str; 4] = ["busy", "unavailable", "storage", "unauthorized"];

type Labels = Vec<(&'static str, String)>;

pub struct Traffic {
    /// By the first digit of the status.
    responses: [AtomicU64; 6],
    seconds: Family<Labels, Histogram>,
    /// The same histograms, in the order of the kinds.
    seconds_by_kind: [Histogram; KINDS.len()],
    refused: Family<Labels, Counter>,
}

impl Default for Traffic {
    fn default() -> Self {
        let seconds = Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(BUCKET_SECONDS));
        let seconds_by_kind = KINDS.map(|(kind, _)| seconds.get_or_create(&vec![("kind", kind.into())]).clone());
        let refused = Family::<Labels, Counter>::default();
        for code in WATCHED_CODES {
            drop(refused.get_or_create(&vec![("code", code.into())]));
        }
        Self { responses: Default::default(), seconds, seconds_by_kind, refused }
    }
}

impl Traffic {
    pub fn note<B>(&self, response: &ServiceResponse<B>, start: Instant) {
        self.responses[usize::from(response.status().as_u16() / 100).min(5)].fetch_add(1, Ordering::Relaxed);
        let path = response.request().path();
        let fits = |(_, beginnings): &(&str, &[&str])| beginnings.iter().any(|beginning| path.starts_with(beginning));
        if let Some(kind) = KINDS.iter().position(fits) {
            self.seconds_by_kind[kind].observe(start.elapsed().as_secs_f64());
        }
        if let Some(problem) = response.response().error().and_then(|error| error.as_error::<Problem>()) {
            self.refused.get_or_create(&vec![("code", problem.code.clone())]).inc();
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        let responses = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for class in 2..6 {
            let count = self.responses[class].load(Ordering::Relaxed);
            responses.get_or_create(&vec![("status", format!("{class}xx"))]).inc_by(count as f64);
        }
        registry.register("http_responses", "HTTP responses", responses);
        registry.register("http_request_duration_seconds", "Time until an answer begins", self.seconds.clone());
        registry.register("refused_requests", "Requests that were answered with a problem", self.refused.clone());
    }
}
