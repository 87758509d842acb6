//! The live fleet as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use actix_web::web::{Bytes, Data, Query};
use actix_web::{HttpRequest, HttpResponse, get};
use fleet::{Board, Sighting, Staleness};
use foldhash::HashSet;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use utoipa::IntoParams;

use super::access::{Can, READ, header_text};
use super::event_feed::EventFeed;
use super::reply::{Response, Shared};
use super::vehicles::{Filter, Vehicle};
use crate::node::Node;
use crate::problem::Problem;

const MAX_STREAMS: usize = 64;
const STREAM_PERIOD: Duration = Duration::from_millis(200);
/// A stream with no news sends a comment once in so many periods, which also finds readers that have gone.
const QUIET_PERIODS: usize = 10;

/// It looks through all vehicles for those that have gone stale at most so often, and only when one may have.
const STALENESS_PERIOD: Duration = Duration::from_secs(1);

/// A reader gets at most so many changed vehicles at a time.
const CHUNK: usize = 1000;

pub struct Streams(Arc<Semaphore>);

impl Default for Streams {
    fn default() -> Self {
        Self(Semaphore::new(MAX_STREAMS).into())
    }
}

#[derive(Deserialize, IntoParams)]
struct Extras {
    /// True also gives the events of /v1/events. So does `zones`, or the header Last-Event-ID.
    events: Option<bool>,
}

/// Server-sent events: each vehicle's state, and again whenever it changes
///
/// An event named `gone` says that a vehicle no longer passes the filter. A slow reader gets the latest states and no
/// backlog. Events of the log are named by their kind, and each has an id from which Last-Event-ID resumes.
/// The stream ends with the event `partial` if this node loses its majority.
#[utoipa::path(params(Filter, Extras), responses((status = 200, body = String, content_type = "text/event-stream")))]
#[get("/v1/vehicles/stream")]
pub async fn stream(
    _: Can<READ>,
    node: Shared,
    streams: Data<Streams>,
    request: HttpRequest,
    filter: Query<Filter>,
    extras: Query<Extras>,
) -> Response {
    let place = streams.0.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
    node.live.await_whole().await?;
    let wanted = filter.test(&node)?;
    let Filter { zones, zone, .. } = filter.0;
    zones.iter().try_for_each(|set| node.zones(set).map(drop))?;
    let last_id = header_text(&request, "last-event-id");
    let mut log = None;
    if extras.events.unwrap_or(zones.is_some() || last_id.is_some()) {
        log = Some(node.blocking(move |node| EventFeed::new(&node.replica, last_id.as_deref(), zones, zone)).await?);
    }
    let feed = Feed {
        wanted,
        log,
        node: Arc::clone(&node),
        version: 0,
        removals: 0,
        staleness: node.live.staleness(),
        staleness_at: Instant::now(),
        sparing: Staleness::STRICTEST,
        shown: HashSet::default(),
        is_in_backlog: false,
        has_ended: false,
    };
    // The first chunk is sent at once, even if it is empty.
    let events = futures::stream::unfold((feed, place, 0), |(feed, place, quiet_periods)| async move {
        let (feed, chunk) = feed.next_chunk(quiet_periods).await?;
        Some((Ok::<_, Infallible>(chunk), (feed, place, QUIET_PERIODS)))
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
    log: Option<EventFeed>,
    /// Of the board.
    version: u64,
    removals: u64,
    /// As of when it last asked which vehicles have turned.
    staleness: Staleness,
    staleness_at: Instant,
    /// The strictest by which the vehicles that it last saw as fresh still are.
    sparing: Staleness,
    shown: HashSet<Arc<str>>,
    /// Whether the last chunk was full.
    is_in_backlog: bool,
    has_ended: bool,
}

fn push_event(events: &mut Vec<u8>, name: &str, data: Value) {
    events.extend(format!("event: {name}\ndata: {data}\n\n").bytes());
}

impl<F: Fn(&Sighting, &Staleness) -> bool + Send + 'static> Feed<F> {
    /// Waits for news, for at most so many periods. None once the stream is to end.
    async fn next_chunk(mut self, mut quiet_periods: usize) -> Option<(Self, Bytes)> {
        let mut is_time_to_look = quiet_periods == 0 || self.is_in_backlog;
        loop {
            if self.has_ended || self.node.draining.load(Ordering::Relaxed) {
                return None;
            }
            if let Err(cause) = self.node.live.await_whole().await {
                let mut events = Vec::new();
                push_event(&mut events, "partial", json!({"detail": cause.to_string()}));
                return Some((Self { has_ended: true, ..self }, events.into()));
            }
            if is_time_to_look && self.may_have_news() {
                let news;
                (self, news) = actix_web::web::block(move || self.with_news()).await.ok()?;
                if !news.is_empty() {
                    return Some((self, news.into()));
                }
                if self.is_in_backlog {
                    continue;
                }
            }
            if quiet_periods == 0 {
                return Some((self, Bytes::from_static(b":\n\n")));
            }
            quiet_periods -= 1;
            tokio::time::sleep(STREAM_PERIOD).await;
            is_time_to_look = true;
        }
    }

    fn may_have_news(&self) -> bool {
        let board = self.node.live.board();
        let has_changes = board.changed_after(self.version).next().is_some() || board.removals() != self.removals;
        has_changes || self.log.is_some() || self.staleness_at.elapsed() >= STALENESS_PERIOD
    }

    /// Those that have gone stale since it last asked, or that are fresh again since a clock went back.
    fn turned(&mut self, board: &Board, staleness: Staleness) -> Vec<Arc<Sighting>> {
        let before = std::mem::replace(&mut self.staleness, staleness);
        self.staleness_at = Instant::now();
        let stale_stay_stale = before.is_no_stricter_than(&staleness);
        let fresh_stay_fresh = staleness.is_no_stricter_than(&self.sparing);
        let mut turned = Vec::new();
        if stale_stay_stale && fresh_stay_fresh {
            return turned;
        }
        self.sparing = Staleness::STRICTEST;
        for seen in board.unchanged_after(self.version) {
            let is_stale = staleness.is_stale(seen);
            if is_stale != before.is_stale(seen) {
                turned.push(seen.clone());
            }
            if !is_stale {
                self.sparing.spare(seen);
            }
        }
        turned
    }

    fn with_news(mut self) -> (Self, Vec<u8>) {
        let mut events = Vec::new();
        if let Some(log) = &mut self.log {
            log.read(&self.node.replica, &mut events);
        }
        self.tell_states(&mut events);
        self.is_in_backlog |= self.log.as_ref().is_some_and(|log| log.is_in_backlog);
        (self, events)
    }

    fn tell_states(&mut self, events: &mut Vec<u8>) {
        let node = self.node.clone();
        let maps = node.replica.maps();
        let staleness = node.live.staleness();
        let board = node.live.board();
        let mut changed = Vec::new();
        if self.staleness_at.elapsed() >= STALENESS_PERIOD {
            changed = self.turned(&board, staleness);
        }
        for (version, seen) in board.changed_after(self.version).take(CHUNK) {
            self.version = version;
            changed.push(seen.clone());
            if !staleness.is_stale(seen) {
                self.sparing.spare(seen);
            }
        }
        self.is_in_backlog = board.changed_after(self.version).next().is_some();
        let mut gone = Vec::new();
        if std::mem::replace(&mut self.removals, board.removals()) != self.removals {
            gone.extend(self.shown.extract_if(|vehicle| board.get(vehicle).is_none()));
        }
        drop(board);
        for seen in changed {
            if (self.wanted)(&seen, &staleness) {
                self.shown.insert(seen.vehicle.clone());
                events.extend(b"data: ");
                serde_json::to_writer(&mut *events, &Vehicle::new(&seen, maps.roads.as_deref(), &staleness))
                    .expect("writing to memory cannot fail");
                events.extend(b"\n\n");
            } else {
                gone.extend(self.shown.take(&seen.vehicle));
            }
        }
        for vehicle in gone {
            push_event(events, "gone", json!({"vehicle": vehicle}));
        }
    }
}
