//! Which threads give way when the cores are busy. Queries and the network keep the process's own priority.

/// The values are niceness.
#[derive(Clone, Copy)]
pub enum Priority {
    /// Writes, reports and other bulk work that someone waits for.
    Bulk = 6,
    Background = 12,
}

/// Background threads ask to run for so long at a time. They wait mostly for memory, and each switch between two of them
/// empties the core's cache. Linux heeds it from version 6.12, and still lets a query's thread cut in.
const LONG_TURN_NANOSECONDS: u64 = 50_000_000;

impl Priority {
    /// Sets it for the calling thread, which only Linux can do.
    pub fn adopt(self) {
        #[cfg(target_os = "linux")]
        {
            let attributes = libc::sched_attr {
                size: size_of::<libc::sched_attr>() as u32,
                sched_policy: libc::SCHED_OTHER as u32,
                sched_flags: 0,
                sched_nice: self as i32,
                sched_priority: 0,
                sched_runtime: if matches!(self, Self::Background) { LONG_TURN_NANOSECONDS } else { 0 },
                sched_deadline: 0,
                sched_period: 0,
            };
            // SAFETY: the call only reads `attributes`, which outlives it. No safe wrapper sets the length of a turn.
            unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
        }
    }
}
