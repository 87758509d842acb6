//! wayahead: a peer-to-peer cluster that learns where vehicles go.

use std::io::ErrorKind;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    server::tls::choose_ciphers();
    match commands::run() {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output, `head` for one, has all that it wants.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
