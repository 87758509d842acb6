//! The live fleet as server-sent events.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix_web::web::{Bytes, Data, Query};
use actix_web::{HttpResponse, get};
use fleet::Sighting;
use serde_json::json;
use tokio::sync::Semaphore;

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use super::vehicles::{Filter, Vehicle};
use crate::node::Node;
use crate::problem::Problem;

const MAX_STREAMS: usize = 64;
const STREAM_PERIOD: Duration = Duration::from_millis(200);
/// A stream with no news sends a comment once in so many periods, which also finds readers that have gone.
const QUIET_PERIODS: usize = 10;

pub struct Streams(Arc<Semaphore>);

impl Default for Streams {
    fn default() -> Self {
        Self(Semaphore::new(MAX_STREAMS).into())
    }
}

/// Server-sent events: each vehicle's state, and again whenever it changes
///
/// An event named `gone` says that a vehicle no longer passes the filter. Events are made only as
/// fast as they are read, so a slow reader gets the latest state and not a backlog.
#[utoipa::path(params(Filter), responses((status = 200, body = String, content_type = "text/event-stream")))]
#[get("/v1/vehicles/stream")]
pub async fn stream(_: Can<READ>, node: Shared, streams: Data<Streams>, filter: Query<Filter>) -> Response {
    let place = streams.0.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
    let feed = Feed {
        wanted: filter.test(&node)?,
        node: Arc::clone(&node),
        version: None,
        stale_before: 0,
        shown: HashSet::new(),
    };
    let events = futures::stream::unfold((feed, place), |(mut feed, place)| async move {
        let mut news = Vec::new();
        for _ in 0..if feed.version.is_some() { QUIET_PERIODS } else { 1 } {
            tokio::time::sleep(feed.version.map_or(Duration::ZERO, |_| STREAM_PERIOD)).await;
            (feed, news) = actix_web::web::block(move || feed.with_news()).await.ok()?;
            if !news.is_empty() || feed.node.draining.load(Ordering::Relaxed) {
                break;
            }
        }
        let chunk = if news.is_empty() { Bytes::from_static(b":\n\n") } else { news.into() };
        (!feed.node.draining.load(Ordering::Relaxed)).then_some((Ok::<_, Infallible>(chunk), (feed, place)))
    });
    Ok(HttpResponse::Ok()
        .content_type("text/event-stream")
        .insert_header(("Cache-Control", "no-cache"))
        .streaming(events))
}

/// What one reader has been told.
struct Feed<F> {
    node: Arc<Node>,
    wanted: F,
    version: Option<u64>,
    stale_before: i64,
    shown: HashSet<Arc<str>>,
}

impl<F: Fn(&Sighting, i64) -> bool> Feed<F> {
    fn with_news(mut self) -> (Self, Vec<u8>) {
        let (maps, stale_before, mut events) = (self.node.replica.maps(), self.node.stale_before(), Vec::new());
        let board = self.node.live.board.read();
        let changed = board
            .since(self.version.unwrap_or(0))
            .filter(|(seen, newer)| *newer || (self.stale_before..stale_before).contains(&seen.heard));
        let changed: Vec<_> = changed.map(|(seen, _)| seen.clone()).collect();
        let mut gone: Vec<_> = self.shown.extract_if(|vehicle| board.get(vehicle).is_none()).collect();
        (self.version, self.stale_before) = (Some(board.version()), stale_before);
        drop(board);
        for seen in changed {
            if (self.wanted)(&seen, stale_before) {
                self.shown.insert(seen.vehicle.clone());
                events.extend(b"data: ");
                serde_json::to_writer(&mut events, &Vehicle::new(&seen, maps.roads.as_deref(), stale_before))
                    .expect("writing to memory cannot fail");
                events.extend(b"\n\n");
            } else {
                gone.extend(self.shown.take(&seen.vehicle));
            }
        }
        gone.iter().for_each(|vehicle| {
            events.extend(format!("event: gone\ndata: {}\n\n", json!({"vehicle": vehicle})).bytes())
        });
        (self, events)
    }
}
