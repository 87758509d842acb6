//! While a majority is healthy, a write is answered in time and is learned, however sick one node is.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cluster::{Responder, Role, barrier};
use protocol::{MemberState, Origin};

use crate::check::{self, Marker};
use crate::lab::Lab;
use crate::slow::{self, STEP, Sickness};
use crate::story::{Story, marker};

const LONGEST_WRITE: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Of a cluster that has settled. It says false, and does nothing, if no node may be missing from a majority.
pub fn check(lab: &Arc<Lab>, story: &Story) -> Result<bool> {
    let running: Vec<usize> = lab.machines().filter(|&machine| lab.replica(machine).is_some()).collect();
    let view = lab.replicas()[0].view();
    if view.settings.replicas < 3 || view.present().filter(|id| view.state(id) == Some(MemberState::Active)).count() < 3
    {
        return Ok(false);
    }
    let place = lab.below(running.len());
    let [sick, healthy] = [place, place + 1].map(|place| running[place % running.len()]);
    let sickness = Sickness::ALL[lab.below(Sickness::ALL.len())];
    slow::set_sickness(lab, sick, Some(sickness));
    let cure = lab.uptime() + 3 * LONGEST_WAIT;
    lab.state.lock().cure = Some(cure);
    let mut outcome = dispatch(lab, story, healthy).and_then(|()| write_and_wait(lab, story, healthy, LONGEST_WRITE));
    if sickness != Sickness::HungLink {
        outcome = outcome.and_then(|()| write_and_wait(lab, story, sick, LONGEST_WAIT).context("at the sick node"));
    }
    lab.state.lock().cure = None;
    lab.mend(sick);
    outcome.map(|()| true).with_context(|| format!("with a {sickness:?} on machine {sick}"))
}

fn dispatch(lab: &Lab, story: &Story, machine: usize) -> Result<()> {
    let (_, row) = marker(lab);
    story.record.lock().tried.push(row.clone());
    let (sender, answer) = mpsc::channel();
    let replica = lab.replica(machine).context("it runs")?;
    replica.dispatch(vec![row.clone()], Responder::new(move |outcome| _ = sender.send(outcome)));
    let start = lab.uptime();
    while lab.uptime() - start < LONGEST_WRITE {
        [Role::Writer, Role::Dispatcher].into_iter().for_each(|role| lab.run(machine, role));
        if let Ok(outcome) = answer.try_recv() {
            story.record.lock().acknowledged.extend(outcome.is_ok().then_some(row));
            return Ok(outcome.map(drop)?);
        }
        lab.tick(STEP);
    }
    anyhow::bail!("a fix is not answered in time")
}

fn write_and_wait(lab: &Lab, story: &Story, machine: usize, longest_write: Duration) -> Result<()> {
    let (edge, row) = marker(lab);
    let replica = lab.replica(machine).context("it runs")?;
    story.record.lock().tried.push(row.clone());
    let start = lab.uptime();
    let written = cluster::write(&replica, std::slice::from_ref(&row), Origin::File)?;
    ensure!(lab.uptime() - start < longest_write, "a write is not answered in time");
    story.record.lock().acknowledged.push(row);
    barrier::await_counts(&replica, written).context("a write is not learned in time")?;
    ensure!(lab.uptime() - start < LONGEST_WAIT, "a write is not learned in time, but in {:?}", lab.uptime() - start);
    let mut record = story.record.lock();
    record.markers.push(Marker::settled_at(lab, &replica, edge));
    check::settled_writes(lab, &record)
}
