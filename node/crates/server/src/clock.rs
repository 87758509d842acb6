//! The machine's clocks.

use std::time::Duration;

use protocol::Time;
use rustix::time::{ClockId, clock_gettime};

pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}

/// Goes on while the machine sleeps, so that a node notices that pause too.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let time = clock_gettime(ClockId::Boottime);
    #[cfg(not(target_os = "linux"))]
    let time = clock_gettime(ClockId::Monotonic);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
