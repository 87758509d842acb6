//! `wayahead feed`, and in its own module `wayahead notify`.
//!
//! A source reads messages on a thread of its own, and puts their fixes in a queue, each message followed by its
//! acknowledgement. This thread stores all that waits there in one request, and only then acknowledges.

mod broker;
mod kafka;
mod kept_file;
mod mqtt;
mod nodes;
pub mod notify;
mod outage;
mod queue;
mod stdin;
mod tally;
mod webhook;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use traces::MessageReader;

use self::broker::{Broker, Login, Protocol};
use self::nodes::{Cluster, Nodes};
use self::queue::{Intake, Item};
use self::tally::Tally;
use client::input::Reading;

const FIXES_PER_REQUEST: usize = 20_000;
/// With nothing to send, it still wakes this often to give its account.
const IDLE_WAIT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// kafka://HOST:PORT/TOPIC or mqtt://HOST:PORT/TOPIC, with kafkas:// and mqtts:// for TLS; - is standard input
    #[arg(value_name = "SOURCE")]
    source: String,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args) -> Result<()> {
    let Args { source, cluster, login, reading } = args;
    let broker = if source == "-" { None } else { Some(Broker::new(&source, login)?) };
    let mut reader = MessageReader::new(reading.options()?, broker.is_none()).map_err(anyhow::Error::msg)?;
    if let Some(broker) = &broker {
        reader.vehicle_in_topic = mqtt::vehicle_in_topic(broker)?;
    }
    let tally = Arc::new(Mutex::new(Tally::new(reading.strict)));
    let (intake, queue) = Intake::new(reader, tally.clone());
    let mut nodes = Nodes::new(&cluster)?;
    let at_interrupt = tally.clone();
    ctrlc::set_handler(move || {
        eprintln!("{}", at_interrupt.lock());
        std::process::exit(0);
    })?;
    let source = std::thread::spawn(move || {
        let ending = intake.ending();
        let outcome = match broker {
            None => stdin::read(intake),
            Some(broker) if broker.protocol == Protocol::Kafka => kafka::read(broker, intake),
            Some(broker) => mqtt::read(&broker, intake),
        };
        drop(ending);
        outcome
    });
    let forwarded = forward(&queue, &mut nodes, &tally);
    eprintln!("{}", tally.lock());
    forwarded?;
    source.join().map_err(|_| anyhow!("the source's reader failed"))??;
    tally.lock().check_any_stored()?;
    nodes.await_counts()
}

/// Until the source ends.
fn forward(queue: &Receiver<Item>, nodes: &mut Nodes, tally: &Mutex<Tally>) -> Result<()> {
    loop {
        tally.lock().report_if_due();
        let first = match queue.recv_timeout(IDLE_WAIT) {
            Ok(first) => first,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let mut fixes = Vec::new();
        let mut heard = Vec::new();
        let mut acknowledgements = Vec::new();
        let mut has_ended = false;
        for item in [first].into_iter().chain(queue.try_iter()).take(FIXES_PER_REQUEST) {
            match item {
                Item::Fix(fix) => fixes.push(fix),
                Item::End => has_ended = true,
                Item::Heard(vehicle) => heard.push(vehicle),
                Item::Acknowledge(acknowledge) => acknowledgements.push(acknowledge),
            }
        }
        if !fixes.is_empty() || !heard.is_empty() {
            let receipt = nodes.store(&fixes, &heard)?;
            tally.lock().note_receipt(receipt, &fixes)?;
        }
        for acknowledge in acknowledgements {
            acknowledge()?;
        }
        if has_ended {
            return Ok(());
        }
    }
}
