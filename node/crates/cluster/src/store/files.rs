//! How a road map or a zone set lies on disk: in pieces that each fit a message.

use protocol::{FileRef, content_id};

use super::disk::{Change, Space};

const PIECE_BYTES: usize = 4 << 20;

pub(crate) fn piece_key(id: &str, piece: u32) -> Vec<u8> {
    [id.as_bytes(), &piece.to_be_bytes()].concat()
}

/// A file's name, and the changes that store it.
pub(crate) fn in_pieces(bytes: &[u8]) -> (FileRef, Vec<Change>) {
    let id = content_id(bytes);
    let pieces = bytes.chunks(PIECE_BYTES).zip(0..);
    let changes: Vec<_> =
        pieces.map(|(piece, at)| Change::set(Space::Files, piece_key(&id, at), piece.into())).collect();
    (FileRef { id, pieces: changes.len() as u32 }, changes)
}
