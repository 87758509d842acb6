//! The PPM trie, and the predictions made from it.
//!
//! A [`ModelBuilder`] counts trips into a [`Model`], of which a copy is cheap and never changes.
//! Counts are raw; all smoothing happens at query time.
//!
//! | Question | Begin at |
//! |---|---|
//! | The next edge | [`Predictor`], and with a known destination [`Goal::steer`] |
//! | The rest of the trip | [`Route::of_similar_trips`] and [`Endings`] |
//! | The way to a place, or between many | [`Planner`] and [`Goal`] |
//! | How long it takes | [`Timer`], and for today [`Traffic`] and [`Conditions`] |
//! | Where a trip will go that has not begun | [`Outset`] |

// The folders are layers, in this order. Each imports only those above it, which tests/layers.rs checks.
mod base;

mod today;

mod weights;

mod trips;

mod counts;

mod summaries;

mod model;

mod build;

mod time;

mod next;

mod similar;

mod routing;

mod fit;

pub use base::clocks::Clocks;
pub use base::symbols::{BOUNDARY, Symbol, Symbols};
pub use build::builder::{ModelBuilder, Room};
pub use build::part::SummaryPart;
pub use fit::{Cases, fit};
pub use model::listing::Counts;
pub use model::query::Query;
pub use model::shared::Shape;
pub use model::{Model, Size};
pub use next::evidence::Evidence;
pub use next::predict::{Prediction, Predictor};
pub use protocol::Method;
pub use routing::cost::Preference;
pub use routing::goal::Goal;
pub use routing::path::{Path, Stop};
pub use routing::planner::Planner;
pub use routing::route::Route;
pub use routing::rules::Avoided;
pub use routing::steady::{CostBasis, SteadyCosts};
pub use routing::walk::Walk;
pub use similar::endings::{Endings, Place};
pub use similar::outcomes::SimilarTrips;
pub use similar::outsets::Outset;
pub use similar::places::End;
pub use summaries::summary::heading;
pub use time::timer::{Stretch, Timer};
pub use time::times::Times;
pub use today::conditions::{ClosedEdges, Conditions, Today};
pub use today::own_pace::OwnPace;
pub use today::present::PresentTraffic;
pub use today::recent::Driving;
pub use today::traffic::{TimedVisit, Traffic, TrafficPage};
pub use trips::sample::SampleTrip;
pub use trips::trip::Trip;
pub use weights::Weights;
pub use weights::spread::TravelTime;
