//! Counts the cells of passing CSV that a spreadsheet would cut.

use std::io::{self, Write};

/// Excel's limit, in characters.
const LONGEST_CELL: usize = 32_767;

#[derive(Default)]
pub struct LongCells {
    count: u64,
    is_quoted: bool,
    length: usize,
}

impl LongCells {
    fn see(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                b'"' => self.is_quoted = !self.is_quoted,
                b',' | b'\n' if !self.is_quoted => self.length = 0,
                _ => {
                    self.length += 1;
                    self.count += u64::from(self.length == LONGEST_CELL + 1);
                }
            }
        }
    }

    pub fn warn(&self) {
        if self.count > 0 {
            let count = self.count;
            eprintln!(
                "warning: {count} cells have over {LONGEST_CELL} characters, which a spreadsheet cuts off; \
                 the file itself is whole, and jsonl and parquet have no such limit"
            );
        }
    }
}

/// Writes to `out`, and shows `cells` what it writes.
pub struct Watched<'a, W> {
    pub out: W,
    pub cells: Option<&'a mut LongCells>,
}

impl<W: Write> Write for Watched<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        if let Some(cells) = &mut self.cells {
            cells.see(&bytes[..written]);
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
