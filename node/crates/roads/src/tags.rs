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
    pub const COUNT: usize = Self::Service as usize + 1;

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

    /// The same for a ramp or a slip road.
    pub(crate) fn usual_link_speed(self) -> u8 {
        [45, 40, 30, 25, 20, 20, 20, 10, 15][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Both,
    Forward,
    Backward,
}

pub(crate) struct Tags<'a>(pub &'a [(&'a str, &'a str)]);

impl<'a> Tags<'a> {
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    /// None for anything that is not a road for cars.
    pub fn class(&self) -> Option<Class> {
        Class::of(self.get("highway")?).filter(|_| self.get("area") != Some("yes"))
    }

    /// Whether a receiver loses the sky there.
    pub fn is_tunnel(&self) -> bool {
        self.get("tunnel") == Some("yes")
    }

    pub fn name(&self) -> &'a str {
        self.get("name").or(self.get("ref")).unwrap_or_default()
    }

    /// In km/h, where `maxspeed` is a plain number. A way's marks have all the other forms.
    pub fn speed_limit(&self) -> Option<u8> {
        let text = self.get("maxspeed")?;
        let (number, scale) = text.strip_suffix("mph").map_or((text, 1.0), |miles| (miles, 1.609));
        let speed = number.trim().parse::<f32>().ok()? * scale;
        (speed >= 5.0).then_some(speed.round() as u8)
    }
}
