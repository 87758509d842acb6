//! Tells a disk that has stalled from one that has much to write.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// It has stalled if no commit ends for so long, and for as much longer as the waiting bytes take at this rate.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST_BYTES_PER_SECOND: f64 = 4e6;

#[derive(Default)]
struct InHand {
    commits: usize,
    bytes: usize,
    /// Since when none has ended. None while there is none.
    since: Option<Instant>,
}

#[derive(Default)]
pub struct StallWatch(Mutex<InHand>);

/// Stands for one commit until it is dropped.
pub struct Watched<'a> {
    watch: &'a StallWatch,
    bytes: usize,
}

impl StallWatch {
    pub fn watch(&self, bytes: usize) -> Watched<'_> {
        let mut in_hand = self.0.lock();
        in_hand.commits += 1;
        in_hand.bytes += bytes;
        in_hand.since.get_or_insert_with(Instant::now);
        Watched { watch: self, bytes }
    }

    pub fn is_stalled(&self) -> bool {
        let in_hand = self.0.lock();
        let patience = PATIENCE + Duration::from_secs_f64(in_hand.bytes as f64 / SLOWEST_BYTES_PER_SECOND);
        in_hand.since.is_some_and(|since| since.elapsed() > patience)
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        let mut in_hand = self.watch.0.lock();
        in_hand.commits -= 1;
        in_hand.bytes -= self.bytes;
        in_hand.since = (in_hand.commits > 0).then(Instant::now);
    }
}
