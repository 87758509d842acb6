//! Reads XML in bounded memory, however far a small packed file unpacks.

use std::io::{BufRead, Take};

use quick_xml::Reader;
use quick_xml::events::Event;

const MOST_BYTES: u64 = 16 << 20;
const MOST_DEPTH: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum XmlError {
    #[error(transparent)]
    Malformed(#[from] quick_xml::Error),
    #[error("a tag or a run of text, with the tags around it, is over the limit of 16 MiB")]
    TooLong,
    #[error("elements are nested over the limit of 256 deep")]
    TooDeep,
}

/// An empty element gives both a start and an end.
pub struct BoundedXml<R> {
    reader: Reader<Take<R>>,
    /// The lengths of the names of the open elements, which the reader keeps.
    open: Vec<u64>,
}

impl<R: BufRead> BoundedXml<R> {
    pub fn new(input: R) -> Self {
        let mut reader = Reader::from_reader(input.take(MOST_BYTES));
        reader.config_mut().expand_empty_elements = true;
        Self { reader, open: Vec::new() }
    }

    /// `buffer` gets the bytes of the event.
    pub fn read<'a>(&mut self, buffer: &'a mut Vec<u8>) -> Result<Event<'a>, XmlError> {
        buffer.clear();
        self.reader.get_mut().set_limit(MOST_BYTES.saturating_sub(self.open.iter().sum()));
        let event = self.reader.read_event_into(buffer);
        if self.reader.get_ref().limit() == 0 {
            return Err(XmlError::TooLong);
        }
        match &event {
            Ok(Event::Start(_)) if self.open.len() >= MOST_DEPTH => return Err(XmlError::TooDeep),
            Ok(Event::Start(element)) => self.open.push(element.name().as_ref().len() as u64),
            Ok(Event::End(_)) => _ = self.open.pop(),
            _ => {}
        }
        Ok(event?)
    }

    /// In bytes.
    pub fn position(&self) -> u64 {
        self.reader.buffer_position()
    }
}
