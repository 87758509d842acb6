//! A request as text, whether it came in a URL or as JSON.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use protocol::Prefer;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::lenient::Capped;
use crate::settings::Side;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Service {
    Match,
    Route,
    Table,
    Nearest,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub service: Service,
    pub coordinates: String,
    pub options: BTreeMap<String, String>,
    pub defaults: Defaults,
}

/// The settings of the node that the client asked.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Defaults {
    pub prefer: Prefer,
    pub driving_side: Side,
}

/// The options whose lists have commas between their items, and not semicolons.
const COMMA_LISTS: [&str; 2] = ["annotations", "exclude"];

impl Request {
    /// Whether it may take seconds. It is told by the length of the coordinates, since they are not read yet.
    pub fn is_heavy(&self) -> bool {
        let bytes_per_point = if self.coordinates.starts_with("polyline") { 4 } else { 20 };
        let most_light_points = if self.service == Service::Match { 1000 } else { 30 };
        self.coordinates.len() > most_light_points * bytes_per_point
    }

    /// `coordinates` are decoded, and `query` is not.
    pub fn from_url(service: Service, mut coordinates: String, mut query: &str) -> Self {
        // A polyline may hold a question mark, which OSRM's clients do not escape.
        if coordinates.starts_with("polyline")
            && !coordinates.contains(')')
            && let Some(end) = query.find(')')
        {
            let (rest, options) = query.split_at(query[end..].find('?').map_or(query.len(), |at| end + at));
            coordinates = format!("{coordinates}?{}", percent_decode_str(rest).decode_utf8_lossy());
            query = options.trim_start_matches('?');
        }
        let options = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Self { service, coordinates, options, defaults: Defaults::default() }
    }

    pub fn from_json(service: Service, body: &[u8]) -> serde_json::Result<Self> {
        let mut options = BTreeMap::new();
        for (name, value) in serde_json::from_slice::<Fields>(body)?.0 {
            let separators = if COMMA_LISTS.contains(&name.as_str()) { "," } else { ";," };
            options.insert(name, as_in_url(value, separators)?);
        }
        let coordinates = options.remove("coordinates").unwrap_or_default();
        Ok(Self { service, coordinates, options, defaults: Defaults::default() })
    }
}

/// No more fields, and no longer lists, are read than any service takes.
const MOST_FIELDS: usize = 64;
const MOST_ITEMS: usize = 100_001;

struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object with coordinates and options")
    }

    fn visit_map<A: serde::de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            if self.0.len() == MOST_FIELDS {
                return Err(serde::de::Error::custom("too many options"));
            }
            self.0.push(field);
        }
        Ok(self)
    }
}

/// `separators` has one character for each level of lists.
fn as_in_url(value: &RawValue, separators: &str) -> serde_json::Result<String> {
    let text = value.get();
    match (text.as_bytes().first(), separators.split_at_checked(1)) {
        (Some(b'"'), _) => serde_json::from_str(text),
        (Some(b'n'), _) => Ok(String::new()),
        (Some(b'['), Some((separator, deeper))) => {
            let items: Capped<&RawValue, MOST_ITEMS> = serde_json::from_str(text)?;
            let items = items.first_items().into_iter().map(|item| as_in_url(item, deeper));
            Ok(items.collect::<Result<Vec<_>, _>>()?.join(separator))
        }
        _ => Ok(text.into()),
    }
}
