//! Asks for what is stored of each vehicle, a page at a time, from any node that holds it. All of this blocks.

use std::sync::Arc;

use anyhow::Result;
use cluster::{Cursor, Page, StoredTrip};
use protocol::{Partition, PartitionSet, Question, Span, VehicleId, decode, encode};
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use traces::{Fix, chunk};

use crate::node::Node;
use crate::problem::{Outcome, Problem};
use crate::query::{FleetQuery, Listing, ask_all};

pub struct Selection {
    /// With none, all.
    pub vehicle: Option<String>,
    /// Of a fix, or of a trip's start.
    pub times: Span,
}

/// One answer from each node that was asked.
fn ask<T: DeserializeOwned>(
    node: &Arc<Node>,
    partitions: PartitionSet,
    question: impl Fn(PartitionSet) -> Question,
) -> Outcome<Vec<T>> {
    let answers = node.peers.runtime().block_on(ask_all(node, partitions, question))?;
    Ok(answers.iter().map(|answer| decode(answer)).collect::<Result<_, _>>()?)
}

fn ask_holder<T: DeserializeOwned>(
    node: &Arc<Node>,
    vehicle: &str,
    question: impl Fn(PartitionSet) -> Question,
) -> Outcome<T> {
    let mut answers = ask(node, PartitionSet::from_iter([Partition::of(vehicle)]), question)?;
    answers.pop().ok_or_else(|| protocol::Refusal::Internal.into())
}

/// In order. It fails unless all that is wanted is served, so that most failures come before any output.
fn vehicles(node: &Arc<Node>, only: Option<&str>) -> Outcome<Vec<VehicleId>> {
    let partitions = only.map_or(PartitionSet::ALL, |vehicle| PartitionSet::from_iter([Partition::of(vehicle)]));
    let mut vehicles = ask::<Vec<VehicleId>>(node, partitions, Question::Vehicles)?.concat();
    vehicles.retain(|vehicle| only.is_none_or(|only| only == &**vehicle));
    vehicles.sort_unstable();
    Ok(vehicles)
}

impl Selection {
    fn each_page<T: DeserializeOwned>(
        &self,
        node: &Arc<Node>,
        question: fn(VehicleId, Span, ByteBuf) -> Question,
        mut take: impl FnMut(&VehicleId, T) -> Result<()>,
    ) -> Result<()> {
        let vehicles = vehicles(node, self.vehicle.as_deref())?;
        if let (Some(vehicle), []) = (&self.vehicle, &vehicles[..]) {
            return Err(Problem::not_found(format!("nothing is stored of the vehicle {vehicle:?}")).into());
        }
        for vehicle in vehicles {
            let mut next = Some(Cursor::START);
            while let Some(cursor) = next {
                let ask_for_page = |_| question(vehicle.clone(), self.times, encode(&cursor).into());
                let page: Page<T> = ask_holder(node, &vehicle, ask_for_page)?;
                take(&vehicle, page.content)?;
                next = page.next;
            }
        }
        Ok(())
    }

    pub(super) fn each_fix(&self, node: &Arc<Node>, mut take: impl FnMut(&str, Fix) -> Result<()>) -> Result<()> {
        let question = |vehicle, times, cursor| Question::Fixes { vehicle, times, cursor };
        self.each_page(node, question, |vehicle, days: Vec<ByteBuf>| {
            let mut fixes = Vec::new();
            for day in days {
                chunk::decode(&day, &mut fixes).ok_or_else(|| Problem::from(protocol::Refusal::Internal))?;
            }
            fixes.into_iter().try_for_each(|fix| take(vehicle, fix))
        })
    }

    pub(super) fn each_trip(&self, node: &Arc<Node>, mut take: impl FnMut(StoredTrip) -> Result<()>) -> Result<()> {
        let question = |vehicle, times, cursor| Question::Trips { vehicle, times, cursor };
        self.each_page(node, question, |_, trips: Vec<StoredTrip>| trips.into_iter().try_for_each(&mut take))
    }
}

/// Each vehicle's rows of a listing, in the order of the vehicles.
pub fn each_listing_part(
    node: &Arc<Node>,
    listing: Listing,
    query: &FleetQuery,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let query_bytes = ByteBuf::from(encode(&(listing, query)));
    for vehicle in vehicles(node, query.vehicle.as_deref())? {
        let question = |_| Question::Listing { query: query_bytes.clone(), vehicle: vehicle.clone() };
        take(&ask_holder::<ByteBuf>(node, &vehicle, question)?)?;
    }
    Ok(())
}
