//! Scores a user's own predictions of the test trips, by the same measures.

use foldhash::HashMap;
use ppm::Symbols;
use roads::Point;
use serde::{Deserialize, Serialize};

use crate::mean::Mean;
use crate::routes::Routes;
use crate::split::Split;
use crate::trip::Trip;

/// One line of a user's file. Each of the last four kinds of prediction may be left out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnPrediction {
    id: String,
    vehicle: Option<String>,
    /// How many of the trip's edges it was given; half of them by default.
    given: Option<usize>,
    next: Option<String>,
    edges: Option<Vec<String>>,
    seconds: Option<f64>,
    lat: Option<f64>,
    lon: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct OwnScores {
    pub predictions: usize,
    pub test_trips_with_none: usize,
    pub top1: Mean,
    pub route: Routes,
    pub destination_metres: Mean,
    pub arrival_seconds: Mean,
}

pub struct Scorer<'a> {
    symbols: &'a Symbols,
    /// By id, each with whether it has been predicted.
    trips: HashMap<&'a str, Vec<(&'a Trip, bool)>>,
    scores: OwnScores,
}

impl<'a> Scorer<'a> {
    pub fn new(split: &Split<'a>, symbols: &'a Symbols) -> Self {
        let mut trips = HashMap::<_, Vec<_>>::default();
        split.test.iter().for_each(|&trip| trips.entry(&*trip.id).or_default().push((trip, false)));
        Self { symbols, trips, scores: OwnScores { test_trips_with_none: split.test.len(), ..OwnScores::default() } }
    }

    fn find(&mut self, OwnPrediction { id, vehicle, .. }: &OwnPrediction) -> Result<&'a Trip, String> {
        let same_id = self.trips.get_mut(&**id).into_iter().flatten();
        let mut found = same_id.filter(|(trip, _)| vehicle.is_none() || trip.vehicle.as_deref() == vehicle.as_deref());
        let (trip, is_predicted) = found.next().ok_or_else(|| format!("no test trip has the id {id:?}"))?;
        if found.next().is_some() {
            return Err(format!("several vehicles have a test trip with the id {id:?}; give the vehicle too"));
        }
        self.scores.test_trips_with_none -= usize::from(!std::mem::replace(is_predicted, true));
        Ok(trip)
    }

    /// Fails with the cause.
    pub fn add(&mut self, prediction: &OwnPrediction) -> Result<(), String> {
        let trip = self.find(prediction)?;
        let given = prediction.given.unwrap_or(trip.halfway() + 1);
        if !(1..trip.edges.len()).contains(&given) {
            return Err(format!("given must be from 1 to {}", trip.edges.len() - 1));
        }
        let scores = &mut self.scores;
        scores.predictions += 1;
        let next = prediction.next.as_ref().or(prediction.edges.iter().flatten().next());
        scores.top1.note(next.map(|next| self.symbols.find(next) == trip.edges[given]));
        if let Some(edges) = &prediction.edges {
            scores.route.add(&Vec::from_iter(edges.iter().map(|edge| self.symbols.find(edge))), &trip.edges[given..]);
        }
        let times = prediction.seconds.zip(trip.seconds_left(given - 1));
        scores.arrival_seconds.note(times.map(|(seconds, took)| (seconds - took).abs()));
        if prediction.lat.is_some() || prediction.lon.is_some() {
            let place = prediction.lat.zip(prediction.lon).and_then(|(lat, lon)| Point::from_degrees(lat, lon));
            let place = place.ok_or("give both lat, within 90 degrees, and lon, within 180")?;
            let end = self.symbols.position(trip.last_edge()).ok_or("scoring lat and lon takes --roads")?;
            scores.destination_metres.note(Some(place.haversine(end)));
        }
        Ok(())
    }

    pub fn finish(self) -> OwnScores {
        self.scores
    }
}
