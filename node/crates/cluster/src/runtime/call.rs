//! Makes requests of the replication protocol, to any node.

use protocol::{NodeId, Refusal, Reply, Request};

use super::mail::ToWriter;
use super::replica::Replica;
use super::responder::promise;
use super::world::Pending;
use crate::records::Fallible;

/// Starts a request to any node, this one included.
fn start(replica: &Replica, to: &NodeId, request: Request) -> Pending {
    if to != replica.id() {
        return replica.world.send(to, request);
    }
    if matches!(request, Request::Survey) && !replica.has_writer_the_ring() {
        _ = replica.mail.writer.ask(|done| ToWriter::Adopt(done));
    }
    let (responder, wait) = promise(&replica.world);
    (replica.router)(replica, request, responder);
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
