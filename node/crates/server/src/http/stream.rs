//! The live fleet as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix_web::web::{Bytes, Data, Query};
use actix_web::{HttpResponse, get};
use fleet::{Crossing, Sighting};
use foldhash::HashSet;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use super::vehicles::{Filter, Vehicle};
use crate::node::Node;
use crate::problem::Problem;
use crate::zone_watch::{ZoneEvent, ZoneWatch};

const MAX_STREAMS: usize = 64;
const STREAM_PERIOD: Duration = Duration::from_millis(200);
/// A stream with no news sends a comment once in so many periods, which also finds readers that have gone.
const QUIET_PERIODS: usize = 10;

/// A reader gets at most so many changed vehicles at a time.
const CHUNK: usize = 1000;

pub struct Streams(Arc<Semaphore>);

impl Default for Streams {
    fn default() -> Self {
        Self(Semaphore::new(MAX_STREAMS).into())
    }
}

/// Server-sent events: each vehicle's state, and again whenever it changes
///
/// An event named `gone` says that a vehicle no longer passes the filter. With `zones`, the events `entered` and
/// `left` tell of crossings. A slow reader gets the latest states and no backlog, and `missed` where crossings were lost.
/// The stream ends with the event `partial` if this node loses its majority.
#[utoipa::path(params(Filter), responses((status = 200, body = String, content_type = "text/event-stream")))]
#[get("/v1/vehicles/stream")]
pub async fn stream(_: Can<READ>, node: Shared, streams: Data<Streams>, filter: Query<Filter>) -> Response {
    let place = streams.0.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
    node.live.await_whole().await?;
    let feed = Feed {
        wanted: filter.test(&node)?,
        zone_watch: filter.zones.as_ref().map(|set| ZoneWatch::new(&node, set)).transpose()?,
        zone: filter.zone.clone(),
        node: Arc::clone(&node),
        version: 0,
        removals: 0,
        stale_before: node.stale_before(),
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
    zone_watch: Option<ZoneWatch>,
    /// Where only one zone of the set is wanted.
    zone: Option<String>,
    /// Of the board.
    version: u64,
    removals: u64,
    stale_before: i64,
    shown: HashSet<Arc<str>>,
    /// Whether the last chunk was full.
    is_in_backlog: bool,
    has_ended: bool,
}

fn push_event(events: &mut Vec<u8>, name: &str, data: Value) {
    events.extend(format!("event: {name}\ndata: {data}\n\n").bytes());
}

impl<F: Fn(&Sighting, i64) -> bool + Send + 'static> Feed<F> {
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
        let mut fallen_silent = board.heard_in(self.stale_before..self.node.stale_before(), self.version);
        has_changes
            || fallen_silent.next().is_some()
            || self.zone_watch.as_ref().is_some_and(|watch| watch.may_have_events(&self.node))
    }

    fn with_news(mut self) -> (Self, Vec<u8>) {
        let mut events = Vec::new();
        self.tell_crossings(&mut events);
        self.tell_states(&mut events);
        (self, events)
    }

    fn tell_crossings(&mut self, events: &mut Vec<u8>) {
        let Some(watch) = &mut self.zone_watch else { return };
        for event in watch.events(&self.node) {
            let ZoneEvent::Crossed { vehicle, zone, crossing: Crossing { enters, fix, .. } } = event else {
                push_event(events, "missed", json!({"detail": "this reader was too slow, and missed zone events"}));
                continue;
            };
            if self.zone.as_ref().is_none_or(|wanted| *wanted == zone) {
                let [lon, lat] = fix.at.lon_lat();
                let time = traces::time::format(fix.time);
                let data = json!({"vehicle": vehicle, "zone": zone, "time": time, "lat": lat, "lon": lon, "occupied": fix.occupied});
                push_event(events, if enters { "entered" } else { "left" }, data);
            }
        }
    }

    fn tell_states(&mut self, events: &mut Vec<u8>) {
        let maps = self.node.replica.maps();
        let stale_before = self.node.stale_before();
        let board = self.node.live.board();
        let mut changed: Vec<_> = board.heard_in(self.stale_before..stale_before, self.version).cloned().collect();
        for (version, seen) in board.changed_after(self.version).take(CHUNK) {
            self.version = version;
            changed.push(seen.clone());
        }
        self.is_in_backlog = board.changed_after(self.version).next().is_some();
        let mut gone = Vec::new();
        if std::mem::replace(&mut self.removals, board.removals()) != self.removals {
            gone.extend(self.shown.extract_if(|vehicle| board.get(vehicle).is_none()));
        }
        self.stale_before = stale_before;
        drop(board);
        if let Some(watch) = &mut self.zone_watch {
            gone.iter().for_each(|erased| watch.forget(erased));
        }
        for seen in changed {
            if (self.wanted)(&seen, stale_before) {
                self.shown.insert(seen.vehicle.clone());
                events.extend(b"data: ");
                serde_json::to_writer(&mut *events, &Vehicle::new(&seen, maps.roads.as_deref(), stale_before))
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
