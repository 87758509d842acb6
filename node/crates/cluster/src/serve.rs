//! Answers other nodes. Nothing here waits for the network.

use protocol::{Refusal, Reply, Request, RowKey, Survey, WantedSettings};
use serde::Serialize;
use serde_bytes::ByteBuf;

use crate::batch::{Batch, pack, unpack};
use crate::files::piece_key;
use crate::view::shape;
use crate::{Fallible, Outcome, Replica, Space};

/// A reply takes no more rows once it has this many bytes.
const REPLY_BYTES: usize = 4 << 20;

impl Replica {
    pub fn handle(&self, request: Request) -> Fallible<Reply> {
        match request {
            Request::Meet { table, wanted } => {
                self.merge_table(&table, wanted).map(|()| Reply::Table(self.view().table.clone()))
            }
            Request::Survey => Ok(Reply::Survey(self.survey().into())),
            Request::Report => Ok(Reply::Report(self.report().into())),
            Request::Put { ring, rows, live } => self.put(ring, &rows, live).map(|()| Reply::Stored),
            Request::List { partitions, batches_only } => Ok(Reply::Keys(self.store.keys(partitions, batches_only))),
            Request::Fetch { keys } => self.values(&keys, Ok),
            Request::Shuffle { keys, partitions, settings } => {
                WantedSettings { order: Some(settings.order), ..WantedSettings::default() }
                    .check()
                    .map_err(Refusal::Invalid)?;
                self.values(&keys, |row| {
                    Ok(pack(&Batch::read(&row)?.trips()?.cut(shape(settings), |edge| partitions.owns(edge))))
                })
            }
            Request::File { id, piece } => {
                let found = self.store.disk.get(Space::Files, &piece_key(id.get(..32).unwrap_or_default(), piece))?;
                found.map(|bytes| Reply::Bytes(bytes.into())).ok_or_else(|| Refusal::Unavailable("no such file".into()))
            }
            Request::Hurry { stage, pass } => self.hurry(stage, pass),
            Request::Sample { partitions } => self.sample(partitions).map(packed),
            Request::Evidence { sample, partitions } => {
                self.evidence(&unpack::<Vec<_>>(&sample)?, partitions).map(packed)
            }
            Request::Account { vehicles } => vehicles
                .iter()
                .try_fold(Outcome::default(), |sum, vehicle| Ok(sum.and(self.outcome(vehicle)?)))
                .map(packed),
        }
    }

    pub(crate) fn survey(&self) -> Survey {
        // The ring is read before the rows, so every write under an earlier ring is among them.
        let view = self.view();
        let caught_up =
            self.is_caught_up() && self.view().ring.id() == view.ring.id() && self.ready().covers(&view.share);
        Survey {
            table: view.digest,
            ring: view.ring.id(),
            digests: self.store.digests(),
            caught_up,
            overdue: self.overdue(),
        }
    }

    fn values(&self, keys: &[RowKey], make: impl Fn(Vec<u8>) -> Fallible<Vec<u8>>) -> Fallible<Reply> {
        let (mut values, mut bytes) = (Vec::new(), 0);
        for key in keys {
            let row = self.store.value(key)?;
            bytes += row.as_ref().map_or(0, Vec::len);
            values.push(row.map(&make).transpose()?.map(ByteBuf::from));
            if bytes > REPLY_BYTES {
                break;
            }
        }
        Ok(Reply::Values(values))
    }
}

fn packed(value: impl Serialize) -> Reply {
    Reply::Bytes(pack(&value).into())
}
