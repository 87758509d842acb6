//! One node's owners and their mailboxes, with no threads: an owner runs only when it is told to.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::mail::{Mail, Role, ToCounter, ToLearner};
use crate::owners::Owner;
use crate::world::World;

/// An owner that is still due after so many turns is left for later.
const MOST_TURNS: usize = 64;

#[derive(Default)]
struct Mailbox {
    mail: VecDeque<Mail>,
    is_awaited: bool,
}

struct Staff {
    owners: Vec<Mutex<Box<dyn Owner>>>,
    world: Arc<dyn World>,
}

#[derive(Default)]
pub struct Stepped {
    mailboxes: [Mutex<Mailbox>; Role::ALL.len()],
    staff: OnceLock<Staff>,
}

impl Stepped {
    /// Mail may be posted before this.
    pub fn start(&self, owners: Vec<Box<dyn Owner>>, world: Arc<dyn World>) {
        self.staff.get_or_init(|| Staff { owners: owners.into_iter().map(Mutex::new).collect(), world });
    }

    pub fn post(&self, mail: Mail) -> bool {
        let role = mail.role();
        let mut mailbox = self.mailboxes[role as usize].lock();
        if mailbox.mail.len() >= role.mailbox() {
            return false;
        }
        let is_news = matches!(mail, Mail::Learner(ToLearner::Changed { .. }) | Mail::Counter(ToCounter::Count(_)));
        mailbox.is_awaited |= !is_news;
        mailbox.mail.push_back(mail);
        true
    }

    /// Hands an owner its mail, and lets it work while it is due. Does nothing if it is in the middle of its work.
    pub fn run(&self, role: Role) {
        let Some(Staff { owners, world }) = self.staff.get() else { return };
        let Some(mut owner) = owners[role as usize].try_lock() else { return };
        for _ in 0..MOST_TURNS {
            let mailbox = std::mem::take(&mut *self.mailboxes[role as usize].lock());
            mailbox.mail.into_iter().for_each(|mail| owner.take(mail));
            if owner.due() > world.uptime() {
                return;
            }
            owner.work();
        }
    }

    /// Runs the owners that have mail whose sender waits.
    pub fn run_awaited(&self) {
        for role in Role::ALL {
            if self.mailboxes[role as usize].lock().is_awaited {
                self.run(role);
            }
        }
    }

    pub fn run_all(&self) {
        Role::ALL.into_iter().for_each(|role| self.run(role));
    }
}
