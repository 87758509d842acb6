//! One way to predict.

use ppm::{Method, Model, Query};

use crate::trip::Trip;

/// What a query tells, besides the edges.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Told {
    Nothing,
    Vehicle,
    VehicleAndTime,
}

#[derive(Clone, Copy)]
pub(crate) struct Contender<'a> {
    pub model: &'a Model,
    /// None for going straight, which is also what a method with no answer does.
    pub method: Option<Method>,
    pub told: Told,
}

impl Contender<'_> {
    pub fn query<'a>(&self, trip: &'a Trip, at: usize) -> Query<'a> {
        match self.told {
            Told::VehicleAndTime => trip.query(at),
            told => {
                let vehicle = trip.vehicle.as_deref().filter(|_| told == Told::Vehicle);
                Query { history: &trip.edges[..=at], from_start: true, vehicle, ..Query::default() }
            }
        }
    }
}
