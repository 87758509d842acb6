//! The queue of one owner's messages. A node and the simulator use the same one.

use std::sync::Arc;

use parking_lot::Mutex;

use super::responder::{Responder, promise};
use super::role::Role;
use super::world::World;
use crate::records::Fallible;

pub(crate) trait Message: Send + 'static {
    /// Whether its sender waits for it to be taken.
    fn is_awaited(&self) -> bool {
        true
    }
}

pub(crate) struct Mailbox<M> {
    role: Role,
    world: Arc<dyn World>,
    messages: Mutex<Vec<M>>,
}

impl<M: Message> Mailbox<M> {
    pub fn new(role: Role, world: &Arc<dyn World>) -> Arc<Self> {
        Arc::new(Self { role, world: world.clone(), messages: Mutex::default() })
    }

    /// If the mailbox is full, drops the message and says false.
    pub fn post(&self, message: M) -> bool {
        let mut messages = self.messages.lock();
        if messages.len() >= self.role.mailbox() {
            return false;
        }
        let was_empty = messages.is_empty();
        messages.push(message);
        drop(messages);
        if was_empty {
            self.world.wake(self.role);
        }
        true
    }

    /// Posts a message, and waits for the answer.
    pub fn ask<T: Send + 'static>(&self, message: impl FnOnce(Responder<T>) -> M) -> Fallible<T> {
        let (responder, wait) = promise(&self.world);
        self.post(message(responder));
        wait()
    }

    pub(super) fn take_all(&self) -> Vec<M> {
        std::mem::take(&mut self.messages.lock())
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.messages.lock().iter().any(M::is_awaited)
    }
}
