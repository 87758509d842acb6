//! What an owner is, and how it is joined to its mailbox.

use std::sync::Arc;
use std::time::Duration;

use super::mailbox::{Mailbox, Message};

/// The `due` of an owner that has work now, and of one that has none until a message comes.
pub(crate) const AT_ONCE: Duration = Duration::ZERO;
pub(crate) const NEVER: Duration = Duration::MAX;

/// A plain struct that owns one piece of state, with no lock, thread or clock.
pub(crate) trait Owner: Send {
    type Message: Message;

    /// Quick.
    fn take(&mut self, message: Self::Message);
    /// The uptime at which it next has work.
    fn due(&self) -> Duration;
    /// Membership waits for nothing here, the Writer only for the disk, and the Registrar only for the disk and
    /// Membership. So all others may wait for these three.
    fn work(&mut self);
}

/// An owner with its mailbox. Whoever hosts it calls `take_mail` when the world wakes it, and `work` whenever `due`
/// has come. It asks for `due` again after each of those.
pub trait Hosted: Send {
    fn take_mail(&mut self);
    /// Whether the sender of some message in the mailbox waits for it to be taken.
    fn is_awaited(&self) -> bool;
    fn due(&self) -> Duration;
    fn work(&mut self);
}

struct WithMailbox<O: Owner> {
    owner: O,
    mailbox: Arc<Mailbox<O::Message>>,
}

pub(crate) fn with_mailbox<O: Owner + 'static>(owner: O, mailbox: &Arc<Mailbox<O::Message>>) -> Box<dyn Hosted> {
    Box::new(WithMailbox { owner, mailbox: mailbox.clone() })
}

impl<O: Owner> Hosted for WithMailbox<O> {
    fn take_mail(&mut self) {
        for message in self.mailbox.take_all() {
            self.owner.take(message);
        }
    }

    fn is_awaited(&self) -> bool {
        self.mailbox.is_awaited()
    }

    fn due(&self) -> Duration {
        self.owner.due()
    }

    fn work(&mut self) {
        self.owner.work();
    }
}
