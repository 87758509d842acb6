//! Where a request of the replication protocol goes on the node that gets it.

use std::sync::Arc;

use protocol::{
    Account, Digest, Done, Partition, PartitionSet, Refusal, Reply, Request, RingId, RowKey, Stage, VehicleId,
};
use serde_bytes::ByteBuf;

use super::{events, measure, status};
use crate::owners::counter::sharing::summaries_for_peer;
use crate::owners::fitter;
use crate::owners::learner::drives::match_for_peer;
use crate::records::Fallible;
use crate::runtime::mail::{Finish, Mail, ToCounter, ToLearner, ToRegistrar, ToWriter};
use crate::runtime::replica::Replica;
use crate::runtime::responder::Responder;
use crate::store::catalog::Catalog;
use crate::store::disk::Space;
use crate::store::files::piece_key;
use crate::sync::survey::survey;

/// A reply takes no more rows once it has this many bytes.
const REPLY_BYTES: usize = 4 << 20;

/// Posts a request to the owner that it is for, or answers it from what is published. It never waits for an owner
/// or another node, but some requests read the disk.
pub fn serve(replica: &Arc<Replica>, request: Request, reply: Responder<Reply>) {
    // A survey would be of no use under a ring that the Writer is about to give up.
    if matches!(request, Request::Survey) && !replica.has_writer_the_ring() {
        let surveyed = replica.clone();
        let adopted = Responder::new(move |_| reply.answer(Ok(survey(&surveyed).into())));
        if let Some(adopted) = replica.unless_stalled(adopted) {
            replica.mail.writer.post(ToWriter::Adopt(adopted));
        }
    } else {
        route(replica, request, reply);
    }
}

pub(super) fn route(replica: &Replica, request: Request, reply: Responder<Reply>) {
    let mail = &replica.mail;
    match request {
        Request::Meet(theirs) => {
            let Some(reply) = replica.unless_stalled(reply) else { return };
            mail.registrar.post(ToRegistrar::Meet { theirs, ours: reply.converting() });
        }
        Request::Put { ring, rows, origin } => {
            let Some(reply) = replica.unless_stalled(reply) else { return };
            mail.writer.post(ToWriter::Put { ring, rows, origin, stored: reply.converting() });
        }
        Request::Count { rows } => {
            reply.answer(Ok(Done.into()));
            mail.counter.post(ToCounter::Count(rows));
        }
        Request::Summaries(wish) => reply.answer(summaries_for_peer(replica, &wish).map(Reply::Summaries)),
        Request::Finish(stage) => {
            let Some(reply) = replica.unless_stalled(reply) else { return };
            finish(mail, stage, reply.converting());
        }
        Request::Survey => reply.answer(Ok(survey(replica).into())),
        Request::Report => reply.answer(Ok(Box::new(status::report(replica)).into())),
        Request::ListVehicles { ring, partitions, scope, known_damage } => {
            let list = |catalog: Catalog| {
                let all = catalog.holdings(partitions).map(|holding| (holding.vehicle.clone(), holding.digest(scope)));
                Reply::Vehicles(all.filter(|(_, digest)| *digest != Digest::ZERO).collect())
            };
            reply.answer(catalog_to_list(replica, ring, partitions.without(&known_damage)).map(list));
        }
        Request::ListRows { ring, vehicles, scope, known_damage } => {
            let partitions: PartitionSet = vehicles.iter().map(|vehicle| Partition::of(vehicle)).collect();
            let list = |catalog: Catalog| {
                Reply::Rows(vehicles.iter().flat_map(|vehicle| catalog.row_digests(vehicle, scope)).collect())
            };
            reply.answer(catalog_to_list(replica, ring, partitions.without(&known_damage)).map(list));
        }
        Request::Fetch { keys } => reply.answer(values(replica, &keys).map(Reply::Values)),
        Request::Match { map_and_rules, drives } => {
            reply.answer(match_for_peer(replica, map_and_rules, &drives).map(Reply::Bytes));
        }
        Request::File { id, piece } => reply.answer(file_piece(replica, id, piece).map(Reply::Bytes)),
        Request::Evidence { sample, partitions } => {
            reply.answer(fitter::evidence(replica, &sample, partitions).map(Reply::Bytes));
        }
        Request::Events { ring, after, most } => {
            reply.answer(events::part(replica, ring, &after, most).map(Reply::Log))
        }
        Request::Account { vehicles } => reply.answer(Ok(account(replica, &vehicles).into())),
        Request::Measure { erasure, partitions, vehicles } => {
            let amount = measure::of_node(replica, &erasure, partitions, vehicles.as_deref());
            reply.answer(amount.map(Reply::Amount));
        }
    }
}

fn finish(mail: &Mail, stage: Stage, done: Responder<Done>) {
    match stage {
        Stage::Repair => mail.repairer.post(Finish(done)),
        Stage::Learn(partitions) => mail.learner.post(ToLearner::Finish { partitions, done }),
        Stage::Count(settlement) => mail.counter.post(ToCounter::Finish { settlement, done }),
        Stage::Fit => mail.fitter.post(Finish(done)),
        Stage::Scrub => mail.scrubber.post(Finish(done)),
    };
}

/// Refused if it has lost a row in a partition that the asker takes to be `sound`.
fn catalog_to_list(replica: &Replica, ring: RingId, sound: PartitionSet) -> Fallible<Catalog> {
    let stored = replica.stored.load();
    if stored.ring != ring {
        return Err(Refusal::OtherRing);
    }
    if !stored.damaged.and(&sound).is_empty() {
        return Err(Refusal::CatchingUp { nodes: replica.options.name.clone() });
    }
    Ok(stored.catalog.clone())
}

fn values(replica: &Replica, keys: &[RowKey]) -> Fallible<Vec<Option<ByteBuf>>> {
    let mut values = Vec::new();
    let mut bytes = 0;
    for key in keys {
        let value = match replica.reader().row(key) {
            Err(Refusal::Damaged { .. }) => None,
            content => content?.map(|content| content.encode()),
        };
        bytes += value.as_ref().map_or(0, Vec::len);
        values.push(value.map(ByteBuf::from));
        if bytes > REPLY_BYTES {
            break;
        }
    }
    Ok(values)
}

fn file_piece(replica: &Replica, id: String, piece: u32) -> Fallible<ByteBuf> {
    let stored = replica.disk.get(Space::Files, &piece_key(id.get(..32).unwrap_or_default(), piece))?;
    stored.map(ByteBuf::from).ok_or(Refusal::FileMissing { id })
}

fn account(replica: &Replica, vehicles: &[VehicleId]) -> Account {
    let catalog = replica.catalog();
    let mut account = Account::default();
    for (_, summary) in vehicles.iter().flat_map(|vehicle| catalog.rows_of(vehicle)) {
        if let Some(batch) = &summary.batch {
            account.add(&batch.account);
        }
    }
    account
}
