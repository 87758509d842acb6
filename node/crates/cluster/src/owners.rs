//! Opens a store, and makes its owners.

use std::sync::Arc;
use std::time::Duration;

use crate::counter::Counter;
use crate::dispatcher::Dispatcher;
use crate::fitter::Fitter;
use crate::learner::Learner;
use crate::mail::{Mail, Role};
use crate::membership::{self, Membership};
use crate::repairer::Repairer;
use crate::scrubber::Scrubber;
use crate::writer::Writer;
use crate::{Disk, Fallible, Options, Replica, World, migrate};

/// Whoever hosts an owner hands it its mail, and calls `work` whenever `due` has come.
/// It asks for `due` again after each of those, and when the world wakes it.
pub trait Owner: Send {
    /// Quick. Mail for another role is dropped.
    fn take(&mut self, mail: Mail);
    /// The uptime at which it next has work.
    fn due(&self) -> Duration;
    /// Membership and the Writer never wait for another node or owner here, so all others may wait for them.
    fn work(&mut self);
}

/// The `due` of an owner that has work now, and of one that has none until a message comes.
pub(crate) const AT_ONCE: Duration = Duration::ZERO;
pub(crate) const NEVER: Duration = Duration::MAX;

/// One for each role, in the order of [`Role::ALL`].
type Owners = Vec<Box<dyn Owner>>;

pub fn open(options: Options, disk: Arc<dyn Disk>, world: Arc<dyn World>) -> Fallible<(Arc<Replica>, Owners)> {
    migrate::to_present_format(&*disk, world.now())?;
    let table = membership::stored_table(&options, &*disk, world.now())?;
    let replica = Arc::new(Replica::new(options, disk, world, table));
    let mut owners = Owners::new();
    for role in Role::ALL {
        let replica = replica.clone();
        owners.push(match role {
            Role::Membership => Box::new(Membership::new(replica)),
            Role::Dispatcher => Box::new(Dispatcher::new(replica)),
            Role::Writer => Box::new(Writer::open(replica)?),
            Role::Repairer => Box::new(Repairer::new(replica)),
            Role::Learner => Box::new(Learner::new(replica)),
            Role::Counter => Box::new(Counter::new(replica)),
            Role::Fitter => Box::new(Fitter::new(replica)),
            Role::Scrubber => Box::new(Scrubber::new(replica)),
        });
    }
    Ok((replica, owners))
}
