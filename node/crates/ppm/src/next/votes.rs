//! Long habits: past trips through the edge vote for the way that they took, the more the longer they ran with this one.

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::predict::reweigh;
use crate::base::symbols::{BOUNDARY, Symbol};
use crate::model::Model;
use crate::model::query::Query;
use crate::trips::past::TripNumber;
use crate::weights::set::VoteWeights;

/// Everyone's trips vote only on an edge that has no more than these. On a busier one, the trie has enough to go on.
const MOST_TRIPS: usize = 256;
/// Of a vehicle's own, those nearest in time.
const MOST_OWN_TRIPS: usize = 48;
/// An own trip is half as usual when so many are nearer in time, or when it is so much of half a day off the clock.
const USUAL_TRIPS: f32 = 3.0;
const USUAL_CLOCK_DISTANCE: f32 = 0.125;

/// For one way on: of everyone's trips, of the vehicle's own, and of those weighted by how recent they are and by the
/// time of day.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Votes(pub [f32; 3]);

impl Votes {
    pub fn sums(votes: &[Self]) -> [f64; 3] {
        std::array::from_fn(|kind| votes.iter().map(|votes| f64::from(votes.0[kind])).sum())
    }

    pub fn without_own(self) -> Self {
        Self([self.0[0], 0.0, 0.0])
    }

    /// One for each of the evidence's choices. The trip of rank `left_out` has no vote.
    pub fn gather(model: &Model, query: &Query, evidence: &Evidence, left_out: Option<u64>) -> Vec<Votes> {
        let mut votes = vec![Votes::default(); evidence.choices.len()];
        let Some(subtree) = query.key().and_then(|key| model.owned.subtree(key)) else { return votes };
        let past = &model.trips.past;
        let counts = |number: &TripNumber| left_out.is_none_or(|left_out| past.rank(*number) != left_out);
        let mut room = Vec::new();
        let vote_of = |edges: &[Symbol]| {
            let meeting = query.meeting_with(edges)?;
            let row = evidence.row(edges.get(meeting.driven).copied().unwrap_or(BOUNDARY))?;
            (row > 0).then_some((row, (1.0 + meeting.shared as f32).powi(2)))
        };
        // These sums are of whole numbers, so their order does not matter.
        if subtree.passages.count() <= MOST_TRIPS {
            let numbers: Vec<TripNumber> = subtree.passages.iter().filter(counts).collect();
            for (row, weight) in past.unpack_all(&numbers, model.symbols(), &mut room).into_iter().filter_map(vote_of) {
                votes[row].0[0] += weight;
            }
        }
        let vehicle = model.trips.vehicle(query.vehicle).filter(|&tag| !subtree.by_vehicle.trie(tag).is_empty());
        if vehicle.is_none() {
            return votes;
        }
        let own = subtree.passages.iter().filter(|&number| past.head(number).is_by(vehicle)).filter(counts);
        let mut own: Vec<_> = own.map(|number| (past.head(number).start, number)).collect();
        own.sort_by_cached_key(|&(start, number)| {
            (start.map_or(u64::MAX, |start| query.seconds_from(start)), past.rank(number))
        });
        let (starts, numbers): (Vec<_>, Vec<_>) = own.into_iter().take(MOST_OWN_TRIPS).unzip();
        let trips = past.unpack_all(&numbers, model.symbols(), &mut room);
        for (nearer, (start, edges)) in starts.into_iter().zip(trips).enumerate() {
            let Some((row, weight)) = vote_of(edges) else { continue };
            votes[row].0[1] += weight;
            if start.is_some() {
                let by_age = 1.0 + nearer as f32 / USUAL_TRIPS;
                let by_clock = 1.0 + (query.clock_distance(start) / USUAL_CLOCK_DISTANCE).powi(2);
                votes[row].0[2] += weight / by_age / by_clock;
            }
        }
        votes
    }
}

/// How votes change the blend's shares.
pub(crate) struct Ballot {
    blend_power: f64,
    pub powers: [f64; 3],
    pub strengths: [f64; 3],
}

impl Ballot {
    /// Votes are slow to gather, so they are taken only where they were found to help.
    pub fn has_effect(weights: &VoteWeights) -> bool {
        [weights.shared_power, weights.own_power, weights.own_usual_power] != [0.0; 3]
    }

    pub fn new(weights: &VoteWeights) -> Self {
        Self {
            blend_power: weights.blend_power,
            powers: [weights.shared_power, weights.own_power, weights.own_usual_power],
            strengths: [weights.shared_strength, weights.own_strength, weights.own_usual_strength].map(f64::exp),
        }
    }

    pub fn apply(&self, votes: &[Votes], shares: &mut [f64]) {
        let sums = Votes::sums(votes);
        let score = |(votes, &share): (&Votes, &f64)| {
            let mut score = self.blend_power * share.ln();
            for kind in (0..3).filter(|&kind| sums[kind] > 0.0) {
                let strength = self.strengths[kind];
                score +=
                    self.powers[kind] * ((f64::from(votes.0[kind]) / share + strength) / (sums[kind] + strength)).ln();
            }
            score
        };
        let scores = votes.iter().zip(&*shares).map(score).collect();
        reweigh(shares, scores);
    }
}
