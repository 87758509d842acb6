//! Clients' questions: how they reach the node that can answer, and how that node does.

mod answer;
mod ask;
mod batch;
mod conditions;
mod counts;
mod destinations;
mod errand;
mod fleet;
mod held;
mod open_trip;
mod osrm;
mod outlook;
mod outset;
mod predict;
mod routes;
mod seconds;
mod sheets;
mod slow_roads;
mod through;
mod ways;

pub use self::answer::answer_peer;
pub use self::ask::{ask, ask_all, ask_next, ask_owner};
pub use self::batch::ask_next_of_each;
pub use self::conditions::{conditions, parse_at};
pub use self::destinations::Destinations;
pub use self::errand::{check_on_map, is_there, seconds_to_go, usual_metres};
pub use self::held::{key_of_rest, model_for};
pub use self::osrm::osrm;
pub use self::outlook::{Outlook, ZoneForecast, arrivals, forecast, outlook};
pub use self::predict::{Geometry, MethodName, Next, PreferName, method};
pub use self::routes::{MAX_STEPS, Routes, routes};
pub use self::seconds::{EdgeTimes, RouteTiming, to_a_tenth};
pub use self::sheets::{
    FleetQuery, Listing, Surroundings, Unit, listing_part, listing_sheet, parse_bound, parse_period, report_sheet,
    time_zone, zone_name,
};
pub use self::through::Through;
pub use self::ways::Ways;
