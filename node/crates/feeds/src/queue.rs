//! What waits between a source and the nodes. A full queue holds the source back.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use traces::{MessageReader, VehicleFix};

use crate::tally::Tally;

const CAPACITY: usize = 60_000;

pub enum Item {
    Fix(VehicleFix),
    /// A vehicle whose fix was left out as poor.
    Heard(String),
    /// To be called once all that came before it is durable.
    Acknowledge(Box<dyn FnOnce() -> Result<()> + Send>),
    End,
}

/// Ends the queue when it is dropped, even if some thread of the source still has the intake.
pub struct Ending(SyncSender<Item>);

impl Drop for Ending {
    fn drop(&mut self) {
        _ = self.0.send(Item::End);
    }
}

/// A source's end of the queue.
pub struct Intake {
    reader: MessageReader,
    tally: Arc<Mutex<Tally>>,
    queue: SyncSender<Item>,
}

impl Intake {
    pub fn new(reader: MessageReader, tally: Arc<Mutex<Tally>>) -> (Self, Receiver<Item>) {
        let (queue, other_end) = sync_channel(CAPACITY);
        (Self { reader, tally, queue }, other_end)
    }

    /// `place` says where the message is, for the account of a bad one.
    pub fn take(&mut self, message: &[u8], topic: &str, place: impl Fn() -> String) -> Result<()> {
        for fix in self.reader.read(message, topic) {
            match fix {
                Ok(fix) => self.push(Item::Fix(fix))?,
                Err(cause) => self.tally.lock().skip(cause, &place)?,
            }
        }
        self.reader.take_heard().into_iter().try_for_each(|vehicle| self.push(Item::Heard(vehicle)))
    }

    /// Counts a message that is not meant for this feed.
    pub fn pass_over(&self, cause: &str, place: impl FnOnce() -> String) {
        self.tally.lock().count(cause, place);
    }

    pub fn ending(&self) -> Ending {
        Ending(self.queue.clone())
    }

    pub fn once_durable(&self, acknowledge: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.push(Item::Acknowledge(Box::new(acknowledge)))
    }

    fn push(&self, item: Item) -> Result<()> {
        self.queue.send(item).map_err(|_| anyhow!("the feed has stopped"))
    }
}
