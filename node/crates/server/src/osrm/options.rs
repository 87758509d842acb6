//! OSRM's grammar of coordinates and options.

use std::collections::BTreeMap;
use std::str::FromStr;

use roads::Point;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use traces::time::Clock;

use super::request::{Request, Service};

/// The most coordinates of each service. A URL holds about 2,500 as text, and more as a polyline.
const MOST_TO_MATCH: usize = 100_000;
const MOST_TO_ROUTE: usize = 500;
const MOST_NEAREST: usize = 100;
/// They are taken, and change nothing.
const IGNORED: [&str; 6] = ["token", "hints", "approaches", "exclude", "format", "fallback_coordinate"];

/// In OSRM's own form.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    code: String,
    message: String,
}

impl Failure {
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.into(), message: message.to_string() }
    }

    fn malformed(name: &str) -> Self {
        Self::new("InvalidQuery", format!("Query string malformed in {name}"))
    }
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
    /// Each of these three is empty, or has an item for each point.
    pub radiuses: Vec<Option<f32>>,
    pub bearings: Vec<Option<Bearing>>,
    pub timestamps: Vec<u32>,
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
    pub fallback_speed: Option<f64>,
    pub scale_factor: f64,
    pub number: usize,
    skips_waypoints: bool,
}

/// The options that are not read yet.
struct Given<'a> {
    options: BTreeMap<&'a str, &'a str>,
    points: usize,
}

impl<'a> Given<'a> {
    /// The first is the default.
    fn choice<T: Copy>(&mut self, name: &str, allowed: &[(&str, T)]) -> Result<T, Failure> {
        let value = self.options.remove(name).unwrap_or(allowed[0].0);
        allowed.iter().find(|(word, _)| *word == value).map(|(_, meaning)| *meaning).ok_or(Failure::malformed(name))
    }

    fn flag(&mut self, name: &str) -> Result<bool, Failure> {
        self.choice(name, &[("false", false), ("true", true)])
    }

    fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.options.remove(name).map(|text| text.parse().map_err(|_| Failure::malformed(name))).transpose()
    }

    fn for_each_point<T>(&mut self, name: &str, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, Failure> {
        let Some(list) = self.options.remove(name) else { return Ok(Vec::new()) };
        if list.split(';').count() != self.points {
            let message = format!("Number of elements in {name} does not match coordinate size {}", self.points);
            return Err(Failure::new("InvalidOptions", message));
        }
        list.split(';').map(read).collect::<Option<_>>().ok_or(Failure::malformed(name))
    }

    fn places(&mut self, name: &str) -> Result<Vec<usize>, Failure> {
        let Some(list) = self.options.remove(name).filter(|list| *list != "all") else {
            return Ok((0..self.points).collect());
        };
        if list.split(';').count() > self.points.max(MOST_TO_ROUTE) {
            return Err(Failure::new("TooBig", format!("Too many {name}")));
        }
        let places = list.split(';').map(str::parse).collect::<Result<Vec<usize>, _>>();
        let places = places.map_err(|_| Failure::malformed(name))?;
        if places.iter().any(|&place| place >= self.points) {
            return Err(Failure::new("InvalidOptions", format!("An index in {name} is beyond the coordinates")));
        }
        Ok(places)
    }

    fn annotations(&mut self, service: Service) -> Result<Vec<String>, Failure> {
        const OF_LEGS: [&str; 6] = ["nodes", "distance", "duration", "speed", "weight", "datasources"];
        let is_table = service == Service::Table;
        let allowed = if is_table { &OF_LEGS[1..3] } else { &OF_LEGS };
        let names: Vec<&str> = match self.options.remove("annotations") {
            None if is_table => vec!["duration"],
            None | Some("false") => Vec::new(),
            Some("true") => allowed.to_vec(),
            Some(list) => list.split(',').take(2 * OF_LEGS.len()).collect(),
        };
        let is_known = names.iter().all(|name| allowed.contains(name));
        is_known.then(|| names.into_iter().map(Into::into).collect()).ok_or(Failure::malformed("annotations"))
    }
}

/// An empty item means that there is no limit.
fn unless_empty<T: FromStr>(text: &str) -> Option<Option<T>> {
    if ["", "unlimited"].contains(&text) { Some(None) } else { text.parse().ok().map(Some) }
}

fn points(request: &Request) -> Result<Vec<Point>, Failure> {
    let text = request.coordinates.strip_suffix(".json").unwrap_or(&request.coordinates);
    let encoded = |prefix, precision| {
        Some(polyline::decode_polyline(text.strip_prefix(prefix)?.strip_suffix(')')?, precision).ok())
    };
    let pair = |pair: &str| pair.split_once(',').and_then(|(lon, lat)| Some((lon.parse().ok()?, lat.parse().ok()?)));
    let (fewest, most) = match request.service {
        Service::Match => (2, MOST_TO_MATCH),
        Service::Route | Service::Table => (2, MOST_TO_ROUTE),
        Service::Nearest => (1, MOST_TO_ROUTE),
    };
    let degrees: Option<Vec<(f64, f64)>> = match encoded("polyline(", 5).or_else(|| encoded("polyline6(", 6)) {
        Some(line) => line.map(|line| line.coords().map(|at| at.x_y()).collect()),
        None => text.split(';').map(pair).collect(),
    };
    let degrees = degrees.ok_or(Failure::malformed("the coordinates"))?;
    if degrees.len() < fewest {
        return Err(Failure::new("InvalidOptions", "Number of coordinates needs to be at least two."));
    }
    if degrees.len() > most {
        return Err(Failure::new("TooBig", format!("There are more than {most} coordinates")));
    }
    let valid = degrees.into_iter().map(|(lon, lat)| Point::from_degrees(lat, lon)).collect::<Option<_>>();
    valid.ok_or(Failure::new("InvalidValue", "Invalid coordinate value."))
}

/// Those that a service takes, besides the ones that all do.
fn own_options(service: Service) -> Vec<&'static str> {
    let of_routes =
        ["geometries", "overview", "annotations", "steps", "alternatives", "continue_straight", "waypoints"];
    match service {
        Service::Match => [&of_routes[..], &["timestamps", "gaps", "tidy"]].concat(),
        Service::Route => [&of_routes[..], &["at"]].concat(),
        Service::Table => vec!["sources", "destinations", "annotations", "fallback_speed", "scale_factor", "at"],
        Service::Nearest => vec!["number"],
    }
}

impl Options {
    pub fn parse(request: &Request) -> Result<Self, Failure> {
        let points = points(request)?;
        let mut known = own_options(request.service);
        known.extend(IGNORED.into_iter().chain([
            "radiuses",
            "bearings",
            "generate_hints",
            "skip_waypoints",
            "snapping",
        ]));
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
        let options = Self {
            points,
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
            waypoints: given.places("waypoints")?,
            sources: given.places("sources")?,
            destinations: given.places("destinations")?,
            fallback_speed: given.number("fallback_speed")?,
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

    /// Without what `skip_waypoints` leaves out.
    pub fn trimmed(&self, mut answer: Value) -> Value {
        if let Some(fields) = answer.as_object_mut().filter(|_| self.skips_waypoints) {
            fields.retain(|name, _| !["waypoints", "tracepoints", "sources", "destinations"].contains(&name.as_str()));
        }
        answer
    }
}
