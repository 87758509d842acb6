//! What OpenStreetMap's tags mean for a car.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Motorway,
    Trunk,
    Primary,
    Secondary,
    Tertiary,
    Unclassified,
    Residential,
    LivingStreet,
    Service,
}

impl Class {
    fn of(highway: &str) -> Option<Self> {
        Some(match highway.strip_suffix("_link").unwrap_or(highway) {
            "motorway" => Self::Motorway,
            "trunk" => Self::Trunk,
            "primary" => Self::Primary,
            "secondary" => Self::Secondary,
            "tertiary" => Self::Tertiary,
            "unclassified" | "road" => Self::Unclassified,
            "residential" => Self::Residential,
            "living_street" => Self::LivingStreet,
            "service" => Self::Service,
            _ => return None,
        })
    }

    /// The speed limit, in km/h, of a road that states none.
    pub fn usual_speed(self) -> u8 {
        [110, 90, 60, 50, 50, 40, 30, 10, 15][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Both,
    Forward,
    Backward,
}

/// From the most specific to the least; the first that is present decides.
const MODES: [&str; 4] = ["motorcar", "motor_vehicle", "vehicle", "access"];

pub(crate) struct Tags<'a>(pub &'a [(&'a str, &'a str)]);

impl<'a> Tags<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// None for anything that a car or a taxi may not drive on.
    pub fn class(&self) -> Option<Class> {
        let class = Class::of(self.get("highway")?)?;
        let access = MODES.iter().find_map(|mode| self.get(mode));
        let closed = matches!(access, Some("no" | "private" | "agricultural" | "forestry" | "emergency"));
        let for_taxis = ["taxi", "psv"].iter().any(|mode| matches!(self.get(mode), Some("yes" | "designated")));
        ((!closed || for_taxis) && self.get("area") != Some("yes")).then_some(class)
    }

    pub fn direction(&self) -> Direction {
        let implied =
            self.get("highway") == Some("motorway") || matches!(self.get("junction"), Some("roundabout" | "circular"));
        match self.get("oneway") {
            Some("yes" | "true" | "1") => Direction::Forward,
            Some("-1" | "reverse") => Direction::Backward,
            None if implied => Direction::Forward,
            _ => Direction::Both,
        }
    }

    pub fn name(&self) -> &'a str {
        self.get("name").or(self.get("ref")).unwrap_or_default()
    }

    /// In km/h.
    pub fn speed_limit(&self) -> Option<u8> {
        let text = self.get("maxspeed")?;
        let (number, scale) = text.strip_suffix("mph").map_or((text, 1.0), |miles| (miles, 1.609));
        let speed = number.trim().parse::<f32>().ok()? * scale;
        (speed >= 5.0).then_some(speed.round() as u8)
    }

    /// For a turn restriction that binds cars: whether it names the only way on, or a banned one.
    pub fn restriction_is_only(&self) -> Option<bool> {
        let rule = ["restriction:motorcar", "restriction:motor_vehicle", "restriction"];
        let rule = rule.iter().find_map(|key| self.get(key))?;
        let exempt = self.get("except").is_some_and(|list| list.split(';').any(|mode| MODES.contains(&mode.trim())));
        let only = rule.starts_with("only_");
        (!exempt && (only || rule.starts_with("no_"))).then_some(only)
    }
}
