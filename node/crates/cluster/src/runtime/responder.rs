//! How an owner answers a message.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use protocol::Refusal;

use super::world::World;
use crate::records::Fallible;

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

/// The asker's end of a responder.
pub(crate) struct Promise<T> {
    answer: mpsc::Receiver<Fallible<T>>,
    world: Arc<dyn World>,
    /// An uptime.
    deadline: Duration,
}

pub(crate) fn promise<T: Send + 'static>(world: &Arc<dyn World>, patience: Duration) -> (Responder<T>, Promise<T>) {
    let (sender, answer) = mpsc::sync_channel(1);
    let responder = Responder::new(move |answer| _ = sender.send(answer));
    (responder, Promise { answer, world: world.clone(), deadline: world.uptime() + patience })
}

impl<T> Promise<T> {
    /// None if there is no answer by the deadline.
    pub fn wait(self) -> Option<Fallible<T>> {
        let mut answer = None;
        self.world.wait(self.deadline.saturating_sub(self.world.uptime()), &mut |time| {
            answer = self.answer.recv_timeout(time).ok();
            answer.is_some()
        });
        answer
    }
}
