//! The live fleet's near future: where one vehicle is going, which can be at a place soon, and how many will be free.

use std::sync::Arc;

use cluster::Fallible;
use fleet::{Horizon, Moves, Sighting};
use futures::{StreamExt, TryStreamExt};
use ppm::Today;
use protocol::{Bound, History, PartitionSet, Prefer, Question, Time, decode, encode};
use roads::Point;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::ask::{ask_all, ask_owner};
use super::destinations::{Destination, Ending};
use super::held::key_of_rest;
use super::predict::method;
use super::routes::{Route, routes};
use super::seconds::{instant, to_a_tenth};
use super::ways::{Approaches, Start, has_arrived, place};
use crate::jobs::Work;
use crate::node::Node;

const PLACES: usize = 5;
/// So many vehicles' trips are asked for at once.
const AT_ONCE: usize = 4;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Outlook {
    /// The rest of its trip, whole. A vehicle that is parked or stale has none.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    route: Option<Route>,
    /// With a destination: whether it is there.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    arrived: Option<bool>,
    /// A list of vehicles leaves it out.
    #[serde(default)]
    #[schema(value_type = Vec<Destination>)]
    destinations: Vec<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Destination>)]
    best_guess: Option<Box<RawValue>>,
}

impl Outlook {
    /// For a vehicle that has reached its stored destination, wherever it is now.
    pub fn having_arrived(self) -> Self {
        Self { arrived: Some(true), ..self }
    }
}

async fn open_trip(node: &Arc<Node>, seen: &Sighting) -> Fallible<Option<History>> {
    let question = Question::OpenTrip { vehicle: seen.vehicle.to_string().into(), at: Time(seen.fix.time) };
    Ok(decode(&ask_owner(node, &seen.vehicle, question).await?)?)
}

/// Of a vehicle that is on no trip, from where it stands.
pub(super) fn standing(node: &Node, seen: &Sighting) -> Fallible<History> {
    let roads = node.roads()?;
    let edge = match seen.edge(&roads) {
        Some(edge) => edge,
        None => place(&roads, seen.fix.at.lon_lat(), "the vehicle")?.sides[0].edge,
    };
    let vehicle = Some(seen.vehicle.to_string());
    Ok(History { edges: vec![roads.id(edge)], vehicle, at: Some(node.present_of(seen)), ..History::default() })
}

pub async fn outlook(node: &Arc<Node>, seen: &Sighting, to: Option<Bound>, prefer: Prefer) -> Fallible<Outlook> {
    let is_reporting = !node.live.staleness().is_stale(seen) && node.replica.maps().roads.is_some();
    let trip = if is_reporting { open_trip(node, seen).await? } else { None };
    let trip = match trip {
        Some(trip) => trip,
        None if to.is_some() => standing(node, seen)?,
        None => return of_lost_fare(node, seen, is_reporting).await,
    };
    let position = Some(seen.fix.at.lon_lat());
    let history =
        History { to, prefer, position, method: method(node.replica.view().settings, None)?, geometry: true, ..trip };
    let question = Question::Destinations { history: History { top: PLACES, ..history.clone() }, zones: None };
    let places = ask_owner(node, key_of_rest(&history), question).await?;
    let mut outlook: Outlook = serde_json::from_slice(&places).map_err(|_| protocol::Refusal::Internal)?;
    if outlook.best_guess.is_none() && history.to.is_none() {
        outlook = of_lost_fare(node, seen, is_reporting).await?;
    }
    outlook.arrived = history.to.is_some().then(|| has_arrived(node.replica.maps().roads.as_deref(), &history));
    let at = history.at;
    outlook.route = routes(node, History { top: 1, ..history }, None).await?.routes.pop();
    if let Some(route) = &mut outlook.route {
        let arrival = at.zip(route.seconds.seconds).filter(|_| is_reporting);
        let is_there = outlook.arrived == Some(true);
        route.timing.arrives_at = arrival.and_then(|(at, seconds)| arrives_at(node, seen, at, seconds, is_there));
    }
    Ok(outlook)
}

/// A fare that is waiting, or on roads where no trip is known, is taken to end as those that begin there do.
async fn of_lost_fare(node: &Arc<Node>, seen: &Sighting, is_reporting: bool) -> Fallible<Outlook> {
    if !is_reporting || seen.fix.occupied != Some(true) {
        return Ok(Outlook::default());
    }
    let history = History {
        outset: Some(seen.fix.at.lon_lat()),
        vehicle: Some(seen.vehicle.to_string()),
        at: Some(seen.fix.time),
        occupied: Some(true),
        top: PLACES,
        ..History::default()
    };
    match ask_owner(node, "", Question::Destinations { history, zones: None }).await {
        Ok(places) => serde_json::from_slice(&places).map_err(|_| protocol::Refusal::Internal),
        Err(refusal) if refusal.is_passing() => Err(refusal),
        Err(_) => Ok(Outlook::default()),
    }
}

/// A vehicle that is still on its way does not arrive in the past.
fn arrives_at(node: &Node, seen: &Sighting, at: i64, seconds: f64, is_there: bool) -> Option<String> {
    let present = node.present_of(seen);
    let seconds_ago = if is_there || !Today::is_near(at, present) { 0.0 } else { (present - at) as f64 / 1000.0 };
    instant(at, seconds.max(seconds_ago))
}

/// When a vehicle can be at a place, free.
pub struct Arrival {
    pub seen: Arc<Sighting>,
    /// As likely as not by then.
    pub seconds: f64,
    /// Of being there within the time that was asked about.
    pub probability: f64,
}

/// One way in which a vehicle may become free.
struct Release {
    start: Start,
    share: f64,
    seconds: f64,
}

async fn releases(node: &Arc<Node>, seen: &Sighting) -> Fallible<Vec<Release>> {
    if seen.fix.occupied != Some(true) {
        let edge = node.replica.maps().roads.as_ref().and_then(|roads| seen.edge(roads));
        return Ok(vec![Release { start: Start(seen.fix.at, edge), share: 1.0, seconds: 0.0 }]);
    }
    let Some(trip) = open_trip(node, seen).await? else { return Ok(Vec::new()) };
    let edge = trip.key().to_owned();
    let endings: Vec<Ending> = decode(&ask_owner(node, &edge, Question::Endings(trip)).await?)?;
    let roads = node.roads()?;
    let release = |Ending { edge, share, seconds }| {
        Some(Release { start: Start(roads.edges().get(edge as usize)?.end, Some(edge)), share, seconds })
    };
    Ok(endings.into_iter().filter_map(release).collect())
}

/// Those of some vehicles that can more likely than not be free at a place within so many seconds, soonest first.
/// One that is occupied first ends its fare.
pub async fn arrivals(
    node: &Arc<Node>,
    vehicles: Vec<Arc<Sighting>>,
    to: Point,
    within: f64,
    prefer: Prefer,
) -> Fallible<Vec<Arrival>> {
    let all = futures::stream::iter(&vehicles).map(|seen| releases(node, seen));
    let all: Vec<Vec<Release>> = all.buffered(AT_ONCE).try_collect().await?;
    let in_time = all.iter().flatten().filter(|release| release.seconds <= within);
    let mut starts: Vec<Start> = in_time.map(|release| release.start).collect();
    starts.sort_unstable();
    starts.dedup();
    let question = encode(&Approaches { starts: starts.clone(), to, at: node.fleet_time(), prefer });
    let drives: Vec<Option<f64>> = decode(&ask_owner(node, "", Question::Approaches(question.into())).await?)?;
    let mut arrivals = Vec::new();
    for (seen, releases) in vehicles.into_iter().zip(all) {
        let drive = |release: &Release| *drives.get(starts.binary_search(&release.start).ok()?)?;
        let times = releases.iter().filter_map(|release| Some((release.seconds + drive(release)?, release.share)));
        let mut times: Vec<(f64, f64)> = times.filter(|&(seconds, _)| seconds <= within).collect();
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut probability = 0.0;
        let mut median = None;
        for (seconds, share) in times {
            probability += share;
            median = median.or((probability >= 0.5).then_some(seconds));
        }
        arrivals.extend(median.map(|seconds| Arrival {
            seen,
            seconds: to_a_tenth(seconds),
            probability: probability.min(1.0),
        }));
    }
    arrivals.sort_by(|a, b| a.seconds.total_cmp(&b.seconds).then_with(|| a.seen.vehicle.cmp(&b.seen.vehicle)));
    Ok(arrivals)
}

#[derive(Serialize, ToSchema)]
pub struct ZoneForecast {
    zone: String,
    free_now: u64,
    /// The expected number.
    free_then: f64,
}

pub async fn forecast(node: &Arc<Node>, set: &str, ahead_seconds: u32) -> Fallible<Vec<ZoneForecast>> {
    let zones = node.zones(set)?;
    node.live.await_whole().await?;
    let situations: Vec<_> = node.reporting().iter().map(|seen| seen.situation()).collect();
    let stale_seconds = node.settings.stale_seconds;
    let horizon = Horizon { now: node.fleet_time(), ahead_seconds, stale_seconds, fleet: situations.len() as u64 };
    let question = |partitions| Question::Moves { horizon: encode(&horizon).into(), zones: set.into(), partitions };
    let parts = ask_all(node, PartitionSet::ALL, question).await?;
    let job = move |_: &Node| {
        let moves = parts.iter().try_fold(Moves::default(), |all, part| decode(part).map(|part| all.merged(part)))?;
        let count = zones.set.zones.len();
        let now = fleet::free_by_zone(&situations, &zones.index, count);
        let then = if ahead_seconds == 0 { now.clone() } else { moves.forecast(&situations, &zones.index, count) };
        let row = |at: usize| ZoneForecast {
            zone: zones.set.zones[at].id.clone(),
            free_now: now[at] as u64,
            free_then: (then[at] * 100.0).round() / 100.0,
        };
        Ok((0..count).map(row).collect())
    };
    node.off_thread(Work::Computation, job).await?
}
