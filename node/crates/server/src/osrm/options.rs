//! What a request to one of OSRM's services asks for.

use std::str::FromStr;

use ppm::Avoided;
use protocol::Prefer;
use roads::{Point, Roads};
use serde_json::Value;
use traces::time::Clock;

use super::grammar::{Failure, Given, points, unless_empty};
use super::request::{Request, Service};
use crate::settings::Side;

const MOST_NEAREST: usize = 100;
/// Every service takes these.
const COMMON: [&str; 11] = [
    "token",
    "fallback_coordinate",
    "format",
    "hints",
    "generate_hints",
    "radiuses",
    "bearings",
    "approaches",
    "exclude",
    "snapping",
    "skip_waypoints",
];
/// The matcher follows the trace, whatever these say.
const VOID_IN_MATCH: [&str; 5] = ["approaches", "bearings", "exclude", "radiuses", "tidy"];

/// On which side of a vehicle a coordinate is to lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Approach {
    Unrestricted,
    Curb,
    Opposite,
}

fn approach(text: &str) -> Option<Approach> {
    match text {
        "" | "unrestricted" => Some(Approach::Unrestricted),
        "curb" => Some(Approach::Curb),
        "opposite" => Some(Approach::Opposite),
        _ => None,
    }
}

fn avoided(list: &str) -> Result<Avoided, Failure> {
    let mut avoided = Avoided::default();
    for class in list.split(',') {
        match class {
            "motorway" => avoided.motorways = true,
            "toll" => avoided.tolls = true,
            // No route takes a ferry.
            "ferry" | "" => {}
            _ => return Err(Failure::new("InvalidValue", "Only motorway, toll and ferry can be excluded.")),
        }
    }
    Ok(avoided)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Geometries {
    Polyline,
    Polyline6,
    GeoJson,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overview {
    Whole,
    ByLegs,
    None,
}

/// The directions, in degrees from north, in which a vehicle may pass a coordinate.
#[derive(Clone, Copy)]
pub struct Bearing {
    pub degrees: u16,
    pub range: u16,
}

impl FromStr for Bearing {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (degrees, range) = text.split_once(',').ok_or(())?;
        Ok(Self { degrees: degrees.parse().map_err(drop)?, range: range.parse().map_err(drop)? })
    }
}

pub struct Options {
    pub points: Vec<Point>,
    /// Each of these four is empty, or has an item for each point.
    pub radiuses: Vec<Option<f32>>,
    pub bearings: Vec<Option<Bearing>>,
    pub approaches: Vec<Approach>,
    pub timestamps: Vec<u32>,
    pub driving_side: Side,
    pub prefer: Prefer,
    pub avoided: Avoided,
    /// Also to a tunnel or a scrap.
    pub snaps_anywhere: bool,
    /// The time of departure, in Unix milliseconds.
    pub at: Option<i64>,
    pub geometries: Geometries,
    pub overview: Overview,
    pub annotations: Vec<String>,
    pub steps: bool,
    pub splits_at_gaps: bool,
    pub continues_straight: bool,
    /// Places in `points`, all by default: where legs end, and a table's rows and columns.
    pub waypoints: Vec<usize>,
    pub sources: Vec<usize>,
    pub destinations: Vec<usize>,
    pub names_waypoints: bool,
    pub fallback_speed: Option<f64>,
    pub falls_back_from_roads: bool,
    pub scale_factor: f64,
    pub number: usize,
    skips_waypoints: bool,
    /// Those that were given, and can have no effect.
    ignored: Vec<&'static str>,
}

/// Those that a service takes, besides the ones that all do.
fn own_options(service: Service) -> Vec<&'static str> {
    let of_routes =
        ["geometries", "overview", "annotations", "steps", "alternatives", "continue_straight", "waypoints"];
    match service {
        Service::Match => [&of_routes[..], &["timestamps", "gaps", "tidy"]].concat(),
        Service::Route => [&of_routes[..], &["at", "prefer"]].concat(),
        Service::Table => {
            vec!["sources", "destinations", "annotations", "fallback_speed", "scale_factor", "at", "prefer"]
        }
        Service::Nearest => vec!["number"],
    }
}

impl Options {
    pub fn parse(request: &Request) -> Result<Self, Failure> {
        let points = points(request)?;
        let mut known = own_options(request.service);
        known.extend(COMMON);
        if let Some(unknown) = request.options.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(Failure::malformed(&unknown[..unknown.floor_char_boundary(64)]));
        }
        let options = request.options.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let mut given = Given { options, points: points.len() };
        if given.options.get("alternatives").is_some_and(|count| count.parse::<u32>().is_err()) {
            given.flag("alternatives")?;
        }
        let at = given.options.remove("at").map(|time| Clock::default().parse(time)).transpose();
        let geometries = [
            ("polyline", Geometries::Polyline),
            ("polyline6", Geometries::Polyline6),
            ("geojson", Geometries::GeoJson),
        ];
        let overviews = [
            ("simplified", Overview::Whole),
            ("full", Overview::Whole),
            ("by_legs", Overview::ByLegs),
            ("false", Overview::None),
        ];
        let usual = if request.service == Service::Match { Prefer::Likeliest } else { request.defaults.prefer };
        let preferences = [("", usual), ("likeliest", Prefer::Likeliest), ("fastest", Prefer::Fastest)];
        let is_void = |name: &&str| request.service == Service::Match && request.options.contains_key(*name);
        let options = Self {
            points,
            ignored: VOID_IN_MATCH.into_iter().filter(is_void).collect(),
            driving_side: request.defaults.driving_side,
            prefer: given.choice("prefer", &preferences)?,
            avoided: avoided(given.options.remove("exclude").unwrap_or_default())?,
            snaps_anywhere: given.choice("snapping", &[("default", false), ("any", true)])?,
            approaches: given.for_each_point("approaches", approach)?,
            radiuses: given.for_each_point("radiuses", unless_empty)?,
            bearings: given.for_each_point("bearings", unless_empty)?,
            timestamps: given.for_each_point("timestamps", |time| time.parse().ok())?,
            at: at.map_err(|cause| Failure::malformed(&format!("at: {cause}")))?,
            geometries: given.choice("geometries", &geometries)?,
            overview: given.choice("overview", &overviews)?,
            annotations: given.annotations(request.service)?,
            steps: given.flag("steps")?,
            splits_at_gaps: given.choice("gaps", &[("split", true), ("ignore", false)])?,
            continues_straight: given
                .choice("continue_straight", &[("default", true), ("true", true), ("false", false)])?,
            names_waypoints: given.options.contains_key("waypoints"),
            waypoints: given.places("waypoints")?,
            sources: given.places("sources")?,
            destinations: given.places("destinations")?,
            fallback_speed: given.number("fallback_speed")?,
            falls_back_from_roads: given.choice("fallback_coordinate", &[("input", false), ("snapped", true)])?,
            scale_factor: given.number("scale_factor")?.unwrap_or(1.0),
            number: given.number("number")?.unwrap_or(1),
            skips_waypoints: given.flag("skip_waypoints")?,
        };
        options.check().map(|()| options)
    }

    fn check(&self) -> Result<(), Failure> {
        let invalid = |message| Err(Failure::new("InvalidValue", message));
        let ends = [self.waypoints.first(), self.waypoints.last()];
        if !self.timestamps.is_sorted() {
            return invalid("Timestamps need to be monotonically increasing.");
        }
        if ends != [Some(&0), Some(&(self.points.len() - 1))] {
            return invalid("First and last coordinates must be specified as waypoints.");
        }
        if !self.waypoints.is_sorted_by(|a, b| a < b) {
            return invalid("Waypoints must be in increasing order.");
        }
        if self.number > MOST_NEAREST {
            return Err(Failure::new("TooBig", format!("The number of results is over {MOST_NEAREST}")));
        }
        let is_positive = |number: f64| number > 0.0 && number.is_finite();
        if self.number == 0 || !is_positive(self.scale_factor) || !self.fallback_speed.is_none_or(is_positive) {
            return Err(Failure::new("InvalidOptions", "number, scale_factor and fallback_speed must be above 0"));
        }
        Ok(())
    }

    pub fn is_waypoint(&self, point: usize) -> bool {
        self.waypoints.binary_search(&point).is_ok()
    }

    pub fn wants(&self, annotation: &str) -> bool {
        self.annotations.iter().any(|wanted| wanted == annotation)
    }

    /// Without what `skip_waypoints` leaves out, and with the options that had no effect.
    pub fn finished(mut self, mut answer: Value, roads: &Roads) -> Value {
        if self.avoided.tolls && !roads.has_marks() {
            self.ignored.push("exclude=toll");
        }
        if !self.ignored.is_empty() {
            answer["ignored"] = self.ignored.into();
        }
        if let Some(fields) = answer.as_object_mut().filter(|_| self.skips_waypoints) {
            fields.retain(|name, _| !["waypoints", "tracepoints", "sources", "destinations"].contains(&name.as_str()));
        }
        answer
    }
}
