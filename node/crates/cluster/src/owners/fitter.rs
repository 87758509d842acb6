//! The Fitter, on one node at a time, fits the blend's weights on a sample of the trips and puts them in the table.
//! By itself it does so when the trips have grown or shrunk by a sixteenth, or have changed and a day has passed.

use std::sync::Arc;
use std::time::Duration;

use ppm::{Cases, SampleTrip};
use protocol::{Digest, Done, ModelKind, Partition, PartitionSet, Request, Scope};
use serde_bytes::ByteBuf;

use crate::records::Fallible;
use crate::records::packing::{pack, unpack};
use crate::records::view::{FittedOn, View, key};
use crate::runtime::call::call_all;
use crate::runtime::mail::Finish;
use crate::runtime::owner::{AT_ONCE, Owner};
use crate::runtime::published::{Fitting, Served};
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::runtime::responder::{Responder, answer_all};
use crate::sync::census::Census;

const CHANGED_SHARE: u64 = 16;
const OLDEST_WEIGHTS: Duration = Duration::from_secs(24 * 3600);
/// It looks at the model this often. It fits once that has not changed between two looks, or has had to wait so long.
const PERIOD: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// Unless someone waits, it rests this many times as long as it worked.
const REST: u32 = 10;

pub(crate) struct Fitter {
    replica: Arc<Replica>,
    publisher: Publisher<Fitting>,
    waiting: Vec<Responder<Done>>,
    last_basis: Digest,
    /// Uptimes.
    due_since: Option<Duration>,
    next_look: Duration,
}

fn is_fitted_on(view: &View, served: &Served) -> bool {
    view.settings.model != ModelKind::Blend || served.model.trips() == 0 || view.weights_basis == served.basis()
}

/// Whether the weights are to be fitted again, though nobody waits for that.
pub(crate) fn is_due(replica: &Replica, view: &View, served: &Served) -> bool {
    let FittedOn { layout, trips } = view.fitted_on;
    let has_changed_much = layout != served.layout || served.model.trips().abs_diff(trips) * CHANGED_SHARE > trips;
    let is_old = view.table.written(key::WEIGHTS).is_none_or(|written| written + OLDEST_WEIGHTS < replica.world.now());
    !is_fitted_on(view, served) && (has_changed_much || is_old)
}

/// The cases of a packed sample at the edges of some partitions, with the basis of the model that they are from.
pub(crate) fn evidence(replica: &Replica, sample: &[u8], partitions: PartitionSet) -> Fallible<ByteBuf> {
    let (served, ready) = replica.model();
    if let Some(partition) = partitions.without(&ready).iter().next() {
        return Err(replica.unserved(partition));
    }
    let sample: Vec<SampleTrip> = unpack(sample)?;
    let cases = Cases::gather(&served.model, &sample, |edge| partitions.owns(edge));
    Ok(pack(&(served.basis(), cases)).into())
}

impl Fitter {
    pub fn new(replica: Arc<Replica>, publisher: Publisher<Fitting>) -> Self {
        Self { replica, publisher, waiting: Vec::new(), last_basis: Digest::ZERO, due_since: None, next_look: AT_ONCE }
    }

    fn fit(&self, served: &Served) -> Fallible<()> {
        let replica = &*self.replica;
        let sample = ByteBuf::from(pack(&served.model.sample()));
        let leaders = replica.presence().leaders(&replica.view())?;
        let ask = |(node, partitions)| (node, Request::Evidence { sample: sample.clone(), partitions });
        let mut basis = served.basis();
        let mut cases = Cases::default();
        for (_, reply) in call_all::<ByteBuf>(replica, leaders.into_iter().map(ask)) {
            let (their_basis, their_cases): (Digest, Cases) = unpack(&reply?)?;
            // Weights from nodes that had counted different things serve, but the next `settle` fits them again.
            if their_basis != served.basis() {
                basis = Digest::ZERO;
            }
            cases.extend(their_cases);
        }
        let weights = ppm::fit(cases);
        let fitted_on = FittedOn { layout: served.layout, trips: served.model.trips() };
        let now = replica.world.now();
        replica.amend(Vec::new(), move |_, table| {
            table.set(key::WEIGHTS, &(basis, weights), now);
            table.set(key::FITTED_ON, &fitted_on, now);
            Ok(())
        })?;
        Census::take(replica).complete()
    }

    /// Whether to fit now, though nobody waits.
    fn is_time(&mut self, view: &View, served: &Served, uptime: Duration) -> bool {
        let is_quiet = std::mem::replace(&mut self.last_basis, served.basis()) == served.basis();
        let leads = self.replica.presence.load().led.contains(Partition::of(key::WEIGHTS));
        if !leads || !self.replica.is_serving() || !is_due(&self.replica, view, served) {
            self.due_since = None;
            return false;
        }
        let has_waited_long = uptime - *self.due_since.get_or_insert(uptime) > LONGEST_WAIT;
        (is_quiet && !self.is_more_to_come(view, served)) || has_waited_long
    }

    /// A model also stands still while the Counter works on a large round. Weights fitted then would be stale at once.
    fn is_more_to_come(&self, view: &View, served: &Served) -> bool {
        let stored = self.replica.stored.load();
        let uncounted = stored.catalog.digests(Scope::Trips).differing(&served.counted_by_partition);
        self.replica.learning.load().vehicles_to_learn > 0 || !uncounted.and(&view.share).is_empty()
    }
}

impl Owner for Fitter {
    type Message = Finish;

    fn take(&mut self, Finish(done): Finish) {
        self.waiting.push(done);
    }

    fn due(&self) -> Duration {
        if self.waiting.is_empty() { self.next_look } else { AT_ONCE }
    }

    fn work(&mut self) {
        let start = self.replica.world.uptime();
        let waiting = std::mem::take(&mut self.waiting);
        let view = self.replica.view();
        let served = self.replica.served.load_full();
        let fits = if waiting.is_empty() { self.is_time(&view, &served, start) } else { !is_fitted_on(&view, &served) };
        let outcome = if fits { self.fit(&served) } else { Ok(()) };
        self.publisher.publish(Fitting { trouble: outcome.as_ref().err().map(ToString::to_string) });
        let end = self.replica.world.uptime();
        self.next_look = end + PERIOD.max(REST * (end - start));
        answer_all(waiting, &outcome.map(|()| Done));
    }
}

#[cfg(test)]
mod tests {
    use protocol::Origin;
    use traces::GivenTrip;

    use super::*;
    use crate::records::rows::trip_row;
    use crate::sync::barrier;
    use crate::sync::barrier::Step;
    use crate::sync::write::write;
    use crate::testing::Solo;

    #[test]
    fn one_more_trip_is_fitted_only_by_a_settle_and_many_more_by_themselves() {
        let solo = Solo::new();
        let learn = |ids: std::ops::Range<u32>| {
            let edges = |id: u32| vec!["a".into(), format!("b{}", id % 3)];
            let trips = ids.map(|id| GivenTrip { id: id.to_string(), edges: edges(id), ..Default::default() });
            let written = write(&solo.replica, &trips.map(|trip| trip_row(&trip)).collect::<Vec<_>>(), Origin::File);
            barrier::await_counts(&solo.replica, written.unwrap()).unwrap();
            solo.pass(Duration::from_secs(5));
        };
        let fitted_trips = || solo.replica.view().fitted_on.trips;
        learn(0..100);
        learn(100..101);
        assert_eq!(fitted_trips(), 100);
        barrier::settle(&solo.replica).unwrap();
        assert_eq!(fitted_trips(), 101);
        learn(101..120);
        assert_eq!(fitted_trips(), 120);
    }

    #[test]
    fn it_waits_for_trips_that_are_learned_but_not_yet_counted() {
        let solo = Solo::new();
        let store = |id: &str| {
            let trip = GivenTrip { id: id.into(), edges: vec!["a".into(), "b".into()], ..Default::default() };
            write(&solo.replica, &[trip_row(&trip)], Origin::File).unwrap()
        };
        barrier::await_counts(&solo.replica, store("1")).unwrap();
        store("2");
        barrier::run(&solo.replica, &[Step::Learn]).unwrap();
        let mut fitter = Fitter::new(solo.replica.clone(), Publisher::default());
        let mut is_time = || {
            let mut look = || fitter.is_time(&solo.replica.view(), &solo.replica.model().0, Duration::ZERO);
            look() || look()
        };
        assert!(!is_time());
        barrier::run(&solo.replica, &[Step::Count]).unwrap();
        assert!(is_time());
    }
}
