//! What the owners need from outside: clocks, the network, and a way to wake each other.

use std::time::Duration;

use protocol::{NodeId, Reply, Request, Time};

use super::responder::Responder;
use super::role::Role;

/// Blocks for at most the time that it is given, and says whether what it waits for has come.
pub type Poll<'a> = dyn FnMut(Duration) -> bool + 'a;

pub trait World: Send + Sync {
    /// The wall clock, which may be wrong and may jump.
    fn now(&self) -> Time;
    /// A clock that only runs forward. All timers use it.
    fn uptime(&self) -> Duration;
    fn sleep(&self, time: Duration);
    /// Does not block. `reply` hears `Unreachable` once `patience` is over, or the peer is found to be down.
    /// The request may be lost, repeated, or carried out long after its sender has given up.
    fn send(&self, to: &NodeId, request: Request, patience: Duration, reply: Responder<Reply>);
    /// Has an owner on this node take its mail, and work out again when it is due.
    fn wake(&self, role: Role);
    /// Every wait for an owner or a peer goes through here. It ends when `poll` succeeds, or after `longest`.
    fn wait(&self, longest: Duration, poll: &mut Poll);
    /// The memory that the process holds.
    fn resident_bytes(&self) -> u64;
    /// Gives the memory that was freed back to the system.
    fn release_memory(&self);

    /// After something that any owner may read was published.
    fn wake_all(&self) {
        Role::ALL.into_iter().for_each(|role| self.wake(role));
    }
}
