//! The log of events.

use actix_web::web::Query;
use actix_web::{HttpResponse, get};
use cluster::events::{self, Listed};
use cluster::{Happening, Replica};
use protocol::{EventCursor, Time};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use crate::problem::{Outcome, Problem};

pub(super) const MOST_EVENTS: usize = 1000;
const MOST_LAST: usize = 100;

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Event<'a> {
    /// The same wherever and however often the event is read.
    id: String,
    /// entered, left, withdrawn, silent, late, detour or arrived.
    kind: &'static str,
    vehicle: &'a str,
    /// Of a crossing: the name of the set, and the id of the zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    zones: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<&'a str>,
    /// These four are of the fix at which it happened.
    time: Option<String>,
    lat: f64,
    lon: f64,
    occupied: Option<bool>,
    /// The id of the crossing that is withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arrives_at: Option<String>,
    /// Of a detour, in metres: what is driven plus what remains, and what drivers usually take.
    #[serde(skip_serializing_if = "Option::is_none")]
    distance: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usual_distance: Option<u32>,
    /// When it entered the log.
    written: Option<String>,
}

fn shown(time: Time) -> Option<String> {
    traces::time::format(time.0)
}

impl<'a> Event<'a> {
    pub fn new(Listed { vehicle, logged, .. }: &'a Listed) -> Self {
        let cluster::Event { id, fix, what } = &logged.event;
        let [lon, lat] = fix.at.lon_lat();
        let event = Self {
            id: id.to_string(),
            kind: what.kind(),
            vehicle,
            zones: what.zone().map(|zone| zone.set.as_str()),
            zone: what.zone().map(|zone| zone.id.as_str()),
            time: shown(Time(fix.time)),
            lat,
            lon,
            occupied: fix.occupied,
            written: shown(logged.written),
            ..Self::default()
        };
        match *what {
            Happening::Entered(_) | Happening::Left(_) | Happening::Silent => event,
            Happening::Withdrawn { of, .. } => Self { of: Some(of.to_string()), ..event },
            Happening::Late { due, arrives_at } => Self { due: shown(due), arrives_at: shown(arrives_at), ..event },
            Happening::Detour { metres, usual_metres } => {
                Self { distance: Some(metres), usual_distance: Some(usual_metres), ..event }
            }
            Happening::Arrived { due } => Self { due: due.and_then(shown), ..event },
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Events<'a> {
    events: Vec<Event<'a>>,
    /// To be given as `after`, to any node.
    cursor: String,
    /// Whether more may be waiting already.
    more: bool,
}

#[derive(Deserialize, IntoParams)]
struct Reading {
    /// The cursor of an earlier answer, or `now`. With none, the answer begins with the oldest event that is kept.
    after: Option<String>,
    /// At most so many events; 1,000 by default and at most.
    limit: Option<usize>,
    /// In place of those two: the last so many events, at most 100.
    last: Option<usize>,
}

/// It blocks.
pub(super) fn parse_cursor(replica: &Replica, text: &str) -> Outcome<EventCursor> {
    match text {
        "" => Ok(EventCursor::default()),
        "now" => Ok(events::present_cursor(replica)?),
        _ => text.parse().map_err(|cause| Problem::invalid(format!("the cursor cannot be read: {cause}"))),
    }
}

/// The events after a cursor, in the order of their writing
///
/// A reader that goes on from each answer's cursor gets every event at least once.
#[utoipa::path(params(Reading), responses((status = 200, body = Events)))]
#[get("/v1/events")]
pub async fn list(_: Can<READ>, node: Shared, reading: Query<Reading>) -> Response {
    let limit = reading.limit.unwrap_or(MOST_EVENTS).max(1);
    Problem::check_limit("limit", limit, MOST_EVENTS)?;
    Problem::check_limit("last", reading.last.unwrap_or(0), MOST_LAST)?;
    node.live.await_whole().await?;
    let page = node.blocking(move |node| {
        if let Some(count) = reading.last {
            return Ok(events::last(&node.replica, count)?);
        }
        let after = parse_cursor(&node.replica, reading.after.as_deref().unwrap_or_default())?;
        Ok(events::read(&node.replica, &after, limit)?)
    });
    let page = page.await?;
    let events = page.events.iter().map(Event::new).collect();
    Ok(HttpResponse::Ok().json(Events { events, cursor: page.end().to_string(), more: page.is_full }))
}
