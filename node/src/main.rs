//! wayahead: a peer-to-peer cluster that learns where vehicles go.

mod actors;
mod address;
mod cli;
mod clock;
mod export;
mod http;
mod intake;
mod lenient;
mod live;
mod net;
mod node;
mod osrm;
mod plots;
mod priority;
mod problem;
mod query;
mod report_page;
mod rollups;
mod run;
mod settings;
mod sheet;
mod store;
mod tls;
mod usage;
mod vital;
mod zone_watch;

use std::io::ErrorKind;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tls::choose_ciphers();
    match cli::run() {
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
