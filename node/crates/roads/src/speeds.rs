//! Speed limits as OpenStreetMap writes them, in km/h.

use crate::tags::Tags;

/// No road is taken to be driven faster.
pub const HIGHEST_LIMIT: u8 = 140;
const NO_LIMIT: u8 = 130;
const WALKING: u8 = 6;
const KM_IN_A_MILE: f32 = 1.609;

/// The keys that may hold a country's code in place of a number. The first that can be read decides.
const KEYS: [&str; 4] = ["maxspeed", "maxspeed:type", "zone:maxspeed", "source:maxspeed"];

/// `50`, `50 km/h` or `30 mph`.
fn number(text: &str) -> Option<u8> {
    let (digits, scale) = match text.strip_suffix("mph") {
        Some(miles) => (miles, KM_IN_A_MILE),
        None => (text.strip_suffix("km/h").unwrap_or(text), 1.0),
    };
    let speed = digits.trim().parse::<f32>().ok()? * scale;
    (speed >= 5.0).then_some(speed.round() as u8)
}

/// What a country's law sets for a kind of road, as in `DE:urban` and `DE:zone30`.
fn by_law(country: &str, kind: &str) -> Option<u8> {
    let is_in_miles = matches!(country, "GB" | "UK" | "US");
    let zone = kind.trim_start_matches("zone").trim_start_matches(':');
    if zone.parse::<u8>().is_ok() {
        return if is_in_miles { number(&format!("{zone} mph")) } else { number(zone) };
    }
    Some(match (kind, country) {
        ("living_street" | "walk", "DE" | "AT") => WALKING,
        ("living_street", _) => 20,
        ("bicycle_road" | "cyclestreet", _) => 30,
        ("urban" | "nsl_restricted", "GB" | "UK") => 48,
        ("urban", "BE-BRU") => 30,
        ("urban", "RU" | "BY" | "KZ") => 60,
        ("urban", _) => 50,
        ("rural" | "nsl_single", "GB" | "UK") => 97,
        ("rural", "BE-VLG" | "SE") => 70,
        ("rural", "CH" | "DK" | "FI" | "FR" | "NL" | "NO") => 80,
        ("rural", "AT" | "DE") => 100,
        ("rural", _) => 90,
        ("motorway" | "nsl_dual", "GB" | "UK") => 113,
        ("trunk", _) => 100,
        ("motorway", "NO" | "RU" | "SE" | "BY") => 110,
        ("motorway", "BE" | "BE-VLG" | "BE-WAL" | "CH" | "ES" | "FI" | "IE" | "PT") => 120,
        ("motorway", "BG" | "PL") => 140,
        ("motorway", _) => 130,
        _ => return None,
    })
}

fn limit(text: &str) -> Option<u8> {
    match text {
        "none" => Some(NO_LIMIT),
        "walk" => Some(WALKING),
        _ => number(text).or_else(|| text.split_once(':').and_then(|(country, kind)| by_law(country, kind))),
    }
}

impl Tags<'_> {
    /// By the key of one direction, or else by those of both. Of a list, the lowest.
    pub fn speed_limit_by(&self, direction_key: &str) -> Option<u8> {
        let mut values = [direction_key].into_iter().chain(KEYS).filter_map(|key| self.get(key));
        values.find_map(|list| list.split(';').map(str::trim).filter_map(limit).min())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_read_however_it_is_written() {
        let cases = [
            ("maxspeed=50 km/h", Some(50)),
            ("maxspeed=25 mph", Some(40)),
            ("maxspeed=none", Some(130)),
            ("maxspeed=DE:rural", Some(100)),
            ("maxspeed=RU:urban", Some(60)),
            ("maxspeed=DE:zone:30", Some(30)),
            ("maxspeed:type=GB:zone20", Some(32)),
            ("maxspeed=70;50", Some(50)),
            ("maxspeed=50|maxspeed:forward=80", Some(80)),
            ("maxspeed=50|maxspeed:backward=80|source:maxspeed=DE:rural", Some(50)),
            ("maxspeed=signals|source:maxspeed=sign", None),
        ];
        for (text, expected) in cases {
            let tags: Vec<_> = text.split('|').filter_map(|tag| tag.split_once('=')).collect();
            assert_eq!(Tags(&tags).speed_limit_by("maxspeed:forward"), expected, "{text}");
        }
    }
}
