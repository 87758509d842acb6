//! A guard for the threads and tasks that a node cannot do without.

/// Ends the process if its thread panics, since the node would otherwise hang.
pub struct Vital;

impl Drop for Vital {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("error: a part of the node has failed, so it stops; what it acknowledged is on disk");
            std::process::exit(70);
        }
    }
}
