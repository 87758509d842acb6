//! After a large round, each node has summed only its own edges. It fetches the summaries of the others.
//!
//! Two nodes have seldom counted quite the same batches. So the owner takes out those that the asker lacks, and the
//! asker adds those that the owner lacks, each from its own copies. What no owner gives, the asker sums whole.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;
use ppm::SummaryPart;
use protocol::{Digest, NodeId, PartitionSet, Refusal, Request, RowKey, Summaries, SummaryWish};

use super::copies::read_copy;
use super::ledger::Ledger;
use super::trips::TripReader;
use crate::records::Fallible;
use crate::records::maps::Countable;
use crate::runtime::call::call_all;
use crate::runtime::mail::ToCounter;
use crate::runtime::options::Safeguard;
use crate::runtime::published::Offer;
use crate::runtime::replica::Replica;
use crate::store::catalog::Catalog;

/// An owner that is still counting is waited for so long. The pause between asking begins at this, and doubles.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// It is not waited for if it lacks less than this share of the round. In the end it may lack this share of all.
const LACKING_OF_ROUND: f64 = 0.125;
const LACKING_OF_ALL: f64 = 0.5;

/// Adds the trips of some of this node's copies, or with a `weight` of -1 takes them out. Each must be as a catalog has it.
fn change<'a>(
    part: &mut SummaryPart,
    weight: i32,
    keys: impl Iterator<Item = &'a RowKey>,
    copies: Copied,
) -> Fallible<()> {
    let mut symbols = part.symbols().clone();
    let mut reader = TripReader::new(&symbols);
    part.change(weight, |take| {
        for key in keys {
            let expected = copies.catalog.get(key).and_then(|summary| summary.batch).map(|batch| batch.trips);
            let batch = read_copy(copies.replica, key)?.filter(|batch| Some(batch.trips_digest()) == expected);
            let batch = batch.ok_or_else(|| Refusal::Damaged { vehicle: key.vehicle.clone() })?;
            if copies.countable.has(&batch) {
                batch
                    .counted()
                    .for_each(|(_, line)| reader.read(&key.vehicle, line, &mut symbols, |_, trip| take(trip)));
            }
        }
        Ok(())
    })
}

/// This node's copies of the batches, as a catalog has them.
#[derive(Clone, Copy)]
struct Copied<'a> {
    replica: &'a Replica,
    catalog: &'a Catalog,
    countable: &'a Countable,
}

/// Answers another node, on the caller's thread.
pub(crate) fn summaries_for_peer(replica: &Replica, wish: &SummaryWish) -> Fallible<Summaries> {
    replica.out_of_memory().map_or(Ok(()), Err)?;
    let behind = || {
        replica.mail.counter.post(ToCounter::Offer);
        Refusal::Busy
    };
    let offer = replica.served.load().offer.clone();
    let is_enough = |offer: &&Offer| offer.layout == wish.layout && offer.trips >= wish.least_trips;
    let offer = offer.as_deref().filter(is_enough).ok_or_else(behind)?;
    let mut part = offer.summaries.narrowed(wish.partitions).ok_or(Refusal::OtherRing)?;
    let mut lacking: HashSet<Digest> =
        wish.batches.as_chunks().0.iter().map(|&bytes| Digest(u64::from_le_bytes(bytes))).collect();
    let only_ours = offer.catalog.batches().filter(|(_, digest)| !lacking.remove(digest)).map(|(key, _)| key);
    // A copy may have changed since the offer was made.
    change(&mut part, -1, only_ours, Copied { replica, catalog: &offer.catalog, countable: &offer.countable })
        .map_err(|_| behind())?;
    let mut lacking = Vec::from_iter(lacking);
    lacking.sort_unstable();
    Ok(Summaries { bytes: part.to_bytes().into(), lacking })
}

/// Makes all of a ledger's summaries true. Nothing is staged.
pub(super) fn complete(replica: &Replica, ledger: &mut Ledger) -> Fallible<()> {
    let deadline = replica.world.uptime() + PATIENCE;
    let presence = replica.presence();
    let mut owners = replica.view().ring.leaders(|id| presence.is_working(id) && id != replica.id());
    let mut pause = FIRST_PAUSE;
    loop {
        let is_patient = replica.world.uptime() < deadline;
        owners = ask_owners(replica, ledger, owners, is_patient)?;
        if owners.is_empty() || !is_patient {
            break;
        }
        replica.world.sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    let unsummed = PartitionSet::ALL.without(&ledger.tally.builder.summed());
    if !unsummed.is_empty() {
        tracing::info!(
            partitions = unsummed.len(),
            "no owner gave the summaries of some edges, so they are summed here"
        );
        let part = SummaryPart::empty(ledger.tally.builder.model(), unsummed);
        add_and_adopt(replica, ledger, part, |_| true)?;
    }
    Ok(())
}

/// Gives those that are still counting.
fn ask_owners(
    replica: &Replica,
    ledger: &mut Ledger,
    mut owners: BTreeMap<NodeId, PartitionSet>,
    is_patient: bool,
) -> Fallible<BTreeMap<NodeId, PartitionSet>> {
    owners.retain(|_, partitions| {
        *partitions = partitions.without(&ledger.tally.builder.summed());
        !partitions.is_empty()
    });
    let catalog = &ledger.copies.catalog;
    let share_of_round = ledger.tally.changed_bytes as f64 / catalog.batch_bytes.max(1) as f64;
    let lacking_share = if is_patient { LACKING_OF_ROUND * share_of_round } else { LACKING_OF_ALL };
    let wish = SummaryWish {
        layout: ledger.tally.layout,
        partitions: PartitionSet::NONE,
        batches: Vec::from_iter(catalog.batches().flat_map(|(_, digest)| digest.0.to_le_bytes())).into(),
        least_trips: (ledger.tally.builder.model().trips() as f64 * (1.0 - lacking_share)) as u64,
    };
    let ask = |(owner, &partitions): (&NodeId, _)| {
        (owner.clone(), Request::Summaries(SummaryWish { partitions, ..wish.clone() }))
    };
    let mut counting = BTreeMap::new();
    for (owner, reply) in call_all::<Summaries>(replica, owners.iter().map(ask)) {
        let partitions = owners[&owner];
        match reply {
            Ok(Summaries { bytes, lacking }) => {
                ledger.fetched_bytes += bytes.len() as u64;
                let Some(part) = SummaryPart::from_bytes(ledger.tally.builder.model(), partitions, &bytes) else {
                    continue;
                };
                let corrects = replica.keeps(Safeguard::SummaryCorrection);
                add_and_adopt(replica, ledger, part, |digest| corrects && lacking.binary_search(&digest).is_ok())?;
            }
            Err(Refusal::Busy) => _ = counting.insert(owner, partitions),
            Err(_) => {}
        }
    }
    Ok(counting)
}

fn add_and_adopt(
    replica: &Replica,
    ledger: &mut Ledger,
    mut part: SummaryPart,
    is_lacking: impl Fn(Digest) -> bool,
) -> Fallible<()> {
    let catalog = &ledger.copies.catalog;
    let lacking = catalog.batches().filter(|(_, digest)| is_lacking(*digest)).map(|(key, _)| key);
    change(&mut part, 1, lacking, Copied { replica, catalog, countable: &ledger.tally.countable })?;
    ledger.tally.builder.adopt(&part);
    Ok(())
}
