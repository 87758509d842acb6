//! OSRM's grammar of coordinates and of the values of options.

use std::collections::BTreeMap;
use std::str::FromStr;

use roads::Point;
use serde::{Deserialize, Serialize};

use super::request::{Request, Service};

/// The most coordinates of each service. A URL holds about 2,500 as text, and more as a polyline.
const MOST_TO_MATCH: usize = 100_000;
const MOST_TO_ROUTE: usize = 500;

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

    pub fn malformed(name: &str) -> Self {
        Self::new("InvalidQuery", format!("Query string malformed in {name}"))
    }
}

/// The options that are not read yet.
pub struct Given<'a> {
    pub options: BTreeMap<&'a str, &'a str>,
    pub points: usize,
}

impl<'a> Given<'a> {
    /// The first is the default.
    pub fn choice<T: Copy>(&mut self, name: &str, allowed: &[(&str, T)]) -> Result<T, Failure> {
        let value = self.options.remove(name).unwrap_or(allowed[0].0);
        allowed.iter().find(|(word, _)| *word == value).map(|(_, meaning)| *meaning).ok_or(Failure::malformed(name))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, Failure> {
        self.choice(name, &[("false", false), ("true", true)])
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.options.remove(name).map(|text| text.parse().map_err(|_| Failure::malformed(name))).transpose()
    }

    pub fn for_each_point<T>(&mut self, name: &str, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, Failure> {
        let Some(list) = self.options.remove(name) else { return Ok(Vec::new()) };
        if list.split(';').count() != self.points {
            let message = format!("Number of elements in {name} does not match coordinate size {}", self.points);
            return Err(Failure::new("InvalidOptions", message));
        }
        list.split(';').map(read).collect::<Option<_>>().ok_or(Failure::malformed(name))
    }

    pub fn places(&mut self, name: &str) -> Result<Vec<usize>, Failure> {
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

    pub fn annotations(&mut self, service: Service) -> Result<Vec<String>, Failure> {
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
pub fn unless_empty<T: FromStr>(text: &str) -> Option<Option<T>> {
    if ["", "unlimited"].contains(&text) { Some(None) } else { text.parse().ok().map(Some) }
}

pub fn points(request: &Request) -> Result<Vec<Point>, Failure> {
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
