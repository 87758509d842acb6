//! Which threads give way when the cores are busy. Queries and the network keep the process's own priority.

/// The values are niceness.
#[derive(Clone, Copy)]
pub enum Priority {
    /// Writes, reports and other bulk work that someone waits for.
    Bulk = 6,
    Background = 12,
}

impl Priority {
    /// Sets it for the calling thread, which only Linux can do.
    pub fn adopt(self) {
        if cfg!(target_os = "linux") {
            _ = rustix::process::setpriority_process(None, self as i32);
        }
    }
}
