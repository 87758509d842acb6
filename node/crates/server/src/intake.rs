//! The rules for all that comes in, by whatever route, and the count of what they reject.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cluster::{Coverage, Replica, View, fix_rows};
use fleet::AHEAD;
use foldhash::HashSet;
use parking_lot::Mutex;
use protocol::{Row, Time, VehicleId};
use traces::Fix;

use crate::clock::now;
use crate::node::Node;

/// How far ahead of this node's clock a fix, or the start of a trip, may be.
const CLOCK_SLACK: Duration = Duration::from_secs(3600);
/// It remembers so many vehicles of which it has logged a rejection.
const MOST_LOGGED: usize = 100_000;

const FUTURE: &str = "time more than an hour in the future";
pub const FORGOTTEN: &str = "the vehicle was forgotten at or after this time";
const EXPIRED: &str = "older than the days that the cluster keeps";

/// Why one fix or trip can never be taken.
pub struct Rejection {
    /// One of a fixed few.
    pub cause: &'static str,
    /// In place of the cause, for the client.
    pub detail: Option<String>,
}

impl From<&'static str> for Rejection {
    fn from(cause: &'static str) -> Self {
        Self { cause, detail: None }
    }
}

impl From<serde_json::Error> for Rejection {
    fn from(error: serde_json::Error) -> Self {
        Self { cause: "malformed", detail: Some(error.to_string()) }
    }
}

impl Rejection {
    pub fn reason(self) -> String {
        self.detail.unwrap_or_else(|| self.cause.into())
    }
}

/// Which times are taken, as of one moment.
pub struct Gate {
    view: Arc<View>,
    latest: Time,
}

impl Gate {
    pub fn new(replica: &Replica) -> Self {
        Self { view: replica.view(), latest: now() + CLOCK_SLACK }
    }

    pub fn admit(&self, vehicle: &str, time: Time) -> Result<(), &'static str> {
        if time > self.latest {
            Err(FUTURE)
        } else if self.view.erasures.expired.erases(time) {
            Err(EXPIRED)
        } else if self.view.erasures.refuses(vehicle, time) {
            Err(FORGOTTEN)
        } else {
            Ok(())
        }
    }

    pub fn admit_fix(&self, vehicle: &str, fix: &Fix) -> Result<(), &'static str> {
        traces::check_vehicle(vehicle)?;
        self.admit(vehicle, Time(fix.time))
    }
}

/// What one live request has brought.
pub struct LiveFixes {
    /// By vehicle, and in order.
    pub sound: Vec<(VehicleId, Vec<Fix>)>,
    /// The vehicles of which a fix was left out as poor.
    pub heard: Vec<VehicleId>,
}

impl LiveFixes {
    pub fn new<V: AsRef<str> + Ord>(mut fixes: Vec<(V, Fix)>, heard: Vec<VehicleId>) -> Self {
        fixes.sort_unstable();
        let of_vehicle = |same: &[(V, Fix)]| (same[0].0.as_ref().into(), same.iter().map(|(_, fix)| *fix).collect());
        Self { sound: fixes.chunk_by(|a, b| a.0 == b.0).map(of_vehicle).collect(), heard }
    }

    pub fn rows(&self, node: &Node) -> Vec<Row> {
        let latest = now().0 + AHEAD;
        let mut rows = Vec::new();
        for (vehicle, fixes) in &self.sound {
            rows.extend(fix_rows(vehicle, fixes));
            // Several in a row come from a clock that is fast, and their crossings are real.
            if let [lone] = fixes[fixes.partition_point(|fix| fix.time <= latest)..]
                && !node.live.board().get(vehicle).is_some_and(|seen| seen.was_ahead())
            {
                rows.push(Coverage::row_of_doubt(vehicle, Time(lone.time), node.replica.log_time().day()));
            }
        }
        rows
    }

    /// In the live view, once they are stored.
    pub async fn show(&self, node: &Node, replay: bool) {
        node.live.note_heard(&self.heard).await;
        if !self.sound.is_empty() {
            node.live.spot(&self.sound, replay).await;
        }
    }
}

/// Since the node's start.
#[derive(Default)]
pub struct Rejections {
    by_cause: Mutex<BTreeMap<&'static str, u64>>,
    logged: Mutex<HashSet<String>>,
}

impl Rejections {
    pub fn count(&self, cause: &'static str, number: u64) {
        *self.by_cause.lock().entry(cause).or_default() += number;
    }

    /// For a phone, which shows nobody the answer. Only a vehicle's first rejection is logged.
    pub fn log_once(&self, vehicle: &str, cause: &'static str) {
        let vehicle = &vehicle[..vehicle.floor_char_boundary(traces::MAX_ID_BYTES)];
        let mut logged = self.logged.lock();
        if logged.len() < MOST_LOGGED && logged.insert(vehicle.into()) {
            tracing::warn!(vehicle, "a phone's message is not taken: {cause}; /metrics counts any more");
        }
    }

    pub fn by_cause(&self) -> BTreeMap<&'static str, u64> {
        self.by_cause.lock().clone()
    }
}
