//! What the owners need from outside: clocks, the network, and each other's mailboxes.

use std::time::Duration;

use protocol::{NodeId, Refusal, Reply, Request, Time};

use crate::mail::Mail;

pub type Fallible<T> = Result<T, Refusal>;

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
    /// Puts a message in the mailbox of an owner on this node. If that is full, drops it and says false.
    fn post(&self, mail: Mail) -> bool;
    /// Has every owner on this node work out again when it is due.
    fn wake(&self);
    /// Called before a thread blocks on an owner's answer. Gives how long it may block.
    fn patience(&self) -> Duration;
}

/// Takes the answer to one message. If it is dropped unanswered, as by a full mailbox, the asker hears `Busy`.
pub struct Responder<T>(Option<Box<dyn FnOnce(Fallible<T>) + Send>>);

impl<T: 'static> Responder<T> {
    /// `take` runs on the owner's thread, so it must be quick.
    pub fn new(take: impl FnOnce(Fallible<T>) + Send + 'static) -> Self {
        Self(Some(Box::new(take)))
    }

    pub fn answer(mut self, answer: Fallible<T>) {
        if let Some(take) = self.0.take() {
            take(answer);
        }
    }

    /// A responder for another type, whose answers are converted and passed to this one.
    pub fn converting<U: Into<T> + 'static>(self) -> Responder<U> {
        Responder::new(move |answer: Fallible<U>| self.answer(answer.map(Into::into)))
    }
}

impl<T> Drop for Responder<T> {
    fn drop(&mut self) {
        if let Some(take) = self.0.take() {
            take(Err(Refusal::Busy));
        }
    }
}

/// Gives all who wait the same answer.
pub(crate) fn answer_all<T: Clone + 'static>(waiting: impl IntoIterator<Item = Responder<T>>, answer: &Fallible<T>) {
    for responder in waiting {
        responder.answer(answer.clone());
    }
}
