//! Requests of the replication protocol: how one is made, and where it goes on the node that gets it.

use std::sync::Arc;

use protocol::{Account, Digest, Done, NodeId, Refusal, Reply, Request, RingId, RowKey, Stage, VehicleId};
use serde_bytes::ByteBuf;

use crate::disk::Space;
use crate::files::piece_key;
use crate::mail::{Finish, Mail, ToCounter, ToLearner, ToMembership, ToWriter};
use crate::replica::Replica;
use crate::store::Catalog;
use crate::world::{Fallible, Pending, Responder};
use crate::{fitter, learner, measure, status};

/// A reply takes no more rows once it has this many bytes.
const REPLY_BYTES: usize = 4 << 20;

/// Posts a request to the owner that it is for, or answers it from what is published. It never waits for an owner
/// or another node, but some requests read the disk.
pub fn serve(replica: &Arc<Replica>, request: Request, reply: Responder<Reply>) {
    // A survey would be of no use under a ring that the Writer is about to give up.
    if matches!(request, Request::Survey) && !has_writer_the_ring(replica) {
        let surveyed = replica.clone();
        let adopted = Responder::new(move |_| reply.answer(Ok(status::survey(&surveyed).into())));
        replica.world.post(Mail::Writer(ToWriter::Adopt(adopted)));
    } else {
        route(replica, request, reply);
    }
}

fn has_writer_the_ring(replica: &Replica) -> bool {
    replica.stored.load().ring == replica.view.load().ring.id()
}

fn route(replica: &Replica, request: Request, reply: Responder<Reply>) {
    let mail = match request {
        Request::Meet(theirs) => Mail::Membership(ToMembership::Meet { theirs, ours: reply.converting() }),
        Request::Put { ring, rows, origin } => {
            Mail::Writer(ToWriter::Put { ring, rows, origin, stored: reply.converting() })
        }
        Request::Count { rows } => {
            reply.answer(Ok(Done.into()));
            Mail::Counter(ToCounter::Count(rows))
        }
        Request::Finish(stage) => finish(stage, reply.converting()),
        Request::Survey => return reply.answer(Ok(status::survey(replica).into())),
        Request::Report => return reply.answer(Ok(Box::new(status::report(replica)).into())),
        Request::ListVehicles { ring, partitions, scope } => {
            let list = |catalog: Catalog| {
                let all = catalog.holdings(partitions).map(|holding| (holding.vehicle.clone(), holding.digest(scope)));
                Reply::Vehicles(all.filter(|(_, digest)| *digest != Digest::ZERO).collect())
            };
            return reply.answer(catalog_under(replica, ring).map(list));
        }
        Request::ListRows { ring, vehicles, scope } => {
            let list = |catalog: Catalog| {
                Reply::Rows(vehicles.iter().flat_map(|vehicle| catalog.row_digests(vehicle, scope)).collect())
            };
            return reply.answer(catalog_under(replica, ring).map(list));
        }
        Request::Fetch { keys } => return reply.answer(values(replica, &keys).map(Reply::Values)),
        Request::Match { context, drives } => {
            return reply.answer(learner::match_for_peer(replica, context, &drives).map(Reply::Bytes));
        }
        Request::File { id, piece } => return reply.answer(file_piece(replica, id, piece).map(Reply::Bytes)),
        Request::Evidence { sample, partitions } => {
            return reply.answer(fitter::evidence(replica, &sample, partitions).map(Reply::Bytes));
        }
        Request::Account { vehicles } => return reply.answer(Ok(account(replica, &vehicles).into())),
        Request::Measure { erasure, partitions, vehicles } => {
            let amount = measure::of_node(replica, &erasure, partitions, vehicles.as_deref());
            return reply.answer(amount.map(Reply::Amount));
        }
    };
    replica.world.post(mail);
}

fn finish(stage: Stage, done: Responder<Done>) -> Mail {
    match stage {
        Stage::Repair => Mail::Repairer(Finish(done)),
        Stage::Learn(partitions) => Mail::Learner(ToLearner::Finish { partitions, done }),
        Stage::Count(settlement) => Mail::Counter(ToCounter::Finish { settlement, done }),
        Stage::Fit => Mail::Fitter(Finish(done)),
        Stage::Scrub => Mail::Scrubber(Finish(done)),
    }
}

fn catalog_under(replica: &Replica, ring: RingId) -> Fallible<Catalog> {
    let stored = replica.stored.load();
    if stored.ring == ring { Ok(stored.catalog.clone()) } else { Err(Refusal::OtherRing) }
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

/// Starts a request to any node, this one included.
fn start(replica: &Replica, to: &NodeId, request: Request) -> Pending {
    if to != replica.id() {
        return replica.world.send(to, request);
    }
    if matches!(request, Request::Survey) && !has_writer_the_ring(replica) {
        _ = replica.ask(|done| Mail::Writer(ToWriter::Adopt(done)));
    }
    let (responder, wait) = replica.promise();
    route(replica, request, responder);
    Box::new(wait)
}

fn end<T: TryFrom<Reply, Error = Refusal>>(replica: &Replica, to: &NodeId, pending: Pending) -> Fallible<T> {
    match pending() {
        Ok(reply) => reply.try_into(),
        Err(Refusal::Unreachable { .. }) => Err(Refusal::Unreachable { node: replica.view.load().name(to).into() }),
        Err(refusal) => Err(refusal),
    }
}

pub fn call<T: TryFrom<Reply, Error = Refusal>>(replica: &Replica, to: &NodeId, request: Request) -> Fallible<T> {
    end(replica, to, start(replica, to, request))
}

/// Gives a wait for the reply.
pub(crate) fn begin_call<'a, T: TryFrom<Reply, Error = Refusal>>(
    replica: &'a Replica,
    to: &'a NodeId,
    request: Request,
) -> impl FnOnce() -> Fallible<T> + 'a {
    let pending = start(replica, to, request);
    move || end(replica, to, pending)
}

/// All are in flight at once.
pub(crate) fn call_all<T: TryFrom<Reply, Error = Refusal>>(
    replica: &Replica,
    calls: impl IntoIterator<Item = (NodeId, Request)>,
) -> Vec<(NodeId, Fallible<T>)> {
    // This node's own comes last, since it may be answered on this thread.
    let (own, others): (Vec<_>, Vec<_>) = calls.into_iter().partition(|(to, _)| to == replica.id());
    let started: Vec<_> =
        others.into_iter().chain(own).map(|(to, request)| (start(replica, &to, request), to)).collect();
    started.into_iter().map(|(pending, to)| (to.clone(), end(replica, &to, pending))).collect()
}

/// Sends a request whose reply does not matter.
pub(crate) fn tell(replica: &Replica, to: &NodeId, request: Request) {
    drop(start(replica, to, request));
}
