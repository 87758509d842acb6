//! Runs and numbers the passes, so that a client can wait for one that began after its write.

use protocol::{NodeId, Partition, Refusal, Reply, Request, Stage, Survey};

use crate::world::unexpected;
use crate::{Fallible, Replica};

/// A barrier gives up when it has met nothing but failures for this many milliseconds.
const PATIENCE: i64 = 20_000;

#[derive(Clone, Default)]
struct Progress {
    started: u64,
    /// The last pass that succeeded, and the last that someone waits for.
    succeeded: u64,
    wanted: u64,
    /// The last pass that failed, and why.
    failure: Option<(u64, Refusal)>,
}

/// What the passes remember, and what they report.
#[derive(Default)]
pub(crate) struct Passes {
    stages: [Progress; 4],
    pub last_survey: Option<Survey>,
    pub repaired_bytes: u64,
    pub shuffled_bytes: u64,
    /// The sum of the counted batches' digests, and the digest of the table that they were counted under.
    pub counted: u64,
    pub counted_under: u64,
    /// The digests of what weights should be fitted on, and of what those in use were.
    pub fit_basis: u64,
    pub weights_basis: u64,
    pub basis_at_last_fit_pass: u64,
    pub fitted_at: i64,
}

impl Passes {
    /// Numbers begin at the time, so that they go on rising across a restart.
    pub fn new(now: i64) -> Self {
        let progress = Progress { started: now as u64 * 1024, ..Progress::default() };
        Self { stages: std::array::from_fn(|_| progress.clone()), fitted_at: now, ..Self::default() }
    }

    pub fn trouble(&self) -> Option<String> {
        self.stages.iter().find_map(|progress| Some(progress.failure.as_ref()?.1.to_string()))
    }
}

impl Replica {
    /// No two passes of one stage may run at once.
    pub fn run(&self, stage: Stage) -> Fallible<()> {
        let hurried = self.is_awaited(stage);
        let pass = {
            let progress = &mut self.passes.lock().stages[stage as usize];
            progress.started += 1;
            progress.started
        };
        let outcome = match stage {
            Stage::Repair => self.repair(hurried, pass),
            Stage::Learn => self.learn(),
            Stage::Count => self.count(hurried),
            Stage::Fit => self.fit(hurried),
        };
        let progress = &mut self.passes.lock().stages[stage as usize];
        progress.failure = outcome.clone().err().map(|cause| (pass, cause));
        if outcome.is_ok() && hurried {
            progress.succeeded = pass;
        }
        outcome
    }

    /// Whether someone waits for a pass that has not begun.
    pub fn is_awaited(&self, stage: Stage) -> bool {
        let progress = &self.passes.lock().stages[stage as usize];
        progress.wanted > progress.started
    }

    pub(crate) fn hurry(&self, stage: Stage, pass: Option<u64>) -> Fallible<Reply> {
        let progress = &mut self.passes.lock().stages[stage as usize];
        let pass = pass.unwrap_or(progress.started + 1);
        let failure = progress.failure.clone().filter(|(failed, _)| *failed >= pass && *failed == progress.started);
        let finished = progress.succeeded >= pass;
        if !finished && (progress.wanted < pass || failure.is_some()) {
            progress.wanted = progress.started + 1;
            self.world.wake(stage);
        }
        failure.filter(|_| !finished).map_or(Ok(Reply::Pass { pass, finished }), |(_, cause)| Err(cause))
    }

    /// Returns once every node that is up answers from a model that has all that was written before the call.
    pub fn settle(&self) -> Fallible<()> {
        self.barrier(&[Stage::Repair, Stage::Learn, Stage::Count, Stage::Fit, Stage::Count])
    }

    /// Has every node that is up run each stage in turn. Starts over if the ring or who is up changes meanwhile.
    pub(crate) fn barrier(&self, stages: &[Stage]) -> Fallible<()> {
        let mut failing_since = None;
        loop {
            let epoch = self.standing().epoch;
            let run = |stage: &Stage| self.has_quorums().and_then(|()| self.await_pass(*stage, &mut failing_since));
            match stages.iter().try_for_each(run) {
                Ok(()) if self.standing().epoch == epoch => return Ok(()),
                Ok(()) => failing_since = None,
                Err(cause) if self.world.now() - *failing_since.get_or_insert(self.world.now()) > PATIENCE => {
                    return Err(cause);
                }
                Err(_) => self.world.sleep(100),
            }
        }
    }

    fn has_quorums(&self) -> Fallible<()> {
        let (view, up) = (self.view(), self.up());
        let short =
            Partition::all().find(|&partition| !view.formed || !view.ring.can_write(partition, |id| up.contains(id)));
        short.map_or(Ok(()), |partition| Err(self.unserved(partition)))
    }

    fn await_pass(&self, stage: Stage, failing_since: &mut Option<i64>) -> Fallible<()> {
        let mut waiting: Vec<(NodeId, Option<u64>)> = self.reachable().into_iter().map(|node| (node, None)).collect();
        let (began, mut pause) = (self.world.now(), 2);
        while !waiting.is_empty() {
            for (node, reply) in self
                .call_all(waiting.split_off(0).into_iter().map(|(node, pass)| (node, Request::Hurry { stage, pass })))
            {
                match reply.map_err(|cause| Refusal::Unavailable(format!("{}: {cause}", self.view().name(&node))))? {
                    Reply::Pass { pass, finished } => waiting.extend((!finished).then_some((node, Some(pass)))),
                    other => return unexpected(other),
                }
            }
            self.world.sleep(if waiting.is_empty() { 0 } else { pause });
            pause = (pause + pause / 2).min(100);
            // A pass that has run this long is working, so earlier failures no longer count.
            failing_since.take_if(|_| self.world.now() - began > PATIENCE);
        }
        Ok(())
    }
}
