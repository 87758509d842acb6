//! The live fleet as server-sent events.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix_web::web::{Bytes, Data, Query};
use actix_web::{HttpResponse, get};
use fleet::{Crossing, Sighting};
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
#[utoipa::path(params(Filter), responses((status = 200, body = String, content_type = "text/event-stream")))]
#[get("/v1/vehicles/stream")]
pub async fn stream(_: Can<READ>, node: Shared, streams: Data<Streams>, filter: Query<Filter>) -> Response {
    let place = streams.0.clone().try_acquire_owned().map_err(|_| Problem::busy())?;
    let feed = Feed {
        wanted: filter.test(&node)?,
        zone_watch: filter.zones.as_ref().map(|set| ZoneWatch::new(&node, set)).transpose()?,
        zone: filter.zone.clone(),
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
    zone_watch: Option<ZoneWatch>,
    /// Where only one zone of the set is wanted.
    zone: Option<String>,
    version: Option<u64>,
    stale_before: i64,
    shown: HashSet<Arc<str>>,
}

fn push_event(events: &mut Vec<u8>, name: &str, data: Value) {
    events.extend(format!("event: {name}\ndata: {data}\n\n").bytes());
}

impl<F: Fn(&Sighting, i64) -> bool> Feed<F> {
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
        let changed = board
            .since(self.version.unwrap_or(0))
            .filter(|(seen, newer)| *newer || (self.stale_before..stale_before).contains(&seen.heard));
        let changed: Vec<_> = changed.map(|(seen, _)| seen.clone()).collect();
        let mut gone: Vec<_> = self.shown.extract_if(|vehicle| board.get(vehicle).is_none()).collect();
        self.version = Some(board.version());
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
