//! Who may use a road, in which direction, by OpenStreetMap's hierarchy of access tags.
//!
//! What a car or a taxi may do at some time of the week counts as allowed, since a trace may show either doing it.

use crate::marks::Usage;
use crate::tags::{Direction, Tags};

/// For each kind of vehicle, the modes that it belongs to, from the most specific. The first that is tagged decides.
const CAR: &[&str] = &["motorcar", "motor_vehicle", "vehicle"];
const TAXI: &[&str] = &["taxi", "psv", "motorcar", "motor_vehicle", "vehicle"];

/// The values that let in neither. Any other, such as `destination` or `delivery`, leaves a road open.
const CLOSED: [&str; 12] = [
    "no",
    "private",
    "agricultural",
    "forestry",
    "emergency",
    "military",
    "police",
    "bus",
    "hgv",
    "motorcycle",
    "bicycle",
    "foot",
];

/// The values that let in only those who have business there.
const ENDS_ONLY: [&str; 5] = ["destination", "delivery", "customers", "residents", "permit"];
/// The kinds of service road that lead only to a door or a parking space.
const APPROACHES: [&str; 4] = ["driveway", "parking_aisle", "parking", "drive-through"];

/// The barriers that stop a car unless their tags say otherwise. Any other, such as a gate, lets it through.
const SOLID_BARRIERS: [&str; 16] = [
    "bollard",
    "block",
    "jersey_barrier",
    "planter",
    "log",
    "debris",
    "fence",
    "wall",
    "guard_rail",
    "bus_trap",
    "cycle_barrier",
    "motorcycle_barrier",
    "stile",
    "turnstile",
    "full-height_turnstile",
    "kissing_gate",
];

fn is_open(values: &str) -> bool {
    !values.split(';').all(|value| CLOSED.contains(&value.trim()))
}

fn lets_through(values: &str) -> bool {
    values.split(';').map(str::trim).any(|value| !CLOSED.contains(&value) && !ENDS_ONLY.contains(&value))
}

/// A tag's key, in the parts that stand between its colons. Empty ones are left out.
type Key<'a> = [&'a str; 3];

impl<'a> Tags<'a> {
    fn find(&self, key: Key, suffix: &str) -> Option<&'a str> {
        let parts = key.into_iter().chain([suffix]).filter(|part| !part.is_empty());
        self.0.iter().find(|(name, _)| name.starts_with(key[0]) && name.split(':').eq(parts.clone())).map(|tag| tag.1)
    }

    /// Whether something holds at some time: by the first of the `keys` that is tagged, or by a condition on it or on
    /// one before it. `usually` stands where none is tagged.
    fn ever<'k>(&self, keys: impl Iterator<Item = Key<'k>>, holds: impl Fn(&str) -> bool, usually: bool) -> bool {
        for key in keys {
            if self.find(key, "conditional").is_some_and(|rules| conditional_values(rules).any(&holds)) {
                return true;
            }
            if let Some(value) = self.find(key, "") {
                return holds(value);
            }
        }
        usually
    }

    /// `side` is `forward` or `backward`, or empty for a node.
    fn admits(&self, modes: &[&str], side: &str, usually: bool) -> bool {
        let modes = modes.iter().copied().chain(["access"]);
        self.ever(modes.flat_map(|mode| [[mode, side, ""], [mode, "", ""]]), is_open, usually)
    }

    fn may_drive(&self, modes: &[&str], is_forward: bool) -> bool {
        let is_implied =
            self.get("highway") == Some("motorway") || matches!(self.get("junction"), Some("roundabout" | "circular"));
        let goes_this_way = |value: &str| match value {
            "yes" | "true" | "1" => is_forward,
            "-1" | "reverse" => !is_forward,
            _ => true,
        };
        let keys = modes.iter().copied().chain([""]).map(|mode| ["oneway", mode, ""]);
        self.ever(keys, goes_this_way, is_forward || !is_implied)
            && self.admits(modes, if is_forward { "forward" } else { "backward" }, true)
    }

    /// None for a way that is closed in both directions.
    pub fn direction(&self) -> Option<Direction> {
        match [true, false].map(|is_forward| [CAR, TAXI].iter().any(|modes| self.may_drive(modes, is_forward))) {
            [true, true] => Some(Direction::Both),
            [true, false] => Some(Direction::Forward),
            [false, true] => Some(Direction::Backward),
            [false, false] => None,
        }
    }

    /// Whether a direction is open, but not to an ordinary car.
    pub fn bars_cars(&self, is_forward: bool) -> bool {
        const CAR_METRES: f32 = 1.9;
        let widths = ["maxwidth", "width"].into_iter().filter_map(|key| self.get(key));
        let is_narrow = widths
            .filter_map(|text| text.trim_end_matches(['m', ' ']).parse().ok())
            .any(|width: f32| width <= CAR_METRES);
        is_narrow || self.may_drive(TAXI, is_forward) && !self.may_drive(CAR, is_forward)
    }

    /// For a way that is open in some direction.
    pub fn usage(&self) -> Usage {
        let service = self.get("service").unwrap_or_default();
        let is_impassable = self.get("impassable") == Some("yes")
            || ["smoothness", "status"].iter().any(|key| self.get(key) == Some("impassable"));
        if is_impassable || service == "emergency_access" {
            return Usage::Closed;
        }
        let may_pass = |modes: &&[&str]| {
            let keys = modes.iter().copied().chain(["access"]).map(|mode| [mode, "", ""]);
            self.ever(keys, lets_through, true)
        };
        if APPROACHES.contains(&service) || ![CAR, TAXI].iter().any(may_pass) { Usage::EndsOnly } else { Usage::Open }
    }

    /// For a node.
    pub fn is_locked_gate(&self) -> bool {
        self.get("barrier").is_some() && self.get("locked") == Some("yes")
    }

    /// For a node.
    pub fn is_barrier(&self) -> bool {
        let Some(kind) = self.get("barrier") else { return false };
        let is_solid = SOLID_BARRIERS.contains(&kind) && self.get("bollard") != Some("rising");
        ![CAR, TAXI].iter().any(|modes| self.admits(modes, "", !is_solid))
    }

    /// For a turn restriction that always binds both cars and taxis: whether it names the only way on, or a banned one.
    pub fn restriction_is_only(&self) -> Option<bool> {
        let [for_cars, for_taxis] = [CAR, TAXI].map(|modes| self.restriction(modes));
        let rule = for_cars.filter(|_| for_cars == for_taxis)?;
        let is_only = rule.starts_with("only_");
        // A ban on turning at a red light leaves the turn legal.
        ((is_only || rule.starts_with("no_")) && !rule.ends_with("_on_red")).then_some(is_only)
    }

    fn restriction(&self, modes: &[&str]) -> Option<&'a str> {
        let is_excepted =
            self.get("except").is_some_and(|list| list.split(';').any(|mode| modes.contains(&mode.trim())));
        let meant_for = self.get("type").and_then(|kind| kind.strip_prefix("restriction:"));
        let keys = || modes.iter().copied().chain([""]).map(|mode| ["restriction", mode, ""]);
        let is_ever_lifted = self.ever(keys(), |rule| rule == "none", false);
        if is_excepted || is_ever_lifted || meant_for.is_some_and(|mode| !modes.contains(&mode)) {
            return None;
        }
        keys().find_map(|key| self.find(key, ""))
    }
}

/// The values in `yes @ (Mo-Fr 07:00-09:00; Sa); no @ wet`.
fn conditional_values(rules: &str) -> impl Iterator<Item = &str> {
    let before_conditions = rules.rsplit_once('@').map(|(before, _)| before);
    before_conditions
        .into_iter()
        .flat_map(|before| before.split('@'))
        .filter_map(|part| Some(part.rsplit(';').next()?.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tags<T>(text: &str, read: impl Fn(&Tags) -> T) -> T {
        read(&Tags(&text.split('|').filter_map(|tag| tag.split_once('=')).collect::<Vec<_>>()))
    }

    #[test]
    fn the_most_specific_tag_decides_for_each_vehicle_and_direction() {
        let cases = [
            ("access=bus", None),
            ("motor_vehicle=agricultural;forestry", None),
            ("motor_vehicle=agricultural; delivery", Some(Direction::Both)),
            ("access=no|psv=yes", Some(Direction::Both)),
            ("access=no|psv=yes|taxi=no", None),
            ("access=no|taxi=no|motorcar=yes", Some(Direction::Both)),
            ("vehicle=no|motor_vehicle:conditional=no @ (Su; PH); yes @ (19:00-07:00)", Some(Direction::Both)),
            ("motorcar=no|vehicle:conditional=yes @ Su", None),
            ("motor_vehicle:conditional=no @ Su", Some(Direction::Both)),
            ("motor_vehicle:backward=no", Some(Direction::Forward)),
            ("oneway=yes|vehicle:forward=no", None),
            ("oneway:motor_vehicle=-1", Some(Direction::Backward)),
            ("oneway=-1|oneway:taxi=no", Some(Direction::Both)),
            ("oneway=yes|oneway:bus=no|oneway:bicycle=no", Some(Direction::Forward)),
            ("junction=roundabout|oneway:conditional=-1 @ (07:00-09:00)", Some(Direction::Both)),
        ];
        for (tags, direction) in cases {
            assert_eq!(with_tags(tags, |tags| tags.direction()), direction, "{tags}");
        }
    }

    #[test]
    fn a_road_is_no_short_cut_unless_either_vehicle_may_pass_through() {
        let cases = [
            ("service=alley", Usage::Open),
            ("motor_vehicle=destination", Usage::EndsOnly),
            ("access=agricultural;customers", Usage::EndsOnly),
            ("access=destination|taxi=yes", Usage::Open),
            ("service=parking_aisle", Usage::EndsOnly),
            ("service=emergency_access", Usage::Closed),
            ("smoothness=impassable", Usage::Closed),
        ];
        for (tags, usage) in cases {
            assert_eq!(with_tags(tags, |tags| tags.usage()), usage, "{tags}");
        }
    }

    #[test]
    fn barriers_and_restrictions_bind_unless_either_vehicle_is_let_off() {
        let barriers = ["barrier=bollard", "barrier=gate|access=private"];
        let passable = ["barrier=gate", "barrier=block|taxi=yes", "barrier=bollard|bollard=rising", "access=no"];
        assert!(barriers.iter().all(|tags| with_tags(tags, |tags| tags.is_barrier())));
        assert!(!passable.iter().any(|tags| with_tags(tags, |tags| tags.is_barrier())));
        let cases = [
            ("restriction=only_straight_on|except=bicycle", Some(true)),
            ("restriction:motorcar=no_left_turn", Some(false)),
            ("restriction=no_left_turn|except=bus; psv", None),
            ("restriction=no_right_turn_on_red", None),
            ("restriction=no_u_turn|type=restriction:hgv", None),
            ("restriction=no_u_turn|restriction:conditional=none @ Su", None),
            ("restriction:conditional=no_u_turn @ Su", None),
        ];
        for (tags, is_only) in cases {
            assert_eq!(with_tags(tags, |tags| tags.restriction_is_only()), is_only, "{tags}");
        }
    }
}
