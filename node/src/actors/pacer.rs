//! Decides when one stage's next pass runs.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, WrapFuture};
use protocol::Stage;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::worker::{RunPass, Worker};
use crate::node::Node;

/// Every pass asks every member, so a larger cluster polls less often.
const SHORTEST_PERIOD: Duration = Duration::from_millis(500);
const PERIOD_PER_MEMBER: Duration = Duration::from_millis(150);
/// Unless someone waits, a stage rests this many times as long as it worked. Work then gathers into larger, cheaper passes.
const REST: f64 = 10.0;
const LONGEST_REST: f64 = 20.0;

#[derive(Default)]
pub struct Alarms([Notify; 4]);

impl Alarms {
    pub fn ring(&self, stage: Stage) {
        self.0[stage as usize].notify_one();
    }
}

#[derive(Clone)]
pub struct Pacer {
    node: Arc<Node>,
    stage: Stage,
    alarms: Arc<Alarms>,
    worker: Addr<Worker>,
}

impl Pacer {
    pub fn new(node: Arc<Node>, stage: Stage, alarms: Arc<Alarms>, worker: Addr<Worker>) -> Self {
        Self { node, stage, alarms, worker }
    }

    async fn pace(self) {
        let replica = &self.node.replica;
        while let Ok(seconds) = self.worker.send(RunPass).await {
            let period = SHORTEST_PERIOD.max(PERIOD_PER_MEMBER * replica.up().len() as u32);
            let rest = if replica.is_caught_up() { (REST * seconds).min(LONGEST_REST) } else { 0.02 };
            let rested = Instant::now() + Duration::from_secs_f64(rest);
            let mut due = rested.max(Instant::now() + period);
            while timeout_at(due, self.alarms.0[self.stage as usize].notified()).await.is_ok() {
                if replica.is_awaited(self.stage) {
                    break;
                }
                due = if replica.is_caught_up() {
                    rested
                } else {
                    rested.min(Instant::now() + Duration::from_millis(20))
                };
            }
        }
    }
}

impl Actor for Pacer {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        context.spawn(self.clone().pace().into_actor(self));
    }
}
