//! Clients' questions: how they reach the node that can answer, and how that node does.

mod answer;
mod ask;
mod batch;
mod counts;
mod fleet;
mod predict;
mod routes;
mod sheets;

pub use self::answer::answer_peer;
pub use self::ask::{ask, ask_all, ask_next, ask_owner};
pub use self::batch::ask_next_of_each;
pub use self::predict::{Destinations, Geometry, MethodName, Next, method};
pub use self::routes::{Route, Routes, routes};
pub use self::sheets::{FleetQuery, Listing, Unit, listing_part, listing_sheet, parse_bound, report_sheet};
