//! One node's owners with no threads: an owner runs only when it is told to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::runtime::owner::Hosted;
use crate::runtime::role::Role;
use crate::runtime::world::World;

/// An owner that is still due after so many turns is left for later.
const MOST_TURNS: usize = 64;

struct Staff {
    owners: Vec<Mutex<Box<dyn Hosted>>>,
    world: Arc<dyn World>,
}

#[derive(Default)]
pub struct Stepped {
    staff: OnceLock<Staff>,
    is_disk_stuck: AtomicBool,
}

impl Stepped {
    pub fn start(&self, owners: Vec<Box<dyn Hosted>>, world: Arc<dyn World>) {
        self.staff.get_or_init(|| Staff { owners: owners.into_iter().map(Mutex::new).collect(), world });
    }

    /// While it is, only the owners that never touch the disk run.
    pub fn set_disk_stuck(&self, is_stuck: bool) {
        self.is_disk_stuck.store(is_stuck, Ordering::Relaxed);
    }

    /// Hands an owner its mail, and lets it work while it is due. Does nothing if it is in the middle of its work.
    pub fn run(&self, role: Role) {
        let Some(Staff { owners, world }) = self.staff.get() else { return };
        if self.is_disk_stuck.load(Ordering::Relaxed) && !matches!(role, Role::Membership | Role::Dispatcher) {
            return;
        }
        let Some(mut owner) = owners[role as usize].try_lock() else { return };
        for _ in 0..MOST_TURNS {
            owner.take_mail();
            if owner.due() > world.uptime() {
                return;
            }
            owner.work();
        }
    }

    /// Runs the owners that have mail whose sender waits.
    pub fn run_awaited(&self) {
        let Some(Staff { owners, .. }) = self.staff.get() else { return };
        for (role, owner) in Role::ALL.into_iter().zip(owners) {
            let is_awaited = owner.try_lock().is_some_and(|owner| owner.is_awaited());
            if is_awaited {
                self.run(role);
            }
        }
    }

    pub fn run_all(&self) {
        Role::ALL.into_iter().for_each(|role| self.run(role));
    }
}
