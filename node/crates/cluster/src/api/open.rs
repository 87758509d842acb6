//! Opens a store, and makes its owners.

use std::sync::Arc;

use super::serve::route;
use crate::owners::counter::Counter;
use crate::owners::dispatcher::Dispatcher;
use crate::owners::fitter::Fitter;
use crate::owners::learner::Learner;
use crate::owners::membership::Membership;
use crate::owners::registrar::{Registrar, stored_table};
use crate::owners::repairer::Repairer;
use crate::owners::scrubber::Scrubber;
use crate::owners::teller::Teller;
use crate::owners::writer::Writer;
use crate::records::Fallible;
use crate::records::view::View;
use crate::runtime::options::Options;
use crate::runtime::owner::{Hosted, with_mailbox};
use crate::runtime::published::Publishers;
use crate::runtime::replica::Replica;
use crate::runtime::world::World;
use crate::store::disk::Disk;
use crate::store::migrate;

/// One for each role, in the order of `Role::ALL`.
type Owners = Vec<Box<dyn Hosted>>;

pub fn open(options: Options, disk: Arc<dyn Disk>, world: Arc<dyn World>) -> Fallible<(Arc<Replica>, Owners)> {
    migrate::to_present_format(&*disk, world.now())?;
    let table = stored_table(&options, &*disk, world.now())?;
    let publishers = Publishers::new(View::new(table, &options.id, None), world.uptime());
    let replica = Arc::new(Replica::new(options, disk, world, route, &publishers));
    let mail = &replica.mail;
    // It may form the cluster at once, which Membership then finds in the view.
    let registrar = Registrar::new(replica.clone(), publishers.registrar);
    let owners = vec![
        with_mailbox(Membership::new(replica.clone(), publishers.membership), &mail.membership),
        with_mailbox(registrar, &mail.registrar),
        with_mailbox(Dispatcher::new(replica.clone()), &mail.dispatcher),
        with_mailbox(Writer::open(replica.clone(), publishers.stored)?, &mail.writer),
        with_mailbox(Repairer::new(replica.clone(), publishers.repairer), &mail.repairer),
        with_mailbox(Learner::new(replica.clone(), publishers.learning), &mail.learner),
        with_mailbox(Counter::new(replica.clone(), publishers.served), &mail.counter),
        with_mailbox(Fitter::new(replica.clone(), publishers.fitting), &mail.fitter),
        with_mailbox(Scrubber::new(replica.clone(), publishers.scrubbing), &mail.scrubber),
        with_mailbox(Teller::new(replica.clone(), publishers.telling), &mail.teller),
    ];
    Ok((replica, owners))
}
