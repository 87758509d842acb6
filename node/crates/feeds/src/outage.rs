//! Waiting for a broker or a cluster that does not answer.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct Outage {
    what: String,
    /// None while all is well.
    last_cause: Option<String>,
    pause: Duration,
}

impl Outage {
    pub fn of(what: impl Into<String>) -> Self {
        Self { what: what.into(), last_cause: None, pause: FIRST_PAUSE }
    }

    /// Pauses before the next try. A cause is told once.
    pub fn wait(&mut self, cause: &anyhow::Error) {
        let cause = format!("{cause:#}");
        if self.last_cause.as_ref() != Some(&cause) {
            eprintln!("waiting for {}: {cause}", self.what);
            self.last_cause = Some(cause);
        }
        std::thread::sleep(self.pause);
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
    }

    pub fn end(&mut self) {
        self.pause = FIRST_PAUSE;
        if self.last_cause.take().is_some() {
            eprintln!("{} is back", self.what);
        }
    }
}
