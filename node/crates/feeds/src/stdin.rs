//! Standard input, a line at a time as it comes.

use std::io::{BufRead, Read};

use anyhow::{Context, Result};
use traces::MAX_MESSAGE_BYTES;

use crate::queue::Intake;

pub fn read(mut intake: Intake) -> Result<()> {
    let mut input = std::io::stdin().lock();
    let mut line = Vec::new();
    for number in 1u64.. {
        line.clear();
        let mut limited = input.by_ref().take(MAX_MESSAGE_BYTES as u64 + 1);
        if limited.read_until(b'\n', &mut line).context("cannot read standard input")? == 0 {
            break;
        }
        if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        if !line.trim_ascii().is_empty() {
            intake.take(&line, "", || format!("line {number}"))?;
        }
    }
    Ok(())
}
