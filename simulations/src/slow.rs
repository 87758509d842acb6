//! Disks and links that are slow or hung. Calls that meet one take time, and so do the waits for them.

use std::sync::mpsc;
use std::time::Duration;

use cluster::Responder;
use protocol::{Refusal, Reply, Request, decode_reply, encode_reply};

use crate::lab::Lab;

/// Time passes in such steps while someone waits. A slow link takes one of them.
pub const STEP: Duration = Duration::from_millis(250);
/// A slow disk is stuck for so long, and then works for so long.
const SLOW_SYNC: Duration = Duration::from_millis(1000);
const BETWEEN_SYNCS: Duration = Duration::from_millis(500);
/// A hung disk says so after as long as a real one.
const STALL: Duration = Duration::from_secs(5);
/// All nodes share one thread, so a wait holds up those beneath it. It is cut short, which a timeout may do too.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_INNER_WAIT: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sickness {
    SlowDisk,
    HungDisk,
    SlowLink,
    /// Nothing gets through, and no call fails until the failure detector has noticed.
    HungLink,
}

impl Sickness {
    pub const ALL: [Self; 4] = [Self::SlowDisk, Self::HungDisk, Self::SlowLink, Self::HungLink];
}

pub struct Call {
    pub from: usize,
    pub life: u64,
    pub to: usize,
    pub request: Vec<u8>,
    pub patience: Duration,
    pub reply: Responder<Reply>,
}

pub struct HeldCall {
    call: Call,
    /// An uptime.
    sent: Duration,
    /// Once it has arrived: at which life of the machine, and where its encoded reply will come.
    served: Option<(u64, mpsc::Receiver<Vec<u8>>)>,
}

pub fn set_sickness(lab: &Lab, machine: usize, sickness: Option<Sickness>) {
    let since = lab.uptime();
    lab.state.lock().machines[machine].sickness = sickness.map(|sickness| (sickness, since));
    update_disks(lab);
}

pub fn update_disks(lab: &Lab) {
    let mut state = lab.state.lock();
    if state.cure.is_some_and(|cure| state.uptime > cure) {
        state.machines.iter_mut().for_each(|machine| machine.sickness = None);
    }
    for machine in &state.machines {
        let sick_for = machine.sickness.map_or(Duration::ZERO, |(_, since)| state.uptime - since);
        let is_syncing = sick_for.as_millis() % (SLOW_SYNC + BETWEEN_SYNCS).as_millis() < SLOW_SYNC.as_millis();
        let is_stuck = machine.has(Sickness::HungDisk) || (machine.has(Sickness::SlowDisk) && is_syncing);
        machine.process.iter().for_each(|process| process.owners.set_disk_stuck(is_stuck));
        machine.disk.set_stalled(machine.has(Sickness::HungDisk) && sick_for > STALL);
    }
}

/// None while a link is hung.
fn delay(lab: &Lab, from: usize, to: usize) -> Option<Duration> {
    let state = lab.state.lock();
    let either_has = |sickness| state.machines[from].has(sickness) || state.machines[to].has(sickness);
    let delay = if either_has(Sickness::SlowLink) { STEP } else { Duration::ZERO };
    (!either_has(Sickness::HungLink)).then_some(delay)
}

pub fn is_slow_between(lab: &Lab, from: usize, to: usize) -> bool {
    delay(lab, from, to) != Some(Duration::ZERO) || lab.state.lock().machines[to].sickness.is_some()
}

pub fn hold(lab: &Lab, call: Call) {
    advance(lab, HeldCall { call, sent: lab.uptime(), served: None });
}

pub fn move_calls(lab: &Lab) {
    let calls = lab.state.lock().held.len();
    for _ in 0..calls {
        let mut state = lab.state.lock();
        let oldest = (!state.held.is_empty()).then(|| state.held.remove(0));
        drop(state);
        oldest.into_iter().for_each(|held| advance(lab, held));
    }
}

fn fail(call: Call) {
    call.reply.answer(Err(Refusal::Unreachable { node: call.to.to_string() }));
}

/// Delivers a call or its reply if it is time, and else holds it further.
fn advance(lab: &Lab, mut held: HeldCall) {
    let Call { from, life, to, patience, .. } = held.call;
    let age = lab.uptime() - held.sent;
    let Some(process) = lab.process(to).filter(|_| age <= patience && lab.connects(from, life, to)) else {
        return fail(held.call);
    };
    if delay(lab, from, to).is_none_or(|delay| age < delay) {
        return lab.state.lock().held.push(held);
    }
    let (life_then, reply) = held.served.get_or_insert_with(|| {
        let (sender, reply) = mpsc::channel();
        let life = lab.state.lock().machines[to].life;
        let request = Request::from_bytes(&held.call.request).expect("a request decodes");
        cluster::serve(&process.replica, request, Responder::new(move |reply| _ = sender.send(encode_reply(&reply))));
        (life, reply)
    });
    let reply = reply.try_recv().or_else(|_| {
        process.owners.run_awaited();
        reply.try_recv()
    });
    match reply {
        _ if !lab.connects(to, *life_then, from) => fail(held.call),
        Ok(reply) => held.call.reply.answer(decode_reply(&reply).expect("a reply decodes")),
        Err(_) => lab.state.lock().held.push(held),
    }
}

/// As a node does once its failure detector says that a peer is down.
pub fn give_up_on_unheard(lab: &Lab, machine: usize) {
    let unheard: Vec<usize> = lab.machines().filter(|&other| !lab.can_hear(machine, other)).collect();
    let is_lost = |held: &mut HeldCall| held.call.from == machine && unheard.contains(&held.call.to);
    let lost: Vec<HeldCall> = lab.state.lock().held.extract_if(.., is_lost).collect();
    lost.into_iter().for_each(|held| fail(held.call));
}

/// Where nothing is slow, what does not come at once never will.
fn is_anything_slow(lab: &Lab) -> bool {
    let state = lab.state.lock();
    !state.held.is_empty() || state.machines.iter().any(|machine| machine.sickness.is_some())
}

/// Lets time pass until something has come. Beneath the outermost wait, the rest of the cluster goes on meanwhile.
pub fn wait(lab: &Lab, longest: Duration, has_come: &mut dyn FnMut() -> bool) {
    if has_come() || !is_anything_slow(lab) {
        return;
    }
    let is_outermost = lab.is_at_top();
    let start = lab.uptime();
    let end = start + longest.min(if is_outermost { LONGEST_WAIT } else { LONGEST_INNER_WAIT });
    lab.state.lock().waits += 1;
    while lab.uptime() < end {
        if is_outermost && lab.uptime() - start > LONGEST_INNER_WAIT {
            lab.round(2 * STEP);
        } else {
            lab.tick(STEP);
        }
        if has_come() {
            break;
        }
    }
    lab.state.lock().waits -= 1;
}
