//! What the owners need from outside: clocks, the network, and a way to wake each other.

use std::time::Duration;

use protocol::{NodeId, Reply, Request, Time};

use super::role::Role;
use crate::records::Fallible;

/// Waits for a peer's reply, for a bounded time. Dropping it does not call the request off.
pub type Pending = Box<dyn FnOnce() -> Fallible<Reply>>;

pub trait World: Send + Sync {
    /// The wall clock, which may be wrong and may jump.
    fn now(&self) -> Time;
    /// A clock that only runs forward. All timers use it.
    fn uptime(&self) -> Duration;
    fn sleep(&self, time: Duration);
    /// The request may be lost, repeated, or carried out long after its sender has given up.
    fn send(&self, to: &NodeId, request: Request) -> Pending;
    /// Has an owner on this node take its mail, and work out again when it is due.
    fn wake(&self, role: Role);
    /// Called before a thread blocks on an owner's answer. Gives how long it may block.
    fn patience(&self) -> Duration;

    /// After something that any owner may read was published.
    fn wake_all(&self) {
        Role::ALL.into_iter().for_each(|role| self.wake(role));
    }
}
