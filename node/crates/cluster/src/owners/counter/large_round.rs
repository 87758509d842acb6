//! While trips pour in, the Counter only stages them, and queries are answered from the model as it was.

use std::time::Duration;

/// A large round is finished once no large message has come for so long, and at the latest after so long.
const QUIET: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(60);

/// Both are uptimes.
#[derive(Clone, Copy)]
pub(super) struct LargeRound {
    pub began: Duration,
    pub last_grew: Duration,
}

impl LargeRound {
    pub fn due(self) -> Duration {
        (self.last_grew + QUIET).min(self.began + LONGEST)
    }
}
