//! The queue of one owner's messages. A node and the simulator use the same one.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use protocol::Refusal;

use super::responder::{Responder, promise};
use super::role::Role;
use super::world::World;
use crate::records::Fallible;

/// A mailbox that holds so many bytes of rows takes no more of them.
pub(crate) const MOST_BYTES: usize = 128 << 20;

pub(crate) trait Message: Send + 'static {
    /// Whether its sender waits for it to be taken.
    fn is_awaited(&self) -> bool {
        true
    }

    /// Of the rows that it carries.
    fn bytes(&self) -> usize {
        0
    }
}

struct Queue<M> {
    messages: Vec<M>,
    bytes: usize,
}

pub(crate) struct Mailbox<M> {
    role: Role,
    world: Arc<dyn World>,
    queue: Mutex<Queue<M>>,
}

impl<M: Message> Mailbox<M> {
    pub fn new(role: Role, world: &Arc<dyn World>) -> Arc<Self> {
        Arc::new(Self { role, world: world.clone(), queue: Queue { messages: Vec::new(), bytes: 0 }.into() })
    }

    /// If the mailbox is full, drops the message and says false.
    pub fn post(&self, message: M) -> bool {
        let bytes = message.bytes();
        let mut queue = self.queue.lock();
        if queue.messages.len() >= self.role.mailbox() || (bytes > 0 && queue.bytes >= MOST_BYTES) {
            return false;
        }
        let was_empty = queue.messages.is_empty();
        queue.messages.push(message);
        queue.bytes += bytes;
        drop(queue);
        if was_empty {
            self.world.wake(self.role);
        }
        true
    }

    /// Posts a message, and waits for the answer.
    pub fn ask<T: Send + 'static>(&self, patience: Duration, message: impl FnOnce(Responder<T>) -> M) -> Fallible<T> {
        let (responder, promise) = promise(&self.world, patience);
        self.post(message(responder));
        promise.wait().unwrap_or(Err(Refusal::Busy))
    }

    pub(super) fn take_all(&self) -> Vec<M> {
        let mut queue = self.queue.lock();
        queue.bytes = 0;
        std::mem::take(&mut queue.messages)
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.queue.lock().messages.iter().any(M::is_awaited)
    }
}
