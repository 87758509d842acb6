//! What one drive meets that is not usual.

use std::sync::Arc;

use foldhash::HashSet;
use protocol::mix;
use roads::EdgeIndex;

use super::present::{Fading, PresentTraffic};
use crate::base::symbols::{BOUNDARY, Symbol, Symbols};

/// Today's traffic counts for a drive that begins from so many seconds before the present, and until so many after it.
const EARLIEST_SECONDS: f32 = -3600.0;
const LATEST_SECONDS: f32 = 3.0 * 3600.0;

#[derive(Default)]
pub struct ClosedEdges {
    edges: HashSet<EdgeIndex>,
    digest: u64,
}

impl FromIterator<EdgeIndex> for ClosedEdges {
    fn from_iter<Edges: IntoIterator<Item = EdgeIndex>>(edges: Edges) -> Self {
        let edges: HashSet<EdgeIndex> = edges.into_iter().collect();
        Self { digest: edges.iter().map(|&edge| mix(u64::from(edge) + 1)).fold(0, u64::wrapping_add), edges }
    }
}

/// Today's traffic, for a drive that begins near the present.
#[derive(Clone)]
pub struct Today {
    pub traffic: Arc<PresentTraffic>,
    /// The driver's, as a factor.
    pub own_pace: f32,
    /// From the present to the drive's start.
    pub lead_seconds: f32,
    at_start: Fading,
}

impl Today {
    /// Both are in Unix milliseconds.
    pub fn is_near(start: i64, present: i64) -> bool {
        (EARLIEST_SECONDS..=LATEST_SECONDS).contains(&(start.saturating_sub(present) as f32 / 1000.0))
    }

    /// None unless the start is near the traffic's time.
    pub fn new(traffic: Arc<PresentTraffic>, start: i64) -> Option<Self> {
        if !Self::is_near(start, traffic.time) {
            return None;
        }
        // The traffic of a while ago is as little known as that of a while ahead.
        let lead_seconds = start.abs_diff(traffic.time) as f32 / 1000.0;
        Some(Self { traffic, own_pace: 1.0, lead_seconds, at_start: Fading::after(lead_seconds) })
    }
}

/// The edges in it are of the map of the model that it is used with.
#[derive(Clone, Default)]
pub struct Conditions {
    pub closed: Option<Arc<ClosedEdges>>,
    pub today: Option<Today>,
}

impl Default for &Conditions {
    fn default() -> Self {
        static USUAL: Conditions = Conditions { closed: None, today: None };
        &USUAL
    }
}

impl Conditions {
    /// For the part of the drive that begins so many seconds later.
    pub fn later(&self, seconds: f64) -> Self {
        let mut later = self.clone();
        if let Some(today) = &mut later.today {
            today.lead_seconds += seconds as f32;
            today.at_start = Fading::after(today.lead_seconds);
        }
        later
    }

    #[inline]
    pub fn is_closed(&self, edge: Symbol) -> bool {
        self.closed.as_ref().is_some_and(|closed| edge != BOUNDARY && closed.edges.contains(&Symbols::edge_of(edge)))
    }

    /// The same for the same closed edges.
    pub fn closed_digest(&self) -> u64 {
        self.closed.as_ref().map_or(0, |closed| closed.digest)
    }

    /// What a search multiplies an edge's time by. It cannot know when it gets there, so that is the pace at the start.
    #[inline]
    pub(crate) fn pace_at_start(&self, edge: EdgeIndex) -> f32 {
        self.today.as_ref().map_or(1.0, |today| today.traffic.pace(edge, today.at_start))
    }

    /// On an edge that is reached so many seconds into the drive.
    pub(crate) fn pace_after(&self, edge: EdgeIndex, seconds: f64) -> f64 {
        let Some(today) = &self.today else { return 1.0 };
        let fading = Fading::after(today.lead_seconds + seconds as f32);
        let own = 1.0 + fading.effect * (today.own_pace - 1.0);
        f64::from(own * today.traffic.pace(edge, fading))
    }
}
