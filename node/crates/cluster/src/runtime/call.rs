//! Makes requests of the replication protocol, to any node. Each has a deadline.

use std::time::Duration;

use protocol::{NodeId, Refusal, Reply, Request};

use super::mail::ToWriter;
use super::replica::Replica;
use super::responder::{Promise, Responder, promise};
use crate::records::Fallible;

/// For what is answered from memory, and for what takes one sync.
pub(crate) const GLANCE: Duration = Duration::from_secs(5);
pub(crate) const SYNC: Duration = Duration::from_secs(15);
/// For all the work of one stage. The wait ends sooner if the node is found to be down, or its disk stalls.
pub(crate) const LONGEST_WORK: Duration = Duration::from_secs(24 * 3600);

fn patience(request: &Request) -> Duration {
    match request {
        Request::Survey | Request::Report => GLANCE,
        // A reader does without a node that hangs, since others have its events too.
        Request::Events { .. } => Duration::from_secs(1),
        Request::Put { .. } | Request::Meet(_) | Request::Count { .. } => SYNC,
        // It waits behind other leaders' matching, and whatever is given up on is matched twice.
        Request::Match { .. } => Duration::from_secs(60),
        Request::Finish(_) => LONGEST_WORK,
        _ => Duration::from_secs(120),
    }
}

/// To any node, this one included. It does not wait for the reply.
pub(crate) fn send(replica: &Replica, to: &NodeId, request: Request, reply: Responder<Reply>) {
    if to == replica.id() {
        (replica.router)(replica, request, reply);
    } else {
        let patience = patience(&request);
        replica.world.send(to, request, patience, reply);
    }
}

pub(crate) fn unreachable(replica: &Replica, node: &NodeId) -> Refusal {
    Refusal::Unreachable { node: replica.view.load().name(node).into() }
}

fn start(replica: &Replica, to: &NodeId, request: Request) -> Promise<Reply> {
    if to == replica.id() && matches!(request, Request::Survey) && !replica.has_writer_the_ring() {
        _ = replica.ask(&replica.mail.writer, ToWriter::Adopt);
    }
    let (responder, promise) = promise(&replica.world, patience(&request));
    send(replica, to, request, responder);
    promise
}

fn end<T: TryFrom<Reply, Error = Refusal>>(replica: &Replica, to: &NodeId, promise: Promise<Reply>) -> Fallible<T> {
    match promise.wait() {
        Some(Ok(reply)) => reply.try_into(),
        Some(Err(Refusal::Unreachable { .. })) | None => Err(unreachable(replica, to)),
        Some(Err(refusal)) => Err(refusal),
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
    let promise = start(replica, to, request);
    move || end(replica, to, promise)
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
    started.into_iter().map(|(promise, to)| (to.clone(), end(replica, &to, promise))).collect()
}

/// Sends a request whose reply does not matter.
pub(crate) fn tell(replica: &Replica, to: &NodeId, request: Request) {
    send(replica, to, request, Responder::new(drop));
}
