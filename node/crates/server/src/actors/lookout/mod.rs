//! Watches the vehicles that this node leads for events that do not follow from their fixes alone, and hands those to the
//! Teller. It keeps nothing that a new leader could not work out again.

mod errand;
mod silence;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Handler, Message, SyncArbiter, SyncContext};

use self::errand::Errands;
use self::silence::Silences;
use crate::node::Node;
use crate::priority::Priority;
use crate::vital::Vital;

const PERIOD: Duration = Duration::from_millis(500);

struct Lookout {
    node: Arc<Node>,
    silences: Silences,
    errands: Errands,
}

/// Its mailbox holds one, since the next is sent only when this one is done.
#[derive(Message)]
#[rtype(result = "()")]
struct Look;

pub fn start(node: Arc<Node>) {
    let new = move || Lookout { node: node.clone(), silences: Silences::new(), errands: Errands::default() };
    let lookout = SyncArbiter::start(1, new);
    actix::spawn(async move {
        while lookout.send(Look).await.is_ok() {
            tokio::time::sleep(PERIOD).await;
        }
    });
}

impl Actor for Lookout {
    type Context = SyncContext<Self>;

    fn started(&mut self, _: &mut Self::Context) {
        Priority::Bulk.adopt();
    }
}

impl Handler<Look> for Lookout {
    type Result = ();

    fn handle(&mut self, _: Look, _: &mut Self::Context) {
        let _vital = Vital;
        // A node that may have missed a fix would take its vehicle for silent.
        if self.node.live.check_whole().is_err() {
            return;
        }
        let led = self.node.replica.tellable();
        for outcome in [self.errands.look(&self.node, led), self.silences.look(&self.node, led)] {
            if let Err(cause) = outcome {
                tracing::debug!("events are put off: {cause}");
            }
        }
    }
}
