//! A file or standard input, unzipped and as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::TraceError;

/// Stands before each text of a JSON sequence (RFC 7464).
const RECORD_SEPARATOR: u8 = 0x1e;
const HEAD_BYTES: u64 = 256 << 10;
const MAX_LINE_BYTES: usize = 16 << 20;
/// For formats that are parsed whole.
const MAX_DOCUMENT_BYTES: u64 = 1 << 30;

pub struct Source {
    pub path: Box<Path>,
    /// The beginning, for telling the format.
    pub head: Vec<u8>,
    rest: Box<dyn Read + Send>,
}

impl Source {
    /// `-` is standard input. `progress` counts the bytes taken from the file.
    pub fn open(path: &Path, progress: &Arc<AtomicU64>) -> Result<Self, TraceError> {
        let open = || {
            let file: Box<dyn Read + Send> =
                if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            let mut file = BufReader::with_capacity(1 << 16, Counted(file, progress.clone()));
            let zipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
            let plain: Box<dyn Read + Send> = if zipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
            let mut rest = Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(plain));
            let mut head = Vec::new();
            rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
            Ok(Self { path: path.into(), head, rest })
        };
        open().map_err(|cause| TraceError::Io { path: path.display().to_string(), cause })
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The file's name in lower case, without `.gz`.
    pub fn plain_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.trim_end_matches(".gz").to_owned()
    }

    pub fn first_byte(&self) -> Option<u8> {
        self.head.iter().copied().find(|byte| !byte.is_ascii_whitespace() && *byte != RECORD_SEPARATOR)
    }

    pub(crate) fn stream(self) -> impl BufRead + Send {
        BufReader::with_capacity(1 << 16, Cursor::new(self.head).chain(self.rest))
    }

    /// Like `stream`, with a newline at the end of every line. Fails on a line that would fill the memory.
    pub(crate) fn lines(self) -> Box<dyn BufRead + Send> {
        let returns_only = !self.head.contains(&b'\n') && self.head.contains(&b'\r');
        let text = Cursor::new(self.head).chain(self.rest);
        Box::new(BufReader::with_capacity(1 << 16, Lines { text, returns_only, unended: 0 }))
    }

    /// All of it, with a space for each separator of a JSON sequence.
    pub fn whole_json(self) -> io::Result<Vec<u8>> {
        let mut bytes = self.head;
        if self.rest.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes)? as u64 == MAX_DOCUMENT_BYTES {
            return Err(io::Error::other("over the limit of 1 GiB for this format; split the file"));
        }
        bytes.iter_mut().filter(|byte| **byte == RECORD_SEPARATOR).for_each(|byte| *byte = b' ');
        Ok(bytes)
    }
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

struct Lines<R> {
    text: R,
    /// Whether lines end in a lone carriage return, as spreadsheets on a Mac may save them.
    returns_only: bool,
    /// The bytes since the last line end.
    unended: usize,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if self.returns_only {
            buffer[..length].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        self.unended = memchr::memrchr(b'\n', &buffer[..length]).map_or(self.unended + length, |end| length - end);
        if self.unended > MAX_LINE_BYTES {
            return Err(io::Error::other("a line is over the limit of 16 MiB"));
        }
        Ok(length)
    }
}
