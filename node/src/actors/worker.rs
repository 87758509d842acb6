//! Runs the passes of one stage. Its mailbox holds one message, since its pacer waits for each.

use std::sync::Arc;

use actix::{Actor, Handler, Message, SyncContext};
use protocol::{Refusal, Stage};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Vital;
use crate::node::Node;
use crate::priority::Priority;
use crate::usage::thread_seconds;

#[derive(Clone)]
pub struct Worker {
    node: Arc<Node>,
    stage: Stage,
    /// Its own, so that the CPU time of each stage can be told.
    threads: Arc<ThreadPool>,
    charged: f64,
    last_failure: Option<Refusal>,
}

/// Answered with the CPU seconds that the pass took.
#[derive(Message)]
#[rtype(result = "f64")]
pub struct RunPass;

fn name(stage: Stage) -> &'static str {
    ["repair", "learn", "count", "fit"][stage as usize]
}

impl Worker {
    pub fn new(node: Arc<Node>, stage: Stage) -> anyhow::Result<Self> {
        let size = if matches!(stage, Stage::Learn | Stage::Count) { node.settings.threads } else { 1 };
        let yielding = |_| Priority::Background.adopt();
        let threads =
            ThreadPoolBuilder::new().num_threads(size).thread_name(move |_| name(stage).into()).start_handler(yielding);
        Ok(Self { node, stage, threads: threads.build()?.into(), charged: 0.0, last_failure: None })
    }
}

impl Actor for Worker {
    type Context = SyncContext<Self>;
}

impl Handler<RunPass> for Worker {
    type Result = f64;

    fn handle(&mut self, _: RunPass, _: &mut Self::Context) -> f64 {
        let _vital = Vital;
        let failure = self.threads.install(|| self.node.replica.run(self.stage)).err();
        match failure.as_ref().filter(|_| failure != self.last_failure) {
            Some(cause @ Refusal::Disk(_)) => tracing::error!(stage = name(self.stage), "{cause}"),
            Some(cause) => tracing::debug!(stage = name(self.stage), "{cause}"),
            None => {}
        }
        let seconds = self.threads.broadcast(|_| thread_seconds()).iter().sum::<f64>() - self.charged;
        self.node.meter.charge(name(self.stage), seconds);
        (self.charged, self.last_failure) = (self.charged + seconds, failure);
        seconds
    }
}
