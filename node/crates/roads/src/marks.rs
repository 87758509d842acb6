//! What bears on the routes that are suggested, and not on which edges there are.

use serde::{Deserialize, Serialize};

use crate::Way;
use crate::tags::Tags;

/// How a route may use a road. A trace may show a vehicle on any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Usage {
    #[default]
    Open,
    /// Only to begin or to end there.
    EndsOnly,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WayMarks {
    pub way: i64,
    pub usage: Usage,
    pub is_toll: bool,
    pub is_link: bool,
    /// In km/h, forward and backward. None where the way states none.
    pub speed_limits: [Option<u8>; 2],
    /// Likewise, whether other routers leave it out: it is open only to taxis, or is said to be narrower than a car.
    pub bars_cars: [bool; 2],
}

impl WayMarks {
    /// Those of a way that has none stored.
    pub fn plain(way: &Way) -> Self {
        Self {
            way: way.id,
            usage: Usage::Open,
            is_toll: false,
            is_link: false,
            speed_limits: [way.speed_limit; 2],
            bars_cars: [false; 2],
        }
    }

    pub(crate) fn read(way: i64, tags: &Tags) -> Self {
        Self {
            way,
            usage: tags.usage(),
            is_toll: tags.get("toll:motorcar").or(tags.get("toll")) == Some("yes"),
            is_link: tags.get("highway").is_some_and(|kind| kind.ends_with("_link")),
            speed_limits: ["maxspeed:forward", "maxspeed:backward"].map(|key| tags.speed_limit_by(key)),
            bars_cars: [true, false].map(|is_forward| tags.bars_cars(is_forward)),
        }
    }
}

/// Both lists are sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// Of the ways that are not plain.
    pub ways: Vec<WayMarks>,
    /// Of nodes.
    pub locked_gates: Vec<i64>,
}

impl Marks {
    pub fn of(&self, way: &Way) -> WayMarks {
        let found = self.ways.binary_search_by_key(&way.id, |marks| marks.way);
        found.map_or(WayMarks::plain(way), |at| self.ways[at])
    }
}
